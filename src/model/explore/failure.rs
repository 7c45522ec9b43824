//! Turning a failed run into an ordinary panic of its test.
//!
//! A failed run unwinds through scopes and handles, whose destructors take loom's locks. After a
//! deadlock, or a replay that does not fit, those panic too, and Rust answers a panic that leaves a destructor by aborting.
//!
//! So loom runs on a thread of its own. After such a failure, that thread hands the message to the test
//! at the library's next lock or atomic, and sleeps for the rest of the process. If some other destructor gets
//! there first, the process ends as a failed test's does. The panic hook must not be the one to
//! sleep: it holds a lock that the test harness needs.

use std::any::Any;
use std::cell::RefCell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Once, mpsc};
use std::{process, thread};

use super::steering;
use super::table::Trace;

/// What the standard library panics with on its way to an abort.
const ABORTING: [&str; 2] =
    ["panic in a destructor during cleanup", "panic in a function that cannot unwind"];
/// How loom's report of a deadlock begins.
const DEADLOCK: &str = "deadlock; threads";
/// How loom says that a run has left the path that it was to follow.
const OFF_PATH: &str = "Reached unexpected exploration state";
/// What loom says when a thread that the kit has not counted is one too many.
const NO_THREAD_LEFT: &str = "assertion failed: self.threads.len() < self.max()";

/// A run that failed.
#[derive(Default)]
pub(in crate::model) struct Failure {
    /// The run's panics in order, those that the model caught included.
    pub(super) messages: Vec<String>,
    /// The panic that left loom, if one did.
    pub(super) payload: Option<Box<dyn Any + Send>>,
    /// What the run did up to its last panic.
    pub(super) trace: Trace,
    pub(super) landmarks: Vec<u32>,
    pub(super) runs_before: usize,
}

struct Exploration {
    so_far: Failure,
    has_panicked: bool,
    is_quiet: bool,
    verdict: mpsc::Sender<Result<(), Box<Failure>>>,
}

thread_local! {
    /// The standard library's, and so shared by all of a model's threads.
    static EXPLORATION: RefCell<Option<Exploration>> = const { RefCell::new(None) };
}

/// Runs `explore`, and returns however it fails. With `is_quiet`, its panics are not printed.
pub(super) fn contain(
    is_quiet: bool,
    explore: impl FnOnce() + Send + 'static,
) -> Result<(), Box<Failure>> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let is_quiet =
                EXPLORATION.try_with(|it| it.borrow_mut().as_mut().is_some_and(|it| it.note(info)));
            if is_quiet != Ok(true) {
                earlier(info);
            }
        }));
    });
    let (verdict, awaited) = mpsc::channel();
    let name = thread::current().name().unwrap_or("model").to_owned();
    let body = move || {
        let so_far = Failure::default();
        EXPLORATION.set(Some(Exploration { so_far, has_panicked: false, is_quiet, verdict }));
        let outcome = panic::catch_unwind(AssertUnwindSafe(explore));
        steering::stop();
        match (outcome, EXPLORATION.take()) {
            (Ok(()), Some(exploration)) => _ = exploration.verdict.send(Ok(())),
            (Err(payload), Some(exploration)) => exploration.fail(Some(payload)),
            (_, None) => {}
        }
    };
    thread::Builder::new().name(name).spawn(body).expect("the system refused to start a thread");
    awaited.recv().expect("an exploration gives a verdict")
}

/// Forgets the panics of the run before, which passed.
pub(super) fn begin_run() {
    EXPLORATION.with_borrow_mut(|it| {
        for exploration in it.iter_mut() {
            (exploration.so_far, exploration.has_panicked) = (Failure::default(), false);
        }
    });
}

impl Exploration {
    /// Returns whether the panic is to stay unprinted.
    fn note(&mut self, info: &PanicHookInfo<'_>) -> bool {
        let payload = info.payload();
        let message = payload.downcast_ref::<&str>().copied();
        let message = message.or_else(|| payload.downcast_ref().map(String::as_str));
        if message.is_some_and(|it| ABORTING.contains(&it)) {
            // Not `eprintln!`, which the harness would capture and never show.
            let (thread, Failure { messages, trace, .. }) = (thread::current(), &self.so_far);
            let (name, first) = (thread.name().unwrap_or_default(), messages.first());
            let first = first.map_or("", |it| it);
            let text = format!("the model `{name}` failed and cannot unwind: {first}\n\n{trace}");
            let _ = writeln!(io::stderr(), "\n{text}");
            process::exit(101);
        }
        self.has_panicked = true;
        (self.so_far.trace, self.so_far.landmarks) = steering::so_far();
        match (message, info.location()) {
            (None, _) => {}
            (Some(NO_THREAD_LEFT), _) => self.so_far.messages.push(steering::TOO_MANY.to_owned()),
            (Some(message), Some(site)) if self.is_quiet && !super::table::is_ours(site) => {
                self.so_far.messages.push(format!("{message}\n  at {site}"));
            }
            (Some(message), _) => self.so_far.messages.push(message.to_owned()),
        }
        if message.is_some_and(|it| it.starts_with(DEADLOCK) || it.starts_with(OFF_PATH)) {
            steering::on_next_operation(give_up);
        }
        self.is_quiet
    }

    fn fail(mut self, payload: Option<Box<dyn Any + Send>>) {
        if !self.has_panicked {
            // `resume_unwind` calls no hook.
            (self.so_far.trace, self.so_far.landmarks) = steering::so_far();
        }
        let _ = self.verdict.send(Err(Box::new(Failure { payload, ..self.so_far })));
    }
}

fn give_up() -> ! {
    if let Some(exploration) = EXPLORATION.take() {
        exploration.fail(None);
    }
    loop {
        thread::park();
    }
}
