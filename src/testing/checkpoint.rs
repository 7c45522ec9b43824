//! Comparing a heap with its earlier self.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use ephemeron_gc::internal::graph::{self, Census, Hold, Label, RootKind};

use super::allowed::Allowed;
use super::error::unavailable;
use super::model::{Model, Reached};
use super::names::{Plain, counted};
use super::role;
use super::ties::Repeats;
use super::{LeakReport, LifetimeError};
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
    repeats: Repeats,
    /// By the type's full name, so that namesakes stay apart.
    types: BTreeMap<&'static str, TypeTotal>,
}

/// The objects of one type.
#[derive(Clone, Debug)]
struct TypeTotal {
    shown: TypeChange,
    cell_bytes: i64,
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
        let model = Model::new(graph);
        let mut totals = vec![None; model.graph.type_names.len()];
        // Whether these are folded into their holders depends on how many holders they have.
        let is_counted = |&node: &u32| !role::is_plumbing(model.role(node));
        for node in model.user_objects().filter(is_counted) {
            let total = totals[model.type_index(node) as usize]
                .get_or_insert_with(|| TypeTotal::empty(model.name(node)));
            total.shown.objects += 1;
            total.shown.bytes =
                total.shown.bytes.saturating_add_unsigned(model.own_size(node) as u64);
            total.cell_bytes += model.graph.nodes[node as usize].cell as i64;
        }
        let types = model.graph.type_names.iter().zip(totals);
        Ok(Self {
            census,
            repeats: Repeats::of(&model),
            types: types.filter_map(|(&name, total)| Some((name, total?))).collect(),
        })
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

    pub(super) fn leaks_but(&self, allowed: &Allowed) -> Result<LeakReport, LifetimeError> {
        graph::collect_all(self.census.heap()).map_err(unavailable)?;
        let (graph, mut is_new) = self.census.capture().map_err(unavailable)?;
        let model = Model::since_checkpoint(graph, &is_new, allowed);
        if allowed.singletons {
            count_singletons_as_old(&model, &mut is_new);
        }
        Ok(LeakReport::new(&model, &is_new, &self.repeats, allowed))
    }

    /// How the number of objects of each type changed between this checkpoint and `later`. Old objects
    /// that only own more are left to [`check_steady`](super::check_steady).
    pub fn diff(&self, later: &Self) -> TypeDiff {
        let mut types = later.types.clone();
        for (name, before) in &self.types {
            let change =
                types.entry(name).or_insert_with(|| TypeTotal::empty(&before.shown.type_name));
            change.shown.objects -= before.shown.objects;
            change.shown.bytes -= before.shown.bytes;
            change.cell_bytes -= before.cell_bytes;
        }
        types.retain(|_, change| (change.shown.objects, change.cell_bytes) != (0, 0));
        let mut changes: Vec<_> = types.into_values().map(|change| change.shown).collect();
        changes.sort_by_key(|change| Reverse(change.bytes));
        TypeDiff { changes }
    }
}

impl TypeTotal {
    fn empty(name: &str) -> Self {
        Self {
            shown: TypeChange { type_name: name.to_owned(), objects: 0, bytes: 0 },
            cell_bytes: 0,
        }
    }
}

/// Named fields can hold only so much, so what they lead to is part of the singleton. Its
/// collections, events and delegates are where leaks go.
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

/// The difference between two [`Checkpoint`]s.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeDiff {
    changes: Vec<TypeChange>,
}

/// How the objects of one type changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeChange {
    /// The type, without modules or lifetimes.
    pub type_name: String,
    /// The change in their number.
    pub objects: i64,
    /// The change in their size, with what they own outside the heap.
    pub bytes: i64,
}

impl TypeDiff {
    /// Whether no type changed.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The types that changed, with the greatest growth in bytes first.
    pub fn changes(&self) -> &[TypeChange] {
        &self.changes
    }

    /// The change in the number of objects whose type has this short name, such as `"Page"`.
    pub fn objects(&self, type_name: &str) -> i64 {
        self.changes.iter().filter(|c| c.type_name == type_name).map(|c| c.objects).sum()
    }
}

impl fmt::Display for TypeDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changed", counted(self.changes.len(), "type"))?;
        self.changes.iter().try_for_each(|TypeChange { type_name, objects, bytes }| {
            write!(f, "\n{objects:>+9} {} ({bytes:+} bytes)", Plain(type_name))
        })
    }
}
