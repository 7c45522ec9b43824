//! What the sibling crates and the macros build on. It is safe, but is not part of the public API
//! and may change in any release.

pub use crate::array::*;
pub use crate::collector::trace::internal::*;
pub use crate::containers::internal::*;
pub use crate::delegate::*;
pub use crate::heap::{Identity, identity};
pub use crate::sys::mode::Admitted;
use crate::{Gc, Mode, Mutation, Rootable, Trace};

/// The collector's side of listeners that live outside the heap.
pub mod bridge {
    pub use crate::bridge::*;
}

/// The heap as a graph, and the hooks of the testing kit.
pub mod graph {
    pub use crate::inspect::*;
}

/// The primitives that loom can model.
pub mod sync {
    pub use crate::sys::sync::*;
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
pub fn hidden_singleton<'gc, T, M: Mode>(
    mc: &Mutation<'gc, M>,
    objects: usize,
    make: impl FnOnce() -> T,
) -> Gc<'gc, T>
where
    T: Trace<'gc> + Rootable<'gc> + Send + Sync,
{
    let make = || mc.alloc_admitted(make(), Admitted::thread_safe()).object();
    let object = mc.interned(std::any::TypeId::of::<T::Static>(), objects + 1, make);
    // SAFETY: I1, I7. Only a `T` is stored under this key, and it is a root.
    unsafe { Gc::from_pointer(object.payload()) }
}

/// A number that no other heap in this process has.
#[inline]
pub fn heap_id(mc: &Mutation<'_, impl Mode>) -> u64 {
    mc.core().id
}

/// The first of `count` consecutive numbers, above all earlier ones of this heap and above zero.
#[inline]
pub fn take_serials(mc: &Mutation<'_, impl Mode>, count: u32) -> u64 {
    mc.take_serials(count)
}

/// Runs `body` without the heap's limit, for the bookkeeping of letting go, which must not fail.
pub fn without_limit<R>(mc: &Mutation<'_, impl Mode>, body: impl FnOnce() -> R) -> R {
    mc.without_limit(body)
}
