//! The life of one task.
//!
//! Three parties share a task: the executor, which polls it, the handle, which awaits or cancels it,
//! and [the owner](super::owner). The future is kept here and not in the executor, so that closing
//! the owner drops it at once, with no wake-up needed.
//!
//! ```text
//!            poll, stop            ready, panicked or stopped
//!   Idle ──────────────────▶ Busy ────────────────────────────▶ Ended
//!     ▲───────────────────────┘
//!        pending, and not stopped
//! ```
//!
//! Whoever makes a task `Busy` takes its future out, and polls or drops it with no lock held, since
//! that is user code which may stop this very task. A stop that finds it `Busy` leaves its reason,
//! for the poller to act on. So the future is dropped once, and never during its own poll.
//!
//! The state derives `Trace` so that a leak report can find a `Root` inside the future.
//!
//! A failure has exactly one taker: the handle if there is one, and otherwise the failure hook.

use std::any::Any;
use std::mem;
use std::ops::DerefMut;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use ephemeron_gc::internal::graph::working;
use ephemeron_gc::internal::{catch, detached_here};
use ephemeron_weak::internal::CleanUp;

use super::error::BoxError;
use super::lane::Ticket;
use super::runtime::Runtime;
use super::waiting::{self, Ambient};
use super::{Site, TaskError, TaskMode};
use crate::{HeapRef, Mode, Trace};

type FindError = fn(Box<dyn Any>) -> Option<BoxError>;

/// Where a task came from, for messages and reports.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// The name of the future's type.
    pub(super) name: &'static str,
    pub(super) site: Site,
    /// Finds the error in an output that nobody takes.
    pub(super) error_in: Option<FindError>,
}

/// Why a task is ended from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    OwnerEnded,
    /// The program no longer wants its result.
    Cancelled,
    Abandoned,
}

/// How a task ended.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub enum Outcome<M: TaskMode> {
    Returned(Box<M::Value>),
    Stopped(Stop),
    Failed(Box<TaskError>),
}

impl<M: TaskMode> Outcome<M> {
    pub(super) fn into_result(self) -> Result<Box<M::Value>, TaskError> {
        match self {
            Self::Returned(value) => Ok(value),
            Self::Stopped(Stop::OwnerEnded | Stop::Cancelled) => Err(TaskError::Cancelled),
            Self::Stopped(Stop::Abandoned) => Err(TaskError::Abandoned),
            Self::Failed(error) => Err(*error),
        }
    }
}

#[derive(Trace)]
enum Phase<M: Mode + TaskMode> {
    Idle(Pin<Box<M::Future>>),
    Busy(Option<Stop>),
    /// With the outcome, until the handle takes it.
    Ended(Option<Outcome<M>>),
}

#[derive(Trace)]
pub(super) struct State<M: Mode + TaskMode> {
    phase: Phase<M>,
    runtime: Runtime<M>,
    pub(super) origin: Origin,
    pub(super) has_handle: bool,
    /// Whether its failure is a copy, which the failure hook should not hear a second time.
    is_follower: bool,
    /// Set while the task waits.
    pub(super) executor: Option<Waker>,
    /// Set while the handle is awaited.
    pub(super) handle: Option<Waker>,
    pub(super) ticket: Option<Ticket<M>>,
    pub(super) links: Option<Box<Links<M>>>,
}

/// The part of the state that a short task never needs.
pub(super) struct Links<M: TaskMode> {
    /// The entry among the owner's clean-ups, once the task is registered.
    pub(super) clean_up: Option<CleanUp>,
    /// The tasks whose handles this one awaited in its last poll.
    pub(super) awaited: Vec<TaskCell<M>>,
    /// Whether the task that awaits this one has been found to hold it up.
    pub(super) is_deadlocked: bool,
    /// Whether a clean-up spawned it and it has not been polled. To lose its owner now is a failure.
    pub(super) must_start: bool,
    /// See [`TaskCell::follow`].
    pub(super) followers: Vec<TaskCell<M>>,
}

