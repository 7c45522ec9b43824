//! Owners: ending everything that belongs to an object.
//!
//! | File | Holds |
//! |---|---|
//! | `close.rs` | The public functions. |
//! | `adoption.rs` | Which owners close with which. |
//! | `hooks.rs` | What runs when an owner is closed, and in what order. |
//! | `unclosed.rs` | Closing the owners that die, or outlast their heap, with clean-ups to run. |

mod adoption;
pub(crate) mod close;
pub(crate) mod hooks;
pub(crate) mod unclosed;

use std::sync::atomic::AtomicBool;

use ephemeron_gc::internal::{self, Admitted, EphemeronArray, Identity, Retention};
use ephemeron_gc::{Gc, Mode, Mutation, Trace};

type Owner<'gc> = Gc<'gc, Identity>;

/// All that a heap knows of its owners. Each table is an ephemeron array under the owner, so what it
/// holds lives exactly as long as the owner and may point to it.
#[derive(Trace)]
#[trace(role = Index)]
struct Owners<'gc, M: Mode> {
    #[trace(flatten)]
    forest: adoption::Forest<'gc, M>,
    /// Hooks with no owner, for whichever close comes next.
    next_close: hooks::Table<'gc, M>,
    /// The library's hooks, which end tasks, streams, ports and effects.
    endings: hooks::Table<'gc, M>,
    /// The program's clean-ups. They run last, since they may free what those others use.
    users: hooks::Table<'gc, M>,
    watches: unclosed::Watches<'gc, M>,
    /// The watches, with no key, of the dead owners that wait for another to be closed.
    waiting: unclosed::Watches<'gc, M>,
    /// Whether a dead owner is being closed. The lock of `waiting` orders it.
    is_closing_dead: AtomicBool,
    /// Whether a hook has [put off](hooks::CleanUp::put_off) work, which ends a piece of that closing.
    has_put_off: AtomicBool,
    /// Whether the heap is being dropped and has closed its last owner. The lock of `watches` orders it.
    has_closed_all: AtomicBool,
}

impl<'gc, M: Mode> Owners<'gc, M> {
    fn of(mc: &Mutation<'gc, M>) -> Gc<'gc, Self> {
        const TABLES: usize = 7;
        internal::without_limit(mc, || internal::hidden_singleton(mc, TABLES, || Self::new(mc)))
    }

    #[cold]
    #[inline(never)]
    fn new(mc: &Mutation<'gc, M>) -> Self {
        Self {
            forest: adoption::Forest::new(mc),
            next_close: table(mc),
            endings: table(mc),
            users: table(mc),
            watches: table(mc),
            waiting: table(mc),
            is_closing_dead: AtomicBool::new(false),
            has_put_off: AtomicBool::new(false),
            has_closed_all: AtomicBool::new(false),
        }
    }
}

/// Entries stay through their key's finalizer, which may close it.
fn table<'gc, K: ?Sized, V, M: Mode>(mc: &Mutation<'gc, M>) -> EphemeronArray<'gc, K, V, M>
where
    V: Trace<'gc> + Copy + Send + Sync,
{
    EphemeronArray::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None)
}
