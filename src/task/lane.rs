//! The order of one async handler's runs, when they may not overlap.
//!
//! Each run holds a numbered ticket from its raise until its future has been dropped, and only the
//! lowest ticket may be polled. A run that ends wakes the next and never polls it, so a long queue
//! needs no stack.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};

use ephemeron_gc::internal::sync::{self, Mutex};

#[derive(Clone, Default)]
pub(super) struct Lane(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    issued: u64,
    tickets: BTreeMap<u64, Option<Waker>>,
    is_closed: bool,
}

pub(super) struct Ticket {
    lane: Lane,
    number: u64,
}

impl Lane {
    pub(super) fn ticket(&self) -> Ticket {
        let mut queue = sync::lock(&self.0);
        queue.issued += 1;
        let number = queue.issued;
        queue.tickets.insert(number, None);
        Ticket { lane: self.clone(), number }
    }
}

impl Ticket {
    /// Waits for the earlier tickets to be dropped, and says whether the lane is still open.
    pub(super) fn poll_turn(&self, waker: &Waker) -> Poll<bool> {
        let waker = waker.clone();
        let mut queue = sync::lock(&self.lane.0);
        if queue.tickets.first_key_value().is_some_and(|(&first, _)| first == self.number) {
            return Poll::Ready(!queue.is_closed);
        }
        let _replaced = queue.tickets.insert(self.number, Some(waker));
        drop(queue);
        Poll::Pending
    }

    /// An owner's runs are cancelled one by one. This keeps another thread from starting a later
    /// one in between.
    pub(super) fn close_lane(&self) {
        sync::lock(&self.lane.0).is_closed = true;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queue = sync::lock(&self.lane.0);
        let _own = queue.tickets.remove(&self.number);
        let next = queue.tickets.values_mut().next().and_then(Option::take);
        drop(queue);
        next.into_iter().for_each(Waker::wake);
    }
}
