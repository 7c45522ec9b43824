//! Announcing a list's changes in order.
//!
//! A change is made at once, but handlers cannot be told of it while they are being told of an
//! earlier one: those later in line would hear the two in reverse. So one call at a time has the
//! *turn*. A change made during a turn, by a handler or by another thread, is queued, and the turn
//! ends only when the queue is empty. Both are decided under one lock, so no change is left behind.
//!
//! A handler that subscribes while changes are queued has seen their result, and must not hear
//! them. Subscriptions are numbered in order, so each change carries its *horizon*: the first number
//! that had not been given out when it was made.
//!
//! Handlers that answer every change with another would keep a turn going for ever. A change has a
//! *depth*: 0 if it came from outside, and one more than the change that its maker was hearing. Depth
//! 1 always ends. Deeper changes draw on an allowance that grows with the list, so that a handler
//! can trim a long list an item at a time.

use std::collections::VecDeque;
use std::mem::take;
use std::panic::resume_unwind;

use crate::{GcRefCell, GcRefMut, MAX_DELIVERY_DEPTH, Mode, Mutation, Trace};
use ephemeron_gc::internal::sync::thread_token;
use ephemeron_gc::internal::{Callee, FirstPanic, Serial};
use ephemeron_weak::internal::for_each_handler;

use super::ListChange;
use crate::Event;
use crate::task::{self, Waiters};

/// The items that deep changes may touch in one turn, and how many more for each in the list.
pub(crate) const ALLOWANCE: usize = 1 << 17;
pub(crate) const ALLOWANCE_PER_ITEM: usize = 4;

const ENDLESS: &str = "the handlers of an `ObservableList` keep changing it in answer to each \
    other's changes: a handler should change the list only when it is not yet as it should be";

#[derive(Trace)]
pub(super) struct Outbox<'gc, T, M: Mode> {
    #[trace(flatten)]
    queue: GcRefCell<'gc, Queue<T>, M>,
    pub(super) changed: Event<'gc, ListChange<T>, M>,
}

#[derive(Trace)]
struct Queue<T> {
    queued: VecDeque<Queued<T>>,
    /// The thread that has the turn, and the depth of what it is announcing.
    turn: Option<(usize, u8)>,
    feedback: Feedback,
}

#[derive(Trace)]
struct Queued<T> {
    stamped: Stamped<T>,
    depth: u8,
    /// Whether its maker is gathering its handlers.
    is_awaited: bool,
}

/// A change, and who may hear it.
#[derive(Trace)]
pub(super) struct Stamped<T> {
    change: ListChange<T>,
    horizon: Serial,
}

/// What handlers have done since the last change from outside.
#[derive(Trace, Default)]
struct Feedback {
    longest: usize,
    deep_changes: usize,
    deep_items: usize,
    was_refused: bool,
}

/// The right to queue changes.
pub(super) struct Posting<'a, 'gc, T: 'gc, M: Mode> {
    outbox: &'a Outbox<'gc, T, M>,
    mc: &'a Mutation<'gc, M>,
    queue: GcRefMut<'a, Queue<T>, M>,
    depth: u8,
    /// The usual change, with none before it, never enters the queue, and is not moved again.
    first: &'a mut Option<Stamped<T>>,
    has_posted: bool,
}

/// What a call has to announce: nothing, if another has the turn.
pub(super) struct Turn<'a, 'gc, T: 'gc, M: Mode> {
    first: &'a mut Option<Stamped<T>>,
    held: Option<HeldTurn<'a, 'gc, T, M>>,
}

/// Gives up the turn if an item's destructor panics. What is queued waits for the next change.
struct HeldTurn<'a, 'gc, T: 'gc, M: Mode> {
    outbox: &'a Outbox<'gc, T, M>,
    mc: &'a Mutation<'gc, M>,
}

impl<T> Stamped<T> {
    #[inline]
    fn now(mc: &Mutation<'_, impl Mode>, change: ListChange<T>) -> Self {
        Self { change, horizon: Serial::next(mc) }
    }

    /// Calls the handler numbered `serial`, if it was subscribed when the change was made.
    #[inline]
    fn tell<'gc, M: Mode>(
        &self,
        mc: &Mutation<'gc, M>,
        serial: Serial,
        handler: Callee<'gc, ListChange<T>, (), M>,
        panic: &mut FirstPanic,
    ) {
        if serial < self.horizon {
            panic.catch(|| handler.call(mc, &self.change));
        }
    }
}

impl<'gc, T, M: Mode> Outbox<'gc, T, M> {
    pub(super) fn new() -> Self {
        let (queued, feedback) = (VecDeque::new(), Feedback::default());
        let queue = Queue { queued, turn: None, feedback };
        Self { queue: queue.into(), changed: Event::new() }
    }

