//! What runs when an owner is closed.
//!
//! Closing marks the owner before it locks a table of hooks, and registering looks at the mark under
//! that lock. So exactly one of the two runs each hook.

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use ephemeron_gc::internal::sync::thread_local;
use ephemeron_gc::internal::{self, Callee, EphemeronArray, FirstPanic, Identity, Numbered, Site};
use ephemeron_gc::{Gc, Mode, Mutation, Trace};

use super::{Owner, Owners};
use crate::{Subscription, SubscriptionId};

thread_local! {
    #[allow(clippy::missing_const_for_thread_local, reason = "loom has no such form")]
    static RUNNING: Cell<Running> = Cell::new(Running { is_clean_up: false, cause: Cause::Asked });
}

/// What is true of the hooks that a thread is running.
#[derive(Clone, Copy, Default)]
struct Running {
    is_clean_up: bool,
    cause: Cause,
}

impl Running {
    #[inline]
    fn now() -> Self {
        RUNNING.try_with(Cell::get).unwrap_or_default()
    }

    fn during<R>(self, code: impl FnOnce() -> R) -> R {
        let set = |running| RUNNING.try_with(|it| it.replace(running)).unwrap_or_default();
        let outer = set(self);
        internal::finally(code, || _ = set(outer))
    }
}

type Hook<'gc, M> = Callee<'gc, (), (), M>;
pub(super) type Table<'gc, M> = EphemeronArray<'gc, Identity, Numbered<Hook<'gc, M>>, M>;

/// A hook of the library's that runs when its owner is closed, before any from
/// [`on_close`](crate::on_close). Disconnecting leaves it alone.
///
/// If the owner dies unclosed the hook is only dropped, which is enough to end a task or a port. One
/// that has to run then too needs [`close_when_dead`](super::unclosed::close_when_dead).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Trace)]
pub struct CleanUp(SubscriptionId);

impl CleanUp {
    /// Keeps `hook` for as long as `owner` lives, or runs it now if `owner` is closed.
    #[inline]
    #[track_caller]
    pub fn register<'gc, T: ?Sized, M: Mode>(
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        hook: Hook<'gc, M>,
    ) -> Self {
        Self::register_at(mc, internal::identity(owner), hook, Location::caller())
    }

    fn register_at<'gc, M: Mode>(
        mc: &Mutation<'gc, M>,
        owner: Owner<'gc>,
        hook: Hook<'gc, M>,
        site: Site,
    ) -> Self {
        Self(insert(mc, Owners::of(mc).endings, owner, hook, site).unwrap_or_else(|| {
            internal::deliver(mc, None, || call(mc, hook));
            SubscriptionId::new(mc, Default::default())
        }))
    }

    /// Inside a hook of `owner`'s, makes `rest` the next to run. A collection may stop before it.
    #[track_caller]
    pub fn put_off<'gc, M: Mode>(mc: &Mutation<'gc, M>, owner: Owner<'gc>, rest: Hook<'gc, M>) {
        let (owners, site) = (Owners::of(mc), Location::caller());
        internal::without_limit(mc, || {
            owners
                .endings
                .write(mc, |entries| entries.push_numbered(&[rest], |_| Some(owner), site))
        });
        owners.has_put_off.store(true, Relaxed);
    }

    /// Lets go of the hook, and says whether it had yet to run.
    pub fn withdraw(self, mc: &Mutation<'_, impl Mode>) -> bool {
        let Some(serials) = self.0.serials_in(mc) else { return false };
        Owners::of(mc).endings.write(mc, |entries| entries.remove_serials(serials))
    }

    /// A guard that withdraws the hook when it is dropped.
    #[track_caller]
    pub fn guard<M: Mode>(self, mc: &Mutation<'_, M>) -> Subscription<M> {
        Subscription::new(mc, Some(Owners::of(mc).endings.erase()), self.0)
    }
}

/// Keeps `hook`, and runs it once: when any owners are next closed, before their own hooks.
#[track_caller]
pub fn before_next_clean_ups<'gc, M: Mode>(mc: &Mutation<'gc, M>, hook: Hook<'gc, M>) {
    let site = Location::caller();
    Owners::of(mc).next_close.write(mc, |entries| entries.push_numbered(&[hook], |_| None, site));
}

/// Calls `code`, which is one of the program's clean-ups for an owner that is closing.
pub fn as_clean_up<R>(code: impl FnOnce() -> R) -> R {
    Running { is_clean_up: true, ..Running::now() }.during(code)
}

/// Whether this thread is inside [`as_clean_up`].
#[inline]
pub fn is_cleaning_up() -> bool {
    Running::now().is_clean_up
}

