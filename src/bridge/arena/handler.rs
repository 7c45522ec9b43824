//! The arena's side of one subscription.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Wake};

use gc_arena::collect::DynCollect;
use gc_arena::{Collect, Gc, GcWeak, Mutation, Static};

use crate::SubscriptionId;
use crate::bridge::mailbox::Mailbox;

pub(super) enum Outcome {
    Called,
    /// The source or the target is gone.
    Ended,
}

pub(super) trait Handler<'vm>: DynCollect<'vm> {
    /// Acts on one [`Notice`].
    fn deliver(&self, vm: &'vm Mutation<'vm>) -> Option<Outcome>;
}

#[derive(Collect)]
#[collect(no_drop, bound = "where C: Collect<'vm>")]
pub(super) struct Closure<'vm, T: ?Sized + 'vm, C, V: 'static, F: 'static> {
    pub(super) target: GcWeak<'vm, T>,
    pub(super) captures: C,
    pub(super) mailbox: Static<Mailbox<V>>,
    pub(super) body: Static<F>,
}

impl<'vm, T: ?Sized, C: Collect<'vm>, V, F> Handler<'vm> for Closure<'vm, T, C, V, F>
where
    F: Fn(Gc<'vm, T>, &C, &'vm Mutation<'vm>, &V),
{
    fn deliver(&self, vm: &'vm Mutation<'vm>) -> Option<Outcome> {
        let Poll::Ready(args) = self.mailbox.poll(None) else { return None };
        let Some((target, args)) = self.target.upgrade(vm).zip(args) else {
            return Some(Outcome::Ended);
        };
        (self.body.0)(target, &self.captures, vm, &args);
        Some(Outcome::Called)
    }
}

/// Which subscriptions have news, in the order in which it came, from any thread.
#[derive(Clone, Default)]
pub(super) struct Inbox(Arc<Mutex<VecDeque<SubscriptionId>>>);

impl Inbox {
    pub(super) fn lock(&self) -> MutexGuard<'_, VecDeque<SubscriptionId>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells the inbox that a subscription has one more argument waiting, or has lost its source.
pub(super) struct Notice(pub(super) Inbox, pub(super) SubscriptionId);

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        self.0.lock().push_back(self.1);
    }
}
