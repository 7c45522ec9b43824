//! The event by which an object announces which of its properties changed.

use std::fmt;
use std::panic::Location;

use ephemeron_gc::internal::{FirstPanic, deliver};
use ephemeron_weak::internal::{Raise, SubscriberLists, Subscribers, strong_subscribers};

use super::groups::Groups;
use crate::{
    AnyGc, Delegate, Gc, ListenerList, Local, Mode, Mutation, Rootable, Subscribe, SubscriptionId,
    Trace,
};

/// The name that stands for every property.
const ALL: &str = "";

/// Announces by name that a property changed: `INotifyPropertyChanged` and its weak manager in one.
///
/// Weak listeners choose [one property](Self::property) or [all](Self::all), and are given the name
/// that was raised. Names are compared exactly, and the empty name means every property.
///
/// A raise calls the strong handlers, then the listeners of its name, then those of all properties.
/// Raising the empty name calls every listener, name by name, in the order in which the names gained
/// their listeners. Either way, it calls those that were subscribed when it began.
///
/// ```
/// use ephemeron::{PropertyChangedEvent, prelude::*};
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let (changed, redraws) = (PropertyChangedEvent::new(), mc.alloc(Cell::new(0)));
///     changed.property("title").listen(mc, redraws, |count, _, _| count.set(count.get() + 1));
///     changed.raise(mc, "width");
///     changed.raise(mc, "title");
///     changed.raise(mc, "");
///     assert_eq!(redraws.get(), 2);
/// });
/// ```
#[derive(Trace)]
pub struct PropertyChangedEvent<'gc, M: Mode = Local> {
    #[trace(flatten)]
    strong: ListenerList<'gc, str, M>,
    #[trace(flatten)]
    weak: Groups<'gc, M>,
}

/// One name of a [`PropertyChangedEvent`]. Listen to it through [`Subscribe`].
///
/// It cannot raise, so it is what to hand out if the event is private.
#[derive(Clone, Copy)]
pub struct PropertyEvent<'a, 'gc, M: Mode = Local> {
    event: &'a PropertyChangedEvent<'gc, M>,
    name: &'a str,
}

impl<'gc, M: Mode> PropertyChangedEvent<'gc, M> {
    /// An event with no handlers, which has allocated nothing.
    pub fn new() -> Self {
        Self { strong: ListenerList::new(), weak: Groups::new() }
    }

    /// The changes of the property `name`. Finding a name takes logarithmic time.
    pub fn property<'a>(&'a self, name: &'a str) -> PropertyEvent<'a, 'gc, M> {
        PropertyEvent { event: self, name }
    }

    /// The changes of every property.
    pub fn all(&self) -> PropertyEvent<'_, 'gc, M> {
        self.property(ALL)
    }

    /// Subscribes `handler` strongly to every property: C#'s `+=`. The id belongs to
    /// [`all`](Self::all).
    #[track_caller]
    pub fn add(&self, mc: &Mutation<'gc, M>, handler: Delegate<'gc, str, (), M>) -> SubscriptionId {
        let list = strong_subscribers(mc, &self.strong);
        list.add_for_targets(mc, handler.callees(mc), Location::caller())
    }

    /// Removes the last run of strong handlers that equals `handler`: C#'s `-=`. Says whether there
    /// was one.
    pub fn remove(&self, mc: &Mutation<'gc, M>, handler: Delegate<'gc, str, (), M>) -> bool {
        self.all().strong(mc).is_some_and(|list| list.remove_run(mc, handler.callees(mc), None))
    }

    /// Removes every handler, under any name, as [`Event::clear`](crate::Event::clear) does.
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.all().strong(mc).into_iter().for_each(|list| list.clear(mc));
        self.weak.clear(mc);
    }

    /// Whether there are no handlers of either kind, under any name.
    pub fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.strong.is_empty(mc) && self.weak.is_empty(mc)
    }

    /// Announces that `name` changed, or every property if it is empty. A panic ends the raise.
    ///
    /// # Panics
    ///
    /// If raises nest deeper than [`MAX_DELIVERY_DEPTH`](crate::MAX_DELIVERY_DEPTH).
    #[track_caller]
    pub fn raise(&self, mc: &Mutation<'gc, M>, name: &str) {
        deliver(mc, None, || self.for_each_list(mc, name, |raise| raise.call(name)));
    }

    /// Like [`raise`](Self::raise), with a [`sender`](Mutation::sender) for the handlers.
    #[track_caller]
    pub fn raise_from<S>(&self, mc: &Mutation<'gc, M>, sender: Gc<'gc, S>, name: &str)
    where
        S: Rootable<'gc> + ?Sized,
    {
        let call_all = || self.for_each_list(mc, name, |raise| raise.call(name));
        deliver(mc, Some(Gc::erase(sender)), call_all);
    }

    /// Raises a change that has been made, which every handler has to hear of, whichever panic.
    #[track_caller]
    pub(super) fn announce(&self, mc: &Mutation<'gc, M>, sender: AnyGc<'gc>, name: &str) {
        let mut panics = FirstPanic::default();
        let call = |raise: Raise<'_, 'gc, str, M>| raise.call_catching(name, &mut panics);
        deliver(mc, Some(sender), || self.for_each_list(mc, name, call));
        panics.resume();
    }

    fn for_each_list(
        &self,
        mc: &Mutation<'gc, M>,
        name: &str,
        call: impl FnMut(Raise<'_, 'gc, str, M>),
    ) {
        let strong = std::iter::once(Raise::begin(mc, &self.strong));
        if name == ALL {
            strong.chain(self.weak.begin_all(mc)).for_each(call);
        } else {
            strong.chain(self.weak.begin(mc, [name, ALL]).into_iter().flatten()).for_each(call);
        }
    }
}

impl<'gc, M: Mode> SubscriberLists<'gc, str, M> for PropertyEvent<'_, 'gc, M> {
    fn weak(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, str, M>> {
        self.event.weak.get(mc, self.name)
    }

    fn strong(&self, mc: &Mutation<'gc, M>) -> Option<Subscribers<'gc, str, M>> {
        self.event.strong.weak(mc).filter(|_| self.name == ALL)
    }

    fn adding(
        &self,
        mc: &Mutation<'gc, M>,
        add: impl FnOnce(Subscribers<'gc, str, M>) -> SubscriptionId,
    ) -> SubscriptionId {
        self.event.weak.adding(mc, self.name, add)
    }
}

impl<'gc, M: Mode> Subscribe<'gc, str, M> for PropertyEvent<'_, 'gc, M> {}

impl<M: Mode> Default for PropertyChangedEvent<'_, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: Mode> fmt::Debug for PropertyChangedEvent<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PropertyChangedEvent").finish_non_exhaustive()
    }
}

impl<M: Mode> fmt::Debug for PropertyEvent<'_, '_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PropertyEvent").field(&self.name).finish()
    }
}
