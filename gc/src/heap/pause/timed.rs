//! Collecting for a given time: on request, when the program is idle, and by the clock.
//!
//! All three run one loop. It does whatever work there is, in slices of a few dozen microseconds, and
//! asks its goal what to do only when the heap is at rest.

#![forbid(unsafe_code)]

use std::thread;
use std::time::Duration;

use super::Pause;
use super::cleanup::CleanUpPlan;
use super::garbage;
use crate::collector::{IdleShare, Pacer, ResponsiveSchedule};
use crate::heap::reference::PATIENCE;
use crate::heap::scope::context::ContextPtr;
use crate::heap::scope::gate::{Refusal, World};
use crate::heap::{Collection, HeapRef, Pacing};
use crate::space::Budget;
use crate::sys::FirstPanic;
use crate::sys::clock::TimeLimit;
use crate::{MAX_GENERATION, Mode};

/// The work between looks at the clock.
const SLICE_STEPS: usize = 1024;
/// The slices in one pause, after which other threads get their turn.
const SLICES_IN_A_PAUSE: usize = 4;
/// Scopes go on collecting during a rest, and only a call can run the destructors that they defer.
const LONGEST_WAIT_FOR_DESTRUCTORS: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(in crate::heap) struct Timing {
    /// Full collections are numbered as they begin. These are the last to begin and to finish.
    last_begun: u64,
    last_finished: u64,
    /// The number of the last that `collect_for` finished.
    last_finished_here: u64,
    run: Option<Run>,
    idle: IdleShare,
    responsive: ResponsiveSchedule,
    /// Whether the clock has called for work that is not finished, and has begun its collection.
    responsive_round: Option<bool>,
}

/// The calls of `collect_for` since it last said `Done`.
#[derive(Default)]
struct Run {
    /// The full collections up to this began before some caller's first.
    too_early: u64,
    has_restarted: bool,
    /// The threads that have made them. `Done` has to hold for whichever is told it.
    callers: Vec<usize>,
}

impl Timing {
    pub(in crate::heap) fn began(&mut self, generation: usize) {
        self.last_begun += u64::from(generation == MAX_GENERATION);
        self.idle.began();
    }

    pub(in crate::heap) fn finished(&mut self, generation: usize) {
        if generation == MAX_GENERATION {
            self.last_finished = self.last_begun;
        }
    }
}

/// What to do with a heap at rest.
enum Next {
    Collect(usize),
    Return(Collection),
}

#[derive(Clone, Copy)]
enum Goal {
    FullCollection,
    /// The time is when the call began.
    NoGarbage(Duration),
    OneResponsiveRound,
}

