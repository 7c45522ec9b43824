//! A value that announces when it changes.

use std::fmt;

use ephemeron::{Gc, GcRef, GcRefCell, Local, Mode, Mutation, Rootable, Trace};

use crate::{Event, EventView, PropertyChangedEvent};

/// A value whose event is raised when it is set to an unequal one, so two-way bindings settle.
///
/// Handlers run after the value is stored, with nothing borrowed, and may set it again. They are
/// given the value that was set: if sets nest or race, [`get`](Self::get) has the latest. To announce
/// the change by name too, set it through [`PropertyChangedEvent::set_property`].
///
/// ```
/// use ephemeron::{ObservableProperty, prelude::*};
/// use std::cell::RefCell;
///
/// Heap::new().mutate(|mc| {
///     let (volume, seen) = (ObservableProperty::new(3), mc.alloc(RefCell::new(Vec::new())));
///     volume.changed().listen(mc, seen, |seen, _, level: &u8| seen.borrow_mut().push(*level));
///     assert!(volume.set(mc, 4));
///     assert!(!volume.set(mc, 4));
///     assert_eq!(*seen.borrow(), [4]);
/// });
/// ```
#[derive(Trace)]
pub struct ObservableProperty<'gc, T, M: Mode = Local> {
    #[trace(flatten)]
    value: GcRefCell<'gc, T, M>,
    changed: Event<'gc, T, M>,
}

impl<'gc, T, M: Mode> ObservableProperty<'gc, T, M> {
    /// A property that holds `value`.
    pub fn new(value: T) -> Self {
        Self { value: GcRefCell::new(value), changed: Event::new() }
    }

    /// The event that carries each new value.
    pub fn changed(&self) -> &EventView<'gc, T, M> {
        self.changed.view()
    }

    /// A clone of the value.
    #[track_caller]
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.borrow().clone()
    }

    /// Borrows the value, as [`GcRefCell::borrow`] does. End the borrow before the next set.
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, T, M> {
        self.value.borrow()
    }

    /// Stores `value` and raises the event, unless it equals the current one. Says whether it did.
    ///
    /// Equality is `==`, which for a `Gc` compares the objects' values.
    #[track_caller]
    pub fn set(&self, mc: &Mutation<'gc, M>, value: T) -> bool
    where
        T: Clone + PartialEq,
    {
        self.store(mc, &value).inspect(|_| self.changed.raise(mc, &value)).is_some()
    }

    /// The old value, if it was replaced. It is dropped by the caller, with nothing borrowed.
    #[track_caller]
    fn store(&self, mc: &Mutation<'gc, M>, value: &T) -> Option<T>
    where
        T: Clone + PartialEq,
    {
        let mut current = self.value.borrow_mut(mc);
        (*current != *value).then(|| std::mem::replace(&mut *current, value.clone()))
    }
}

impl<'gc, M: Mode> PropertyChangedEvent<'gc, M> {
    /// [Sets](ObservableProperty::set) `property`, and if that changed it, raises `name` too. Both
    /// events have `sender` as their sender.
    ///
    /// ```
    /// use ephemeron::{ObservableProperty, PropertyChangedEvent, prelude::*};
    ///
    /// #[derive(Trace, Default)]
    /// struct Song<'gc> { title: ObservableProperty<'gc, String>, changed: PropertyChangedEvent<'gc> }
    ///
    /// Heap::new().mutate(|mc| {
    ///     let song = mc.alloc(Song::default());
    ///     song.changed.all().listen(mc, song, |_, _, name| assert_eq!(name, "title"));
    ///     assert!(song.changed.set_property(mc, song, "title", &song.title, "Blue".into()));
    /// });
    /// ```
    #[track_caller]
    pub fn set_property<S: Rootable<'gc> + ?Sized, T: Clone + PartialEq>(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Gc<'gc, S>,
        name: &str,
        property: &ObservableProperty<'gc, T, M>,
        value: T,
    ) -> bool {
        let Some(_old) = property.store(mc, &value) else { return false };
        property.changed.raise_from(mc, sender, &value);
        self.raise_from(mc, sender, name);
        true
    }
}

impl<T: Default, M: Mode> Default for ObservableProperty<'_, T, M> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, M: Mode> From<T> for ObservableProperty<'_, T, M> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for ObservableProperty<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ObservableProperty").field(&self.value).finish()
    }
}
