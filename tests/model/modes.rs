//! The interpreters, compiled once for each kind of heap.

#![expect(clippy::duplicate_mod, reason = "each copy sees another prelude")]

#[path = "."]
pub mod local {
    mod api {
        pub use ephemeron::{Local as Mode, prelude::*};

        #[cfg(test)]
        pub use ephemeron::{AtomicGc, GcMap, GcVec};

        /// What a trait object needs, to be kept in this kind of heap.
        #[cfg(test)]
        pub trait Keepable {}
        #[cfg(test)]
        impl<T> Keepable for T {}

        pub const CAN_MARK_CONCURRENTLY: bool = false;

        pub fn mark_concurrently(_: &ephemeron::HeapRef<Mode>, _: usize) -> bool {
            unreachable!("a local heap has no other thread")
        }
    }
    #[cfg(test)]
    pub mod nested;
    pub mod program;
}

#[path = "."]
pub mod shared {
    mod api {
        pub use ephemeron::{Shared as Mode, sync::prelude::*};
        pub use ephemeron_gc::test_hooks::mark_concurrently;

        #[cfg(test)]
        pub use ephemeron::sync::{AtomicGc, GcMap, GcVec};

        #[cfg(test)]
        pub trait Keepable: Send + Sync {}
        #[cfg(test)]
        impl<T: Send + Sync> Keepable for T {}

        pub const CAN_MARK_CONCURRENTLY: bool = true;
    }
    #[cfg(test)]
    pub mod nested;
    pub mod program;
}
