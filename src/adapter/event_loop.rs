//! What the library asks of a toolkit's loop.

use std::cell::{Cell, OnceCell};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::time::Duration;

use crate::{Gc, Mutation, Trace};

/// A toolkit's event loop. Both methods only queue, and are called on the loop's thread.
pub trait EventLoop: 'static {
    /// Has the loop call `work` once, outside the toolkit's own callbacks.
    fn schedule(&self, when: When, work: Box<dyn FnOnce()>);

    /// Has the loop poll `future` until it completes. Its waker may be called on any thread.
    fn spawn(&self, future: Pin<Box<dyn Future<Output = ()>>>);
}

/// When an [`EventLoop`] should run a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// After pending input, and before the next layout and drawing.
    BeforeFrame,
    /// Once there is neither input nor drawing to do. A loop that stays busy, as in a slow animation,
    /// must still run the work within a frame or two.
    Idle,
    /// After this long.
    After(Duration),
}

/// The loop that a heap is attached to.
#[derive(Trace, Default)]
pub(super) struct Attachment(pub(super) OnceCell<Rc<dyn EventLoop>>);

impl Attachment {
    #[track_caller]
    pub(super) fn event_loop<'gc>(mc: &Mutation<'gc>) -> &'gc Rc<dyn EventLoop> {
        Gc::get_ref(mc.singleton::<Self>()).0.get().expect(
            "this heap is not attached to an event loop: get the heap from the toolkit's adapter, \
             or from `adapter::attach`, and not from `Heap::new`",
        )
    }
}

/// Recurring work, which is in the loop's queue once at most.
pub(super) struct Job {
    /// The heap owns the loop, whose queue may hold this.
    event_loop: Weak<dyn EventLoop>,
    is_queued: Cell<bool>,
    work: Work,
}

type Work = Box<dyn Fn(&Rc<Job>)>;

impl Job {
    pub(super) fn new(
        event_loop: &Rc<dyn EventLoop>,
        work: impl Fn(&Rc<Self>) + 'static,
    ) -> Rc<Self> {
        let (event_loop, is_queued) = (Rc::downgrade(event_loop), Cell::new(false));
        Rc::new(Self { event_loop, is_queued, work: Box::new(work) })
    }

    pub(super) fn request(self: &Rc<Self>, when: When) {
        let Some(event_loop) = self.event_loop.upgrade() else { return };
        if self.is_queued.replace(true) {
            return;
        }
        let job = Rc::clone(self);
        let run = move || {
            job.is_queued.set(false);
            (job.work)(&job);
        };
        event_loop.schedule(when, Box::new(run));
    }
}
