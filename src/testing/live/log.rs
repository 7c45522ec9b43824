//! Why a handler stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex};

use ephemeron_gc::internal::graph::{Attached, Probe, WeakHandle};
use ephemeron_gc::internal::{Identity, Serial};
use ephemeron_weak::Ending;
use ephemeron_weak::internal::{Observer, Subscribed, observe, serials};

use crate::testing::graph::SubscriptionInfo;
use crate::testing::graph::names::counted;
use crate::testing::lock;
use crate::{Gc, HeapRef, Local, Mode, Mutation, SubscriptionId};

/// Records where subscriptions were made and what ended them, until it is dropped.
///
/// It covers the subscriptions made after it started, and keeps nothing alive. `Display` lists them.
///
/// ```
/// use ephemeron::prelude::*;
/// use ephemeron::testing::{Ending, SubscriptionLog};
///
/// let heap = Heap::new();
/// let log = SubscriptionLog::start(&heap, 1000);
/// let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
/// let id = tick.with(|mc, tick| tick.listen(mc, mc.alloc("page"), |_, _, _| {}));
/// heap.collect();
/// assert_eq!(log.find(id).unwrap().ending(), Some(Ending::TargetCollected { collection: 1 }));
/// ```
#[derive(Debug)]
#[must_use = "dropping the log stops it"]
pub struct SubscriptionLog<M: Mode = Local> {
    journal: Arc<Journal>,
    attached: Attached<M>,
}

impl<M: Mode> SubscriptionLog<M> {
    /// Starts a log that keeps the latest `capacity` handlers to be subscribed.
    pub fn start(heap: &impl AsRef<HeapRef<M>>, capacity: usize) -> Self {
        let records = Records { capacity, ..Records::default() };
        let journal = Arc::new(Journal(Mutex::new(records)));
        let attached = observe(heap.as_ref(), Probe::Subscriptions, journal.clone());
        Self { journal, attached }
    }

    /// The record of a subscription, if the log has it. Of a multicast delegate's handlers, it is
    /// the first that has ended, or else the first.
    pub fn find(&self, id: SubscriptionId) -> Option<SubscriptionInfo> {
        let records = lock(&self.journal.0);
        let found = records.by_serial.range(serials(id)).map(|(_, record)| record);
        let found = found.filter(|record| record.id == id);
        found.map(|record| record.read(self.attached.heap())).min_by_key(|it| it.ending().is_none())
    }

    /// A record for each handler, oldest first.
    pub fn records(&self) -> Vec<SubscriptionInfo> {
        let records = lock(&self.journal.0);
        records.by_serial.values().map(|record| record.read(self.attached.heap())).collect()
    }
}

impl<M: Mode> Drop for SubscriptionLog<M> {
    fn drop(&mut self) {
        // Another thread may be about to add a record, so the log has to refuse that too.
        let mut records = lock(&self.journal.0);
        records.capacity = 0;
        records.trim(self.attached.heap());
    }
}

impl<M: Mode> fmt::Display for SubscriptionLog<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = self.records();
        write!(f, "{}", counted(records.len(), "subscription"))?;
        let forgotten = lock(&self.journal.0).forgotten;
        if forgotten > 0 {
            write!(f, ", after {forgotten} forgotten")?;
        }
        records.iter().try_for_each(|record| write!(f, "\n{record}"))
    }
}

#[derive(Debug)]
struct Journal(Mutex<Records>);

#[derive(Debug, Default)]
struct Records {
    capacity: usize,
    by_serial: BTreeMap<Serial, Record>,
    /// The owner's address and the serial of each record whose owner has not ended it.
    by_owner: BTreeSet<(usize, Serial)>,
    /// How many records have made way for newer ones.
    forgotten: u64,
}

/// The collector ends subscriptions without telling anyone, so a record watches both of its ends.
#[derive(Debug)]
struct Record {
    id: SubscriptionId,
    info: SubscriptionInfo,
    /// Zero if it has no owner.
    owner_address: usize,
    owner: Option<WeakHandle>,
    list: WeakHandle,
}

impl Record {
    fn ending<M: Mode>(&self, heap: &HeapRef<M>) -> Option<Ending> {
        let owner = self.owner.as_ref().and_then(|owner| owner.cleared_in(heap));
        self.info.ending().or(match (owner, self.list.cleared_in(heap)) {
            (Some(collection), list) if list.is_none_or(|later| collection < later) => {
                Some(Ending::TargetCollected { collection })
            }
            (_, list) => list.map(|collection| Ending::SourceCollected { collection }),
        })
    }

    fn read<M: Mode>(&self, heap: &HeapRef<M>) -> SubscriptionInfo {
        let mut info = self.info.clone();
        info.set_ending(self.ending(heap));
        info
    }
}

impl Records {
    fn trim<M: Mode>(&mut self, heap: &HeapRef<M>) {
        while self.by_serial.len() > self.capacity
            && let Some((serial, oldest)) = self.by_serial.pop_first()
        {
            self.by_owner.remove(&(oldest.owner_address, serial));
            oldest.owner.into_iter().chain([oldest.list]).for_each(|handle| handle.release(heap));
            self.forgotten += 1;
        }
    }
}

impl<M: Mode> Observer<M> for Journal {
    fn subscribed<'gc>(&self, mc: &Mutation<'gc, M>, handler: Subscribed<'gc>) {
        let weak_owner = handler.owner.filter(|_| handler.is_weak);
        let record = Record {
            id: handler.id,
            info: SubscriptionInfo::logged(&handler),
            owner_address: handler.owner.map_or(0, |owner| Gc::as_ptr(owner).addr()),
            owner: weak_owner.map(|owner| WeakHandle::until_unreachable(mc, owner)),
            list: WeakHandle::until_freed(mc, handler.list),
        };
        let mut records = lock(&self.0);
        records.by_owner.insert((record.owner_address, handler.serial));
        records.by_serial.insert(handler.serial, record);
        records.trim(&mc.heap());
    }

    fn ended(&self, mc: &Mutation<'_, M>, serial: Serial, ending: Ending) {
        if let Some(record) = lock(&self.0).by_serial.get_mut(&serial) {
            record.info.set_ending(record.ending(&mc.heap()).or(Some(ending)));
        }
    }

    fn owner_ended<'gc>(&self, mc: &Mutation<'gc, M>, owner: Gc<'gc, Identity>, ending: Ending) {
        let Records { by_owner, by_serial, .. } = &mut *lock(&self.0);
        let address = Gc::as_ptr(owner).addr();
        let all = (address, Serial::default())..=(address, Serial::MAX);
        while let Some(&(_, serial)) = by_owner.range(all.clone()).next() {
            by_owner.remove(&(address, serial));
            // The record of an earlier object at this address has ended already.
            let record = by_serial.get_mut(&serial).expect("both maps are trimmed together");
            record.info.set_ending(record.ending(&mc.heap()).or(Some(ending)));
        }
    }
}
