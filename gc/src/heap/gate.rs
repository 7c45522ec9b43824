//! Who may use the heap now: any number of scopes, or one pause.
//!
//! Nothing ever interrupts a scope. A pause begins when the last thread leaves, and threads that
//! arrive meanwhile wait for it. When scopes overlap, the [`Turnstile`] holds newcomers back for a
//! bounded time so that there *is* a last thread. A local heap runs the same code and never waits.

use std::ptr::NonNull;
use std::time::Duration;

use super::HeapDropped;
use super::context::Context;
use super::turnstile::Turnstile;
use crate::Mode;
use crate::sys::mode::primitives::Latch;
use crate::sys::mode::{Guard, Lock};
use crate::sys::sync::Deadline;

/// How often a thread that waits to stop the heap tries the turnstile again.
const RETRY: Duration = Duration::from_millis(2);

pub(crate) struct Gate<M: Mode> {
    state: Lock<State<M>, M>,
    changed: <M::Latch as Latch>::Signal,
    /// Wakes the background collectors.
    summons: <M::Latch as Latch>::Signal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    /// The `Heap` is dropped. The last thread still at work tears it down.
    Closed,
    Gone,
}

struct State<M: Mode> {
    life: Life,
    /// The outermost scope of each thread, by thread token.
    scopes: Vec<(usize, NonNull<Context<M>>)>,
    idle: Vec<NonNull<Context<M>>>,
    /// Threads that are running destructors and finalizers.
    cleaners: Vec<usize>,
    paused: bool,
    pauses: u64,
    /// Threads waiting to pause the heap, and to enter it.
    stoppers: usize,
    entrants: usize,
    /// Entrants that sat out the last pause. They get in before the next, so they cannot starve.
    admitted: usize,
    requested: Option<usize>,
    due_at: u64,
    turnstile: Turnstile,
    /// Background collectors, and how far past `due_at` scopes leave the pause to them.
    helpers: usize,
    helpers_slack: u64,
    is_summoned: bool,
}

pub(super) enum Entry<M: Mode> {
    Nested(NonNull<Context<M>>),
    Outermost(NonNull<Context<M>>),
}

/// The right to run a pause, which [`Gate::resume`] ends.
pub(super) struct World<M: Mode> {
    contexts: Vec<NonNull<Context<M>>>,
    /// A collection that was asked for and put off.
    pub(super) requested: Option<usize>,
}

/// What a thread has to do on its way out.
pub(super) enum Duty<M: Mode> {
    Pause(World<M>),
    TearDown(World<M>),
}

/// Why the heap could not be paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    InScope,
    Busy,
    Dropped,
}

impl<M: Mode> Gate<M> {
    pub(super) fn new(due_at: u64) -> Self {
        let state = State {
            life: Life::Open,
            scopes: Vec::new(),
            idle: Vec::new(),
            cleaners: Vec::new(),
            paused: false,
            pauses: 0,
            stoppers: 0,
            entrants: 0,
            admitted: 0,
            requested: None,
            due_at,
            turnstile: Turnstile::new(),
            helpers: 0,
            helpers_slack: 0,
            is_summoned: false,
        };
        Self { state: Lock::new(state), changed: Default::default(), summons: Default::default() }
    }

    #[inline]
    pub(super) fn enter(&self) -> Result<Entry<M>, HeapDropped> {
        let mut state = self.state.lock();
        let own = state.own_scope();
        if own.is_none() && (state.paused || state.turnstile.closed_until().is_some()) {
            state = self.wait_to_enter(state);
        }
        if state.life != Life::Open {
            return Err(HeapDropped);
        }
        if let Some(index) = own {
            return Ok(Entry::Nested(state.scopes[index].1));
        }
        let context = state.idle.pop().unwrap_or_else(Context::leak_new);
        state.scopes.push((M::thread_token(), context));
        Ok(Entry::Outermost(context))
    }

