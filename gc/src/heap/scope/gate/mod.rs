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
//!
//! All of this is under one lock. While none of it is going on, scopes open and end without that lock,
//! by their [`passes`].

mod passes;
mod state;
mod turnstile;

use std::ops::{Deref, DerefMut};
// Not loom's: these change only in a pause, which the lock and the passes order with every scope.
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use passes::Passes;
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
    passes: Passes<C, M>,
    /// Copies of the state's count of pauses, and of the debt at which the next is due.
    pauses: AtomicU64,
    due_at: AtomicU64,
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

/// The gate's state, locked and with every pass revoked. Unlocking issues them again, if it can.
struct Exact<'a, C, M: Mode> {
    /// It is `None` only while the thread waits.
    state: Option<Guard<'a, State<C>, M>>,
    gate: &'a Gate<C, M>,
}

impl<C, M: Mode> Exact<'_, C, M> {
    /// Waits for a change. The caller has counted itself as waiting, so no pass is issued meanwhile.
    fn wait(&mut self, deadline: Option<Deadline>) {
        debug_assert!(!self.is_calm());
        self.state = self.state.take().map(|state| state.wait(&self.gate.changed, deadline));
    }
}

impl<C, M: Mode> Deref for Exact<'_, C, M> {
    type Target = State<C>;

    fn deref(&self) -> &State<C> {
        self.state.as_ref().expect("the thread is not waiting")
    }
}

impl<C, M: Mode> DerefMut for Exact<'_, C, M> {
    fn deref_mut(&mut self) -> &mut State<C> {
        self.state.as_mut().expect("the thread is not waiting")
    }
}

impl<C, M: Mode> Drop for Exact<'_, C, M> {
    fn drop(&mut self) {
        if let Some(state) = self.state.as_mut().filter(|state| state.is_calm()) {
            state.is_exact = false;
            for (pass, slot) in self.gate.passes.iter().zip(&state.slots) {
                pass.issue(slot.user, slot.thread.is_some());
            }
        }
    }
}

impl<C: Copy, M: Mode> Gate<C, M> {
    pub(in crate::heap) fn new(due_at: (u64, u64)) -> Self {
        Self {
            passes: Passes::new(),
            pauses: AtomicU64::new(0),
            due_at: AtomicU64::new(due_at.0),
            state: Lock::new(State::new(due_at)),
            changed: Default::default(),
            summons: Default::default(),
        }
    }

