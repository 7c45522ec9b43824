//! Stopping a collection at a chosen object, whatever its steps cost.

use ephemeron::sync::prelude::*;
use ephemeron::{Rebrand, Tracer};

use crate::Count;

/// A pointer that says when it is traced, so that a model can stop the collector just there.
pub struct Tripwire<'gc, T>(pub Gc<'gc, Count>, pub Gc<'gc, T>);

impl<T> Clone for Tripwire<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Tripwire<'_, T> {}

// SAFETY: It shows both of its pointers. What it reads is alive, since it keeps it so.
unsafe impl<'gc, T: Trace<'gc>> Trace<'gc> for Tripwire<'gc, T> {
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        self.0.bump();
        self.0.trace(tracer);
        self.1.trace(tracer);
    }
}

impl<'g, T: Rebrand<'g, At: Sized>> Rebrand<'g> for Tripwire<'_, T> {
    type At = Tripwire<'g, T::At>;
}

impl<'gc, T> Tripwire<'gc, T> {
    pub fn new(mc: &Mutation<'gc>, trips: &Count, target: Gc<'gc, T>) -> Self {
        Self(mc.alloc(trips.clone()), target)
    }
}

/// Starts a full collection, and stops it when it has met a tripwire and nothing behind that.
pub fn mark_up_to(heap: &Heap, trips: &Count) {
    let before = trips.get();
    while trips.get() == before {
        assert_eq!(heap.collect_slice(2, 1), Collection::InProgress);
    }
}
