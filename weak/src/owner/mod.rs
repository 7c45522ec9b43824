//! Ending everything that belongs to an owner, at once and for good.

mod adoption;
pub(crate) mod clean_ups;
pub(crate) mod owners;

use std::panic::Location;

use ephemeron_gc::internal::{self, Callee, Identity, Numbered};
use ephemeron_gc::{Fits, Gc, Mode, Mutation, Trace};

use crate::event::diagnostics;
use crate::owner::adoption::Forest;
use crate::owner::clean_ups::{Hook, Table};
use crate::{Subscription, SubscriptionId};

/// Ends everything that belongs to `owner`, and to the owners that it has [adopted](adopt).
///
/// Their subscriptions, weak or strong, and their weak callbacks, ports, streams, tasks, effects
/// and bindings stop at once, in deliveries under way too: no call starts after this returns, but
/// for one that another thread had already dispatched. Then their [clean-ups](on_close) run.
///
/// Closing is final: what a closed owner subscribes to later never calls it. The object itself
/// stays usable until it is collected. Closing it again does nothing. The cost does not depend on
/// how many subscriptions there are, and a heap at its limit can still close.
///
/// ```
/// use ephemeron::{close, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (tick, page) = (Event::<()>::new(), mc.alloc("page"));
///     tick.listen(mc, page, |_, _, _| unreachable!("the page is closed"));
///     close(mc, page);
///     tick.raise(mc, &());
///     assert!(tick.is_empty(mc));
/// });
/// ```
///
/// # Panics
///
/// With the first panic of a clean-up, after all the others have run.
#[track_caller]
pub fn close<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) {
    finish(mc, || Forest::of(mc).close(mc, internal::identity(owner)));
}

/// Has `child` [closed](close) when `parent` is. It keeps neither alive.
///
/// A child has one parent, so adopting it again moves it. A closed parent closes it now. Cycles
/// are harmless, and a child stays under its grandparent when its parent is collected.
///
/// ```
/// use ephemeron::{adopt, close, is_closed, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (window, tab) = (mc.alloc("window"), mc.alloc("tab"));
///     adopt(mc, window, tab);
///     close(mc, window);
///     assert!(is_closed(mc, tab));
/// });
/// ```
///
/// # Panics
///
/// If the heap is at its limit, or as [`close`] does if `parent` is closed.
#[track_caller]
pub fn adopt<'gc, P: ?Sized, C: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    parent: Gc<'gc, P>,
    child: Gc<'gc, C>,
) {
    finish(mc, || Forest::of(mc).adopt(mc, internal::identity(parent), internal::identity(child)));
}

/// Whether `owner` has been [closed](close). It tests one bit.
#[inline]
pub fn is_closed<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) -> bool {
    internal::is_marked_closed(mc, owner)
}

/// Runs `clean_up` when `owner` is [closed](close), or now if it has been.
///
/// Children are cleaned up before their parents, and each owner's newest clean-up runs first. By
/// then all of them are closed, and their tasks, streams, ports and effects have ended. If `owner` is
/// collected without being closed, `clean_up` is dropped and does not run. It should not capture a
/// `Root` of `owner`, which would then stay until closed.
///
/// ```
/// use ephemeron::{close, on_close, prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let is_playing = mc.alloc(Cell::new(true));
///     on_close(mc, is_playing, |is_playing, _| is_playing.set(false));
///     close(mc, is_playing);
///     assert!(!is_playing.get());
/// });
/// ```
#[track_caller]
pub fn on_close<'gc, T: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    clean_up: impl FnOnce(Gc<'gc, T>, &Mutation<'gc, M>) + Fits<M> + 'static,
) {
    CleanUp::register_in(mc, clean_ups::users_table(mc), owner, Callee::once(mc, owner, clean_up));
}

/// A hook that runs when its owner is closed, before any from [`on_close`]. `disconnect` leaves it
/// alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Trace)]
pub struct CleanUp(SubscriptionId);

impl CleanUp {
    /// Keeps `hook` for as long as `owner` lives, or runs it now if `owner` is closed.
    #[track_caller]
    pub fn register<'gc, T: ?Sized, M: Mode>(
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        hook: Hook<'gc, M>,
    ) -> Self {
        Self::register_in(mc, clean_ups::table(mc), owner, hook)
    }

    #[track_caller]
    fn register_in<'gc, T: ?Sized, M: Mode>(
        mc: &Mutation<'gc, M>,
        table: Table<'gc, M>,
        owner: Gc<'gc, T>,
        hook: Hook<'gc, M>,
    ) -> Self {
        let (key, site) = (Some(internal::identity(owner)), Location::caller());
        let serial = table.write(mc, |entries| {
            (!internal::is_marked_closed(mc, owner)).then(|| {
                let serial = internal::take_serials(mc, 1);
                // Searching keeps an index, which the first `close` would otherwise have to build.
                entries.find(key, |_, _, _| true);
                entries.push(key, Numbered { value: hook, serial, site });
                serial
            })
        });
        let Some(serial) = serial else {
            internal::deliver(mc, None, || hook.call(mc, &()));
            return Self(SubscriptionId::new(mc, 0, 0));
        };
        Self(SubscriptionId::new(mc, serial, 1))
    }

    /// Lets go of the hook, and says whether it had yet to run.
    pub fn withdraw(self, mc: &Mutation<'_, impl Mode>) -> bool {
        self.0.serials(mc).any(|serial| clean_ups::remove(mc, serial))
    }

    /// A guard that withdraws the hook when it is dropped.
    #[track_caller]
    pub fn guard<M: Mode>(self, mc: &Mutation<'_, M>) -> Subscription<M> {
        Subscription::new(mc, Some(clean_ups::table(mc).erase()), self.0)
    }
}

/// Cleans up after the owners that `mark` closes.
///
/// Marking is inside the delivery, so that one refused for its depth has closed nothing.
#[track_caller]
fn finish<'gc, M: Mode>(mc: &Mutation<'gc, M>, mark: impl FnOnce() -> Vec<Gc<'gc, Identity>>) {
    let site = Location::caller();
    internal::deliver(mc, None, || {
        let closed = mark();
        if closed.is_empty() {
            return;
        }
        diagnostics::note_closed(mc, &closed, site);
        if let Some(panic) = clean_ups::run(mc, closed.iter().copied().rev()) {
            panic.resume();
        }
    });
}
