//! Sorting the new objects of a heap by what keeps them.
//!
//! A *cause* is one root, field or line of code through which old objects, or the program itself,
//! hold new ones. Each new object counts once, under the cause on its shortest path. Its bytes are
//! *retained* by that cause if no other leads to it.

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::{Hold, Label, RootKind};
use rustc_hash::FxHashMap;

use super::role::Role;
use super::{Model, Reached};

/// What makes two holds on objects the same mistake. Positions and keys in collections do not
/// count. It can be compared between two models of one heap.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    held_type: &'static str,
    made_at: Option<Site>,
    root: Option<RootKind>,
    holder_type: Option<&'static str>,
    fields: Vec<Label>,
    method: Option<&'static str>,
    site: Option<Site>,
}

impl Signature {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of(model: &Model, node: u32, how: Reached) -> Self {
        let link = if let Reached::Link(link) = how { Some(link) } else { None };
        let call = link.map(|link| model.call(link)).unwrap_or_default();
        // One call of the library's may leave several closures in several places.
        if call.site.is_some() && matches!(model.role(node), Role::Closure | Role::Storage(_)) {
            return Self { site: call.site, ..Self::default() };
        }
        let labels = link.map(|link| model.path(link)).unwrap_or_default().iter().copied();
        Self {
            held_type: model.type_name(node),
            made_at: model.made_at(node),
            root: match how {
                Reached::Root(root) => Some(model.graph.roots[root as usize].kind),
                _ => None,
            },
            holder_type: link.map(|link| model.type_name(model.link(link).from)),
            fields: labels.filter(|label| matches!(label, Label::Field(_))).collect(),
            method: call.method.map(|name| name()),
            site: call.site,
        }
    }

    pub(crate) fn subscribing_line(&self) -> Option<Site> {
        self.site
    }

    /// The lines that made the root, subscription or object that this is about.
    pub(crate) fn lines(&self) -> impl Iterator<Item = Site> + use<> {
        let root = if let Some(RootKind::Handle(site)) = self.root { Some(site) } else { None };
        [self.site, self.made_at, root].into_iter().flatten()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) instances: usize,
    pub(crate) dependants: usize,
    pub(crate) retained_bytes: usize,
    pub(crate) shared_bytes: usize,
}

/// The new objects that count under one cause.
pub(crate) struct Group {
    pub(crate) signature: Signature,
    /// The first object that it holds directly. There is none if shorter paths lead to them all.
    pub(crate) example: Option<u32>,
    pub(crate) tally: Tally,
    /// The number of dependants of each type index.
    dependant_types: FxHashMap<u32, usize>,
}

impl Group {
    /// The names of its dependants' types with their numbers, the most first.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn dependant_names(&self, model: &Model) -> Vec<(String, usize)> {
        let mut types = FxHashMap::<&str, usize>::default();
        for (&type_index, count) in &self.dependant_types {
            *types.entry(model.name_of_type(type_index)).or_default() += count;
        }
        let mut types: Vec<_> = types.into_iter().map(|(name, n)| (name.to_owned(), n)).collect();
        types.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        types
    }
}

/// Stand-ins for the number of a cause.
const NO_CAUSE: u32 = u32::MAX;
const SEVERAL: u32 = u32::MAX - 1;

pub(crate) struct Causes<'a> {
    model: &'a Model,
    /// Whether each node is new, reachable, the user's and not excused.
    is_leak: Vec<bool>,
    numbers: FxHashMap<Signature, u32>,
    cause_of: Vec<u32>,
    pub(crate) list: Vec<Group>,
}

