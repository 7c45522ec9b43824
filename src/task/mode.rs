//! What differs between the tasks of a local and of a shared heap: `Send`, `Sync` and locks.
//!
//! Safe code cannot erase a type under a bound that depends on the mode, so each erasure is one
//! method here, compiled for both modes from the same text.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use ephemeron_gc::internal::Admitted;
use ephemeron_gc::internal::sync::{self, Mutex};
use ephemeron_weak::internal::{listen_as, name_of};

use super::error::sealed::Sealed;
use super::listen::Listener;
use super::owner::{Sentinel, TaskObject};
use super::runtime::RuntimeObject;
use super::state::{Outcome, State, TaskCell};
use super::waiting::Ambient;
use super::{Failure, HandlerOutput, Runnable, Site, TaskError};
use crate::{Gc, Local, Mode, Mutation, Rootable, Shared, Subscribe, SubscriptionId, Trace};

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

#[expect(private_interfaces, private_bounds, reason = "users cannot name these traits")]
pub(super) mod sealed {
    use super::*;

    pub trait Mode: crate::Mode {
        /// A shared value that can be changed: an `Rc<RefCell<T>>` or an `Arc<Mutex<T>>`.
        type Locked<T: 'static>: Clone + 'static;
        /// A task's state under its concrete type, which is what leak reports can look into.
        type TracedState: for<'gc> Trace<'gc> + 'static
        where
            Self: TaskMode;
        type Future: std::future::Future<Output = Outcome<Self>> + ?Sized
        where
            Self: TaskMode;
        /// A task's output.
        type Value: ?Sized;
        type Executor: Deref<Target: Fn(Runnable<Self>)> + Clone
        where
            Self: TaskMode;
        type Hook: Fn(&Failure, TaskError) + ?Sized;

        fn locked<T: 'static>(value: T) -> Self::Locked<T>;

        fn lock<T: 'static>(locked: &Self::Locked<T>) -> impl DerefMut<Target = T>;

        fn address<T: 'static>(locked: &Self::Locked<T>) -> usize;

        fn is_unique<T: 'static>(locked: &Self::Locked<T>) -> bool;

        fn traced_state(task: &TaskCell<Self>) -> Self::TracedState
        where
            Self: TaskMode;

        fn into_any(value: Box<Self::Value>) -> Box<dyn Any>;

        /// This thread's [`Ambient`], unless the thread is ending.
        fn ambient<R>(access: impl FnOnce(&mut Ambient<Self>) -> R) -> Option<R>
        where
            Self: TaskMode;

        fn admit_task() -> Admitted<TaskObject<Self>, Self>
        where
            Self: TaskMode;

        fn admit_sentinel() -> Admitted<Sentinel<Self>, Self>
        where
            Self: TaskMode;

        fn admit_runtime() -> Admitted<RuntimeObject<Self>, Self>
        where
            Self: TaskMode;
    }

    pub trait Future<M: TaskMode>: std::future::Future + Sized + 'static {
        /// A task that keeps its output.
        fn into_task(self) -> Pin<Box<M::Future>>;

        /// A task that keeps only its error.
        fn into_handler(self) -> Pin<Box<M::Future>>
        where
            Self::Output: HandlerOutput;
    }

    pub trait Function<M: TaskMode>: Sized + 'static {
        fn into_executor(self) -> M::Executor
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
    (
        $M:ty, $Traced:ident($Counted:ident<$Lock:ident>), lock: $lock:path,
        futures: [$($send:tt)*], closures: [$($sync:tt)*]
    ) => {
        impl TaskMode for $M {}

        #[derive(Trace)]
        #[expect(missing_debug_implementations, reason = "users cannot name it")]
        pub struct $Traced(#[trace(flatten)] $Counted<$Lock<State<$M>>>);

        #[expect(private_interfaces, private_bounds, reason = "users cannot name the trait")]
        impl sealed::Mode for $M {
            type Locked<T: 'static> = $Counted<$Lock<T>>;
            type TracedState = $Traced;
            type Future = dyn Future<Output = Outcome<$M>> $($send)*;
            type Value = dyn Any $($send)*;
            type Executor = $Counted<dyn Fn(Runnable<$M>) $($sync)*>;
            type Hook = dyn Fn(&Failure, TaskError) $($sync)*;

            fn locked<T: 'static>(value: T) -> Self::Locked<T> {
                $Counted::new($Lock::new(value))
            }

            fn lock<T: 'static>(locked: &Self::Locked<T>) -> impl DerefMut<Target = T> {
                $lock(locked)
            }

            fn address<T: 'static>(locked: &Self::Locked<T>) -> usize {
                $Counted::as_ptr(locked).addr()
            }

            fn is_unique<T: 'static>(locked: &Self::Locked<T>) -> bool {
                $Counted::strong_count(locked) == 1
            }

            fn traced_state(task: &TaskCell<$M>) -> $Traced {
                $Traced(task.0.clone())
            }

            fn into_any(value: Box<Self::Value>) -> Box<dyn Any> {
                value
            }

            #[inline]
            fn ambient<R>(access: impl FnOnce(&mut Ambient<$M>) -> R) -> Option<R> {
                sync::thread_local! {
                    #[allow(clippy::missing_const_for_thread_local, reason = "loom has no such form")]
                    static AMBIENT: RefCell<Ambient<$M>> = RefCell::new(Ambient::OUTSIDE);
                }
                AMBIENT.try_with(|ambient| access(&mut ambient.borrow_mut())).ok()
            }

            fn admit_task() -> Admitted<TaskObject<$M>, $M> {
                Admitted::checked()
            }

            fn admit_sentinel() -> Admitted<Sentinel<$M>, $M> {
                Admitted::checked()
            }

            fn admit_runtime() -> Admitted<RuntimeObject<$M>, $M> {
                Admitted::checked()
            }
        }

        impl<F: Future<Output: 'static $($send)*> + 'static $($send)*> TaskFuture<$M> for F {}

        impl<F: Future<Output: 'static $($send)*> + 'static $($send)*> sealed::Future<$M> for F {
            fn into_task(self) -> Pin<Box<<$M as sealed::Mode>::Future>> {
                Box::pin(async move { Outcome::<$M>::Returned(Box::new(self.await)) })
            }

            fn into_handler(self) -> Pin<Box<<$M as sealed::Mode>::Future>>
            where
                F::Output: HandlerOutput,
            {
                Box::pin(async move {
                    match Sealed::into_error(self.await) {
                        Some(error) => Outcome::Failed(Box::new(TaskError::Failed(error))),
                        None => Outcome::<$M>::Returned(Box::new(())),
                    }
                })
            }
        }

        impl<F: 'static $($sync)*> TaskFn<$M> for F {}

        #[expect(private_interfaces, private_bounds, reason = "users cannot name the trait")]
        impl<F: 'static $($sync)*> sealed::Function<$M> for F {
            fn into_executor(self) -> <$M as sealed::Mode>::Executor
            where
                F: Fn(Runnable<$M>),
            {
                $Counted::new(self)
            }

            fn into_hook(self) -> Arc<<$M as sealed::Mode>::Hook>
            where
                F: Fn(TaskError, Site),
            {
                Arc::new(move |failure: &Failure, error| self(error, failure.location()))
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

task_mode!(Local, LocalState(Rc<RefCell>), lock: RefCell::borrow_mut, futures: [], closures: []);
task_mode!(
    Shared, SharedState(Arc<Mutex>), lock: sync::lock, futures: [+ Send], closures: [+ Send + Sync]
);
