//! The ends of a dispatcher that other threads hold.

use std::convert::identity;
use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use ephemeron_gc::internal::sync::Arc;

use super::queue::{Lease, WhenFull};
use super::router::Call;
use crate::{Local, Mode, Mutation, Trace};

/// Sends values from any thread to one handler or event, on a dispatcher's thread.
///
/// A [`Dispatcher`](super::Dispatcher) makes it. Neither the port nor a queued value keeps the
/// listener alive. Once nobody listens, the port is closed for good.
#[derive(Trace)]
pub struct Port<A: 'static> {
    #[trace(skip)]
    lease: Arc<Lease>,
    #[trace(skip)]
    values: PhantomData<fn(A) -> A>,
}

impl<A: Send> Port<A> {
    pub(super) fn new(lease: Lease) -> Self {
        Self { lease: Arc::new(lease), values: PhantomData }
    }

    /// Queues `args`, first waiting for room if the queue is bounded and full.
    ///
    /// # Errors
    ///
    /// [`Closed`](PostError::Closed) if nobody listens any more. [`Full`](PostError::Full) only on
    /// the dispatcher's own thread, where waiting would never end.
    #[track_caller]
    pub fn post(&self, args: A) -> Result<(), PostError<A>> {
        Lease::post(&self.lease, WhenFull::Wait, Location::caller(), args, identity)
    }

    /// Like [`post`](Self::post), but never waits.
    ///
    /// # Errors
    ///
    /// If nobody listens any more, or the queue is full.
    #[track_caller]
    pub fn try_post(&self, args: A) -> Result<(), PostError<A>> {
        Lease::post(&self.lease, WhenFull::Refuse, Location::caller(), args, identity)
    }

    /// Whether the port is known to have lost its listener, its dispatcher or its heap.
    pub fn is_closed(&self) -> bool {
        self.lease.is_closed()
    }
}

impl<A> Clone for Port<A> {
    fn clone(&self) -> Self {
        Self { lease: self.lease.clone(), values: PhantomData }
    }
}

impl<A> fmt::Debug for Port<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Port<{}>({})", std::any::type_name::<A>(), self.lease.route)
    }
}

/// Sends closures from any thread, to run in a scope on a dispatcher's thread.
///
/// ```
/// use ephemeron::{prelude::*, threads::Dispatcher};
/// use std::cell::Cell;
///
/// let heap = Heap::new();
/// let dispatcher = Dispatcher::new(&heap);
/// let calls = dispatcher.call_port();
/// let worker = move || calls.post(|mc| mc.singleton::<Cell<u32>>().set(7)).unwrap();
/// std::thread::spawn(worker).join().unwrap();
/// dispatcher.drain();
/// assert_eq!(heap.mutate(|mc| mc.singleton::<Cell<u32>>().get()), 7);
/// ```
#[derive(Clone, Trace)]
pub struct CallPort<M: Mode = Local> {
    #[trace(skip)]
    lease: Arc<Lease>,
    #[trace(skip)]
    mode: PhantomData<M>,
}

impl<M: Mode> CallPort<M> {
    pub(super) fn new(lease: Arc<Lease>) -> Self {
        Self { lease, mode: PhantomData }
    }

    fn boxed(call: impl FnOnce(&Mutation<'_, M>) + Send + 'static) -> Call<M> {
        Box::new(call)
    }

    /// Queues `call`, first waiting for room if the queue is bounded and full.
    ///
    /// # Errors
    ///
    /// [`Closed`](PostError::Closed) if the dispatcher or its heap is gone.
    /// [`Full`](PostError::Full) only on the dispatcher's own thread.
    #[track_caller]
    pub fn post<F>(&self, call: F) -> Result<(), PostError<F>>
    where
        F: FnOnce(&Mutation<'_, M>) + Send + 'static,
    {
        Lease::post(&self.lease, WhenFull::Wait, Location::caller(), call, Self::boxed)
    }

    /// Like [`post`](Self::post), but never waits.
    ///
    /// # Errors
    ///
    /// If the dispatcher or its heap is gone, or the queue is full.
    #[track_caller]
    pub fn try_post<F>(&self, call: F) -> Result<(), PostError<F>>
    where
        F: FnOnce(&Mutation<'_, M>) + Send + 'static,
    {
        Lease::post(&self.lease, WhenFull::Refuse, Location::caller(), call, Self::boxed)
    }

    /// Whether the dispatcher or its heap is gone.
    pub fn is_closed(&self) -> bool {
        self.lease.is_closed()
    }
}

impl<M: Mode> fmt::Debug for CallPort<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallPort").finish_non_exhaustive()
    }
}

/// Why a value was not queued, with the value.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PostError<T> {
    /// Nobody listens any more: the listener, the dispatcher or the heap is gone.
    Closed(T),
    /// The queue is bounded and full.
    Full(T),
}

impl<T> PostError<T> {
    /// The value that was not queued.
    pub fn into_inner(self) -> T {
        let (Self::Closed(value) | Self::Full(value)) = self;
        value
    }
}

impl<T> fmt::Debug for PostError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed(_) => "Closed(..)",
            Self::Full(_) => "Full(..)",
        })
    }
}

impl<T> fmt::Display for PostError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed(_) => "nobody listens to this port any more: stop posting to it",
            Self::Full(_) => "the dispatcher's queue is full: post again after it is drained",
        })
    }
}

impl<T> Error for PostError<T> {}
