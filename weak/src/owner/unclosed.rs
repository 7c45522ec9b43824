//! Closing the owners that die, or outlast their heap, with clean-ups to run.
//!
//! Such an owner has a *watch*: an object with a finalizer, which points to the owner and which only
//! the owner keeps alive. The two become unreachable together, so the collector keeps the owner for
//! the watch's finalizer, and that closes it. The owner's own finalizer, if it has one, is separate.
//!
//! An owner may have a million children or clean-ups, so closing a dead one goes in pieces, between which
//! the collection's caller may stop. Dead owners are closed one at a time, or two threads that run
//! finalizers could clean up a parent beside its child.

use std::sync::atomic::Ordering::Relaxed;

use ephemeron_gc::internal::{self, Admitted, EphemeronArray, FirstPanic, HasMode, Identity};
use ephemeron_gc::{Finalize, Gc, GcCell, GcWeak, Mode, Mutation, Trace};

use super::adoption::Search;
use super::hooks::{Cause, Turn};
use super::{Owner, Owners};

pub(super) type Watches<'gc, M> = EphemeronArray<'gc, Identity, Gc<'gc, Watch<'gc>>, M>;

#[derive(Trace)]
#[trace(role = Index)]
pub(super) struct Watch<'gc> {
    owner: Owner<'gc>,
    /// It is cleared when the owner is found dead.
    while_reachable: GcWeak<'gc, Identity>,
}

/// What is left of closing a dead owner.
#[derive(Trace)]
#[trace(role = Index)]
struct Closing<'gc, M: Mode> {
    #[trace(flatten)]
    search: Search<'gc, M>,
    /// It is `None` until the search has finished.
    turn: GcCell<'gc, Option<Turn>, M>,
}

impl<'gc, M: Mode> HasMode for Closing<'gc, M> {
    type In<N: Mode> = Closing<'gc, N>;
}

/// The children or hooks of ours in one piece. A piece runs one of the program's clean-ups at most.
const PIECE: usize = if cfg!(any(miri, fuzzing)) { 2 } else { 32 };

/// Has `owner` closed when a collection finds it dead or its heap is dropped, if nothing closes it
/// sooner. Asking again does nothing.
#[inline]
#[track_caller]
pub fn close_when_dead<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) {
    Owners::of(mc).watch(mc, internal::identity(owner));
}

impl<'gc, M: Mode> Owners<'gc, M> {
    #[track_caller]
    pub(super) fn watch(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) {
        internal::before_heap_drop(mc, close_all::<M>);
        let is_too_late = self.watches.write(mc, |watches| {
            let is_too_late = self.has_closed_all.load(Relaxed);
            let is_needed = !is_too_late && !internal::is_marked_closed(mc, owner);
            if is_needed && watches.find_newest(owner).is_none() {
                let watch = Watch { owner, while_reachable: mc.downgrade(owner) };
                let watch = internal::alloc(mc, watch, Admitted::thread_safe());
                watches.push(Some(owner), watch);
                mc.register_for_finalize(watch);
            }
            is_too_late
        });
        if is_too_late {
            self.close_unannounced(mc, owner);
        }
    }

    pub(super) fn stop_watching(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) {
        if let Some(watch) = self.watches.write(mc, |watches| watches.remove_newest(owner)) {
            mc.suppress_finalize(watch);
        }
    }

    /// Says whether the dead owner may be closed now. If not, its watch is finalized again later.
    fn begin_closing(&self, mc: &Mutation<'gc, M>, watch: Gc<'gc, Watch<'gc>>) -> bool {
        self.waiting.write(mc, |waiting| {
            let is_busy = self.is_closing_dead.swap(true, Relaxed);
            if is_busy {
                internal::without_limit(mc, || waiting.push(None, watch));
            }
            !is_busy
        })
    }

