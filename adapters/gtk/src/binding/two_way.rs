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
use super::limits::{self, LIMITS};
use crate::Connection;
use crate::watcher::Watcher;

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
    choices_handlers: Cell<Vec<Connection>>,
    /// Whether the model is being told of an edit, so that a new value is its correction.
    is_editing: Cell<bool>,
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
        choices_handlers: Cell::default(),
        is_editing: Cell::new(false),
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
                match (object.downcast_ref::<gtk::TextBuffer>(), value.get()) {
                    (Some(buffer), Ok(text)) if name == "text" && this.plain.is_editing.get() => {
                        correct(buffer, text)
                    }
                    _ => object.set_property_from_value(name, &value),
                }
            }
        });
        let (shown, mut choices) = (read(&object, name), Choices::of(&object, name));
        if let Some(choices) = &mut choices {
            let last = this.plain.last.borrow();
            choices.follow(last.as_ref().and_then(|it| it.choices.as_ref()), &object, &value);
        }
        let error = (!this.plain.agree(&shown, &wanted)).then(|| {
            let (class, wanted, shown) = (object.type_(), text(&value), text(&to_value(&shown)));
            format!("the property `{name}` of `{class}` cannot be {wanted}, and is {shown}")
        });
        // Choices may be on their way, and a window's state changes only when its manager answers.
        let is_expected = choices.is_some() || object.is::<gtk::Window>();
        let signals = choices.as_ref().map(|it| it.signals.clone()).unwrap_or_default();
        let before = this.plain.last.replace(Some(Last { wanted, shown, choices }));
        if before.and_then(|it| it.choices).map(|it| it.signals).unwrap_or_default() != signals {
            let handlers = signals.iter().map(|(it, signal)| Self::retry_on(this, mc, it, signal));
            this.plain
                .choices_handlers
                .replace(handlers.collect())
                .iter()
                .for_each(Connection::disconnect);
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
        let [before, now] = [&last.shown, &shown].map(this.plain.to_value);
        if limits::explain_change(object, this.name, &before, &now) {
            return Self::show(this, mc, wanted, false);
        }
        let edited = Last { wanted: shown.clone(), shown: shown.clone(), ..last };
        this.plain.last.replace(Some(edited));
        let was_editing = this.plain.is_editing.replace(true);
        adapter::isolate(mc, "a binding", this.watcher.site, || this.model.set(mc, shown));
        // The model may have refused or corrected the value, and so not have changed.
        Self::show(this, mc, this.model.peek(mc), false);
        this.plain.is_editing.set(was_editing);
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

/// Replaces only what differs, so that the cursor stays. GTK refuses a whole new text during a keystroke.
fn correct(buffer: &gtk::TextBuffer, text: &str) {
    let [old, new] =
        [&buffer.property::<String>("text"), text].map(|it| Vec::from_iter(it.chars()));
    if usize::try_from(buffer.char_count()) != Ok(old.len()) {
        // Images and hidden text have offsets, and are not in the property.
        return buffer.set_text(text);
    }
    let same = |(old, new): &(&char, &char)| old == new;
    let start = old.iter().zip(&new).take_while(same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
    let [mut from, mut to] = [start, old.len() - end].map(|at| buffer.iter_at_offset(at as i32));
    buffer.delete(&mut from, &mut to);
    let replacement = String::from_iter(&new[start..new.len() - end]);
    buffer.insert(&mut buffer.iter_at_offset(start as i32), &replacement);
}

fn text(value: &Value) -> String {
    match (value.get::<f64>(), value.transform::<String>().map(|it| it.get::<String>())) {
        (Ok(number), _) => number.to_string(),
        (_, Ok(Ok(text))) => format!("`{text}`"),
        _ => format!("{value:?}"),
    }
}
