//! The life of one task.
//!
//! Three parties share a task: the executor, which polls it, the handle, which awaits or cancels it,
//! and the owner, whose clean-up list has its [`TaskObject`]. The future is kept here and not in the
//! executor, so that closing the owner drops it at once, with no wake-up needed.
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
//! The types here derive `Trace` so that a leak report can find a `Root` inside the future.
//!
//! A failure has exactly one taker: the handle if there is one, and otherwise the runtime.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::{Gc, HandlerPanic, Mode, Mutation, Trace};
use ephemeron_gc::internal::sync::{self, Mutex};
use ephemeron_gc::internal::{self, Callee, MadeAt};

use super::lane::Ticket;
use super::runtime::Runtime;
use super::{Site, TaskError, TaskMode};
use crate::Subscription;
use ephemeron_weak::internal::CleanUp;

/// Where a task came from, for messages and reports.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) name: &'static str,
    pub(super) site: Site,
}

#[derive(Trace)]
pub(super) struct Work<M: Mode + TaskMode> {
    pub(super) future: Pin<Box<M::Future>>,
    pub(super) ticket: Option<Ticket>,
}

/// Why a task is ended from outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    OwnerEnded,
    Cancelled,
    Abandoned,
}

#[derive(Trace)]
enum Phase<M: Mode + TaskMode> {
    Idle(Work<M>),
    Busy(Option<Stop>),
    /// With the outcome, until the handle takes it.
    Ended(Option<Result<(), TaskError>>),
}

#[derive(Trace)]
pub(super) struct TaskCell<M: Mode + TaskMode> {
    state: Mutex<State<M>>,
    pub(super) runtime: Arc<Runtime<M>>,
    pub(super) origin: Origin,
}

#[derive(Trace)]
struct State<M: Mode + TaskMode> {
    phase: Phase<M>,
    has_handle: bool,
    executor: Option<Waker>,
    handle: Option<Waker>,
    /// The entry among the owner's clean-up, withdrawn at the end.
    clean_up: Option<Subscription<M>>,
}

