//! What listener lists tell the testing kit, once it has attached to their heap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ephemeron_gc::internal::graph::{self, Probe, WeakHandle};
use ephemeron_gc::internal::{Identity, Item, Retention, Serial, Site};
use ephemeron_gc::{Gc, HeapRef, MethodKind, Mode, Mutation};
use rustc_hash::FxHashMap;

use super::id::SubscriptionId;
use super::storage::{Array, LazyList, target_of};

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

/// One handler of a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The subscription.
    pub id: SubscriptionId,
    /// The compiler's name for the handler.
    pub method: &'static str,
    /// Where it was made.
    pub site: Site,
    /// Whether the list holds its owner weakly.
    pub is_weak: bool,
    /// Whether it is a weak closure that is its own owner.
    pub is_bare_closure: bool,
    /// What ended it, if anything has.
    pub ending: Option<Ending>,
}

/// The collector ends subscriptions without a word, so each record watches both of its ends.
#[derive(Debug)]
struct Watched {
    record: Record,
    /// The owner's address, or zero.
    key: usize,
    owner: Option<WeakHandle>,
    list: WeakHandle,
}

impl Watched {
    fn read<M: Mode>(&self, heap: &HeapRef<M>) -> Record {
        let owner = self.owner.as_ref().and_then(|owner| owner.cleared_in(heap));
        let collected = match (owner, self.list.cleared_in(heap)) {
            (Some(collection), list) if list.is_none_or(|later| collection < later) => {
                Some(Ending::TargetCollected { collection })
            }
            (_, list) => list.map(|collection| Ending::SourceCollected { collection }),
        };
        Record { ending: self.record.ending.or(collected), ..self.record }
    }

    fn release<M: Mode>(self, heap: &HeapRef<M>) {
        self.owner.into_iter().chain([self.list]).for_each(|watch| watch.release(heap));
    }
}

/// The latest subscriptions of one heap. It attaches to [`Probe::Subscriptions`].
#[derive(Debug)]
pub struct Journal(Mutex<JournalState>);

#[derive(Debug)]
struct JournalState {
    capacity: usize,
    by_serial: BTreeMap<Serial, Watched>,
    /// The `key` and serial of each record that neither closing nor disconnecting has ended.
    by_owner: BTreeSet<(usize, Serial)>,
    forgotten: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    /// A journal of `capacity` handlers at most.
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(JournalState {
            capacity,
            by_serial: BTreeMap::new(),
            by_owner: BTreeSet::new(),
            forgotten: 0,
        }))
    }

    /// The records, oldest first: all, or those of `id`.
    pub fn records<M: Mode>(&self, heap: &HeapRef<M>, id: Option<SubscriptionId>) -> Vec<Record> {
        let state = lock(&self.0);
        let records = state
            .by_serial
            .range(id.map_or(Serial::default()..Serial::MAX, |id| id.serials.range()));
        let records = records.map(|(_, watched)| watched.read(heap));
        records.filter(|record| id.is_none_or(|id| id == record.id)).collect()
    }

    /// How many records have made way for newer ones.
    pub fn forgotten(&self) -> u64 {
        lock(&self.0).forgotten
    }

    /// Gives its handles back to the heap, and keeps no more.
    pub fn close<M: Mode>(&self, heap: &HeapRef<M>) {
        let mut state = lock(&self.0);
        state.capacity = 0;
        state.trim(heap);
    }
}

impl JournalState {
    fn end_owner<M: Mode>(&mut self, heap: &HeapRef<M>, key: usize, ending: Ending) {
        let records = (key, Serial::default())..=(key, Serial::MAX);
        while let Some(&(_, serial)) = self.by_owner.range(records.clone()).next() {
            self.by_owner.remove(&(key, serial));
            // The record of an earlier object at this address has ended already.
            let watched = self.by_serial.get_mut(&serial).expect("both maps are trimmed together");
            watched.record.ending = watched.read(heap).ending.or(Some(ending));
        }
    }

    fn trim<M: Mode>(&mut self, heap: &HeapRef<M>) {
        while self.by_serial.len() > self.capacity
            && let Some((serial, oldest)) = self.by_serial.pop_first()
        {
            self.by_owner.remove(&(oldest.key, serial));
            oldest.release(heap);
            self.forgotten += 1;
        }
    }
}

#[inline]
pub(crate) fn is_logging(mc: &Mutation<'_, impl Mode>) -> bool {
    graph::is_on(mc, Probe::Subscriptions)
}

/// Logs a new subscription. The list is locked meanwhile, so that its end cannot be logged first.
#[cold]
#[inline(never)]
pub(crate) fn log_added<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: Array<'gc, A, M>,
    id: SubscriptionId,
) {
    let is_weak = list.retention(mc) != Retention::Strong;
    list.write(mc, |entries| {
        let items = entries.positions_of(id.serials).filter_map(|index| entries.get(index));
        for Item { key, value: entry } in items {
            let (handler, owner) = (entry.value, key.filter(|_| is_weak));
            let is_own_owner =
                owner.zip(target_of(&handler)).is_some_and(|(a, b)| Gc::ptr_eq(a, b));
            let record = Record {
                id,
                method: handler.method_name(),
                site: entry.site,
                is_weak: owner.is_some(),
                is_bare_closure: is_own_owner && handler.kind() == MethodKind::Closure,
                ending: None,
            };
            graph::for_each_attached(mc, |journal: &Journal| {
                let owner = owner.map(|owner| WeakHandle::until_unreachable(mc, owner));
                let list = WeakHandle::until_freed(mc, list.erase());
                let mut state = lock(&journal.0);
                let key = key.map_or(0, |owner| Gc::as_ptr(owner).addr());
                state.by_owner.insert((key, entry.serial));
                state.by_serial.insert(entry.serial, Watched { record, key, owner, list });
                state.trim(&mc.heap());
            });
        }
    });
}

