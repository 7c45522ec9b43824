//! Running the queued effects when the outermost write or batch ends.
//!
//! Effects run first in, first out, in *rounds*: those that an effect's writes queue belong to the
//! next. Each entry remembers the entry that caused it. Many rounds prove nothing, since a long line
//! of effects that feed one another does end, so from time to time an entry's line of causes is
//! searched for an effect that keeps coming back. That effect loses its turn, and the rest go on.

use std::cell::Cell;

use crate::{Gc, Mutation, Trace};
use rustc_hash::FxHashMap;

use super::failure::{self, Payload};
use super::node::{CHECK, DIRTY};
use super::pull::address;
use super::{AnyNode, Graph, Kind, push};

/// How often an effect may cause itself to run again in one update, directly or through others.
/// Soon after that, the update panics.
pub const MAX_EFFECT_RERUNS: usize = 100;

#[derive(Clone, Copy, Trace)]
pub(super) struct Queued<'gc> {
    pub(super) node: AnyNode<'gc>,
    /// The position of the entry whose run queued this one.
    pub(super) cause: Option<usize>,
}

impl<'gc> Graph<'gc> {
    /// Makes effects wait until [`resume`](Self::resume).
    #[inline]
    pub(crate) fn hold(&self) {
        self.holds.set(self.holds.get() + 1);
    }

    /// Undoes one [`hold`](Self::hold). It may be called while a panic unwinds.
    #[inline]
    #[track_caller]
    pub(crate) fn resume(&self, mc: &Mutation<'gc>) {
        self.holds.set(self.holds.get() - 1);
        match self.try_finish(mc) {
            Err(payload) if !std::thread::panicking() => self.raise(payload),
            _ => {}
        }
    }

    /// Calls `body`, and makes effects wait until it has returned or panicked.
    #[inline]
    pub(crate) fn batch<R>(&self, mc: &Mutation<'gc>, body: impl FnOnce() -> R) -> R {
        struct Held<'a, 'gc>(&'a Graph<'gc>, &'a Mutation<'gc>);
        impl Drop for Held<'_, '_> {
            fn drop(&mut self) {
                self.0.resume(self.1);
            }
        }
        self.hold();
        let _held = Held(self, mc);
        body()
    }

    /// Whether a batch is open.
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.holds.get() > 0
    }

    /// Whether the effects of a write made now would have to wait.
    #[inline]
    pub(crate) fn is_updating(&self) -> bool {
        self.is_held() || self.depth.get() > 0 || self.turn.get().is_some()
    }

    /// Whether the effect that is running has an earlier run of its own among its causes.
    pub(crate) fn is_in_a_loop(&self) -> bool {
        let (Some(turn), queue) = (self.turn.get(), self.queue.borrow()) else { return false };
        causes(&queue, turn).any(|cause| Gc::ptr_eq(cause, queue[turn].node))
    }

    /// Gives `node` a turn in this update.
    pub(crate) fn enqueue(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        self.queue.borrow_mut(mc).push(Queued { node, cause: self.turn.get() });
    }

    /// Has `node` [settle](super::Behavior::settle) when the update ends.
    pub(crate) fn settle_later(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        self.unsettled.borrow_mut(mc).push(node);
    }

    /// Marks what depends on `source`, but leaves the effects for the next change.
    pub(crate) fn notify_silently(&self, mc: &Mutation<'gc>, source: AnyNode<'gc>) {
        let queued = self.queue.borrow().len();
        self.notify_readers(mc, source);
        self.queue.borrow_mut(mc).drain(queued..).for_each(|entry| push::rearm(entry.node));
    }

    /// Ends the update, unless this is only part of one.
    ///
    /// # Panics
    ///
    /// With the first panic of an effect, once all have had their turn.
    #[inline]
    #[track_caller]
    pub(crate) fn finish(&self, mc: &Mutation<'gc>) {
        if let Err(payload) = self.try_finish(mc) {
            self.raise(payload);
        }
    }

    #[inline]
    pub(super) fn try_finish(&self, mc: &Mutation<'gc>) -> Result<(), Payload> {
        let is_idle = || self.queue.borrow().is_empty() && self.unsettled.borrow().is_empty();
        if self.is_updating() || is_idle() { Ok(()) } else { self.run_queue(mc) }
    }

    #[inline(never)]
    fn run_queue(&self, mc: &Mutation<'gc>) -> Result<(), Payload> {
        let first_panic = Cell::new(None);
        let fail = |payload| first_panic.set(first_panic.take().or(Some(payload)));
        let (mut turns, mut rounds, mut patience) = (0..0, 0, MAX_EFFECT_RERUNS);
        let next = || loop {
            let Some(turn) = turns.next() else {
                (turns, rounds) = (turns.end..self.queue.borrow().len(), rounds + 1);
                if turns.is_empty() {
                    return None;
                }
                continue;
            };
            let node = self.queue.borrow()[turn].node;
            if !node.has(CHECK | DIRTY)
                || (node.kind == Kind::Announcer && !node.body.is_wanted(mc))
            {
                continue;
            }
            self.turn.set(Some(turn));
            if rounds <= patience + 1 || self.refuse_loop(turn, &mut patience).map_err(fail).is_ok()
            {
                return Some(node);
            }
        };
        self.pull_each(mc, next, fail);
        self.turn.set(None);
        self.queue.borrow_mut(mc).clear();
        // Settling drops users' values, whose destructors may start another update.
        let mut busy = Vec::new();
        while let Some(node) = { self.unsettled.borrow_mut(mc).pop() } {
            if !node.body.settle(mc) {
                busy.push(node);
            }
        }
        busy.into_iter().for_each(|node| self.settle_later(mc, node));
        first_panic.take().map_or(Ok(()), Err)
    }

    /// Fails if the entry at `turn` is part of a loop. If no loop led to it, allows more rounds.
    #[cold]
    fn refuse_loop(&self, turn: usize, patience: &mut usize) -> Result<(), Payload> {
        let queue = self.queue.borrow();
        let node = queue[turn].node;
        let causes = causes(&queue, turn);
        let mut runs = FxHashMap::<usize, usize>::default();
        causes.clone().for_each(|cause| *runs.entry(address(cause)).or_default() += 1);
        if runs.get(&address(node)).is_some_and(|&runs| runs > MAX_EFFECT_RERUNS) {
            let mut others: Vec<_> = causes.take_while(|&cause| !Gc::ptr_eq(cause, node)).collect();
            others.reverse();
            push::rearm(node);
            return Err(failure::never_settles(node, &others));
        }
        if runs.values().all(|&runs| runs <= MAX_EFFECT_RERUNS) {
            *patience *= 2;
        }
        Ok(())
    }
}

/// The effects that led to the entry at `turn`, latest first.
fn causes<'gc>(queue: &[Queued<'gc>], turn: usize) -> impl Iterator<Item = AnyNode<'gc>> + Clone {
    std::iter::successors(queue[turn].cause, |&turn| queue[turn].cause).map(|turn| queue[turn].node)
}