impl<M: TaskMode> TaskCell<M> {
    /// A task of `owner`, with a handle that has to [`detach`](Self::detach) in the end. If the
    /// owner is closed, it has ended already.
    #[track_caller]
    pub(super) fn new<'gc, T: ?Sized>(
        mc: &Mutation<'gc, M>,
        runtime: Arc<Runtime<M>>,
        owner: Gc<'gc, T>,
        origin: Origin,
        work: Work<M>,
    ) -> Arc<Self> {
        let phase = Phase::Idle(work);
        let state = State { phase, has_handle: true, executor: None, handle: None, clean_up: None };
        let task = Arc::new(Self { state: Mutex::new(state), runtime, origin });

        let object = TaskObject { task: CancelOnDrop(task.clone()), made_at: MadeAt(origin.site) };
        let object = internal::alloc(mc, object, M::admit_task());
        let cancel = Callee::opaque::<TaskObject<M>, _, _>(object, |object, _, ()| {
            object.task.0.stop(Stop::OwnerEnded);
        });
        let clean_up = CleanUp::register(mc, owner, cancel).guard(mc);
        let mut state = sync::lock(&task.state);
        if !matches!(state.phase, Phase::Ended(_)) {
            state.clean_up = Some(clean_up);
        }
        drop(state);
        task
    }

    /// The executor's poll.
    pub(super) fn run(&self, context: &mut Context<'_>) -> Poll<()> {
        let waker = context.waker().clone();
        let mut state = sync::lock(&self.state);
        if matches!(state.phase, Phase::Ended(_)) {
            return Poll::Ready(());
        }
        let (replaced, work) = (state.executor.replace(waker), state.take_work());
        drop(state);
        drop(replaced);
        // Without the work, another thread is dropping it, and wakes the executor afterwards.
        let Some(mut work) = work else { return Poll::Pending };

        let polled = catch_unwind(AssertUnwindSafe(|| work.poll(context)));
        if let Poll::Ready(outcome) = polled.unwrap_or_else(|it| Err(self.panicked(it)).into()) {
            self.end(work, outcome);
            return Poll::Ready(());
        }
        let mut state = sync::lock(&self.state);
        let Phase::Busy(Some(stop)) = state.phase else {
            state.phase = Phase::Idle(work);
            return Poll::Pending;
        };
        drop(state);
        self.end_early(work, stop);
        Poll::Ready(())
    }

    /// Drops the future: now, or when the poll that is under way returns.
    pub(super) fn stop(&self, stop: Stop) {
        let mut state = sync::lock(&self.state);
        if let Some(work) = state.take_work() {
            drop(state);
            self.end_early(work, stop);
        } else if let Phase::Busy(reason) = &mut state.phase {
            reason.get_or_insert(stop);
        }
    }

    fn end_early(&self, work: Work<M>, stop: Stop) {
        work.ticket.iter().filter(|_| stop == Stop::OwnerEnded).for_each(Ticket::close_lane);
        let error = match stop {
            Stop::OwnerEnded | Stop::Cancelled => TaskError::Cancelled,
            Stop::Abandoned => TaskError::Abandoned,
        };
        self.end(work, Err(error));
    }

    fn end(&self, Work { future, ticket }: Work<M>, mut outcome: Result<(), TaskError>) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| drop(future))) {
            self.report(mem::replace(&mut outcome, Err(self.panicked(payload))));
        }
        let mut state = sync::lock(&self.state);
        let mut outcome = Some(outcome);
        state.phase = Phase::Ended(outcome.take_if(|_| state.has_handle));
        let wakers = [state.executor.take(), state.handle.take()];
        // Withdrawing opens a scope, whose end may collect and panic, so it comes last.
        let _clean_up = state.clean_up.take();
        drop(state);
        drop(ticket);
        wakers.into_iter().flatten().for_each(Waker::wake);
        outcome.into_iter().for_each(|outcome| self.report(outcome));
    }

    /// The handle's poll.
    pub(super) fn poll_outcome(&self, waker: &Waker) -> Poll<Result<(), TaskError>> {
        let waker = waker.clone();
        let mut state = sync::lock(&self.state);
        if let Phase::Ended(outcome) = &mut state.phase {
            let outcome = outcome.take();
            drop(state);
            return Poll::Ready(outcome.expect("this task has given its result: await it once"));
        }
        let _replaced = state.handle.replace(waker);
        drop(state);
        Poll::Pending
    }

    /// Gives up the handle. A failure that it has not taken goes to the runtime.
    pub(super) fn detach(&self) {
        let mut state = sync::lock(&self.state);
        state.has_handle = false;
        let _waker = state.handle.take();
        let untaken = match &mut state.phase {
            Phase::Ended(outcome) => outcome.take(),
            _ => None,
        };
        drop(state);
        untaken.into_iter().for_each(|outcome| self.report(outcome));
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(sync::lock(&self.state).phase, Phase::Ended(_))
    }

    fn report(&self, outcome: Result<(), TaskError>) {
        if let Err(error) = outcome {
            self.runtime.report(error, self.origin.site);
        }
    }

    fn panicked(&self, payload: Box<dyn std::any::Any + Send>) -> TaskError {
        TaskError::Panicked(HandlerPanic::new(self.origin.name, payload))
    }
}

impl<M: TaskMode> State<M> {
    /// Makes an idle task busy.
    fn take_work(&mut self) -> Option<Work<M>> {
        match mem::replace(&mut self.phase, Phase::Busy(None)) {
            Phase::Idle(work) => Some(work),
            other => {
                self.phase = other;
                None
            }
        }
    }
}

impl<M: TaskMode> Work<M> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), TaskError>> {
        if let Some(ticket) = &self.ticket
            && !std::task::ready!(ticket.poll_turn(context.waker()))
        {
            return Poll::Ready(Err(TaskError::Cancelled));
        }
        self.future.as_mut().poll(context).map_err(TaskError::Failed)
    }
}

/// The heap object that only a task's owner keeps alive, so that collecting the owner, or dropping
/// the heap, ends the task.
#[derive(Trace)]
#[trace(role = Named("Task"))]
pub(super) struct TaskObject<M: Mode + TaskMode> {
    #[trace(flatten)]
    task: CancelOnDrop<M>,
    made_at: MadeAt,
}

#[derive(Trace)]
struct CancelOnDrop<M: Mode + TaskMode>(Arc<TaskCell<M>>);

impl<M: TaskMode> Drop for CancelOnDrop<M> {
    fn drop(&mut self) {
        self.0.stop(Stop::OwnerEnded);
    }
}
