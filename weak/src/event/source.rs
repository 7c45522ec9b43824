//! An event with strong and weak handlers.

use std::fmt;
use std::ops::Deref;
use std::panic::Location;

use ephemeron_gc::internal::{Callee, Serial, deliver};
use ephemeron_gc::{
    AnyGc, Delegate, Gc, HandlerPanic, Local, Method, Mode, Mutation, Rootable, Trace,
};

use super::listener_list::{ListenerList, strong_subscribers};
use super::raise::Raise;
use super::storage::{Handler, Subscribers};
use super::subscribe::{self, Subscribe, SubscriberLists};
use crate::id::SubscriptionId;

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
    strong: ListenerList<'gc, A, M>,
    #[trace(flatten)]
    weak: ListenerList<'gc, A, M>,
}

impl<'gc, A: ?Sized, M: Mode> Event<'gc, A, M> {
    /// An event with no handlers, which has allocated nothing.
    pub fn new() -> Self {
        Self(EventView { strong: ListenerList::new(), weak: ListenerList::new() })
    }

    /// The side of the event that can only subscribe.
    pub fn view(&self) -> &EventView<'gc, A, M> {
        &self.0
    }

    /// Calls the handlers that the event has now. A panic ends the raise.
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
        let mut panics = Vec::new();
        deliver(mc, None, || {
            for_each_handler(mc, self, |_, it| panics.extend(it.call_isolated(mc, args).err()));
        });
        panics
    }

    /// Removes every handler, weak or strong: C#'s `= null`. A raise under way still calls those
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
            || match self.0.strong(mc) {
                None => Raise::call_list(mc, &self.0.weak, args),
                Some(_) => self.call_strong_and_weak(mc, args),
            },
        );
    }

    #[inline(never)]
    fn call_strong_and_weak(&self, mc: &Mutation<'gc, M>, args: &A) {
        self.in_order(mc, |raise| raise.call(args));
    }

    /// Passes `run` the strong handlers that are older than the weak ones, the weak ones, and then the
    /// other strong ones.
    #[inline(always)]
    fn in_order<'a>(&self, mc: &'a Mutation<'gc, M>, mut run: impl FnMut(Raise<'a, 'gc, A, M>)) {
        let (mut earlier, mut later, mut weak) = (None, None, Some(&self.0.weak));
        if self.0.strong(mc).is_some() {
            let place = self.weak_place(mc);
            let parts = Raise::begin(mc, &self.0.strong).split_at(place.unwrap_or(Serial::MAX));
            (earlier, later, weak) = (Some(parts.0), Some(parts.1), place.and(weak));
        }
        // The weak handlers are those that there are when their place is reached.
        let mut weak = || weak.take().map(|list| Raise::begin(mc, list));
        while let Some(raise) = earlier.take().or_else(&mut weak).or_else(|| later.take()) {
            run(raise);
        }
    }
}

/// Passes `call` each handler that a raise of `event` would call, and its serial. The caller is inside
/// [`deliver`].
#[inline]
pub fn for_each_handler<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    event: &Event<'gc, A, M>,
    mut call: impl FnMut(Serial, Handler<'gc, A, M>),
) {
    event.in_order(mc, |raise| raise.for_each(&mut call));
}

/// The handler of an `event` that has had only one, where it can simply be called.
#[inline(always)]
pub fn sole_handler<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    event: &Event<'gc, A, M>,
) -> Option<Handler<'gc, A, M>> {
    event.0.strong(mc).is_none().then(|| Raise::sole(mc, &event.0.weak))?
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

    /// Short for [`remove`](Self::remove) with [`Delegate::new`].
    pub fn remove_strong<T: Rootable<'gc> + ?Sized, Receiver>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, (), M, Receiver>,
    ) -> bool {
        let handler = Callee::method(mc, target, method);
        self.strong(mc).is_some_and(|list| list.remove_handler(mc, handler))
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
        strong_subscribers(mc, &self.strong).add_for_targets(mc, handlers, Location::caller())
    }

    fn remove_handlers(&self, mc: &Mutation<'gc, M>, run: &[Handler<'gc, A, M>]) -> bool {
        self.strong(mc).is_some_and(|list| list.remove_run(mc, run, self.weak_place(mc)))
    }

    /// The place of the weak handlers among the serials of the strong ones.
    fn weak_place(&self, mc: &Mutation<'gc, M>) -> Option<Serial> {
        self.weak(mc)?.in_use_since(mc)
    }
}

impl<'gc, A: ?Sized, M: Mode> SubscriberLists<'gc, A, M> for EventView<'gc, A, M> {
    #[inline]
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.weak.weak(mc)
    }

    #[inline]
    fn strong(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, A, M>> {
        self.strong.subscribers(mc)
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

impl<'gc, A: ?Sized, M: Mode> SubscriberLists<'gc, A, M> for Event<'gc, A, M> {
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