impl<'a> Causes<'a> {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn new(model: &'a Model, is_new: &[bool]) -> Self {
        let mut causes = Self {
            model,
            is_leak: vec![false; is_new.len()],
            numbers: FxHashMap::default(),
            cause_of: vec![NO_CAUSE; is_new.len()],
            list: Vec::new(),
        };
        let new: Vec<_> =
            model.user_objects().filter(|&n| is_new[n as usize] && !model.is_excused(n)).collect();
        let mut leads_to_object = vec![false; is_new.len()];
        for &node in new.iter().rev() {
            if let Reached::Link(link) = model.reached[node as usize] {
                let is_storage = matches!(model.role(node), Role::Storage(_));
                leads_to_object[model.before(link) as usize] |=
                    !is_storage || leads_to_object[node as usize];
            }
        }
        for node in new {
            causes.is_leak[node as usize] = match (model.role(node), model.reached[node as usize]) {
                // The library makes storage when it first needs it, so alone it is no leak. It is one
                // if a line of the user's keeps it, and new objects with it.
                (Role::Storage(_), Reached::Link(link)) => {
                    let is_owned = matches!(model.hold(link), Hold::Ephemeron(_));
                    let has_line = model
                        .call(link)
                        .site
                        .or(model.made_at(node).filter(|_| is_owned))
                        .is_some();
                    causes.leaked_holder(link).is_some()
                        || (leads_to_object[node as usize] && has_line)
                }
                _ => true,
            };
        }
        causes.count();
        causes
    }

    /// The number of the cause that `node` counts under, if it is a leak.
    pub(crate) fn of(&self, node: u32) -> Option<u32> {
        Some(self.cause_of[node as usize]).filter(|&cause| cause != NO_CAUSE)
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn count(&mut self) {
        let (model, sole) = (self.model, self.sole_causes());
        for &node in &model.order {
            if !self.is_leak[node as usize] {
                continue;
            }
            let how = model.reached[node as usize];
            let holder =
                if let Reached::Link(link) = how { self.leaked_holder(link) } else { None };
            let number = match holder {
                Some(holder) => self.cause_of[holder as usize],
                None => self.number(node, how),
            };
            self.cause_of[node as usize] = number;
            let Group { example, tally, dependant_types, .. } = &mut self.list[number as usize];
            if holder.is_some() {
                tally.dependants += 1;
                *dependant_types.entry(model.type_index(node)).or_default() += 1;
            } else {
                tally.instances += 1;
                example.get_or_insert(node);
            }
            let bytes = match sole[node as usize] {
                SEVERAL => &mut tally.shared_bytes,
                _ => &mut tally.retained_bytes,
            };
            *bytes = bytes.saturating_add(model.size(node));
        }
    }

    /// The leaked object that `link` depends on, if it depends on one.
    fn leaked_holder(&self, link: u32) -> Option<u32> {
        let holders = [self.model.before(link), self.model.link(link).from];
        holders.into_iter().find(|&holder| self.is_leak[holder as usize])
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn number(&mut self, node: u32, how: Reached) -> u32 {
        *self.numbers.entry(Signature::of(self.model, node, how)).or_insert_with_key(|signature| {
            let (tally, dependant_types) = Default::default();
            self.list.push(Group {
                signature: signature.clone(),
                example: None,
                tally,
                dependant_types,
            });
            self.list.len() as u32 - 1
        })
    }

    /// For each leaked node, the one cause that leads to it, or `SEVERAL`. A node changes at most
    /// twice, so this is linear.
    #[cfg_attr(not(debug_assertions), inline)]
    fn sole_causes(&mut self) -> Vec<u32> {
        let model = self.model;
        let holds = |&link: &u32| model.hold(link) != Hold::Weak && model.is_live(link);
        let roots = model.outer_roots().map(|(number, root)| (root.node, Reached::Root(number)));
        let links = (0..model.links.len() as u32).filter(holds);
        let links = links.filter(|&link| self.leaked_holder(link).is_none());
        let entries = roots.chain(links.map(|link| (model.link(link).to, Reached::Link(link))));
        let entries: Vec<_> = entries.filter(|&(node, _)| self.is_leak[node as usize]).collect();
        let mut pending: Vec<_> =
            entries.into_iter().map(|(node, how)| (node, self.number(node, how))).collect();

        let mut sole = vec![NO_CAUSE; self.is_leak.len()];
        while let Some((node, cause)) = pending.pop() {
            let was = sole[node as usize];
            if !self.is_leak[node as usize] || was == cause || was == SEVERAL {
                continue;
            }
            let cause = if was == NO_CAUSE { cause } else { SEVERAL };
            sole[node as usize] = cause;
            let onward = model.onward_links(node).filter(holds);
            let onward = onward.filter(|&link| self.leaked_holder(link) == Some(node));
            pending.extend(onward.map(|link| (model.link(link).to, cause)));
        }
        sole
    }
}
