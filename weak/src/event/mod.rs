//! An event with strong and weak handlers.

pub mod diagnostics;
pub(crate) mod ending;
pub(crate) mod entry;
pub(crate) mod id;
pub(crate) mod listener_list;
pub(crate) mod listener_object;
pub(crate) mod manager;
pub(crate) mod pending;
pub(crate) mod subscribe;
pub(crate) mod subscribers;
pub(crate) mod subscription;

use std::fmt;
use std::ops::Deref;
use std::panic::Location;

use ephemeron_gc::internal::{Callee, Retention, deliver};
use ephemeron_gc::{
    AnyGc, Delegate, Gc, HandlerPanic, Local, Method, Mode, Mutation, Rootable, Trace,
};

use crate::event::entry::{Handler, LazyList, target_of};
use crate::event::pending::{Pending, isolate};
use crate::event::subscribe::Rosters;
use crate::event::subscribers::{Subscribers, has_handler};
use crate::{ListenerList, Subscribe, SubscriptionId};

/// Something that an object announces, with an `&A`: C#'s `event`, plus weak subscription.
///
/// Make it a field of the source. Listen weakly through [`Subscribe`], or strongly through the
/// [`EventView`] that it dereferences to. The weak handlers are called as one group, in the place
/// among the strong ones where the first of them subscribed, as in WPF.
///
/// Handlers may subscribe, unsubscribe, raise and panic. A nested raise is delivered at once, in
/// full. Raising takes no lock and allocates nothing.
///
/// ```
/// use ephemeron::prelude::*;
/// use std::cell::RefCell;
///
/// #[derive(Trace, Default)]
/// struct Theme<'gc> { changed: Event<'gc, str> }
///
/// #[derive(Trace, Default)]
/// struct Panel { color: RefCell<String> }
///
/// impl Panel {
///     fn on_theme(&self, _: &Mutation<'_>, color: &str) { self.color.replace(color.into()); }
/// }
///
/// let heap = Heap::new();
/// let theme = heap.mutate(|mc| {
///     let (theme, panel) = (mc.alloc(Theme::default()), mc.alloc(Panel::default()));
///     theme.changed.add_weak(mc, panel, Panel::on_theme);
///     theme.changed.raise(mc, "dark");
///     assert_eq!(*panel.color.borrow(), "dark");
///     mc.root(theme)
/// });
/// heap.collect();
/// assert!(theme.with(|mc, theme| theme.changed.is_empty(mc)));
/// ```
#[derive(Trace)]
pub struct Event<'gc, A: ?Sized + 'gc, M: Mode = Local>(EventView<'gc, A, M>);

/// The side of an [`Event`] that can subscribe and not raise.
///
/// Keep the event private and hand this out, and only its owner can raise it.
///
/// ```
/// use ephemeron::{EventView, prelude::*};
///
/// #[derive(Trace, Default)]
/// pub struct Button<'gc> { clicked: Event<'gc, ()> }
///
/// impl<'gc> Button<'gc> {
///     pub fn clicked(&self) -> &EventView<'gc, ()> { self.clicked.view() }
/// }
/// ```
#[derive(Trace)]
pub struct EventView<'gc, A: ?Sized + 'gc, M: Mode = Local> {
    #[trace(flatten)]
    strong: LazyList<'gc, A, M>,
    #[trace(flatten)]
    weak: ListenerList<'gc, A, M>,
}

impl<'gc, A: ?Sized, M: Mode> Event<'gc, A, M> {
    /// An event with no handlers, which has allocated nothing.
    pub fn new() -> Self {
        Self(EventView { strong: LazyList::default(), weak: ListenerList::new() })
    }

    /// The side of the event that can only subscribe.
    pub fn view(&self) -> &EventView<'gc, A, M> {
        &self.0
    }

    /// Calls the handlers that the event has now. A panic stops the delivery.
    ///
    /// # Panics
    ///
    /// If raises nest deeper than [`MAX_DELIVERY_DEPTH`](ephemeron_gc::MAX_DELIVERY_DEPTH).
    #[inline]
    #[track_caller]
    pub fn raise(&self, mc: &Mutation<'gc, M>, args: &A) {
        self.call_all(mc, None, args);
    }

    /// Like [`raise`](Self::raise), with a [`sender`](Mutation::sender) for the handlers. Who is
    /// called does not depend on it.
    #[inline]
    #[track_caller]
    pub fn raise_from<S>(&self, mc: &Mutation<'gc, M>, sender: Gc<'gc, S>, args: &A)
    where
        S: Rootable<'gc> + ?Sized,
    {
        self.call_all(mc, Some(Gc::erase(sender)), args);
    }

    /// Calls every handler, whichever panic, and returns the panics.
    #[must_use = "these are the handlers that panicked"]
    #[track_caller]
    pub fn raise_isolated(&self, mc: &Mutation<'gc, M>, args: &A) -> Vec<HandlerPanic> {
        isolate(mc, None, args, |call| self.for_each(mc, call))
    }

    /// Like [`raise_isolated`](Self::raise_isolated), with a sender.
    #[must_use = "these are the handlers that panicked"]
    #[track_caller]
    pub fn raise_isolated_from<S: Rootable<'gc> + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Gc<'gc, S>,
        args: &A,
    ) -> Vec<HandlerPanic> {
        isolate(mc, Some(Gc::erase(sender)), args, |call| self.for_each(mc, call))
    }

    /// Removes every handler, weak or strong: C#'s `= null`. A delivery under way still calls those
    /// that it has begun on, as after any removal.
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        subscribe::lists(self, mc).for_each(|list| list.clear(mc));
    }

    #[inline(always)]
    #[track_caller]
    fn call_all(&self, mc: &Mutation<'gc, M>, sender: Option<AnyGc<'gc>>, args: &A) {
        deliver(
            mc,
            sender,
            #[inline(always)]
            || match self.0.strong.get(mc) {
                None => Pending::call_all(&self.0.weak.0, mc, args),
                Some(_) => self.for_each(mc, |handler| handler.call(mc, args)),
            },
        );
    }

    /// Passes each handler that a raise would call, and its serial, to `call`.
    #[inline]
    #[doc(hidden)]
    pub fn for_each_handler(
        &self,
        mc: &Mutation<'gc, M>,
        mut call: impl FnMut(u64, Handler<'gc, A, M>),
    ) {
        let weak = |call: &mut _| Pending::run_all(&self.0.weak.0, mc, call);
        if self.0.strong.get(mc).is_none() {
            return weak(&mut call);
        }
        let mut weak_turn = self.weak_turn(mc);
        Pending::of(&self.0.strong, mc).run(&mut call, |serial, call| {
            let is_turn = weak_turn.take_if(|turn| *turn < serial).is_some();
            if is_turn {
                weak(call);
            }
            is_turn
        });
        if weak_turn.is_some() {
            weak(&mut call);
        }
    }

    #[inline(never)]
    fn for_each(&self, mc: &Mutation<'gc, M>, mut call: impl FnMut(Handler<'gc, A, M>)) {
        self.for_each_handler(mc, |_, handler| call(handler));
    }
}