#[derive(Clone)]
pub(super) struct TaskCell<M: TaskMode>(pub(super) M::Locked<State<M>>);

impl<M: TaskMode> TaskCell<M> {
    /// A task with no handle yet. It reuses the memory of one that has ended, if there is any.
    #[inline]
    pub(super) fn new(runtime: &Runtime<M>, origin: Origin, future: Pin<Box<M::Future>>) -> Self {
        let spare = if M::SHARED { None } else { runtime.lock().nursery.spare.pop() };
        let Some(task) = spare else {
            return Self::in_phase(Phase::Idle(future), runtime.clone(), origin);
        };
        let mut state = task.lock();
        (state.phase, state.origin) = (Phase::Idle(future), origin);
        drop(state);
        task
    }

    fn in_phase(phase: Phase<M>, runtime: Runtime<M>, origin: Origin) -> Self {
        let (executor, handle, ticket, links) = (None, None, None, None);
        let (has_handle, is_follower) = (false, false);
        Self(M::locked(State {
            phase,
            runtime,
            origin,
            has_handle,
            is_follower,
            executor,
            handle,
            ticket,
            links,
        }))
    }

    /// A task with no future, which ends when this one does, with a copy of its failure. It lets a
    /// second raiser await a handler's run. This task must not have been started.
    pub(super) fn follow(&self) -> Self {
        let mut state = self.lock();
        let follower = Self::in_phase(Phase::Busy(None), state.runtime.clone(), state.origin);
        state.links().followers.push(follower.clone());
        drop(state);
        let mut state = follower.lock();
        state.links().awaited.push(self.clone());
        state.is_follower = true;
        drop(state);
        follower
    }

    pub(super) fn lock(&self) -> impl DerefMut<Target = State<M>> {
        M::lock(&self.0)
    }

    fn heap(&self) -> HeapRef<M> {
        self.lock().runtime.lock().heap.clone()
    }

    /// Runs `work`, which may poll or drop the future. A leak check on another thread waits for it,
    /// since the future may be about to drop a `Root`. It is no part of an effect that causes it.
    #[inline(always)]
    fn at_work<R>(&self, work: impl FnOnce() -> R) -> R {
        let heap = M::SHARED.then(|| self.heap());
        let _working = heap.as_ref().and_then(working);
        detached_here(work)
    }

    /// The executor's poll.
    pub(super) fn run(&self, context: &mut Context<'_>) -> Poll<()> {
        self.at_work(|| self.poll(context))
    }

    fn poll(&self, context: &mut Context<'_>) -> Poll<()> {
        let Some(mut future) = std::task::ready!(self.begin_poll(context.waker())) else {
            return Poll::Ready(());
        };
        let start = Ambient::<M>::begin_poll();
        let polled = catch(|| future.as_mut().poll(context));
        let awaited = start.and_then(Ambient::end_poll);
        if let Poll::Ready(outcome) = polled.unwrap_or_else(|it| Poll::Ready(self.panicked(it))) {
            self.end(future, outcome);
            return Poll::Ready(());
        }

        let waker = context.waker().clone();
        let mut state = self.lock();
        if let Phase::Busy(Some(stop)) = state.phase {
            drop(state);
            self.end(future, Outcome::Stopped(stop));
            return Poll::Ready(());
        }
        state.phase = Phase::Idle(future);
        state.executor = Some(waker);
        if let Some(awaited) = awaited {
            state.links().awaited = awaited;
            drop(state);
            waiting::break_deadlock(self);
        }
        Poll::Pending
    }

    /// Takes the future out once it may be polled, or gives `None` if the task has ended.
    #[inline(always)]
    fn begin_poll(&self, waker: &Waker) -> Poll<Option<Pin<Box<M::Future>>>> {
        let mut state = self.lock();
        if state.is_plain()
            && let Some(future) = state.take_future()
        {
            return Poll::Ready(Some(future));
        }
        drop(state);
        self.begin_linked_poll(waker)
    }

