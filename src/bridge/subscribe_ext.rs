//! The ways to listen from outside the heap, which every kind of event shares.

use std::rc::{self, Rc};
use std::sync::{self, Arc};

use ephemeron_gc::internal::Admitted;
use ephemeron_gc::internal::bridge::counted_handler;

use super::mailbox::{Backlog, Mailbox};
use super::raises::{Unowned, newest};
use super::{NextRaise, RaiseStream};
use crate::task::{self, HandlerOutput, Overlap, TaskFn, TaskFuture, TaskMode};
use crate::threads::{self, JoinableSubscription};
use crate::{Fits, Gc, Mode, Mutation, Rootable, Shared, Subscribe};
use crate::{SubscriptionId, WeakRoot};

/// Lets `Rc`s, `Arc`s, async code and other threads listen to anything that is [`Subscribe`]. It is
/// in the preludes.
pub trait SubscribeExt<'gc, A: ?Sized + 'gc, M: Mode>: Subscribe<'gc, A, M> {
    /// Calls `handler`, a method or a closure, with `listener` while that has a strong reference.
    ///
    /// Calls stop the moment the last one is dropped. The entry goes as if the listener were an
    /// object that had just become unreachable, with no raise needed. A handler that captures a
    /// clone of its own `Rc` keeps it alive for as long as the source.
    ///
    /// ```
    /// use ephemeron::{bridge::SubscribeExt, prelude::*};
    /// use std::{cell::Cell, rc::Rc};
    ///
    /// let (heap, total) = (Heap::new(), Rc::new(Cell::new(0)));
    /// let tick = heap.mutate(|mc| {
    ///     let tick = mc.alloc(Event::<u32>::new());
    ///     tick.listen_rc(mc, &total, |total, _, amount| total.set(total.get() + amount));
    ///     tick.raise(mc, &5);
    ///     mc.root(tick)
    /// });
    /// assert_eq!(total.get(), 5);
    /// drop(total);
    /// heap.collect();
    /// assert!(tick.with(|mc, tick| tick.is_empty(mc)));
    /// ```
    #[track_caller]
    fn listen_rc<T: ?Sized + 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        listener: &Rc<T>,
        handler: impl Fn(&T, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
    ) -> SubscriptionId
    where
        rc::Weak<T>: Fits<M>,
    {
        let (owner, handler) = counted_handler(mc, Rc::downgrade(listener), handler);
        self.add_while(mc, owner, handler)
    }

    /// Like [`listen_rc`](Self::listen_rc), on either kind of heap.
    ///
    /// A call holds a strong reference, so the listener may be dropped by the thread that raised.
    #[track_caller]
    fn listen_arc<T: ?Sized + 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        listener: &Arc<T>,
        handler: impl Fn(&T, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
    ) -> SubscriptionId
    where
        sync::Weak<T>: Fits<M>,
    {
        let (owner, handler) = counted_handler(mc, Arc::downgrade(listener), handler);
        self.add_while(mc, owner, handler)
    }

    /// Subscribes now, and returns a future of the next raise's argument, for any executor.
    ///
    /// ```
    /// use ephemeron::{bridge::SubscribeExt, prelude::*};
    ///
    /// let heap = Heap::new();
    /// let answered = heap.mutate(|mc| mc.root(mc.alloc(Event::<str>::new())));
    /// let answer = answered.with(|mc, answered| answered.next_raise(mc));
    /// answered.with(|mc, answered| answered.raise(mc, "yes"));
    /// assert_eq!(futures::executor::block_on(answer).as_deref(), Some("yes"));
    /// ```
    #[track_caller]
    fn next_raise(&self, mc: &Mutation<'gc, M>) -> NextRaise<A::Owned, M>
    where
        A: ToOwned<Owned: Fits<M> + 'static>,
    {
        self.next_raise_while(mc, Unowned::of(mc))
    }

    /// Like [`next_raise`](Self::next_raise), but also gives up when `owner` is closed or collected.
    #[track_caller]
    fn next_raise_while<O: ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, O>,
    ) -> NextRaise<A::Owned, M>
    where
        A: ToOwned<Owned: Fits<M> + 'static>,
    {
        let mailbox = Mailbox::open_owned(mc, Backlog::First);
        NextRaise(Some(RaiseStream::subscribe(mc, self, owner, mailbox)))
    }

    /// Subscribes now, and returns a stream with a copy of each raise's argument.
    ///
    /// A raise cannot wait for a slow task, so the stream holds the newest `capacity` unread values
    /// and counts the rest as [missed](RaiseStream::missed). `usize::MAX` holds them all.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    fn stream(&self, mc: &Mutation<'gc, M>, capacity: usize) -> RaiseStream<A::Owned, M>
    where
        A: ToOwned<Owned: Fits<M> + 'static>,
    {
        self.stream_while(mc, Unowned::of(mc), capacity)
    }

    /// Like [`stream`](Self::stream), but also ends when `owner` is closed or collected.
    #[track_caller]
    fn stream_while<O: ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, O>,
        capacity: usize,
    ) -> RaiseStream<A::Owned, M>
    where
        A: ToOwned<Owned: Fits<M> + 'static>,
    {
        RaiseStream::subscribe(mc, self, owner, Mailbox::open_owned(mc, newest(capacity)))
    }

    /// Like [`stream_while`](Self::stream_while), with what `map` makes of each argument.
    ///
    /// It is for an argument that cannot be copied or holds heap pointers. If the stream has no
    /// owner, pass the source.
    #[track_caller]
    fn stream_map<O: ?Sized, T: Fits<M> + 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, O>,
        capacity: usize,
        map: impl Fn(&Mutation<'gc, M>, &A) -> T + Fits<M> + 'static,
    ) -> RaiseStream<T, M> {
        let mailbox = Mailbox::open(mc, newest(capacity), map, Admitted::checked());
        RaiseStream::subscribe(mc, self, owner, mailbox)
    }

    /// Runs `handler` with a weak handle of `owner` and a copy of each raise's argument, for as long
    /// as `owner` lives. See [`task`] for an example.
    ///
    /// Each raise starts a [task](task::spawn) that belongs to `owner`. Unsubscribing stops new runs.
    /// Closing or collecting `owner` also ends those under way.
    ///
    /// A run [fails](HandlerOutput) by returning an error or by panicking, which does not affect
    /// later runs. The failure goes to a raiser that [awaits](task::RaiseAsync::raise_async) it, and
    /// otherwise to the [failure hook](task::on_failure).
    ///
    /// # Panics
    ///
    /// If the heap has no [executor](task::set_executor).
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
        M: TaskMode,
        T: Rootable<'gc> + ?Sized,
        F: TaskFuture<M, Output: HandlerOutput>,
    {
        task::listen(self, mc, owner, overlap, handler, |handler, owner, _, args| {
            handler(owner, args.to_owned())
        })
    }

    /// Like [`listen_async`](Self::listen_async), for an argument that cannot be copied or holds
    /// heap pointers. `handler` runs during the raise, takes what it needs, and returns the future.
    ///
    /// # Panics
    ///
    /// If the heap has no [executor](task::set_executor).
    #[track_caller]
    fn listen_async_with<T, F>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        overlap: Overlap,
        handler: impl Fn(WeakRoot<T::Static, M>, &Mutation<'gc, M>, &A) -> F + TaskFn<M>,
    ) -> SubscriptionId
    where
        M: TaskMode,
        T: Rootable<'gc> + ?Sized,
        F: TaskFuture<M, Output: HandlerOutput>,
    {
        task::listen(self, mc, owner, overlap, handler, |handler, owner, mc, args| {
            handler(owner, mc, args)
        })
    }

    /// Like [`listen`](Subscribe::listen), on a shared heap, with a guard that can wait for the calls
    /// that other threads are making.
    ///
    /// Each call of such a handler takes the subscription's own lock twice. Other handlers pay nothing.
    ///
    /// ```
    /// use ephemeron::sync::prelude::*;
    /// use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    ///
    /// let heap = Heap::shared();
    /// let (tick, is_open, subscription) = heap.mutate(|mc| {
    ///     let (tick, is_open) = (mc.alloc(Event::<()>::new()), mc.alloc(AtomicBool::new(true)));
    ///     let it = tick.listen_joinable(mc, is_open, |is_open, _, ()| assert!(is_open.load(SeqCst)));
    ///     (mc.root(tick), mc.root(is_open), it)
    /// });
    /// std::thread::scope(|threads| {
    ///     threads.spawn(|| (0..1000).for_each(|_| tick.with(|mc, tick| tick.raise(mc, &()))));
    ///     subscription.unsubscribe_and_wait();
    ///     is_open.with(|_, is_open| is_open.store(false, SeqCst)); // no handler can see this
    /// });
    /// ```
    #[track_caller]
    fn listen_joinable<T: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, Shared>,
        owner: Gc<'gc, T>,
        handler: impl Fn(Gc<'gc, T>, &Mutation<'gc, Shared>, &A) + Send + Sync + 'static,
    ) -> JoinableSubscription
    where
        Self: Subscribe<'gc, A, Shared>,
    {
        threads::listen_joinable(self, mc, owner, handler)
    }
}

impl<'gc, A: ?Sized + 'gc, M: Mode, E: Subscribe<'gc, A, M> + ?Sized> SubscribeExt<'gc, A, M>
    for E
{
}
