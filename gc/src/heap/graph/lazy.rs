//! A field that gains a node when it is first read in a run, even with no [`Mutation`] at hand.
//!
//! Without a `Mutation`, nothing says that the field belongs to the heap whose node is running. It may
//! belong to another heap, or to none, and then no collection would trace the pointer that it is given.
//! So the field vouches for its pointer only in two states (I18):
//!
//! | State | The pointer is good | Because |
//! |---|---|---|
//! | written | in the heap that has the field's `epoch` | That heap has ended no marking since the write. |
//! | armed | in the heap of the object that it was traced in | Tracing drops a pointer from another epoch. |

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
// Not loom's: they are atomic only to be `Sync`, and a shared heap never writes them.
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::Node;
use crate::collector::Barrier;
use crate::{Brand, Gc, Local, Mode, Mutation, Trace, Tracer};

/// A strong pointer to a node, or none yet. On a shared heap it never has one.
pub struct LazyNode<'gc, M: Mode> {
    node: AtomicPtr<u8>,
    epoch: AtomicU64,
    barrier: Barrier<M>,
    brand: Brand<'gc>,
}

impl<M: Mode> LazyNode<'_, M> {
    /// Its node, if it has one in the heap of `mc`.
    #[inline]
    pub fn get<'gc>(&self, mc: &Mutation<'gc>) -> Option<Node<'gc>> {
        let node = NonNull::new(self.node.load(Relaxed))?;
        let epoch = self.barrier.recorded().map_or(self.epoch.load(Relaxed), |it| it.epoch());
        // SAFETY: I18. No two heaps share an epoch, so the pointer is good in this one.
        (epoch == mc.epoch()).then(|| Node(unsafe { Gc::from_pointer(node.cast()) }))
    }

    /// Gives it `node`, unless it is known to belong to another heap.
    pub fn set<'gc>(&self, mc: &Mutation<'gc, Local>, node: Node<'gc>) {
        let epoch = mc.epoch();
        if M::SHARED || self.barrier.recorded().is_some_and(|owner| owner.epoch() != epoch) {
            return;
        }
        mc.as_mode::<M>().into_iter().for_each(|mc| mc.after_first_write(&self.barrier));
        self.node.store(node.0.pointer().as_ptr().cast(), Relaxed);
        self.epoch.store(epoch, Relaxed);
    }
}

// SAFETY: I2, I4, I18. It shows its pointer if that is good in the heap that traces it.
unsafe impl<'gc, M: Mode> Trace<'gc> for LazyNode<'gc, M> {
    const NEEDS_TRACE: bool = !M::SHARED;
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        if M::SHARED || V::RUNS_IN_SCOPE {
            return;
        }
        let was_armed = self.barrier.recorded().is_some();
        tracer.cell(&self.barrier);
        // Only the marker arms it. Until then, others do without the pointer.
        let Some(owner) = self.barrier.recorded() else { return };
        if !was_armed && self.epoch.load(Relaxed) != owner.epoch() {
            self.node.store(ptr::null_mut(), Relaxed);
        }
        if let Some(node) = NonNull::new(self.node.load(Relaxed)) {
            // SAFETY: I18. It is armed, so its pointer is good in this heap.
            Node(unsafe { Gc::from_pointer(node.cast()) }).trace(tracer);
        }
    }
}

impl<M: Mode> Default for LazyNode<'_, M> {
    #[inline]
    fn default() -> Self {
        let (node, epoch) = Default::default();
        Self { node, epoch, barrier: Barrier::new(), brand: PhantomData }
    }
}

impl<M: Mode> fmt::Debug for LazyNode<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyNode").finish_non_exhaustive()
    }
}
