//! GObject properties that follow, or feed, the values of a view model.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::panic::Location;

use ephemeron::reactive::{Computed, Effect, Property, untracked};
use ephemeron::{Delegate, Gc, GcWeak, Leaf, Mutation, Trace, adapter, adopt, close, closure};
use gtk::glib::value::FromValue;
use gtk::glib::{self, ParamFlags, ParamSpec, Type, Value};
use gtk::prelude::*;

use crate::connection::{self, Connection};

/// Binds any GObject's properties. A binding lasts while both its owner and the object do, and keeps
/// neither alive.
///
/// The value's type is the property's: `String` or `&str` for text, `u32` for `guint`, and so on. A
/// type that does not implement `Trace`, such as [`gtk::Align`] or a texture, goes in a [`Leaf`]. A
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
        let tie = Tie::new(mc, owner, self.upcast_ref(), name, Delegate::from_fn(mc, |_, _| {}));
        let to_value: fn(&T) -> Value = |value| value.plain().to_value();
        let source = source.into();
        let write = closure!(mc, [tie, source], |mc, ()| {
            let value = source.with(mc, to_value);
            tie.write(mc, |object| object.set_property_from_value(name, &value));
        });
        Effect::new(mc, tie, write).named(mc, name);
        Binding(mc.downgrade(tie))
    }

    /// Sets the property `name` to `model` now, and from then on each to the other when it changes.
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
        let read: fn(&glib::Object, &str) -> T = read;
        let to_value: fn(&T) -> Value = |value| value.plain().to_value();
        let changed = closure!(mc, [model], |mc, object| _ = model.set(mc, read(object, name)));
        let tie = Tie::new(mc, owner, self.upcast_ref(), name, changed);
        let write = closure!(mc, [tie, model], |mc, ()| {
            let value = model.get(mc);
            // Setting an entry to its own text would move the cursor.
            tie.write(mc, |object| {
                if read(object, name) != value {
                    object.set_property_from_value(name, &to_value(&value));
                }
            });
        });
        Effect::new(mc, tie, write).named(mc, name);
        Binding(mc.downgrade(tie))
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
        let tie = Tie::new(mc, owner, self.upcast_ref(), name, changed);
        if !ephemeron::is_closed(mc, tie) {
            changed.invoke(mc, self.upcast_ref());
        }
        Binding(mc.downgrade(tie))
    }
}

impl<T: IsA<glib::Object>> Bindings for T {}

/// The handle of a binding. Ignore it unless the binding should end before its owner.
#[derive(Clone, Copy, Trace)]
pub struct Binding<'gc>(GcWeak<'gc, Tie>);

impl<'gc> Binding<'gc> {
    /// Ends the binding. Both sides keep the values that they have.
    pub fn unbind(self, mc: &Mutation<'gc>) {
        if let Some(tie) = self.0.upgrade(mc) {
            close(mc, tie);
            tie.connection.get().inspect(|connection| connection.disconnect());
        }
    }
}

impl fmt::Debug for Binding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binding").finish_non_exhaustive()
    }
}

/// A type that GLib knows, or a [`Leaf`] of one. The compiler infers `Kind`.
#[diagnostic::on_unimplemented(
    message = "no GObject property has the type `{Self}`",
    note = "convert the value with `map`: a `usize`, say, to a `u32` or a `String`"
)]
pub trait PropertyValue<Kind>: sealed::Sealed<Kind> {
    /// The type that GLib knows.
    type Plain: StaticType;

    #[doc(hidden)]
    fn plain(&self) -> &Self::Plain;
    #[doc(hidden)]
    fn from_plain(plain: Self::Plain) -> Self;
}

mod sealed {
    pub trait Sealed<Kind> {}

    #[derive(Debug)]
    pub enum Bare {}
    #[derive(Debug)]
    pub enum InLeaf {}

    impl<T> Sealed<Bare> for T {}
    impl<T> Sealed<InLeaf> for super::Leaf<T> {}
}

impl<T: StaticType> PropertyValue<sealed::Bare> for T {
    type Plain = T;

    fn plain(&self) -> &T {
        self
    }

    fn from_plain(plain: T) -> Self {
        plain
    }
}

impl<T: StaticType> PropertyValue<sealed::InLeaf> for Leaf<T> {
    type Plain = T;

    fn plain(&self) -> &T {
        self
    }

    fn from_plain(plain: T) -> Self {
        Self(plain)
    }
}

