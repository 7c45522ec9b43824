//! What scopes tell the [pacer](crate::collector::Pacer), besides the cells that they take.

use std::mem::needs_drop;

use super::garbage;
use crate::collector::{Owned, VTable, owned_bytes};
use crate::heap::scope::context::Growable;
use crate::space::ObjectPtr;
use crate::{Gc, Mode, Mutation, Trace};

/// How many of a scope's new objects are measured again as it ends.
const MOST_GROWABLE: usize = 32;
/// Calls reach the pacer this many at a time, so that a raise only has to count them.
const CALLS_IN_A_BATCH: usize = 1024;

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// Counts what a new object owns. `vtable` is its own.
    #[inline(always)]
    pub(crate) fn count_owned<T>(&self, gc: Gc<'gc, T>, vtable: &'static VTable)
    where
        T: Trace<'gc> + ?Sized,
    {
        if needs_drop::<T>() {
            let meter = owned_bytes(&*gc);
            let owned = Owned::of(&meter);
            if !owned.is_nothing() {
                self.note_owned(owned);
            }
            if meter.saw_cell() {
                self.watch_growth(gc.object(), vtable, owned);
            }
        }
    }

    #[inline]
    pub(crate) fn note_owned(&self, owned: Owned) {
        self.news().owned.update(|sum| sum.saturating_add(owned));
    }

    #[inline]
    fn watch_growth(&self, object: ObjectPtr, vtable: &'static VTable, owned: Owned) {
        let mut growable = self.news().growable.borrow_mut();
        if growable.len() < MOST_GROWABLE {
            growable.push(Growable { object, vtable, owned });
        }
    }

    /// Notes that `calls` listeners or effects are about to run. If any of them may be dead, the
    /// calls pay for finding out.
    #[inline(always)]
    pub(crate) fn note_calls(&self, calls: usize) {
        let (left, is_full) = self.context.calls_left.get().overflowing_sub(calls);
        self.context.calls_left.set(left);
        if is_full {
            self.charge_calls();
        }
    }

    #[cold]
    #[inline(never)]
    fn charge_calls(&self) {
        let excess = self.context.calls_left.replace(CALLS_IN_A_BATCH).wrapping_neg();
        if self.core().garbage.has(garbage::ANY_AGE | garbage::COLLECTING) {
            self.news().calls.update(|sum| sum + (CALLS_IN_A_BATCH + excess) as u64);
        }
    }

    /// Whether destructors or finalizers are being run, on any thread. They must not start long
    /// work that a collection would do in slices, since their caller may have a time limit.
    pub(crate) fn is_cleaning_up(&self) -> bool {
        self.core().garbage.is_cleaning_up()
    }
}
