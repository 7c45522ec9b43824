use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use ephemeron::reactive::prelude::*;
use ephemeron::{HeapBuilder, Pacing};

/// What a test's lambdas have seen. Clones share it, and it keeps nothing in the heap alive.
pub struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Rc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    /// The entries since the last call.
    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Logs each value that an effect of `owner` reads from `value`.
pub fn watch_for<'gc, O: ?Sized, T: Clone + 'static>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    value: impl Into<Computed<'gc, T>>,
) -> Log<T> {
    let (value, log) = (value.into(), Log::new());
    let seen = log.clone();
    effect!(mc, owner, [value], seen.push(value.get(mc)));
    log
}

/// Like [`watch_for`], until the scope ends.
pub fn watch<'gc, T: Clone + 'static>(
    mc: &Mutation<'gc>,
    value: impl Into<Computed<'gc, T>>,
) -> Log<T> {
    watch_for(mc, mc.alloc(()), value)
}

/// A heap that collects after every scope, and checks itself.
pub fn stressed() -> Heap {
    HeapBuilder::new().pacing(Pacing::Stress).verify(true).build()
}

/// The message that `body` panics with.
pub fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).err().expect("it should panic");
    let literal = payload.downcast_ref::<&str>().map(|&message| message.to_owned());
    literal.unwrap_or_else(|| *payload.downcast().expect("the panic has a message"))
}

/// The caller's file and line, `offset` lines further on, as messages show it.
#[track_caller]
pub fn place(offset: i32) -> String {
    let caller = std::panic::Location::caller();
    format!("{}:{}", caller.file(), caller.line().saturating_add_signed(offset))
}

pub fn on_a_small_stack(body: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(body).unwrap().join().unwrap();
}
