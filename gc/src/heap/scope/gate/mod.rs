//! Who may use the heap now: any number of scopes, or one pause.
//!
//! ```text
//!            a pause is due,             the last
//!   running ──and scopes are open──▶ draining ──scope ends──▶ paused ──▶ running
//!      │  ◀──────the turnstile gives up──────┘                  ▲
//!      └────────────a pause is due, and none is open────────────┘
//! ```
//!
//! The invariant (I3): a pause begins only with no scope open, and no scope opens during one.
//!
//! Nothing ever interrupts a scope, since its pointers are on a stack that nobody scans. So a pause
//! is run by the last thread to leave, and threads that arrive meanwhile wait for it. When scopes
//! overlap there may never be a last thread, so the [`turnstile`] holds newcomers back. It gives up
//! after a while, because an open scope may be waiting for the very thread that is held back.
//!
//! A thread that wants a pause now is a *stopper*, and is woken when the last scope ends. A
//! background collector is a *helper*: scopes that find a pause due summon it, and go on.
//!
//! Dropping the heap closes the gate for good. Whoever is last to end a scope, a pause or its
//! clean-up then tears the heap down. A local heap runs the same code, and never waits.

#![forbid(unsafe_code)]

mod state;
mod turnstile;

use std::time::Duration;

pub(in crate::heap) use state::World;
use state::{Leaving, Life, State};

use crate::Mode;
use crate::heap::HeapDropped;
use crate::sys::is_unwinding;
use crate::sys::mode::primitives::Latch;
use crate::sys::mode::{Guard, Lock};
use crate::sys::sync::Deadline;

/// How often a thread that waits to stop the heap tries the turnstile again.
const RETRY: Duration = Duration::from_millis(2);

/// `C` is what each thread is lent for its outermost scope.
pub(crate) struct Gate<C, M: Mode> {
    state: Lock<State<C>, M>,
    changed: <M::Latch as Latch>::Signal,
    /// Wakes the background collectors.
    summons: <M::Latch as Latch>::Signal,
}

pub(in crate::heap) enum Entry<C> {
    Nested(C),
    Outermost(C),
}

/// What a thread has to do on its way out.
pub(in crate::heap) enum Duty<C> {
    Pause(World<C>),
    TearDown(World<C>),
}

/// Why the heap could not be paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    InScope,
    Busy,
    Dropped,
}

impl<C: Copy, M: Mode> Gate<C, M> {
    pub(in crate::heap) fn new(due_at: (u64, u64)) -> Self {
        let state = Lock::new(State::new(due_at));
        Self { state, changed: Default::default(), summons: Default::default() }
    }

    #[inline(always)]
    pub(in crate::heap) fn enter(&self, make: impl FnOnce() -> C) -> Result<Entry<C>, HeapDropped> {
        if !M::SHARED
            && let Some(context) = self.state.lock().sit_alone(M::thread_token())
        {
            return Ok(Entry::Outermost(context));
        }
        self.enter_in_turn(make)
    }

    #[inline(never)]
    fn enter_in_turn(&self, make: impl FnOnce() -> C) -> Result<Entry<C>, HeapDropped> {
        let (thread, mut state) = (M::thread_token(), self.state.lock());
        let own = state.seat_of(Some(thread));
        let is_held_back = M::SHARED && state.turnstile.closed_until().is_some();
        if own.is_none() && (state.is_paused || is_held_back) {
            state = self.wait_to_enter(state);
        }
        if state.life != Life::Open {
            return Err(HeapDropped);
        }
        if let Some(index) = own {
            return Ok(Entry::Nested(state.seats[index].context));
        }
        let index = state.sit(thread, make);
        Ok(Entry::Outermost(state.seats[index].context))
    }

    #[cold]
    fn wait_to_enter<'a>(&'a self, mut state: Guard<'a, State<C>, M>) -> Guard<'a, State<C>, M> {
        let arrival = state.pauses;
        state.entrants += 1;
        while state.pauses == arrival && state.life == Life::Open {
            if state.is_paused {
                state = state.wait(&self.changed, None);
            } else if let Some(deadline) = state.turnstile.closed_until() {
                state = state.wait(&self.changed, Some(deadline));
                state.turnstile.give_up_if_late();
            } else {
                break;
            }
        }
        state.entrants -= 1;
        state.admitted -= usize::from(state.pauses != arrival);
        state
    }

    /// Ends this thread's outermost scope. With `is_due`, a pause is due whatever the `debt`.
    #[inline(always)]
    pub(in crate::heap) fn leave(
        &self,
        debt: impl FnOnce() -> u64,
        is_due: bool,
    ) -> Option<Duty<C>> {
        let mut state = self.state.lock();
        // Read under the lock, or the last thread out could miss the pause that others wait for.
        let debt = debt();
        let seat = if M::SHARED { state.seat_of(Some(M::thread_token())) } else { Some(0) };
        if state.stand(seat.expect("a scope ends on the thread that opened it"), debt) || is_due {
            return self.duty_on_leaving(&mut state, debt);
        }
        None
    }

    #[inline(never)]
    fn duty_on_leaving(&self, state: &mut State<C>, debt: u64) -> Option<Duty<C>> {
        match state.duty(M::thread_token(), debt, is_unwinding()) {
            Leaving::Nothing => {}
            Leaving::WakeStoppers => M::Latch::notify(&self.changed),
            Leaving::WakeHelpers => M::Latch::notify(&self.summons),
            Leaving::Pause(world) => return Some(Duty::Pause(world)),
            Leaving::TearDown(world) => return Some(Duty::TearDown(world)),
        }
        None
    }

