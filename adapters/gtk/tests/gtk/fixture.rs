use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};
use std::rc::Rc;
use std::sync::Once;
use std::time::{Duration, Instant};

use ephemeron::{HeapBuilder, Pacing};
use ephemeron_gtk::Failure;
use ephemeron_gtk::prelude::*;

/// A heap on the main loop, and a window. It fails the test for any failure that is not taken.
pub struct Fixture {
    pub heap: Heap,
    pub window: gtk::Window,
    pub failures: Rc<RefCell<Vec<Failure>>>,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(HeapBuilder::new().verify(true))
    }

    /// Collects whenever a scope ends.
    pub fn stressed() -> Self {
        Self::with(HeapBuilder::new().pacing(Pacing::Stress))
    }

    fn with(builder: HeapBuilder) -> Self {
        let (heap, failures) = (ephemeron_gtk::attach(builder), Rc::<RefCell<Vec<_>>>::default());
        let seen = Rc::clone(&failures);
        ephemeron_gtk::on_failure(&heap, move |failure| seen.borrow_mut().push(failure.clone()));
        Self { heap, window: gtk::Window::new(), failures }
    }

    /// Lets views close, and frees all that can be freed.
    pub fn settle(&self) {
        for _ in 0..3 {
            run_pending();
            self.heap.collect();
        }
    }

    pub fn failure(&self) -> Failure {
        let [failure] = self.failures.take().try_into().expect("one failure");
        failure
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.window.destroy();
        assert!(
            std::thread::panicking() || self.failures.borrow().is_empty(),
            "{:?}",
            self.failures
        );
    }
}

pub fn run_pending() {
    while glib::MainContext::default().iteration(false) {}
}

/// Runs the loop, sleeping whenever it has nothing to do, until `is_done`.
#[track_caller]
pub fn run_until(is_done: impl Fn() -> bool) {
    let (started, patience) = (Instant::now(), Duration::from_secs(30));
    let alarm = glib::timeout_add_local(patience, || glib::ControlFlow::Continue);
    while !is_done() {
        glib::MainContext::default().iteration(true);
        assert!(started.elapsed() < patience, "it never happened");
    }
    alarm.remove();
}

/// The message of the panic in `misuse`, which must point at a line of the caller's file.
#[track_caller]
pub fn refusal<R>(misuse: impl FnOnce() -> R) -> String {
    thread_local!(static FILE: Cell<Option<String>> = const { Cell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        set_hook(Box::new(move |panic| {
            FILE.set(panic.location().map(|at| at.file().to_owned()));
            print(panic);
        }));
    });
    let panic = catch_unwind(AssertUnwindSafe(misuse)).err().expect("it was accepted");
    assert_eq!(FILE.take().as_deref(), Some(std::panic::Location::caller().file()));
    let text = panic.downcast_ref::<&str>().map(|text| text.to_string());
    text.unwrap_or_else(|| *panic.downcast().unwrap())
}

/// Runs the loop for a while, so that windows are laid out.
pub fn run_for(millis: u64) {
    let is_over = Rc::new(Cell::new(false));
    let end = Rc::clone(&is_over);
    glib::timeout_add_local_once(Duration::from_millis(millis), move || end.set(true));
    run_until(|| is_over.get());
}

/// Every widget of type `W` in `widget`, in order.
pub fn all<W: IsA<gtk::Widget>>(widget: &impl IsA<gtk::Widget>) -> Vec<W> {
    let children = std::iter::successors(widget.first_child(), |it| it.next_sibling());
    let own = widget.as_ref().clone().downcast().ok();
    own.into_iter().chain(children.flat_map(|child| all(&child))).collect()
}

/// The texts of the labels in `widget`.
pub fn labels(widget: &impl IsA<gtk::Widget>) -> Vec<String> {
    Vec::from_iter(all::<gtk::Label>(widget).iter().map(|label| label.label().into()))
}

/// Presses a key in the controllers of `widget` itself.
pub fn press(widget: &impl IsA<gtk::Widget>, key: gdk::Key) {
    let controllers = Vec::from_iter(widget.observe_controllers().snapshot());
    for keys in controllers.iter().filter_map(|it| it.downcast_ref::<gtk::EventControllerKey>()) {
        keys.emit_by_name::<bool>("key-pressed", &[&key, &0_u32, &gdk::ModifierType::empty()]);
    }
}
