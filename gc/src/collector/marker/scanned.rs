//! What the marker offers to the objects that [scan](crate::collector::Scan) themselves.

use std::ops::Range;

use super::{Marker, Reason, Task};
use crate::Trace;
use crate::collector::Owned;
use crate::collector::trace::Meter;
use crate::collector::trace::visit::nested;
use crate::space::ObjectPtr;

impl Marker {
    /// The most elements that one `resume` is given.
    pub(crate) const PIECE: usize = if cfg!(any(miri, fuzzing)) { 4 } else { 256 };

    /// The oldest generation being collected.
    pub(crate) fn generation(&self) -> usize {
        self.generation
    }

    pub(crate) fn reason(&self) -> Reason {
        self.reason
    }

    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) {
        self.budget.spend(steps);
    }

    #[inline]
    pub(crate) fn trace_elements<'gc, T: Trace<'gc>>(&mut self, elements: &[T]) {
        self.spend(elements.len());
        elements.iter().for_each(|element| nested(self, element));
    }

    /// Has the current object resumed over `range`, a piece at a time.
    pub(crate) fn resume_later(&mut self, range: Range<usize>) {
        self.cells.promise(range.len());
        let task = Task::Resume(self.current(), range);
        self.lists().tasks.push(task);
    }

    /// Has the current object resumed, with an empty range, when there is nothing else to do.
    pub(crate) fn defer(&mut self) {
        let object = self.current();
        self.lists().deferred.push(object);
    }

    /// Has the current object settled once marking has ended.
    pub(crate) fn hold(&mut self) {
        self.holders.push(self.current());
    }

    /// Whether `object` is known to be reachable, and not just from a finalizable object.
    #[inline]
    pub(crate) fn has_reached(&self, object: ObjectPtr) -> bool {
        object.is_marked() && !(self.has_revived && object.is_revived())
    }

    /// Marks what `value` points to, if and when `key` is reached, which it has not been yet. With no key,
    /// it does so now.
    #[inline]
    pub(crate) fn ephemeron<'gc, V>(&mut self, key: Option<ObjectPtr>, value: &V)
    where
        V: Trace<'gc> + Copy,
    {
        let was_reviving = self.is_reviving;
        if let Some(key) = key.filter(|_| V::NEEDS_TRACE) {
            value.trace(&mut self.parking.on(key));
            if !(self.has_revived && key.is_marked()) {
                return;
            }
            self.is_reviving = true;
        }
        value.trace(self);
        self.is_reviving = was_reviving;
    }

    /// Says whether this is a pause. If not, the work in hand will be done again in one.
    #[inline]
    pub(in crate::collector) fn is_in_pause_or_postpone(&mut self) -> bool {
        self.needs_pause |= self.is_concurrent;
        !self.is_concurrent
    }

    /// Adds what the current object owns to its generation, once in a collection.
    #[inline(never)]
    pub(in crate::collector) fn count_owned(&mut self) {
        if self.reason == Reason::Reached && !self.needs_pause {
            let meter = if self.is_concurrent { Meter::beside_scopes() } else { Meter::sampling() };
            let (object, mut meter) = (self.current(), meter);
            self.parking.look_up(object).0.measure(&mut meter);
            let owned = Owned::of(&meter);
            if !owned.is_nothing() {
                let sum = &mut self.owned[object.generation()];
                *sum = sum.saturating_add(owned);
            }
        }
    }
}