/// The owner of a binding's effect. The object's `notify` handler keeps it, so it lives while both the
/// object and the binding's owner do, and it is closed with the latter.
#[derive(Trace)]
pub(crate) struct Tie {
    object: glib::WeakRef<glib::Object>,
    connection: OnceCell<Connection>,
    is_writing: Cell<bool>,
    site: &'static Location<'static>,
}

impl Tie {
    /// `changed` hears of changes to the property `name`, but for those made by [`write`](Self::write).
    #[track_caller]
    pub(crate) fn new<'gc, O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        object: &glib::Object,
        name: &str,
        changed: Delegate<'gc, glib::Object>,
    ) -> Gc<'gc, Self> {
        let (is_writing, site) = (Cell::new(false), Location::caller());
        let tie = mc.alloc(Self {
            object: object.downgrade(),
            connection: OnceCell::new(),
            is_writing,
            site,
        });
        adopt(mc, owner, tie);
        let notified = closure!(mc, [tie, changed], |mc, values: &[Value]| {
            if !tie.is_writing.get() {
                changed.invoke(mc, &connection::emitter(values));
            }
            None
        });
        let signal = format!("notify::{name}");
        _ = tie.connection.set(connection::connect(mc, owner, object, &signal, notified));
        tie
    }

    pub(crate) fn write(&self, mc: &Mutation<'_>, write: impl FnOnce(&glib::Object)) {
        let Some(object) = self.object.upgrade() else { return };
        let was_writing = self.is_writing.replace(true);
        adapter::isolate(mc, "a binding", self.site, || untracked(mc, || write(&object)));
        self.is_writing.set(was_writing);
    }
}

/// Null text is empty text, unless `T` is an `Option`.
fn read<T: PropertyValue<Kind, Plain: for<'a> FromValue<'a>>, Kind>(
    object: &glib::Object,
    name: &str,
) -> T {
    let get = |value: Value| value.get::<T::Plain>().map_err(|error| error.to_string());
    let plain = get(object.property_value(name)).or_else(|error| get("".to_value()).or(Err(error)));
    T::from_plain(plain.unwrap_or_else(|error| {
        panic!("cannot read the property `{name}` ({error}): if it can be null, bind an `Option`")
    }))
}

#[track_caller]
pub(crate) fn find(object: &glib::Object, name: &str) -> ParamSpec {
    let found = if name.contains('\0') { None } else { object.find_property(name) };
    let Some(spec) = found else {
        let mut names: Vec<_> = object.list_properties().iter().map(ParamSpec::name).collect();
        names.sort_unstable();
        let (class, name) = (object.type_(), name.escape_debug());
        panic!("`{class}` has no property `{name}`. It has: {}", names.join(", "))
    };
    spec
}

#[track_caller]
fn writable(object: &glib::Object, name: &str, given: Type) -> ParamSpec {
    let (spec, class) = (find(object, name), object.type_());
    let access = spec.flags() & (ParamFlags::WRITABLE | ParamFlags::CONSTRUCT_ONLY);
    assert!(
        access == ParamFlags::WRITABLE,
        "the property `{name}` of `{class}` cannot be set: to read it, use `bind_to_source`",
    );
    check_type(object, &spec, given, given.is_a(spec.value_type()));
    spec
}

#[track_caller]
fn readable(object: &glib::Object, name: &str, given: Type) -> ParamSpec {
    let (spec, class) = (find(object, name), object.type_());
    assert!(
        spec.flags().contains(ParamFlags::READABLE),
        "the property `{name}` of `{class}` cannot be read: to set it, use `bind_one_way`",
    );
    check_type(object, &spec, given, spec.value_type().is_a(given));
    spec
}

#[track_caller]
fn check_type(object: &glib::Object, spec: &ParamSpec, given: Type, fits: bool) {
    assert!(
        fits,
        "the property `{}` of `{}` holds `{}`, but is bound to `{}`: convert the value with `map`, \
         or with `bind_converted` for both ways",
        spec.name(),
        object.type_(),
        rust_name(spec.value_type()),
        rust_name(given),
    );
}

fn rust_name(known: Type) -> &'static str {
    match known {
        Type::BOOL => "bool",
        Type::I32 => "i32",
        Type::U32 => "u32",
        Type::I64 => "i64",
        Type::U64 => "u64",
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::STRING => "String",
        other => other.name(),
    }
}
