//! Recording what a run reads, and making that the node's sources.
//!
//! Most runs read what the last one did, in the same order, and only move the node's cursor along its
//! edges. At the first other read the run *diverges*: its reads go on the graph's list, and the node
//! is relinked when it ends.

use std::cell::Cell;

use crate::{Gc, Mutation, Trace};
use ephemeron_gc::internal::{self, Admitted, EphemeronArray, Retention};

use super::node::{CHECK, DIRTY, NOTIFIED, RELEASED};
use super::{AnyNode, Graph};

/// A source, and its version when it was read.
#[derive(Clone, Trace)]
pub(super) struct Edge<'gc> {
    #[trace(flatten)]
    pub(super) source: AnyNode<'gc>,
    pub(super) seen: Cell<u64>,
}

/// What a read that panicked saw. It is no node's version, so the reader runs when next checked.
pub(super) const NO_VERSION: u64 = 0;

/// The cursor of a run that has diverged.
const DIVERGED: u32 = u32::MAX;

impl Edge<'_> {
    #[inline]
    pub(super) fn has_changed(&self) -> bool {
        self.source.version.get() != self.seen.get()
    }
}

/// Makes `source` a source of the run in progress, if there is one.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn track<'gc>(mc: &Mutation<'gc>, source: AnyNode<'gc>) {
    source.graph.record(mc, source, source.version.get());
}

/// Drops the sources of `node`, and those of a run that it is in the middle of.
pub(crate) fn release<'gc>(mc: &Mutation<'gc>, node: AnyNode<'gc>) {
    node.set(RELEASED);
    node.clear(CHECK | DIRTY);
    for edge in node.sources.replace(mc, Vec::new()) {
        unlink(mc, edge.source, node);
    }
}

impl<'gc> Graph<'gc> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn record(&self, mc: &Mutation<'gc>, source: AnyNode<'gc>, seen: u64) {
        let run = self.run.get();
        if run == 0 || source.read_in.replace(run) == run {
            return;
        }
        let Some(reader) = self.running() else { return };
        let cursor = reader.cursor.get();
        if let Some(edge) = reader.sources.borrow().get(cursor as usize)
            && Gc::ptr_eq(edge.source, source)
        {
            edge.seen.set(seen);
            return reader.cursor.set(cursor + 1);
        }
        self.record_new(mc, source, seen);
    }

    #[cold]
    fn record_new(&self, mc: &Mutation<'gc>, source: AnyNode<'gc>, seen: u64) {
        let mut reads = self.reads.borrow_mut(mc);
        diverge(self.running().expect("a run has a node"), &mut reads);
        reads.push(Edge { source, seen: Cell::new(seen) });
    }

    /// Begins to record a run of `node`, which is the innermost active one.
    #[inline]
    pub(super) fn begin_run(&self, node: AnyNode<'gc>) {
        node.cursor.set(0);
        self.run.set(self.tick());
    }

    /// Makes what its run has read the sources of `node`. Its part of the list begins at `start`.
    #[inline]
    pub(super) fn commit(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>, start: usize) {
        if node.cursor.get() as usize != node.sources.borrow().len() {
            self.relink(mc, node, start, false);
        }
    }

    /// The general form of `commit`. A run that was cut short keeps the sources that it did not reach.
    #[cold]
    pub(super) fn relink(
        &self,
        mc: &Mutation<'gc>,
        node: AnyNode<'gc>,
        start: usize,
        was_cut_short: bool,
    ) {
        let mut reads = self.reads.borrow_mut(mc);
        if node.has(RELEASED) {
            return reads.truncate(start);
        }
        diverge(node, &mut reads);
        let mut sources = node.sources.borrow_mut(mc);
        let (unread, read) = (self.tick(), self.tick());
        sources.iter().for_each(|edge| edge.source.read_in.set(unread));

        // A nested run overwrites `read_in`, so a source may have been recorded twice.
        let (mut end, mut has_missed_a_write) = (start, false);
        for index in start..reads.len() {
            let edge = &reads[index];
            let previous = edge.source.read_in.replace(read);
            if previous == read {
                continue;
            }
            if previous != unread {
                link(mc, edge.source, node);
                has_missed_a_write |= edge.source.has(NOTIFIED)
                    || (edge.has_changed() && edge.seen.get() != NO_VERSION);
            }
            reads.swap(end, index);
            end += 1;
        }
        reads.truncate(end);

        for edge in sources.drain(..).filter(|edge| edge.source.read_in.get() == unread) {
            if was_cut_short {
                reads.push(edge);
            } else {
                unlink(mc, edge.source, node);
            }
        }
        let count = reads.len() - start;
        if count < sources.capacity() / 4 {
            sources.shrink_to(count);
        }
        sources.reserve_exact(count);
        sources.extend(reads.drain(start..));
        drop((reads, sources));
        if has_missed_a_write {
            self.notify(mc, node);
        }
    }
}

/// Puts the edges that the run of `node` has followed so far on `reads`, unless they are there.
fn diverge<'gc>(node: AnyNode<'gc>, reads: &mut Vec<Edge<'gc>>) {
    let followed = node.cursor.replace(DIVERGED) as usize;
    reads.extend_from_slice(node.sources.borrow().get(..followed).unwrap_or_default());
}

/// Half of a node's edges would be of no use, so this does not stop at the heap's limit.
fn link<'gc>(mc: &Mutation<'gc>, source: AnyNode<'gc>, reader: AnyNode<'gc>) {
    // A reader that a finalizer revives must still be told of changes.
    let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::checked(), None);
    internal::without_limit(mc, || {
        source.readers.get_or_init(mc, make).write(mc, |readers| readers.push(Some(reader), ()));
    });
}

fn unlink<'gc>(mc: &Mutation<'gc>, source: AnyNode<'gc>, reader: AnyNode<'gc>) {
    let Some(readers) = source.readers.get(mc) else { return };
    readers.write(mc, |readers| {
        if let Some((index, ())) = readers.find(Some(reader), |_, _, ()| true) {
            readers.remove(index);
        }
    });
}
