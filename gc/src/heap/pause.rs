//! Pauses: what runs between stopping the heap and resuming it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::{Duration, Instant};

use super::core::Collecting;
use super::gate::{Refusal, World};
use super::{FirstPanic, HeapRef, Pacing};
use crate::collector::{Budget, Memory, Territory};
use crate::inspect::Unavailable;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;
use crate::{MAX_GENERATION, Mode};

/// The most memory that one automatic pause returns to the system, which takes time.
const TRIM_BYTES: usize = 2 << 20;

/// The heap, with no scope open and every lock held.
pub(crate) struct Pause<'a> {
    pub(super) state: &'a mut Collecting,
    pub(crate) heap: Territory<'a>,
    ever_external: u64,
    outgrown: u64,
    verify: bool,
    started: Instant,
    /// The oldest generation worked on, if any was.
    pub(super) generation: Option<usize>,
    returns_all_memory: bool,
}

impl From<Refusal> for Unavailable {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::InScope => Self::InScope,
            Refusal::Busy => Self::Busy,
            Refusal::Dropped => Self::Dropped,
        }
    }
}

impl Pause<'_> {
    /// Continues the collection in progress or starts one, and says whether it finished.
    pub(super) fn advance(
        &mut self,
        generation: usize,
        mut budget: Budget,
    ) -> thread::Result<bool> {
        let collector = &mut self.state.collector;
        let finished = collector.advance(generation, &mut budget, &mut self.heap);
        let generation = collector.generation();
        self.generation = self.generation.max(Some(generation));
        self.state.stats.collector_steps += budget.spent() as u64;
        if !finished? {
            return Ok(false);
        }
        self.state.pacer.collected(generation, self.memory());
        if self.verify {
            catch_unwind(AssertUnwindSafe(|| self.state.collector.verify(&self.heap)))?;
        }
        Ok(true)
    }

    /// Leaves no collection in progress, by the quickest way.
    pub(crate) fn settle(&mut self) -> thread::Result<()> {
        self.state.collector.abandon_marking(self.heap.space);
        self.complete()
    }

    /// Leaves no collection in progress, and throws no marking away.
    pub(crate) fn complete(&mut self) -> thread::Result<()> {
        match self.state.collector.in_progress() {
            Some(generation) => self.advance(generation, Budget::unlimited()).map(drop),
            None => Ok(()),
        }
    }

    pub(crate) fn has_collected(&self) -> bool {
        self.generation.is_some()
    }

    /// Runs a whole collection that starts now, and so frees all that is unreachable now.
    pub(crate) fn collect(&mut self, generation: usize) -> thread::Result<()> {
        self.settle()?;
        self.advance(generation, Budget::unlimited()).map(drop)
    }

    /// Like [`Self::collect`], for a user who asked: a full one also returns spare memory.
    pub(crate) fn collect_on_request(&mut self, generation: usize) -> thread::Result<()> {
        self.returns_all_memory |= generation == MAX_GENERATION;
        self.collect(generation)
    }

    fn keep_pace(&mut self) -> thread::Result<()> {
        if self.state.pacer.pacing == Pacing::Stress {
            self.collect(0)?;
            return self.collect(MAX_GENERATION);
        }
        let in_progress = self.state.collector.in_progress().is_some();
        let (generation, budget) = self.state.pacer.plan(self.memory(), in_progress);
        self.advance(generation, budget).map(drop)
    }

    pub(super) fn memory(&self) -> Memory {
        let usage = self.heap.space.usage;
        Memory {
            in_use: usage.bytes.saturating_add(self.heap.external),
            ever_allocated: usage.allocated_bytes + self.ever_external,
            outgrown: self.outgrown,
        }
    }

    /// Returns the allocation total at which the next pause is due.
    fn finish(&mut self) -> u64 {
        if let Some(generation) = self.generation {
            let memory = self.memory();
            self.state.pacer.paused(memory);
            if self.returns_all_memory {
                self.state.pacer.forget_bursts();
            } else {
                self.heap.space.trim(self.state.pacer.reserve(memory), TRIM_BYTES);
            }
            self.state.stats.record_pause(generation, self.started.elapsed());
        }
        self.state.pacer.due_at(self.state.collector.in_progress().is_some())
    }
}

impl<M: Mode> HeapRef<M> {
    /// Runs the pause that a scope exit found due.
    #[inline(never)]
    pub(super) fn pace(&self, world: World<M>) {
        let was_requested = world.requested.is_some();
        self.run_pause(world, |pause| if was_requested { Ok(()) } else { pause.keep_pace() });
    }

    /// Runs `work` in a pause, once the scopes of other threads have ended. It must run no user
    /// code but `Trace`, and must leave no collection half way through a step.
    pub(crate) fn pause<R>(
        &self,
        patience: Duration,
        work: impl FnOnce(&mut Pause<'_>) -> thread::Result<R>,
    ) -> Result<R, Refusal> {
        // A panic is passed on, unless this thread is already panicking.
        self.run_pause(self.core().gate.stop(patience)?, work).ok_or(Refusal::Busy)
    }

    fn run_pause<R>(
        &self,
        world: World<M>,
        work: impl FnOnce(&mut Pause<'_>) -> thread::Result<R>,
    ) -> Option<R> {
        let core = self.core();
        let mut panics = FirstPanic::default();
        #[cfg(feature = "tracing")]
        let mut summary = None;
        let (result, due_at, returns_all_memory, has_chores) = {
            let started = Instant::now();
            let (mut state, mut handles) = (core.collection.lock(), core.handles.lock());
            core.cancellations.store(std::ptr::null_mut(), Relaxed);
            core.with_space(|space| {
                for context in world.contexts() {
                    context.cursors.release(space);
                    state.collector.absorb(&mut context.written.borrow_mut());
                    state.stats.entry_steps += context.entry_steps.take();
                }
                let external = core.external();
                let mut pause = Pause {
                    state: &mut state,
                    heap: Territory { space, handles: &mut handles, external },
                    ever_external: core.ever_external(),
                    outgrown: core.outgrown(),
                    verify: core.settings.verify,
                    started,
                    generation: None,
                    returns_all_memory: false,
                };
                #[cfg(feature = "tracing")]
                let bytes_before = pause.memory().in_use;
                let run = AssertUnwindSafe(|| {
                    world.requested.map_or(Ok(()), |wanted| pause.collect_on_request(wanted))?;
                    work(&mut pause)
                });
                let result = panics.keep(catch_unwind(run).and_then(|result| result));
                core.remove_external(external.wrapping_sub(pause.heap.external));
                let has_chores = pause.heap.space.has_doomed()
                    || pause.heap.handles.has_jobs(!core.settings.defer_finalizers);
                if pause.has_collected() {
                    core.probes.next_epoch();
                }
                let due_at = pause.finish();
                #[cfg(feature = "tracing")]
                {
                    summary = super::span::Summary::of(&pause, bytes_before);
                }
                (result, due_at, pause.returns_all_memory, has_chores)
            })
        };
        if let Some(world) = core.gate.resume(world, due_at) {
            panics.merge(self.tear_down(world));
        } else if has_chores {
            let finalizers = !core.settings.defer_finalizers;
            core.probes.during_cleanup(|| _ = self.clean_up(finalizers, &mut panics));
        }
        #[cfg(feature = "tracing")]
        if let Some(summary) = summary {
            panics.keep(catch_unwind(|| summary.emit()));
        }
        if returns_all_memory {
            core.space.lock().trim(0, usize::MAX);
        }
        panics.resume();
        result
    }
}