    /// Queues one watch that waits. A heap that is being dropped refuses, and closes its owner anyway.
    fn end_closing(&self, mc: &Mutation<'gc, M>) {
        let next = self.waiting.write(mc, |waiting| {
            self.is_closing_dead.store(false, Relaxed);
            waiting.find(None, |_, _, _| true).inspect(|&(index, _)| waiting.remove(index))
        });
        if let Some((_, watch)) = next {
            internal::finalize_next(mc, watch);
        }
    }

    /// The leak kit is not told, since it expects the program to let go of what has been closed.
    fn close_unannounced(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) {
        let close = || self.run_hooks(mc, &self.forest.close(mc, owner), Cause::HeapDropped);
        internal::deliver(mc, None, close);
    }
}

impl<'gc, M: Mode> Finalize<'gc, M> for Watch<'gc> {
    /// A dead parent does not close a live child. Its dead children go with it, to be cleaned up first.
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>) {
        let owners = Owners::of(mc);
        if !owners.begin_closing(mc, this) {
            return;
        }
        let search = owners.forest.close_dead(mc, this.owner);
        let (closing, mut panics) =
            (Closing { search, turn: GcCell::new(None) }, FirstPanic::default());
        if !closing.advance(mc, &mut panics) {
            let keep = || internal::alloc(mc, closing, Admitted::by_mode());
            Closing::put_off(internal::without_limit(mc, keep), mc, &mut panics);
        }
        panics.resume();
    }
}

impl<'gc, M: Mode> Finalize<'gc, M> for Closing<'gc, M> {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>) {
        let mut panics = FirstPanic::default();
        if !this.advance(mc, &mut panics) {
            Self::put_off(this, mc, &mut panics);
        }
        panics.resume();
    }
}

impl<'gc, M: Mode> Closing<'gc, M> {
    /// Queues the rest, or does it now if the heap is being dropped.
    fn put_off(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, panics: &mut FirstPanic) {
        while !internal::finalize_next(mc, this) && !this.advance(mc, panics) {}
    }

    /// Does one piece, and says whether that was the last.
    fn advance(&self, mc: &Mutation<'gc, M>, panics: &mut FirstPanic) -> bool {
        let (owners, closed) = (Owners::of(mc), &self.search.closed);
        let is_dead =
            |owner| Some(owners.watches.get(mc, owner)?.while_reachable.upgrade(mc).is_none());
        let search = || owners.forest.search(mc, &self.search, PIECE, is_dead);
        internal::note_closed_when_dead(mc);
        let Some(mut turn) =
            self.turn.get().or_else(|| search().then(|| Turn::first(closed.len())))
        else {
            return false;
        };
        let (mut steps, mut clean_ups) = (0, 0);
        let may_go_on = |is_clean_up| {
            (steps, clean_ups) = (steps + 1, clean_ups + usize::from(is_clean_up));
            !owners.has_put_off.swap(false, Relaxed) && steps <= PIECE && clean_ups <= 1
        };
        internal::deliver(mc, None, || {
            let closed = |at| closed.borrow()[at];
            owners.run_hooks_while(mc, closed, Cause::Died, &mut turn, panics, may_go_on);
        });
        self.turn.set(mc, Some(turn));
        if turn.is_last() {
            owners.end_closing(mc);
        }
        turn.is_last()
    }
}

/// Closes every owner that has a watch, newest first, and then those that their clean-ups made.
fn close_all<M: Mode>(mc: &Mutation<'_, M>) {
    let (owners, mut panics) = (Owners::of(mc), FirstPanic::default());
    while !owners.has_closed_all.load(Relaxed) {
        let watched = owners.watches.write(mc, |watches| {
            let watched = Vec::from_iter((0..watches.end()).filter_map(|at| watches.get(at)?.key));
            watches.clear();
            owners.has_closed_all.store(watched.is_empty(), Relaxed);
            watched
        });
        for owner in watched.into_iter().rev() {
            panics.catch(|| owners.close_unannounced(mc, owner));
        }
    }
    panics.resume();
}
