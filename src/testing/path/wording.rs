//! What a step of a retention path says, and its cure.

use super::step::{Step, StepKind, handler_of};
use crate::testing::graph::Model;
use crate::testing::graph::names::{self, line};
use crate::testing::graph::role::{self, Role};

/// What keeps the object alive, and how to let go of it.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn explain(model: &Model, step: &Step) -> (String, String) {
    let (field, place) = (step.field(), names::place(&step.holder_name, step.field()));
    let handler = step.handler().unwrap_or("a function");
    let at = step.location().map(line).unwrap_or_default();
    let key = step.key.map_or("", |key| model.name(key));
    let holder = step.holder.map(|holder| model.role(holder));
    let maker = step.holder.filter(|&it| model.made_at(it).is_some()).map(|it| title(model, it));

    let (reason, cure) = match step.kind() {
        StepKind::Root if model.role(step.node) == Role::Callback => (
            format!("made at {at}, and held outside the heap"),
            format!("drop the Callback made at {at}, or make it with `Callback::weak`"),
        ),
        StepKind::Root => (
            format!("held by a Root made at {at}"),
            format!(
                "drop the Root made at {at}, or keep a WeakRoot instead. If a handler or another \
                 heap object owns it, use a Gc there: a Root in the heap is still a root"
            ),
        ),
        StepKind::OwnHandler => (
            format!("held by a Root made at {at}, captured by {}", own_handler(model, step)),
            format!(
                "the Root made at {at} keeps alive the owner of the code that captures it: use the \
                 pointer or WeakRoot that the code is given, or capture a WeakRoot"
            ),
        ),
        StepKind::StoredRoot if holder == Some(Role::Closure) || maker.is_some() => (
            format!(
                "held by a Root made at {at}, captured by {}",
                maker.as_deref().unwrap_or("a closure")
            ),
            format!("capture a WeakRoot in place of the Root made at {at}"),
        ),
        StepKind::StoredRoot => (
            format!("held by a Root made at {at}, stored in {place}"),
            match model.role(step.node) {
                Role::Callback => format!("make the Callback in {place} with `Callback::weak`"),
                _ => format!("store a Gc in {place}: a Root in the heap is still a root"),
            },
        ),
        StepKind::Singleton => (
            "a singleton of the heap".into(),
            "a singleton lives as long as its heap: allocate an ordinary object instead".into(),
        ),
        StepKind::Finalizer => {
            ("waiting for its finalizer".into(), "call `run_finalizers` on the heap first".into())
        }
        StepKind::Foreign => (
            format!("a listener outside the heap, first subscribed at {at}"),
            "drop the listener outside the heap, or unsubscribe it".into(),
        ),
        StepKind::Field
            if model.role(step.node) != Role::User && model.role(step.node) != Role::Closure =>
        {
            (format!("in {place}"), format!("remove it from {place}"))
        }
        StepKind::Field => {
            (format!("in {place}"), format!("remove it from {place}, or hold it there as a GcWeak"))
        }
        StepKind::Capture => (
            if field.is_empty() {
                "the object that it is bound to".into()
            } else {
                format!("captured as {field}")
            },
            "capture a GcWeak instead, or let go of the closure".into(),
        ),
        StepKind::Delegate => match maker {
            Some(maker) => (
                format!("what the {} runs", step.holder_name),
                format!("let go of {maker}, or give it a shorter-lived owner"),
            ),
            None => (
                format!("target of {handler}, a delegate in {place}"),
                format!(
                    "clear the delegate in {place}, or make that an Event and subscribe with \
                     `add_weak`"
                ),
            ),
        },
        StepKind::Callback if step.key.is_some() => (
            format!("target of {handler}, which the Callback calls for as long as the {key} lives"),
            format!("drop the Callback made at {at}, or give it a shorter-lived owner"),
        ),
        StepKind::Callback => (
            format!("target of {handler}, which the Callback calls"),
            format!("drop the Callback made at {at}, or make it with `Callback::weak`"),
        ),
        StepKind::StrongSubscription => (
            format!("target of {handler}, subscribed strongly to {place} at {at}"),
            format!(
                "at {at}, subscribe with `add_weak`, `listen` or `add_while` instead, or \
                 `close` the listener when you are done with it"
            ),
        ),
        StepKind::WeakSubscription => (
            format!("{handler}, subscribed to {place} at {at} for as long as the {key} lives"),
            format!("unsubscribe what was subscribed at {at}, or give it a shorter-lived owner"),
        ),
        StepKind::Owned => (
            format!("belongs to the {key}"),
            format!(
                "end what was started at {at}, or give it a shorter-lived owner and `close` that"
            ),
        ),
        StepKind::TableEntry => (
            format!("value of the key {key} in the table {place}"),
            format!("remove the entry from {place}, or let go of its key"),
        ),
    };
    // Storage is made when the library first needs it, so its line is the user's only if it is owned.
    let is_storage = matches!(model.role(step.node), Role::Storage(_));
    match origin(model, step.node).filter(|_| !is_storage || step.kind() == StepKind::Owned) {
        Some(origin) => (format!("{origin}, {reason}"), cure),
        None if step.kind() == StepKind::Owned => (format!("{reason} since {at}"), cure),
        None => (reason, cure),
    }
}

/// As in "made at src/tab.rs:12".
#[cfg_attr(not(debug_assertions), inline)]
fn origin(model: &Model, node: u32) -> Option<String> {
    model.made_at(node).map(|site| format!("made at {}", line(site)))
}

/// As in "the Effect made at src/tab.rs:12".
#[cfg_attr(not(debug_assertions), inline)]
fn title(model: &Model, node: u32) -> String {
    format!("the {} {}", model.name(node), origin(model, node).unwrap_or_default())
}

/// The code that captures the root of `step`.
#[cfg_attr(not(debug_assertions), inline)]
fn own_handler(model: &Model, step: &Step) -> String {
    let Some(link) = step.holder.and_then(|holder| handler_of(model, holder)) else {
        return String::new();
    };
    let (source, code, call) = (model.link(link).from, model.link(link).to, model.call(link));
    let (name, at) = (model.name(code), call.site.map(line).unwrap_or_default());
    let owner = model.before(link);
    let whose =
        if owner == step.node { "its own".into() } else { format!("its {}'s", model.name(owner)) };
    if let Some(origin) = origin(model, code) {
        return format!("{whose} {name}, {origin}");
    }
    if role::is_bookkeeping(model.role(source)) {
        return format!("{whose} clean-up, registered at {at}");
    }
    let handler = call.method.map_or("a function".into(), |name| names::handler(name()));
    let place = names::place(model.name(source), &model.field(model.path(link)));
    format!("{whose} handler: {handler}, subscribed to {place} at {at}")
}
