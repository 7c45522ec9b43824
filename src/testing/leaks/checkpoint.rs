//! Comparing a heap with its earlier self.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use ephemeron_gc::internal::graph::{self, Census, Graph, Hold, Label, RootKind};
use rustc_hash::FxHashSet;

use super::duplicates::Duplicates;
use crate::testing::error::{LifetimeError, unavailable};
use crate::testing::graph::allowed::Allowed;
use crate::testing::graph::causes::Causes;
use crate::testing::graph::names::{Plain, counted};
use crate::testing::graph::registrations::Registration;
use crate::testing::graph::replaced::Replaceable;
use crate::testing::graph::{Model, Reached, role};
use crate::testing::report::{LeakCause, LeakReport};
use crate::{HeapRef, Local, Mode};

/// Which objects a heap had at one moment. It keeps none of them alive.
///
/// It holds a weak handle for each object, so a new object at an old address is seen as new.
///
/// ```
/// use ephemeron::{prelude::*, testing::Checkpoint};
///
/// let heap = Heap::new();
/// let before = Checkpoint::take(&heap)?;
/// let kept = heap.mutate(|mc| mc.root(mc.alloc(7_u32)));
/// let changes = before.diff(&Checkpoint::take(&heap)?);
/// assert_eq!(changes.objects("u32"), 1);
/// assert_eq!(before.leaks()?.objects(), 1);
/// # Ok::<(), ephemeron::testing::LifetimeError>(())
/// ```
#[derive(Debug)]
pub struct Checkpoint<M: Mode = Local> {
    census: Census<M>,
    baseline: Baseline,
}

/// What a checkpoint knows besides which objects there were.
#[derive(Debug)]
struct Baseline {
    duplicates: Duplicates,
    replaceable: Replaceable,
    /// By the type's full name, so that namesakes stay apart.
    types: BTreeMap<&'static str, TypeTotal>,
}

/// The objects of one type, or the change in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct TypeTotal {
    /// Without modules or lifetimes.
    name: String,
    objects: i64,
    cell_bytes: i64,
    /// With what they own outside the heap.
    bytes: i64,
}

impl<M: Mode> Checkpoint<M> {
    /// Collects, and notes what is left.
    ///
    /// # Errors
    ///
    /// Inside a scope, or if the heap is busy or dropped.
    pub fn take(heap: &impl AsRef<HeapRef<M>>) -> Result<Self, LifetimeError> {
        graph::collect_all(heap.as_ref()).map_err(unavailable)?;
        let (census, graph) = Census::take(heap.as_ref()).map_err(unavailable)?;
        Ok(Self { census, baseline: Baseline::of(graph) })
    }

    /// Collects, and reports what has been allocated since the checkpoint and still lives, and
    /// the lines that have added two or more subscriptions or handles for the same old objects.
    ///
    /// # Errors
    ///
    /// Inside a scope, or if the heap is busy or dropped.
    pub fn leaks(&self) -> Result<LeakReport, LifetimeError> {
        self.leaks_but(&Allowed::default())
    }

    /// Fails if anything has leaked that is not `allowed`.
    pub(crate) fn check(&self, allowed: &Allowed) -> Result<(), LifetimeError> {
        let report = self.leaks_but(allowed)?;
        if report.is_empty() { Ok(()) } else { Err(LifetimeError::Leaked(report)) }
    }

    fn leaks_but(&self, allowed: &Allowed) -> Result<LeakReport, LifetimeError> {
        graph::collect_all(self.census.heap()).map_err(unavailable)?;
        let (graph, is_new) = self.census.capture().map_err(unavailable)?;
        Ok(self.baseline.leaks(graph, is_new, allowed))
    }

    /// How the number of objects of each type changed between this checkpoint and `later`. Old objects
    /// that only own more are left to [`check_steady`](crate::testing::check_steady).
    pub fn diff(&self, later: &Self) -> TypeDiff {
        self.baseline.diff(&later.baseline)
    }
}

