//! The heap's table of what to run when an owner is closed.
//!
//! It is one ephemeron array from owners to hooks, so a hook lives exactly as long as its owner
//! and may point to it. Closing marks the owner before it locks the table, and registering looks
//! at the mark under that lock, so exactly one of the two runs each hook.

use std::panic::Location;

use ephemeron::internal::{self, Admitted, Callee, EphemeronArray, Identity, Numbered, Retention};
use ephemeron::{Gc, HandlerPanic, Mode, Mutation, Trace};

use crate::{Subscription, SubscriptionId};

type Hook<'gc, M> = Callee<'gc, (), (), M>;
type Table<'gc, M> = EphemeronArray<'gc, Identity, Numbered<Hook<'gc, M>>, M>;

#[derive(Trace)]
#[trace(role = Index)]
struct CleanUps<'gc, M: Mode>(Table<'gc, M>);

/// Entries stay through their owner's finalizer, which may close it.
fn table<'gc, M: Mode>(mc: &Mutation<'gc, M>) -> Table<'gc, M> {
    let make = || CleanUps(Table::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None));
    internal::without_limit(mc, || internal::hidden_singleton(mc, 1, make)).0
}

/// A hook that runs when its owner is closed. `disconnect` leaves it alone.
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
        let (key, site) = (Some(internal::identity(owner)), Location::caller());
        let serial = table(mc).write(mc, |entries| {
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
        self.0.serials(mc).any(|serial| remove(mc, serial))
    }

    /// A guard that withdraws the hook when it is dropped.
    #[track_caller]
    pub fn guard<M: Mode>(self, mc: &Mutation<'_, M>) -> Subscription<M> {
        Subscription::new(mc, Some(table(mc).erase()), self.0)
    }
}

/// Adds an entry whose serial is above all others in the table.
pub(crate) fn insert<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owner: Option<Gc<'gc, Identity>>,
    hook: Numbered<Hook<'gc, M>>,
) {
    table(mc).write(mc, |entries| {
        entries.find(owner, |_, _, _| true);
        entries.push(owner, hook);
    });
}

pub(crate) fn remove(mc: &Mutation<'_, impl Mode>, serial: u64) -> bool {
    table(mc)
        .write(mc, |entries| entries.find_serial(serial).map(|at| entries.remove(at)).is_some())
}

/// Runs the hooks of `owners`, each owner's newest first, and returns the first panic.
///
/// They are taken one at a time, so that one which an earlier hook withdraws does not run.
pub(crate) fn run<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owners: impl Iterator<Item = Gc<'gc, Identity>>,
) -> Option<HandlerPanic> {
    let (table, mut first_panic) = (table(mc), None);
    for owner in owners {
        while let Some(hook) = table.write(mc, |entries| entries.remove_newest(owner)) {
            if let Err(panic) = hook.value.call_isolated(mc, &()) {
                first_panic.get_or_insert(panic);
            }
        }
    }
    first_panic
}
