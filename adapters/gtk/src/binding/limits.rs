//! The bounds to which a widget fits a value by itself.

use gtk::glib::{self, Value};
use gtk::prelude::*;

/// The properties that decide which values another property can take.
pub(super) const LIMITS: [&str; 10] = [
    "adjustment",
    "lower",
    "max-length",
    "max-position",
    "max-value",
    "min-position",
    "min-value",
    "model",
    "page-size",
    "upper",
];

/// Whether the property `name` has gone from `before` to `now` because the object cannot hold `before`:
/// its range or its length has narrowed, or it shows fewer decimals.
pub(super) fn explain_change(
    object: &glib::Object,
    name: &str,
    before: &Value,
    now: &Value,
) -> bool {
    if let (Ok(before), Ok(now)) = (before.get::<&str>(), now.get::<&str>()) {
        let longest =
            property(object, "max-length").and_then(|it| number(&it)).filter(|&it| it > 0.0);
        let cut = longest.and_then(|it| before.char_indices().nth(it as usize));
        return cut.is_some_and(|(end, _)| &before[..end] == now);
    }
    let (Some(before), Some(now)) = (number(before), number(now)) else { return false };
    let is_rounded = object.downcast_ref::<gtk::SpinButton>().is_some_and(|spin| {
        name == "value" && format!("{before:.*}", spin.digits() as usize).parse() == Ok(now)
    });
    is_rounded
        || range(object, name).is_some_and(|(least, most)| before.min(most).max(least) == now)
}

fn range(object: &glib::Object, name: &str) -> Option<(f64, f64)> {
    let property = |name| property(object, name);
    let between = |least, most| Some((number(&property(least)?)?, number(&property(most)?)?));
    match name {
        "position" => between("min-position", "max-position"),
        "value" => {
            let own = object.downcast_ref::<gtk::Adjustment>().cloned();
            match own.or_else(|| property("adjustment")?.get().ok()) {
                Some(it) => Some((it.lower(), it.upper() - it.page_size())),
                None => between("min-value", "max-value"),
            }
        }
        _ => None,
    }
}

fn property(object: &glib::Object, name: &str) -> Option<Value> {
    let is_readable = object.find_property(name)?.flags().contains(glib::ParamFlags::READABLE);
    is_readable.then(|| object.property_value(name))
}

fn number(value: &Value) -> Option<f64> {
    value.transform::<f64>().ok()?.get().ok()
}
