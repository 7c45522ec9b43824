//! What lists, tables, owners and effects tell the leak kit, once it has attached to their heap.
//!
//! The kit's logic stays behind [`Observer`], so a program that does not use the kit compiles only
//! these calls.

use std::ops::Range;
use std::sync::Arc;

use ephemeron_gc::internal::graph::{self, Attached, Probe};
use ephemeron_gc::internal::{
    Callee, EphemeronArray, Identity, Item, LazyArray, Numbered, Retention, Serial, Site, identity,
};
use ephemeron_gc::{Gc, HeapRef, MethodKind, Mode, Mutation};

use crate::id::SubscriptionId;

type Entry<'gc, A, M> = Numbered<Callee<'gc, A, (), M>>;

/// What ended a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// `unsubscribe`, or one of the `remove` methods.
    Removed,
    /// Its [`Subscription`](crate::Subscription) guard was dropped.
    GuardDropped,
    /// [`disconnect`](crate::disconnect) was called on its owner.
    Disconnected,
    /// Its owner became unreachable.
    TargetCollected {
        /// The collection, as from [`WeakRoot::cleared_in`](ephemeron_gc::WeakRoot::cleared_in).
        collection: u64,
    },
    /// The event was freed.
    SourceCollected {
        /// The collection, as from [`WeakRoot::cleared_in`](ephemeron_gc::WeakRoot::cleared_in).
        collection: u64,
    },
    /// Its owner was [closed](crate::close).
    Closed,
}

/// One handler that has just been subscribed.
#[derive(Clone, Copy, Debug)]
pub struct Subscribed<'gc> {
    /// The subscription. Each handler of a multicast delegate has the same one.
    pub id: SubscriptionId,
    /// The handler's own number, which is among the [`serials`] of `id`.
    pub serial: Serial,
    /// The storage of the list.
    pub list: Gc<'gc, Identity>,
    /// The object that can be closed or disconnected to end it.
    pub owner: Option<Gc<'gc, Identity>>,
    /// Whether the list holds its owner weakly.
    pub is_weak: bool,
    /// Whether it is a weak closure that is its own owner.
    pub is_bare_closure: bool,
    /// The compiler's name for the handler.
    pub method: &'static str,
    /// Where it was subscribed.
    pub site: Site,
}