    #[cold]
    fn wait_to_enter<'a>(&'a self, mut state: Guard<'a, State<M>, M>) -> Guard<'a, State<M>, M> {
        let arrival = state.pauses;
        state.entrants += 1;
        while state.pauses == arrival && state.life == Life::Open {
            if state.paused {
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

    /// Ends this thread's outermost scope. `allocated` is the heap's total so far.
    #[inline]
    pub(super) fn leave(&self, allocated: u64) -> Option<Duty<M>> {
        let mut state = self.state.lock();
        let index = state.own_scope().expect("a scope ends on the thread that opened it");
        let (_, context) = state.scopes.swap_remove(index);
        state.idle.push(context);
        let is_due = allocated >= state.due_at;
        if is_due || state.requested.is_some() || state.stoppers > 0 || state.life != Life::Open {
            return self.duty_on_leaving(&mut state, allocated);
        }
        None
    }

    #[inline(never)]
    fn duty_on_leaving(&self, state: &mut State<M>, allocated: u64) -> Option<Duty<M>> {
        if state.life != Life::Open {
            return state.claim_teardown().map(Duty::TearDown);
        }
        if state.stoppers > 0 {
            if state.scopes.is_empty() {
                M::Latch::notify(&self.changed);
            }
            return None;
        }
        let can_wait = allocated < state.due_at.saturating_add(state.helpers_slack);
        if state.helpers > 0 && can_wait && state.requested.is_none() {
            if !std::mem::replace(&mut state.is_summoned, true) {
                M::Latch::notify(&self.summons);
            }
            return None;
        }
        // Pacing inside a finalizer that registers itself again would never end.
        let is_cleaning = state.cleaners.contains(&M::thread_token());
        // A request is met even while unwinding, so that a retry after `HeapFull` finds room.
        if (is_cleaning || std::thread::panicking()) && state.requested.is_none() {
            return None;
        }
        if state.can_pause() {
            return Some(Duty::Pause(state.pause()));
        }
        state.turnstile.close();
        None
    }

    /// Pauses the heap as soon as no scope is open, waiting for `patience` at most.
    pub(super) fn stop(&self, patience: Duration) -> Result<World<M>, Refusal> {
        let mut state = self.state.lock();
        if state.own_scope().is_some() {
            return Err(Refusal::InScope);
        }
        let mut deadline = None;
        loop {
            if state.life != Life::Open {
                return Err(Refusal::Dropped);
            } else if state.can_pause() {
                return Ok(state.pause());
            } else if deadline.is_some_and(Deadline::has_passed) {
                return Err(Refusal::Busy);
            }
            deadline.get_or_insert_with(|| Deadline::after(patience));
            let retry = (!state.paused).then(|| {
                state.turnstile.close();
                Deadline::after(RETRY.min(patience))
            });
            state.stoppers += 1;
            state = state.wait(&self.changed, retry);
            state.stoppers -= 1;
        }
    }

    /// Ends a pause. The heap may have been dropped during it.
    pub(super) fn resume(&self, world: World<M>, due_at: u64) -> Option<World<M>> {
        let mut state = self.state.lock();
        state.idle = world.contexts;
        state.paused = false;
        state.pauses += 1;
        state.admitted = state.entrants;
        state.due_at = due_at;
        if state.entrants + state.stoppers > 0 {
            M::Latch::notify(&self.changed);
        }
        state.claim_teardown()
    }

    /// Has `generation` collected at the next chance.
    pub(crate) fn request(&self, generation: usize) {
        let mut state = self.state.lock();
        state.requested = state.requested.max(Some(generation));
    }

    /// Says whether this thread may run clean-up code: not from inside such code, nor in a scope.
    pub(super) fn begin_cleaning(&self) -> bool {
        let mut state = self.state.lock();
        let thread = M::thread_token();
        let is_busy = state.cleaners.contains(&thread) || state.own_scope().is_some();
        let may = state.life == Life::Open && !is_busy;
        if may {
            state.cleaners.push(thread);
        }
        may
    }

    pub(super) fn end_cleaning(&self) -> Option<World<M>> {
        let mut state = self.state.lock();
        state.cleaners.retain(|&thread| thread != M::thread_token());
        state.claim_teardown()
    }

    /// Refuses all new scopes. Returns the world if nobody else is left to tear it down.
    pub(super) fn close(&self) -> Option<World<M>> {
        let mut state = self.state.lock();
        state.life = Life::Closed;
        M::Latch::notify(&self.changed);
        M::Latch::notify(&self.summons);
        state.claim_teardown()
    }

    /// Leaves paced pauses to a background collector, until `slack` bytes after they are due.
    pub(super) fn add_helper(&self, slack: u64) {
        let mut state = self.state.lock();
        state.helpers += 1;
        state.helpers_slack = slack;
    }

    /// Wakes every background collector, so that the one that was dismissed sees it.
    pub(super) fn remove_helper(&self) {
        self.state.lock().helpers -= 1;
        M::Latch::notify(&self.summons);
    }

    /// Waits until a pause is due or `deadline` comes. `false` tells the collector to end.
    pub(super) fn await_summons(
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

    pub(super) fn is_open(&self) -> bool {
        self.state.lock().life == Life::Open
    }

    pub(super) fn stalls(&self) -> u64 {
        self.state.lock().turnstile.stalls
    }

    /// Visits the contexts that no other thread is using.
    pub(super) fn for_each_quiet_context(&self, mut visit: impl FnMut(&Context<M>)) {
        let state = self.state.lock();
        let own = state.own_scope().map(|index| &state.scopes[index].1);
        // SAFETY: I10. The lock keeps the idle ones idle, and the other is this thread's.
        state.idle.iter().chain(own).for_each(|context| visit(unsafe { context.as_ref() }));
    }
}

impl<M: Mode> State<M> {
    #[inline]
    fn own_scope(&self) -> Option<usize> {
        let thread = M::thread_token();
        self.scopes.iter().position(|&(owner, _)| owner == thread)
    }

    fn can_pause(&self) -> bool {
        !self.paused && self.scopes.is_empty() && self.admitted == 0
    }

    fn pause(&mut self) -> World<M> {
        self.paused = true;
        self.is_summoned = false;
        self.turnstile.succeed();
        World { contexts: std::mem::take(&mut self.idle), requested: self.requested.take() }
    }

    fn claim_teardown(&mut self) -> Option<World<M>> {
        let is_deserted = !self.paused && self.scopes.is_empty() && self.cleaners.is_empty();
        (self.life == Life::Closed && is_deserted).then(|| {
            self.life = Life::Gone;
            self.pause()
        })
    }
}

impl<M: Mode> World<M> {
    pub(super) fn contexts(&self) -> impl Iterator<Item = &Context<M>> {
        // SAFETY: I3. No scope is open, so nobody else uses them.
        self.contexts.iter().map(|context| unsafe { context.as_ref() })
    }

    /// Ends the last pause of a heap.
    pub(super) fn dissolve(self) {
        // SAFETY: I10. Each was leaked from a box, and the gate never hands one out again.
        self.contexts
            .into_iter()
            .for_each(|context| drop(unsafe { Box::from_raw(context.as_ptr()) }));
    }
}
