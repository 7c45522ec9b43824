//! The user code that follows a pause: destructors, finalizers and hooks.
//!
//! It runs with no lock held and outside any scope, so it may drop handles, open scopes, collect
//! and panic. A thread never nests it: what such code queues is run by the loop already going.

#![forbid(unsafe_code)]

use super::garbage;
use crate::Mode;
use crate::collector::{Freed, destroy_next};
use crate::heap::scope::context::ContextPtr;
use crate::heap::scope::gate::World;
use crate::heap::{HeapBuilder, HeapRef, Mutation, probes};
use crate::space::Budget;
use crate::sys::FirstPanic;
use crate::sys::clock::TimeLimit;

/// Which of the queued code a caller runs, and until when. Hooks always run.
#[derive(Clone, Copy)]
pub(crate) struct CleanUpPlan {
    pub(in crate::heap) destructors: bool,
    pub(in crate::heap) finalizers: bool,
    pub(in crate::heap) limit: Option<TimeLimit>,
    /// Whether the caller wants short pauses, so that large buffers are left to be freed in pieces.
    is_sliced: bool,
    /// How many pieces of one long finalizer it runs in a row.
    pieces: usize,
}

/// The pieces of a long finalizer that an automatic pause runs, and how many more each later pause does.
/// Growing so, they cannot be outrun.
const PIECES_IN_A_PAUSE: usize = 1024;
const MORE_PIECES: usize = 16;

impl CleanUpPlan {
    pub(in crate::heap) const ALL: Self = Self {
        destructors: true,
        finalizers: true,
        limit: None,
        is_sliced: false,
        pieces: usize::MAX,
    };

    pub(in crate::heap) fn on_request(settings: &HeapBuilder) -> Self {
        Self { finalizers: !settings.defer_finalizers, ..Self::ALL }
    }

    pub(in crate::heap) fn at_scope_exit(settings: &HeapBuilder) -> Self {
        let destructors = !settings.defer_destructors;
        Self { destructors, is_sliced: true, ..Self::on_request(settings) }
    }

    /// For a pause that nobody asked for, after `earlier` in a row that have left a finalizer unfinished.
    pub(super) fn rationed(self, earlier: usize) -> Self {
        Self {
            pieces: earlier.saturating_mul(MORE_PIECES).saturating_add(PIECES_IN_A_PAUSE),
            ..self
        }
    }

    pub(super) fn within(self, limit: TimeLimit) -> Self {
        Self { limit: Some(limit), is_sliced: true, ..self }
    }

    #[inline]
    pub(in crate::heap) fn is_time_up(self) -> bool {
        self.limit.is_some_and(TimeLimit::is_up)
    }
}

impl<M: Mode> HeapRef<M> {
    /// Runs what is queued, and at least one piece of it. Says whether this thread was free to.
    #[inline(never)]
    pub(in crate::heap) fn clean_up(&self, plan: CleanUpPlan, panics: &mut FirstPanic) -> bool {
        let core = self.core();
        if !core.gate.begin_cleaning() {
            return false;
        }
        core.garbage.while_cleaning_up(|| {
            let _working = probes::working(self);
            while !plan.destructors || self.run_destructors(plan, panics) {
                if !self.run_jobs(plan, panics) {
                    break;
                }
            }
        });
        let mut handles = core.handles.lock();
        if handles.take_lost_root() {
            core.garbage.note(garbage::OLD);
        }
        if handles.end_clean_up() && plan.finalizers {
            core.garbage.note(garbage::UNFINISHED);
        }
        drop(handles);
        if let Some(world) = core.gate.end_cleaning() {
            panics.merge(self.tear_down(world));
        }
        true
    }

    /// Runs jobs, each in a scope of its own, until one of them may have caused a collection. Says whether
    /// it ran any and there is time for more.
    fn run_jobs(&self, plan: CleanUpPlan, panics: &mut FirstPanic) -> bool {
        let (core, mut has_run) = (self.core(), false);
        let (pauses, mut pieces) = (core.gate.pauses(), 0);
        while core.gate.pauses() == pauses {
            let handles = core.handles.lock();
            pieces = if handles.has_unfinished_finalizer() { pieces + 1 } else { 0 };
            if !handles.has_jobs(plan.finalizers) {
                break;
            } else if pieces > plan.pieces {
                return false;
            }
            drop(handles);
            // No scope opens once the heap is dropped, and the jobs then lapse.
            has_run = false;
            let job = |mc: &Mutation<'_, M>| {
                has_run = true;
                mc.run_next_job(plan.finalizers);
            };
            panics.catch(|| self.try_mutate(job));
            if !has_run || plan.is_time_up() {
                return false;
            }
        }
        has_run || core.gate.pauses() != pauses
    }

    /// Says whether there is time left.
    fn run_destructors(&self, plan: CleanUpPlan, panics: &mut FirstPanic) -> bool {
        let core = self.core();
        loop {
            let Some(mut doomed) = core.space.lock().next_doomed() else { return true };
            let (mut freed, mut has_time) = (Freed::default(), true);
            let mut destroy_all = || {
                while has_time && destroy_next(&mut doomed, &mut freed) {
                    has_time = !plan.is_time_up();
                }
            };
            // After a panic, the rest of the batch goes back to the queue.
            if panics.catch(&mut destroy_all).is_none() {
                has_time = !plan.is_time_up();
            }
            core.remove_external(freed.bytes);
            if plan.is_sliced && !freed.large.is_empty() {
                freed.large.into_iter().for_each(|buffer| core.space.lock().release(buffer));
                core.garbage.note(garbage::UNFINISHED);
            }
            core.space.lock().return_doomed(doomed);
            if plan.limit.is_some() {
                merge_freed_buffers();
            }
            if !has_time {
                return false;
            }
        }
    }

    /// Drops every object and frees all memory. Handles keep only an empty shell.
    #[inline(never)]
    pub(in crate::heap) fn tear_down(&self, world: World<ContextPtr<M>>) -> FirstPanic {
        let core = self.core();
        {
            let mut state = core.collection.lock();
            state.collector.shut_down();
            core.handles.lock().shut_down(state.collector.counts[0] + 1);
        }
        core.with_space(|space| {
            world.contexts().for_each(|context| context.cursors.abandon(space));
            space.doom_all();
        });
        core.reclaimer.free_all(world.contexts().map(|context| &context.epoch));
        world.dissolve();
        let mut panics = FirstPanic::default();
        panics.catch(|| core.garbage.drop_hooks());
        self.run_destructors(CleanUpPlan::ALL, &mut panics);
        core.new_owned.set(0);
        core.space.lock().trim(0, &mut Budget::unlimited());
        panics
    }
}

/// glibc puts off merging small freed buffers until a large one is asked for or freed, and then does
/// them all. Asking after each block keeps that work inside the call that freed them.
fn merge_freed_buffers() {
    if cfg!(all(target_os = "linux", target_env = "gnu", not(miri))) {
        drop(std::hint::black_box(Vec::<u8>::with_capacity(4096)));
    }
}
