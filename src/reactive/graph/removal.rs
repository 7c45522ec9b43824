//! Keeping a stale value that nobody reads from holding what its sources have let go of.
//!
//! Such a value still has its last result, and links to whatever it read. Dropping those at once would
//! cost evaluations, since the next result could no longer be found equal. They only matter to the
//! collector, so they are dropped when it next runs: the changed source goes on a list, and a job goes
//! through that list after the next pause. It does so in pieces, since a source may have a million readers.

use std::cell::Cell;

use ephemeron_gc::internal::{
    self, Admitted, EphemeronArray, FirstPanic, Identity, LazyArray, Retention,
};
use rustc_hash::FxHashMap;

use super::{
    DEFERRED, DIRTY, Link, NOTIFIED, Node, Notice, QUEUED, Readers, SUSPECTED, advance, batch,
};
use crate::{Finalize, Gc, GcVec, Local, Mutation, Trace};

/// The sources that have stale readers, each under itself.
#[derive(Trace, Default)]
#[trace(role = Index)]
struct Suspects<'gc> {
    sources: LazyArray<'gc, Identity, Node<'gc>, Local>,
    has_job: Cell<bool>,
}

type SuspectArray<'gc> = EphemeronArray<'gc, Identity, Node<'gc>, Local>;

#[derive(Trace, Default)]
#[trace(role = Service("{reactive graph}"))]
struct AfterCollection<'gc> {
    /// How many suspects it has yet to take, once it has begun, and where it looks for the next.
    left: Cell<Option<usize>>,
    next: Cell<usize>,
    /// The sources that it is going through. Each but the first is a reader of the one before.
    visits: GcVec<'gc, Visit<'gc>>,
}

#[derive(Clone, Copy, Trace)]
struct Visit<'gc> {
    source: Node<'gc>,
    /// The link that was looked at last, and the version that it had seen then.
    last: Option<(Link<'gc>, u64)>,
}

/// The links that are looked at in one piece.
const PIECE: usize = 64;

/// Notes that `source` has changed, and may no longer hold objects that its readers do.
#[inline]
pub(crate) fn note_removal<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let graph = mc.graph();
    if graph.removals.last() != Some(source) && Readers::new(mc).first(source).is_some() {
        graph.removals.push(source);
        graph.is_unsettled.set(true);
    }
}

/// Lists the changed sources whose readers the update, which has ended, did not all bring up to date.
#[inline]
pub(super) fn look_for_stale_readers(mc: &Mutation<'_>) {
    while let Some(source) = mc.graph().removals.pop() {
        if !source.has(SUSPECTED)
            && Readers::new(mc).of(source).any(|link| is_left_behind(mc, link))
        {
            internal::without_limit(mc, || suspect(mc, source));
        }
    }
}

/// Whether the reader of `link` is stale, will stay so, and has something to drop.
fn is_left_behind<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) -> bool {
    let reader = link.reader();
    (reader.has(NOTIFIED) && !reader.has(QUEUED | DEFERRED) && link.has_changed())
        && (has_later_sources(link) || reader.notice(mc, Notice::HoldsObjects).is_some())
}

fn has_later_sources(link: Link<'_>) -> bool {
    link.tag.get() == Link::UNTAGGED && link.next_source().is_some()
}

#[cold]
fn suspect<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::checked(), None);
    let suspects = mc.singleton::<Suspects<'gc>>();
    if !suspects.has_job.replace(true) {
        internal::finalize_next(mc, mc.alloc(AfterCollection::default()));
    }
    suspects
        .sources
        .get_or_init(mc, make)
        .write(mc, |entries| entries.push(Some(source.identity()), source));
    source.set(SUSPECTED);
}

impl<'gc> Finalize<'gc> for AfterCollection<'gc> {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        let Suspects { sources, has_job } = Gc::get_ref(mc.singleton());
        let Some(suspects) = sources.get(mc) else { return };
        let (mut awaited, mut panics) = (FxHashMap::default(), FirstPanic::default());
        let mut step = || this.step(mc, suspects, &mut awaited);
        // Destructors of the values may write, and their effects must not run meanwhile.
        if panics.catch(|| batch(mc, || (0..PIECE).all(|_| step()))) != Some(false) {
            // A heap that is being dropped needs none of the rest.
            internal::finalize_next(mc, this);
        } else if suspects.len(mc) > 0 {
            mc.register_for_finalize(internal::without_limit(mc, || mc.alloc(Self::default())));
        } else {
            has_job.set(false);
        }
        panics.resume();
    }
}

