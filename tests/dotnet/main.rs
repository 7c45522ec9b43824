//! What a C# programmer relies on, beyond what the recorded scenarios show.

#![cfg(not(loom))]

mod binding;
mod delegates;
mod lambdas;
mod lifetimes;
mod native;
mod observable;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, Pacing};

/// A listener that writes down what it hears.
#[derive(Trace, Default)]
struct Log(RefCell<Vec<String>>);

impl Log {
    fn hear(&self, _: &Mutation<'_>, text: &str) {
        self.0.borrow_mut().push(text.into());
    }

    fn shout(&self, mc: &Mutation<'_>, text: &str) {
        self.hear(mc, &text.to_uppercase());
    }

    fn take(&self) -> Vec<String> {
        self.0.take()
    }
}

fn manual_heap() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).build()
}

fn panics<R>(body: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(body)).is_err()
}

/// The objects that `body` allocates.
fn allocations<R>(mc: &Mutation<'_>, body: impl FnOnce() -> R) -> u64 {
    let before = mc.heap().stats().allocated_objects;
    body();
    mc.heap().stats().allocated_objects - before
}
