//! Tasks that belong to an owner, and async handlers.

#![cfg(not(loom))]
#![expect(clippy::duplicate_mod, reason = "the same tests run on both kinds of heap")]

mod async_computed;
mod in_effects;
mod races;
mod support;

#[path = "."]
mod local {
    use ephemeron::{Local as Mode, prelude as api};

    fn heap() -> api::Heap {
        crate::support::settings().build()
    }

    mod contracts;
    mod failures;
    mod handlers;
    mod owned;
}

#[path = "."]
mod shared {
    use ephemeron::{Shared as Mode, sync::prelude as api};

    fn heap() -> api::Heap {
        crate::support::settings().build_shared()
    }

    mod contracts;
    mod failures;
    mod handlers;
    mod owned;
}
