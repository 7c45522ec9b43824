//! One list of subscriptions, weak or strong: how they are added, found and removed.
//!
//! A subscription is an entry of an ephemeron array whose key is the subscription's owner. So a weak
//! one keeps its handler alive exactly as long as that owner.

use ephemeron_gc::internal::{
    self, AnyList, Callee, EphemeronArray, Identity, Item, LazyArray, Numbered, Retention, Serial,
    Serials, Site, Writer,
};
use ephemeron_gc::{Gc, Mode, Mutation, Trace};

use super::guard::Subscription;
use crate::diagnostics::{self, Ending};
use crate::id::SubscriptionId;

/// What a subscription calls.
pub type Handler<'gc, A, M> = Callee<'gc, A, (), M>;
pub(super) type Owner<'gc> = Option<Gc<'gc, Identity>>;
pub(super) type Entry<'gc, A, M> = Numbered<Handler<'gc, A, M>>;
pub(super) type LazyList<'gc, A, M> = LazyArray<'gc, Identity, Entry<'gc, A, M>, M>;
pub(super) type Array<'gc, A, M> = EphemeronArray<'gc, Identity, Entry<'gc, A, M>, M>;
pub(super) type Entries<'a, 'gc, A, M> = Writer<'a, 'gc, Identity, Entry<'gc, A, M>, M>;

/// A handler's own target, as the owner of its subscription.
#[inline]
pub(super) fn target_of<'gc, A: ?Sized, M: Mode>(handler: &Handler<'gc, A, M>) -> Owner<'gc> {
    handler.target().map(internal::identity)
}

/// The array of a [`ListenerList`](crate::ListenerList) that has been subscribed to.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Subscribers<'gc, A: ?Sized + 'gc, M: Mode>(pub(super) Array<'gc, A, M>);

