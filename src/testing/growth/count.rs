//! Counting everything in a heap that can pile up.
//!
//! Each thing is counted twice: in the total of its quantity, which says whether the quantity grows, and
//! in the quantity's part under the cause that keeps it, which says why. A leaked page brings its
//! children, its subscriptions and its bytes along, and the parts let a report name only the page.

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::{Hold, Label, Unit, Usage};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::testing::graph::allowed::Allowed;
use crate::testing::graph::causes::{Causes, Signature};
use crate::testing::graph::registrations::Registration;
use crate::testing::graph::role::{self, Role};
use crate::testing::graph::{LeakKind, Model, Reached};

/// A field of all the objects of one type. The type is a number from [`Names`].
pub(crate) type Place = (u32, &'static str);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Quantity {
    /// The objects of one type, and for effects and the like, from one line.
    Objects(u32, Option<Site>),
    Registrations(LeakKind, Site),
    TableEntries(Place),
    Posts(Site),
    Owned(Place, Unit),
    /// The objects, subscriptions and entries in a place, allowed ones too. It is never reported,
    /// but if it grows then it accounts for the place's bytes.
    Contents(Place),
}

/// A quantity's part under one cause, by its number from [`Names`], or under none.
pub(crate) type Part = (Quantity, Option<u32>);

/// Numbers for types and causes that stay the same from one model to the next.
#[derive(Default)]
pub(crate) struct Names {
    types: FxHashMap<&'static str, u32>,
    causes: FxHashMap<Signature, u32>,
}

fn number<K: Eq + std::hash::Hash>(numbers: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(key).or_insert(next)
}

/// The size of every quantity at one moment.
#[derive(Default)]
pub(crate) struct Sizes {
    pub(crate) totals: FxHashMap<Quantity, u64>,
    pub(crate) parts: FxHashMap<Part, u64>,
}

/// One member of a part, to describe it by.
#[derive(Clone, Copy)]
pub(crate) enum Example<'a> {
    Node(u32),
    Registration(Registration<'a>),
    /// The object that has the table, and the table's storage.
    Table(u32, u32),
    None,
}

pub(crate) struct Count<'a> {
    pub(crate) model: &'a Model,
    pub(crate) causes: Causes<'a>,
    /// The lasting number of each of this model's types and causes.
    types: Vec<u32>,
    pub(crate) cause_numbers: Vec<u32>,
    pub(crate) parts: FxHashMap<Part, (u64, Example<'a>)>,
}

