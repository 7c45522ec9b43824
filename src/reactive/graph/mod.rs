//! The dependency graph: push a stale mark, pull values.
//!
//! A reader holds the sources that it read in its last run, in order, each with the version that it
//! saw. A source holds its readers as the keys of an ephemeron array, so the collector removes a
//! reader that nobody else holds.
//!
//! A write gives its source a new version and *pushes* (`push.rs`): it marks everything downstream
//! and queues the effects there, and runs no user code. A read *pulls* (`pull.rs`): a marked node
//! brings its sources up to date in order, and runs again at the first whose version differs. So no
//! node sees a half-updated graph, a branch that is no longer taken is not evaluated, and a result
//! that is equal, and so keeps its version, stops there. When the outermost write or batch ends, the
//! queued effects are pulled in turn (`schedule.rs`).
//!
//! | Flag | Means | Set by | Cleared by |
//! |---|---|---|---|
//! | `CHECK` | A source may have changed. | a push | the start of a pull |
//! | `NOTIFIED` | Its readers have been told, so a push stops here. | a push | the start of a pull; `rearm` |
//! | `DIRTY` | It must run. | creation; a changed source; a panic | the start of a run |
//! | `ACTIVE` | It is being pulled, so reading it is a cycle. | the start of a pull | the end of it |
//! | `RELEASED` | It keeps no sources. | `release` | `observe` |
//!
//! The invariant: every reader of a `NOTIFIED` node is `NOTIFIED` too, or is being pulled. A pull
//! that is abandoned would break it and leave a reader deaf, so that one is rearmed.
//!
//! Both directions use explicit stacks, which the graph keeps from one update to the next, as nodes
//! keep their edges. An update whose dependencies are unchanged therefore allocates nothing, and a
//! read of a clean value outside any run writes nothing.

mod edges;
mod failure;
mod node;
mod pull;
mod push;
mod schedule;

use std::cell::Cell;

use crate::{Gc, GcRefCell, Mutation, Trace};

use edges::Edge;
pub(crate) use edges::{release, track};
use failure::Payload;
pub(crate) use failure::why;
pub(crate) use node::{AnyNode, Behavior, Description, Kind, Node, Site, Source};
pub use pull::MAX_EVALUATION_DEPTH;
pub(crate) use pull::{has_changed, observe, read, refresh};
pub use schedule::MAX_EFFECT_RERUNS;
use schedule::Queued;

/// What the nodes of one heap share. Its lists are empty between updates, so it keeps nothing alive.
#[derive(Trace, Default)]
#[trace(role = Service("{reactive graph}"))]
pub(crate) struct Graph<'gc> {
    /// The last number given out as a version or as the id of a run.
    clock: Cell<u64>,
    /// The run whose reads are being recorded, or 0.
    run: Cell<u64>,
    /// How many pulls are nested on the machine's stack.
    depth: Cell<u32>,
    /// How many batches are open.
    holds: Cell<u32>,
    /// The position in `queue` of the effect that is being pulled.
    turn: Cell<Option<usize>>,
    /// What the runs in progress that have diverged have read, innermost last.
    reads: GcRefCell<'gc, Vec<Edge<'gc>>>,
    /// The nodes being pulled, each a source of the one before.
    active: GcRefCell<'gc, Vec<AnyNode<'gc>>>,
    /// The nodes whose readers a push is to mark, those that it has done included.
    frontier: GcRefCell<'gc, Vec<AnyNode<'gc>>>,
    /// The effects of this update, those that have had their turn included.
    queue: GcRefCell<'gc, Vec<Queued<'gc>>>,
    /// The nodes to [`Behavior::settle`] when the update ends.
    unsettled: GcRefCell<'gc, Vec<AnyNode<'gc>>>,
    /// The address of a node that panicked while its reader was checking it, and the panic.
    #[trace(skip)]
    failed: Cell<Option<(usize, Payload)>>,
}

impl<'gc> Graph<'gc> {
    /// The heap's graph. It takes a hash lookup, so prefer a node's.
    pub(crate) fn of(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        mc.singleton()
    }

    /// A number above 0 and above all earlier ones.
    #[inline]
    fn tick(&self) -> u64 {
        self.clock.set(self.clock.get() + 1);
        self.clock.get()
    }

    /// Calls `body` without recording what it reads.
    #[inline]
    pub(crate) fn untracked<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Resume<'a>(&'a Cell<u64>, u64);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        let _resume = Resume(&self.run, self.run.replace(0));
        body()
    }

    /// The innermost node that is running.
    #[inline]
    pub(crate) fn running(&self) -> Option<AnyNode<'gc>> {
        self.active.borrow().last().copied()
    }
}
