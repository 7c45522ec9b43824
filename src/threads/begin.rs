//! Starting asynchronous calls.

use std::any::type_name;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron_gc::internal::deliver;
use ephemeron_gc::internal::sync::Arc;

#[cfg(feature = "thread-pool")]
use super::DefaultPool;
use super::async_result::Invoked;
use super::pool::{Task, Turn, contain};
use super::{AsyncResult, Dispatcher, InvokeError, Job, Pool, SharedDispatcher};
use crate::sync::{Delegate, Heap, HeapRef, Mutation, Root};
use crate::{Gc, HandlerPanic, Object};

mod sealed {
    pub trait Sealed {}
    impl<A, R> Sealed for super::Delegate<'_, A, R> {}
    impl Sealed for super::Heap {}
    impl Sealed for super::HeapRef {}
}

/// Calls a delegate of a shared heap on a thread pool: .NET's `BeginInvoke`.
///
/// The delegate runs inside a scope, so nothing is collected until it returns. For work that takes
/// more than some milliseconds, use [`BeginWork`].
pub trait BeginInvoke<'gc, A, R>: sealed::Sealed + Sized {
    /// Calls the delegate with `args` on the [`DefaultPool`], and then `callback` in a new scope on
    /// that thread. The delegate and its targets stay alive until the callback has returned, which
    /// can [ask](AsyncResult::delegate) for it.
    ///
    /// The callback runs whatever the outcome, unless the heap is gone. Its own panic goes only to
    /// the panic hook.
    ///
    /// ```
    /// use ephemeron::{sync::prelude::*, threads::BeginInvoke};
    ///
    /// let heap = Heap::shared();
    /// let call = heap.mutate(|mc| {
    ///     let square = Delegate::from_fn(mc, |_, n: &u32| n * n);
    ///     square.begin_invoke(mc, 7, |_, call| println!("{} is done", call.state()), "seven")
    /// });
    /// assert_eq!(call.end_invoke().unwrap(), 49);
    /// ```
    #[cfg(feature = "thread-pool")]
    #[track_caller]
    fn begin_invoke<S: Send + Sync + 'static>(
        self,
        mc: &Mutation<'gc>,
        args: A,
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        self.begin_invoke_on(mc, &DefaultPool, args, callback, state)
    }

    /// Like `begin_invoke`, on `pool`.
    #[track_caller]
    fn begin_invoke_on<S: Send + Sync + 'static>(
        self,
        mc: &Mutation<'gc>,
        pool: &(impl Pool + ?Sized),
        args: A,
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S>;
}

impl<'gc, A: Send + 'static, R: Send + 'static> BeginInvoke<'gc, A, R> for Delegate<'gc, A, R> {
    fn begin_invoke_on<S: Send + Sync + 'static>(
        self,
        mc: &Mutation<'gc>,
        pool: &(impl Pool + ?Sized),
        args: A,
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        let root = mc.root(mc.alloc(Invoked(self)));
        let invoked = mc.root(Gc::erase(root.get(mc)));
        let call = move || {
            let mut outcome = Err(InvokeError::HeapDropped);
            // The scope's end may collect, and a stranger's destructor must not cost the result.
            contain(|| {
                let call = |mc: &Mutation<'_>| outcome = invoke_catching(root.get(mc).0, mc, args);
                let _ = root.heap().try_mutate(call);
            });
            outcome
        };
        begin(pool, call, in_scope_of(mc.heap(), callback), Some(invoked), state)
    }
}

/// Like [`Delegate::invoke`], but a panic comes back with the name of the entry that raised it.
fn invoke_catching<'gc, A, R>(
    delegate: Delegate<'gc, A, R>,
    mc: &Mutation<'gc>,
    args: A,
) -> Result<R, InvokeError> {
    let (last, rest) = delegate.callees(mc).split_last().expect("a delegate is never empty");
    deliver(mc, None, || {
        rest.iter()
            .try_for_each(|callee| callee.call_isolated(mc, &args).map(drop))
            .and_then(|()| last.call_isolated(mc, &args))
            .map_err(InvokeError::Panicked)
    })
}

/// Runs long work for a shared heap on a thread pool, where it holds up no collection.
///
/// For a local heap, [`Dispatcher`] has the same methods.
pub trait BeginWork: sealed::Sealed + AsRef<HeapRef> {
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
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        self.begin_work_on(&DefaultPool, work, callback, state)
    }

    /// Like `begin_work`, on `pool`.
    fn begin_work_on<R: Send + 'static, S: Send + Sync + 'static>(
        &self,
        pool: &(impl Pool + ?Sized),
        work: impl FnOnce() -> R + Send + 'static,
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + Send + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        begin(pool, catching(work), in_scope_of(self.as_ref().clone(), callback), None, state)
    }
}

impl BeginWork for Heap {}
impl BeginWork for HeapRef {}

impl Dispatcher {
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
        callback: impl FnOnce(&crate::Mutation<'_>, &AsyncResult<R, S>) + 'static,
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
        callback: impl FnOnce(&crate::Mutation<'_>, &AsyncResult<R, S>) + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        begin(
            pool,
            catching(work),
            self.router.park(move |mc, call| callback(mc, &call)),
            None,
            state,
        )
    }
}

impl SharedDispatcher {
    /// As [`Dispatcher::begin_work`]: `callback` is queued for this thread, and need not be `Send`.
    #[cfg(feature = "thread-pool")]
    #[track_caller]
    pub fn begin_work<R: Send + 'static, S: Send + Sync + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + 'static,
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
        callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>) + 'static,
        state: S,
    ) -> AsyncResult<R, S> {
        begin(pool, catching(work), self.0.park(move |mc, call| callback(mc, &call)), None, state)
    }
}

fn catching<R, F: FnOnce() -> R>(work: F) -> impl FnOnce() -> Result<R, InvokeError> {
    || {
        catch_unwind(AssertUnwindSafe(work))
            .map_err(|payload| InvokeError::Panicked(HandlerPanic::new(type_name::<F>(), payload)))
    }
}

fn in_scope_of<R, S>(
    heap: HeapRef,
    callback: impl FnOnce(&Mutation<'_>, &AsyncResult<R, S>),
) -> impl FnOnce(AsyncResult<R, S>) {
    move |call| _ = heap.try_mutate(|mc| callback(mc, &call))
}

/// Has `pool` make `call`, which does not panic, and pass the completed handle to `then`.
fn begin<R: Send + 'static, S: Send + Sync + 'static>(
    pool: &(impl Pool + ?Sized),
    call: impl FnOnce() -> Result<R, InvokeError> + Send + 'static,
    then: impl FnOnce(AsyncResult<R, S>) + Send + 'static,
    invoked: Option<Root<Object>>,
    state: S,
) -> AsyncResult<R, S> {
    let task = Arc::new(Task::empty());
    let handle = AsyncResult::new(task.clone(), invoked, state);
    let jobs_handle = handle.clone();
    task.fill(move |turn| {
        jobs_handle.complete(match turn {
            Turn::Run => call(),
            Turn::Abandon => {
                contain(|| drop(call));
                Err(InvokeError::Abandoned)
            }
        });
        contain(|| then(jobs_handle.clone()));
        jobs_handle.release_delegate();
    });
    pool.spawn(Job(task));
    handle
}
