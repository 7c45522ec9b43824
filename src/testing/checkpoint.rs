//! Comparing a heap with its earlier self.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use ephemeron_gc::internal::graph::{self, Census};

use super::error::{or_fail, unavailable};
use super::model::Model;
use super::names::{Plain, counted};
use super::{LeakReport, LifetimeError};
use crate::{HeapRef, Local, Mode};

/// Runs `body`, and panics with a [`LeakReport`] if anything that it allocated is still alive.
///
/// What `body` returns is alive during the check, so a returned `Root` counts as a leak.
///
/// ```
/// use ephemeron::{prelude::*, testing::assert_no_leaks};
///
/// let heap = Heap::new();
/// let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
/// assert_no_leaks(&heap, || {
///     tick.with(|mc, tick| tick.listen(mc, mc.alloc("page"), |_, _, _| {}));
/// });
/// ```
///
/// # Panics
///
/// If [`check_no_leaks`] fails.
#[track_caller]
pub fn assert_no_leaks<M: Mode, R>(heap: &impl AsRef<HeapRef<M>>, body: impl FnOnce() -> R) -> R {
    or_fail(check_no_leaks(heap, body))
}

/// [`assert_no_leaks`] as a `Result`.
///
/// # Errors
///
/// [`LifetimeError::Leaked`], or why the heap could not be checked.
pub fn check_no_leaks<M: Mode, R>(
    heap: &impl AsRef<HeapRef<M>>,
    body: impl FnOnce() -> R,
) -> Result<R, LifetimeError> {
    let before = Checkpoint::take(heap)?;
    let result = body();
    let report = before.leaks()?;
    if report.is_empty() { Ok(result) } else { Err(LifetimeError::Leaked(report)) }
}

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
    /// By the type's full name, so that namesakes stay apart.
    types: BTreeMap<&'static str, TypeChange>,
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
        let is_counted = |&node: &u32| !model.role(node).is_plumbing();
        for node in model.user_objects().filter(is_counted) {
            let total = totals[model.type_index(node) as usize].get_or_insert_with(|| TypeChange {
                type_name: model.name(node).to_owned(),
                objects: 0,
                bytes: 0,
            });
            total.objects += 1;
            total.bytes += model.own_size(node) as i64;
        }
        let types = model.graph.type_names.iter().zip(totals);
        Ok(Self {
            census,
            types: types.filter_map(|(&name, total)| Some((name, total?))).collect(),
        })
    }

    /// Collects, and reports what has been allocated since the checkpoint and still lives.
    ///
    /// # Errors
    ///
    /// Inside a scope, or if the heap is busy or dropped.
    pub fn leaks(&self) -> Result<LeakReport, LifetimeError> {
        graph::collect_all(self.census.heap()).map_err(unavailable)?;
        let (graph, is_new) = self.census.capture().map_err(unavailable)?;
        Ok(LeakReport::new(&Model::with_new_objects(graph, &is_new), &is_new))
    }

    /// How the number of objects of each type changed between this checkpoint and `later`.
    pub fn diff(&self, later: &Self) -> TypeDiff {
        let mut types = later.types.clone();
        for (name, before) in &self.types {
            let none = || TypeChange { objects: 0, bytes: 0, ..before.clone() };
            let change = types.entry(name).or_insert_with(none);
            change.objects -= before.objects;
            change.bytes -= before.bytes;
        }
        let mut changes: Vec<_> = types.into_values().collect();
        changes.retain(|change| (change.objects, change.bytes) != (0, 0));
        changes.sort_by_key(|change| Reverse(change.bytes));
        TypeDiff { changes }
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
    /// The change in their size in the heap.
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