    /// Comes before the change, which it may refuse. `first` is an empty place for it.
    #[inline]
    pub(super) fn begin<'a>(
        &'a self,
        mc: &'a Mutation<'gc, M>,
        first: &'a mut Option<Stamped<T>>,
    ) -> Posting<'a, 'gc, T, M> {
        let mut queue = self.queue.borrow_mut(mc);
        let depth = match queue.turn {
            Some((thread, depth)) if thread == thread_token() => depth.saturating_add(1),
            _ => 0,
        };
        if depth > 1 {
            queue.feedback.refuse_if_endless();
        }
        Posting { outbox: self, mc, queue, depth, first, has_posted: false }
    }
}

impl<'a, 'gc, T, M: Mode> Posting<'a, 'gc, T, M> {
    /// Queues `change`, after which the list has `len` items.
    #[inline]
    pub(super) fn post(&mut self, change: ListChange<T>, len: usize) {
        let (queue, stamped) = (&mut *self.queue, Stamped::now(self.mc, change));
        queue.feedback.count(&stamped.change, self.depth, len);
        if self.has_posted || queue.turn.is_some() || !queue.queued.is_empty() {
            let is_awaited = queue.turn.is_some() && task::wait_for_announcer(self.mc, self.outbox);
            queue.queued.push_back(Queued { stamped, depth: self.depth, is_awaited });
        } else {
            *self.first = Some(stamped);
        }
        self.has_posted = true;
    }

    /// Takes the turn if it is free. `None` means that nothing changed.
    #[inline]
    pub(super) fn finish(self) -> Option<Turn<'a, 'gc, T, M>> {
        let Self { outbox, mc, mut queue, first, has_posted, .. } = self;
        has_posted.then(|| {
            let held = queue.turn.is_none().then(|| {
                queue.turn = Some((thread_token(), 0));
                HeldTurn { outbox, mc }
            });
            Turn { first, held }
        })
    }
}

impl<T, M: Mode> Turn<'_, '_, T, M> {
    #[inline]
    pub(super) fn announce(self, panic: &mut FirstPanic) {
        let Some(held) = self.held else { return };
        let mut tell_all = |stamped: &Stamped<T>| {
            let tell = |serial, handler| stamped.tell(held.mc, serial, handler, panic);
            for_each_handler(held.mc, &held.outbox.changed, tell);
        };
        if let Some(first) = self.first {
            tell_all(first);
        }
        *self.first = None;
        while let Some(Queued { stamped, is_awaited, .. }) = held.next() {
            if is_awaited {
                Waiters::take(held.mc, held.outbox, 1).gather(held.mc, &mut || tell_all(&stamped));
            } else {
                tell_all(&stamped);
            }
        }
        std::mem::forget(held);
    }
}

impl<T, M: Mode> HeldTurn<'_, '_, T, M> {
    /// The next change. If there is none, the turn has ended.
    #[inline(always)]
    fn next(&self) -> Option<Queued<T>> {
        /// The capacity that the queue keeps after a burst.
        const KEPT: usize = 16;
        let mut queue = self.outbox.queue.borrow_mut(self.mc);
        let Some(next) = queue.queued.pop_front() else {
            queue.turn = None;
            return None;
        };
        queue.turn = Some((thread_token(), next.depth));
        if queue.queued.is_empty() {
            queue.queued.shrink_to(KEPT);
        }
        Some(next)
    }
}

impl<T, M: Mode> Drop for HeldTurn<'_, '_, T, M> {
    fn drop(&mut self) {
        let mut queue = self.outbox.queue.borrow_mut(self.mc);
        queue.turn = None;
        let awaited = queue.queued.iter_mut().map(|it| usize::from(take(&mut it.is_awaited))).sum();
        let _released = (awaited > 0).then(|| Waiters::take(self.mc, self.outbox, awaited));
        drop(queue);
    }
}

impl Feedback {
    #[inline]
    fn count<T>(&mut self, change: &ListChange<T>, depth: u8, len: usize) {
        match depth {
            0 => *self = Self { longest: len, ..Self::default() },
            1 => self.longest = self.longest.max(len),
            _ => {
                let span = change.span();
                let items = match change {
                    ListChange::Moved { .. } => 1,
                    _ => span.added.max(span.removed),
                };
                self.deep_changes += 1;
                self.deep_items = self.deep_items.saturating_add(items);
            }
        }
    }

    fn refuse_if_endless(&mut self) {
        let allowance = self.longest.saturating_mul(ALLOWANCE_PER_ITEM).saturating_add(ALLOWANCE);
        // A few changes are not endless, however large.
        if self.deep_items > allowance && self.deep_changes > MAX_DELIVERY_DEPTH as usize {
            assert!(std::mem::replace(&mut self.was_refused, true), "{ENDLESS}");
            // The queue may be long, and the message has been printed once.
            resume_unwind(Box::new(ENDLESS));
        }
    }
}
