//! The user code that follows a pause: destructors, finalizers and hooks.
//!
//! It runs with no lock held and outside any scope, so it may drop handles, open scopes, collect
//! and panic. A thread never nests it: what such code queues is run by the loop already going.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::thread;

use super::HeapRef;
use super::gate::World;
use crate::Mode;
use crate::heap::handle::Job;

/// Holds the first of several panics until the heap is in order again.
#[derive(Default)]
#[must_use]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    pub(crate) fn keep<R>(&mut self, result: thread::Result<R>) -> Option<R> {
        result.map_err(|payload| self.merge(Self(Some(payload)))).ok()
    }

    pub(super) fn merge(&mut self, later: Self) {
        if self.0.is_none() {
            *self = later;
        } else {
            later.discard();
        }
    }

    /// Passes the panic on, unless the thread is unwinding already and that would abort.
    pub(super) fn resume(self) {
        match self.0 {
            Some(payload) if !thread::panicking() => resume_unwind(payload),
            _ => self.discard(),
        }
    }

    /// A payload's own `Drop` may panic too.
    fn discard(self) {
        if let Err(another) = catch_unwind(AssertUnwindSafe(|| drop(self))) {
            std::mem::forget(another);
        }
    }
}

impl<M: Mode> HeapRef<M> {
    /// Runs what is queued, and says whether this thread was free to.
    pub(super) fn clean_up(&self, finalizers: bool, panics: &mut FirstPanic) -> bool {
        let core = self.core();
        if !core.gate.begin_cleaning() {
            return false;
        }
        loop {
            self.run_destructors(panics);
            let Some(job) = core.handles.lock().next_job(finalizers) else { break };
            panics.keep(catch_unwind(AssertUnwindSafe(|| self.run_job(&job))));
        }
        if let Some(world) = core.gate.end_cleaning() {
            panics.merge(self.tear_down(world));
        }
        true
    }

    fn run_job(&self, job: &Job) {
        // With the heap dropped, jobs lapse.
        let _ = self.try_mutate(|mc| {
            // The scope keeps the object from here on.
            mc.core().handles.lock().remove_root(job.root);
            // SAFETY: I1. The job was made for this object and this heap.
            unsafe { (job.run)(job.object, NonNull::from(mc).cast()) }
        });
    }

    fn run_destructors(&self, panics: &mut FirstPanic) {
        let core = self.core();
        loop {
            let Some(doomed) = core.space.lock().next_doomed() else { return };
            core.remove_external(doomed.drop_all(panics));
            core.space.lock().finish(doomed);
        }
    }

    /// Drops every object and frees all memory. Handles keep only an empty shell.
    pub(super) fn tear_down(&self, world: World<M>) -> FirstPanic {
        let core = self.core();
        {
            let mut state = core.collection.lock();
            state.collector.shut_down();
            core.handles.lock().shut_down(state.collector.counts[0] + 1);
        }
        core.with_space(|space| {
            world.contexts().for_each(|context| context.cursors.release(space));
            space.doom_all();
        });
        world.dissolve();
        let mut panics = FirstPanic::default();
        self.run_destructors(&mut panics);
        core.space.lock().trim(0, usize::MAX);
        panics
    }
}