    /// Pauses the heap as soon as no scope is open, waiting for `patience` at most.
    pub(in crate::heap) fn stop(&self, patience: Duration) -> Result<World<C>, Refusal> {
        let (thread, mut state) = (M::thread_token(), self.state.lock());
        if state.seat_of(Some(thread)).is_some() {
            return Err(Refusal::InScope);
        }
        let mut deadline = None;
        loop {
            if state.life != Life::Open {
                return Err(Refusal::Dropped);
            } else if state.can_pause() {
                return Ok(state.pause(thread));
            } else if deadline.is_some_and(Deadline::has_passed) {
                return Err(Refusal::Busy);
            }
            deadline.get_or_insert_with(|| Deadline::after(patience));
            let retry = (!state.is_paused).then(|| {
                state.turnstile.close();
                Deadline::after(RETRY.min(patience))
            });
            state.stoppers += 1;
            state = state.wait(&self.changed, retry);
            state.stoppers -= 1;
        }
    }

    /// Pauses the heap if that needs no waiting.
    pub(in crate::heap) fn try_stop(&self) -> Result<World<C>, Refusal> {
        let mut state = self.state.lock();
        let is_free = state.life == Life::Open && state.can_pause();
        if is_free { Ok(state.pause(M::thread_token())) } else { Err(Refusal::Busy) }
    }

    /// Ends a pause. The heap may have been dropped during it.
    pub(in crate::heap) fn resume(&self, world: World<C>, due_at: (u64, u64)) -> Option<World<C>> {
        let mut state = self.state.lock();
        state.resume(world, due_at);
        if state.entrants + state.stoppers + state.helpers > 0 {
            M::Latch::notify(&self.changed);
        }
        state.claim_teardown()
    }

    /// Has `generation` collected at the next chance.
    pub(crate) fn request(&self, generation: usize) {
        let mut state = self.state.lock();
        state.requested = state.requested.max(Some(generation));
    }

    /// Has new scopes wait for the pause that is requested or due.
    pub(crate) fn make_urgent(&self) {
        self.state.lock().due_at.1 = 0;
    }

    /// Says whether this thread may run clean-up code: not from inside such code, nor in a scope.
    pub(in crate::heap) fn begin_cleaning(&self) -> bool {
        let (thread, mut state) = (M::thread_token(), self.state.lock());
        let is_busy = state.cleaners.contains(&thread) || state.seat_of(Some(thread)).is_some();
        let may = state.life == Life::Open && !is_busy;
        if may {
            state.cleaners.push(thread);
        }
        may
    }

    pub(in crate::heap) fn end_cleaning(&self) -> Option<World<C>> {
        let mut state = self.state.lock();
        state.cleaners.retain(|&thread| thread != M::thread_token());
        state.claim_teardown()
    }

    /// Refuses all new scopes. Returns the world if nobody else is left to tear it down.
    pub(in crate::heap) fn close(&self) -> Option<World<C>> {
        let mut state = self.state.lock();
        state.life = Life::Closed;
        M::Latch::notify(&self.changed);
        M::Latch::notify(&self.summons);
        state.claim_teardown()
    }

    pub(in crate::heap) fn is_open(&self) -> bool {
        self.state.lock().life == Life::Open
    }

    pub(in crate::heap) fn is_in_scope(&self) -> bool {
        self.state.lock().seat_of(Some(M::thread_token())).is_some()
    }

    pub(in crate::heap) fn stalls(&self) -> u64 {
        self.state.lock().turnstile.stalls
    }

    /// From inside a scope: runs `work` if no other is open, and lets none open meanwhile.
    pub(in crate::heap) fn if_alone(&self, work: impl FnOnce()) {
        let state = self.state.lock();
        if state.scopes == 1 {
            work();
        }
    }

    /// Visits the contexts that no other thread is using, and lets none be taken meanwhile.
    pub(in crate::heap) fn for_each_quiet_context(&self, visit: impl FnMut(C)) {
        let (thread, state) = (M::thread_token(), self.state.lock());
        let quiet = state.seats.iter().filter(|seat| seat.thread.is_none_or(|it| it == thread));
        quiet.map(|seat| seat.context).for_each(visit);
    }
}

/// For background collectors.
impl<C: Copy, M: Mode> Gate<C, M> {
    pub(in crate::heap) fn add_helper(&self) {
        self.state.lock().helpers += 1;
    }

    /// Wakes every background collector, so that the one that was dismissed sees it.
    pub(in crate::heap) fn remove_helper(&self) {
        self.state.lock().helpers -= 1;
        M::Latch::notify(&self.changed);
        M::Latch::notify(&self.summons);
    }

    pub(in crate::heap) fn has_helper(&self) -> bool {
        self.state.lock().helpers > 0
    }

    /// Waits until a pause is due or `deadline` comes. `false` tells the collector to end.
    pub(in crate::heap) fn await_summons(
        &self,
        deadline: Option<Deadline>,
        is_dismissed: impl Fn() -> bool,
    ) -> bool {
        let mut state = self.state.lock();
        while state.life == Life::Open && !is_dismissed() {
            if state.is_summoned || deadline.is_some_and(Deadline::has_passed) {
                return true;
            }
            state = state.wait(&self.summons, deadline);
        }
        false
    }

    /// Waits out another thread's pause. `false` tells the collector to end.
    pub(in crate::heap) fn await_running(&self, is_dismissed: impl Fn() -> bool) -> bool {
        let mut state = self.state.lock();
        while state.life == Life::Open && !is_dismissed() {
            if !state.is_paused {
                return true;
            }
            state = state.wait(&self.changed, None);
        }
        false
    }
}
