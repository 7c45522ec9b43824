//! GLib's main loop as a heap's event loop.

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use ephemeron::adapter::{self, EventLoop, When};
use ephemeron::{Heap, HeapBuilder, Mutation, Pacing};
use gtk::prelude::*;
use gtk::{gio, glib};

use crate::executor;

/// Runs `app` with a new [`heap`], and calls `activate` in a scope whenever it is activated.
///
/// When the application shuts down, the views that are still open are closed.
///
/// If `activate` panics, that is reported, and the application quits with a failure.
#[track_caller]
pub fn run<A: IsA<gio::Application>>(
    app: &A,
    activate: impl for<'gc> Fn(&Mutation<'gc>, &A) + 'static,
) -> glib::ExitCode {
    let (heap, site, has_failed) = (heap(), Location::caller(), Rc::new(Cell::new(false)));
    let (handle, failed) = (heap.as_ref().clone(), Rc::clone(&has_failed));
    let handler = app.connect_activate(move |app| {
        let activate =
            |mc: &Mutation<'_>| adapter::isolate(mc, "activation", site, || activate(mc, app));
        if let Ok(None) = handle.try_mutate(activate) {
            failed.set(true);
            app.quit();
        }
    });
    let views = heap.mutate(crate::view::views);
    let at_shutdown = app.connect_shutdown(move |_| views.close_all());
    let code = app.run();
    app.disconnect(handler);
    app.disconnect(at_shutdown);
    if has_failed.get() { glib::ExitCode::FAILURE } else { code }
}

/// A heap with short pauses that the main loop looks after. Keep it for as long as the windows.
///
/// It is collected when the loop is idle, and destructors run only then. Tasks, deferred effects and
/// posts to its [`dispatcher`](crate::dispatcher) run on the loop. With nothing to do, it uses no CPU.
///
/// # Panics
///
/// If another thread owns GLib's default main context.
#[track_caller]
pub fn heap() -> Heap {
    attach(HeapBuilder::new().pacing(Pacing::Responsive))
}

/// Like [`heap`], with settings of your own.
#[track_caller]
pub fn attach(builder: HeapBuilder) -> Heap {
    let is_ours = glib::MainContext::default().acquire().is_ok();
    assert!(is_ours, "another thread runs GTK's main loop: make the heap on that thread");
    adapter::attach(builder, MainLoop)
}

/// How long work that waits for an idle loop waits at most. A slow animation leaves no idle time.
const IDLE_DEADLINE: Duration = Duration::from_millis(20);

struct MainLoop;

impl EventLoop for MainLoop {
    fn schedule(&self, when: When, work: Box<dyn FnOnce()>) {
        match when {
            // GTK lays out and draws at priorities between these two.
            When::BeforeFrame => _ = idle(glib::Priority::HIGH_IDLE, work),
            When::Idle => idle_or_late(work),
            // GLib rounds down to whole milliseconds, and would come back too early.
            When::After(wait) => {
                glib::timeout_add_local_once(wait + Duration::from_millis(1), work);
            }
        }
    }

    fn spawn(&self, future: Pin<Box<dyn Future<Output = ()>>>) {
        executor::spawn(future);
    }
}

/// Runs `work` once, when nothing of a higher priority is ready.
pub(crate) fn idle(priority: glib::Priority, work: impl FnOnce() + 'static) -> glib::SourceId {
    let mut work = Some(work);
    glib::idle_add_local_full(priority, move || {
        work.take().into_iter().for_each(|work| work());
        glib::ControlFlow::Break
    })
}

/// Runs `work` from an idle source or from a timer. The first to fire removes the other.
pub(crate) fn idle_or_late(work: Box<dyn FnOnce()>) {
    type Race = Cell<Option<(Box<dyn FnOnce()>, [glib::SourceId; 2])>>;
    let race = Rc::new(Race::default());
    let finish = |race: Rc<Race>| {
        move || {
            let (work, sources) = race.take().expect("the other source was removed");
            sources.into_iter().for_each(glib::SourceId::remove);
            work();
        }
    };
    let idle = idle(glib::Priority::DEFAULT_IDLE, finish(Rc::clone(&race)));
    let timer = glib::timeout_add_local_once(IDLE_DEADLINE, finish(Rc::clone(&race)));
    race.set(Some((work, [idle, timer])));
}
