//! Bringing a node up to date.
//!
//! Checking follows the links of earlier runs on an explicit stack, so a node runs only once the source
//! that changed is up to date, and a chain of any length needs one frame. The machine's stack grows
//! only when a run reads a source that is not up to date: one that is new, or that comes after the one
//! that changed. Evaluating such a source any earlier would be a guess, so the stack is extended instead.
//!
//! A node that panics stays stale and keeps what it had read. If a reader was only checking it, the
//! panic is put aside and the reader runs, to meet it where it reads the node. So user code sees each
//! panic exactly where a plain function call would have raised it.

use ephemeron_gc::internal::reactive::{Step, as_innermost, is_innermost};
use ephemeron_gc::internal::{SKIPS_DESTRUCTORS, catch, without_limit};

use super::failure::{self, Cycle, Payload};
use super::{
    ACTIVE, CHECK, DIRTY, LISTENED, Link, NO_VERSION, NOTIFIED, Node, Notice, QUEUED, RELEASED,
    RELINKED, Read, listened, push, schedule,
};
use crate::{Mutation, task};

/// How many computed values and effects may be running inside one another. One more is refused.
///
/// Evaluations nest when a long chain is read from its end for the first time. On WebAssembly, whose
/// stack cannot be extended, the limit is 128.
pub const MAX_EVALUATION_DEPTH: u32 = if cfg!(target_family = "wasm") { 128 } else { 200_000 };

/// The depth from which each pull makes sure of its stack.
const DEEP: u32 = 8;

const STALE: u16 = CHECK | DIRTY | ACTIVE;

/// Brings `node` up to date and makes it a source of the run in progress.
#[inline(always)]
#[track_caller]
pub(crate) fn read<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    refresh(mc, node);
    track(mc, node);
}

/// As [`read`], but a cycle is returned.
#[inline]
#[track_caller]
pub(crate) fn try_read<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Result<(), Cycle> {
    if node.has(STALE) {
        try_refresh(mc, node)?;
    }
    track(mc, node);
    Ok(())
}

/// Brings `node` up to date.
#[inline(always)]
#[track_caller]
pub(crate) fn refresh<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    if node.has(STALE) {
        refresh_stale(mc, node);
    }
}

/// Makes `source` a source of the run in progress, if there is one.
#[inline(always)]
pub(crate) fn track<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let read = Read { source, seen: source.version.get() };
    if !mc.graph().track_expected(read) {
        track_other(mc, read);
    }
}

/// A link of `reader`'s that its runs leave alone, for whoever keeps it and `next`.
#[inline]
pub(crate) fn watch<'gc>(
    mc: &Mutation<'gc>,
    read: Read<'gc>,
    reader: Node<'gc>,
    tag: u32,
    next: Option<Link<'gc>>,
) -> Link<'gc> {
    let link = Link::new(mc, read, reader, tag, next);
    catch_up(mc, link);
    link
}

/// Whether the source of `link` has changed since it was read. One that panics has.
pub(crate) fn has_changed<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) -> bool {
    let source = link.source();
    if source.has(STALE)
        && let Err(payload) = attempt(mc, source)
    {
        failure::put_aside(mc, source, payload);
        return true;
    }
    link.has_changed()
}

/// Ends `node`, which drops its sources and never runs again.
pub(crate) fn release<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    node.flags.set(node.flags.get() & !(CHECK | DIRTY) | RELEASED);
    // A pull is still following its links, and drops them when it ends.
    if !node.has(ACTIVE) {
        node.drop_sources(mc);
    }
}

/// Calls `body` on a stack that has room for a run and for ordinary user code.
#[inline]
pub(crate) fn with_stack<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(not(target_family = "wasm"))]
    return stacker::maybe_grow(128 << 10, 8 << 20, body);
    #[cfg(target_family = "wasm")]
    body()
}

#[inline(never)]
fn track_other<'gc>(mc: &Mutation<'gc>, read: Read<'gc>) {
    if let Some(link) = mc.graph().track_other(mc, read) {
        link.reader().set(RELINKED);
        catch_up(mc, link);
    }
}

/// A source may have changed one of its own sources before the new `link` could hear of that.
#[inline(always)]
fn catch_up<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) {
    if link.source().has(NOTIFIED) {
        push::notify_reader(mc, link);
    }
}

#[inline(never)]
#[track_caller]
fn refresh_stale<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    match attempt(mc, node) {
        Ok(()) => schedule::finish(mc),
        Err(payload) => {
            note_failed_read(mc, node);
            failure::raise(mc, payload)
        }
    }
}

#[inline(never)]
#[track_caller]
fn try_refresh<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Result<(), Cycle> {
    let error = if node.has(ACTIVE) {
        Ok(Cycle::through(mc, node))
    } else if let Err(payload) = attempt(mc, node) {
        Cycle::from_payload(payload)
    } else {
        schedule::finish(mc);
        return Ok(());
    };
    note_failed_read(mc, node);
    Err(error.unwrap_or_else(|payload| failure::raise(mc, payload)))
}

/// Has the reader hear when the cause has gone, and runs the effects of writes made on the way.
#[cold]
fn note_failed_read<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    let read = Read { source: node, seen: NO_VERSION };
    if !node.has(QUEUED) && !mc.graph().track_expected(read) {
        track_other(mc, read);
    }
    // The read's own failure came first.
    drop(schedule::try_finish(mc));
}

#[inline(always)]
fn attempt<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Result<(), Payload> {
    let graph = mc.graph();
    if node.has(ACTIVE)
        || graph.depth.get() >= DEEP
        || graph.failed.get().is_some()
        || !is_innermost(mc)
    {
        return attempt_with_care(mc, node);
    }
    pull(mc, node)
}

