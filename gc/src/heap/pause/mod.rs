//! Pauses: what runs between stopping the heap and resuming it.

#![forbid(unsafe_code)]

pub(super) mod background;
pub(super) mod cleanup;
mod debt;
pub(super) mod garbage;
#[cfg(feature = "tracing")]
mod span;
#[cfg(all(test, not(any(loom, miri))))]
mod tests;
pub(super) mod timed;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use super::core::{Collecting, Core};
use super::scope::context::ContextPtr;
use super::scope::gate::{Refusal, World};
use super::{HeapRef, Pacing};
use crate::collector::{Pacer, PauseToken, Paused, Situation, Totals};
use crate::space::{Budget, Usage};
use crate::sys::clock::Instant;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;
#[cfg(loom)]
use crate::sys::sync::model;
use crate::sys::{FirstPanic, memory};
use crate::{MAX_GENERATION, Mode};
use cleanup::CleanUpPlan;
use garbage::Garbage;

/// The least steps that an automatic pause may spend on returning memory.
const TRIM_STEPS: usize = 2048;
/// After a collection on request has freed this much, the C allocator is asked to do its part.
const ALLOCATOR_TRIM_BYTES: usize = 4 << 20;

/// The heap, with no scope open and every lock held.
pub(crate) struct Pause<'a, M: Mode> {
    pub(super) state: &'a mut Collecting,
    pub(crate) heap: Paused<'a>,
    pub(super) garbage: &'a Garbage<M>,
    history: Totals,
    verifier: Option<super::builder::Verifier>,
    /// What the caller will run afterwards, if it is free to.
    plan: Option<CleanUpPlan>,
    /// The oldest generation worked on, if any was.
    pub(super) generation: Option<usize>,
    returns_all_memory: bool,
    /// Whether a thread will mark the older generations beside the scopes.
    has_concurrent_marker: bool,
    /// Whether its caller collects until nothing can be dead, and so needs to know what can be.
    is_idle: bool,
}

