//! Turning a failed run into an ordinary panic of its test.
//!
//! A failed run unwinds through scopes and handles, whose destructors take loom's locks. After a
//! deadlock those panic too, and Rust answers a panic that leaves a destructor by aborting.
//!
//! So loom runs on a thread of its own. After a deadlock, that thread hands the message to the test
//! at the library's next lock, and sleeps for the rest of the process. If some other destructor gets
//! there first, the process ends as a failed test's does. The panic hook must not be the one to
//! sleep: it holds a lock that the test harness needs.

use std::any::Any;
use std::cell::RefCell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Once, mpsc};
use std::{process, thread};

use ephemeron_gc::internal::sync::BEFORE_LOCK;

/// What the standard library panics with on its way to an abort.
const ABORTING: [&str; 2] =
    ["panic in a destructor during cleanup", "panic in a function that cannot unwind"];
/// How loom's report of a deadlock begins.
const DEADLOCK: &str = "deadlock; threads";

struct Failure {
    /// The run's panics in order, those that the model caught included.
    messages: Vec<String>,
    /// The panic that left loom, if one did.
    payload: Option<Box<dyn Any + Send>>,
}

struct Exploration {
    messages: Vec<String>,
    verdict: mpsc::Sender<Option<Failure>>,
}

thread_local! {
    /// The standard library's, and so shared by all of a model's threads.
    static EXPLORATION: RefCell<Option<Exploration>> = const { RefCell::new(None) };
}

/// Runs `explore`, and panics on this thread if it fails in any way.
#[track_caller]
pub(super) fn contain(explore: impl FnOnce() + Send + 'static) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let _ =
                EXPLORATION.try_with(|it| it.borrow_mut().iter_mut().for_each(|it| it.note(info)));
            earlier(info);
        }));
    });
    let (verdict, awaited) = mpsc::channel();
    let name = thread::current().name().unwrap_or("model").to_owned();
    let body = move || {
        EXPLORATION.set(Some(Exploration { messages: Vec::new(), verdict }));
        let payload = panic::catch_unwind(AssertUnwindSafe(explore)).err();
        let Some(Exploration { messages, verdict }) = EXPLORATION.take() else { return };
        let _ = verdict.send(payload.map(|payload| Failure { messages, payload: Some(payload) }));
    };
    thread::Builder::new().name(name).spawn(body).expect("the system refused to start a thread");
    match awaited.recv().expect("an exploration gives a verdict") {
        None => {}
        Some(Failure { messages, payload: Some(payload) }) if messages.len() < 2 => {
            panic::resume_unwind(payload)
        }
        Some(Failure { messages, .. }) => panic!("{}", messages.join("\nand then: ")),
    }
}

/// Forgets the panics of the run before, which passed.
pub(super) fn begin_run() {
    EXPLORATION.with_borrow_mut(|it| it.iter_mut().for_each(|it| it.messages.clear()));
}

impl Exploration {
    fn note(&mut self, info: &PanicHookInfo<'_>) {
        let payload = info.payload();
        let message = payload.downcast_ref::<&str>().copied();
        let Some(message) = message.or_else(|| payload.downcast_ref().map(String::as_str)) else {
            return;
        };
        if ABORTING.contains(&message) {
            // Not `eprintln!`, which the harness would capture and never show.
            let (thread, first) = (thread::current(), self.messages.first().map_or("", |it| it));
            let name = thread.name().unwrap_or_default();
            let _ =
                writeln!(io::stderr(), "\nthe model `{name}` failed and cannot unwind: {first}");
            process::exit(101);
        } else if message.starts_with(DEADLOCK) {
            BEFORE_LOCK.set(Some(give_up));
        }
        self.messages.push(message.to_owned());
    }
}

fn give_up() -> ! {
    if let Some(Exploration { messages, verdict }) = EXPLORATION.take() {
        let _ = verdict.send(Some(Failure { messages, payload: None }));
    }
    loop {
        thread::park();
    }
}
