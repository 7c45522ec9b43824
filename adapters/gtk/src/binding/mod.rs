//! GObject properties that follow, or feed, the values of a view model.

mod choices;
mod edit;
mod limits;
mod two_way;

use std::fmt;

use ephemeron::reactive::{Computed, Effect, Property};
use ephemeron::{Gc, GcWeak, Mutation, Trace, close, closure};
use gtk::glib::value::FromValue;
use gtk::glib::{self, Value};
use gtk::prelude::*;

use crate::property::{PropertyValue, read, readable, writable};
use crate::watcher::Watcher;
pub use edit::Edits;
pub(crate) use edit::commit_draft;

/// Binds any GObject's properties. A binding lasts while both its owner and the object do, and keeps
/// neither alive.
///
/// The value's type is the property's: `String` or `&str` for text, `u32` for `guint`, and so on. A
/// type that does not implement `Trace`, such as [`gtk::Align`] or a texture, goes in a [`Leaf`](ephemeron::Leaf). A
/// value outside the property's range is [reported](crate::on_failure), and not set.
///
/// # Panics
///
/// Each method panics if the object has no such property, if that has another type, or if it cannot be
/// read or written as the binding needs.
pub trait Bindings: IsA<glib::Object> {
    /// Sets the property `name` to `source`, now and whenever that changes.
    #[track_caller]
    fn bind_one_way<'gc, O: ?Sized, T, Kind>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        name: &str,
        source: impl Into<Computed<'gc, T>>,
    ) -> Binding<'gc>
    where
        T: PropertyValue<Kind, Plain: ToValue> + 'static,
    {
        let name = writable(self.upcast_ref(), name, T::Plain::static_type()).name();
        let watcher = Watcher::new(mc, owner, self.upcast_ref());
        let to_value: fn(&T) -> Value = |value| value.plain().to_value();
        let source = source.into();
        let write = closure!(mc, [watcher, source], |mc, ()| {
            let value = source.with(mc, to_value);
            watcher.write(mc, |object| object.set_property_from_value(name, &value));
        });
        Effect::new(mc, watcher, write).named(mc, name);
        Binding { watcher: mc.downgrade(watcher), error: None }
    }

    /// Sets the property `name` to `model` now, and from then on each to the other when it changes.
    ///
    /// If the object will not take a value, as when a spin button clamps it, `model` keeps the value.
    /// [`Binding::error`] then says so, and the value is set again when the object's range or choices
    /// change. The mismatch is also [reported](crate::on_failure), unless it is a choice that the
    /// widget may not have been given yet.
    #[track_caller]
    fn bind_two_way<'gc, O: ?Sized, T, Kind>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        name: &str,
        model: Property<'gc, T>,
    ) -> Binding<'gc>
    where
        T: PropertyValue<Kind, Plain: ToValue + for<'a> FromValue<'a>>,
        T: Clone + PartialEq + 'static,
    {
        readable(self.upcast_ref(), name, T::Plain::static_type());
        let name = writable(self.upcast_ref(), name, T::Plain::static_type()).name();
        two_way::bind(mc, owner, self.upcast_ref(), name, model, read, |it| it.plain().to_value())
    }

    /// Sets `target` to the property `name`, now and whenever that changes. It suits a property that
    /// cannot be written, such as a window's `is-active`.
    #[track_caller]
    fn bind_to_source<'gc, O: ?Sized, T, Kind>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        name: &str,
        target: Property<'gc, T>,
    ) -> Binding<'gc>
    where
        T: PropertyValue<Kind, Plain: for<'a> FromValue<'a>> + 'static,
    {
        let name = readable(self.upcast_ref(), name, T::Plain::static_type()).name();
        let read: fn(&glib::Object, &str) -> T = read;
        let changed = closure!(mc, [target], |mc, object| _ = target.set(mc, read(object, name)));
        let watcher = Watcher::new(mc, owner, self.upcast_ref());
        Watcher::listen(watcher, mc, &format!("notify::{name}"), changed);
        if !ephemeron::is_closed(mc, watcher) {
            changed.invoke(mc, self.upcast_ref());
        }
        Binding { watcher: mc.downgrade(watcher), error: None }
    }
}

impl<T: IsA<glib::Object>> Bindings for T {}

/// The handle of a binding. Ignore it unless the binding should end before its owner.
#[derive(Clone, Copy, Trace)]
pub struct Binding<'gc> {
    watcher: GcWeak<'gc, Watcher>,
    error: Option<Property<'gc, Option<String>>>,
}

impl<'gc> Binding<'gc> {
    /// Ends the binding. Both sides keep the values that they have.
    pub fn unbind(self, mc: &Mutation<'gc>) {
        if let Some(watcher) = self.watcher.upgrade(mc) {
            close(mc, watcher);
        }
    }

    /// Why the two sides of a two-way binding or an edit disagree, while they do.
    pub fn error(self, mc: &Mutation<'gc>) -> Computed<'gc, Option<String>> {
        self.error.unwrap_or_else(|| Property::new(mc, None)).into()
    }
}

impl fmt::Debug for Binding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binding").finish_non_exhaustive()
    }
}
