//! The gate's states and transitions, with no lock and no waiting.

#![forbid(unsafe_code)]

use super::turnstile::Turnstile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Life {
    Open,
    /// The `Heap` is dropped. The last thread still at work tears it down.
    Closed,
    Gone,
}

/// A context, and the thread whose outermost scope has it.
pub(super) struct Slot<C> {
    pub(super) thread: Option<usize>,
    /// The thread that has had it last.
    pub(super) user: usize,
    pub(super) context: C,
}

/// The right to run a pause, with every context. [`Gate::resume`](super::Gate::resume) ends it.
pub(in crate::heap) struct World<C> {
    slots: Vec<Slot<C>>,
    /// A collection that was asked for and put off.
    pub(in crate::heap) requested: Option<usize>,
    /// Whether the pausing thread is inside a destructor or finalizer.
    pub(in crate::heap) is_cleaning: bool,
}

impl<C> World<C> {
    pub(in crate::heap) fn contexts(&self) -> impl Iterator<Item = &C> {
        self.slots.iter().map(|slot| &slot.context)
    }
}

/// What a thread has to do on its way out.
pub(super) enum Leaving<C> {
    Nothing,
    WakeStoppers,
    WakeHelpers,
    Pause(World<C>),
    TearDown(World<C>),
}

pub(super) struct State<C> {
    pub(super) life: Life,
    /// Whether the [passes](super::passes) are revoked. If not, `slots` and `scopes` are out of date.
    pub(super) is_exact: bool,
    pub(super) slots: Vec<Slot<C>>,
    /// How many slots are taken.
    pub(super) scopes: usize,
    /// Threads that are running destructors and finalizers.
    pub(super) cleaners: Vec<usize>,
    pub(super) is_paused: bool,
    pub(super) pauses: u64,
    /// Threads waiting to pause the heap, and to enter it.
    pub(super) stoppers: usize,
    pub(super) entrants: usize,
    /// Entrants that waited for the last pause. They get in before the next, so they cannot starve.
    pub(super) admitted: usize,
    pub(super) requested: Option<usize>,
    /// The debt at which a pause is due, and at which it can wait no longer.
    pub(super) due_at: (u64, u64),
    pub(super) turnstile: Turnstile,
    /// Background collectors, to which scopes leave a pause until it can wait no longer.
    pub(super) helpers: usize,
    pub(super) is_summoned: bool,
}

impl<C> State<C> {
    pub(super) fn new(due_at: (u64, u64)) -> Self {
        Self {
            life: Life::Open,
            is_exact: true,
            slots: Vec::new(),
            scopes: 0,
            cleaners: Vec::new(),
            is_paused: false,
            pauses: 0,
            stoppers: 0,
            entrants: 0,
            admitted: 0,
            requested: None,
            due_at,
            turnstile: Turnstile::new(),
            helpers: 0,
            is_summoned: false,
        }
    }

    #[inline]
    pub(super) fn slot_of(&self, thread: Option<usize>) -> Option<usize> {
        self.slots.iter().position(|slot| slot.thread == thread)
    }

    #[inline]
    pub(super) fn enter(&mut self, thread: usize, make: impl FnOnce() -> C) -> usize {
        let own = self.slots.iter().position(|slot| slot.thread.is_none() && slot.user == thread);
        let index = own.or_else(|| self.slot_of(None)).unwrap_or_else(|| {
            self.slots.push(Slot { thread: None, user: thread, context: make() });
            self.slots.len() - 1
        });
        (self.slots[index].thread, self.slots[index].user) = (Some(thread), thread);
        self.scopes += 1;
        index
    }

    /// Whether a scope that opens or ends now would have nothing to wait for, and nobody to tell.
    pub(super) fn is_calm(&self) -> bool {
        self.life == Life::Open
            && !self.is_paused
            && self.stoppers + self.entrants + self.admitted == 0
            && self.requested.is_none()
            && self.turnstile.closed_until().is_none()
    }

    /// Ends the outermost scope in slot `index`, and says whether it may have something to do.
    #[inline(always)]
    pub(super) fn leave(&mut self, index: usize, debt: u64) -> bool {
        self.slots[index].thread = None;
        self.scopes -= 1;
        debt >= self.due_at.0
            || self.requested.is_some()
            || self.stoppers > 0
            || self.life != Life::Open
    }

    pub(super) fn duty(&mut self, thread: usize, debt: u64, is_unwinding: bool) -> Leaving<C> {
        if self.life != Life::Open {
            return self.claim_teardown().map_or(Leaving::Nothing, Leaving::TearDown);
        }
        let is_urgent = debt >= self.due_at.1;
        // A stopper takes a while to wake, and this thread could be back inside before it does.
        if is_urgent && (self.stoppers > 0 || !self.can_pause()) {
            self.turnstile.close_urgently();
        }
        if self.stoppers > 0 {
            return if self.scopes == 0 { Leaving::WakeStoppers } else { Leaving::Nothing };
        }
        // A request is met even while unwinding, so that a retry after `HeapFull` finds room.
        if self.requested.is_none() {
            if self.helpers > 0 && !is_urgent && self.due_at.0 > 0 {
                let was_summoned = std::mem::replace(&mut self.is_summoned, true);
                return if was_summoned { Leaving::Nothing } else { Leaving::WakeHelpers };
            }
            // Pacing inside a finalizer that registers itself again would never end. But behind a
            // closed turnstile, no other thread can come to run the pause.
            let is_awaited = self.turnstile.closed_until().is_some();
            if !is_awaited && (is_unwinding || self.cleaners.contains(&thread)) {
                return Leaving::Nothing;
            }
        }
        if self.can_pause() {
            return Leaving::Pause(self.pause(thread));
        }
        self.turnstile.close();
        Leaving::Nothing
    }

