//! Opening and ending scopes.

#![forbid(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::ControlFlow;

use super::context::{Context, ContextPtr, News};
use super::gate::{Duty, Entry};
use crate::Mode;
use crate::heap::graph::{OpenScope, Place};
use crate::heap::pause::garbage;
use crate::heap::probes::Probe;
use crate::heap::{HeapDropped, HeapRef, Mutation, Pacing};
#[cfg(loom)]
use crate::sys::sync::model;
use crate::sys::{FirstPanic, SKIPS_DESTRUCTORS, catch, resume};

type Afterwards = Vec<Box<dyn FnOnce()>>;

impl<M: Mode> HeapRef<M> {
    /// Opens a scope, as [`Heap::mutate`](crate::Heap::mutate) does.
    ///
    /// # Errors
    ///
    /// If the heap has been dropped.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    pub fn try_mutate<R>(
        &self,
        body: impl for<'gc> FnOnce(&Mutation<'gc, M>) -> R,
    ) -> Result<R, HeapDropped> {
        #[cfg(loom)]
        model::reach(model::Point::Scope);
        let scope = Scope::open(self)?;
        #[cfg(loom)]
        model::record(model::Event::ScopeOpened);
        // In a variable, the result is dropped if ending the scope panics.
        let result = if SKIPS_DESTRUCTORS {
            match catch(|| scope.context.run(body)) {
                Ok(result) => result,
                Err(payload) => {
                    drop(scope);
                    resume(payload)
                }
            }
        } else {
            scope.context.run(body)
        };
        #[cfg(loom)]
        model::record(model::Event::ScopeEnding);
        ManuallyDrop::new(scope).end(true);
        Ok(result)
    }

    /// As [`Heap::mutate_in_steps`](crate::Heap::mutate_in_steps).
    ///
    /// # Errors
    ///
    /// If the heap has been dropped.
    ///
    /// # Panics
    ///
    /// Inside a scope.
    #[track_caller]
    pub fn try_mutate_in_steps<R>(
        &self,
        mut step: impl for<'gc> FnMut(&Mutation<'gc, M>) -> ControlFlow<R>,
    ) -> Result<R, HeapDropped> {
        assert!(
            !self.core().gate.is_in_scope(),
            "nothing can be collected between steps inside another scope: start the loop from \
             `Mutation::after_scope`",
        );
        loop {
            if let ControlFlow::Break(result) = self.try_mutate(&mut step)? {
                return Ok(result);
            }
        }
    }
}

impl<M: Mode> Mutation<'_, M> {
    /// Runs `work` on this thread once its outermost scope has ended, and after that scope's pause.
    ///
    /// Nothing is collected while a scope is open. So this is how a handler starts what lasts long,
    /// such as a modal dialog's event loop. Calls run in the order given, even if one panics. If the
    /// outermost scope itself panics, they are dropped and do not run.
    ///
    /// ```
    /// use ephemeron::prelude::*;
    ///
    /// let heap = Heap::new();
    /// heap.mutate(|mc| {
    ///     let heap = mc.heap();
    ///     assert_eq!(heap.collect(), Collection::Deferred);
    ///     mc.after_scope(move || assert_eq!(heap.collect(), Collection::Done));
    /// });
    /// ```
    pub fn after_scope(&self, work: impl FnOnce() + 'static) {
        self.news().afterwards.borrow_mut().push(Box::new(work));
    }
}

/// An open scope. Dropping it ends one that has panicked.
struct Scope<'a, M: Mode> {
    heap: &'a HeapRef<M>,
    context: ContextPtr<M>,
    is_outermost: bool,
    /// Where its heap stood among the open ones, if it is nested inside another heap's scope.
    place: Option<Place>,
}