/// Whether the [`CleanUp`] that is running has an owner that died, or outlasted its heap, unclosed.
pub fn is_closing_unasked() -> bool {
    Running::now().cause != Cause::Asked
}

/// Whether the [`CleanUp`] that is running has an owner that died, and so should put off long work.
pub fn is_closing_in_pieces() -> bool {
    Running::now().cause == Cause::Died
}

/// An effect that closes an owner does not depend on what the hooks read.
fn call<'gc, M: Mode>(mc: &Mutation<'gc, M>, hook: Hook<'gc, M>) {
    internal::detached(mc, || hook.call(mc, &()));
}

/// Adds a hook, unless `owner` is closed.
fn insert<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    table: Table<'gc, M>,
    owner: Owner<'gc>,
    hook: Hook<'gc, M>,
    site: Site,
) -> Option<SubscriptionId> {
    table.write(mc, |entries| {
        (!internal::is_marked_closed(mc, owner)).then(|| {
            // Searching keeps an index, which the first `close` would otherwise have to build.
            entries.find_newest(owner);
            SubscriptionId::new(mc, entries.push_numbered(&[hook], |_| Some(owner), site))
        })
    })
}

impl<'gc, M: Mode> Owners<'gc, M> {
    /// Keeps one of the program's clean-ups, or runs it now if `owner` is closed.
    #[track_caller]
    pub(super) fn add_clean_up(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Owner<'gc>,
        hook: Hook<'gc, M>,
    ) {
        if insert(mc, self.users, owner, hook, Location::caller()).is_none() {
            internal::deliver(mc, None, || as_clean_up(|| call(mc, hook)));
        }
    }

    /// Runs the hooks of the owners that have just been `closed`, and then passes on the first panic.
    pub(super) fn run_hooks(&self, mc: &Mutation<'gc, M>, closed: &[Owner<'gc>], cause: Cause) {
        let (mut panics, mut turn) = (FirstPanic::default(), Turn::first(closed.len()));
        self.run_hooks_while(mc, |at| closed[at], cause, &mut turn, &mut panics, |_| true);
        panics.resume();
    }

    /// Runs hooks from `turn` on. `closed` gives the owners, which have parents first. The hooks run
    /// children first, and each owner's newest first.
    ///
    /// `may_go_on` is asked before each step, and told whether that calls one of the program's clean-ups.
    pub(super) fn run_hooks_while(
        &self,
        mc: &Mutation<'gc, M>,
        closed: impl Fn(usize) -> Owner<'gc>,
        cause: Cause,
        turn: &mut Turn,
        panics: &mut FirstPanic,
        mut may_go_on: impl FnMut(bool) -> bool,
    ) {
        // One at a time, so that a hook which an earlier one withdraws does not run.
        let take = |table: Table<'gc, M>, owner, may_take: &mut dyn FnMut(bool) -> bool| {
            table.write(mc, |entries| {
                let found = entries.find(owner, |_, _, _| true);
                may_take(found.is_some()).then(|| {
                    found.inspect(|&(index, _)| entries.remove(index)).map(|(_, hook)| hook.value)
                })
            })
        };
        let for_any_close = std::iter::from_fn(|| take(self.next_close, None, &mut |_| true)?);
        Vec::from_iter(for_any_close).iter().for_each(|&hook| _ = panics.catch(|| call(mc, hook)));

        Running { cause, ..Running::now() }.during(|| {
            while let Some(at) = turn.endings.checked_sub(1)
                && let Some(hook) = take(self.endings, Some(closed(at)), &mut |_| may_go_on(false))
            {
                match hook {
                    Some(hook) => _ = panics.catch(|| call(mc, hook)),
                    None => turn.endings = at,
                }
            }
        });
        while let Some(at) = turn.users.checked_sub(1).filter(|_| turn.endings == 0)
            && let Some(hook) = take(self.users, Some(closed(at)), &mut may_go_on)
        {
            if let Some(hook) = hook {
                panics.catch(|| as_clean_up(|| call(mc, hook)));
            } else {
                self.stop_watching(mc, closed(at));
                turn.users = at;
            }
        }
    }
}

/// Why owners are being closed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Cause {
    #[default]
    Asked,
    Died,
    HeapDropped,
}

/// How many closed owners may still have hooks in each of the two tables.
#[derive(Clone, Copy, Trace)]
pub(super) struct Turn {
    endings: usize,
    users: usize,
}

impl Turn {
    pub(super) fn first(owners: usize) -> Self {
        Self { endings: owners, users: owners }
    }

    pub(super) fn is_last(self) -> bool {
        self.users == 0
    }
}
