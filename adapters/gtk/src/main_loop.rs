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

/// Runs `app` with a new [`heap`], and calls `activate` in a scope whenever it is activated.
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
    let code = app.run();
    app.disconnect(handler);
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

struct MainLoop;

impl EventLoop for MainLoop {
    fn schedule(&self, when: When, work: Box<dyn FnOnce()>) {
        let mut work = Some(work);
        let once = move || {
            work.take().into_iter().for_each(|work| work());
            glib::ControlFlow::Break
        };
        // GTK lays out and draws at priorities between these two.
        let (before_frame, idle) = (glib::Priority::HIGH_IDLE, glib::Priority::DEFAULT_IDLE);
        match when {
            When::BeforeFrame => glib::idle_add_local_full(before_frame, once),
            When::Idle => glib::idle_add_local_full(idle, once),
            // GLib rounds down to whole milliseconds, and would come back too early.
            When::After(wait) => {
                glib::timeout_add_local_full(wait + Duration::from_millis(1), idle, once)
            }
        };
    }

    fn spawn(&self, future: Pin<Box<dyn Future<Output = ()>>>) {
        glib::MainContext::default().spawn_local(future);
    }
}
