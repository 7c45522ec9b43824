//! An event's raises, for a task to await.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use ephemeron_gc::internal;
use ephemeron_weak::internal::CleanUp;

use super::mailbox::{Backlog, Mailbox};
use crate::{Delegate, Fits, Gc, Local, Mode, Mutation, Subscribe, Subscription, Trace};

/// The owner of the subscriptions that have no other. It lives as long as the heap.
#[derive(Trace)]
#[trace(role = Service("{heap}"))]
pub(super) struct Unowned;

impl Unowned {
    pub(super) fn of<'gc>(mc: &Mutation<'gc, impl Mode>) -> Gc<'gc, Self> {
        internal::hidden_singleton(mc, 0, || Self)
    }
}

/// The arguments of an event's raises, in order. [`stream`](super::SubscribeExt::stream) makes one.
///
/// It ends, after the values that it still holds, when the source or the owner is collected or the
/// heap is dropped. [Closing](crate::close) the owner ends it at once, without those values. It
/// keeps none of them alive, and dropping it unsubscribes. With the feature `stream` it is a
/// `futures_core::Stream`.
///
/// ```
/// use ephemeron::{bridge::SubscribeExt, prelude::*};
///
/// let heap = Heap::new();
/// let mut lines = heap.mutate(|mc| {
///     let logged = mc.alloc(Event::<str>::new());
///     let lines = logged.stream(mc, 16);
///     logged.raise(mc, "started");
///     lines
/// });
/// heap.collect();
/// futures::executor::block_on(async {
///     assert_eq!(lines.recv().await.as_deref(), Some("started"));
///     assert_eq!(lines.recv().await, None);
/// });
/// ```
#[derive(Trace)]
#[must_use = "dropping a `RaiseStream` unsubscribes"]
pub struct RaiseStream<T: 'static, M: Mode = Local> {
    #[trace(skip)]
    pub(super) mailbox: Mailbox<T>,
    pub(super) subscription: Subscription<M>,
    /// Withdraws the hook that ends the stream when its owner is closed.
    _on_close: Option<Subscription<M>>,
    has_given_end: bool,
}

impl<T, M: Mode> RaiseStream<T, M> {
    #[track_caller]
    pub(super) fn subscribe<'gc, A: ?Sized, O: ?Sized>(
        mc: &Mutation<'gc, M>,
        event: &(impl Subscribe<'gc, A, M> + ?Sized),
        owner: Gc<'gc, O>,
        (mailbox, handler): (Mailbox<T>, Delegate<'gc, A, (), M>),
    ) -> Self
    where
        T: Fits<M>,
    {
        let can_close = Gc::as_ptr(owner).addr() != Gc::as_ptr(Unowned::of(mc)).addr();
        let mut _on_close = None;
        if can_close {
            _on_close = Some(CleanUp::register(mc, owner, mailbox.discarder(mc)).guard(mc));
            internal::note_made(mc, owner, |mc| mailbox.discarder::<Local>(mc));
        }
        let subscription = event.guard(mc, event.add_while(mc, owner, handler));
        Self { mailbox, subscription, _on_close, has_given_end: false }
    }

    fn poll_value(&mut self, context: &Context<'_>) -> Poll<Option<T>> {
        let value = std::task::ready!(self.mailbox.poll(Some(context.waker())));
        self.has_given_end = value.is_none();
        Poll::Ready(value)
    }

    /// The next value, or `None` at the end. Dropping the future loses no value.
    pub async fn recv(&mut self) -> Option<T> {
        poll_fn(|context| self.poll_value(context)).await
    }

    /// The next value, if one is waiting.
    pub fn try_recv(&mut self) -> Option<T> {
        match self.mailbox.poll(None) {
            Poll::Ready(value) => value,
            Poll::Pending => None,
        }
    }

    /// How many values were discarded unread, because the stream was at its capacity.
    pub fn missed(&self) -> u64 {
        self.mailbox.missed()
    }

    /// Whether the stream has ended and has no value left.
    pub fn is_finished(&self) -> bool {
        self.mailbox.is_finished()
    }
}

#[track_caller]
pub(super) fn newest(capacity: usize) -> Backlog {
    assert!(capacity > 0, "a stream with no capacity would lose every value: give it at least 1");
    Backlog::Newest(capacity)
}

#[cfg(feature = "stream")]
impl<T, M: Mode> futures_core::Stream for RaiseStream<T, M> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.get_mut().poll_value(context)
    }
}

#[cfg(feature = "stream")]
impl<T, M: Mode> futures_core::FusedStream for RaiseStream<T, M> {
    fn is_terminated(&self) -> bool {
        // Not `is_finished`: `select!` stops polling once this is true, and would miss the `None`.
        self.has_given_end
    }
}

/// The future of an event's next raise. [`next_raise`](super::SubscribeExt::next_raise) makes one.
///
/// It gives the argument of the first raise since it was made, or `None` if before then the source
/// or the owner is collected or the heap is dropped. It also gives `None` once the owner is closed.
/// It keeps none of them alive, and unsubscribes when it completes or is dropped.
#[derive(Trace)]
#[must_use = "dropping a `NextRaise` unsubscribes: await it"]
pub struct NextRaise<T: 'static, M: Mode = Local>(
    #[trace(skip)] pub(super) Option<RaiseStream<T, M>>,
);

impl<T, M: Mode> Future for NextRaise<T, M> {
    type Output = Option<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let Some(stream) = &self.0 else { return Poll::Ready(None) };
        let value = std::task::ready!(stream.mailbox.poll(Some(context.waker())));
        self.0 = None;
        Poll::Ready(value)
    }
}

#[cfg(feature = "stream")]
impl<T, M: Mode> futures_core::FusedFuture for NextRaise<T, M> {
    fn is_terminated(&self) -> bool {
        self.0.is_none()
    }
}

impl<T, M: Mode> Unpin for RaiseStream<T, M> {}
