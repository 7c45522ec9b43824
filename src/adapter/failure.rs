//! Keeping panics out of the toolkit, and telling somebody of them.

use std::cell::RefCell;
use std::error::Error;
use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;

use crate::bridge::Callback;
use crate::reactive::untracked;
use crate::{Delegate, Gc, HeapRef, Mutation, Trace, closure};

/// A panic that was stopped before it reached the toolkit, or the error of a task that nobody awaits.
#[derive(Clone, Debug)]
pub struct Failure {
    what: &'static str,
    site: &'static Location<'static>,
    message: String,
}

impl Failure {
    /// The text of the panic or error.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line that connected the handler or started the task. For a port's handler, a deferred
    /// effect or a destructor, it is the line that made the heap.
    pub fn location(&self) -> &'static Location<'static> {
        self.site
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

/// Gives each [`Failure`] to `hook`, in place of the last hook or of standard error.
///
/// It may run inside a scope, and inside one of the toolkit's callbacks.
pub fn on_failure(heap: &impl AsRef<HeapRef>, hook: impl Fn(&Failure) + 'static) {
    _ = heap.as_ref().try_mutate(|mc| Reporter::of(mc).0.replace(Some(Rc::new(hook))));
}

/// Calls `work`. If it panics, this [reports](on_failure) that `what`, from the line `site`, has
/// failed, and returns `None`.
pub fn isolate<R>(
    mc: &Mutation<'_>,
    what: &'static str,
    site: &'static Location<'static>,
    work: impl FnOnce() -> R,
) -> Option<R> {
    Reporter::of(mc).isolate(what, site, work)
}

/// Makes `delegate` a closure for the toolkit to keep, as [`Callback::weak`] does.
///
/// The closure does not keep `owner` alive, and returns `None` once that is closed or collected. It
/// also returns `None` after a panic, which it [reports](on_failure). Toolkits call back from inside
/// their setters, so what the delegate reads never becomes a dependency of the effect that is running.
#[track_caller]
pub fn callback<'gc, O: ?Sized, A: ?Sized + 'static, R: 'static>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    delegate: Delegate<'gc, A, R>,
) -> Handler<A, R> {
    let call = closure!(mc, [delegate], |mc, args: &A| untracked(mc, || delegate.invoke(mc, args)));
    let (callback, site) = (Callback::weak(mc, owner, call), Location::caller());
    let reporter = Reporter::of(mc);
    Box::new(move |args| reporter.isolate("a handler", site, || callback.call(args)).flatten())
}

type Handler<A, R> = Box<dyn Fn(&A) -> Option<R>>;
type Hook = Rc<dyn Fn(&Failure)>;

#[derive(Trace, Clone, Default)]
pub(super) struct Reporter(Rc<RefCell<Option<Hook>>>);

impl Reporter {
    pub(super) fn of(mc: &Mutation<'_>) -> Self {
        Self::clone(&mc.singleton())
    }

    pub(super) fn isolate<R>(
        &self,
        what: &'static str,
        site: &'static Location<'static>,
        work: impl FnOnce() -> R,
    ) -> Option<R> {
        let report = |panic: Box<dyn std::any::Any + Send>| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            self.report(what, site, text.unwrap_or("a panic with no message").to_owned());
        };
        catch_unwind(AssertUnwindSafe(work)).map_err(report).ok()
    }

    pub(super) fn report(
        &self,
        what: &'static str,
        site: &'static Location<'static>,
        text: String,
    ) {
        let (failure, hook) = (Failure { what, site, message: text }, self.0.borrow().clone());
        if hook.is_none_or(|hook| catch_unwind(AssertUnwindSafe(|| hook(&failure))).is_err()) {
            // `eprintln!` panics if nobody reads standard error.
            _ = writeln!(io::stderr(), "ephemeron: {failure}");
        }
    }
}
