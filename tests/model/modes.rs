//! The interpreter, compiled once for each kind of heap.

#![expect(clippy::duplicate_mod, reason = "each copy sees another prelude")]

#[path = "."]
pub mod local {
    mod api {
        pub use ephemeron::{Local as Mode, prelude::*};
    }
    pub mod program;
}

#[path = "."]
pub mod shared {
    mod api {
        pub use ephemeron::{Shared as Mode, sync::prelude::*};
    }
    pub mod program;
}
