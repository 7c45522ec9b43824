//! The subscriptions of one list, weak or strong: how they are added and removed.
//!
//! Each is an entry of an ephemeron array whose key is the subscription's owner, so a weak one
//! keeps its handler alive exactly as long as that owner.

use std::panic::Location;

use ephemeron::internal::{
    self, Admitted, AnyList, AnyWriter, Callee, EphemeronArray, Identity, Item, LazyArray,
    Numbered, Retention,
};
use ephemeron::{Gc, Mode, Mutation};

use crate::diagnostics::{self, Ending};
use crate::{SubscriptionId, clean_ups, owners};

pub(crate) type Handler<'gc, A, M> = Callee<'gc, A, (), M>;
pub(crate) type Owner<'gc> = Option<Gc<'gc, Identity>>;
pub(crate) type Entry<'gc, A, M> = Numbered<Handler<'gc, A, M>>;
pub(crate) type LazyRoster<'gc, A, M> = LazyArray<'gc, Identity, Entry<'gc, A, M>, M>;
pub(crate) type Array<'gc, A, M> = EphemeronArray<'gc, Identity, Entry<'gc, A, M>, M>;
pub(crate) type Site = &'static Location<'static>;

/// A handler's own target, as the owner of its subscription.
#[inline]
pub(crate) fn target_of<'gc, A: ?Sized, M: Mode>(handler: &Handler<'gc, A, M>) -> Owner<'gc> {
    handler.target().map(internal::identity)
}

/// The array of a list, with the operations that make it one.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Roster<'gc, A: ?Sized + 'gc, M: Mode>(pub(crate) Array<'gc, A, M>);

impl<'gc, A: ?Sized, M: Mode> Roster<'gc, A, M> {
    /// The roster in `slot`, made on first use.
    #[inline]
    pub(crate) fn of(slot: &LazyRoster<'gc, A, M>, mc: &Mutation<'gc, M>, kind: Retention) -> Self {
        Self(slot.get_or_init(mc, || Array::new(mc, kind, Admitted::thread_safe(), None)))
    }

