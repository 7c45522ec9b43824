//! What the sibling crates and the macros build on. It is safe, but is not part of the public API
//! and may change in any release.

pub use crate::array::{
    AnyList, AnyWriter, EphemeronArray, Item, LazyArray, Numbered, Presence, Retention, Serial,
    Serials, Site, Snapshot, Writer, is_marked_closed, mark_closed, mark_disconnected,
};
pub use crate::collector::trace::internal::{MadeAt, Meter, Role, measure_erased, trace_erased};
pub use crate::collector::trace::pointers::{address_of, has_same_pointers};
pub use crate::containers::{Editor, edit};
pub use crate::delegate::{
    Callee, Cancellations, LogPosition, apply, cancel, capture, close_over, deliver,
};
pub use crate::delegate::{Endings, note_made};
pub use crate::heap::endings::{before_heap_drop, note_closed_when_dead};
pub use crate::heap::graph::{detached, detached_here, in_running_scope};
pub use crate::heap::{Identity, finalize_next, identity, mark_concurrently};
pub use crate::heap::{is_allocated_since, with_moment};
pub use crate::space::Moment;
pub use crate::sys::mode::{Admitted, HasMode};
pub use crate::sys::{FirstPanic, SKIPS_DESTRUCTORS, Thrown, catch, finally, is_unwinding, resume};
use crate::{Gc, HeapBuilder, Mode, Mutation, Rootable, Trace};

/// The collector's side of listeners that live outside the heap.
pub mod bridge {
    pub use crate::bridge::{
        HeldCallees, Holds, WeakCounted, counted_handler, counted_owner, handler_with_state,
    };
}

/// The heap as a graph, and the hooks of the testing kit.
pub mod graph {
    pub use crate::inspect::{
        Attached, Call, Census, CollectionObserver, Graph, GraphEdge, GraphRoot, GraphWeakRoot,
        Hold, Label, Listening, Node, Probe, RootKind, ScopeObserver, Unavailable, Unit, Usage,
        WeakHandle, Working, attach, capture, capture_followed, collect_all, epoch,
        for_each_attached, identify, is_on, working,
    };
}

/// The storage of the dependency graph of view models.
pub mod reactive {
    pub use crate::heap::graph::{
        Body, Interface, LazyNode, Link, Node, Notice, Queued, Read, Readers, Run, Step, Title,
        Unavailable, Value, WeakNode, WeakValue, WorkList, Workspace, as_innermost, capture,
        is_innermost, untracked,
    };
}

/// The primitives that loom can model.
pub mod sync {
    #[cfg(loom)]
    pub use crate::sys::sync::model;
    pub use crate::sys::sync::{
        Arc, AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Condvar, Deadline, Instant, Mutex,
        MutexGuard, Ordering, RwLock, RwLockReadGuard, RwLockWriteGuard, fence, lock, thread,
        thread_builder, thread_local, thread_token, wait, wait_until,
    };
}

/// Allocates in code that is generic over the mode.
#[inline]
#[track_caller]
pub fn alloc<'gc, T: Trace<'gc>, M: Mode>(
    mc: &Mutation<'gc, M>,
    value: T,
    proof: Admitted<T, M>,
) -> Gc<'gc, T> {
    mc.alloc_admitted(value, proof)
}

/// Like [`Mutation::singleton`], for the library's own state: statistics leave out the `objects`
/// that `make` allocates, and the singleton itself.
#[inline]
pub fn hidden_singleton<'gc, T, M: Mode>(
    mc: &Mutation<'gc, M>,
    objects: usize,
    make: impl FnOnce() -> T,
) -> Gc<'gc, T>
where
    T: Trace<'gc> + Rootable<'gc> + Send + Sync,
{
    mc.singleton_with(objects + 1, make, Admitted::thread_safe())
}

/// Whether the heap's one `T` has been made.
#[inline]
pub fn has_singleton<'gc, T: Rootable<'gc>>(mc: &Mutation<'gc, impl Mode>) -> bool {
    mc.has_interned(std::any::TypeId::of::<T::Static>())
}

/// Slices the clearing that queues finalizers however short it is, so that small tests cover that.
pub fn with_sliced_finalizing(mut builder: HeapBuilder) -> HeapBuilder {
    builder.finalizing_steps = 0;
    builder
}

/// A number that no other heap in this process has.
#[inline]
pub fn heap_id(mc: &Mutation<'_, impl Mode>) -> u64 {
    mc.core().id
}

/// Runs `body` without the heap's limit, for the bookkeeping of letting go, which must not fail.
pub fn without_limit<R>(mc: &Mutation<'_, impl Mode>, body: impl FnOnce() -> R) -> R {
    mc.without_limit(body)
}
