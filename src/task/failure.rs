//! The heap's one failure hook, which hears of each error that has no caller to go to.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::io::{self, Write};
use std::panic::Location;
use std::sync::Arc;

use ephemeron_gc::internal::{SKIPS_DESTRUCTORS, Thrown, catch, detached_here, resume};

use super::mode::sealed::Mode as _;
use super::runtime::Runtime;
use super::{Site, TaskError, TaskFn, TaskMode};
use crate::{HeapRef, Local, Mode, Mutation, Trace};

/// Has `hook` called with each failure that has no caller to go to, and the line that started the
/// work. A heap has one such hook, so this replaces any earlier one.
///
/// It hears of tasks and async handlers that nobody awaits, and of the panics that an
/// [adapter](crate::adapter) keeps from its toolkit. For a task it runs on the executor, and without
/// a hook the failure is a panic there.
pub fn on_failure<M: TaskMode>(
    heap: &impl AsRef<HeapRef<M>>,
    hook: impl Fn(TaskError, &'static Location<'static>) + TaskFn<M>,
) {
    let hook = hook.into_hook();
    let _replaced = heap.as_ref().try_mutate(|mc| Runtime::of(mc).replace_hook(hook));
}

/// The description of a failure: what failed, the line that started it, and why.
///
/// When it is displayed, the control characters in its message are escaped.
#[derive(Clone, Debug)]
pub struct Failure {
    what: &'static str,
    site: Site,
    message: String,
}

impl Failure {
    pub(super) fn new(what: &'static str, site: Site, error: &TaskError) -> Self {
        let message = match error {
            TaskError::Panicked(panic) => {
                panic.message().unwrap_or("a panic with no message").to_owned()
            }
            other => other.to_string(),
        };
        Self { what, site, message }
    }

    /// The text of the panic or error.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line that connected the handler or started the task. For a port's handler, a deferred
    /// effect or a destructor, it is the line that made the heap.
    pub fn location(&self) -> &'static Location<'static> {
        self.site
    }

    /// Writes it to standard error.
    pub(crate) fn print(&self) {
        // `eprintln!` panics if nobody reads standard error.
        _ = writeln!(io::stderr(), "ephemeron: {self}");
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) failed: ", self.what, self.site)?;
        self.message.chars().try_for_each(|c| match c {
            c if c.is_control() && c != '\n' => write!(f, "{}", c.escape_default()),
            c => write!(f, "{c}"),
        })
    }
}

impl Error for Failure {}

/// A failure on its way to the hook that the heap had when it happened.
pub(super) struct Report<M: TaskMode> {
    pub(super) failure: Failure,
    pub(super) error: TaskError,
    pub(super) hook: Option<Arc<M::Hook>>,
}

impl<M: TaskMode> Report<M> {
    /// Calls the hook, or panics if there is none.
    pub(super) fn deliver_or_panic(self) {
        let Self { failure, error, hook } = self;
        let Some(hook) = hook else {
            panic!("{failure}\nnobody awaits it: await it, or handle it with `task::on_failure`")
        };
        hook(&failure, error);
    }

    /// Calls the hook. If there is none, or it panics, this prints the failure.
    pub(super) fn deliver_or_print(self) {
        let Self { failure, error, hook } = self;
        if hook.is_none_or(|hook| detached_here(|| catch(|| hook(&failure, error))).is_err()) {
            failure.print();
        }
    }
}

/// How the rest of the library reaches the failure hook, inside a scope or outside.
#[derive(Clone, Trace)]
pub(crate) struct Reporter<M: Mode + TaskMode = Local>(#[trace(skip)] Runtime<M>);

impl<M: TaskMode> Reporter<M> {
    pub(crate) fn of(mc: &Mutation<'_, M>) -> Self {
        Self(Runtime::of(mc).clone())
    }

    /// Tells the hook now that `what`, such as "an effect", from the line `site`, has failed.
    /// Without a hook it prints the failure. It does not panic.
    pub(crate) fn report(&self, what: &'static str, site: Site, error: TaskError) {
        self.0.prepare_report(what, site, error).deliver_or_print();
    }

    /// Calls `work`. If it panics, this reports the panic and returns `None`.
    pub(crate) fn isolate<R>(
        &self,
        what: &'static str,
        site: Site,
        work: impl FnOnce() -> R,
    ) -> Option<R> {
        let report = |payload| {
            self.report(what, site, TaskError::panicked(what, payload));
        };
        catch_to_report::<M, R>(work).map_err(report).ok()
    }
}

impl Reporter {
    /// As [`on_failure`], for a hook that takes the description. If the hook panics, the failure is
    /// printed, and the panic goes no further.
    pub(crate) fn set_hook(&self, hook: impl Fn(&Failure) + 'static) {
        self.0.replace_hook(Arc::new(move |failure: &Failure, _| {
            if catch(|| hook(failure)).is_err() {
                failure.print();
            }
        }));
    }
}

fn catch_to_report<M: TaskMode, R>(work: impl FnOnce() -> R) -> std::thread::Result<R> {
    SKIPS_DESTRUCTORS.then(|| M::ambient(|ambient| ambient.reporters += 1));
    let outcome = catch(work);
    SKIPS_DESTRUCTORS.then(|| M::ambient(|ambient| ambient.reporters -= 1));
    outcome
}

/// On the web, tells the hook of a panic or an exception that the caller is about to throw on, since
/// no Rust code further up can catch it. It leaves that to any of the library's own calls that will.
#[cold]
pub(crate) fn report_thrown(
    mc: &Mutation<'_>,
    what: &'static str,
    site: Site,
    payload: &(dyn Any + Send),
) {
    if SKIPS_DESTRUCTORS && Local::ambient(|ambient| ambient.polls + ambient.reporters) == Some(0) {
        let text = payload.downcast_ref::<Thrown>().map(Thrown::to_string);
        let text = text.or_else(|| payload.downcast_ref::<String>().cloned());
        let text = text.unwrap_or_else(|| "a panic with no message".into());
        Reporter::of(mc).report(what, site, TaskError::panicked(what, Box::new(text)));
    }
}

/// Calls `work`, and gives its panic to [`report_thrown`] on the way out.
#[inline]
pub(crate) fn reporting_thrown(
    mc: &Mutation<'_>,
    what: &'static str,
    site: Site,
    work: impl FnOnce(),
) {
    if !SKIPS_DESTRUCTORS {
        return work();
    }
    if let Err(payload) = catch_to_report::<Local, ()>(work) {
        report_thrown(mc, what, site, &*payload);
        resume(payload);
    }
}
