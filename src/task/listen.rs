//! Handlers that return a future.

use std::any::type_name;
use std::panic::Location;
use std::sync::Arc;

use crate::{Gc, Mutation, Rootable, WeakRoot};
use ephemeron_gc::internal::sync::{self, Mutex};

use super::handle::Handle;
use super::lane::Lane;
use super::runtime::Runtime;
use super::state::{Origin, Stop, TaskCell, Work};
use super::{HandlerOutput, Site, TaskFn, TaskFuture, TaskMode, gather};
use crate::{Subscribe, SubscriptionId};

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

/// Async handlers, for anything that is [`Subscribe`].
///
/// Each raise starts a [task](super::spawn) that belongs to the subscription's owner. Unsubscribing
/// stops new runs. Closing or collecting the owner also ends those under way.
///
/// A handler [fails](HandlerOutput) by returning an error or by panicking, which does not affect its
/// later runs. The failure goes to a raiser that [awaits](crate::task::RaiseAsync::raise_async) it, and
/// otherwise to [`on_failure`](super::on_failure).
pub trait ListenAsync<'gc, A: ?Sized + 'gc, M: TaskMode>: Subscribe<'gc, A, M> {
    /// Runs `handler` with a weak handle of `owner` and a copy of each raise's argument, for as long
    /// as `owner` lives. See the [module](super) for an example.
    ///
    /// # Panics
    ///
    /// If the heap has no [executor](super::set_executor).
    #[track_caller]
    fn listen_async<T, F>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        overlap: Overlap,
        handler: impl Fn(WeakRoot<T::Static, M>, A::Owned) -> F + TaskFn<M>,
    ) -> SubscriptionId
    where
        A: ToOwned,
        T: Rootable<'gc> + ?Sized,
        F: TaskFuture<M, Output: HandlerOutput>,
    {
        let listener = Listener::new(mc, overlap);
        handler.listen(mc, self, owner, listener, |handler, listener, owner, mc, args| {
            listener.start(mc, owner, handler(mc.weak_root(owner), args.to_owned()));
        })
    }

    /// Like [`listen_async`](Self::listen_async), for an argument that cannot be copied or holds
    /// heap pointers. `handler` runs during the raise, takes what it needs, and returns the future.
    ///
    /// # Panics
    ///
    /// If the heap has no [executor](super::set_executor).
    #[track_caller]
    fn listen_async_with<T, F>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        overlap: Overlap,
        handler: impl Fn(WeakRoot<T::Static, M>, &Mutation<'gc, M>, &A) -> F + TaskFn<M>,
    ) -> SubscriptionId
    where
        T: Rootable<'gc> + ?Sized,
        F: TaskFuture<M, Output: HandlerOutput>,
    {
        let listener = Listener::new(mc, overlap);
        handler.listen(mc, self, owner, listener, |handler, listener, owner, mc, args| {
            listener.start(mc, owner, handler(mc.weak_root(owner), mc, args));
        })
    }
}

impl<'gc, A: ?Sized + 'gc, M: TaskMode, E: Subscribe<'gc, A, M> + ?Sized> ListenAsync<'gc, A, M>
    for E
{
}

/// What an async subscription keeps between raises.
pub(super) struct Listener<M: TaskMode> {
    runtime: Arc<Runtime<M>>,
    site: Site,
    overlap: Overlap,
    lane: Lane,
    latest: Mutex<Option<Arc<TaskCell<M>>>>,
}

impl<M: TaskMode> Listener<M> {
    #[track_caller]
    fn new(mc: &Mutation<'_, M>, overlap: Overlap) -> Self {
        let (runtime, site) = (Runtime::with_executor(mc), Location::caller());
        Self { runtime, site, overlap, lane: Lane::default(), latest: Mutex::new(None) }
    }

    fn start<'gc, T: ?Sized, F>(&self, mc: &Mutation<'gc, M>, owner: Gc<'gc, T>, future: F)
    where
        F: TaskFuture<M, Output: HandlerOutput>,
    {
        let ticket = (self.overlap != Overlap::All).then(|| self.lane.ticket());
        let origin = Origin { name: type_name::<F>(), site: self.site };
        let work = Work { future: future.into_handler(), ticket };
        let handle = Handle(TaskCell::new(mc, self.runtime.clone(), owner, origin, work));
        if self.overlap == Overlap::Latest {
            let earlier = sync::lock(&self.latest).replace(handle.0.clone());
            earlier.inspect(|earlier| earlier.stop(Stop::Cancelled));
        }
        handle.schedule();
        gather::offer(mc, handle);
    }
}