impl<'a, M: Mode> Scope<'a, M> {
    #[inline(always)]
    fn open(heap: &'a HeapRef<M>) -> Result<Self, HeapDropped> {
        let core = heap.core();
        let is_observed = core.probes.is_on(Probe::Scopes);
        if is_observed {
            heap.announce_scope();
        }
        match core.gate.enter(|| ContextPtr::new(heap))? {
            Entry::Nested(context) => {
                context.nested.update(|count| count + 1);
                let place = OpenScope::come_forward(&context);
                Ok(Self { heap, context, is_outermost: false, place })
            }
            Entry::Outermost(context) => {
                let scope = Self { heap, context, is_outermost: true, place: None };
                OpenScope::open(&context);
                if is_observed {
                    heap.ask_observers();
                }
                Ok(scope)
            }
        }
    }

    #[inline(always)]
    fn end(&self, has_returned: bool) {
        let (context, core) = (&*self.context, self.heap.core());
        if !self.is_outermost {
            if let Some(place) = self.place {
                OpenScope::go_back(context, place);
            }
            return context.nested.update(|count| count - 1);
        }
        if context.nested.get() > 0 {
            ended_out_of_order();
        }
        // Coroutines that interleave inside a scope can leave these stale.
        context.sender.set(None);
        context.deliveries.set(0);
        context.is_limit_waived.set(false);
        OpenScope::close(context);
        core.reclaimer.unpin(&context.epoch);
        if context.has_news.get() {
            return self.heap.leave_with_news(self.context, has_returned);
        }
        if let Some(duty) = core.gate.leave(|| core.debt(), false) {
            self.heap.do_duty(duty).resume();
        }
        self.heap.call_garbage_hooks_if_due();
    }
}

impl<M: Mode> Drop for Scope<'_, M> {
    #[inline(never)]
    fn drop(&mut self) {
        self.end(false);
    }
}

impl<M: Mode> HeapRef<M> {
    #[inline(never)]
    fn leave_with_news(&self, context: ContextPtr<M>, has_returned: bool) {
        let afterwards = self.tell_news(&context);
        let core = self.core();
        let duty = core.gate.leave(|| core.debt(), self.is_slice_due_by_clock());
        if duty.is_none() && afterwards.is_empty() {
            return self.call_garbage_hooks_if_due();
        }
        let mut panics = duty.map(|duty| self.do_duty(duty)).unwrap_or_default();
        panics.catch(|| self.call_garbage_hooks_if_due());
        for work in afterwards {
            panics.catch(|| if has_returned { work() } else { drop(work) });
        }
        panics.resume();
    }

    fn tell_news(&self, context: &Context<M>) -> Afterwards {
        let core = self.core();
        context.has_news.set(core.settings.pacing == Pacing::Responsive);
        let News { garbage, writes, calls, owned, growable, afterwards } = &context.news;
        let (mut owned, mut growable) = (owned.take(), growable.borrow_mut());
        if !growable.is_empty() {
            // Measuring tries locks, which could make another thread's own attempt fail.
            let measure = || owned = owned.saturating_add(context.measure_growth(&mut growable));
            core.gate.if_alone(measure);
            growable.clear();
        }
        core.add_debt(owned, writes.take(), calls.take());
        core.garbage.note(garbage.take());
        core.reclaimer.free_local(&context.epoch);
        afterwards.take()
    }

    #[inline(never)]
    fn do_duty(&self, duty: Duty<ContextPtr<M>>) -> FirstPanic {
        match duty {
            Duty::Pause(world) => {
                let (panics, core) = (self.pace(world), self.core());
                if M::SHARED && core.garbage.has(garbage::COLLECTING | garbage::UNFINISHED) {
                    core.gate.summon();
                }
                panics
            }
            Duty::TearDown(world) => self.tear_down(world),
        }
    }
}

/// Unwinding would free what the nested scope still borrows.
#[cold]
fn ended_out_of_order() -> ! {
    use std::io::Write;
    let message = "a scope ended before one nested in it: do not suspend a coroutine in a scope";
    let _ = writeln!(std::io::stderr(), "{message}");
    std::process::abort()
}
