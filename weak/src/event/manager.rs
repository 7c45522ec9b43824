//! Weak listeners for a source that offers only strong handlers.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ephemeron_gc::internal::{self, Admitted, Callee};
use ephemeron_gc::{Delegate, Fits, Gc, GcWeak, Local, Mode, Mutation, Trace};

use super::listener_list::{ListenerList, subscribers_with_hook};
use super::raise::Raise;
use super::storage::Subscribers;
use super::subscribe::{Subscribe, SubscriberLists};
use crate::ConditionalWeakTable;
use crate::id::SubscriptionId;

type Hook<'gc, S, A, M> = Callee<'gc, (Gc<'gc, S>, Delegate<'gc, A, (), M>), (), M>;

/// Lets objects listen weakly to any source of type `S` that can add and remove a strong handler.
///
/// When a source gains its first listener, the manager gives it one *proxy* handler, whose target
/// is that source's [`ListenerList`]. When the last listener is removed or collected, it takes the
/// proxy back. It keeps neither sources nor listeners alive, and subscriptions outlive it.
///
/// The hooks run in a scope, with no lock held, and never at the same time for one source. On a
/// shared heap, a thread that subscribes while another is running a hook does not wait for it: the
/// proxy is attached when that thread is done.
///
/// ```
/// use ephemeron::prelude::*;
///
/// /// Somebody else's type, which takes one strong handler.
/// #[derive(Trace, Default)]
/// struct Timer<'gc> { on_tick: GcCell<'gc, Option<Delegate<'gc, u32>>> }
///
/// let heap = Heap::new();
/// let timer = heap.mutate(|mc| {
///     let ticks = WeakEventManager::<Timer, u32>::new(
///         mc,
///         |timer, mc, proxy| timer.on_tick.set(mc, Some(proxy)),
///         |timer, mc, _proxy| timer.on_tick.set(mc, None),
///     );
///     let timer = mc.alloc(Timer::default());
///     ticks.on(timer).listen(mc, mc.alloc("clock"), |name, _, tick| println!("{name}: {tick}"));
///     timer.on_tick.get().unwrap().invoke(mc, &1);
///     mc.root(timer)
/// });
/// heap.collect();
/// assert!(timer.with(|_, timer| timer.on_tick.get().is_none()));
/// ```
#[derive(Trace)]
pub struct WeakEventManager<'gc, S: ?Sized + 'gc, A: ?Sized + 'gc, M: Mode = Local> {
    start: Hook<'gc, S, A, M>,
    stop: Hook<'gc, S, A, M>,
    sources: ConditionalWeakTable<'gc, S, Gc<'gc, Attachment<'gc, S, A, M>>, M>,
}

/// One source's event, as a [`WeakEventManager`] offers it. Listen to it through [`Subscribe`].
pub struct ManagedEvent<'a, 'gc, S: ?Sized + 'gc, A: ?Sized + 'gc, M: Mode = Local> {
    manager: &'a WeakEventManager<'gc, S, A, M>,
    source: Gc<'gc, S>,
}

/// What connects a list to its source. It lives as long as either does, and holds the source weakly.
#[derive(Trace)]
#[trace(role = Attachment { list: "listeners" })]
struct Attachment<'gc, S: ?Sized + 'gc, A: ?Sized + 'gc, M: Mode> {
    source: GcWeak<'gc, S>,
    listeners: Gc<'gc, ListenerList<'gc, A, M>>,
    start: Hook<'gc, S, A, M>,
    stop: Hook<'gc, S, A, M>,
    /// Whether the source has the proxy. The list's lock orders this flag and the next.
    has_proxy: AtomicBool,
    /// Whether a thread is running a hook.
    is_busy: AtomicBool,
}

