//! Calling the subscriptions of one list.
//!
//! A delivery reads a snapshot: it still calls what is *removed* meanwhile, as .NET does, and skips
//! what is *cancelled*.

use ephemeron::internal::graph::{self, Probe};
use ephemeron::internal::{self, Identity, Item, Snapshot, Standing, Watch, deliver};
use ephemeron::{AnyGc, HandlerPanic, Mode, Mutation};

use crate::diagnostics;
use crate::roster::{Entry, Handler, LazyRoster, Roster, owner_token, serial_token};

/// The handlers that one delivery has yet to call.
pub(crate) struct Pending<'a, 'gc, A: ?Sized + 'gc, M: Mode> {
    mc: &'a Mutation<'gc, M>,
    watch: Watch<'a, 'gc, M>,
    snapshot: Snapshot<'a, 'gc, Identity, Entry<'gc, A, M>, M>,
}

impl<'a, 'gc, A: ?Sized, M: Mode> Pending<'a, 'gc, A, M> {
    #[inline]
    pub(crate) fn of(slot: &LazyRoster<'gc, A, M>, mc: &'a Mutation<'gc, M>) -> Self {
        let watch = Self::begin(slot, mc);
        slot.get(mc).into_iter().for_each(|array| Roster(array).remove_closed(mc));
        Self { mc, watch, snapshot: slot.snapshot(mc) }
    }

    /// Calls every handler in `slot` with `args`: the quick form of [`Self::for_each`].
    #[inline(always)]
    pub(crate) fn call_all(slot: &LazyRoster<'gc, A, M>, mc: &'a Mutation<'gc, M>, args: &A) {
        let watch = Self::begin(slot, mc);
        if let Some(snapshot) = slot.call_present(mc, args) {
            Self { mc, watch, snapshot }.call_rest(slot, args);
        }
    }

    #[cold]
    #[inline(never)]
    fn call_rest(self, slot: &LazyRoster<'gc, A, M>, args: &A) {
        let mc = self.mc;
        slot.get(mc).into_iter().for_each(|array| Roster(array).remove_closed(mc));
        self.for_each(|handler| handler.call(mc, args));
    }

    #[inline(always)]
    fn begin(slot: &LazyRoster<'gc, A, M>, mc: &'a Mutation<'gc, M>) -> Watch<'a, 'gc, M> {
        if graph::is_on(mc, Probe::Deliveries) {
            diagnostics::look_for_zombies(mc, slot);
        }
        Watch::begin(mc)
    }

    /// Calls `before` with each handler's serial, and then `call` unless it has been cancelled.
    #[inline(always)]
    pub(crate) fn run<C>(self, call: &mut C, mut before: impl FnMut(u64, &mut C) -> bool)
    where
        C: FnMut(u64, Handler<'gc, A, M>),
    {
        let mut cancelled = self.watch.cancellations();
        for (Item { key, value }, standing) in self.snapshot {
            // If `before` called anything, the standing is out of date.
            let is_doubtful = before(value.serial, call) || standing == Standing::Doubtful;
            let is_over = is_doubtful
                && (cancelled.include([serial_token(value.serial), owner_token(key)])
                    || key.is_some_and(|owner| internal::is_marked_closed(self.mc, owner)));
            if !is_over {
                call(value.serial, value.value);
            }
        }
    }

    /// Calls each handler that has not been cancelled by the time its turn comes.
    #[inline(always)]
    pub(crate) fn for_each(self, mut call: impl FnMut(Handler<'gc, A, M>)) {
        self.run(&mut |_, handler| call(handler), |_, _| false);
    }
}

/// Runs the handlers that `for_each` passes on, whichever panic, and returns the panics.
#[track_caller]
pub(crate) fn isolate<'gc, A: ?Sized + 'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    sender: Option<AnyGc<'gc>>,
    args: &A,
    for_each: impl FnOnce(&mut dyn FnMut(Handler<'gc, A, M>)),
) -> Vec<HandlerPanic> {
    let mut panics = Vec::new();
    let mut call =
        |handler: Handler<'gc, A, M>| panics.extend(handler.call_isolated(mc, args).err());
    deliver(mc, sender, || for_each(&mut call));
    panics
}