impl<'gc, A: ?Sized, M: Mode> Subscribers<'gc, A, M> {
    /// Appends `handlers` as one subscription, each with its target as the owner.
    #[inline]
    pub fn add_for_targets(
        self,
        mc: &Mutation<'gc, M>,
        handlers: &[Handler<'gc, A, M>],
        site: Site,
    ) -> SubscriptionId {
        self.add_unless(mc, handlers, target_of, site, |_| false)
    }

    /// Appends `handlers` as one subscription, unless `is_there`, which runs under the same lock.
    /// Then the id is empty.
    #[inline(always)]
    pub(super) fn add_unless(
        self,
        mc: &Mutation<'gc, M>,
        handlers: &[Handler<'gc, A, M>],
        owner_of: impl Fn(&Handler<'gc, A, M>) -> Owner<'gc>,
        site: Site,
        is_there: impl FnOnce(&mut Entries<'_, 'gc, A, M>) -> bool,
    ) -> SubscriptionId {
        let serials = self.0.write(
            mc,
            #[inline(always)]
            |entries| match is_there(entries) {
                true => Serials::default(),
                false => entries.push_numbered(handlers, &owner_of, site),
            },
        );
        let id = SubscriptionId::new(mc, serials);
        if diagnostics::is_logging(mc) {
            diagnostics::log_added(mc, self.0, id);
        }
        if is_in_run(mc) && !serials.is_empty() {
            for (offset, handler) in (0..).zip(handlers) {
                end_with_run(mc, self.0.erase(), owner_of(handler), serials.nth(offset));
            }
        }
        id
    }

    /// The serial with which the list last ceased to be empty, unless it is empty now.
    #[inline]
    pub(super) fn in_use_since(self, mc: &Mutation<'gc, M>) -> Option<Serial> {
        (!self.is_empty(mc)).then(|| self.0.in_use_since(mc))?
    }

    /// The number of handlers, without those of closed and disconnected owners.
    #[inline]
    pub fn len(self, mc: &Mutation<'gc, M>) -> usize {
        if self.0.may_have_ended_entries(mc) {
            self.0.write(mc, |entries| entries.remove_ended());
        }
        self.0.len(mc)
    }

    /// Whether [`len`](Self::len) is zero.
    #[inline]
    pub fn is_empty(self, mc: &Mutation<'gc, M>) -> bool {
        self.len(mc) == 0
    }

    /// Removes the entries that have ended, which spares the raise a look at each owner.
    #[inline(always)]
    pub(super) fn prepare_for_raise(self, mc: &Mutation<'gc, M>) {
        if self.0.may_have_ended_entries(mc) {
            self.tidy(mc);
        }
    }

    #[cold]
    #[inline(never)]
    fn tidy(self, mc: &Mutation<'gc, M>) {
        self.0.write(mc, |entries| {
            entries.remove_ended();
            entries.close_gaps();
        });
    }

    /// Keeps `object` alive while the subscription `id`, just made, lasts and its owner lives. It is
    /// for local heaps, where no other serial can have been taken meanwhile.
    pub fn keep_alive(self, mc: &Mutation<'gc, M>, id: SubscriptionId, object: Gc<'gc, Identity>) {
        let value = Callee::opaque::<(), _, _>(object, |_, _, ()| {});
        self.0.write(mc, |entries| {
            entries.set_has_companions();
            let items = entries.positions_of(id.serials).filter_map(|index| entries.get(index));
            for Item { key, value: Numbered { serial, site, .. } } in items {
                Kept::of(mc).write(mc, |kept| kept.push(key, Numbered { value, serial, site }));
            }
        });
    }

    /// Runs `body` with the list locked, and tells it whether the list is empty.
    #[inline]
    pub(super) fn while_locked<R>(self, mc: &Mutation<'gc, M>, body: impl FnOnce(bool) -> R) -> R {
        self.0.write(mc, |entries| {
            entries.remove_ended();
            body(entries.is_empty())
        })
    }

    /// Removes the last entry that equals `handler`, and says whether there was one.
    #[inline]
    pub(super) fn remove_handler(self, mc: &Mutation<'gc, M>, handler: Handler<'gc, A, M>) -> bool {
        let was_there = self.0.write(mc, |entries| {
            let found = entries.find_equal(target_of(&handler), handler, |_, _, _| true);
            found.map(|index| self.remove_at(mc, entries, index)).is_some()
        });
        self.0.notify_if_empty(mc);
        was_there
    }

    /// Removes the last run of entries equal to `run` that does not have `gap` among its serials.
    pub fn remove_run(
        self,
        mc: &Mutation<'gc, M>,
        run: &[Handler<'gc, A, M>],
        gap: Option<Serial>,
    ) -> bool {
        let Some((last, others)) = run.split_last() else { return false };
        self.remove_found(mc, |entries, found| {
            let is_there =
                entries.find_equal(target_of(last), *last, |entries, mut index, entry| {
                    found.clear();
                    found.push(index);
                    others.iter().rev().all(|wanted| {
                        let Some((previous, Item { value, .. })) = entries.previous(index) else {
                            return false;
                        };
                        index = previous;
                        found.push(previous);
                        let is_split =
                            gap.is_some_and(|gap| (value.serial..entry.serial).contains(&gap));
                        value.value == *wanted && !is_split
                    })
                });
            if is_there.is_none() {
                found.clear();
            }
        }) > 0
    }

    /// Removes what is left of a subscription, and says whether anything was.
    #[inline]
    pub(super) fn remove_id(self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        let Some(serials) = id.serials_in(mc) else { return false };
        let (was_there, has_companions) = self.0.write(
            mc,
            #[inline(always)]
            |entries| (entries.remove_serials(serials), entries.has_companions()),
        );
        if was_there {
            note_removed(mc, serials.iter(), has_companions, Ending::Removed);
        }
        self.0.notify_if_empty(mc);
        was_there
    }

    /// Removes the subscriptions of `owner`, and returns the number of their handlers.
    pub(super) fn remove_owner(self, mc: &Mutation<'gc, M>, owner: Gc<'gc, Identity>) -> usize {
        // One search: each new one would step over the removals that are not yet published.
        self.remove_found(mc, |entries, found| {
            entries.find(Some(owner), |_, index, _| {
                found.push(index);
                false
            });
        })
    }

    /// Removes every subscription.
    pub fn clear(self, mc: &Mutation<'gc, M>) {
        self.0.write(mc, |entries| {
            let serials = (0..entries.end()).filter_map(|at| Some(entries.get(at)?.value.serial));
            note_removed(mc, serials, entries.has_companions(), Ending::Removed);
            entries.clear();
        });
        self.0.notify_if_empty(mc);
    }

    /// Removes the entries whose indices `find` lists, and returns their number.
    fn remove_found(
        self,
        mc: &Mutation<'gc, M>,
        find: impl FnOnce(&mut Entries<'_, 'gc, A, M>, &mut Vec<usize>),
    ) -> usize {
        let mut found = Vec::new();
        self.0.write(mc, |entries| {
            find(entries, &mut found);
            found.iter().for_each(|&index| self.remove_at(mc, entries, index));
        });
        self.0.notify_if_empty(mc);
        found.len()
    }

    #[inline(always)]
    fn remove_at(self, mc: &Mutation<'gc, M>, entries: &mut Entries<'_, 'gc, A, M>, index: usize) {
        let serial = std::iter::once(index).filter_map(|at| Some(entries.get(at)?.value.serial));
        note_removed(mc, serial, entries.has_companions(), Ending::Removed);
        entries.remove(index);
    }

    /// Whether `handler` is subscribed with its target as the owner.
    pub(super) fn has_handler(self, mc: &Mutation<'gc, M>, handler: Handler<'gc, A, M>) -> bool {
        self.0.write(mc, |entries| has_handler(entries, handler))
    }

    /// Whether any entry of the subscription `id` is in the list.
    #[inline(always)]
    pub fn contains(self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        id.serials_in(mc).is_some_and(|serials| self.0.write(mc, |list| list.has_any(serials)))
    }
}

/// As [`Subscribers::has_handler`], for a list that is locked.
pub(super) fn has_handler<'gc, A: ?Sized, M: Mode>(
    entries: &mut Entries<'_, 'gc, A, M>,
    handler: Handler<'gc, A, M>,
) -> bool {
    entries.find_equal(target_of(&handler), handler, |_, _, _| true).is_some()
}

/// Whether an effect, a computed value or a view's function is running.
#[inline(always)]
pub(super) fn is_in_run(mc: &Mutation<'_, impl Mode>) -> bool {
    mc.as_local().is_some_and(|mc| mc.graph().running().is_some())
}

/// Has a new entry end before the running effect runs again, if the two have one owner.
#[inline(never)]
fn end_with_run<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: Gc<'gc, AnyList<'gc, M>>,
    owner: Owner<'gc>,
    serials: Serials,
) {
    let Some(owner) = owner else { return };
    internal::note_made(mc, owner, |local| {
        let guard = Subscription::new(mc, Some(list), SubscriptionId::new(mc, serials));
        Callee::once(local, owner, move |_, _| drop(guard))
    });
}

/// Ends a subscription at once, for raises in progress too.
#[inline]
pub(super) fn cancel<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: Gc<'gc, AnyList<'gc, M>>,
    serials: Serials,
) {
    let removal = AnyList::remove(list, mc, serials);
    if removal.was_present {
        note_removed(mc, serials.iter(), removal.has_companions, Ending::GuardDropped);
    }
    internal::cancel(mc, serials);
    AnyList::notify_if_empty(list, mc);
}

#[inline(always)]
fn note_removed<M: Mode>(
    mc: &Mutation<'_, M>,
    mut serials: impl Iterator<Item = Serial>,
    has_companions: bool,
    ending: Ending,
) {
    if has_companions || diagnostics::is_logging(mc) {
        forget(mc, &mut serials, has_companions, ending);
    }
}

#[inline(never)]
fn forget<M: Mode>(
    mc: &Mutation<'_, M>,
    serials: &mut dyn Iterator<Item = Serial>,
    has_companions: bool,
    ending: Ending,
) {
    for serial in serials {
        diagnostics::log_ended(mc, serial, ending);
        if has_companions {
            Kept::remove(mc, serial);
        }
    }
}

/// Undoes [`Subscribers::keep_alive`], and leaves the subscription.
pub fn let_go(mc: &Mutation<'_, impl Mode>, id: SubscriptionId) {
    id.serials.iter().for_each(|serial| Kept::remove(mc, serial));
}

/// What subscriptions [keep alive](Subscribers::keep_alive), under their owners and serials.
#[derive(Trace)]
#[trace(role = Index)]
struct Kept<'gc, M: Mode>(Array<'gc, (), M>);

impl<'gc, M: Mode> Kept<'gc, M> {
    fn remove(mc: &Mutation<'gc, M>, serial: Serial) {
        Self::of(mc).write(mc, |kept| kept.find_serial(serial).map(|at| kept.remove(at)));
    }

    fn of(mc: &Mutation<'gc, M>) -> Array<'gc, (), M> {
        let make = || Self(Array::for_listeners(mc, Retention::UntilUnreachable, None));
        internal::without_limit(mc, || internal::hidden_singleton(mc, 1, make)).0
    }
}

impl<A: ?Sized, M: Mode> Clone for Subscribers<'_, A, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, M: Mode> Copy for Subscribers<'_, A, M> {}