    /// Appends `handlers` as one subscription.
    #[inline]
    pub(crate) fn add(
        self,
        mc: &Mutation<'gc, M>,
        handlers: &[Handler<'gc, A, M>],
        owner_of: impl Fn(&Handler<'gc, A, M>) -> Owner<'gc>,
        site: Site,
    ) -> SubscriptionId {
        let count = u32::try_from(handlers.len()).expect("a delegate has under 2^32 entries");
        let id = self.0.write(mc, |entries| {
            entries.reserve(handlers.len());
            if !entries.has_unseen() {
                owners::note_unindexed(mc, self.0.erase());
            }
            let first = internal::take_serials(mc, count);
            if entries.is_empty() {
                entries.set_tag(first << FLAG_BITS | entries.tag() & FLAG_MASK);
            }
            for (serial, &value) in (first..).zip(handlers) {
                entries.push(owner_of(&value), Numbered { value, serial, site });
            }
            SubscriptionId::new(mc, first, count)
        });
        if diagnostics::is_logging(mc) {
            diagnostics::log_added(mc, self, id);
        }
        id
    }

    /// The serial with which the list last ceased to be empty, unless it is empty now.
    #[inline]
    pub(crate) fn in_use_since(self, mc: &Mutation<'gc, M>) -> Option<u64> {
        (self.len(mc) > 0).then(|| self.0.tag(mc) >> FLAG_BITS)
    }

    /// The number of entries whose owners are open.
    #[inline]
    pub(crate) fn len(self, mc: &Mutation<'gc, M>) -> usize {
        self.remove_closed(mc);
        self.0.len(mc)
    }

    #[inline]
    pub(crate) fn remove_closed(self, mc: &Mutation<'gc, M>) {
        if self.0.may_have_closed_keys(mc) {
            self.0.write(mc, |entries| entries.remove_closed());
        }
    }

    /// Keeps `object` alive while the subscription `id`, just made, lasts and its owner lives. It
    /// is for local heaps, where no other serial can have been taken meanwhile.
    #[allow(dead_code, reason = "for computed values")]
    pub(crate) fn keep_alive(
        self,
        mc: &Mutation<'gc, M>,
        id: SubscriptionId,
        object: Gc<'gc, Identity>,
    ) {
        self.while_subscribed(mc, id, Callee::opaque::<(), _, _>(object, |_, _, ()| {}));
    }

    /// As `keep_alive`, with a hook that runs if the owner is closed meanwhile.
    pub(crate) fn while_subscribed(
        self,
        mc: &Mutation<'gc, M>,
        id: SubscriptionId,
        value: Callee<'gc, (), (), M>,
    ) {
        self.0.write(mc, |entries| {
            entries.set_tag(entries.tag() | KEEPS_ALIVE);
            let items =
                id.serials(mc).filter_map(|serial| entries.get(entries.find_serial(serial)?));
            for Item { key, value: Numbered { serial, site, .. } } in items {
                clean_ups::insert(mc, key, Numbered { value, serial, site });
            }
        });
    }

    /// Lets `decide` read and change two bits of state, given whether the list is empty.
    pub(crate) fn update_state<R>(
        self,
        mc: &Mutation<'gc, M>,
        decide: impl FnOnce(&mut u64, bool) -> R,
    ) -> R {
        self.0.write(mc, |entries| {
            entries.remove_closed();
            let tag = self.0.tag(mc);
            let mut state = tag & STATE_MASK;
            let result = decide(&mut state, entries.is_empty());
            entries.set_tag(tag & !STATE_MASK | state);
            result
        })
    }

    /// Removes the last run of entries equal to `run` that does not have `gap` among its serials.
    #[inline]
    pub(crate) fn remove_run(
        self,
        mc: &Mutation<'gc, M>,
        run: &[Handler<'gc, A, M>],
        gap: Option<u64>,
    ) -> bool {
        let Some((last, rest)) = run.split_last() else { return false };
        let removed = self.0.write(mc, |entries| {
            let mut earlier = Vec::new();
            let found = entries.find_equal(target_of(last), *last, |entries, mut index, entry| {
                earlier.clear();
                rest.iter().rev().all(|wanted| {
                    let Some((previous, Item { value, .. })) = entries.previous(index) else {
                        return false;
                    };
                    index = previous;
                    earlier.push(previous);
                    let is_split =
                        gap.is_some_and(|gap| (value.serial..entry.serial).contains(&gap));
                    value.value == *wanted && !is_split
                })
            });
            let Some(index) = found else { return false };
            if diagnostics::is_logging(mc) || entries.tag() & KEEPS_ALIVE != 0 {
                for item in earlier.iter().chain([&index]).filter_map(|&at| entries.get(at)) {
                    ended(mc, entries.tag(), item.value.serial, Ending::Removed);
                }
            }
            entries.remove(index);
            earlier.into_iter().for_each(|index| entries.remove(index));
            true
        });
        self.0.notify_if_empty(mc);
        removed
    }

    /// Removes what is left of a subscription, and says whether anything was.
    #[inline]
    pub(crate) fn remove_id(self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        let removed = self.0.write(mc, |entries| remove_serials(entries, mc, id, Ending::Removed));
        self.0.notify_if_empty(mc);
        removed
    }

    pub(crate) fn contains(self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        self.0.write(mc, |entries| id.serials(mc).any(|s| entries.find_serial(s).is_some()))
    }
}

/// An array's tag is the serial of `in_use_since`, above the bits of `update_state`.
const FLAG_BITS: u32 = 3;
const FLAG_MASK: u64 = (1 << FLAG_BITS) - 1;
const STATE_MASK: u64 = 3;
const KEEPS_ALIVE: u64 = 4;

/// Follows the removal of an entry from a list with `tag`.
#[inline]
pub(crate) fn ended(mc: &Mutation<'_, impl Mode>, tag: u64, serial: u64, ending: Ending) {
    diagnostics::note_ended(mc, serial, ending);
    if tag & KEEPS_ALIVE != 0 {
        clean_ups::remove(mc, serial);
    }
}

#[inline]
fn remove_serials<'gc, M: Mode>(
    entries: &mut (impl AnyWriter<'gc> + ?Sized),
    mc: &Mutation<'gc, M>,
    id: SubscriptionId,
    ending: Ending,
) -> bool {
    let tag = entries.tag();
    let removed = id.serials(mc).filter(|&serial| entries.remove_serial(serial));
    removed.inspect(|&serial| ended(mc, tag, serial, ending)).count() > 0
}

/// Ends a subscription at once, for deliveries in progress too.
pub(crate) fn cancel_id<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: Gc<'gc, AnyList<'gc, M>>,
    id: SubscriptionId,
) {
    AnyList::write(list, mc, |entries| _ = remove_serials(entries, mc, id, Ending::GuardDropped));
    id.serials(mc).for_each(|serial| internal::cancel(mc, serial_token(serial)));
    AnyList::notify_if_empty(list, mc);
}

/// Tokens for [`internal::cancel`]. Those of serials are odd and those of owners even.
pub(crate) fn serial_token(serial: u64) -> u64 {
    serial << 1 | 1
}

pub(crate) fn owner_token(owner: Owner<'_>) -> u64 {
    owner.map_or(0, |owner| Gc::as_ptr(owner).addr() as u64)
}

impl<A: ?Sized, M: Mode> Clone for Roster<'_, A, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, M: Mode> Copy for Roster<'_, A, M> {}
