//! A two-way binding, which has to tell the user's edits from what a widget does by itself.
//!
//! Only an edit is written to the model. A widget that clamps a value, or picks the first of the
//! choices that it has just been given, leaves the model alone. The two sides then disagree, until the
//! widget can take the model's value or the user makes an edit.

use std::cell::{Cell, RefCell};

use ephemeron::reactive::{Effect, Property, untracked};
use ephemeron::{Gc, Leaf, Mutation, Trace, adapter, closure};
use gtk::glib::{self, Value};
use gtk::prelude::*;

use super::Binding;
use super::choices::Choices;
use crate::Connection;
use crate::watcher::Watcher;

/// The properties that decide which values another property can take.
const LIMITS: [&str; 8] =
    ["adjustment", "lower", "max-length", "max-value", "min-value", "model", "page-size", "upper"];

#[derive(Trace)]
struct TwoWay<'gc, T: 'static> {
    watcher: Gc<'gc, Watcher>,
    model: Property<'gc, T>,
    error: Property<'gc, Option<String>>,
    name: &'static str,
    plain: Leaf<Plain<T>>,
}

struct Plain<T> {
    read: fn(&glib::Object, &str) -> T,
    to_value: fn(&T) -> Value,
    last: RefCell<Option<Last<T>>>,
    watches_limits: Cell<bool>,
    choices_handler: Cell<Option<Connection>>,
}

/// Both sides when they were last compared.
#[derive(Clone)]
struct Last<T> {
    wanted: T,
    shown: T,
    choices: Option<Choices>,
}

#[track_caller]
pub(super) fn bind<'gc, O: ?Sized, T: Clone + PartialEq + 'static>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    object: &glib::Object,
    name: &'static str,
    model: Property<'gc, T>,
    read: fn(&glib::Object, &str) -> T,
    to_value: fn(&T) -> Value,
) -> Binding<'gc> {
    let (watcher, error) = (Watcher::new(mc, owner, object), Property::new(mc, None));
    let plain = Leaf(Plain {
        read,
        to_value,
        last: RefCell::new(None),
        watches_limits: Cell::new(false),
        choices_handler: Cell::new(None),
    });
    let this = mc.alloc(TwoWay { watcher, model, error, name, plain });
    let notified = closure!(mc, [this], |mc, object| TwoWay::notified(this, mc, object));
    Watcher::listen(watcher, mc, &format!("notify::{name}"), notified);
    if Choices::of(object, name).is_some() {
        TwoWay::watch_limits(this, mc, object);
    }
    let follow = closure!(mc, [this], |mc, ()| {
        let wanted = this.model.get(mc);
        untracked(mc, || TwoWay::show(this, mc, wanted, true));
    });
    Effect::new(mc, watcher, follow).named(mc, name);
    Binding { watcher: mc.downgrade(watcher), error: Some(error) }
}

