//! Why a handler stopped.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use ephemeron_gc::internal::graph::{self, Attached, Probe};
use ephemeron_weak::Ending;
use ephemeron_weak::internal::{Journal, Record};

use super::names::{self, Plain, counted};
use crate::{HeapRef, Local, Mode, SubscriptionId};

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
        let journal = Arc::new(Journal::new(capacity));
        Self {
            attached: graph::attach(heap.as_ref(), Probe::Subscriptions, journal.clone()),
            journal,
        }
    }

    /// The record of a subscription, if the log has it. Of a multicast delegate's handlers, it is
    /// the first that has ended, or else the first.
    pub fn find(&self, id: SubscriptionId) -> Option<SubscriptionRecord> {
        self.read(Some(id)).min_by_key(|record| record.ending().is_none())
    }

    /// A record for each handler, oldest first.
    pub fn records(&self) -> Vec<SubscriptionRecord> {
        self.read(None).collect()
    }

    /// How many records have made way for newer ones.
    pub fn forgotten(&self) -> u64 {
        self.journal.forgotten()
    }

    fn read(&self, id: Option<SubscriptionId>) -> impl Iterator<Item = SubscriptionRecord> {
        let records = self.journal.records(self.attached.heap(), id).into_iter();
        records.map(|record| SubscriptionRecord { handler: names::handler(record.method), record })
    }
}

impl<M: Mode> Drop for SubscriptionLog<M> {
    fn drop(&mut self) {
        self.journal.close(self.attached.heap());
    }
}

impl<M: Mode> fmt::Display for SubscriptionLog<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = self.records();
        write!(f, "{}", counted(records.len(), "subscription"))?;
        if self.forgotten() > 0 {
            write!(f, ", after {} forgotten", self.forgotten())?;
        }
        records.iter().try_for_each(|record| write!(f, "\n{record}"))
    }
}

/// What a [`SubscriptionLog`] knew of one handler when it was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionRecord {
    record: Record,
    handler: String,
}

impl SubscriptionRecord {
    /// The subscription.
    pub fn id(&self) -> SubscriptionId {
        self.record.id
    }

    /// The handler, such as `Panel::on_theme`.
    pub fn handler(&self) -> &str {
        &self.handler
    }

    /// Where it was subscribed.
    pub fn location(&self) -> &'static Location<'static> {
        self.record.site
    }

    /// Whether it ends with its owner.
    pub fn is_weak(&self) -> bool {
        self.record.is_weak
    }

    /// What ended it, or `None` if it is still subscribed. If one collection took both its target
    /// and its source, that is [`Ending::SourceCollected`].
    pub fn ending(&self) -> Option<Ending> {
        self.record.ending
    }

    /// Whether it was a closure, subscribed weakly with no owner, that was collected while its
    /// event lived. That is nearly always a mistake.
    pub fn died_unowned(&self) -> bool {
        self.record.is_bare_closure && matches!(self.ending(), Some(Ending::TargetCollected { .. }))
    }
}

impl fmt::Display for SubscriptionRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.is_weak() { "weakly" } else { "strongly" };
        let at = names::line(self.location());
        write!(f, "{}, subscribed {how} at {}: ", Plain(&self.handler), Plain(&at))?;
        match self.ending() {
            None => f.write_str("still subscribed"),
            Some(Ending::Removed) => f.write_str("removed"),
            Some(Ending::GuardDropped) => f.write_str("its Subscription guard was dropped"),
            Some(Ending::Disconnected) => f.write_str("its owner was disconnected"),
            Some(Ending::Closed) => f.write_str("its owner was closed"),
            Some(Ending::TargetCollected { collection }) if self.died_unowned() => write!(
                f,
                "nothing owned the closure, so it died in collection {collection}\nhelp: tie it \
                 to an owner with `listen` or `add_while`",
            ),
            Some(Ending::TargetCollected { collection }) => {
                write!(f, "its target died in collection {collection}")
            }
            Some(Ending::SourceCollected { collection }) => {
                write!(f, "its source died in collection {collection}")
            }
            Some(other) => write!(f, "{other:?}"),
        }
    }
}
