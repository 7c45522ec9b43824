//! An independent check of the heap after a collection. It shares no logic with the marker.

#![forbid(unsafe_code)]

use rustc_hash::FxHashSet;

use super::walker::{Edge, Sink, Strength, Walker};
use super::{Collector, Paused};
use crate::space::ObjectPtr;

struct Verifier<'a> {
    heap: &'a Paused<'a>,
    objects: FxHashSet<ObjectPtr>,
    remembered: FxHashSet<ObjectPtr>,
}

impl Collector {
    /// # Panics
    ///
    /// If a pointer dangles, or an older object could hide a younger one from the next collection.
    pub(crate) fn verify(&self, heap: &Paused<'_>) {
        let objects = heap.space.objects().collect();
        let mut verifier =
            Verifier { heap, objects, remembered: self.remembered_owners().collect() };
        assert_eq!(verifier.objects.len(), heap.space.usage.objects, "the object count is wrong");
        for object in heap.handles.targets() {
            assert!(verifier.objects.contains(&object), "a handle points to a freed object");
        }
        let mut walker = Walker::new(&mut verifier);
        heap.space.objects().for_each(|object| walker.walk(heap, object));
    }
}

impl Sink for Verifier<'_> {
    fn edge(&mut self, edge: Edge<'_>) {
        let fault = if !self.objects.contains(&edge.to) {
            "points to a freed object"
        } else if edge.to.generation() < edge.from.generation()
            && !self.remembered.contains(&edge.from)
        {
            "points to a younger object without being remembered"
        } else {
            return;
        };
        let kind = if edge.strength == Strength::Weak { "weak pointer" } else { "pointer" };
        let name = (self.heap.vtable(edge.from).type_name)();
        panic!("the {kind} at {:?} in a `{name}` {fault}: check its `Trace` impl", edge.path);
    }

    fn cell(&mut self, holder: ObjectPtr, recorded: Option<ObjectPtr>) {
        // Between the last slices of a collection, objects are made and written as usual.
        let will_be_traced = || holder.generation() == 0 || self.remembered.contains(&holder);
        assert!(recorded == Some(holder) || will_be_traced(), "a cell does not know its owner");
    }
}
