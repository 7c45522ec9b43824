//! Marking what lies downstream of a write.

use ephemeron_gc::internal::reactive::Queued;

use super::{CHECK, DIRTY, HOOKED, Link, NOTIFIED, Node, Notice, QUEUED, Readers};
use crate::Mutation;

/// Marks everything that depends on `source`, and queues the effects among that.
#[inline]
pub(crate) fn notify_readers<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let readers = Readers::new(mc);
    if let Some(first) = readers.first(source) {
        push(mc, readers, first);
    }
}

/// Marks what depends on `source`, but leaves the effects for the next change.
#[cold]
pub(crate) fn notify_silently<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let queue = &mc.graph().queue;
    let queued = queue.len();
    notify_readers(mc, source);
    while queue.len() > queued
        && let Some(entry) = queue.pop()
    {
        rearm(entry.node);
    }
}

/// Makes `node` run when it is next pulled, whatever its sources say, and marks it.
pub(crate) fn force<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) {
    node.set(DIRTY);
    if mark(mc, node) {
        notify_readers(mc, node);
    }
}

/// Marks the reader of `link` and everything that depends on it.
#[cold]
pub(super) fn notify_reader<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) {
    if let Some(node) = reach(mc, link) {
        notify_readers(mc, node);
    }
}

/// Goes depth first from `link`, through the rest of its source's list.
fn push<'gc>(mc: &Mutation<'gc>, readers: Readers<'gc>, mut link: Link<'gc>) {
    let frontier = &mc.graph().frontier;
    loop {
        let below = reach(mc, link).and_then(|node| readers.first(node));
        link = match (below, readers.after(link)) {
            (Some(below), Some(beside)) => {
                frontier.push(beside);
                below
            }
            (Some(next), None) | (None, Some(next)) => next,
            (None, None) => match frontier.pop() {
                Some(next) => next,
                None => return,
            },
        };
    }
}

/// Marks the reader of `link`. Returns a node whose readers are to be marked in turn.
#[inline(always)]
fn reach<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) -> Option<Node<'gc>> {
    let mut node = link.reader();
    if node.has(HOOKED) {
        node = node.notice(mc, Notice::Stale(link))?;
    }
    mark(mc, node).then_some(node)
}

/// Marks `node`, and says whether its readers have to be marked.
#[inline(always)]
fn mark<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> bool {
    let flags = node.flags.get();
    if flags & NOTIFIED != 0 {
        return false;
    }
    node.flags.set(flags | NOTIFIED | CHECK);
    if flags & QUEUED != 0 {
        mc.graph().queue.push(Queued { node, rank: node.version.get(), cause: 0, depth: 0 });
    }
    flags & QUEUED == 0
}

/// Lets the next push reach `node`, which has been told of a change and will not be pulled for it.
#[cold]
pub(super) fn rearm(node: Node<'_>) {
    node.clear(NOTIFIED);
    rearm_sources(node);
}

#[cold]
pub(super) fn rearm_sources(node: Node<'_>) {
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        for source in node.sources().map(Link::source).filter(|source| source.has(NOTIFIED)) {
            source.clear(NOTIFIED);
            pending.push(source);
        }
    }
}
