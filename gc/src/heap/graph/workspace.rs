//! What an update keeps outside the heap.
//!
//! Nothing is collected during an update, so its work lists are neither traced nor guarded by a
//! barrier. An update leaves them empty. One that never ends, as in a forgotten coroutine, does not,
//! so every pause empties them too (I18).

use std::cell::{Cell, RefCell, UnsafeCell};
use std::fmt;

use super::earlier::Earlier;
use super::link::Registry;
use super::tracking::{Relinking, Stamped};
use super::{Link, Node};
use crate::{Gc, Mode, Mutation};

/// The items that a work list keeps room for after a pause.
const KEPT_CAPACITY: usize = 1 << 16;

/// The state of a heap's graph that is in no node.
#[derive(Default)]
pub struct Workspace<'gc> {
    pub(super) reader: Cell<Option<Node<'gc>>>,
    pub(super) next: Cell<Option<Link<'gc>>>,
    pub(super) stamp: Cell<u32>,
    pub(super) relinking: WorkList<Relinking<'gc>>,
    pub(super) stamped: WorkList<Stamped<'gc>>,
    pub(super) earlier: Earlier<'gc>,
    /// It is a root, so it is the one pointer here that outlasts a pause.
    pub(super) registry: Cell<Option<Gc<'gc, Registry>>>,
    /// The last number that [`tick`](Self::tick) gave out.
    pub clock: Cell<u64>,
    /// How many nodes have been given a place in the order of effects.
    pub effects_made: Cell<u64>,
    /// How many writes have had to leave their effects for later.
    pub postponed_writes: Cell<u64>,
    /// The clock when the queue began to run, or 0 if it is not running.
    pub queue_began: Cell<u64>,
    /// How many batches are open.
    pub holds: Cell<u32>,
    /// How many pulls are nested on the machine's stack.
    pub depth: Cell<u32>,
    /// One more than the position in `queue` of the effect that is running, or 0.
    pub turn: Cell<u32>,
    /// Whether there is anything to do when the update ends, besides running `queue`.
    pub is_unsettled: Cell<bool>,
    /// Whether any deferred effect is waiting for a frame.
    pub is_frame_due: Cell<bool>,
    /// The node whose panic is waiting for its reader.
    pub failed: Cell<Option<Node<'gc>>>,
    /// The nodes being pulled, each a reader of the next.
    pub stack: WorkList<Step<'gc>>,
    /// The lists of readers that a push has yet to finish.
    pub frontier: WorkList<Link<'gc>>,
    /// The effects of this update, those that have had their turn included.
    pub queue: WorkList<Queued<'gc>>,
    /// Room to put `queue` in order.
    pub order: WorkList<(u64, u32)>,
    /// The nodes that have changed in this update, and whose old values held pointers.
    pub removals: WorkList<Node<'gc>>,
    /// Work to do once the update has ended. Whoever adds some sets `is_unsettled`.
    pub afterwards: RefCell<Vec<Box<dyn FnOnce()>>>,
    /// The group of the effect that was made last, since the next is likely to have the same owner.
    pub latest_group: Cell<Option<crate::AnyGc<'gc>>>,
}

/// A node that waits for a source to be brought up to date.
#[derive(Clone, Copy, Debug)]
pub enum Step<'gc> {
    /// It is checking the source of this link.
    Checking(Link<'gc>),
    /// It is running, if there is such a node, and has read a stale source.
    Running(Option<Node<'gc>>),
}

/// An effect's place in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Queued<'gc> {
    /// The effect.
    pub node: Node<'gc>,
    /// Its place in the order of effects.
    pub rank: u64,
    /// The [turn](Workspace::turn) that queued it.
    pub cause: u32,
    /// How many turns lie on the way from a write of the program's to this one.
    pub depth: u32,
}

