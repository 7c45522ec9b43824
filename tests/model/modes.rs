//! The interpreter, compiled once for each kind of heap.

#![expect(clippy::duplicate_mod, reason = "each copy sees another prelude")]

#[path = "."]
pub mod local {
    mod api {
        pub use ephemeron::{Local as Mode, prelude::*};

        pub const CAN_MARK_CONCURRENTLY: bool = false;

        pub fn mark_concurrently(_: &ephemeron::HeapRef<Mode>, _: usize) -> bool {
            unreachable!("a local heap has no other thread")
        }
    }
    pub mod program;
}

#[path = "."]
pub mod shared {
    mod api {
        pub use ephemeron::{Shared as Mode, sync::prelude::*};
        pub use ephemeron_gc::internal::mark_concurrently;

        pub const CAN_MARK_CONCURRENTLY: bool = true;
    }
    pub mod program;
}