impl<M: Mode> Pause<'_, M> {
    /// Works for up to `slices`, until there is an answer, code to run after the pause, or no time.
    fn work_towards(
        &mut self,
        goal: Goal,
        slices: usize,
        plan: CleanUpPlan,
    ) -> thread::Result<Option<Collection>> {
        for _ in 0..slices {
            let answer = self.slice_towards(goal)?;
            if answer.is_some() || self.has_clean_up() || plan.is_time_up() {
                return Ok(answer);
            }
        }
        Ok(None)
    }

    /// Works for one slice, and returns the answer if the goal has one.
    fn slice_towards(&mut self, goal: Goal) -> thread::Result<Option<Collection>> {
        let (timing, budget) = (&mut self.state.timing, &mut Budget::of(SLICE_STEPS));
        if let Goal::FullCollection = goal {
            timing.join_run(M::thread_token());
        }
        while !self.has_clean_up() {
            if self.in_progress().is_some() {
                if let Goal::NoGarbage(now) = goal
                    && let Some(wait) = self.state.timing.idle.join(now)
                {
                    return Ok(Some(Collection::Resting(wait)));
                }
                if !self.advance(budget)? {
                    break;
                }
                if let Goal::FullCollection = goal {
                    self.state.timing.last_finished_here = self.state.timing.last_finished;
                }
            } else if !self.return_memory_for(goal, budget) {
                break;
            } else {
                match self.next(goal) {
                    Next::Collect(generation) => self.begin(generation),
                    Next::Return(answer) => return Ok(Some(answer)),
                }
            }
        }
        Ok(None)
    }

    /// An idle heap with nothing left to collect keeps hardly any spare memory.
    fn return_memory_for(&mut self, goal: Goal, budget: &mut Budget) -> bool {
        match goal {
            Goal::NoGarbage(_) if !self.garbage.has(garbage::ANY_AGE) => {
                self.return_memory_beyond(Pacer::IDLE_RESERVE, budget)
            }
            _ => self.return_memory(budget),
        }
    }

    fn next(&mut self, goal: Goal) -> Next {
        let (timing, garbage) = (&mut self.state.timing, self.garbage);
        let needed = garbage.has(garbage::ANY_AGE).then(|| {
            if garbage.has(garbage::OLD) || self.heap.handles.may_have_dead_anchors() {
                return MAX_GENERATION;
            }
            usize::from(garbage.has(garbage::MIDDLE))
        });
        let may_be_old = garbage.has(garbage::MIDDLE | garbage::OLD);
        self.is_idle = !matches!(goal, Goal::FullCollection);
        match (goal, needed) {
            (Goal::FullCollection, _) => timing.continue_run(may_be_old),
            (_, None) => Next::Return(Collection::Done),
            (Goal::NoGarbage(now), Some(generation)) => match timing.idle.wait(now) {
                Some(wait) => Next::Return(Collection::Resting(wait)),
                None => Next::Collect(generation),
            },
            (Goal::OneResponsiveRound, Some(generation)) => {
                match timing.responsive_round.replace(true) {
                    Some(true) => Next::Return(Collection::Done),
                    _ => Next::Collect(generation),
                }
            }
        }
    }
}

impl Timing {
    fn join_run(&mut self, thread: usize) {
        let run = self.run.get_or_insert_default();
        if !run.callers.contains(&thread) {
            run.callers.push(thread);
            run.too_early = self.last_begun;
        }
    }

    fn continue_run(&mut self, may_have_old_garbage: bool) -> Next {
        let Some(run) = &mut self.run else { return Next::Return(Collection::Done) };
        if self.last_finished <= run.too_early {
            return Next::Collect(MAX_GENERATION);
        }
        // If something else finished it, the run may be one that its caller gave up long ago.
        let is_doubtful = self.last_finished_here != self.last_finished && may_have_old_garbage;
        if is_doubtful && !run.has_restarted {
            (run.too_early, run.has_restarted) = (self.last_begun, true);
            return Next::Collect(MAX_GENERATION);
        }
        self.run = None;
        Next::Return(Collection::Done)
    }
}

impl<M: Mode> HeapRef<M> {
    /// As [`Heap::collect_for`](crate::Heap::collect_for). A dropped heap is done.
    pub fn collect_for(&self, time: Duration) -> Collection {
        self.work_on_request(Goal::FullCollection, time)
    }

    /// As [`Heap::collect_idle`](crate::Heap::collect_idle). A dropped heap is done.
    pub fn collect_idle(&self, time: Duration) -> Collection {
        let core = self.core();
        if core.gate.is_in_scope() {
            return Collection::Deferred;
        } else if !core.garbage.has_spare_memory() && core.garbage.arm_if_clean() {
            return Collection::Done;
        }
        let started = (core.settings.clock)();
        let steps = core.collection.lock().stats.collector_steps;
        let clean_ups = core.garbage.clean_ups();
        let answer = self.work_on_request(Goal::NoGarbage(started), time);
        if answer != Collection::Deferred {
            let (ended, mut state) = ((core.settings.clock)(), core.collection.lock());
            let has_worked =
                core.garbage.clean_ups() != clean_ups || state.stats.collector_steps != steps;
            match answer {
                Collection::Resting(_) if !has_worked => state.timing.idle.only_asked(),
                _ => state.timing.idle.worked(started, ended),
            }
        }
        // Another thread may have made garbage since the last pause.
        let is_overtaken = || !core.garbage.arm_if_clean() && self.is_alive();
        match answer {
            Collection::Done if is_overtaken() => Collection::InProgress,
            Collection::Resting(wait) if core.settings.defer_destructors => {
                Collection::Resting(wait.min(LONGEST_WAIT_FOR_DESTRUCTORS))
            }
            _ => answer,
        }
    }

