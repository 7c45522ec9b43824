//! The end of the queue that stays with a local heap.

use std::fmt;
use std::time::Duration;

use ephemeron_weak::internal::name_of;

use super::router::{BUILT_IN, Router, raiser};
use super::{CallPort, Port};
use crate::{Delegate, Event, Gc, HeapRef, Local, Mutation, Rootable};

/// Runs what other threads post to a local heap, on the heap's thread and in order.
///
/// It hands out [`Port`]s, which are `Send`, and the event loop calls [`drain`](Self::drain).
/// Dropping the dispatcher or the heap closes every port and drops what is still queued. For a shared
/// heap, there is [`SharedDispatcher`](super::SharedDispatcher).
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
pub struct Dispatcher {
    pub(super) router: Router<Local>,
}

impl Dispatcher {
    /// A dispatcher for `heap` whose queue grows as needed.
    pub fn new(heap: &impl AsRef<HeapRef>) -> Self {
        Self::bounded(heap, usize::MAX)
    }

    /// A dispatcher whose queue holds `capacity` posts, so that workers cannot outrun the loop.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(heap: &impl AsRef<HeapRef>, capacity: usize) -> Self {
        Self { router: Router::new(heap.as_ref(), capacity) }
    }

    /// Sets what tells the event loop to [`drain`](Self::drain), such as a send to its proxy.
    ///
    /// The hook runs on the posting thread with no lock held, once for the first post since a drain
    /// began. If something is already queued, it also runs now.
    pub fn on_wake(&self, hook: impl Fn() + Send + Sync + 'static) {
        self.router.queue.set_hook(std::sync::Arc::new(hook));
    }

    /// A port that calls `lambda` with `owner`, for as long as `owner` lives.
    ///
    /// This is a weak subscription, as from [`listen`](crate::Subscribe::listen). The port closes when
    /// `owner` is [closed](crate::close) or collected, or at the first delivery after it is
    /// [disconnected](crate::disconnect). What is still queued for it is then dropped unheard.
    ///
    /// The lambda cannot capture a `Gc`: pass a [`closure!`](crate::closure) or a method's delegate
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
        lambda: impl Fn(Gc<'gc, T>, &Mutation<'gc>, &A) + 'static,
    ) -> Port<A> {
        let (name, handler) = (name_of(&lambda), Delegate::bound(mc, owner, lambda));
        self.router.open_port(mc, owner, name, Some(handler), |_, _| true)
    }

    /// Like [`port`](Self::port), for any delegate. `owner` keeps it alive, as with
    /// [`add_while`](crate::Subscribe::add_while).
    ///
    /// # Panics
    ///
    /// If `mc` belongs to another heap.
    #[track_caller]
    pub fn delegate_port<'gc, T: ?Sized, A: Send + 'static>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, T>,
        handler: Delegate<'gc, A>,
    ) -> Port<A> {
        self.router.open_port(mc, owner, BUILT_IN, Some(handler), |_, _| true)
    }

    /// A port that raises an event of `source`, with `source` as the sender.
    ///
    /// It closes as a [`port`](Self::port) owned by `source` does, and also when a delivery finds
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
        mc: &Mutation<'gc>,
        source: Gc<'gc, S>,
        event: impl for<'a> Fn(&'a S) -> &'a Event<'gc, A> + 'static,
    ) -> Port<A> {
        let (raise, is_wanted) = raiser(mc, source, event);
        self.router.open_port(
            mc,
            source,
            BUILT_IN,
            Some(Delegate::bound(mc, source, raise)),
            is_wanted,
        )
    }

    /// A port for closures, which is open as long as the dispatcher and its heap live.
    pub fn call_port(&self) -> CallPort {
        CallPort(self.router.queue.clone())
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
        self.router.queue.wait_for_message(timeout)
    }

    /// The number of posts in the queue.
    pub fn pending(&self) -> usize {
        self.router.queue.len()
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.router.queue.close();
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher")
            .field("heap", &self.router.heap)
            .field("pending", &self.pending())
            .finish_non_exhaustive()
    }
}