/// Code that is about to run for an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// A handler, by the compiler's name.
    Handler(&'static str),
    /// An effect or a binding, by the word for it.
    Effect(&'static str),
}

/// Hears what happens in a heap. Each method says which probe has to be on for it to be called.
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Observer<M: Mode>: Send + Sync {
    /// [`Probe::Subscriptions`]. The list is locked, so the handler cannot end first.
    fn subscribed<'gc>(&self, mc: &Mutation<'gc, M>, handler: Subscribed<'gc>) {}

    /// [`Probe::Subscriptions`]. The program has removed a handler, which may have ended already.
    fn ended(&self, mc: &Mutation<'_, M>, serial: Serial, ending: Ending) {}

    /// [`Probe::Subscriptions`]. All that `owner` had subscribed has ended.
    fn owner_ended<'gc>(&self, mc: &Mutation<'gc, M>, owner: Gc<'gc, Identity>, ending: Ending) {}

    /// [`Probe::Closes`]. The call at `site` has closed `owner`, or an object that adopted it.
    fn closed<'gc>(&self, mc: &Mutation<'gc, M>, owner: Gc<'gc, Identity>, site: Site) {}

    /// [`Probe::Subscriptions`]. A table's storage has gained a key. Both are addresses.
    fn entry_added(&self, table: usize, key: usize, site: Site) {}

    /// [`Probe::Deliveries`]. `code`, which was registered at `site`, is about to run for `owner`.
    fn running<'gc>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, Identity>,
        code: Code,
        site: Site,
    ) {
    }
}

struct Attachment<M: Mode>(Arc<dyn Observer<M>>);

/// Turns `probe` on and informs `observer`, until the result is dropped.
pub fn observe<M: Mode>(
    heap: &HeapRef<M>,
    probe: Probe,
    observer: Arc<dyn Observer<M>>,
) -> Attached<M> {
    graph::attach(heap, probe, Arc::new(Attachment(observer)))
}

/// The serial numbers of the handlers of `id`, in the heap that it belongs to.
#[inline]
pub fn serials(id: SubscriptionId) -> Range<Serial> {
    id.serials.range()
}

#[cold]
#[inline(never)]
fn tell<M: Mode>(mc: &Mutation<'_, M>, news: &dyn Fn(&dyn Observer<M>)) {
    graph::for_each_attached(mc, &mut |attachment| {
        if let Some(Attachment(observer)) = attachment.downcast_ref() {
            news(&**observer);
        }
    });
}

#[inline]
pub(crate) fn is_logging(mc: &Mutation<'_, impl Mode>) -> bool {
    graph::is_on(mc, Probe::Subscriptions)
}

/// Tells of a new subscription.
#[cold]
#[inline(never)]
pub(crate) fn log_added<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: EphemeronArray<'gc, Identity, Entry<'gc, A, M>, M>,
    id: SubscriptionId,
) {
    let is_weak = list.retention(mc) != Retention::Strong;
    list.write(mc, |entries| {
        let items = entries.positions_of(id.serials).filter_map(|index| entries.get(index));
        for Item { key: owner, value: entry } in items {
            let handler = entry.value;
            let is_own_owner =
                owner.zip(handler.target().map(identity)).is_some_and(|(a, b)| Gc::ptr_eq(a, b));
            let subscribed = Subscribed {
                id,
                serial: entry.serial,
                list: ephemeron_gc::internal::identity(list.erase()),
                owner,
                is_weak: is_weak && owner.is_some(),
                is_bare_closure: is_weak && is_own_owner && handler.kind() == MethodKind::Closure,
                method: handler.method_name(),
                site: entry.site,
            };
            tell(mc, &|observer| observer.subscribed(mc, subscribed));
        }
    });
}

/// Tells that the program has removed a subscription's entry.
#[cold]
pub(crate) fn log_ended<M: Mode>(mc: &Mutation<'_, M>, serial: Serial, ending: Ending) {
    if is_logging(mc) {
        tell(mc, &|observer| observer.ended(mc, serial, ending));
    }
}

/// Tells that the subscriptions of `owners` have ended.
pub(crate) fn note_owners_ended<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owners: &[Gc<'gc, Identity>],
    ending: Ending,
) {
    if is_logging(mc) {
        tell(mc, &|observer| owners.iter().for_each(|&it| observer.owner_ended(mc, it, ending)));
    }
}

/// Tells that `owners` have just been closed.
pub(crate) fn note_closed<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owners: &[Gc<'gc, Identity>],
    site: Site,
) {
    note_owners_ended(mc, owners, Ending::Closed);
    if graph::is_on(mc, Probe::Closes) {
        tell(mc, &|observer| owners.iter().for_each(|&owner| observer.closed(mc, owner, site)));
    }
}

/// Tells of a new entry, given the addresses of a table's storage and of the key.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn log_entry<M: Mode>(mc: &Mutation<'_, M>, table: usize, key: usize) {
    let site = std::panic::Location::caller();
    tell(mc, &|observer| observer.entry_added(table, key, site));
}

/// Tells of a list's handlers before a raise, so that the raise's own loop has nothing to test.
#[cold]
#[inline(never)]
pub(crate) fn look_for_zombies<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: &LazyArray<'gc, Identity, Entry<'gc, A, M>, M>,
) {
    for (Item { key, value: entry }, _) in list.snapshot(mc) {
        if let Some(owner) = key {
            let code = Code::Handler(entry.value.method_name());
            tell(mc, &|observer| observer.running(mc, owner, code, entry.site));
        }
    }
}

/// Tells that an effect of `owner`, made at `site`, is about to run. `kind` is `"effect"`, `"binding"`
/// or the like. Call it only while [`Probe::Deliveries`] is on.
#[cold]
#[inline(never)]
pub fn note_effect_run<'gc>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, Identity>,
    kind: &'static str,
    site: Site,
) {
    tell(mc, &|observer| observer.running(mc, owner, Code::Effect(kind), site));
}
