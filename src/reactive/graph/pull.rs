//! Bringing a node up to date.
//!
//! Checking follows the edges of earlier runs on an explicit stack, so a node runs only once the
//! source that changed is up to date, and a chain of any length needs one frame. The machine's stack
//! grows only when a run reads a source that is not up to date: one that is new, or that comes after
//! the one that changed. The second case is a running total, whose every link reads the same rate and
//! then the link before. From `SPECULATION_DEPTH` on, a node therefore brings *all* of its old sources
//! up to date before it runs, at the risk of evaluating one that it no longer needs.
//!
//! A node that panics stays `DIRTY` and keeps what it had read. If a reader was only checking it,
//! the panic is put aside and the reader runs, to meet it where it reads the node. So user code sees
//! each panic exactly where a plain function call would have raised it.
//!
//! Inlining is forced only in release builds: unoptimised, it swells the frames of nested runs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Gc, Mutation};

use super::edges::{Edge, NO_VERSION};
use super::failure::{self, Payload};
use super::node::{ACTIVE, CHECK, DIRTY, NOTIFIED, RELEASED};
use super::{AnyNode, Graph, Kind, push, track};

/// How many computed values and effects may be running inside one another. One more panics, before
/// the stack runs out.
///
/// It limits a *first* evaluation, in which each value calls the one that it reads. Once a chain has
/// been evaluated, from its start onwards, it updates at any length.
pub const MAX_EVALUATION_DEPTH: u32 = 128;

const SPECULATION_DEPTH: u32 = 64;

/// The cursor of a node none of whose sources had changed.
const NO_SOURCE: u32 = u32::MAX;

/// Brings `node` up to date and makes it a source of the run in progress.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
pub(crate) fn read<'gc>(mc: &Mutation<'gc>, node: AnyNode<'gc>) {
    refresh(mc, node);
    track(mc, node);
}

/// Brings `node` up to date.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
pub(crate) fn refresh<'gc>(mc: &Mutation<'gc>, node: AnyNode<'gc>) {
    if node.has(CHECK | DIRTY | ACTIVE) {
        node.graph.refresh(mc, node);
    }
}

/// Whether an observer must run again. Either way it will be told of the next change.
#[track_caller]
pub(crate) fn has_changed<'gc>(mc: &Mutation<'gc>, observer: AnyNode<'gc>) -> bool {
    refresh(mc, observer);
    observer.has(DIRTY)
}

/// Calls `body` as a run of `observer`: what it reads becomes the observer's sources.
#[track_caller]
pub(crate) fn observe<'gc, R>(
    mc: &Mutation<'gc>,
    observer: AnyNode<'gc>,
    body: impl FnOnce() -> R,
) -> R {
    let graph = observer.graph;
    let outcome = graph.admit(observer).and_then(|()| {
        let frame = graph.open(mc, observer);
        observer.clear(DIRTY | RELEASED);
        graph.begin_run(observer);
        let outcome = match catch_unwind(AssertUnwindSafe(body)) {
            Ok(result) => {
                graph.commit(mc, observer, frame.reads);
                graph.leave(mc, observer, frame);
                Ok(result)
            }
            Err(payload) => Err(graph.abandon(mc, frame, payload).0),
        };
        graph.close(frame);
        outcome
    });
    graph.conclude(mc, outcome)
}

/// The state of the graph when a pull began.
#[derive(Clone, Copy)]
struct Frame {
    active: usize,
    reads: usize,
    run: u64,
}

impl<'gc> Graph<'gc> {
    #[inline(never)]
    #[track_caller]
    fn refresh(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        let outcome = self.admit(node).and_then(|()| self.pull(mc, node));
        if outcome.is_err() && node.kind == Kind::Derived {
            // The reader must hear when the cause has gone.
            self.record(mc, node, NO_VERSION);
        }
        self.conclude(mc, outcome);
    }

