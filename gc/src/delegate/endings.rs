//! What a run has made, and how to end each of those things.

#![forbid(unsafe_code)]

use super::Callee;
use crate::heap::graph::detached;
use crate::heap::{Identity, identity};
use crate::sys::FirstPanic;
use crate::{AnyGc, Gc, GcCell, GcRefCell, Local, Mode, Mutation, Trace};

/// The calls that undo one run of an effect, oldest first.
#[derive(Debug, Trace)]
#[trace(crate = crate, role = Storage("{clean-ups}"))]
pub struct Endings<'gc> {
    #[trace(flatten)]
    calls: GcRefCell<'gc, Vec<Callee<'gc, (), (), Local>>>,
    /// The object whose end is the run's too.
    pub owner: Gc<'gc, Identity>,
    /// The object that stands for the run, once that has been asked for.
    pub run: GcCell<'gc, Option<AnyGc<'gc>>>,
}

impl<'gc> Endings<'gc> {
    /// No calls yet, for the runs of something that belongs to `owner`.
    pub fn new(owner: Gc<'gc, Identity>) -> Self {
        Self { calls: GcRefCell::default(), owner, run: GcCell::new(None) }
    }

    /// Adds a call.
    pub fn push(&self, mc: &Mutation<'gc>, ending: Callee<'gc, (), (), Local>) {
        self.calls.borrow_mut(mc).push(ending);
    }

    /// Whether there are no calls.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.calls.borrow().is_empty()
    }

    /// Makes the calls, newest first, and keeps the first of their panics.
    pub fn run(&self, mc: &Mutation<'gc>, panic: &mut FirstPanic) {
        if self.run.get().is_some() {
            self.run.set(mc, None);
        }
        while let Some(ending) = { self.calls.borrow_mut(mc).pop() } {
            detached(mc, || panic.catch(|| ending.call(mc, &())));
        }
    }
}

/// Tells the effect or mapping function that is running, if any, that something has been made for
/// `owner`. If that should end with the run, `ending` is asked for the call that ends it.
#[inline(always)]
pub fn note_made<'gc, T: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    ending: impl FnOnce(&Mutation<'gc>) -> Callee<'gc, (), (), Local>,
) {
    if let Some(mc) = mc.as_local()
        && let Some(node) = mc.graph().running()
        && let Some(endings) = node.endings(mc, Some(identity(owner)))
        && let Ok(endings) = endings.downcast::<Endings<'gc>>(mc)
    {
        // The thing exists by now, and must not be left without its ending.
        mc.without_limit(|| endings.push(mc, ending(mc)));
    }
}