impl<'gc> AfterCollection<'gc> {
    /// Looks at one link, or moves to another source. Says whether there was any.
    fn step(
        &self,
        mc: &Mutation<'gc>,
        suspects: SuspectArray<'gc>,
        awaited: &mut FxHashMap<Node<'gc>, bool>,
    ) -> bool {
        let next_suspect = || Some(Visit { source: self.take_suspect(mc, suspects)?, last: None });
        let Some(Visit { source, last }) = self.visits.pop(mc).or_else(next_suspect) else {
            return false;
        };
        let link = match last {
            None => Readers::new(mc).first(source),
            Some((last, seen)) if last.is_listed_by(source) && last.seen.get() == seen => {
                Readers::new(mc).after(last)
            }
            // The program has moved that link meanwhile, so the rest waits for another collection.
            Some(_) if source.has(SUSPECTED) => None,
            Some(_) => {
                internal::without_limit(mc, || suspect(mc, source));
                None
            }
        };
        if let Some(link) = link {
            // Whatever reads a value that is not awaited is not awaited either.
            let may_be_awaited = self.visits.is_empty();
            self.visits.push(mc, Visit { source, last: Some((link, link.seen.get())) });
            if is_left_behind(mc, link)
                && !(may_be_awaited && is_awaited(mc, link.reader(), awaited))
                && let Some(source) = forget(mc, link)
            {
                self.visits.push(mc, Visit { source, last: None });
            }
        }
        true
    }

    /// Those that were listed after it began are left for the next collection.
    fn take_suspect(&self, mc: &Mutation<'gc>, suspects: SuspectArray<'gc>) -> Option<Node<'gc>> {
        let left = self.left.get().unwrap_or_else(|| suspects.len(mc));
        self.left.set(Some(left.checked_sub(1)?));
        let source = suspects.write(mc, |entries| {
            // A collection may have moved the entries down.
            let mut places = (self.next.get()..entries.end()).chain(0..entries.end());
            let (at, item) = places.find_map(|at| Some((at, entries.get(at)?)))?;
            entries.remove(at);
            self.next.set(at + 1);
            Some(item.value)
        })?;
        source.clear(SUSPECTED);
        Some(source)
    }
}

/// Has the reader of `link`, which is sure to run again, drop what that run will replace. Returns it
/// if it has dropped its value.
fn forget<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) -> Option<Node<'gc>> {
    let reader = link.reader();
    let has_later_sources = has_later_sources(link);
    if has_later_sources {
        link.drop_later_sources(mc);
    }
    let emptied = reader.notice(mc, Notice::Removed).inspect(|&node| {
        node.set(DIRTY);
        advance(mc, node);
    });
    if has_later_sources || emptied.is_some() {
        internal::note_closed_when_dead(mc);
    }
    emptied
}

/// Whether a deferred effect will read `node` in the next frame. `known` has earlier answers.
fn is_awaited<'gc>(
    mc: &Mutation<'gc>,
    node: Node<'gc>,
    known: &mut FxHashMap<Node<'gc>, bool>,
) -> bool {
    if !mc.graph().is_frame_due.get() {
        return false;
    } else if let Some(&is_awaited) = known.get(&node) {
        return is_awaited;
    }
    let readers = Readers::new(mc);
    known.insert(node, false);
    let mut way = vec![(node, readers.first(node))];
    while let Some((_, next)) = way.last_mut() {
        let Some(link) = *next else {
            way.pop();
            continue;
        };
        *next = readers.after(link);
        let reader = link.reader();
        if reader.has(DEFERRED) || known.get(&reader) == Some(&true) {
            known.extend(way.into_iter().map(|(node, _)| (node, true)));
            return true;
        }
        if known.insert(reader, false).is_none() {
            way.push((reader, readers.first(reader)));
        }
    }
    false
}