    fn begin_linked_poll(&self, waker: &Waker) -> Poll<Option<Pin<Box<M::Future>>>> {
        // A waker is cloned and dropped outside the lock, and most polls need no clone here.
        let mut own_waker = None;
        loop {
            let mut state = self.lock();
            let turn = state.ticket.as_ref().map_or(Poll::Ready(true), Ticket::turn);
            match (&state.phase, turn) {
                (Phase::Ended(_), _) => return Poll::Ready(None),
                (Phase::Idle(_), Poll::Ready(true)) => {
                    let awaited = state.links.as_mut().map(|links| {
                        links.must_start = false;
                        mem::take(&mut links.awaited)
                    });
                    let (future, _stale) = (state.take_future(), (state.executor.take(), awaited));
                    drop(state);
                    return Poll::Ready(future);
                }
                (Phase::Idle(_), Poll::Ready(false)) => {
                    drop(state);
                    self.stop(Stop::OwnerEnded);
                }
                // An earlier run is under way, or another thread is dropping the future.
                _ if own_waker.is_some() => {
                    mem::swap(&mut state.executor, &mut own_waker);
                    return Poll::Pending;
                }
                _ => {
                    drop(state);
                    own_waker = Some(waker.clone());
                }
            }
        }
    }

    /// Drops the future: now, or when the poll that is under way returns.
    pub(super) fn stop(&self, stop: Stop) {
        self.at_work(|| {
            let mut state = self.lock();
            if let Some(future) = state.take_future() {
                drop(state);
                self.end(future, Outcome::Stopped(stop));
            } else if let Phase::Busy(reason) = &mut state.phase {
                reason.get_or_insert(stop);
            }
        });
    }

    #[inline]
    fn end(&self, future: Pin<Box<M::Future>>, mut outcome: Outcome<M>) {
        if let Err(payload) = catch(|| drop(future)) {
            self.discard(mem::replace(&mut outcome, self.panicked(payload)));
        }
        let mut state = self.lock();
        let has_no_taker = !state.has_handle && state.origin.error_in.is_none();
        let needs_no_waking = has_no_taker || (state.has_handle && state.handle.is_none());
        if needs_no_waking && state.is_plain() && matches!(outcome, Outcome::Returned(_)) {
            let mut outcome = Some(outcome);
            state.phase = Phase::Ended(outcome.take_if(|_| state.has_handle));
            return drop(state);
        }
        drop(state);
        self.settle(outcome);
    }

    fn settle(&self, outcome: Outcome<M>) {
        let mut state = self.lock();
        let links = state.links.take();
        let followers = links.as_ref().filter(|links| !links.followers.is_empty());
        if let Some(links) = followers {
            drop(state);
            links.followers.iter().for_each(|follower| follower.settle(duplicate(&outcome)));
            state = self.lock();
        }
        let has_owner_ended = matches!(outcome, Outcome::Stopped(Stop::OwnerEnded));
        let mut outcome = Some(outcome);
        state.phase = Phase::Ended(outcome.take_if(|_| state.has_handle));
        let (executor, handle) = (state.executor.take(), state.handle.take());
        let ticket = state.ticket.take();
        drop(state);
        ticket.into_iter().for_each(|ticket| ticket.leave(has_owner_ended));
        executor.into_iter().for_each(Waker::wake);
        handle.into_iter().for_each(Waker::wake);
        outcome.into_iter().for_each(|outcome| self.discard(outcome));
        if has_owner_ended && links.as_ref().is_some_and(|links| links.must_start) {
            self.discard(Outcome::Failed(Box::new(TaskError::OwnerClosing)));
        }
        // The end of a scope may collect and panic, so this comes last.
        if let Some(clean_up) = links.and_then(|links| links.clean_up).filter(|_| !has_owner_ended)
        {
            _ = self.heap().try_mutate(|mc| clean_up.withdraw(mc));
        }
    }