impl Baseline {
    #[cfg_attr(not(debug_assertions), inline)]
    fn of(graph: Graph) -> Self {
        let model = Model::new(graph);
        let mut totals = vec![None; model.graph.type_names.len()];
        // Whether these are folded into their holders depends on how many holders they have.
        let is_counted = |&node: &u32| !role::is_foldable(model.role(node));
        for node in model.user_objects().filter(is_counted) {
            let total = totals[model.type_index(node) as usize]
                .get_or_insert_with(|| TypeTotal::empty(model.name(node)));
            total.objects += 1;
            total.bytes = total.bytes.saturating_add_unsigned(model.own_size(node) as u64);
            total.cell_bytes += model.graph.nodes[node as usize].cell as i64;
        }
        let mut types = BTreeMap::new();
        for (&name, total) in model.graph.type_names.iter().zip(totals) {
            types.extend(total.map(|total| (name, total)));
        }
        Self { duplicates: Duplicates::of(&model), replaceable: Replaceable::of(&model), types }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn leaks(&self, graph: Graph, mut is_new: Vec<bool>, allowed: &Allowed) -> LeakReport {
        let model = &Model::since_checkpoint(graph, &is_new, allowed, &self.replaceable);
        if allowed.singletons {
            count_singletons_as_old(model, &mut is_new);
        }
        let mut groups = Causes::new(model, &is_new).list;
        groups.retain(|group| group.example.is_some());
        let mut causes: Vec<_> =
            groups.iter().filter_map(|group| LeakCause::of_objects(model, group)).collect();

        // A handler with state is a new object, and has been counted as one.
        let lines: FxHashSet<_> = groups.iter().flat_map(|group| group.signature.lines()).collect();
        let is_wanted = |it: &Registration<'_>| {
            !lines.contains(it.site)
                && !allowed.has_line(it.site)
                && !it.nodes().any(|node| model.is_excused(node))
        };
        for (it, count) in self.duplicates.added(model, &is_new, is_wanted) {
            if let subject @ Some(_) = it.subject(model) {
                let (words, site) = (it.describe(model), Some(it.site));
                causes.push(LeakCause::of_others(model, it.kind, words, site, subject, count));
            }
        }
        LeakReport::left(causes)
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn diff(&self, later: &Self) -> TypeDiff {
        let mut types = later.types.clone();
        for (name, before) in &self.types {
            let change = types.entry(name).or_insert_with(|| TypeTotal::empty(&before.name));
            change.objects -= before.objects;
            change.bytes -= before.bytes;
            change.cell_bytes -= before.cell_bytes;
        }
        let changes = types.into_values().filter(|it| (it.objects, it.cell_bytes) != (0, 0));
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|change| Reverse(change.bytes));
        TypeDiff { changes }
    }
}

impl TypeTotal {
    #[cfg_attr(not(debug_assertions), inline)]
    fn empty(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

/// A named field holds a fixed number of objects, so what a singleton's fields lead to is part of the
/// singleton. What its collections, events and delegates hold can pile up, and stays new.
#[cfg_attr(not(debug_assertions), inline)]
fn count_singletons_as_old(model: &Model, is_new: &mut [bool]) {
    for &node in &model.order {
        is_new[node as usize] &= !match model.reached[node as usize] {
            Reached::Root(root) => model.graph.roots[root as usize].kind == RootKind::Singleton,
            Reached::Link(link) => {
                !is_new[model.link(link).from as usize]
                    && model.hold(link) == Hold::Strong
                    && model.call(link).method.is_none()
                    && model.path(link).iter().all(|label| matches!(label, Label::Field(_)))
            }
            Reached::No => false,
        };
    }
}

/// The difference between two [`Checkpoint`]s. `Display` lists the types that changed, with the
/// greatest growth in bytes first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeDiff {
    changes: Vec<TypeTotal>,
}

impl TypeDiff {
    /// Whether no type changed.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The change in the number of objects whose type has this short name, such as `"Page"`.
    pub fn objects(&self, type_name: &str) -> i64 {
        self.changes.iter().filter(|c| c.name == type_name).map(|c| c.objects).sum()
    }
}

impl fmt::Display for TypeDiff {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changed", counted(self.changes.len(), "type"))?;
        self.changes.iter().try_for_each(|TypeTotal { name, objects, bytes, .. }| {
            write!(f, "\n{objects:>+9} {} ({bytes:+} bytes)", Plain(name))
        })
    }
}