impl<M: Mode> Pause<'_, M> {
    pub(super) fn in_progress(&self) -> Option<usize> {
        self.state.collector.in_progress()
    }

    /// Starts a collection of `generation` or older, unless one is in progress.
    pub(super) fn begin(&mut self, generation: usize) {
        if self.in_progress().is_none() {
            self.state.collector.begin(generation, self.is_idle, &mut self.heap);
            let (generation, now) = (self.state.collector.generation(), self.totals());
            self.state.pacer.began(generation, now, self.has_concurrent_marker && generation > 0);
            self.state.timing.began(generation);
            self.garbage.begin_collection(generation);
        }
    }

    /// Continues the collection in progress, and says whether it finished. If the collection is late,
    /// the first call of a pause goes past its budget.
    pub(super) fn advance(&mut self, budget: &mut Budget) -> thread::Result<bool> {
        let had_marked = self.state.collector.has_marked();
        if self.generation.is_none() {
            let now = self.totals();
            let late_steps = self.state.pacer.late_steps(now, !had_marked);
            budget.extend(late_steps);
            // A late pause does every kind of work, so that a long enough one ends the collection.
            self.heap.hands_over &= late_steps == 0;
        }
        let Collecting { collector, stats, .. } = self.state;
        let before = budget.spent();
        let finished = collector.advance(budget, &mut self.heap);
        let generation = collector.generation();
        #[cfg(loom)]
        model::record(model::Event::Collected {
            generation,
            is_finished: matches!(finished, Ok(true)),
        });
        self.generation = self.generation.max(Some(generation));
        stats.collector_steps += budget.spent_since(before) as u64;
        let is_finished = finished.inspect_err(|_| self.garbage.note(garbage::OLD))?;
        if collector.may_old_depend_on_recent() {
            self.garbage.note(garbage::DEPENDENT);
        }

        let now = self.totals();
        let Collecting { collector, pacer, timing, is_unannounced, .. } = self.state;
        if !had_marked && (is_finished || collector.has_marked()) {
            pacer.marked(now);
        }
        if !is_finished {
            return Ok(false);
        }
        pacer.collected(generation, now, collector.removed_entries);
        timing.finished(generation);
        if collector.may_have_made_garbage() {
            self.garbage.note(garbage::OLD);
        }
        *is_unannounced |= generation == MAX_GENERATION;
        if let Some(verify) = self.verifier {
            catch_unwind(AssertUnwindSafe(|| verify(collector, &self.heap)))?;
        }
        Ok(true)
    }

    /// Leaves no collection in progress, and throws no marking away.
    pub(crate) fn complete(&mut self) -> thread::Result<()> {
        self.in_progress().map_or(Ok(()), |_| self.advance(&mut Budget::unlimited()).map(drop))
    }

    pub(crate) fn has_collected(&self) -> bool {
        self.generation.is_some()
    }

    /// Runs a whole collection that starts now, and so frees all that is unreachable now.
    pub(crate) fn collect(&mut self, generation: usize) -> thread::Result<()> {
        self.state.collector.abandon_marking(self.heap.handles);
        self.complete()?;
        self.begin(generation);
        self.complete()
    }

    /// Like [`Self::collect`], for a user who asked: a full one also returns spare memory.
    pub(crate) fn collect_on_request(&mut self, generation: usize) -> thread::Result<()> {
        self.returns_all_memory |= generation == MAX_GENERATION;
        self.collect(generation)?;
        self.return_memory(&mut Budget::unlimited());
        Ok(())
    }

    /// Gives the system the memory that will not be needed soon, and says whether that was all.
    pub(super) fn return_memory(&mut self, budget: &mut Budget) -> bool {
        self.return_memory_beyond(self.state.pacer.reserve(self.totals()), budget)
    }

    fn return_memory_beyond(&mut self, reserve: usize, budget: &mut Budget) -> bool {
        let before = budget.spent();
        let is_finished = self.heap.space.trim(reserve, budget);
        let keeps_spare = !is_finished || reserve > Pacer::IDLE_RESERVE;
        self.garbage.note_spare_memory(keeps_spare && !self.returns_all_memory);
        self.state.stats.collector_steps += budget.spent_since(before) as u64;
        is_finished
    }

    fn keep_pace(&mut self) -> thread::Result<()> {
        if self.state.pacer.pacing == Pacing::Stress {
            self.collect(0)?;
            self.collect(MAX_GENERATION)?;
            self.return_memory(&mut Budget::unlimited());
            return Ok(());
        }
        let (now, is_first) = (self.totals(), self.in_progress().is_none());
        if is_first {
            let may_have_old_garbage =
                self.garbage.has(garbage::MIDDLE | garbage::OLD) || self.heap.handles.has_anchors();
            let situation =
                Situation { may_have_old_garbage, heavy_steps: self.state.collector.heavy_steps() };
            let Some(generation) = self.state.pacer.choose(now, situation) else { return Ok(()) };
            self.begin(generation);
        }
        let Collecting { collector, pacer, .. } = self.state;
        self.heap.hands_over = self.has_concurrent_marker
            && collector.suits_concurrent_marking()
            && pacer.may_hand_over(now);
        let mut budget = pacer.budget(now, is_first, self.heap.hands_over);
        self.advance(&mut budget)?;
        let steps = TRIM_STEPS.max(self.state.pacer.new_bytes(now) / 128);
        self.return_memory(&mut if budget.is_unlimited() { budget } else { Budget::of(steps) });
        Ok(())
    }

    /// Whether the caller has anything to run after this pause.
    pub(super) fn has_clean_up(&self) -> bool {
        self.plan.is_some_and(|plan| self.has_any_of(plan))
    }

    fn has_any_of(&self, CleanUpPlan { destructors, finalizers, .. }: CleanUpPlan) -> bool {
        (destructors && self.heap.space.has_doomed()) || self.heap.handles.has_jobs(finalizers)
    }

    pub(super) fn totals(&self) -> Totals {
        self.state.totals(self.history, self.heap.space.usage, self.heap.external)
    }

    fn finish(&mut self, core: &Core<M>, started: Instant) {
        if let Some(generation) = self.generation {
            let now = self.totals();
            self.state.pacer.paused(now);
            if self.returns_all_memory {
                self.state.pacer.forget_bursts();
            }
            self.state.stats.record_pause(generation, started.elapsed());
            core.probes.next_epoch();
        }
        // What the caller is sure to run wakes nobody.
        let is_left = match self.plan {
            Some(CleanUpPlan { limit: None, destructors: true, .. }) => false,
            Some(CleanUpPlan { limit: None, .. }) => self.heap.space.has_doomed(),
            _ => self.has_any_of(CleanUpPlan::on_request(&core.settings)),
        };
        let is_left = is_left || (self.heap.space.has_released() && !self.returns_all_memory);
        let collecting = self.in_progress().map_or(0, |_| garbage::COLLECTING);
        self.garbage.set_progress(collecting | if is_left { garbage::UNFINISHED } else { 0 });
    }
}