    /// The handle's poll.
    pub(super) fn poll_outcome(&self, waker: &Waker) -> Poll<Outcome<M>> {
        // A waker is cloned outside the lock. On one thread, a task that has ended needs no clone.
        let waker = (M::SHARED || !self.lock().has_ended()).then(|| waker.clone());
        let mut state = self.lock();
        if let Phase::Ended(outcome) = &mut state.phase {
            let outcome = outcome.take();
            drop(state);
            return Poll::Ready(outcome.expect("this task has given its result: await it once"));
        }
        if state.links.as_mut().is_some_and(|links| mem::take(&mut links.is_deadlocked)) {
            return Poll::Ready(Outcome::Failed(Box::new(TaskError::Deadlock)));
        }
        let _replaced = mem::replace(&mut state.handle, waker);
        drop(state);
        Ambient::note_awaited(self);
        Poll::Pending
    }

    /// Gives up the handle. A failure that it has not taken goes to the failure hook.
    pub(super) fn detach(&self) {
        let mut state = self.lock();
        state.has_handle = false;
        let _waker = state.handle.take();
        let untaken = match &mut state.phase {
            Phase::Ended(outcome) => outcome.take(),
            _ => None,
        };
        drop(state);
        untaken.into_iter().for_each(|outcome| self.at_work(|| self.discard(outcome)));
    }

    /// Disposes of an outcome that has no taker.
    fn discard(&self, outcome: Outcome<M>) {
        let origin = self.lock().origin;
        let error = match (outcome, origin.error_in) {
            (Outcome::Failed(error), _) => Some(*error),
            (Outcome::Returned(value), Some(error_in)) => {
                error_in(M::into_any(value)).map(TaskError::Failed)
            }
            _ => None,
        };
        let Some(error) = error else { return };
        let state = self.lock();
        if !state.is_follower {
            let runtime = state.runtime.clone();
            drop(state);
            runtime.report(error, origin.site);
        }
    }

    #[cold]
    fn panicked(&self, payload: Box<dyn Any + Send>) -> Outcome<M> {
        let name = self.lock().origin.name;
        Outcome::Failed(Box::new(TaskError::panicked(name, payload)))
    }
}

/// A copy of the outcome of a handler's run, for a follower.
fn duplicate<M: TaskMode>(outcome: &Outcome<M>) -> Outcome<M> {
    match outcome {
        // A raiser takes a run that was cancelled for one that has succeeded.
        Outcome::Returned(_) => Outcome::Stopped(Stop::Cancelled),
        Outcome::Stopped(stop) => Outcome::Stopped(*stop),
        Outcome::Failed(error) => Outcome::Failed(Box::new(error.duplicate())),
    }
}

impl<M: TaskMode> State<M> {
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended(_))
    }

    /// Whether it has never waited and is tied to nothing, as is true of most short tasks.
    #[inline]
    fn is_plain(&self) -> bool {
        self.executor.is_none() && self.ticket.is_none() && self.links.is_none()
    }

    pub(super) fn links(&mut self) -> &mut Links<M> {
        self.links.get_or_insert_with(|| {
            let (awaited, followers) = (Vec::new(), Vec::new());
            Box::new(Links {
                clean_up: None,
                awaited,
                is_deadlocked: false,
                must_start: false,
                followers,
            })
        })
    }

    /// Makes an idle task busy.
    fn take_future(&mut self) -> Option<Pin<Box<M::Future>>> {
        if !matches!(self.phase, Phase::Idle(_)) {
            return None;
        }
        let Phase::Idle(future) = mem::replace(&mut self.phase, Phase::Busy(None)) else {
            return None;
        };
        Some(future)
    }
}
