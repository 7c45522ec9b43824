//! Calling a delegate on a thread pool.

use std::any::type_name;

use ephemeron_gc::internal::deliver;

#[cfg(feature = "thread-pool")]
use crate::threads::DefaultPool;
use crate::threads::{AsyncResult, InvokeError, Pool, begin, contain, in_scope_of};
use crate::{Gc, Shared, Trace};

type Delegate<'gc, A, R> = crate::Delegate<'gc, A, R, Shared>;
type Mutation<'gc> = crate::Mutation<'gc, Shared>;

mod sealed {
    pub trait Sealed {}
    impl<A, R> Sealed for super::Delegate<'_, A, R> {}
}

/// Calls a delegate of a shared heap on a thread pool: .NET's `BeginInvoke`.
///
/// The delegate runs inside a scope, so nothing is collected until it returns. For work that takes
/// more than some milliseconds, use [`BeginWork`](crate::threads::BeginWork).
pub trait BeginInvoke<'gc, A, R>: sealed::Sealed + Sized {
    /// Calls the delegate with `args` on the [`DefaultPool`], and then `callback` in a new scope on
    /// that thread. The delegate and its targets stay alive until the callback has returned, which
    /// can [ask](AsyncResult::delegate) for it.
    ///
    /// The callback runs whatever the outcome, unless the heap is gone. Its own panic goes only to
    /// the panic hook.
    ///
    /// ```
    /// use ephemeron::{dotnet::BeginInvoke, sync::prelude::*};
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
        begin(Some(mc.heap()), pool, call, in_scope_of(mc.heap(), callback), Some(invoked), state)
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

/// A delegate whose `A` and `R` are leaves, so that a root can name it whatever they implement.
#[derive(Trace)]
#[trace(role = Delegate)]
struct Invoked<'gc, A: ?Sized + 'static, R: 'static>(Delegate<'gc, A, R>);

impl<R, S> AsyncResult<R, S> {
    /// The delegate that was called, whose argument is an `A`: .NET's `AsyncResult.AsyncDelegate`.
    ///
    /// It is `None` for work that is not a delegate, and once the callback has returned.
    ///
    /// ```
    /// use ephemeron::{dotnet::BeginInvoke, sync::prelude::*, threads::Job};
    ///
    /// Heap::shared().mutate(|mc| {
    ///     let square = Delegate::from_fn(mc, |_, n: &u32| n * n);
    ///     let at_once = |job: Job| job.run();
    ///     square.begin_invoke_on(mc, &at_once, 7, |mc, call| {
    ///         let called = call.delegate::<u32>(mc).unwrap();
    ///         println!("{} has returned", called.method_name());
    ///     }, ());
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If its argument is not an `A`, or `mc` belongs to another heap.
    #[track_caller]
    pub fn delegate<'gc, A: 'static>(&self, mc: &Mutation<'gc>) -> Option<Delegate<'gc, A, R>>
    where
        R: 'static,
    {
        let invoked = self.invoked(mc)?;
        let Ok(invoked) = invoked.downcast::<Invoked<'gc, A, R>>(mc) else {
            panic!(
                "this call's delegate does not take `{}`: name the type given to `begin_invoke`",
                type_name::<A>(),
            )
        };
        Some(invoked.0)
    }
}