    /// Says why `node` cannot be pulled now, if it cannot.
    #[inline]
    fn admit(&self, node: AnyNode<'gc>) -> Result<(), Payload> {
        if node.has(ACTIVE) {
            return Err(failure::cycle(&self.active.borrow(), node));
        }
        match self.failed.take() {
            Some((failed, payload)) if failed == address(node) => return Err(payload),
            other => self.failed.set(other),
        }
        if self.depth.get() >= MAX_EVALUATION_DEPTH {
            return Err(failure::too_deep(node));
        }
        Ok(())
    }

    /// Runs the effects of any writes that were made on the way, and passes a panic on.
    #[inline]
    #[track_caller]
    fn conclude<R>(&self, mc: &Mutation<'gc>, outcome: Result<R, Payload>) -> R {
        let effects = self.try_finish(mc);
        match (outcome, effects) {
            (Ok(result), Ok(())) => result,
            (Err(payload), _) | (_, Err(payload)) => self.raise(payload),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pull(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) -> Result<(), Payload> {
        let frame = self.open(mc, node);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.drive(mc, node, frame, false)))
            .or_else(|payload| self.recover(mc, frame, payload));
        self.close(frame);
        outcome
    }

    /// Pulls each node that `next` gives, outside any other pull, and gives `fail` their panics. One
    /// frame serves them all, since opening it costs as much as a small effect.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn pull_each(
        &self,
        mc: &Mutation<'gc>,
        mut next: impl FnMut() -> Option<AnyNode<'gc>>,
        fail: impl Fn(Payload),
    ) {
        const FRAME: Frame = Frame { active: 0, reads: 0, run: 0 };
        let mut pull_rest = || {
            while let Some(node) = next() {
                enter(&mut self.active.borrow_mut(mc), node);
                self.drive(mc, node, FRAME, false);
            }
        };
        self.depth.set(1);
        while let Err(payload) = catch_unwind(AssertUnwindSafe(&mut pull_rest)) {
            self.recover(mc, FRAME, payload).unwrap_or_else(&fail);
            self.failed.set(None);
        }
        self.close(FRAME);
    }

    /// Goes on with a pull after a panic, until the node that it began with has run or failed.
    #[cold]
    fn recover(
        &self,
        mc: &Mutation<'gc>,
        frame: Frame,
        mut payload: Payload,
    ) -> Result<(), Payload> {
        while self.active.borrow().len() > frame.active {
            let (passed, checked) = self.abandon(mc, frame, payload);
            let Some((failed, reader)) = checked else { return Err(passed) };
            self.failed.set(Some((address(failed), passed)));
            match catch_unwind(AssertUnwindSafe(|| self.drive(mc, reader, frame, true))) {
                Ok(()) => return Ok(()),
                Err(next) => payload = next,
            }
        }
        Err(payload)
    }

    /// Works until the stack is back at `frame`. `node` is on top of it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drive(&self, mc: &Mutation<'gc>, mut node: AnyNode<'gc>, frame: Frame, must_run: bool) {
        let speculates = self.depth.get() > SPECULATION_DEPTH;
        if must_run {
            node.set(DIRTY);
        } else {
            node = self.descend(mc, node, speculates);
        }
        loop {
            if node.has(DIRTY) && node.kind != Kind::Observer {
                node.clear(DIRTY);
                node.cause.set(node.cursor.get());
                self.begin_run(node);
                node.body.run(mc, node);
                self.commit(mc, node, frame.reads);
            }
            let Some(reader) = self.leave(mc, node, frame) else { return };
            // The source may have marked itself again, so it is not looked at twice.
            let cursor = reader.cursor.get();
            if !speculates
                && reader.sources.borrow().get(cursor as usize).is_some_and(Edge::has_changed)
            {
                reader.set(DIRTY);
                node = reader;
            } else {
                reader.cursor.set(cursor + 1);
                node = self.descend(mc, reader, speculates);
            }
        }
    }

    /// Follows stale sources from `node`, and returns the first node on the way that can be judged.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn descend(
        &self,
        mc: &Mutation<'gc>,
        mut node: AnyNode<'gc>,
        speculates: bool,
    ) -> AnyNode<'gc> {
        let mut active = self.active.borrow_mut(mc);
        while let Some(source) = next_to_pull(node, speculates) {
            enter(&mut active, source);
            node = source;
        }
        node
    }

    #[inline]
    fn open(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) -> Frame {
        let (reads, mut active) = (self.reads.borrow().len(), self.active.borrow_mut(mc));
        let frame = Frame { active: active.len(), reads, run: self.run.get() };
        self.depth.set(self.depth.get() + 1);
        enter(&mut active, node);
        frame
    }

    #[inline]
    fn close(&self, frame: Frame) {
        self.run.set(frame.run);
        self.depth.set(self.depth.get() - 1);
        if self.depth.get() == 0 {
            self.failed.set(None);
        }
    }

    /// Takes `node` off the stack, and returns the reader that was checking it.
    #[inline]
    fn leave(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>, frame: Frame) -> Option<AnyNode<'gc>> {
        node.clear(ACTIVE);
        let mut active = self.active.borrow_mut(mc);
        active.pop();
        active.last().copied().filter(|_| active.len() > frame.active)
    }

    /// Takes the node that panicked off the stack. Returns the panic, which now names it, and the
    /// node and its reader if one was checking it.
    #[cold]
    fn abandon(
        &self,
        mc: &Mutation<'gc>,
        frame: Frame,
        payload: Payload,
    ) -> (Payload, Option<(AnyNode<'gc>, AnyNode<'gc>)>) {
        let node = self.running().expect("a pull has a node");
        self.relink(mc, node, frame.reads, true);
        if !node.has(RELEASED) {
            node.set(DIRTY);
        }
        push::rearm_sources(node);
        let reader = self.leave(mc, node, frame);
        let is_outermost = self.running().is_none();
        (failure::passing(payload, node, is_outermost), reader.map(|reader| (node, reader)))
    }
}

