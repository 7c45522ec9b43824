//! The end of the queue that stays with one thread.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ephemeron_gc::internal::Callee;
use ephemeron_weak::internal::name_of;

use super::owned_route::BUILT_IN;
use super::router::Router;
use super::{CallPort, Port};
use crate::{Delegate, Event, Gc, HeapRef, Local, Mode, Mutation, Rootable};

/// Runs what other threads post to a heap, in order and on the thread that made the dispatcher.
///
/// It hands out [`Port`]s, which are `Send`, and the event loop calls [`drain`](Self::drain).
/// Dropping the dispatcher or the heap closes every port and drops what is still queued. On a
/// [shared heap](super::SharedDispatcher) it can also queue the raises of an event.
///
/// ```
/// use ephemeron::{prelude::*, threads::Dispatcher};
/// use std::cell::Cell;
///
/// let heap = Heap::new();
/// let dispatcher = Dispatcher::new(&heap);
/// let (bar, progress) = heap.mutate(|mc| {
///     let bar = mc.alloc(Cell::new(0));
///     (mc.root(bar), dispatcher.port(mc, bar, |bar, _, percent: &u32| bar.set(*percent)))
/// });
///
/// std::thread::scope(|threads| _ = threads.spawn(|| progress.post(50).unwrap()));
/// assert_eq!(dispatcher.drain(), 1);
/// assert_eq!(bar.with(|_, bar| bar.get()), 50);
///
/// drop(bar);
/// heap.collect();
/// assert!(progress.post(100).is_err());
/// ```
pub struct Dispatcher<M: Mode = Local> {
    pub(super) router: Router<M>,
}

impl Dispatcher {
    /// A port that calls `handler` with `owner`, for as long as `owner` lives.
    ///
    /// This is a weak subscription, as from [`listen`](crate::Subscribe::listen). The port closes when
    /// `owner` is [closed](crate::close) or collected, or at the first delivery after it is
    /// [disconnected](crate::disconnect). What is still queued for it is then dropped unheard.
    ///
    /// The closure cannot capture a `Gc`: pass a [`closure!`](crate::closure) or a method's delegate
    /// to [`delegate_port`](Self::delegate_port) instead.
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn port<'gc, T: Rootable<'gc> + ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        handler: impl Fn(Gc<'gc, T>, &Mutation<'gc>, &A) + 'static,
    ) -> Port<A> {
        let (name, handler) = (name_of(&handler), Callee::bound(mc, owner, handler));
        self.router.open_port(mc, owner, name, &[handler], |_, _| true)
    }
}

impl<M: Mode> Dispatcher<M> {
    /// A dispatcher for `heap` whose queue grows as needed.
    pub fn new(heap: &impl AsRef<HeapRef<M>>) -> Self {
        Self { router: Router::new(heap.as_ref(), None) }
    }

    /// A dispatcher whose queue holds `capacity` posts, so that workers cannot outrun the loop.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(heap: &impl AsRef<HeapRef<M>>, capacity: usize) -> Self {
        assert!(capacity > 0, "a dispatcher's queue needs a capacity of at least 1");
        Self { router: Router::new(heap.as_ref(), Some(capacity)) }
    }

    /// Sets what tells the event loop to [`drain`](Self::drain), such as a send to its proxy.
    ///
    /// The hook runs on the posting thread with no lock held, once for the first post since a drain
    /// began. If something is already queued, it also runs now. On a shared heap it runs for the end
    /// of a listener too, whose closure only a drain can drop.
    pub fn on_wake(&self, hook: impl Fn() + Send + Sync + 'static) {
        self.router.queue.set_hook(Arc::new(hook));
    }

    /// Like [`port`](Dispatcher::port), for any delegate. `owner` keeps it alive, as with
    /// [`add_while`](crate::Subscribe::add_while).
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn delegate_port<'gc, T: ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        handler: Delegate<'gc, A, (), M>,
    ) -> Port<A> {
        self.router.open_port(mc, owner, BUILT_IN, handler.callees(mc), |_, _| true)
    }

    /// A port that raises an event of `source`, with `source` as the sender.
    ///
    /// It closes as a [`port`](Dispatcher::port) owned by `source` does, and also when a delivery finds
    /// that the event had handlers and has lost them all. To outlast listeners that come and go,
    /// raise the event from a `port`.
    ///
    /// ```
    /// use ephemeron::{prelude::*, threads::Dispatcher};
    ///
    /// #[derive(Trace, Default)]
    /// struct Download<'gc> { progressed: Event<'gc, u32> }
    ///
    /// let heap = Heap::new();
    /// let dispatcher = Dispatcher::new(&heap);
    /// let (_download, port) = heap.mutate(|mc| {
    ///     let download = mc.alloc(Download::default());
    ///     download.progressed.listen(mc, mc.alloc("a view"), |_, _, _| {});
    ///     (mc.root(download), dispatcher.event_port(mc, download, |it| &it.progressed))
    /// });
    /// heap.collect(); // Nothing holds the view.
    /// port.post(1).unwrap();
    /// dispatcher.drain();
    /// assert!(port.is_closed());
    /// ```
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn event_port<'gc, S: Rootable<'gc> + ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        source: Gc<'gc, S>,
        event: impl for<'a> Fn(&'a S) -> &'a Event<'gc, A, M> + Send + Sync + 'static,
    ) -> Port<A> {
        let is_wanted = Arc::new(AtomicBool::new(true));
        let (verdict, had_handlers) =
            (is_wanted.clone(), AtomicBool::new(!event(&source).is_empty(mc)));
        let raise = Callee::thread_safe_bound(mc, source, move |source, mc, args: &A| {
            let event = event(&source);
            let has_handlers = !event.is_empty(mc);
            verdict.store(!had_handlers.load(Relaxed) || has_handlers, Relaxed);
            had_handlers.store(has_handlers, Relaxed);
            event.raise_from(mc, source, args);
        });
        self.router.open_port(mc, source, BUILT_IN, &[raise], move |_, _| is_wanted.load(Relaxed))
    }

    /// A port for closures, which is open as long as the dispatcher and its heap live.
    pub fn call_port(&self) -> CallPort<M> {
        CallPort::new(self.router.calls.clone())
    }

    /// Runs what is queued now, each in a scope of its own, and returns how many were delivered.
    ///
    /// What is posted meanwhile waits for the next drain, so a busy worker cannot hold the loop. If
    /// a handler panics, the rest stay queued and the wake-up hook runs again.
    pub fn drain(&self) -> usize {
        self.router.drain()
    }

    /// Blocks until something is queued, for `timeout` at most, and says whether something is.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.router.queue.wait_for_post(timeout)
    }

    /// The number of posts in the queue.
    pub fn pending(&self) -> usize {
        self.router.queue.len()
    }
}

impl<M: Mode> Drop for Dispatcher<M> {
    fn drop(&mut self) {
        self.router.queue.close();
    }
}

impl<M: Mode> fmt::Debug for Dispatcher<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher")
            .field("heap", &self.router.heap)
            .field("pending", &self.pending())
            .finish_non_exhaustive()
    }
}