impl<'gc, T: Clone + PartialEq + 'static> TwoWay<'gc, T> {
    /// Sets the widget to `wanted`, and looks at what it made of that.
    fn show(this: Gc<'gc, Self>, mc: &Mutation<'gc>, wanted: T, is_new: bool) {
        let (Plain { read, to_value, .. }, name) = (&*this.plain, this.name);
        let Some(object) = this.watcher.object() else { return };
        let value = to_value(&wanted);
        let is_offered = Choices::of(&object, name).is_none_or(|it| it.offer(&object, &value));
        // Setting an entry to its own text would move the cursor.
        let was_set = this.watcher.write(mc, |object| {
            if is_offered && read(object, name) != wanted {
                object.set_property_from_value(name, &value);
            }
        });
        let (shown, choices) = (read(&object, name), Choices::of(&object, name));
        let error = (!this.plain.agree(&shown, &wanted)).then(|| {
            let (class, wanted, shown) = (object.type_(), text(&value), text(&to_value(&shown)));
            format!("the property `{name}` of `{class}` cannot be {wanted}, and is {shown}")
        });
        // Choices may be on their way, and a window's state changes only when its manager answers.
        let is_expected = choices.is_some() || object.is::<gtk::Window>();
        let list = choices.as_ref().and_then(|it| it.list.clone());
        let before = this.plain.last.replace(Some(Last { wanted, shown, choices }));
        if before.and_then(|it| it.choices?.list) != list {
            let handler = list.map(|it| Self::retry_on(this, mc, it.upcast_ref(), "items-changed"));
            this.plain.choices_handler.replace(handler).inspect(Connection::disconnect);
        }
        if let Some(error) = &error {
            Self::watch_limits(this, mc, &object);
            if is_new && was_set.is_some() && !is_expected {
                let advice = "widen the widget's limits, or keep the value within them";
                adapter::report(mc, "a binding", this.watcher.site, format!("{error}: {advice}"));
            }
        }
        this.error.set(mc, error);
    }

    fn notified(this: Gc<'gc, Self>, mc: &Mutation<'gc>, object: &glib::Object) {
        let Some(last) = this.plain.last.borrow().clone() else { return };
        let (shown, wanted) = ((this.plain.read)(object, this.name), this.model.peek(mc));
        // If the model has changed too, the widget was changed by the same update, and the model wins.
        if shown == last.shown || !this.plain.agree(&wanted, &last.wanted) {
            return;
        }
        let choices = Choices::of(object, this.name);
        if let Some((now, before)) = choices.as_ref().zip(last.choices.as_ref())
            && now.explain_change(before)
            && !(last.shown == wanted && now.has_same_choice(before))
        {
            if now.are_being_announced {
                this.plain.last.replace(Some(Last { shown, ..last }));
            } else {
                Self::show(this, mc, wanted, false);
            }
            return;
        }
        let edited = Last { wanted: shown.clone(), shown: shown.clone(), ..last };
        this.plain.last.replace(Some(edited));
        this.model.set(mc, shown);
        // The model may have refused or corrected the value, and so not have changed.
        Self::show(this, mc, this.model.peek(mc), false);
    }

    /// Tries the model's value again whenever something changes that may let the widget take it.
    fn watch_limits(this: Gc<'gc, Self>, mc: &Mutation<'gc>, object: &glib::Object) {
        if this.plain.watches_limits.replace(true) {
            return;
        }
        for limit in LIMITS.into_iter().filter(|&limit| object.find_property(limit).is_some()) {
            Self::retry_on(this, mc, object, &format!("notify::{limit}"));
            if let Ok(adjustment) = object.property_value(limit).get::<gtk::Adjustment>() {
                Self::retry_on(this, mc, adjustment.upcast_ref(), "changed");
            }
        }
    }

    fn retry_on(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        source: &glib::Object,
        signal: &str,
    ) -> Connection {
        let retry = closure!(mc, [this], |mc, object| {
            let is_choice = Choices::of(object, this.name).is_some();
            if is_choice {
                Self::notified(this, mc, object);
            }
            if is_choice || this.error.peek(mc).is_some() {
                Self::show(this, mc, this.model.peek(mc), false);
            }
        });
        Watcher::listen_to(this.watcher, mc, source, signal, retry)
    }
}

impl<T: PartialEq> Plain<T> {
    /// Whether two values are equal, given that a spin button ignores a change in the tenth decimal.
    fn agree(&self, a: &T, b: &T) -> bool {
        let number = |value| {
            let value = (self.to_value)(value);
            value.get::<f64>().ok().or_else(|| value.get::<f32>().ok().map(f64::from))
        };
        let is_near = |(a, b): (f64, f64)| (a - b).abs() < 1e-9 || a.is_nan() && b.is_nan();
        a == b || number(a).zip(number(b)).is_some_and(is_near)
    }
}

fn text(value: &Value) -> String {
    match (value.get::<f64>(), value.transform::<String>().map(|it| it.get::<String>())) {
        (Ok(number), _) => number.to_string(),
        (_, Ok(Ok(text))) => format!("`{text}`"),
        _ => format!("{value:?}"),
    }
}