impl Workspace<'_> {
    /// A number above 0 and above all earlier ones.
    #[inline(always)]
    pub fn tick(&self) -> u64 {
        self.clock.set(self.clock.get() + 1);
        self.clock.get()
    }

    /// Whether the effects of a write made now would have to wait.
    #[inline(always)]
    pub fn is_updating(&self) -> bool {
        self.holds.get() | self.depth.get() != 0
    }

    /// Forgets every pointer that a pause could leave dangling. Their objects are still allocated.
    pub(in crate::heap) fn reset(&self) {
        self.detach();
        self.unstamp(0);
        self.earlier.leak();
        self.failed.set(None);
        self.latest_group.set(None);
        self.queue_began.set(0);
        [&self.holds, &self.depth, &self.turn].into_iter().for_each(|count| count.set(0));
        self.relinking.reset();
        self.stamped.reset();
        self.stack.reset();
        self.frontier.reset();
        self.queue.reset();
        self.order.reset();
        self.removals.reset();
    }
}

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// It stays empty on a shared heap, where no node can be made.
    #[inline(always)]
    pub(super) fn workspace(&self) -> &Workspace<'gc> {
        // SAFETY: I1, I18. What it holds came from a scope of this heap, with no pause since.
        unsafe { &*std::ptr::from_ref(&self.context.graph).cast() }
    }

    /// This scope, if its heap is local.
    #[doc(hidden)]
    #[inline(always)]
    pub fn as_local(&self) -> Option<&Mutation<'gc>> {
        self.as_mode()
    }

    /// This scope, if its heap is shared.
    #[doc(hidden)]
    #[inline(always)]
    pub fn as_shared(&self) -> Option<&Mutation<'gc, crate::Shared>> {
        self.as_mode()
    }

    #[inline(always)]
    pub(super) fn as_mode<N: Mode>(&self) -> Option<&Mutation<'gc, N>> {
        // SAFETY: I10. `Mode` is sealed, and its two types differ in this constant.
        (M::SHARED == N::SHARED).then(|| unsafe { &*std::ptr::from_ref(self).cast() })
    }
}

impl<'gc> Mutation<'gc> {
    /// The state of the heap's dependency graph.
    #[doc(hidden)]
    #[inline(always)]
    pub fn graph(&self) -> &Workspace<'gc> {
        self.workspace()
    }

    /// Charges `runs` of effects to the pacer, since their owners may be dead.
    #[doc(hidden)]
    #[inline(always)]
    pub fn note_effect_runs(&self, runs: usize) {
        self.note_calls(runs);
    }

    /// A number that changes when a marking ends, and that no other heap ever has.
    #[inline]
    pub(super) fn epoch(&self) -> u64 {
        Registry::of(self).object().epoch()
    }
}

/// A `Vec` that is changed through a shared reference, as a `Cell` is: it never lends an item.
pub struct WorkList<T>(UnsafeCell<Vec<T>>);

impl<T: Copy> WorkList<T> {
    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.change(|items| items.len())
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<T> {
        self.change(|items| items.get(index).copied())
    }

    /// The last item.
    #[inline(always)]
    pub fn last(&self) -> Option<T> {
        self.change(|items| items.last().copied())
    }

    /// Replaces the item at `index`, if there is one.
    #[inline(always)]
    pub fn set(&self, index: usize, item: T) {
        self.change(|items| items.get_mut(index).into_iter().for_each(|old| *old = item));
    }

    /// Replaces the last item, if there is one.
    #[inline(always)]
    pub fn set_last(&self, item: T) {
        self.change(|items| items.last_mut().into_iter().for_each(|last| *last = item));
    }

    /// Appends `item`.
    #[inline(always)]
    pub fn push(&self, item: T) {
        if self.change(|items| items.len() < items.capacity()) {
            self.change(|items| items.push(item));
        } else {
            self.grow_and_push(item);
        }
    }

    /// Removes the last item.
    #[inline(always)]
    pub fn pop(&self) -> Option<T> {
        self.change(Vec::pop)
    }

    /// Keeps only the first `len` items.
    #[inline(always)]
    pub fn truncate(&self, len: usize) {
        self.change(|items| items.truncate(len));
    }

    /// Takes `items`, and gives up the ones that it had.
    #[inline(always)]
    pub fn replace(&self, items: Vec<T>) -> Vec<T> {
        self.change(|old| std::mem::replace(old, items))
    }

    /// The allocator is foreign code, so it runs while the items are out of the cell.
    #[cold]
    #[inline(never)]
    fn grow_and_push(&self, item: T) {
        let mut items = self.replace(Vec::new());
        items.push(item);
        self.replace(items);
    }

    pub(super) fn reset(&self) {
        self.truncate(0);
        if self.change(|items| items.capacity()) > KEPT_CAPACITY {
            self.replace(Vec::new());
        }
    }

    #[inline(always)]
    fn change<R>(&self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        // SAFETY: I11. The list is not `Sync`, and the callers above run no other code meanwhile.
        change(unsafe { &mut *self.0.get() })
    }
}

impl<T> Default for WorkList<T> {
    fn default() -> Self {
        Self(UnsafeCell::default())
    }
}

impl<T> fmt::Debug for WorkList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkList").finish_non_exhaustive()
    }
}

impl fmt::Debug for Workspace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").finish_non_exhaustive()
    }
}
