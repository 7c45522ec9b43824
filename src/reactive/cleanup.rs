//! Undoing what an effect's last run did.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Gc, GcRefCell, Local, Mutation, Rootable, Trace};
use ephemeron_gc::internal::Callee;

use super::graph::Graph;

/// The clean-ups of one effect, oldest first.
#[derive(Trace, Default)]
pub(crate) struct Cleanups<'gc>(GcRefCell<'gc, Vec<Callee<'gc, (), (), Local>>>);

impl<'gc> Cleanups<'gc> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Runs them all, newest first, and then passes on the first panic.
    #[cold]
    pub(super) fn run(&self, mc: &Mutation<'gc>, graph: &Graph<'gc>) {
        let mut outcome = Ok(());
        while let Some(cleanup) = { self.0.borrow_mut(mc).pop() } {
            let call = AssertUnwindSafe(|| graph.untracked(|| cleanup.call(mc, &())));
            outcome = outcome.and(catch_unwind(call));
        }
        outcome.unwrap_or_else(|payload| resume_unwind(payload));
    }
}

/// Calls its function when told to, or else when it is dropped.
struct Once<F: FnOnce()>(Cell<Option<F>>);

impl<F: FnOnce()> Once<F> {
    fn call(&self) {
        if let Some(function) = self.0.take() {
            function();
        }
    }
}

impl<F: FnOnce()> Drop for Once<F> {
    fn drop(&mut self) {
        self.call();
    }
}

/// Inside an effect, has `cleanup` called exactly once: before the effect runs again, when it is
/// stopped or its owner closed, or else when it is collected.
///
/// Clean-ups run newest first, and what they read is not tracked. For one that needs an object of
/// the heap, use [`on_cleanup_with`].
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
/// use std::{cell::RefCell, rc::Rc};
///
/// let left = Rc::new(RefCell::new(Vec::new()));
/// Heap::new().mutate(|mc| {
///     let (room, log) = (Property::new(mc, "lobby"), left.clone());
///     effect(mc, mc.alloc(room), move |room, mc| {
///         let (joined, log) = (room.get(mc), log.clone());
///         on_cleanup(mc, move || log.borrow_mut().push(joined));
///     });
///     room.set(mc, "kitchen");
///     assert_eq!(*left.borrow(), ["lobby"]);
/// });
/// assert_eq!(*left.borrow(), ["lobby", "kitchen"]);
/// ```
///
/// # Panics
///
/// If no effect is running, or if a computed value inside it is.
#[track_caller]
pub fn on_cleanup(mc: &Mutation<'_>, cleanup: impl FnOnce() + 'static) {
    let once = Once(Cell::new(Some(cleanup)));
    add(mc, Callee::function(mc, move |_, ()| once.call()));
}

/// Like [`on_cleanup`], for a clean-up that is given `object`, which it keeps alive.
///
/// It is not called if the effect ends by being collected, since `object` may be gone by then.
///
/// # Panics
///
/// If no effect is running, or if a computed value inside it is.
#[track_caller]
pub fn on_cleanup_with<'gc, T: Rootable<'gc> + ?Sized>(
    mc: &Mutation<'gc>,
    object: Gc<'gc, T>,
    cleanup: impl FnOnce(Gc<'gc, T>, &Mutation<'gc>) + 'static,
) {
    let cleanup = Cell::new(Some(cleanup));
    let call = move |object, mc: &Mutation<'gc>, (): &()| {
        if let Some(cleanup) = cleanup.take() {
            cleanup(object, mc);
        }
    };
    add(mc, Callee::bound(mc, object, call));
}

#[track_caller]
fn add<'gc>(mc: &Mutation<'gc>, cleanup: Callee<'gc, (), (), Local>) {
    let running = Graph::of(mc).running();
    let Some(cleanups) = running.and_then(|node| Gc::get_ref(node).body.cleanups()) else {
        panic!("a clean-up belongs to an effect: register it in the effect's own function")
    };
    cleanups.0.borrow_mut(mc).push(cleanup);
}
