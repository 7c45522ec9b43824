//! Calling the subscriptions of one list.
//!
//! A delivery reads a snapshot: it still calls what is *removed* meanwhile, as .NET does, and skips
//! what is *cancelled*.

use ephemeron_gc::internal::graph::{self, Probe};
use ephemeron_gc::internal::{self, Identity, Item, LogPosition, Presence, Snapshot, deliver};
use ephemeron_gc::{AnyGc, HandlerPanic, Mode, Mutation};

use super::diagnostics;
use super::ending::{owner_token, serial_token};
use super::entry::{Entry, Handler, LazyList};
use super::subscribers::Subscribers;

type Rest<'a, 'gc, A, M> = Snapshot<'a, 'gc, Identity, Entry<'gc, A, M>, M>;

/// The handlers that one delivery has yet to call.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Pending<'a, 'gc, A: ?Sized + 'gc, M: Mode> {
    mc: &'a Mutation<'gc, M>,
    begun: LogPosition<'a, 'gc, M>,
    rest: Rest<'a, 'gc, A, M>,
}

impl<'a, 'gc, A: ?Sized, M: Mode> Pending<'a, 'gc, A, M> {
    /// The handlers that `slot` has now.
    #[inline]
    pub fn of(slot: &LazyList<'gc, A, M>, mc: &'a Mutation<'gc, M>) -> Self {
        remove_closed(slot, mc);
        look_for_zombies(slot, mc);
        Self::begin(slot, mc)
    }

    #[inline(always)]
    fn begin(slot: &LazyList<'gc, A, M>, mc: &'a Mutation<'gc, M>) -> Self {
        let (begun, rest) = (LogPosition::now(mc), slot.snapshot(mc));
        rest.note_calls(mc);
        Self { mc, begun, rest }
    }

    /// Calls every handler in `slot` with `args`. One handler, or one run of a method, is usual, so
    /// the loop's first turn is taken here.
    #[inline(always)]
    pub fn call_all(slot: &LazyList<'gc, A, M>, mc: &'a Mutation<'gc, M>, args: &A) {
        look_for_zombies(slot, mc);
        if let Some(entry) = slot.sole(mc) {
            return entry.value.call(mc, args);
        }
        let Self { begun, mut rest, .. } = Self::begin(slot, mc);
        if let Some(entry) = rest.next_if_present() {
            entry.value.call_run(&mut rest, mc, args);
        }
        if !rest.is_exhausted() {
            Self { mc, begun, rest }.call_rest(slot, args);
        }
    }

    #[inline(never)]
    fn call_rest(self, slot: &LazyList<'gc, A, M>, args: &A) {
        let Self { mc, begun, mut rest } = self;
        remove_closed(slot, mc);
        // With no other branch between the calls, the processor predicts mixed methods better.
        while let Some(entry) = rest.next_if_present() {
            entry.value.call_run(&mut rest, mc, args);
        }
        Self { mc, begun, rest }.deliver(
            &mut (),
            |_, ()| false,
            |entry, rest, ()| entry.value.call_run(rest, mc, args),
        );
    }

    /// Passes each handler in `slot`, and its serial, to `call`.
    #[inline(always)]
    pub fn run_all(
        slot: &LazyList<'gc, A, M>,
        mc: &'a Mutation<'gc, M>,
        call: &mut impl FnMut(u64, Handler<'gc, A, M>),
    ) {
        look_for_zombies(slot, mc);
        if let Some(entry) = slot.sole(mc) {
            return call(entry.serial, entry.value);
        }
        remove_closed(slot, mc);
        Self::begin(slot, mc).run(call, |_, _| false);
    }

    /// Calls `before` with each handler's serial, and then `call` unless it has been cancelled.
    #[inline(always)]
    pub fn run<C>(self, call: &mut C, before: impl FnMut(u64, &mut C) -> bool)
    where
        C: FnMut(u64, Handler<'gc, A, M>),
    {
        self.deliver(call, before, |entry, _, call| call(entry.serial, entry.value));
    }

    /// Calls each handler that has not been cancelled by the time its turn comes.
    #[inline(always)]
    pub fn for_each(self, mut call: impl FnMut(Handler<'gc, A, M>)) {
        self.run(&mut |_, handler| call(handler), |_, _| false);
    }

    /// The one delivery loop. `before` says whether it ran a handler, and both share `state`.
    #[inline(always)]
    fn deliver<S>(
        self,
        state: &mut S,
        mut before: impl FnMut(u64, &mut S) -> bool,
        mut call: impl FnMut(Entry<'gc, A, M>, &mut Rest<'a, 'gc, A, M>, &mut S),
    ) {
        let Self { mc, begun, mut rest } = self;
        let mut cancellations = begun.cancellations();
        while let Some((Item { key, value: entry }, presence)) = rest.next() {
            let may_have_ended = before(entry.serial, state) || presence == Presence::Unknown;
            let has_ended = may_have_ended
                && (cancellations.include([serial_token(entry.serial), owner_token(key)])
                    || key.is_some_and(|owner| internal::is_marked_closed(mc, owner)));
            if !has_ended {
                call(entry, &mut rest, state);
            }
        }
    }
}

#[inline(always)]
fn look_for_zombies<'gc, A: ?Sized, M: Mode>(slot: &LazyList<'gc, A, M>, mc: &Mutation<'gc, M>) {
    if graph::is_on(mc, Probe::Deliveries) {
        diagnostics::look_for_zombies(mc, slot);
    }
}

/// Spares later deliveries a look at each owner.
#[inline]
fn remove_closed<'gc, A: ?Sized, M: Mode>(slot: &LazyList<'gc, A, M>, mc: &Mutation<'gc, M>) {
    slot.get(mc).into_iter().for_each(|array| Subscribers(array).remove_closed(mc));
}

/// Runs the handlers that `for_each` passes on, whichever panic, and returns the panics.
#[track_caller]
pub fn isolate<'gc, A: ?Sized + 'gc, M: Mode>(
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
