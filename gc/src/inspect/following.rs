//! Following objects through collections. Addresses are reused, so this takes weak handles.

use std::fmt;
use std::sync::PoisonError;
use std::time::Duration;

use super::capture::{PATIENCE, Unavailable, capture_with};
use super::copier::Detail;
use super::graph::Graph;
use crate::collector::handles::Key;
use crate::heap::probes::Ids;
use crate::space::Weakness;
use crate::{Gc, HeapRef, Mode, Mutation};

/// How long a running program waits for other threads' scopes, to have its heap looked at.
const BRIEF_PATIENCE: Duration = Duration::from_millis(250);

/// Remembers which objects a heap had at one moment, and keeps none of them alive.
pub struct Census<M: Mode> {
    heap: HeapRef<M>,
    handles: Vec<Key>,
}

impl<M: Mode> Census<M> {
    /// Notes every object that the heap has now.
    pub fn take(heap: &HeapRef<M>) -> Result<(Self, Graph), Unavailable> {
        // Made first, so that it frees the handles should a destructor panic after the pause.
        let mut census = Self { heap: heap.clone(), handles: Vec::new() };
        let (graph, ()) = capture_with(heap, PATIENCE, Detail::Sizes, |heap, _| {
            let follow = |object| heap.handles.add_weak(Ok(object), Weakness::Long);
            census.handles.extend(heap.space.objects().map(follow));
        })?;
        Ok((census, graph))
    }

    /// The heap's graph, and for each node whether it was allocated since the census.
    pub fn capture(&self) -> Result<(Graph, Vec<bool>), Unavailable> {
        self.capture_in(Detail::Sizes)
    }

    /// As [`capture`](Self::capture), and with [`Graph::usage`].
    pub fn capture_with_usage(&self) -> Result<(Graph, Vec<bool>), Unavailable> {
        self.capture_in(Detail::Usage)
    }

    fn capture_in(&self, detail: Detail) -> Result<(Graph, Vec<bool>), Unavailable> {
        capture_with(&self.heap, PATIENCE, detail, |heap, nodes| {
            let mut is_new = vec![true; nodes.len()];
            for object in self.handles.iter().flat_map(|&key| heap.handles.weak(key).0) {
                is_new[nodes.node(object) as usize] = false;
            }
            is_new
        })
    }

    /// The heap that it is of.
    pub fn heap(&self) -> &HeapRef<M> {
        &self.heap
    }
}

impl<M: Mode> Drop for Census<M> {
    fn drop(&mut self) {
        let mut handles = self.heap.core().handles.lock();
        self.handles.iter().for_each(|&key| handles.remove_weak(key));
    }
}

impl<M: Mode> fmt::Debug for Census<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Census").field(&self.heap).finish()
    }
}

/// The heap's graph, and a number above zero for each node. An object gets the same number from every
/// call, and no other object of the heap ever has it.
///
/// The heap keeps a weak handle for each object, until a later call finds the object gone.
pub fn identify<M: Mode>(heap: &HeapRef<M>) -> Result<(Graph, Vec<u64>), Unavailable> {
    let ids = &heap.core().probes.ids;
    capture_with(heap, PATIENCE, Detail::Sizes, |heap, nodes| {
        let Ids { given, latest } = &mut *ids.lock().unwrap_or_else(PoisonError::into_inner);
        let mut by_node = vec![0; nodes.len()];
        given.retain(|&(key, id)| {
            let object = heap.handles.weak(key).0;
            match object {
                Ok(object) => by_node[nodes.node(object) as usize] = id,
                Err(_) => heap.handles.remove_weak(key),
            }
            object.is_ok()
        });
        for (object, id) in heap.space.objects().zip(&mut by_node).filter(|(_, id)| **id == 0) {
            *latest += 1;
            *id = *latest;
            given.push((heap.handles.add_weak(Ok(object), Weakness::Long), *id));
        }
        by_node
    })
}

/// A weak handle that tells only when its object died, and so fits any thread and mode. Its slot
/// is taken until [`release`](Self::release). Using it with another heap panics.
#[derive(Debug)]
pub struct WeakHandle {
    heap: u64,
    key: Key,
}

impl WeakHandle {
    /// A handle that is cleared when `gc` becomes unreachable.
    pub fn until_unreachable<'gc, T: ?Sized>(
        mc: &Mutation<'gc, impl Mode>,
        gc: Gc<'gc, T>,
    ) -> Self {
        Self::new(mc, gc, Weakness::Short)
    }

    /// A handle that is cleared when `gc` is freed.
    pub fn until_freed<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, gc: Gc<'gc, T>) -> Self {
        Self::new(mc, gc, Weakness::Long)
    }

    fn new<'gc, T: ?Sized>(mc: &Mutation<'gc, impl Mode>, gc: Gc<'gc, T>, kind: Weakness) -> Self {
        let key = mc.core().handles.lock().add_weak(Ok(gc.object()), kind);
        Self { heap: mc.core().id, key }
    }

    /// As [`WeakRoot::cleared_in`](crate::WeakRoot::cleared_in).
    pub fn cleared_in<M: Mode>(&self, heap: &HeapRef<M>) -> Option<u64> {
        assert_eq!(self.heap, heap.core().id);
        heap.core().handles.lock().weak(self.key).0.err()
    }

    /// Gives the slot back.
    pub fn release<M: Mode>(self, heap: &HeapRef<M>) {
        assert_eq!(self.heap, heap.core().id);
        heap.core().handles.lock().remove_weak(self.key);
    }
}

/// The heap's graph, and the node of each of `handles` that has not been cleared. It is for a running
/// program, and so gives up soon if a scope is open.
pub fn capture_followed<'a, M: Mode>(
    heap: &HeapRef<M>,
    handles: impl Iterator<Item = &'a WeakHandle>,
) -> Result<(Graph, Vec<Option<u32>>), Unavailable> {
    let keys: Vec<_> =
        handles.inspect(|it| assert_eq!(it.heap, heap.core().id)).map(|it| it.key).collect();
    capture_with(heap, BRIEF_PATIENCE, Detail::Sizes, |heap, nodes| {
        keys.iter().map(|&key| heap.handles.weak(key).0.ok().map(|it| nodes.node(it))).collect()
    })
}
