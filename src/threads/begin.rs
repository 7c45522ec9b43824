//! Starting asynchronous calls.

use std::any::{Any, type_name};

use ephemeron_gc::internal::catch;
use ephemeron_gc::internal::graph::working;
use ephemeron_gc::internal::sync::Arc;

#[cfg(feature = "thread-pool")]
use super::DefaultPool;
use super::pool::{Task, Turn, contain};
use super::{AsyncResult, Dispatcher, InvokeError, Job, Pool};
use crate::{HandlerPanic, Mode, Object};
use crate::{Heap, HeapRef, Mutation, Root, Shared};

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Heap<super::Shared> {}
    impl Sealed for super::HeapRef<super::Shared> {}
}

/// Runs long work for a shared heap on a thread pool, where it holds up no collection.
///
/// For a callback on your own thread, on either kind of heap, [`Dispatcher`] has the same methods.
pub trait BeginWork: sealed::Sealed + AsRef<HeapRef<Shared>> {
    /// Runs `work` on the [`DefaultPool`] outside any scope, and then `callback` in a scope on that
    /// thread. Either may own roots, and `work` may open short scopes through them.
    ///
    /// The callback runs whatever the outcome, unless the heap is gone. Its own panic goes only to
    /// the panic hook.
    ///
    /// ```
    /// use ephemeron::{sync::prelude::*, threads::BeginWork};
    ///
    /// let heap = Heap::shared();
    /// let call = heap.begin_work(|| (1..=100).sum::<u32>(), |_, _| {}, ());
    /// assert_eq!(call.end_invoke().unwrap(), 5050);
    /// ```
    #[cfg(feature = "thread-pool")]
    fn begin_work<R: Send + 'static, S: Send + Sync + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
        callback: impl FnOnce(&Mutation<'_, Shared>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        self.begin_work_on(&DefaultPool, work, callback, state)
    }

    /// Like `begin_work`, on `pool`.
    fn begin_work_on<R: Send + 'static, S: Send + Sync + 'static>(
        &self,
        pool: &(impl Pool + ?Sized),
        work: impl FnOnce() -> R + Send + 'static,
        callback: impl FnOnce(&Mutation<'_, Shared>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        let heap = self.as_ref();
        begin(
            Some(heap.clone()),
            pool,
            catching(work),
            in_scope_of(heap.clone(), callback),
            None,
            state,
        )
    }
}

impl BeginWork for Heap<Shared> {}
impl BeginWork for HeapRef<Shared> {}

impl<M: Mode> Dispatcher<M> {
    /// Runs `work` on the [`DefaultPool`], and then queues `callback` for this thread.
    ///
    /// The callback never leaves this thread, so it may own roots and other values that are not
    /// `Send`. It is queued whatever the outcome, even if the queue is full. If the dispatcher or
    /// the heap is gone, it is dropped, and the handle still gets the result.
    ///
    /// ```
    /// use ephemeron::{prelude::*, threads::Dispatcher};
    /// use std::{cell::Cell, time::Duration};
    ///
    /// let heap = Heap::new();
    /// let dispatcher = Dispatcher::new(&heap);
    /// let label = heap.mutate(|mc| mc.root(mc.alloc(Cell::new(0))));
    /// let shown = label.clone();
    /// dispatcher.begin_work(
    ///     || (1..=100).sum::<u32>(),
    ///     move |mc, call| shown.get(mc).set(call.end_invoke().unwrap()),
    ///     (),
    /// );
    /// dispatcher.wait(Duration::MAX);
    /// dispatcher.drain();
    /// assert_eq!(label.with(|_, label| label.get()), 5050);
    /// ```
    #[cfg(feature = "thread-pool")]
    #[track_caller]
    pub fn begin_work<R: Send + 'static, S: Send + Sync + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
        callback: impl FnOnce(&Mutation<'_, M>, &AsyncResult<R, S>) + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        self.begin_work_on(&DefaultPool, work, callback, state)
    }

    /// Like `begin_work`, on `pool`.
    #[track_caller]
    pub fn begin_work_on<R: Send + 'static, S: Send + Sync + 'static>(
        &self,
        pool: &(impl Pool + ?Sized),
        work: impl FnOnce() -> R + Send + 'static,
        callback: impl FnOnce(&Mutation<'_, M>, &AsyncResult<R, S>) + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        let shared_heap = (&self.router.heap as &dyn Any).downcast_ref().cloned();
        let then = self.router.park(move |mc, call| callback(mc, &call));
        begin(shared_heap, pool, catching(work), then, None, state)
    }
}

fn catching<R, F: FnOnce() -> R>(work: F) -> impl FnOnce() -> Result<R, InvokeError> {
    || {
        catch(work)
            .map_err(|payload| InvokeError::Panicked(HandlerPanic::new(type_name::<F>(), payload)))
    }
}

pub(crate) fn in_scope_of<R, S>(
    heap: HeapRef<Shared>,
    callback: impl FnOnce(&Mutation<'_, Shared>, &AsyncResult<R, S>),
) -> impl FnOnce(AsyncResult<R, S>) {
    move |call| _ = heap.try_mutate(|mc| callback(mc, &call))
}

/// Has `pool` make `call`, which does not panic, and pass the completed handle to `then`.
pub(crate) fn begin<R: Send + 'static, S: Send + Sync + 'static>(
    shared_heap: Option<HeapRef<Shared>>,
    pool: &(impl Pool + ?Sized),
    call: impl FnOnce() -> Result<R, InvokeError> + Send + 'static,
    then: impl FnOnce(AsyncResult<R, S>) + Send + 'static,
    invoked: Option<Root<Object, Shared>>,
    state: S,
) -> AsyncResult<R, S> {
    let task = Arc::new(Task::empty());
    let handle = AsyncResult::new(task.clone(), invoked, state);
    let jobs_handle = handle.clone();
    task.fill(move |turn| {
        let outcome = match turn {
            Turn::Run => call(),
            Turn::Abandon => {
                contain(|| drop(call));
                Err(InvokeError::Abandoned)
            }
        };
        // Whoever sees the result may begin a leak check, which has to wait for the call's roots.
        let _working = shared_heap.as_ref().and_then(working);
        jobs_handle.complete(outcome);
        contain(|| then(jobs_handle.clone()));
        jobs_handle.release_delegate();
        drop(jobs_handle);
    });
    pool.spawn(Job(task));
    handle
}