impl Collecting {
    fn totals(&self, history: Totals, usage: Usage, external: usize) -> Totals {
        let limited = usage.bytes.saturating_add(external);
        Totals {
            in_use: limited.saturating_add(self.collector.owned()),
            limited,
            opaque: self.collector.opaque(),
            descriptors: self.collector.descriptors(),
            allocated: usage.allocated_bytes + history.allocated,
            steps: self.stats.collector_steps,
            ..history
        }
    }
}

/// What a pause leaves for after it.
struct Aftermath {
    due_at: (u64, u64),
    has_clean_up: bool,
    returns_all_memory: bool,
    #[cfg(feature = "tracing")]
    summary: Option<span::Summary>,
}

impl<M: Mode> HeapRef<M> {
    /// Runs the pause that a scope exit found due.
    pub(super) fn pace(&self, world: World<ContextPtr<M>>) -> FirstPanic {
        let (core, mut panics) = (self.core(), FirstPanic::default());
        if world.requested.is_none() && self.is_slice_due_by_clock() {
            return self.keep_responsive(world);
        }
        let was_requested = world.requested.is_some();
        let has_concurrent_marker = core.settings.concurrent_marking && core.gate.has_helper();
        let mut plan = CleanUpPlan::at_scope_exit(&core.settings);
        if !was_requested && core.settings.pacing != Pacing::Stress {
            plan = plan.rationed(core.handles.lock().unfinished_rounds);
        }
        self.run_pause(world, plan, &mut panics, |pause| {
            pause.has_concurrent_marker = has_concurrent_marker;
            if was_requested { Ok(()) } else { pause.keep_pace() }
        });
        panics
    }