/// Logs that the program has removed a subscription's entry, unless that had ended already.
#[cold]
pub(super) fn log_ended(mc: &Mutation<'_, impl Mode>, serial: Serial, ending: Ending) {
    if is_logging(mc) {
        graph::for_each_attached(mc, |journal: &Journal| {
            if let Some(watched) = lock(&journal.0).by_serial.get_mut(&serial) {
                watched.record.ending = watched.read(&mc.heap()).ending.or(Some(ending));
            }
        });
    }
}

/// Logs that the subscriptions of `owners` have ended.
pub(crate) fn note_owners_ended<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owners: &[Gc<'gc, Identity>],
    ending: Ending,
) {
    if is_logging(mc) {
        graph::for_each_attached(mc, |journal: &Journal| {
            let mut state = lock(&journal.0);
            for &owner in owners {
                state.end_owner(&mc.heap(), Gc::as_ptr(owner).addr(), ending);
            }
        });
    }
}

/// Hears of each object as it is closed, children included. It attaches to [`Probe::Closes`].
#[expect(missing_debug_implementations, reason = "it holds only code")]
pub struct CloseObserver<M: Mode>(pub Box<OnClosed<M>>);

/// Takes the object, and the place of the call that closed it.
pub type OnClosed<M> = dyn for<'gc> Fn(&Mutation<'gc, M>, Gc<'gc, Identity>, Site) + Send + Sync;

/// Tells the journals and observers that `owners` have just been closed.
pub(crate) fn note_closed<'gc, M: Mode>(
    mc: &Mutation<'gc, M>,
    owners: &[Gc<'gc, Identity>],
    site: Site,
) {
    note_owners_ended(mc, owners, Ending::Closed);
    if graph::is_on(mc, Probe::Closes) {
        graph::for_each_attached(mc, |observer: &CloseObserver<M>| {
            owners.iter().for_each(|&owner| observer.0(mc, owner, site));
        });
    }
}

/// Hears of each entry that is put in a table. It attaches to [`Probe::Subscriptions`].
#[expect(missing_debug_implementations, reason = "it holds only code")]
pub struct EntryObserver(pub Box<dyn Fn(usize, usize, Site) + Send + Sync>);

/// Gives the observers the addresses of a table's storage and of a key, and the caller's place.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn log_entry(mc: &Mutation<'_, impl Mode>, table: usize, key: usize) {
    let site = std::panic::Location::caller();
    graph::for_each_attached(mc, |observer: &EntryObserver| observer.0(table, key, site));
}

/// Raises that found one line's subscriptions with unreachable owners.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sighting {
    /// The compiler's name for the owner's type.
    pub owner_type: &'static str,
    /// The compiler's name for the handler.
    pub method: &'static str,
    /// Where it was subscribed.
    pub site: Site,
}

/// Counts deliveries to unreachable owners. It attaches to [`Probe::Deliveries`].
#[derive(Debug, Default)]
pub struct ZombieCounter(Mutex<ZombieCounts>);

#[derive(Debug, Default)]
struct ZombieCounts {
    epoch: u64,
    /// The types of the unreachable objects, by address.
    unreachable: FxHashMap<usize, &'static str>,
    sightings: FxHashMap<Sighting, u64>,
}

impl ZombieCounter {
    /// Sets which objects are unreachable, for as long as [`graph::epoch`] is `epoch`.
    pub fn set_unreachable(&self, epoch: u64, unreachable: FxHashMap<usize, &'static str>) {
        let mut state = lock(&self.0);
        (state.epoch, state.unreachable) = (epoch, unreachable);
    }

    /// What it has seen, and how often.
    pub fn sightings(&self) -> Vec<(Sighting, u64)> {
        lock(&self.0).sightings.iter().map(|(sighting, &count)| (sighting.clone(), count)).collect()
    }
}

/// Looks through the list before its delivery, so that the delivery's own loop has nothing to do.
#[cold]
#[inline(never)]
pub(crate) fn look_for_zombies<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    list: &LazyList<'gc, A, M>,
) {
    graph::for_each_attached(mc, |counter: &ZombieCounter| {
        let mut state = lock(&counter.0);
        if state.epoch != graph::epoch(mc) {
            return;
        }
        for (Item { key, value: entry }, _) in list.snapshot(mc) {
            let address = key.map(|owner| Gc::as_ptr(owner).addr());
            if let Some(&owner_type) = address.and_then(|address| state.unreachable.get(&address)) {
                let (method, site) = (entry.value.method_name(), entry.site);
                *state.sightings.entry(Sighting { owner_type, method, site }).or_default() += 1;
            }
        }
    });
}
