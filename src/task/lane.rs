//! The order of one async handler's runs, when they may not overlap.
//!
//! Each run holds a numbered ticket from its raise until its future has been dropped, and only the
//! lowest ticket may be polled. A run that ends wakes the next and never polls it, so a long queue
//! needs no stack.
//!
//! A task's lock may be held while its lane's is taken, and never the other way round.

use std::collections::VecDeque;
use std::task::Poll;

use super::TaskMode;
use super::state::TaskCell;

#[derive(Clone)]
pub(super) struct Lane<M: TaskMode>(M::Locked<Queue<M>>);

struct Queue<M: TaskMode> {
    /// The number of the ticket at the front.
    first: u64,
    /// A run that has ended out of order leaves a `None`, but never at the front.
    runs: VecDeque<Option<TaskCell<M>>>,
    is_closed: bool,
}

pub(super) struct Ticket<M: TaskMode> {
    lane: Lane<M>,
    number: u64,
}

impl<M: TaskMode> Lane<M> {
    pub(super) fn new() -> Self {
        Self(M::locked(Queue { first: 0, runs: VecDeque::new(), is_closed: false }))
    }

    /// Gives `run` a ticket, and returns the run that was last until now.
    pub(super) fn join(&self, run: &TaskCell<M>) -> Option<TaskCell<M>> {
        let mut state = run.lock();
        let mut queue = M::lock(&self.0);
        let number = queue.first + queue.runs.len() as u64;
        state.ticket = Some(Ticket { lane: self.clone(), number });
        let last = queue.runs.back().cloned().flatten();
        queue.runs.push_back(Some(run.clone()));
        last
    }
}

impl<M: TaskMode> Ticket<M> {
    /// Once the earlier runs have ended, whether the lane is still open.
    pub(super) fn turn(&self) -> Poll<bool> {
        let queue = M::lock(&self.lane.0);
        if queue.first == self.number { Poll::Ready(!queue.is_closed) } else { Poll::Pending }
    }

    /// The run that is under way, unless that is this one.
    pub(super) fn run_ahead(&self) -> Option<TaskCell<M>> {
        let queue = M::lock(&self.lane.0);
        queue.runs.front().filter(|_| queue.first != self.number)?.clone()
    }

    /// Gives the ticket up, and wakes the run whose turn has come.
    ///
    /// An owner's runs are cancelled one by one. `closes_lane` keeps another thread from starting a
    /// later one in between.
    pub(super) fn leave(self, closes_lane: bool) {
        /// The runs that an empty lane keeps room for.
        const SPARE: usize = 128;
        let mut queue = M::lock(&self.lane.0);
        queue.is_closed |= closes_lane;
        let place = (self.number - queue.first) as usize;
        let _own = queue.runs[place].take();
        while let Some(None) = queue.runs.front() {
            queue.runs.pop_front();
            queue.first += 1;
        }
        if queue.runs.is_empty() {
            queue.runs.shrink_to(SPARE);
        }
        let next = queue.runs.front().filter(|_| place == 0).cloned().flatten();
        drop(queue);
        if let Some(executor) = next.and_then(|next| next.lock().executor.take()) {
            executor.wake();
        }
    }
}
