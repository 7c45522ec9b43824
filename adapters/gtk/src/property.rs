//! GObject properties: the Rust types that they can be bound to, and the checks on a name and a type.

use ephemeron::Leaf;
use gtk::glib::value::FromValue;
use gtk::glib::{self, ParamFlags, ParamSpec, Type, Value};
use gtk::prelude::*;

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

/// Null text is empty text, unless `T` is an `Option`.
pub(crate) fn read<T: PropertyValue<Kind, Plain: for<'a> FromValue<'a>>, Kind>(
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
pub(crate) fn writable(object: &glib::Object, name: &str, given: Type) -> ParamSpec {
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
pub(crate) fn readable(object: &glib::Object, name: &str, given: Type) -> ParamSpec {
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