impl<'a> Count<'a> {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn new(
        model: &'a Model,
        is_new: &[bool],
        posts: &[(Site, usize)],
        allowed: &Allowed,
        names: &mut Names,
    ) -> Self {
        let causes = Causes::new(model, is_new);
        let signatures = causes.list.iter().map(|cause| cause.signature.clone());
        let mut count = Self {
            model,
            types: model
                .graph
                .type_names
                .iter()
                .map(|name| number(&mut names.types, name))
                .collect(),
            cause_numbers: signatures.map(|it| number(&mut names.causes, it)).collect(),
            causes,
            parts: FxHashMap::default(),
        };
        count.objects();
        count.registrations(allowed);
        count.table_entries();
        count.bytes();
        for &(site, posts) in posts.iter().filter(|(site, _)| !allowed.has_line(site)) {
            count.add(Quantity::Posts(site), [], posts, Example::None);
        }
        count
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn sizes(&self) -> Sizes {
        let mut sizes = Sizes::default();
        for (&part, &(size, _)) in &self.parts {
            let total = sizes.totals.entry(part.0).or_default();
            *total = total.saturating_add(size);
            sizes.parts.insert(part, size);
        }
        sizes
    }

    /// Adds to `quantity`, unless one of the `nodes` that the things belong to is excused.
    fn add(
        &mut self,
        quantity: Quantity,
        nodes: impl IntoIterator<Item = u32>,
        size: usize,
        it: Example<'a>,
    ) {
        let mut cause = None;
        for node in nodes {
            if self.model.is_excused(node) {
                return;
            }
            cause = cause.or(self.causes.of(node));
        }
        let part = (quantity, cause.map(|cause| self.cause_numbers[cause as usize]));
        let total = &mut self.parts.entry(part).or_insert((0, it)).0;
        *total = total.saturating_add(size as u64);
    }

    fn place(&self, node: u32, path: &[Label]) -> Place {
        let field = if let Some(&Label::Field(name)) = path.first() { name } else { "" };
        (self.types[self.model.type_index(node) as usize], field)
    }

    fn note_content(&mut self, holder: u32, path: &[Label]) {
        let (holder, path) = self.model.outermost(holder, path);
        self.add(Quantity::Contents(self.place(holder, path)), [], 1, Example::None);
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn objects(&mut self) {
        let model = self.model;
        for node in model.user_objects().filter(|&n| !matches!(model.role(n), Role::Storage(_))) {
            let quantity = Quantity::Objects(self.place(node, &[]).0, model.made_at(node));
            self.add(quantity, [node], 1, Example::Node(node));
            if let Reached::Link(link) = model.reached[node as usize] {
                self.note_content(model.link(link).from, model.path(link));
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn registrations(&mut self, allowed: &Allowed) {
        for registration in Registration::all(self.model) {
            if let (Some(source), Some((_, field))) = (registration.holder, registration.entry) {
                self.note_content(source, field);
            }
            if !allowed.has_line(registration.site) {
                self.add(
                    Quantity::Registrations(registration.kind, registration.site),
                    registration.nodes(),
                    1,
                    Example::Registration(registration),
                );
            }
        }
    }

    /// An entry shows as a weak edge from the table's storage to its key.
    #[cfg_attr(not(debug_assertions), inline)]
    fn table_entries(&mut self) {
        let (model, graph) = (self.model, &self.model.graph);
        let lists: FxHashSet<_> = graph.subscriptions.iter().map(|entry| entry.list).collect();
        for table in 0..graph.nodes.len() as u32 {
            let is_table = matches!(model.role(table), Role::Storage(name) if name != "GcWeak");
            if !is_table || lists.contains(&table) {
                continue;
            }
            let Some((holder, path)) = model.reached_holder(table) else { continue };
            let quantity = Quantity::TableEntries(self.place(holder, path));
            let mut edges = graph.edges_of(table).map(|edge| graph.edges[edge as usize]).peekable();
            while let Some(key) = edges.find(|edge| edge.hold == Hold::Weak) {
                self.add(Quantity::Contents(self.place(holder, path)), [], 1, Example::None);
                let value = edges.next_if(|edge| edge.hold == Hold::Ephemeron(key.to));
                if model.role(holder) == Role::User {
                    let nodes = [key.to, holder].into_iter().chain(value.map(|edge| edge.to));
                    self.add(quantity, nodes, 1, Example::Table(holder, table));
                }
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn bytes(&mut self) {
        let model = self.model;
        // A delegate that is combined again and again grows by objects that are folded into it.
        let folded = model.folded_nodes().map(|node| {
            let amount = model.graph.nodes[node as usize].cell;
            Usage { node, field: "", unit: Unit::Byte, amount }
        });
        for Usage { node, field, unit, amount } in model.graph.usage.iter().copied().chain(folded) {
            let Some((holder, path)) = model.reached_holder(node) else { continue };
            if !role::is_bookkeeping(model.role(holder)) {
                let (of_type, outer_field) = self.place(holder, path);
                let place = (of_type, if holder == node { field } else { outer_field });
                self.add(Quantity::Owned(place, unit), [holder], amount, Example::Node(holder));
            }
        }
        // A slice or a `str` grows by being replaced, so its size counts for the field that holds it.
        for node in model.user_objects().filter(|&node| model.role(node) == Role::User) {
            let name = model.type_name(node);
            if (name == "str" || name.starts_with('['))
                && let Reached::Link(link) = model.reached[node as usize]
            {
                let (holder, path) = model.outermost(model.link(link).from, model.path(link));
                let quantity = Quantity::Owned(self.place(holder, path), Unit::Byte);
                self.add(
                    quantity,
                    [node],
                    model.graph.nodes[node as usize].cell,
                    Example::Node(holder),
                );
            }
        }
    }
}
