//! Marking what lies downstream of a write.

use crate::Mutation;

use super::node::{CHECK, DIRTY, NOTIFIED};
use super::{AnyNode, Graph, Kind, Queued};

impl<'gc> Graph<'gc> {
    /// Marks everything that depends on `source`. It goes breadth first, so effects at one distance
    /// are queued in the order in which they began to read.
    pub(crate) fn notify_readers(&self, mc: &Mutation<'gc>, mut source: AnyNode<'gc>) {
        if source.readers.get(mc).is_none() {
            return;
        }
        let (mut frontier, mut queue) = (self.frontier.borrow_mut(mc), self.queue.borrow_mut(mc));
        let mut done = 0;
        loop {
            // The head of the frontier, which along a chain is all of it.
            let mut next = frontier.get(done).copied().inspect(|_| done += 1);
            for (reader, _) in source.readers.snapshot(mc) {
                let Some(derived) = reader.key.and_then(|node| self.mark(mc, node, &mut queue))
                else {
                    continue;
                };
                match next {
                    None => next = Some(derived),
                    Some(_) => frontier.push(derived),
                }
            }
            let Some(derived) = next else { return frontier.clear() };
            source = derived;
        }
    }

    /// Marks `node` and everything that depends on it.
    pub(super) fn notify(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        let derived = self.mark(mc, node, &mut self.queue.borrow_mut(mc));
        if let Some(derived) = derived {
            self.notify_readers(mc, derived);
        }
    }

    /// Makes `node` run when it is next pulled, whatever its sources say, and marks it.
    pub(crate) fn force(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        node.set(DIRTY);
        self.notify(mc, node);
    }

    /// Returns a node whose readers are to be marked.
    #[inline(always)]
    fn mark(
        &self,
        mc: &Mutation<'gc>,
        mut node: AnyNode<'gc>,
        queue: &mut Vec<Queued<'gc>>,
    ) -> Option<AnyNode<'gc>> {
        while !node.has(NOTIFIED) {
            node.set(NOTIFIED | CHECK);
            match node.kind {
                Kind::Source | Kind::Derived => return Some(node),
                Kind::Effect | Kind::Announcer => {
                    queue.push(Queued { node, cause: self.turn.get() })
                }
                Kind::Observer | Kind::Deferred => {
                    node = node.body.on_stale(mc)?;
                    node.set(DIRTY);
                }
            }
        }
        None
    }
}

/// Lets the next push reach `node`, which has been told of a change and will not be pulled for it.
#[cold]
pub(super) fn rearm(node: AnyNode<'_>) {
    node.clear(NOTIFIED);
    rearm_sources(node);
}

#[cold]
pub(super) fn rearm_sources(node: AnyNode<'_>) {
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        for edge in node.sources.borrow().iter().filter(|edge| edge.source.has(NOTIFIED)) {
            edge.source.clear(NOTIFIED);
            pending.push(edge.source);
        }
    }
}