impl<'gc, S: ?Sized, A: ?Sized, M: Mode> WeakEventManager<'gc, S, A, M> {
    /// A manager that attaches a proxy with `start_listening` and detaches it with `stop_listening`.
    ///
    /// If `start_listening` panics, the subscription that called it is undone. If `stop_listening`
    /// panics, the proxy counts as still attached.
    #[track_caller]
    pub fn new(
        mc: &Mutation<'gc, M>,
        start_listening: impl Fn(Gc<'gc, S>, &Mutation<'gc, M>, Delegate<'gc, A, (), M>)
        + Fits<M>
        + 'static,
        stop_listening: impl Fn(Gc<'gc, S>, &Mutation<'gc, M>, Delegate<'gc, A, (), M>)
        + Fits<M>
        + 'static,
    ) -> Self {
        Self {
            start: Callee::paired(mc, start_listening),
            stop: Callee::paired(mc, stop_listening),
            sources: ConditionalWeakTable::new(),
        }
    }

    /// The event of `source`.
    pub fn on(&self, source: Gc<'gc, S>) -> ManagedEvent<'_, 'gc, S, A, M> {
        ManagedEvent { manager: self, source }
    }

    /// Whether `source` has this manager's proxy.
    pub fn is_listening(&self, mc: &Mutation<'gc, M>, source: Gc<'gc, S>) -> bool {
        let Some(attachment) = self.sources.get(mc, source) else { return false };
        attachment.list(mc).while_locked(mc, |_| attachment.has_proxy.load(Relaxed))
    }

    /// Removes every listener of `source`, and takes the proxy back.
    pub fn clear(&self, mc: &Mutation<'gc, M>, source: Gc<'gc, S>) {
        self.on(source).weak(mc).into_iter().for_each(|list| list.clear(mc));
    }

    #[cold]
    fn attachment(
        &self,
        mc: &Mutation<'gc, M>,
        source: Gc<'gc, S>,
    ) -> Gc<'gc, Attachment<'gc, S, A, M>> {
        let make = || {
            let listeners = internal::alloc(mc, ListenerList::new(), Admitted::thread_safe());
            let Self { start, stop, .. } = *self;
            let attachment = Attachment {
                source: mc.downgrade_long(source),
                listeners,
                start,
                stop,
                has_proxy: false.into(),
                is_busy: false.into(),
            };
            let attachment = internal::alloc(mc, attachment, Admitted::thread_safe());
            let on_emptied =
                Callee::opaque::<(), _, _>(attachment, |this, mc, ()| this.reconcile(mc));
            subscribers_with_hook(mc, &listeners, on_emptied);
            attachment
        };
        self.sources.get_or_insert_admitted(mc, source, make, Admitted::thread_safe())
    }
}

impl<'gc, S: ?Sized, A: ?Sized, M: Mode> Attachment<'gc, S, A, M> {
    #[inline]
    fn list(&self, mc: &Mutation<'gc, M>) -> Subscribers<'gc, A, M> {
        self.listeners.weak(mc).expect("it is made with the attachment")
    }

    /// Runs hooks until the source has the proxy exactly if the list has listeners. Whoever finds a
    /// hook running, on this thread or another, leaves the rest to the loop that runs it.
    fn reconcile(&self, mc: &Mutation<'gc, M>) {
        let list = self.list(mc);
        let claim = |is_empty: bool| {
            let is_due = self.has_proxy.load(Relaxed) == is_empty && !self.is_busy.load(Relaxed);
            let source = is_due.then(|| self.source.upgrade(mc))??;
            self.is_busy.store(true, Relaxed);
            Some((source, is_empty))
        };
        while let Some((source, had_proxy)) = list.while_locked(mc, claim) {
            let hook = if had_proxy { self.stop } else { self.start };
            let outcome = internal::detached(mc, || {
                internal::catch(|| hook.call(mc, &(source, self.proxy(mc))))
            });
            list.while_locked(mc, |_| {
                self.has_proxy.store(had_proxy != outcome.is_ok(), Relaxed);
                self.is_busy.store(false, Relaxed);
            });
            outcome.unwrap_or_else(|payload| internal::resume(payload));
        }
    }

    fn proxy(&self, mc: &Mutation<'gc, M>) -> Delegate<'gc, A, (), M> {
        let deliver = Callee::opaque::<ListenerList<'static, ()>, _, _>(self.listeners, forward);
        internal::without_limit(mc, || Delegate::from_callees(mc, &[deliver]))
    }
}

/// The proxy's method. It is part of the source's delivery, and so keeps its sender.
fn forward<'gc, A: ?Sized, M: Mode>(
    list: Gc<'gc, ListenerList<'gc, A, M>>,
    mc: &Mutation<'gc, M>,
    args: &A,
) {
    Raise::call_list(mc, &list, args);
}

impl<'gc, S: ?Sized, A: ?Sized, M: Mode> SubscriberLists<'gc, A, M>
    for ManagedEvent<'_, 'gc, S, A, M>
{
    #[inline]
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.manager.sources.get(mc, self.source).map(|attachment| attachment.list(mc))
    }

    #[inline]
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        let existing = self.manager.sources.get(mc, self.source);
        let attachment = existing.unwrap_or_else(|| self.manager.attachment(mc, self.source));
        let id = add(attachment.list(mc));
        // On one thread, a proxy that is attached is all that a new listener needs.
        let is_served = !M::SHARED && attachment.has_proxy.load(Relaxed);
        if !is_served && let Err(payload) = internal::catch(|| attachment.reconcile(mc)) {
            attachment.list(mc).remove_id(mc, id);
            internal::resume(payload);
        }
        id
    }
}

impl<'gc, S: ?Sized, A: ?Sized, M: Mode> Subscribe<'gc, A, M> for ManagedEvent<'_, 'gc, S, A, M> {}

impl<S: ?Sized, A: ?Sized, M: Mode> fmt::Debug for WeakEventManager<'_, S, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakEventManager").finish_non_exhaustive()
    }
}

impl<S: ?Sized, A: ?Sized, M: Mode> fmt::Debug for ManagedEvent<'_, '_, S, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ManagedEvent({:p})", self.source)
    }
}