    pub(super) fn can_pause(&self) -> bool {
        !self.is_paused && self.scopes == 0 && self.admitted == 0
    }

    pub(super) fn pause(&mut self, thread: usize) -> World<C> {
        self.is_paused = true;
        self.is_summoned = false;
        self.turnstile.succeed();
        let (requested, is_cleaning) = (self.requested.take(), self.cleaners.contains(&thread));
        World { slots: std::mem::take(&mut self.slots), requested, is_cleaning }
    }

    pub(super) fn resume(&mut self, world: World<C>, due_at: (u64, u64)) {
        self.slots = world.slots;
        self.is_paused = false;
        self.pauses += 1;
        self.admitted = self.entrants;
        self.due_at = due_at;
    }

    pub(super) fn claim_teardown(&mut self) -> Option<World<C>> {
        let is_deserted = !self.is_paused && self.scopes == 0 && self.cleaners.is_empty();
        (self.life == Life::Closed && is_deserted).then(|| {
            self.life = Life::Gone;
            self.pause(0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUE: u64 = 100;
    const URGENT: u64 = 200;

    fn with_scopes(threads: usize) -> State<()> {
        let mut state = State::new((DUE, URGENT));
        (0..threads).for_each(|thread| _ = state.enter(thread, || ()));
        state
    }

    fn leave(state: &mut State<()>, thread: usize, debt: u64) -> Leaving<()> {
        let slot = state.slot_of(Some(thread)).unwrap();
        if state.leave(slot, debt) { state.duty(thread, debt, false) } else { Leaving::Nothing }
    }

    #[test]
    fn the_last_thread_out_runs_a_pause_that_is_due_and_the_others_close_the_turnstile() {
        let mut state = with_scopes(3);
        assert!(matches!(leave(&mut state, 0, DUE - 1), Leaving::Nothing));
        assert!(state.turnstile.closed_until().is_none());
        assert!(matches!(leave(&mut state, 1, DUE), Leaving::Nothing));
        assert!(state.turnstile.closed_until().is_some());
        let Leaving::Pause(world) = leave(&mut state, 2, DUE) else { panic!("no pause") };
        assert!(world.contexts().count() == 3 && state.turnstile.closed_until().is_none());
    }

    #[test]
    fn threads_that_waited_out_a_pause_get_in_before_the_next() {
        let mut state = with_scopes(0);
        let world = state.pause(0);
        state.entrants = 1;
        state.resume(world, (DUE, URGENT));
        assert!(!state.can_pause());
    }

    #[test]
    fn an_urgent_pause_holds_newcomers_back_for_a_thread_that_is_admitted_and_has_yet_to_run() {
        let mut state = with_scopes(2);
        leave(&mut state, 0, DUE);
        let Leaving::Pause(world) = leave(&mut state, 1, DUE) else { panic!("no pause") };
        state.entrants = 1;
        state.resume(world, (DUE, URGENT));
        state.turnstile.stay_open_for_ever();

        state.enter(1, || ());
        assert!(matches!(leave(&mut state, 1, URGENT), Leaving::Nothing));
        assert!(state.turnstile.closed_until().is_some());
    }

    #[test]
    fn an_urgent_pause_holds_newcomers_back_for_a_stopper_that_has_yet_to_wake() {
        let mut state = with_scopes(1);
        state.stoppers = 1;
        state.turnstile.stay_open_for_ever();
        assert!(matches!(leave(&mut state, 0, URGENT), Leaving::WakeStoppers));
        assert!(state.turnstile.closed_until().is_some());
    }

    #[test]
    fn a_finalizer_or_an_unwinding_thread_runs_only_a_pause_that_others_are_held_back_for() {
        for (is_unwinding, threads) in [(false, 1), (false, 2), (true, 1), (true, 2)] {
            let mut state = with_scopes(threads);
            state.cleaners.extend((!is_unwinding).then_some(0));
            (1..threads).for_each(|other| _ = leave(&mut state, other, URGENT));
            state.leave(0, URGENT);
            let pauses = matches!(state.duty(0, URGENT, is_unwinding), Leaving::Pause(_));
            assert_eq!(pauses, threads > 1);
        }
    }

    #[test]
    fn a_helper_is_summoned_once_and_gets_the_pause_until_it_is_urgent() {
        let mut state = with_scopes(3);
        state.helpers = 1;
        assert!(matches!(leave(&mut state, 0, DUE), Leaving::WakeHelpers));
        assert!(matches!(leave(&mut state, 1, URGENT - 1), Leaving::Nothing));
        assert!(matches!(leave(&mut state, 2, URGENT), Leaving::Pause(_)));
    }

    #[test]
    fn a_closed_heap_is_torn_down_once_by_the_last_thread_at_work() {
        let mut state = with_scopes(1);
        (state.life, state.cleaners) = (Life::Closed, vec![7]);
        assert!(matches!(leave(&mut state, 0, 0), Leaving::Nothing));
        state.cleaners.clear();
        assert!(state.claim_teardown().is_some() && state.claim_teardown().is_none());
    }
}