impl<'gc, A: ?Sized, M: Mode> EventView<'gc, A, M> {
    /// Subscribes `handler` strongly: C#'s `+=`. The event keeps its targets alive until it is
    /// removed, which is how events leak.
    #[track_caller]
    pub fn add(&self, mc: &Mutation<'gc, M>, handler: Delegate<'gc, A, (), M>) -> SubscriptionId {
        self.add_handlers(mc, handler.callees(mc))
    }

    /// Removes the last run of strong handlers that equals `handler`: C#'s `-=`. Says whether there
    /// was one.
    pub fn remove(&self, mc: &Mutation<'gc, M>, handler: Delegate<'gc, A, (), M>) -> bool {
        self.remove_handlers(mc, handler.callees(mc))
    }

    /// Short for [`add`](Self::add) with [`Delegate::new`].
    #[track_caller]
    pub fn add_strong<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> SubscriptionId {
        self.add_handlers(mc, &[Callee::method(mc, target, method)])
    }

    /// As [`add_strong`](Self::add_strong), unless the event [`contains`](Subscribe::contains) that
    /// method on that target.
    #[track_caller]
    pub fn add_strong_if_absent<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> Option<SubscriptionId> {
        let (handler, site) = (Callee::method(mc, target, method), Location::caller());
        if self.weak(mc).is_some_and(|list| list.has_handler(mc, handler)) {
            return None;
        }
        Subscribers::of(&self.strong, mc, Retention::Strong)
            .add_unless(mc, &[handler], target_of, site, |entries| has_handler(entries, handler))
            .if_any()
    }

    /// Short for [`remove`](Self::remove) with [`Delegate::new`].
    pub fn remove_strong<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> bool {
        self.remove_handlers(mc, &[Callee::method(mc, target, method)])
    }

    /// The number of strong handlers.
    pub fn strong_count(&self, mc: &Mutation<'gc, M>) -> usize {
        self.strong(mc).map_or(0, |list| list.len(mc))
    }

    /// Whether there are no handlers of either kind.
    pub fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.strong_count(mc) == 0 && self.weak_count(mc) == 0
    }

    #[track_caller]
    fn add_handlers(
        &self,
        mc: &Mutation<'gc, M>,
        handlers: &[Handler<'gc, A, M>],
    ) -> SubscriptionId {
        Subscribers::of(&self.strong, mc, Retention::Strong).add(
            mc,
            handlers,
            target_of,
            Location::caller(),
        )
    }

    fn remove_handlers(&self, mc: &Mutation<'gc, M>, run: &[Handler<'gc, A, M>]) -> bool {
        self.strong(mc).is_some_and(|list| list.remove_run(mc, run, self.weak_turn(mc)))
    }

    /// The place of the weak handlers among the serials of the strong ones.
    fn weak_turn(&self, mc: &Mutation<'gc, M>) -> Option<u64> {
        self.weak(mc)?.in_use_since(mc)
    }
}

impl<'gc, A: ?Sized, M: Mode> Rosters<'gc, A, M> for EventView<'gc, A, M> {
    #[inline]
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.weak.weak(mc)
    }

    #[inline]
    fn strong(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.strong.get(mc).map(Subscribers)
    }

    #[inline(always)]
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        self.weak.adding(mc, add)
    }
}

impl<'gc, A: ?Sized, M: Mode> Rosters<'gc, A, M> for Event<'gc, A, M> {
    #[inline]
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.0.weak(mc)
    }

    #[inline]
    fn strong(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.0.strong(mc)
    }

    #[inline(always)]
    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, A, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        self.0.adding(mc, add)
    }
}

impl<'gc, A: ?Sized, M: Mode> Subscribe<'gc, A, M> for EventView<'gc, A, M> {}
impl<'gc, A: ?Sized, M: Mode> Subscribe<'gc, A, M> for Event<'gc, A, M> {}

impl<'gc, A: ?Sized, M: Mode> Deref for Event<'gc, A, M> {
    type Target = EventView<'gc, A, M>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<A: ?Sized, M: Mode> Default for Event<'_, A, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: ?Sized, M: Mode> fmt::Debug for Event<'_, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}

impl<A: ?Sized, M: Mode> fmt::Debug for EventView<'_, A, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventView").finish_non_exhaustive()
    }
}
