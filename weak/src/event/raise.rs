//! Calling the handlers of one list.
//!
//! A raise takes a snapshot of the list and calls its entries in order. While it does, a handler or
//! another thread may change the list:
//!
//! | A subscription that is | Is | Because |
//! |---|---|---|
//! | added | not called | it is past the end of the snapshot |
//! | removed, as by `unsubscribe` | still called, as in .NET | the snapshot includes later removals |
//! | closed or disconnected | skipped | the snapshot asks its owner |
//! | ended by its guard | skipped | the guard has put it in the log of cancellations |
//!
//! Nearly always none of that has happened, and one comparison for each entry shows it. Once it fails,
//! the entries that are left are looked at one by one.
//!
//! Handlers run detached: an effect that raises neither depends on what they read nor owns what they
//! make.

use ephemeron_gc::internal::graph::{self, Probe};
use ephemeron_gc::internal::{
    FirstPanic, Identity, Item, LogPosition, Presence, Serial, Snapshot, detached,
};
use ephemeron_gc::{Mode, Mutation};

use super::listener_list::ListenerList;
use super::storage::{Entry, Handler, is_in_run};
use crate::diagnostics;

type Entries<'a, 'gc, A, M> = Snapshot<'a, 'gc, Identity, Entry<'gc, A, M>, M>;

/// The handlers that one raise has yet to call. It is made and used inside
/// [`deliver`](ephemeron_gc::internal::deliver), which sets the sender and limits nesting.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Raise<'a, 'gc, A: ?Sized + 'gc, M: Mode> {
    mc: &'a Mutation<'gc, M>,
    begun: LogPosition<'a, 'gc, M>,
    entries: Entries<'a, 'gc, A, M>,
}

impl<'a, 'gc, A: ?Sized, M: Mode> Raise<'a, 'gc, A, M> {
    /// The handlers that `list` has now.
    #[inline(always)]
    pub fn begin(mc: &'a Mutation<'gc, M>, list: &ListenerList<'gc, A, M>) -> Self {
        if let Some(list) = list.subscribers(mc) {
            list.prepare_for_raise(mc);
        }
        if graph::is_on(mc, Probe::Deliveries) {
            diagnostics::look_for_zombies(mc, &list.0);
        }
        let (begun, entries) = (LogPosition::now(mc), list.0.snapshot(mc));
        entries.note_calls(mc);
        Self { mc, begun, entries }
    }

    /// The handler of a list that has had only one, where it can simply be called. That is the
    /// usual case, and needs no snapshot.
    #[inline(always)]
    pub fn sole(
        mc: &Mutation<'gc, M>,
        list: &ListenerList<'gc, A, M>,
    ) -> Option<Handler<'gc, A, M>> {
        is_ordinary(mc).then(|| list.0.sole(mc, |entry| entry.value))?
    }

    /// Calls each handler of `list` with `args`. A panic ends the raise.
    #[inline(always)]
    pub(super) fn call_list(mc: &'a Mutation<'gc, M>, list: &ListenerList<'gc, A, M>, args: &A) {
        if !is_ordinary(mc) {
            return Self::call_any(mc, list, args);
        }
        match list.0.sole(mc, |entry| entry.value) {
            Some(handler) => handler.call(mc, args),
            None => Self::call_many(mc, list, args),
        }
    }

    #[inline(never)]
    fn call_many(mc: &'a Mutation<'gc, M>, list: &ListenerList<'gc, A, M>, args: &A) {
        let begun = LogPosition::now(mc);
        let Some(entries) = list.0.dense_snapshot(mc) else {
            return Self::call_any(mc, list, args);
        };
        entries.note_calls(mc);
        Self { mc, begun, entries }.call_outside_runs(args);
    }

    #[inline(never)]
    fn call_any(mc: &'a Mutation<'gc, M>, list: &ListenerList<'gc, A, M>, args: &A) {
        Self::begin(mc, list).call(args);
    }

    /// Calls each handler with `args`. A panic ends the raise.
    #[inline(never)]
    pub fn call(self, args: &A) {
        detached(self.mc, || self.call_outside_runs(args));
    }

    #[inline(always)]
    fn call_outside_runs(mut self, args: &A) {
        Handler::call_until_change(&mut self.entries, self.mc, args);
        if !self.entries.is_empty() {
            self.call_one_by_one(args);
        }
    }

    #[cold]
    #[inline(never)]
    fn call_one_by_one(self, args: &A) {
        let mc = self.mc;
        self.for_each(|_, handler| handler.call(mc, args));
    }

    /// Calls each handler with `args`, whichever panic, and keeps the first panic in `panics`.
    pub fn call_catching(self, args: &A, panics: &mut FirstPanic) {
        let mc = self.mc;
        self.for_each(|_, handler| _ = panics.catch(|| handler.call(mc, args)));
    }

    /// Passes each handler and its serial to `call`.
    #[inline(always)]
    pub fn for_each(self, mut call: impl FnMut(Serial, Handler<'gc, A, M>)) {
        let Self { mc, begun, entries } = self;
        detached(
            mc,
            #[inline(always)]
            move || {
                let mut cancelled = begun.cancellations();
                for (Item { value: entry, .. }, presence) in entries {
                    if presence == Presence::Present || !cancelled.include(entry.serial) {
                        call(entry.serial, entry.value);
                    }
                }
            },
        );
    }

    /// The handlers that were subscribed before `serial` was given out, and the others.
    #[inline]
    pub fn split_at(self, serial: Serial) -> (Self, Self) {
        let Self { mc, begun, entries } = self;
        let (earlier, later) = entries.split_at(serial);
        (Self { mc, begun, entries: earlier }, Self { mc, begun, entries: later })
    }
}

/// Whether no run has to be detached, and no observer has to be told.
#[inline(always)]
fn is_ordinary(mc: &Mutation<'_, impl Mode>) -> bool {
    !is_in_run(mc) && !graph::is_on(mc, Probe::Deliveries)
}
