//! What surrounds an announcement: telling the reactive graph, and holding back panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Mode, Mutation};

use super::Watchers;

/// What an observable tells the reactive graph, about which it knows nothing else.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The value has changed, and no handler has run.
    Changed,
    /// The handlers have run, or have been left to an announcement in progress.
    Announced,
}

/// The first panic of an announcement. It waits until every handler has had its turn, or one faulty
/// handler would leave the copies that later ones keep wrong for good.
#[derive(Default)]
pub(crate) struct HeldPanic(Option<Box<dyn Any + Send>>);

impl HeldPanic {
    #[inline]
    pub(crate) fn catch(&mut self, body: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(body)) {
            self.0.get_or_insert(payload);
        }
    }

    /// Runs `announce` between the two phases, and then passes on the first panic.
    #[inline]
    pub(crate) fn between_phases<'gc, M: Mode>(
        mut self,
        mc: &Mutation<'gc, M>,
        graph: &Watchers<'gc, Phase, M>,
        announce: impl FnOnce(&mut Self),
    ) {
        if graph.is_empty(mc) {
            announce(&mut self);
        } else {
            graph.tell(mc, &Phase::Changed, &mut self);
            let outcome = catch_unwind(AssertUnwindSafe(|| announce(&mut self)));
            self.0 = self.0.or(outcome.err());
            graph.tell(mc, &Phase::Announced, &mut self);
        }
        self.resume();
    }

    #[inline]
    pub(crate) fn resume(self) {
        if let Some(payload) = self.0 {
            resume_unwind(payload);
        }
    }
}
