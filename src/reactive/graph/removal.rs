//! Keeping a stale value that nobody reads from holding what its sources have let go of.
//!
//! Such a value still has its last result, and links to whatever it read. Dropping those at once would
//! cost evaluations, since the next result could no longer be found equal. They only matter to the
//! collector, so they are dropped when it next runs: the changed source goes on a list, and an
//! unreachable object with a finalizer goes through that list after the next collection.

use ephemeron_gc::internal::{self, Admitted, EphemeronArray, Identity, LazyArray, Retention};
use rustc_hash::FxHashMap;

use super::{
    DEFERRED, DIRTY, Link, NOTIFIED, Node, Notice, QUEUED, Readers, SUSPECTED, advance, batch,
};
use crate::{Finalize, Gc, Local, Mutation, Trace};

/// The sources that have stale readers, each under itself.
#[derive(Trace, Default)]
#[trace(role = Index)]
struct Suspects<'gc>(LazyArray<'gc, Identity, Node<'gc>, Local>);

#[derive(Trace)]
#[trace(role = Service("{reactive graph}"))]
struct AfterCollection;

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
        if !source.has(SUSPECTED) && Readers::new(mc).of(source).any(is_left_behind) {
            internal::without_limit(mc, || suspect(mc, source));
        }
    }
}

fn is_left_behind(link: Link<'_>) -> bool {
    link.reader().has(NOTIFIED) && !link.reader().has(QUEUED) && link.has_changed()
}

#[cold]
fn suspect<'gc>(mc: &Mutation<'gc>, source: Node<'gc>) {
    let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::checked(), None);
    let suspects = mc.singleton::<Suspects<'gc>>().0.get_or_init(mc, make);
    if suspects.len(mc) == 0 {
        mc.register_for_finalize(mc.alloc(AfterCollection));
    }
    suspects.write(mc, |entries| entries.push(Some(source.identity()), source));
    source.set(SUSPECTED);
}

impl<'gc> Finalize<'gc> for AfterCollection {
    fn finalize(_: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        let Some(suspects) = mc.singleton::<Suspects<'gc>>().0.get(mc) else { return };
        let mut sources = Vec::from_iter(suspects.snapshot(mc).map(|(item, _)| item.value));
        suspects.write(mc, |entries| entries.clear());
        sources.iter().for_each(|source| source.clear(SUSPECTED));
        let mut awaited = FxHashMap::default();
        // Destructors of the values may write, and their effects must not run meanwhile.
        batch(mc, || {
            while let Some(source) = sources.pop() {
                for link in Vec::from_iter(Readers::new(mc).of(source)) {
                    if is_left_behind(link) && !is_awaited(mc, link.reader(), &mut awaited) {
                        sources.extend(forget(mc, link));
                    }
                }
            }
        });
    }
}

/// Has the reader of `link`, which is sure to run again, drop what that run will replace. Returns it
/// if it has dropped its value.
fn forget<'gc>(mc: &Mutation<'gc>, link: Link<'gc>) -> Option<Node<'gc>> {
    let reader = link.reader();
    let has_later_sources = link.tag.get() == Link::UNTAGGED && link.next_source().is_some();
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
    if let Some(&is_awaited) = known.get(&node) {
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
