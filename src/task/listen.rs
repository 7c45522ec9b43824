//! Handlers that return a future.

use std::panic::Location;
use std::pin::Pin;

use ephemeron_gc::internal::{self, Identity};

use super::lane::Lane;
use super::runtime::Runtime;
use super::state::{Origin, Stop, TaskCell};
use super::{HandlerOutput, Runnable, Site, TaskFn, TaskFuture, TaskMode, gather, handle, owner};
use crate::{Gc, Mutation, Rootable, Subscribe, SubscriptionId, WeakRoot};

/// What an async handler does about a raise that comes while it is still busy with an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overlap {
    /// Every raise runs, side by side.
    All,
    /// Every raise runs, one at a time and in order. The queue has no bound.
    InTurn,
    /// A raise cancels the earlier run, whose future is dropped before the new one is polled.
    Latest,
}

/// Subscribes `owner` to `event`. Each raise starts the future that `call` gets from `handler`.
#[track_caller]
pub(crate) fn listen<
    'gc,
    A: ?Sized + 'gc,
    T: Rootable<'gc> + ?Sized,
    H: TaskFn<M>,
    F,
    M: TaskMode,
>(
    event: &(impl Subscribe<'gc, A, M> + ?Sized),
    mc: &Mutation<'gc, M>,
    owner: Gc<'gc, T>,
    overlap: Overlap,
    handler: H,
    call: impl Fn(&H, WeakRoot<T::Static, M>, &Mutation<'gc, M>, &A) -> F + Send + Sync + 'static,
) -> SubscriptionId
where
    F: TaskFuture<M, Output: HandlerOutput>,
{
    let listener = Listener::new(mc, overlap);
    handler.listen(mc, event, owner, listener, move |handler, listener, owner, mc, args| {
        let future = call(handler, mc.weak_root(owner), mc, args).into_handler();
        listener.start(mc, internal::identity(owner), handle::origin::<F>(listener.site), future);
    })
}

/// What an async subscription keeps between raises.
pub(super) struct Listener<M: TaskMode> {
    runtime: Runtime<M>,
    site: Site,
    overlap: Overlap,
    lane: Option<Lane<M>>,
}

impl<M: TaskMode> Listener<M> {
    #[track_caller]
    fn new(mc: &Mutation<'_, M>, overlap: Overlap) -> Self {
        let (runtime, site) = (Runtime::of(mc).clone(), Location::caller());
        // A missing executor is the fault of this line, and not of a later raise.
        runtime.executor();
        Self { runtime, site, overlap, lane: (overlap != Overlap::All).then(Lane::new) }
    }

    fn start<'gc>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, Identity>,
        origin: Origin,
        future: Pin<Box<M::Future>>,
    ) {
        let run = TaskCell::new(&self.runtime, origin, future);
        // From here on, a panic abandons the run, which would otherwise block its lane.
        let runnable = Runnable::of(run.clone());
        gather::offer(mc, &self.runtime, &run);
        let earlier = self.lane.as_ref().and_then(|lane| lane.join(&run));
        let is_open = owner::attach(mc, &self.runtime, owner, &run);
        if let Some(earlier) = earlier.filter(|_| self.overlap == Overlap::Latest) {
            earlier.stop(Stop::Cancelled);
        }
        if is_open {
            self.runtime.executor()(runnable);
        }
    }
}
