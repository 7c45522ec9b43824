//! One event on a heap that checks itself, and listeners that log their calls.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, Pacing};

thread_local!(static LOG: RefCell<String> = const { RefCell::new(String::new()) });

pub fn log(name: char) {
    LOG.with_borrow_mut(|log| log.push(name));
}

/// What was logged since the last call.
pub fn logged() -> String {
    LOG.take()
}

pub fn verified() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).build()
}

/// The heap's static event.
pub fn event<'gc>(mc: &Mutation<'gc>) -> &'gc Event<'gc, ()> {
    Gc::get_ref(mc.singleton())
}

/// Raises [`event`] and returns the log.
pub fn raise(heap: &Heap) -> String {
    heap.mutate(|mc| event(mc).raise(mc, &()));
    logged()
}

#[derive(Trace)]
pub struct Listener(pub char);

impl Listener {
    pub fn hear(&self, _: &Mutation<'_>, (): &()) {
        log(self.0);
    }

    pub fn shout(&self, _: &Mutation<'_>, (): &()) {
        log(self.0.to_ascii_uppercase());
    }
}

pub fn listener(heap: &Heap, name: char) -> Root<Listener> {
    heap.mutate(|mc| mc.root(mc.alloc(Listener(name))))
}

/// A listener that hears [`event`] weakly.
pub fn subscribed(heap: &Heap, name: char) -> Root<Listener> {
    let root = listener(heap, name);
    root.with(|mc, listener| event(mc).add_weak(mc, listener, Listener::hear));
    root
}

#[track_caller]
pub fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).err().expect("it should have panicked");
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| payload.downcast_ref().cloned()).expect("a panic with a message")
}