    /// Runs `work` in a pause, once the scopes of other threads have ended. It must run no user
    /// code but `Trace`, and must leave no collection half way through a step.
    #[cfg_attr(loom, track_caller)]
    pub(crate) fn pause<R>(
        &self,
        patience: Duration,
        work: impl FnOnce(&mut Pause<'_, M>) -> thread::Result<R>,
    ) -> Result<R, Refusal> {
        #[cfg(loom)]
        model::record(model::Event::PauseRequested);
        let (world, mut panics) = (self.core().gate.stop(patience)?, FirstPanic::default());
        let plan = CleanUpPlan::on_request(&self.core().settings);
        let result = self.run_pause(world, plan, &mut panics, work);
        // A panic is passed on, unless this thread is already panicking.
        panics.resume();
        result.ok_or(Refusal::Busy)
    }

    /// Runs `work`, resumes the heap, and runs `plan`. Returns `None` if `work` panicked.
    pub(super) fn run_pause<R>(
        &self,
        world: World<ContextPtr<M>>,
        plan: CleanUpPlan,
        panics: &mut FirstPanic,
        work: impl FnOnce(&mut Pause<'_, M>) -> thread::Result<R>,
    ) -> Option<R> {
        let (mut work, mut result) = (Some(work), None);
        let mut work = |pause: &mut Pause<'_, M>| {
            result = work.take().map(|work| work(pause)).transpose()?;
            Ok(())
        };
        let aftermath =
            world.with_token(|token| self.with_locks(&world, token, plan, panics, &mut work));
        self.resume(world, aftermath, plan, panics);
        result
    }

    fn with_locks(
        &self,
        world: &World<ContextPtr<M>>,
        token: &PauseToken,
        plan: CleanUpPlan,
        panics: &mut FirstPanic,
        work: &mut dyn FnMut(&mut Pause<'_, M>) -> thread::Result<()>,
    ) -> Aftermath {
        let (core, started) = (self.core(), Instant::now());
        if core.reclaimer.bytes() > 0 {
            core.reclaimer.free_all(world.contexts().map(|context| &context.epoch));
        }
        let (mut state, mut handles) = (core.collection.lock(), core.handles.lock());
        core.cancellations.store(std::ptr::null_mut(), Relaxed);
        let logs = world.contexts().map(|context| context.written.borrow_mut());
        state.collector.absorb(core.new_owned.bytes(), logs);
        core.new_owned.set(0);
        core.with_space(|space| {
            for context in world.contexts() {
                context.cursors.release(space);
                context.watched.borrow_mut().clear();
                context.graph.reset();
                state.stats.entry_steps += context.entry_steps.take();
            }
            let (external, finalizing_steps) = (core.external(), core.settings.finalizing_steps);
            let (handles, hands_over) = (&mut *handles, false);
            let mut pause = Pause {
                state: &mut state,
                heap: Paused { token, space, handles, external, finalizing_steps, hands_over },
                garbage: &core.garbage,
                history: core.history(),
                verifier: core.settings.verifier.filter(|_| core.settings.verify),
                plan: Some(plan).filter(|_| !world.is_cleaning),
                generation: None,
                returns_all_memory: false,
                has_concurrent_marker: false,
                is_idle: false,
            };
            #[cfg(feature = "tracing")]
            let bytes_before = pause.totals().limited;
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                world.requested.map_or(Ok(()), |wanted| pause.collect_on_request(wanted))?;
                work(&mut pause)
            }));
            panics.keep(outcome.and_then(|outcome| outcome));
            core.change_external(external, pause.heap.external);
            pause.finish(core, started);
            Aftermath {
                due_at: pause.state.pacer.due_at(pause.in_progress().is_some()),
                has_clean_up: pause.has_clean_up(),
                returns_all_memory: pause.returns_all_memory,
                #[cfg(feature = "tracing")]
                summary: span::Summary::of(&pause, bytes_before),
            }
        })
    }

    /// Lets the debt that destructors and finalizers have made pay for no steps. If it did, each slice
    /// of a sweep could queue more of them than the last. What they allocate still counts as growth.
    fn forgive_clean_up(&self) {
        let core = self.core();
        // A background collector cannot tell its own debt from that of the other threads.
        if core.garbage.has(garbage::COLLECTING) && !core.gate.has_helper() {
            let mut state = core.collection.lock();
            let now = state.totals(core.history(), core.space.lock().usage, core.external());
            state.pacer.paused(now);
        }
    }

    fn resume(
        &self,
        world: World<ContextPtr<M>>,
        aftermath: Aftermath,
        plan: CleanUpPlan,
        panics: &mut FirstPanic,
    ) {
        let core = self.core();
        if let Some(world) = core.gate.resume(world, aftermath.due_at) {
            panics.merge(self.tear_down(world));
        } else if aftermath.has_clean_up {
            let debt = core.debt();
            core.probes.during_cleanup(|| _ = self.clean_up(plan, panics));
            if core.debt() != debt {
                self.forgive_clean_up();
            }
        }
        #[cfg(feature = "tracing")]
        if let Some(summary) = aftermath.summary {
            panics.catch(|| summary.emit());
        }
        if aftermath.returns_all_memory {
            let freed = core.with_space(|space| {
                space.trim(0, &mut Budget::unlimited());
                space.take_freed_bytes()
            });
            if freed.saturating_add(core.handles.lock().take_freed_bytes()) >= ALLOCATOR_TRIM_BYTES
            {
                memory::trim_allocator();
            }
        }
        panics.catch(|| self.announce_full_collection());
        panics.catch(|| self.call_garbage_hooks_if_due());
    }
}
