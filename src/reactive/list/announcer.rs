//! The change event of a view.
//!
//! Its announcer is an effect that reads the view, works out how that differs from what the listeners
//! know, and tells them. A view with no listeners never describes its changes.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;

use ephemeron_gc::internal::{FirstPanic, Serial, deliver, detached};
use ephemeron_weak::internal::{Raise, SubscriberLists, Subscribers};

use super::ListView;
use super::observable::{ALLOWANCE, ALLOWANCE_PER_ITEM, ListChange};
use super::stage::Announced;
use crate::reactive::graph::{self, Node};
use crate::reactive::value::announcer::{self, News, Slot};
use crate::{Gc, GcRefCell, ListenerList, Local, Mutation, Subscribe, SubscriptionId, Trace};

/// The event of a [`ListView`]. Listen through [`Subscribe`].
///
/// It is raised when effects run. A listener hears every change made after it subscribed, in order,
/// even if another listener panics. It keeps the view up to date while its owner and one of the lists
/// or properties behind the view are alive, and keeps none of those alive.
pub struct ListChanged<'gc, T: 'gc>(pub(super) ListView<'gc, T>);

/// The changes that a view's listeners have yet to hear.
#[derive(Trace)]
#[trace(role = Storage("{listeners}"))]
pub(super) struct Queue<'gc, T> {
    view: ListView<'gc, T>,
    #[trace(flatten)]
    announced: Gc<'gc, Announced<'gc, T>>,
    /// The changes of each update, and the first subscription that is too new to hear them.
    updates: GcRefCell<'gc, VecDeque<(Vec<ListChange<T>>, Serial)>>,
    /// How many changes of the update that is being announced come after the present one.
    rest: Cell<usize>,
    /// How many more changes the listeners may cause by answering each other.
    allowance: Cell<usize>,
}

impl<'gc, T: Trace<'gc> + Clone> Queue<'gc, T> {
    /// Queues what has happened to the view, which is up to date.
    fn catch_up(&self, mc: &Mutation<'gc>) {
        let changes = self.announced.catch_up(mc, self.view);
        if !changes.is_empty() {
            self.updates.borrow_mut(mc).push_back((changes, Serial::next(mc)));
        }
    }

    fn is_empty(&self) -> bool {
        self.rest.get() == 0 && self.updates.borrow().is_empty()
    }

    /// The graph refuses a loop after so many rounds. But each round can be many times as large as the
    /// one before, so the changes are counted too. Those that are refused stay in the queue.
    fn refuse_if_endless(&self, mc: &Mutation<'gc>) {
        let size = |change: &ListChange<T>| change.added().len().max(1);
        if graph::is_in_a_loop(mc) {
            let spent = self.updates.borrow().iter().flat_map(|update| &update.0).map(size).sum();
            let left = self.allowance.get().checked_sub(spent);
            self.allowance.set(left.unwrap_or(0));
            assert!(
                left.is_some(),
                "the listeners of a list view keep changing it in answer to each other's changes: a \
                 listener should change the list only when it is not yet as it should be"
            );
        } else {
            self.allowance.set(ALLOWANCE + self.view.rows().len() * ALLOWANCE_PER_ITEM);
        }
    }

    /// What listeners cause meanwhile waits for the next run, so the graph can tell if it never ends.
    fn tell(&self, mc: &Mutation<'gc>, listeners: &ListenerList<'gc, ListChange<T>>) {
        let (count, mut panic) = (self.updates.borrow().len(), FirstPanic::default());
        for _ in 0..count {
            let Some((changes, horizon)) = self.updates.borrow_mut(mc).pop_front() else { break };
            for (change, rest) in changes.iter().zip((0..changes.len()).rev()) {
                self.rest.set(rest);
                Raise::begin(mc, listeners).split_at(horizon).0.call_catching(change, &mut panic);
            }
            panic.catch(|| drop(changes));
        }
        panic.resume();
    }
}

impl<'gc, T: Trace<'gc> + Clone> News<'gc> for Gc<'gc, Queue<'gc, T>> {
    type Change = ListChange<T>;

    fn subject(&self) -> Node<'gc> {
        self.view.rows().node()
    }

    fn slot(&self, _: &Mutation<'gc>) -> &Slot<'gc, ListChange<T>> {
        &self.view.0.announcer
    }

    fn announce(&self, mc: &Mutation<'gc>, listeners: &ListenerList<'gc, ListChange<T>>) {
        self.view.rows().read(mc);
        detached(mc, || {
            self.catch_up(mc);
            self.refuse_if_endless(mc);
            deliver(mc, None, || self.tell(mc, listeners));
        });
    }

    fn before_subscribing(&self, mc: &Mutation<'gc>) -> bool {
        self.catch_up(mc);
        !self.updates.borrow().is_empty()
    }
}

impl<'gc, T: Trace<'gc> + Clone> ListChanged<'gc, T> {
    #[track_caller]
    pub(super) fn is_behind(self, mc: &Mutation<'gc>) -> bool {
        let view = self.0;
        let queue = view.0.announcer.get().and(view.0.queue.get());
        queue.and_then(|queue| queue.upgrade(mc)).is_some_and(|queue| {
            // In the middle of a long update, that is enough to know.
            queue.rest.get() > 0 || {
                graph::refresh(mc, view.rows().node());
                queue.catch_up(mc);
                !queue.is_empty()
            }
        })
    }
}

impl<'gc, T: Trace<'gc> + Clone> SubscriberLists<'gc, ListChange<T>, Local>
    for ListChanged<'gc, T>
{
    fn weak(&self, mc: &Mutation<'gc>) -> Option<Subscribers<'gc, ListChange<T>, Local>> {
        announcer::listeners(mc, &self.0.0.announcer)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc>,
        add: impl FnOnce(Subscribers<'gc, ListChange<T>, Local>) -> SubscriptionId,
    ) -> SubscriptionId {
        let view = self.0;
        let news = || {
            let (announced, (updates, rest, allowance)) =
                (Announced::new(mc, view), Default::default());
            let queue = mc.alloc(Queue { view, announced, updates, rest, allowance });
            view.0.queue.set(mc, Some(mc.downgrade_long(queue)));
            queue
        };
        announcer::subscribe(mc, view.rows().node(), &view.0.announcer, news, add)
    }
}

impl<'gc, T: Trace<'gc> + Clone> Subscribe<'gc, ListChange<T>, Local> for ListChanged<'gc, T> {}

impl<T> Clone for ListChanged<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ListChanged<'_, T> {}

impl<T> fmt::Debug for ListChanged<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListChanged").finish_non_exhaustive()
    }
}