    fn work_on_request(&self, goal: Goal, time: Duration) -> Collection {
        let (core, mut panics) = (self.core(), FirstPanic::default());
        let limit = TimeLimit::after(core.settings.clock, time);
        let plan = CleanUpPlan::on_request(&core.settings).within(limit);
        let stop = || core.gate.stop(limit.remaining().min(PATIENCE));
        let answer = self.work(goal, plan, SLICES_IN_A_PAUSE, &mut panics, stop);
        panics.resume();
        answer
    }

    fn work(
        &self,
        goal: Goal,
        plan: CleanUpPlan,
        slices: usize,
        panics: &mut FirstPanic,
        mut stop: impl FnMut() -> Result<World<ContextPtr<M>>, Refusal>,
    ) -> Collection {
        let mut has_worked = false;
        loop {
            let world = match stop() {
                Ok(world) => world,
                Err(Refusal::Dropped) => return Collection::Done,
                Err(_) if has_worked && plan.is_time_up() => return Collection::InProgress,
                Err(Refusal::InScope | Refusal::Busy) => return Collection::Deferred,
            };
            has_worked = true;
            let answer = self.run_pause(world, plan, panics, |pause| {
                let clock = self.core().settings.clock;
                let idle_since = matches!(goal, Goal::NoGarbage(_)).then(clock);
                let answer = pause.work_towards(goal, slices, plan);
                if let Some(started) = idle_since {
                    pause.state.timing.idle.paused(started, clock());
                }
                answer
            });
            match answer {
                Some(Some(answer)) => return answer,
                Some(None) if !plan.is_time_up() && panics.is_empty() => {}
                _ => return Collection::InProgress,
            }
        }
    }

    #[inline]
    pub(in crate::heap) fn is_slice_due_by_clock(&self) -> bool {
        let core = self.core();
        core.settings.pacing == Pacing::Responsive
            && core.garbage.has_work()
            && (core.settings.clock)() >= Duration::from_nanos(core.next_slice.get())
    }

    /// Runs the slice that the clock calls for.
    pub(in crate::heap) fn keep_responsive(&self, world: World<ContextPtr<M>>) -> FirstPanic {
        let (core, clock, mut panics) =
            (self.core(), self.core().settings.clock, FirstPanic::default());
        let started = clock();
        let time = {
            let Timing { responsive, responsive_round, .. } = &mut core.collection.lock().timing;
            let is_continued = responsive_round.is_some();
            responsive_round.get_or_insert(false);
            responsive.begin_slice(started, is_continued)
        };
        let plan = CleanUpPlan::at_scope_exit(&core.settings).within(TimeLimit::after(clock, time));
        let mut world = Some(world);
        let stop = || world.take().map_or_else(|| core.gate.try_stop(), Ok);
        let answer = self.work(Goal::OneResponsiveRound, plan, usize::MAX, &mut panics, stop);

        let ended = clock();
        let Timing { responsive, responsive_round, .. } = &mut core.collection.lock().timing;
        responsive_round.take_if(|_| answer == Collection::Done);
        responsive.worked(started, ended);
        let next = responsive.next_slice(responsive_round.is_some());
        core.next_slice.set(u64::try_from(next.as_nanos()).unwrap_or(u64::MAX));
        panics
    }
}
