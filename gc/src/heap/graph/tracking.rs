//! Turning the reads of a run into the reader's links.
//!
//! Most runs read what the last one did, in the same order. Each read then finds its source at the
//! `next` link, notes the version, and moves on. Any other read makes the run *relink*: it has to know
//! whether it has read that source already, so from then on it *stamps* each source that it has read.
//! A new source takes over the `next` link, or gets a new one if none is left. When the run ends, the
//! links that it did not reach are dropped.
//!
//! A stamp is the run's depth among those that are relinking. A run puts the old stamps back when it
//! ends, so a nested run cannot make an outer one link a source twice.

#![forbid(unsafe_code)]

use super::{Link, Node, Workspace};
use crate::sys::finally;
use crate::{Mode, Mutation};

/// The stamp while reads make no links. Every node has it between runs, so one test dismisses a read.
const UNTRACKED: u32 = 0;
/// The stamp of a run that is not relinking, which no node has.
const UNSTAMPED: u32 = u32::MAX;
/// The least stamp of a [`capture`]. Each adds the number of sources that were stamped when it began,
/// so it shares its stamp only with a capture that has stamped nothing.
const CAPTURING: u32 = 1 << 31;

/// A source, and the version at which it was read.
#[derive(Clone, Copy, Debug)]
pub struct Read<'gc> {
    /// The node that was read.
    pub source: Node<'gc>,
    /// Its version then.
    pub seen: u64,
}

/// Where a run had got to when another interrupted it.
#[derive(Clone, Copy, Debug)]
pub struct Run<'gc> {
    reader: Option<Node<'gc>>,
    next: Option<Link<'gc>>,
    stamp: u32,
}

/// The rest of the state of a run that is relinking.
#[derive(Clone, Copy)]
pub(super) struct Relinking<'gc> {
    reader: Node<'gc>,
    /// The last link whose source has been stamped.
    last: Option<Link<'gc>>,
    first_stamped: usize,
}

/// A source that a run has stamped, and the stamp that it had before.
pub(super) type Stamped<'gc> = (Read<'gc>, u32);

