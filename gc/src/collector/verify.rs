//! An independent check of the heap after a collection. It shares no logic with the marker.

use rustc_hash::FxHashSet;

use super::{Collector, Territory};
use crate::inspect::{Edge, Sink, Strength, Walker};
use crate::space::ObjectPtr;

struct Verifier {
    objects: FxHashSet<ObjectPtr>,
    remembered: FxHashSet<ObjectPtr>,
}

impl Collector {
    /// # Panics
    ///
    /// If a pointer dangles, or an older object could hide a younger one from the next collection.
    pub(crate) fn verify(&self, heap: &Territory<'_>) {
        let objects = heap.space.objects().collect();
        let mut verifier = Verifier { objects, remembered: self.remembered.owners().collect() };
        assert_eq!(verifier.objects.len(), heap.space.usage.objects, "the object count is wrong");
        for object in heap.handles.targets() {
            assert!(verifier.objects.contains(&object), "a handle points to a freed object");
        }
        let mut walker = Walker::new(&mut verifier);
        // SAFETY: I3. This is a pause between collections, and each object is allocated.
        heap.space.objects().for_each(|object| unsafe { walker.walk(object) });
    }
}

impl Sink for Verifier {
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
        // SAFETY: I3. This is a pause between collections.
        let name = (unsafe { edge.from.vtable() }.type_name)();
        panic!("the {kind} at {:?} in a `{name}` {fault}: check its `Trace` impl", edge.path);
    }

    fn cell(&mut self, holder: ObjectPtr, recorded: Option<ObjectPtr>) {
        // Between the last slices of a collection, objects are made and written as usual.
        let will_be_traced = || holder.generation() == 0 || self.remembered.contains(&holder);
        assert!(recorded == Some(holder) || will_be_traced(), "a cell does not know its owner");
    }
}
