//! Closing the owners that die, or outlast their heap, with clean-ups to run.
//!
//! Such an owner has a *watch*: an object with a finalizer, which points to the owner and which only
//! the owner keeps alive. The two become unreachable together, so the collector keeps the owner for
//! the watch's finalizer, and that closes it. The owner's own finalizer, if it has one, is separate.

use std::sync::atomic::Ordering::Relaxed;

use ephemeron_gc::internal::{self, Admitted, EphemeronArray, FirstPanic, Identity};
use ephemeron_gc::{Finalize, Gc, GcWeak, Mode, Mutation, Trace};

use super::{Owner, Owners};

pub(super) type Watches<'gc, M> = EphemeronArray<'gc, Identity, Gc<'gc, Watch<'gc>>, M>;

#[derive(Trace)]
#[trace(role = Index)]
pub(super) struct Watch<'gc> {
    owner: Owner<'gc>,
    /// It is cleared when the owner is found dead.
    while_reachable: GcWeak<'gc, Identity>,
}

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
            self.close_unannounced(mc, || self.forest.close(mc, owner));
        }
    }

    pub(super) fn stop_watching(&self, mc: &Mutation<'gc, M>, owner: Owner<'gc>) {
        if let Some(watch) = self.watches.write(mc, |watches| watches.remove_newest(owner)) {
            mc.suppress_finalize(watch);
        }
    }

    /// The leak kit is not told, since it expects the program to let go of what has been closed.
    fn close_unannounced(&self, mc: &Mutation<'gc, M>, mark: impl FnOnce() -> Vec<Owner<'gc>>) {
        internal::deliver(mc, None, || self.run_hooks(mc, &mark(), true));
    }
}

impl<'gc, M: Mode> Finalize<'gc, M> for Watch<'gc> {
    /// A dead parent does not close a live child. Its dead children go with it, to be cleaned up first.
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>) {
        let owners = Owners::of(mc);
        let is_dead =
            |owner| Some(owners.watches.get(mc, owner)?.while_reachable.upgrade(mc).is_none());
        internal::note_closed_when_dead(mc);
        owners.close_unannounced(mc, || owners.forest.close_dead(mc, this.owner, is_dead));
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
            panics.catch(|| owners.close_unannounced(mc, || owners.forest.close(mc, owner)));
        }
    }
    panics.resume();
}
