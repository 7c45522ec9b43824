//! Undoing what an effect's last run did and made.

use std::cell::Cell;

use ephemeron_gc::internal::{Callee, Endings};
use ephemeron_weak::internal::close_when_dead;

use crate::{Gc, Mutation, Rootable, Trace, close};

/// The owner that stands for one run of an effect. [`this_run`] gives it.
#[derive(Debug, Trace)]
#[trace(role = Storage("{run}"))]
#[non_exhaustive]
pub struct Run;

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
    endings(mc).push(mc, Callee::function(mc, move |_, ()| once.call()));
}

/// Like [`on_cleanup`], for a clean-up that is given `object`, which it keeps alive.
///
/// If the effect's owner dies unclosed, it is closed then, so that the clean-up runs.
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
    let endings = endings(mc);
    endings.push(mc, Callee::once(mc, object, cleanup));
    close_when_dead(mc, endings.owner);
}

/// Inside an effect, an owner that is [closed](close) before the effect runs again, or when it ends.
///
/// What a run makes for the effect's own owner ends with the run anyway. This is for an effect that
/// does not have its owner at hand, and for [adopting](crate::adopt) what a run has built.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let (is_playing, frames) = (Property::new(mc, true), mc.alloc(Cell::new(0)));
///     let tick = mc.alloc(Event::<()>::new());
///     effect!(mc, tick, [is_playing, tick, frames], if is_playing.get(mc) {
///         tick.add_while(mc, this_run(mc), closure!(mc, [frames], |_, _| frames.set(frames.get() + 1)));
///     });
///     tick.raise(mc, &());
///     is_playing.set(mc, false);
///     tick.raise(mc, &());
///     assert_eq!(frames.get(), 1);
/// });
/// ```
///
/// # Panics
///
/// If no effect is running, or if a computed value inside it is.
#[track_caller]
pub fn this_run<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Run> {
    let endings = endings(mc);
    endings.run.get().and_then(|run| run.downcast(mc).ok()).unwrap_or_else(|| {
        let run = mc.alloc(Run);
        endings.push(mc, Callee::opaque::<(), _, _>(run, |run, mc, ()| close(mc, run)));
        endings.run.set(mc, Some(Gc::erase(run)));
        run
    })
}

#[track_caller]
fn endings<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Endings<'gc>> {
    let endings = mc.graph().running().and_then(|node| node.endings(mc, None)?.downcast(mc).ok());
    let Some(endings) = endings else {
        panic!("a clean-up or a run belongs to an effect: ask in the effect's own function")
    };
    endings
}
