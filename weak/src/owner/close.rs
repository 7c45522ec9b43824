//! Closing and disconnecting owners.

use std::panic::Location;

use ephemeron_gc::internal::{self, Callee};
use ephemeron_gc::{Fits, Gc, Mode, Mutation};

use super::hooks::Cause;
use super::{Owner, Owners};
use crate::diagnostics::{self, Ending};

/// Ends everything that belongs to `owner`, and to the owners that it has [adopted](adopt).
///
/// Their subscriptions, weak or strong, and their weak callbacks, ports, streams, tasks, effects
/// and bindings stop at once, in deliveries under way too: no call starts after this returns, but
/// for one that another thread had already dispatched. Then their [clean-ups](on_close) run.
///
/// Closing is final: what a closed owner subscribes to later never calls it. The object itself
/// stays usable until it is collected. Closing it again does nothing. The cost does not depend on
/// how many subscriptions there are, and a heap at its limit can still close.
///
/// ```
/// use ephemeron::{close, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (tick, page) = (Event::<()>::new(), mc.alloc("page"));
///     tick.listen(mc, page, |_, _, _| unreachable!("the page is closed"));
///     close(mc, page);
///     tick.raise(mc, &());
///     assert!(tick.is_empty(mc));
/// });
/// ```
///
/// # Panics
///
/// With the first panic of a clean-up, after all the others have run.
#[track_caller]
pub fn close<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) {
    close_or_adopt(mc, None, internal::identity(owner));
}

/// Has `child` [closed](close) when `parent` is. It keeps neither alive.
///
/// A child has one parent, so adopting it again moves it. A closed parent closes it now. Cycles
/// are harmless, and a child stays under its grandparent when its parent is collected.
///
/// ```
/// use ephemeron::{adopt, close, is_closed, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (window, tab) = (mc.alloc("window"), mc.alloc("tab"));
///     adopt(mc, window, tab);
///     close(mc, window);
///     assert!(is_closed(mc, tab));
/// });
/// ```
///
/// # Panics
///
/// If the heap is at its limit, or as [`close`] does if `parent` is closed.
#[track_caller]
pub fn adopt<'gc, P: ?Sized, C: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    parent: Gc<'gc, P>,
    child: Gc<'gc, C>,
) {
    close_or_adopt(mc, Some(internal::identity(parent)), internal::identity(child));
    note_needs_closing(mc, internal::identity(parent));
}

/// Whether `owner` has been [closed](close). It tests one bit.
#[inline]
pub fn is_closed<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) -> bool {
    internal::is_marked_closed(mc, owner)
}

/// Runs `clean_up` once: when `owner` is [closed](close), or now if it has been.
///
/// If nothing closes `owner`, it is closed when a collection finds it dead or when the heap is
/// dropped. `clean_up` should not capture a `Root` of `owner`, which would then never die.
///
/// Children are cleaned up before their parents, and each owner's newest clean-up runs first. By
/// then all of them are closed, and their tasks, streams, ports and effects have ended.
///
/// ```
/// use ephemeron::{close, on_close, prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let is_playing = mc.alloc(Cell::new(true));
///     on_close(mc, is_playing, |is_playing, _| is_playing.set(false));
///     close(mc, is_playing);
///     assert!(!is_playing.get());
/// });
/// ```
#[track_caller]
pub fn on_close<'gc, T: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    clean_up: impl FnOnce(Gc<'gc, T>, &Mutation<'gc, M>) + Fits<M> + 'static,
) {
    let (owners, hook) = (Owners::of(mc), Callee::once(mc, owner, clean_up));
    owners.watch(mc, internal::identity(owner));
    owners.add_clean_up(mc, internal::identity(owner), hook);
    note_needs_closing(mc, internal::identity(owner));
}

/// Ends every subscription that `owner` has, weak or strong, and lets it subscribe again.
///
/// To end a view, use [`close`], which also stops its tasks, effects and children. Both act at once,
/// in raises under way too, and take constant time.
///
/// The owner of a subscription is its handler's target, or the object given to
/// [`listen`](crate::Subscribe::listen) or [`add_while`](crate::Subscribe::add_while).
///
/// ```
/// use ephemeron::prelude::*;
///
/// Heap::new().mutate(|mc| {
///     let (tick, page) = (Event::<()>::new(), mc.alloc("page"));
///     tick.listen(mc, page, |_, _, _| unreachable!("the page is disconnected"));
///     disconnect(mc, page);
///     tick.listen(mc, page, |_, _, _| println!("this is heard"));
///     tick.raise(mc, &());
/// });
/// ```
pub fn disconnect<'gc, T: ?Sized, M: Mode>(mc: &Mutation<'gc, M>, owner: Gc<'gc, T>) {
    internal::mark_disconnected(mc, owner);
    diagnostics::note_owners_ended(mc, &[internal::identity(owner)], Ending::Disconnected);
}

/// Tells the running mapping function that `owner` has something to end, so that a row is closed with
/// its item. A clean-up or a child waits for the close itself, and outlasts the run of an effect.
pub fn note_needs_closing<'gc, M: Mode>(mc: &Mutation<'gc, M>, owner: Owner<'gc>) {
    internal::note_made(mc, owner, |_| Callee::thread_safe_function(|_, ()| {}));
}

/// Closes `owner`, or has `parent` adopt it, and cleans up after whatever that closes.
#[track_caller]
#[inline(never)] // So that users' crates link to this library's copy, and compile none of their own.
fn close_or_adopt<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    parent: Option<Owner<'gc>>,
    owner: Owner<'gc>,
) {
    let site = Location::caller();
    // With no hook or adoption in the heap, a mark is all. On a shared one, a first could be on its way.
    let is_plain =
        parent.is_none() && mc.as_local().is_some() && !internal::has_singleton::<Owners<M>>(mc);
    let owners = (!is_plain).then(|| Owners::of(mc));
    // Marking is inside the delivery, so that one refused for its depth has closed nothing.
    internal::deliver(mc, None, || {
        let closed = match (owners, parent) {
            (Some(owners), Some(parent)) => owners.forest.adopt(mc, parent, owner),
            (Some(owners), None) => owners.forest.close(mc, owner),
            (None, _) => Vec::from_iter(internal::mark_closed(mc, owner).then_some(owner)),
        };
        if !closed.is_empty() {
            diagnostics::note_closed(mc, &closed, site);
            owners.inspect(|owners| owners.run_hooks(mc, &closed, Cause::Asked));
        }
    });
}