impl<'gc> Workspace<'gc> {
    /// The innermost node that is running, unless a handler or a clean-up has interrupted it.
    #[inline(always)]
    pub fn running(&self) -> Option<Node<'gc>> {
        self.reader.get()
    }

    /// Whether a read would make a link.
    #[inline(always)]
    pub fn is_tracking(&self) -> bool {
        self.stamp.get() != UNTRACKED
    }

    /// The state of the run in progress, to be [restored](Self::restore) after other runs.
    #[inline(always)]
    pub fn save(&self) -> Run<'gc> {
        Run { reader: self.reader.get(), next: self.next.get(), stamp: self.stamp.get() }
    }

    /// Goes on with a run that was [saved](Self::save).
    #[inline(always)]
    pub fn restore(&self, run: Run<'gc>) {
        self.reader.set(run.reader);
        self.next.set(run.next);
        self.stamp.set(run.stamp);
    }

    /// Has no run be in progress.
    #[inline(always)]
    pub fn detach(&self) {
        self.restore(Run { reader: None, next: None, stamp: UNTRACKED });
    }

    /// Makes the reads that follow those of `reader`.
    #[inline(always)]
    pub fn begin_run(&self, reader: Node<'gc>) {
        self.restore(Run { reader: Some(reader), next: reader.first_source(), stamp: UNSTAMPED });
    }

    /// Notes a read if that needs no more than the next link, and says whether it did.
    #[inline(always)]
    pub fn track_expected(&self, read: Read<'gc>) -> bool {
        if read.source.stamp.get() == self.stamp.get() {
            return true;
        }
        let Some(link) = self.next.get().filter(|link| link.source() == read.source) else {
            return false;
        };
        link.seen.set(read.seen);
        self.next.set(link.next_source());
        true
    }

    /// Notes a read that [`track_expected`](Self::track_expected) could not. Returns the link, if
    /// the reader has gained a source.
    #[inline]
    pub fn track_other(&self, mc: &Mutation<'gc>, read: Read<'gc>) -> Option<Link<'gc>> {
        if (CAPTURING..UNSTAMPED).contains(&self.stamp.get()) {
            self.stamp_source(read);
            return None;
        }
        let mut run = self.relink()?;
        if read.source.stamp.get() == self.stamp.get() {
            return None;
        }
        self.stamp_source(read);
        let link = if let Some(link) = self.next.get() {
            self.next.set(link.next_source());
            link.retarget(mc, read);
            link
        } else {
            let link = Link::new(mc, read, run.reader, Link::UNTAGGED, None);
            if let Some(last) = run.last {
                last.set_next_source(mc, link);
            } else {
                run.reader.before_write(mc);
                run.reader.sources.set(Some(link));
            }
            link
        };
        run.last = Some(link);
        self.relinking.set_last(run);
        Some(link)
    }

    /// Whether the run has read exactly what the last one did, so that ending it takes no work.
    #[inline(always)]
    pub fn has_read_the_same(&self) -> bool {
        self.next.get().is_none() && self.stamp.get() == UNSTAMPED
    }

    /// Ends the run of `reader`, whose sources become what it has read. Says whether it lost any.
    #[inline]
    pub fn end_run(&self, mc: &Mutation<'gc>, reader: Node<'gc>) -> bool {
        let unread = self.next.get();
        if let Some(unread) = unread {
            let run = self.relinking.last().filter(|run| run.reader == reader);
            let start = run.and_then(|run| run.last).or(reader.first_source());
            let mut links = std::iter::successors(start, |link| link.next_source());
            if reader.first_source() == Some(unread) {
                reader.drop_sources(mc);
            } else if let Some(last) = links.find(|link| link.next_source() == Some(unread)) {
                last.drop_later_sources(mc);
            }
        }
        self.abandon_run(reader);
        unread.is_some()
    }

    /// Ends the run of `reader`, which keeps the sources that it did not reach.
    #[inline]
    pub fn abandon_run(&self, reader: Node<'gc>) {
        if let Some(run) = self.relinking.last().filter(|run| run.reader == reader) {
            self.relinking.pop();
            self.unstamp(run.first_stamped);
        }
    }

    /// Stamps the sources that the run has read and not yet stamped. `None` means that there is no
    /// run, or that it is not tracking.
    #[inline]
    fn relink(&self) -> Option<Relinking<'gc>> {
        let reader = self.running().filter(|_| self.is_tracking())?;
        if self.stamp.get() == UNSTAMPED {
            let first_stamped = self.stamped.len();
            self.relinking.push(Relinking { reader, last: None, first_stamped });
            self.stamp.set(self.relinking.len() as u32);
        }
        // Coroutines that interleave their runs can leave another reader's state on top.
        let mut run = self.relinking.last().filter(|run| run.reader == reader)?;
        let after = |last: Option<Link<'gc>>| last.map_or(reader.first_source(), Link::next_source);
        let is_behind = |link: &Link<'gc>| Some(*link) != self.next.get();
        while let Some(link) = after(run.last).filter(is_behind) {
            self.stamp_source(Read { source: link.source(), seen: link.seen.get() });
            run.last = Some(link);
            self.relinking.set_last(run);
        }
        Some(run)
    }

    #[inline]
    fn stamp_source(&self, read: Read<'gc>) {
        self.stamped.push((read, read.source.stamp.replace(self.stamp.get())));
    }

    /// Puts back the stamps from position `first` on.
    #[inline]
    pub(super) fn unstamp(&self, first: usize) {
        while self.stamped.len() > first
            && let Some((read, earlier)) = self.stamped.pop()
        {
            read.source.stamp.set(earlier);
        }
    }
}

/// Calls `body`, whose reads make no links. They are appended to `reads` instead, in order and once
/// each.
#[inline]
pub fn capture<'gc, R>(
    mc: &Mutation<'gc>,
    reads: &mut Vec<Read<'gc>>,
    body: impl FnOnce() -> R,
) -> R {
    let graph = mc.graph();
    let (next, first) = (graph.next.take(), graph.stamped.len());
    let stamp = graph.stamp.replace(CAPTURING | first as u32);
    finally(body, || {
        reads.extend((first..graph.stamped.len()).map_while(|at| {
            let (read, earlier) = graph.stamped.get(at)?;
            read.source.stamp.set(earlier);
            Some(read)
        }));
        graph.stamped.truncate(first);
        graph.stamp.set(stamp);
        graph.next.set(next);
    })
}

/// Calls `body`, whose reads make no links. What it makes still belongs to the run in progress.
#[inline]
pub fn untracked<R>(mc: &Mutation<'_>, body: impl FnOnce() -> R) -> R {
    let graph = mc.graph();
    let run = graph.save();
    graph.restore(Run { next: None, stamp: UNTRACKED, ..run });
    finally(body, || graph.restore(run))
}

/// Calls `body` as if no effect or computed value were running: its reads make no links, and what it
/// makes belongs to no run.
#[inline(always)]
pub fn detached<M: Mode, R>(mc: &Mutation<'_, M>, body: impl FnOnce() -> R) -> R {
    let graph = mc.workspace();
    let run = (!M::SHARED && graph.running().is_some()).then(|| {
        let run = graph.save();
        graph.detach();
        run
    });
    finally(
        body,
        #[inline(always)]
        || run.into_iter().for_each(|run| graph.restore(run)),
    )
}
