//! Turning a failed run into an ordinary panic of its test.
//!
//! A failed run unwinds through scopes and handles, whose destructors take loom's locks. After a
//! deadlock, or once loom has begun to tear the run down, those panic too. Rust answers a panic that
//! leaves such a destructor by aborting the process, and the other tests and the first message are lost.
//!
//! So loom runs on a thread of its own. Rust calls the panic hook once more just before it aborts, and
//! there that thread hands the run's messages to the test, and sleeps for the rest of the process.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::{Once, mpsc};
use std::thread;

/// What the standard library panics with on its way to an abort.
const ABORTING: [&str; 2] =
    ["panic in a destructor during cleanup", "panic in a function that cannot unwind"];

/// What loom says to each destructor that runs after it has ended a failed run.
const TORN_DOWN: &str = "cannot access Loom execution state";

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
            if note(info) {
                earlier(info);
            }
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

/// Keeps the message of a model's panic, and says whether it is worth printing.
fn note(info: &PanicHookInfo<'_>) -> bool {
    let payload = info.payload();
    let message = payload.downcast_ref::<&str>().copied();
    let Some(message) = message.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
    else {
        return true;
    };
    let note = |exploration: &RefCell<Option<Exploration>>| {
        let Some(Exploration { messages, verdict }) = &mut *exploration.borrow_mut() else {
            return true;
        };
        if ABORTING.contains(&message) {
            let _ = verdict.send(Some(Failure { messages: messages.clone(), payload: None }));
            loop {
                thread::park();
            }
        }
        let is_news = messages.is_empty() || !message.starts_with(TORN_DOWN);
        messages.extend(is_news.then(|| message.to_owned()));
        is_news
    };
    EXPLORATION.try_with(note).unwrap_or(true)
}
