//! Keeping panics out of the toolkit, and telling somebody of them.

use std::panic::Location;

use ephemeron_gc::internal::detached;

use crate::bridge::Callback;
use crate::task::{Failure, Reporter, TaskError};
use crate::{Delegate, Gc, HeapRef, Mutation, closure};

/// Gives each [`Failure`] to `hook`, in place of standard error. It is the hook that
/// [`task::on_failure`](crate::task::on_failure) sets, so either call replaces the other.
///
/// It may run inside a scope, and inside one of the toolkit's callbacks.
pub fn on_failure(heap: &impl AsRef<HeapRef>, hook: impl Fn(&Failure) + 'static) {
    _ = heap.as_ref().try_mutate(|mc| Reporter::of(mc).set_hook(hook));
}

/// Calls `work`. If it panics, this [reports](on_failure) that `what`, from the line `site`, has
/// failed, and returns `None`. What `work` reads or makes does not belong to the running effect.
pub fn isolate<R>(
    mc: &Mutation<'_>,
    what: &'static str,
    site: &'static Location<'static>,
    work: impl FnOnce() -> R,
) -> Option<R> {
    Reporter::of(mc).isolate(what, site, || detached(mc, work))
}

/// [Reports](on_failure) that `what`, from the line `site`, has failed without a panic.
pub fn report(
    mc: &Mutation<'_>,
    what: &'static str,
    site: &'static Location<'static>,
    why: String,
) {
    Reporter::of(mc).report(what, site, TaskError::Failed(why.into()));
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
    let call = closure!(mc, [delegate], |mc, args: &A| detached(mc, || delegate.invoke(mc, args)));
    let (callback, site) = (Callback::weak(mc, owner, call), Location::caller());
    let reporter = Reporter::of(mc);
    Box::new(move |args| reporter.isolate("a handler", site, || callback.call(args)).flatten())
}

type Handler<A, R> = Box<dyn Fn(&A) -> Option<R>>;
