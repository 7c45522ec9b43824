//! What differs between the tasks of a local and of a shared heap: only `Send` and `Sync`.
//!
//! Safe code cannot erase a type under a bound that depends on the mode, so each erasure is one
//! method here, compiled for both modes from the same text.

use std::pin::Pin;
use std::sync::Arc;

use crate::{Gc, Local, Mode, Mutation, Rootable, Shared};
use ephemeron_gc::internal::Admitted;
use ephemeron_gc::internal::sync::{self, Mutex};

use super::error::BoxError;
use super::listen::Listener;
use super::output::sealed::Sealed;
use super::runtime::RuntimeSlot;
use super::state::TaskObject;
use super::{Failure, HandlerOutput};
use super::{Runnable, Site, TaskError};
use crate::{Subscribe, SubscriptionId};
use ephemeron_weak::internal::{listen_as, name_of};

/// A [`Mode`] that has tasks, as both do. Code that is generic over the mode needs this bound.
pub trait TaskMode: Mode + sealed::Mode {}

/// A future that can be a task: any `'static` one on a local heap, and on a shared heap one that is
/// `Send`, with an output that is too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a task of a heap of mode `{M}`",
    note = "a task is a `'static` future, and on a shared heap it and its output are `Send`"
)]
pub trait TaskFuture<M: TaskMode>: sealed::Future<M> {}

/// A closure that a heap's tasks can keep: any `'static` one on a local heap, and on a shared heap
/// one that is `Send + Sync`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept by a heap of mode `{M}`",
    note = "it must be `'static`, and on a shared heap `Send + Sync`"
)]
pub trait TaskFn<M: TaskMode>: sealed::Function<M> {}

/// Where a task leaves its output.
pub(super) type Output<R> = Arc<Mutex<Option<R>>>;

#[expect(private_interfaces, private_bounds, reason = "users cannot name these traits")]
pub(super) mod sealed {
    use super::*;

    pub trait Mode: crate::Mode {
        type Future: std::future::Future<Output = Result<(), BoxError>> + ?Sized;
        type Executor: Fn(Runnable<Self>) + ?Sized
        where
            Self: TaskMode;
        type Hook: Fn(&Failure, TaskError) + ?Sized;

        fn admit_task() -> Admitted<TaskObject<Self>, Self>
        where
            Self: TaskMode;

        fn admit_runtime() -> Admitted<RuntimeSlot<Self>, Self>
        where
            Self: TaskMode;
    }

    pub trait Future<M: TaskMode>: std::future::Future + Sized + 'static {
        fn into_task(self, output: Output<Self::Output>) -> Pin<Box<M::Future>>;

        fn into_handler(self) -> Pin<Box<M::Future>>
        where
            Self::Output: HandlerOutput;
    }

    pub trait Function<M: TaskMode>: Sized + 'static {
        fn into_executor(self) -> Arc<M::Executor>
        where
            Self: Fn(Runnable<M>);

        fn into_hook(self) -> Arc<M::Hook>
        where
            Self: Fn(TaskError, Site);

        /// Subscribes `call`, which gets `self` and `listener` back at each raise.
        #[track_caller]
        fn listen<'gc, T: Rootable<'gc> + ?Sized, A: ?Sized + 'gc>(
            self,
            mc: &Mutation<'gc, M>,
            event: &(impl Subscribe<'gc, A, M> + ?Sized),
            owner: Gc<'gc, T>,
            listener: Listener<M>,
            call: impl Fn(&Self, &Listener<M>, Gc<'gc, T>, &Mutation<'gc, M>, &A)
            + Send
            + Sync
            + 'static,
        ) -> SubscriptionId;
    }
}

macro_rules! task_mode {
    ($M:ty, futures: [$($send:tt)*], closures: [$($sync:tt)*]) => {
        impl TaskMode for $M {}

        #[expect(private_interfaces, reason = "users cannot name the trait")]
        impl sealed::Mode for $M {
            type Future = dyn Future<Output = Result<(), BoxError>> $($send)*;
            type Executor = dyn Fn(Runnable<$M>) $($sync)*;
            type Hook = dyn Fn(&Failure, TaskError) $($sync)*;

            fn admit_task() -> Admitted<TaskObject<$M>, $M> {
                Admitted::checked()
            }

            fn admit_runtime() -> Admitted<RuntimeSlot<$M>, $M> {
                Admitted::checked()
            }
        }

        impl<F: Future<Output: 'static $($send)*> + 'static $($send)*> TaskFuture<$M> for F {}

        impl<F: Future<Output: 'static $($send)*> + 'static $($send)*> sealed::Future<$M> for F {
            fn into_task(
                self,
                output: Output<F::Output>,
            ) -> Pin<Box<<$M as sealed::Mode>::Future>> {
                Box::pin(async move {
                    let value = self.await;
                    *sync::lock(&output) = Some(value);
                    Ok(())
                })
            }

            fn into_handler(self) -> Pin<Box<<$M as sealed::Mode>::Future>>
            where
                F::Output: HandlerOutput,
            {
                Box::pin(async move { Sealed::into_error(self.await).map_or(Ok(()), Err) })
            }
        }

        impl<F: 'static $($sync)*> TaskFn<$M> for F {}

        #[expect(private_interfaces, private_bounds, reason = "users cannot name the trait")]
        impl<F: 'static $($sync)*> sealed::Function<$M> for F {
            fn into_executor(self) -> Arc<<$M as sealed::Mode>::Executor>
            where
                F: Fn(Runnable<$M>),
            {
                Arc::new(self)
            }

            fn into_hook(self) -> Arc<<$M as sealed::Mode>::Hook>
            where
                F: Fn(TaskError, Site),
            {
                Arc::new(move |failure: &Failure, error| self(error, failure.site))
            }

            fn listen<'gc, T: Rootable<'gc> + ?Sized, A: ?Sized + 'gc>(
                self,
                mc: &Mutation<'gc, $M>,
                event: &(impl Subscribe<'gc, A, $M> + ?Sized),
                owner: Gc<'gc, T>,
                listener: Listener<$M>,
                call: impl Fn(&F, &Listener<$M>, Gc<'gc, T>, &Mutation<'gc, $M>, &A)
                    + Send
                    + Sync
                    + 'static,
            ) -> SubscriptionId {
                listen_as(event, mc, owner, name_of(&self), move |owner, mc, args| {
                    call(&self, &listener, owner, mc, args);
                })
            }
        }
    };
}

task_mode!(Local, futures: [], closures: []);
task_mode!(Shared, futures: [+ Send], closures: [+ Send + Sync]);