#[inline(never)]
fn attempt_with_care<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Result<(), Payload> {
    if node.has(ACTIVE) {
        return Err(Cycle::through(mc, node).into_payload());
    }
    if mc.graph().depth.get() >= MAX_EVALUATION_DEPTH {
        return Err(failure::too_deep(node));
    }
    let pull = || as_innermost(mc, || with_stack(|| pull(mc, node)));
    failure::take_put_aside(mc, node).map_or_else(pull, Err)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn pull<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Result<(), Payload> {
    let graph = mc.graph();
    let (run, depth, below) = (graph.save(), graph.depth.get(), graph.stack.len());
    graph.stack.push(Step::Running(graph.running()));
    graph.depth.set(depth + 1);
    let outcome = catch(
        #[inline(always)]
        || drive(mc, node),
    )
    .or_else(|payload| recover(mc, node, payload));
    graph.stack.truncate(below);
    graph.depth.set(depth);
    graph.restore(run);
    outcome
}

/// Checks `root`, and runs it if it has to. If that panics, [`recover`] must follow.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn drive<'gc>(mc: &Mutation<'gc>, root: Node<'gc>) {
    let first = enter(root);
    drive_from(mc, root, root, first);
}

/// Goes on with the pull of `root` by checking `node`, from the link `next` on.
#[cfg_attr(not(debug_assertions), inline(always))]
fn drive_from<'gc>(
    mc: &Mutation<'gc>,
    root: Node<'gc>,
    mut node: Node<'gc>,
    mut next: Option<Link<'gc>>,
) {
    let stack = &mc.graph().stack;
    loop {
        // Down to a node that can be judged. Afterwards `next` is its link that has changed, if any.
        while let Some(link) = next {
            let source = link.source();
            if !source.has(STALE) {
                if link.has_changed() {
                    break;
                }
                next = link.next_source();
            } else if source.has(ACTIVE) {
                // It is a cycle, which the run will report.
                break;
            } else {
                stack.push(Step::Checking(link));
                (node, next) = (source, enter(source));
            }
        }
        // And up again, for as long as each result is a change.
        loop {
            conclude(mc, node, next);
            if node == root {
                return;
            }
            let Some(Step::Checking(link)) = stack.pop() else { return };
            node = link.reader();
            // The source may have marked itself again, so it is not looked at twice.
            if !link.has_changed() {
                next = link.next_source();
                break;
            }
            next = Some(link);
        }
    }
}

/// Returns the first link to check. The marks go now, so that a write during the pull leaves new ones.
#[inline(always)]
fn enter(node: Node<'_>) -> Option<Link<'_>> {
    let flags = node.flags.get();
    node.flags.set(flags & !(CHECK | NOTIFIED) | ACTIVE);
    if flags & DIRTY == 0 { node.first_source() } else { None }
}

/// Runs `node` if a link has `changed` or it has to anyway, and ends its pull.
#[inline(always)]
fn conclude<'gc>(mc: &Mutation<'gc>, node: Node<'gc>, changed: Option<Link<'gc>>) {
    let (graph, flags) = (mc.graph(), node.flags.get());
    if (changed.is_some() || flags & DIRTY != 0) && flags & RELEASED == 0 {
        node.flags.set(flags & !DIRTY);
        changed.inspect(|link| node.cause.set(link.number()));
        graph.begin_run(node);
        node.run(mc);
        if !graph.has_read_the_same() {
            end_relinked_run(mc, node);
        }
    }
    leave(mc, node);
}

#[inline(never)]
fn end_relinked_run<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    if mc.graph().end_run(mc, node) || node.has(RELINKED) {
        follow_new_sources(mc, node);
    }
}

#[inline]
fn follow_new_sources<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    node.clear(RELINKED);
    if node.has(LISTENED) {
        without_limit(mc, || listened::follow_sources(mc, node));
    }
}

#[inline(always)]
fn leave<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    node.clear(ACTIVE);
    if node.has(RELEASED) {
        release(mc, node);
    }
}

/// Goes on with the pull of `root` after a panic, until `root` has run or failed.
#[cold]
#[inline(never)]
pub(super) fn recover<'gc>(
    mc: &Mutation<'gc>,
    root: Node<'gc>,
    mut payload: Payload,
) -> Result<(), Payload> {
    let graph = mc.graph();
    loop {
        let checked = match graph.stack.last() {
            Some(Step::Checking(link)) => graph.stack.pop().map(|_| link),
            _ => None,
        };
        let node = checked.map_or(root, Link::source);
        abandon(mc, node);
        payload = failure::passing(payload, node, checked.is_none() && graph.depth.get() == 1);
        let Some(link) = checked else {
            if SKIPS_DESTRUCTORS && root.has(QUEUED) && graph.depth.get() == 1 {
                task::report_thrown(mc, "an effect", root.site(), &*payload);
            }
            return Err(payload);
        };
        failure::put_aside(mc, node, payload);
        let reader = link.reader();
        reader.set(DIRTY);
        reader.cause.set(link.number());
        let outcome = catch(|| drive_from(mc, root, reader, None));
        drop(failure::take_put_aside(mc, node));
        match outcome {
            Ok(()) => return Ok(()),
            Err(next) => payload = next,
        }
    }
}

/// Ends the pull of a node whose run has panicked.
fn abandon<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    mc.graph().abandon_run(node);
    follow_new_sources(mc, node);
    // A check stops at a source that failed, and so keeps a long chain off the machine's stack.
    node.set(if node.sources().any(|link| link.seen.get() == NO_VERSION) { CHECK } else { DIRTY });
    push::rearm_sources(node);
    leave(mc, node);
    if node.has(RELEASED) {
        // The run's own panic came first.
        drop(catch(|| node.notice(mc, Notice::FailedAfterRelease)));
    }
}