    #[inline(never)]
    fn exact(&self) -> Exact<'_, C, M> {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_exact, true) {
            for (pass, slot) in self.passes.iter().zip(&mut state.slots) {
                slot.thread = pass.revoke().then_some(slot.user);
            }
            state.scopes = state.slots.iter().filter(|slot| slot.thread.is_some()).count();
        }
        Exact { state: Some(state), gate: self }
    }

    /// How many pauses have ended. It does not change during a scope.
    #[inline]
    pub(crate) fn pauses(&self) -> u64 {
        self.pauses.load(Relaxed)
    }

    #[inline(always)]
    pub(in crate::heap) fn enter(&self, make: impl FnOnce() -> C) -> Result<Entry<C>, HeapDropped> {
        if let Some(pass) = self.passes.latest() {
            match pass.enter() {
                Ok(()) => return Ok(Entry::Outermost(pass.context)),
                Err(true) => return Ok(Entry::Nested(pass.context)),
                Err(false) => {}
            }
        }
        self.enter_by_lock(make)
    }

    #[cold]
    #[inline(never)]
    fn enter_by_lock(&self, make: impl FnOnce() -> C) -> Result<Entry<C>, HeapDropped> {
        let (thread, mut state) = (M::thread_token(), self.exact());
        let own = state.slot_of(Some(thread));
        let is_held_back = M::SHARED && state.turnstile.closed_until().is_some();
        if own.is_none() && (state.is_paused || is_held_back) {
            Self::wait_to_enter(&mut state);
        }
        if state.life != Life::Open {
            return Err(HeapDropped);
        }
        let index = own.unwrap_or_else(|| state.enter(thread, make));
        let context = state.slots[index].context;
        self.passes.choose(index, context);
        Ok(if own.is_some() { Entry::Nested(context) } else { Entry::Outermost(context) })
    }

    #[cold]
    fn wait_to_enter(state: &mut Exact<'_, C, M>) {
        let arrival = state.pauses;
        state.entrants += 1;
        while state.pauses == arrival && state.life == Life::Open {
            if state.is_paused {
                state.wait(None);
            } else if let Some(deadline) = state.turnstile.closed_until() {
                state.wait(Some(deadline));
                state.turnstile.give_up_if_late();
            } else {
                break;
            }
        }
        state.entrants -= 1;
        let has_waited_for_pause = state.pauses != arrival;
        state.admitted -= usize::from(has_waited_for_pause);
    }

    /// Ends this thread's outermost scope. With `is_due`, a pause is due whatever the `debt`.
    #[inline(always)]
    pub(in crate::heap) fn leave(&self, debt: impl Fn() -> u64, is_due: bool) -> Option<Duty<C>> {
        if !is_due
            && debt() < self.due_at.load(Relaxed)
            && self.passes.latest().is_some_and(|pass| pass.leave())
        {
            return None;
        }
        self.leave_by_lock(debt, is_due)
    }

    #[cold]
    #[inline(never)]
    fn leave_by_lock(&self, debt: impl Fn() -> u64, is_due: bool) -> Option<Duty<C>> {
        let mut state = self.exact();
        // Read under the lock, or the last thread out could miss the pause that others wait for.
        let debt = debt();
        let slot = state.slot_of(Some(M::thread_token()));
        if !(state.leave(slot.expect("a scope ends on the thread that opened it"), debt) || is_due)
        {
            return None;
        }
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
        let (thread, mut state) = (M::thread_token(), self.exact());
        if state.slot_of(Some(thread)).is_some() {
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
            state.wait(retry);
            state.stoppers -= 1;
        }
    }

    /// Pauses the heap if that needs no waiting.
    pub(in crate::heap) fn try_stop(&self) -> Result<World<C>, Refusal> {
        let mut state = self.exact();
        let is_free = state.life == Life::Open && state.can_pause();
        if is_free { Ok(state.pause(M::thread_token())) } else { Err(Refusal::Busy) }
    }

    /// Ends a pause. The heap may have been dropped during it.
    pub(in crate::heap) fn resume(&self, world: World<C>, due_at: (u64, u64)) -> Option<World<C>> {
        let mut state = self.exact();
        state.resume(world, due_at);
        self.pauses.store(state.pauses, Relaxed);
        self.due_at.store(due_at.0, Relaxed);
        if state.entrants + state.stoppers + state.helpers > 0 {
            M::Latch::notify(&self.changed);
        }
        state.claim_teardown()
    }

    /// Has `generation` collected at the next chance.
    pub(crate) fn request(&self, generation: usize) {
        let mut state = self.exact();
        state.requested = state.requested.max(Some(generation));
    }

    /// Has new scopes wait for the pause that is requested or due.
    pub(crate) fn make_urgent(&self) {
        self.state.lock().due_at.1 = 0;
    }

    /// Says whether this thread may run clean-up code: not from inside such code, nor in a scope.
    pub(in crate::heap) fn begin_cleaning(&self) -> bool {
        let (thread, mut state) = (M::thread_token(), self.exact());
        let is_busy = state.cleaners.contains(&thread) || state.slot_of(Some(thread)).is_some();
        let may = state.life == Life::Open && !is_busy;
        if may {
            state.cleaners.push(thread);
        }
        may
    }

    pub(in crate::heap) fn end_cleaning(&self) -> Option<World<C>> {
        // A heap that is closed has no passes, and no other needs its scopes counted here.
        let mut state = self.state.lock();
        state.cleaners.retain(|&thread| thread != M::thread_token());
        state.claim_teardown()
    }

    /// Refuses all new scopes. Returns the world if nobody else is left to tear it down.
    pub(in crate::heap) fn close(&self) -> Option<World<C>> {
        let mut state = self.exact();
        state.life = Life::Closed;
        M::Latch::notify(&self.changed);
        M::Latch::notify(&self.summons);
        state.claim_teardown()
    }

    pub(in crate::heap) fn is_open(&self) -> bool {
        self.state.lock().life == Life::Open
    }

    pub(in crate::heap) fn is_in_scope(&self) -> bool {
        self.exact().slot_of(Some(M::thread_token())).is_some()
    }

    pub(in crate::heap) fn stalls(&self) -> u64 {
        self.state.lock().turnstile.stalls
    }

    /// From inside a scope: runs `work` if no other is open, and lets none open meanwhile.
    pub(in crate::heap) fn if_alone(&self, work: impl FnOnce()) {
        let state = self.exact();
        if state.scopes == 1 {
            work();
        }
    }

    /// Visits the contexts that no other thread is using, and lets none be taken meanwhile.
    pub(in crate::heap) fn for_each_quiet_context(&self, visit: impl FnMut(C)) {
        let (thread, state) = (M::thread_token(), self.exact());
        let quiet = state.slots.iter().filter(|slot| slot.thread.is_none_or(|it| it == thread));
        quiet.map(|slot| slot.context).for_each(visit);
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

    /// Has a background collector go on with what another thread's pause has left, if there is one.
    pub(in crate::heap) fn summon(&self) {
        let mut state = self.state.lock();
        if state.helpers > 0 && !std::mem::replace(&mut state.is_summoned, true) {
            M::Latch::notify(&self.summons);
        }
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
