//! The dependency graph: push a stale mark, pull values.
//!
//! A reader holds a link to each source that it read in its last run, in order, with the version that
//! it saw. A source knows those links and does not keep them alive, so a reader that nobody holds is
//! collected. `ephemeron_gc` stores nodes and links. This folder decides when a node runs.
//!
//! A write gives its source a new version and *pushes* (`push.rs`): it marks everything downstream and
//! queues the effects there, and runs no user code. A read *pulls* (`pull.rs`): a marked node brings
//! its sources up to date in order, and runs again at the first whose version differs. So no node sees
//! a half-updated graph, a branch that is no longer taken is not evaluated, and an equal result keeps
//! its version and stops there. When the outermost write or batch ends, the queued effects are pulled
//! in the order in which they were made (`schedule.rs`, `queue.rs`).
//!
//! | Flag | Means | Set by | Cleared by |
//! |---|---|---|---|
//! | `CHECK` | A source may have changed. | a push | the start of a pull |
//! | `NOTIFIED` | Its readers have been told, so a push stops here. | a push | the start of a pull; `rearm` |
//! | `DIRTY` | It must run, whatever its sources say. | creation; a panic | the start of a run |
//! | `ACTIVE` | It is being pulled, so reading it is a cycle. | the start of a pull | the end of it |
//!
//! The invariant: every reader of a `NOTIFIED` node is `NOTIFIED` too, or is being pulled. A pull that
//! is abandoned would break it and leave a reader deaf, so its sources are rearmed.
//!
//! An update whose dependencies are unchanged allocates nothing and passes no write barrier.
//! `listened.rs` and `removal.rs` decide what a listener and a stale value keep alive.

mod failure;
mod listened;
mod observable;
mod pull;
mod push;
mod queue;
mod removal;
mod schedule;

use ephemeron_gc::internal::has_same_pointers;
pub(crate) use ephemeron_gc::internal::reactive::{
    Body, Interface, Link, Node, Notice, Read, Readers, Title, Unavailable, Value, WeakNode,
    WeakValue, capture, untracked,
};

use crate::{Mutation, Trace};
pub use failure::Cycle;
pub(crate) use failure::{describe, why};
pub(crate) use listened::{Anchor, follow_sources, follow_tagged, is_listened};
pub(crate) use observable::Observable;
pub use pull::MAX_EVALUATION_DEPTH;
pub(crate) use pull::{has_changed, read, refresh, release, track, try_read, watch, with_stack};
pub(crate) use push::{force, notify_silently};
pub use queue::MAX_EFFECT_RERUNS;
pub(crate) use queue::{enqueue, is_in_a_loop};
pub(crate) use removal::note_removal;
pub(crate) use schedule::{batch, edit_in_place, finish, note_edit, publish};

pub(crate) const CHECK: u16 = 1;
pub(crate) const NOTIFIED: u16 = 1 << 1;
pub(crate) const DIRTY: u16 = 1 << 2;
pub(crate) const ACTIVE: u16 = 1 << 3;
/// It has ended, and keeps no sources.
pub(crate) const RELEASED: u16 = 1 << 4;
/// A push queues it, and does not go on to its readers. Its version is its rank in the queue.
pub(crate) const QUEUED: u16 = 1 << 5;
/// A push gives it [`Notice::Stale`], and goes on with the node that it returns.
pub(crate) const HOOKED: u16 = 1 << 6;
/// Its turn in the queue begins with [`Notice::Due`], and ends there unless it returns a node.
pub(crate) const GUARDED: u16 = 1 << 7;
/// It is an effect that waits for a frame.
pub(crate) const DEFERRED: u16 = 1 << 8;
/// The workspace has the value that it had before this update.
pub(crate) const HAS_EARLIER: u16 = 1 << 9;
/// A write to it gives [`Notice::Edited`] to those of its readers that have `HEARS_EDITS`.
pub(crate) const EDITABLE: u16 = 1 << 10;
pub(crate) const HEARS_EDITS: u16 = 1 << 11;
/// It has a shadow in `listened.rs`.
const LISTENED: u16 = 1 << 12;
/// Its run has gained a source.
const RELINKED: u16 = 1 << 13;
/// It is on the list of `removal.rs`.
const SUSPECTED: u16 = 1 << 14;
/// It is an effect that has made nothing, so no other effect depends on its having run first.
pub(crate) const CHILDLESS: u16 = 1 << 15;

/// What a read that failed saw. It is no node's version, so the reader runs when it is next checked.
const NO_VERSION: u64 = 0;

/// A node that runs when it is read and stale, and that hears of each source that may have changed.
#[track_caller]
pub(crate) fn derived<'gc, B: Body<'gc, Value = ()>>(
    mc: &Mutation<'gc>,
    body: B,
) -> Value<'gc, (), B::Interface> {
    Value::new(mc, DIRTY | HOOKED, Some(()), body)
}

/// A node that is queued when it is stale, as an effect is. Whoever holds it keeps it going.
#[track_caller]
pub(crate) fn reaction<'gc, B: Body<'gc, Value = ()>>(
    mc: &Mutation<'gc>,
    body: B,
) -> Value<'gc, (), B::Interface> {
    let node = Value::new(mc, DIRTY | QUEUED, Some(()), body);
    give_rank(mc, node.node());
    node
}

/// Puts `node` after all the effects that have been made so far.
#[inline]
pub(crate) fn give_rank<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    let made = &mc.graph().effects_made;
    made.set(made.get() + 1);
    node.version.set(made.get());
}

/// Gives `node` a version that no reader has seen.
#[inline(always)]
pub(crate) fn advance<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    node.version.set(mc.graph().tick());
}

/// Has `node` run when it is next pulled, whatever its ordinary sources say.
#[inline]
pub(crate) fn must_run(node: Node<'_>) {
    node.set(DIRTY);
}

/// Whether an effect, a computed value or a view is running.
#[inline]
pub(crate) fn is_evaluating(mc: &Mutation<'_>) -> bool {
    mc.graph().running().is_some()
}

/// Whether two values are the same by default: they hold the same pointers, and are `==`.
#[inline(always)]
pub(crate) fn is_same<'gc, T: Trace<'gc> + PartialEq + ?Sized>(a: &T, b: &T) -> bool {
    has_same_pointers(a, b) && a == b
}
