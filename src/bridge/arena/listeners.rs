//! Subscribing an arena's objects, and delivering to them.

use std::fmt;
use std::sync::Arc;

use gc_arena::{Collect, Gc, GcWeak, Mutation, Static, unsize};

use super::handler::{Closure, Handler, Inbox, Notice, Outcome};
use super::table::{Table, address};
use crate::bridge::RaiseStream;
use crate::bridge::mailbox::{Backlog, Mailbox};
use crate::bridge::raises::Unowned;
use crate::{Fits, Mode, Subscribe, SubscriptionId};

/// The subscriptions of one arena's objects, to events of any heap. Keep it in the arena's root.
///
/// A subscription keeps neither its source nor its target alive, and ends with either, or with the
/// arena. Copies share their subscriptions. See the [module](super) for an example.
#[derive(Clone, Copy, Collect)]
#[collect(no_drop)]
pub struct ArenaListeners<'vm> {
    pub(super) table: Table<'vm>,
    inbox: Gc<'vm, Inbox>,
}

impl<'vm> ArenaListeners<'vm> {
    /// A set with no subscriptions.
    pub fn new(vm: &Mutation<'vm>) -> Self {
        Self { table: Table::new(vm), inbox: Gc::new_static(vm, Inbox::default()) }
    }

    /// Has [`pump`](Self::pump) call `handler` with `target` and a copy of each raise's argument,
    /// for as long as `target` lives.
    #[track_caller]
    pub fn listen<'gc, T: ?Sized, A, M: Mode>(
        self,
        vm: &Mutation<'vm>,
        mc: &crate::Mutation<'gc, M>,
        event: &impl Subscribe<'gc, A, M>,
        target: Gc<'vm, T>,
        handler: impl Fn(Gc<'vm, T>, &'vm Mutation<'vm>, &A::Owned) + 'static,
    ) -> SubscriptionId
    where
        A: ToOwned<Owned: Fits<M> + 'static> + ?Sized + 'gc,
    {
        self.listen_with(vm, mc, event, target, (), move |target, (), vm, args| {
            handler(target, vm, args);
        })
    }

    /// Like [`listen`](Self::listen), for a handler that needs other objects of the arena, such as
    /// a script's closure. `captures` live exactly as long as `target`, and may point to it.
    #[track_caller]
    pub fn listen_with<'gc, T: ?Sized, C: Collect<'vm> + 'vm, A, M: Mode>(
        self,
        vm: &Mutation<'vm>,
        mc: &crate::Mutation<'gc, M>,
        event: &impl Subscribe<'gc, A, M>,
        target: Gc<'vm, T>,
        captures: C,
        handler: impl Fn(Gc<'vm, T>, &C, &'vm Mutation<'vm>, &A::Owned) + 'static,
    ) -> SubscriptionId
    where
        A: ToOwned<Owned: Fits<M> + 'static> + ?Sized + 'gc,
    {
        self.table.tidy(vm);
        let mailbox = Mailbox::open_owned(mc, Backlog::Newest(usize::MAX));
        let RaiseStream { mailbox, subscription, .. } =
            RaiseStream::subscribe(mc, event, Unowned::of(mc), mailbox);
        let (id, target) = (subscription.id(), Gc::downgrade(target));
        mailbox.watch(&Arc::new(Notice(Inbox::clone(&self.inbox), id)).into());

        let closure = Closure { target, captures, mailbox: Static(mailbox), body: Static(handler) };
        let closure = unsize!(Gc::new(vm, closure) => dyn Handler<'vm> + 'vm);
        self.table.insert(vm, id, GcWeak::erase(target), closure, Box::new(subscription));
        id
    }

    /// Delivers the raises that are queued now, in order, and returns the number of calls made.
    ///
    /// Handlers may subscribe, unsubscribe and raise. What they raise waits for the next pump, and
    /// so does the rest of the queue if one panics.
    pub fn pump(self, vm: &'vm Mutation<'vm>) -> usize {
        self.table.tidy(vm);
        let (queued, mut calls) = (self.pending(), 0);
        for _ in 0..queued {
            let Some(id) = self.inbox.lock().pop_front() else { break };
            match self.table.handler(vm, id).and_then(|handler| handler.deliver(vm)) {
                Some(Outcome::Called) => calls += 1,
                Some(Outcome::Ended) => drop(self.table.remove(vm, id)),
                None => {}
            }
        }
        let mut inbox = self.inbox.lock();
        let room = 2 * inbox.len().max(32);
        inbox.shrink_to(room);
        calls
    }

    /// How much waits for [`pump`](Self::pump): one for each delivery and each source that has died.
    pub fn pending(self) -> usize {
        self.inbox.lock().len()
    }

    /// Ends a subscription at once, for raises that are queued too. Says whether it was there.
    pub fn unsubscribe(self, vm: &Mutation<'vm>, id: SubscriptionId) -> bool {
        self.table.remove(vm, id).is_some()
    }

    /// Like [`unsubscribe`](Self::unsubscribe), for every subscription of `target`. Returns their
    /// number.
    pub fn disconnect<T: ?Sized>(self, vm: &Mutation<'vm>, target: Gc<'vm, T>) -> usize {
        let ids = self.table.ids_of(address(Gc::downgrade(target)));
        ids.into_iter().filter(|&id| self.unsubscribe(vm, id)).count()
    }

    /// The number of subscriptions. One whose source has died counts until the next pump.
    pub fn len(self) -> usize {
        self.table.len()
    }

    /// Whether there are no subscriptions.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

impl fmt::Debug for ArenaListeners<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArenaListeners")
            .field("len", &self.len())
            .field("pending", &self.pending())
            .finish()
    }
}
