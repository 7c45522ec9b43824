//! The heap's tables of what to run when an owner is closed.
//!
//! Each is an ephemeron array from owners to hooks, so a hook lives exactly as long as its owner
//! and may point to it. Closing marks the owner before it locks a table, and registering looks
//! at the mark under that lock, so exactly one of the two runs each hook.

use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, Identity, Numbered, Retention,
};
use ephemeron_gc::{Gc, HandlerPanic, Mode, Mutation, Trace};

pub(crate) type Hook<'gc, M> = Callee<'gc, (), (), M>;
pub(crate) type Table<'gc, M> = EphemeronArray<'gc, Identity, Numbered<Hook<'gc, M>>, M>;

#[derive(Trace)]
#[trace(role = Index)]
struct CleanUps<'gc, M: Mode> {
    /// The library's hooks, which end tasks, streams, ports and effects.
    endings: Table<'gc, M>,
    /// The program's. They run last, since they may free what those others use.
    users: Table<'gc, M>,
}

/// Entries stay through their owner's finalizer, which may close it.
fn tables<'gc, M: Mode>(mc: &Mutation<'gc, M>) -> Gc<'gc, CleanUps<'gc, M>> {
    let table = || Table::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None);
    let make = || CleanUps { endings: table(), users: table() };
    internal::without_limit(mc, || internal::hidden_singleton(mc, 2, make))
}

pub(crate) fn table<'gc, M: Mode>(mc: &Mutation<'gc, M>) -> Table<'gc, M> {
    tables(mc).endings
}

pub(crate) fn users_table<'gc, M: Mode>(mc: &Mutation<'gc, M>) -> Table<'gc, M> {
    tables(mc).users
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

/// Runs each table's hooks of `owners`, each owner's newest first, and returns the first panic.
///
/// They are taken one at a time, so that one which an earlier hook withdraws does not run.
pub(crate) fn run<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owners: impl Iterator<Item = Gc<'gc, Identity>> + Clone,
) -> Option<HandlerPanic> {
    let (tables, mut first_panic) = (tables(mc), None);
    for table in [tables.endings, tables.users] {
        for owner in owners.clone() {
            while let Some(hook) = table.write(mc, |entries| entries.remove_newest(owner)) {
                if let Err(panic) = hook.value.call_isolated(mc, &()) {
                    first_panic.get_or_insert(panic);
                }
            }
        }
    }
    first_panic
}
