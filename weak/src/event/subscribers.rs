//! The subscriptions of one list, weak or strong: how they are added, found and removed.

use ephemeron_gc::internal::{self, Admitted, Callee, Identity, Item, Numbered, Retention};
use ephemeron_gc::{Gc, Mode, Mutation};

use super::diagnostics::{self, Ending};
use super::ending::{self, ended, remove_serials};
use super::entry::{
    Array, Entries, FLAG_BITS, FLAG_MASK, Handler, KEEPS_ALIVE, LazyList, Owner, STATE_MASK, Site,
    target_of,
};
use crate::SubscriptionId;
use crate::owner::{clean_ups, owners};

/// The array of a list, with the operations that make it one.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Subscribers<'gc, A: ?Sized + 'gc, M: Mode>(pub Array<'gc, A, M>);

impl<'gc, A: ?Sized, M: Mode> Subscribers<'gc, A, M> {
    /// The list in `slot`, made on first use.
    #[inline]
    pub fn of(slot: &LazyList<'gc, A, M>, mc: &Mutation<'gc, M>, kind: Retention) -> Self {
        Self(slot.get_or_init(mc, || Array::new(mc, kind, Admitted::thread_safe(), None)))
    }

    /// Appends `handlers` as one subscription.
    #[inline(always)]
    pub fn add(
        self,
        mc: &Mutation<'gc, M>,
        handlers: &[Handler<'gc, A, M>],
        owner_of: impl Fn(&Handler<'gc, A, M>) -> Owner<'gc>,
        site: Site,
    ) -> SubscriptionId {
        self.add_unless(mc, handlers, owner_of, site, |_| false)
    }

    /// As `add`, unless `is_there`, which runs under the same lock. Then the id is empty.
    #[inline(always)]
    pub fn add_unless(
        self,
        mc: &Mutation<'gc, M>,
        handlers: &[Handler<'gc, A, M>],
        owner_of: impl Fn(&Handler<'gc, A, M>) -> Owner<'gc>,
        site: Site,
        is_there: impl FnOnce(&mut Entries<'_, 'gc, A, M>) -> bool,
    ) -> SubscriptionId {
        let count = u32::try_from(handlers.len()).expect("a delegate has under 2^32 entries");
        let id = self.0.write(
            mc,
            #[inline(always)]
            |entries| {
                if is_there(entries) {
                    return SubscriptionId::new(mc, 0, 0);
                }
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
            },
        );
        if diagnostics::is_logging(mc) {
            diagnostics::log_added(mc, self.0, id);
        }
        id
    }

    /// The serial with which the list last ceased to be empty, unless it is empty now.
    #[inline]
    pub fn in_use_since(self, mc: &Mutation<'gc, M>) -> Option<u64> {
        (self.len(mc) > 0).then(|| self.0.tag(mc) >> FLAG_BITS)
    }

    /// The number of entries whose owners are open.
    #[inline]
    pub fn len(self, mc: &Mutation<'gc, M>) -> usize {
        self.remove_closed(mc);
        self.0.len(mc)
    }

    /// Removes the entries of closed owners.
    #[inline]
    pub fn remove_closed(self, mc: &Mutation<'gc, M>) {
        if self.0.may_have_closed_keys(mc) {
            self.0.write(mc, |entries| entries.remove_closed());
        }
    }

    /// Keeps `object` alive while the subscription `id`, just made, lasts and its owner lives. It
    /// is for local heaps, where no other serial can have been taken meanwhile.
    pub fn keep_alive(self, mc: &Mutation<'gc, M>, id: SubscriptionId, object: Gc<'gc, Identity>) {
        self.while_subscribed(mc, id, Callee::opaque::<(), _, _>(object, |_, _, ()| {}));
    }

    /// As `keep_alive`, with a hook that runs if the owner is closed meanwhile.
    pub fn while_subscribed(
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
    pub fn update_state<R>(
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
    pub fn remove_run(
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
    pub fn remove_id(self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        let removed = self.0.write(mc, |entries| remove_serials(entries, mc, id, Ending::Removed));
        self.0.notify_if_empty(mc);
        removed
    }

    /// Removes the subscriptions of `owner`, and returns the number of their handlers.
    pub fn remove_owner(self, mc: &Mutation<'gc, M>, owner: Gc<'gc, Identity>) -> usize {
        let removed =
            self.0.write(mc, |entries| ending::remove_owner(entries, mc, owner, Ending::Removed));
        self.0.notify_if_empty(mc);
        removed
    }

    /// Removes every subscription.
    pub fn clear(self, mc: &Mutation<'gc, M>) {
        self.0.write(mc, |entries| {
            for item in (0..entries.end()).filter_map(|index| entries.get(index)) {
                ended(mc, entries.tag(), item.value.serial, Ending::Removed);
            }
            entries.clear();
        });
        self.0.notify_if_empty(mc);
    }

    /// Whether `handler` is subscribed with its target as the owner.
    pub fn has_handler(self, mc: &Mutation<'gc, M>, handler: Handler<'gc, A, M>) -> bool {
        self.0.write(mc, |entries| has_handler(entries, handler))
    }

    /// Its handlers, whoever owns them.
    pub fn handlers<'a>(
        self,
        mc: &'a Mutation<'gc, M>,
    ) -> impl Iterator<Item = Handler<'gc, A, M>> + use<'a, 'gc, A, M> {
        self.0.snapshot(mc).map(|(item, _)| item.value.value)
    }

    /// Whether any entry of the subscription `id` is in the list.
    pub fn contains(self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        self.0.write(mc, |entries| id.serials(mc).any(|s| entries.find_serial(s).is_some()))
    }
}

/// As [`Subscribers::has_handler`], for a list that is locked.
pub fn has_handler<'gc, A: ?Sized, M: Mode>(
    entries: &mut Entries<'_, 'gc, A, M>,
    handler: Handler<'gc, A, M>,
) -> bool {
    entries.find_equal(target_of(&handler), handler, |_, _, _| true).is_some()
}

impl<A: ?Sized, M: Mode> Clone for Subscribers<'_, A, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, M: Mode> Copy for Subscribers<'_, A, M> {}