/// The marks go now, so that a write made during the pull leaves new ones.
#[cfg_attr(not(debug_assertions), inline(always))]
fn enter<'gc>(active: &mut Vec<AnyNode<'gc>>, node: AnyNode<'gc>) {
    node.flags.set(node.flags.get() & !(CHECK | NOTIFIED) | ACTIVE);
    node.cursor.set(0);
    active.push(node);
}

/// The next source that must be pulled before `node` can be judged. If there is none, `node` is
/// `DIRTY` exactly if it must run.
#[inline]
fn next_to_pull(node: AnyNode<'_>, speculates: bool) -> Option<AnyNode<'_>> {
    if speculates {
        return next_to_speculate(node);
    }
    let (sources, mut cursor) = (node.sources.borrow(), node.cursor.get());
    while let Some(edge) = sources.get(cursor as usize) {
        let source = edge.source;
        if source.has(CHECK | DIRTY | ACTIVE) || edge.has_changed() {
            node.cursor.set(cursor);
            // An active source is a cycle, which the run will report.
            if !source.has(ACTIVE) && source.has(CHECK | DIRTY) {
                return Some(source);
            }
            node.set(DIRTY);
            return None;
        }
        cursor += 1;
    }
    node.cursor.set(NO_SOURCE);
    None
}

#[cold]
fn next_to_speculate(node: AnyNode<'_>) -> Option<AnyNode<'_>> {
    let sources = node.sources.borrow();
    while let Some(edge) = sources.get(node.cursor.get() as usize) {
        if edge.source.has(CHECK | DIRTY) && !edge.source.has(ACTIVE) {
            return Some(edge.source);
        }
        node.cursor.set(node.cursor.get() + 1);
    }
    let changed = sources.iter().position(|edge| edge.source.has(ACTIVE) || edge.has_changed());
    node.cursor.set(changed.map_or(NO_SOURCE, |index| index as u32));
    if changed.is_some() {
        node.set(DIRTY);
    }
    None
}

pub(super) fn address(node: AnyNode<'_>) -> usize {
    Gc::as_ptr(node).addr()
}
