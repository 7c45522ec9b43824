//! The work that a heap needs from an event loop.

use std::cell::{Cell, OnceCell};
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::event_loop::{Attachment, EventLoop, Job, When};
use super::wake::{Bell, StopOnDrop};
use crate::task::{Failure, Reporter};
use crate::threads::Dispatcher;
use crate::{Collection, Gc, Heap, HeapBuilder, HeapRef, Mutation, Subscribe, Trace};
use crate::{reactive, task};

/// How long input may have to wait for idle collection.
const IDLE_SLICE: Duration = Duration::from_millis(2);
const FRAME: Duration = Duration::from_millis(16);
/// A loop that runs inside a scope cannot collect, and nothing says when the scope has ended.
const RETRY_IN_SCOPE: Duration = Duration::from_millis(100);

/// Builds a heap that `event_loop` looks after, and that lets the loop sleep when it has no work.
///
/// - Garbage is collected when the loop is idle, and destructors run only then.
/// - Posts to the heap's [`dispatcher`] wake the loop, and are delivered when it is idle.
/// - [Tasks](crate::task) run on it, and [deferred effects](reactive::deferred_effect) before each
///   frame.
/// - A panic in any of these is [reported](super::on_failure), and does not reach the loop.
#[track_caller]
pub fn attach(builder: HeapBuilder, event_loop: impl EventLoop) -> Heap {
    let heap = builder.defer_destructors(true).build();
    let event_loop: Rc<dyn EventLoop> = Rc::new(event_loop);
    heap.mutate(|mc| {
        mc.singleton::<Attachment>().0.get_or_init(|| Rc::clone(&event_loop));
    });
    let site = Location::caller();
    let reporter = heap.mutate(Reporter::of);
    let driver = Driver { heap: heap.as_ref().clone(), event_loop, reporter, site };
    driver.collect_when_idle();
    driver.deliver_posts();
    driver.flush_before_frames();
    driver.run_tasks();
    heap
}

/// The dispatcher of an [attached](attach) heap, which makes ports for other threads.
///
/// # Panics
///
/// If the heap is not attached.
#[track_caller]
pub fn dispatcher<'gc>(mc: &Mutation<'gc>) -> &'gc Dispatcher {
    Attachment::event_loop(mc);
    &Gc::get_ref(mc.singleton::<Posts>()).0.get().expect("attaching a heap makes it").0
}

#[derive(Trace, Default)]
struct Posts(OnceCell<(Rc<Dispatcher>, StopOnDrop)>);

#[derive(Clone)]
struct Driver {
    heap: HeapRef,
    event_loop: Rc<dyn EventLoop>,
    reporter: Reporter,
    site: &'static Location<'static>,
}

// These are inline so that only a crate that calls `attach` compiles them.
impl Driver {
    #[inline]
    fn collect_when_idle(&self) {
        let Self { heap, reporter, site, .. } = self.clone();
        let collect = Job::new(&self.event_loop, move |collect| {
            match reporter.isolate("a collection", site, || heap.collect_idle(IDLE_SLICE)) {
                Some(Collection::Done) => {}
                Some(Collection::Resting(wait)) => collect.request(When::After(wait)),
                Some(Collection::Deferred) => collect.request(When::After(RETRY_IN_SCOPE)),
                _ => collect.request(When::Idle),
            }
        });
        self.heap.on_garbage(move || collect.request(When::Idle));
    }

    #[inline]
    fn deliver_posts(&self) {
        let Self { heap, reporter, site, .. } = self.clone();
        let (dispatcher, bell) = (Rc::new(Dispatcher::new(&heap)), Arc::<Bell>::default());
        let (weak, ringer) = (Rc::downgrade(&dispatcher), Arc::clone(&bell));
        dispatcher.on_wake(move || ringer.ring());
        let posts = (dispatcher, StopOnDrop(Arc::clone(&bell)));
        _ = heap.try_mutate(|mc| _ = mc.singleton::<Posts>().0.set(posts));

        let drain = Job::new(&self.event_loop, move |_| {
            reporter.isolate("a port's handler", site, || weak.upgrade().map(|it| it.drain()));
        });
        self.event_loop.spawn(Box::pin(bell.listen(move || drain.request(When::Idle))));
    }

    #[inline]
    fn flush_before_frames(&self) {
        let Self { heap, reporter, site, .. } = self.clone();
        let next = Rc::new(Cell::new(When::BeforeFrame));
        let when = Rc::clone(&next);
        let flush = Job::new(&self.event_loop, move |_| {
            // An effect that makes itself due again would otherwise keep the frame from being drawn.
            next.set(When::After(FRAME));
            reporter.isolate("a deferred effect", site, || heap.try_mutate(reactive::flush));
            next.set(When::BeforeFrame);
        });
        _ = self.heap.try_mutate(|mc| {
            let request = move |_: Gc<'_, Attachment>, _: &Mutation<'_>, (): &()| {
                flush.request(when.get());
            };
            reactive::flush_needed(mc).listen(mc, mc.singleton(), request);
        });
    }

    #[inline]
    fn run_tasks(&self) {
        let Self { event_loop, reporter, .. } = self.clone();
        task::set_executor(&self.heap, move |task| event_loop.spawn(Box::pin(task)));
        // Without a hook, an error that nobody awaits would be a panic on the loop.
        reporter.set_hook(Failure::print);
    }
}
