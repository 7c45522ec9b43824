//! One step of a retention path: what it says, how suspect it is, and its cure.

use std::panic::Location;

use ephemeron_gc::internal::graph::{Call, GraphRoot, Hold, Label, RootKind};

use super::model::{Model, Reached};
use super::names::{self, line};
use super::role::Role;

/// One object on a [`RetentionPath`](super::RetentionPath), and what keeps it alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    type_name: String,
    kind: StepKind,
    field: String,
    handler: Option<String>,
    location: Option<&'static Location<'static>>,
    reason: String,
    is_plumbing: bool,
    /// The nodes of this object, of the one that has the field, and of the key if there is one.
    pub(super) node: u32,
    pub(super) holder: Option<u32>,
    pub(super) key: Option<u32>,
    pub(super) holder_name: String,
}

/// What keeps the object of a [`Step`] alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StepKind {
    /// A [`Root`](crate::Root) that no object is known to hold.
    Root,
    /// A `Root` that is stored in an object.
    StoredRoot,
    /// It is a [singleton](crate::Mutation::singleton).
    Singleton,
    /// Its finalizer is queued.
    Finalizer,
    /// It stands for a listener in an `Rc` or `Arc`.
    Foreign,
    /// A field or element.
    Field,
    /// A closure's capture.
    Capture,
    /// A delegate, whose target it is.
    Delegate,
    /// A strong subscription.
    StrongSubscription,
    /// A weak subscription, whose handler it is. It needs both the source and the owner.
    WeakSubscription,
    /// A table, whose value it is. It needs both the table and the key.
    TableEntry,
}

impl StepKind {
    pub(super) fn of(model: &Model, how: Reached) -> Self {
        let link = match how {
            Reached::Link(link) => link,
            Reached::Root(root) => {
                let GraphRoot { node, kind, .. } = model.graph.roots[root as usize];
                return match kind {
                    _ if model.role(node) == Role::StandIn => Self::Foreign,
                    _ if model.self_sustaining.contains_key(&root) => Self::StoredRoot,
                    RootKind::Handle(_) => Self::Root,
                    RootKind::Singleton => Self::Singleton,
                    RootKind::Finalizer => Self::Finalizer,
                };
            }
            Reached::No => unreachable!("a path has only reachable objects"),
        };
        match (model.hold(link), model.call(link)) {
            (Hold::Root(_), _) => Self::StoredRoot,
            (Hold::Ephemeron(_), Call { site: Some(_), .. }) => Self::WeakSubscription,
            (Hold::Ephemeron(_), _) => Self::TableEntry,
            (_, Call { site: Some(_), .. }) => Self::StrongSubscription,
            (_, Call { method: Some(_), .. }) => Self::Delegate,
            _ if model.role(model.link(link).from) == Role::Closure => Self::Capture,
            _ => Self::Field,
        }
    }
}

/// How likely the step is to be the mistake. Among equals, the one nearest the object is.
pub(super) fn suspicion(model: &Model, how: Reached) -> u8 {
    let is_element = |link| model.path(link).iter().any(|label| matches!(label, Label::Index(_)));
    match (StepKind::of(model, how), how) {
        (StepKind::StoredRoot | StepKind::Finalizer, Reached::Root(_)) => 5,
        (StepKind::StrongSubscription, _) => 4,
        (StepKind::Delegate | StepKind::StoredRoot, _) => 3,
        (StepKind::Capture, _) => 2,
        (StepKind::Field, Reached::Link(link)) if is_element(link) => 2,
        (StepKind::WeakSubscription | StepKind::TableEntry, _) => 0,
        _ => 1,
    }
}

impl Step {
    pub(super) fn new(model: &Model, node: u32, how: Reached) -> Self {
        let (link, root) = match how {
            Reached::Root(root) => (model.self_sustaining.get(&root).copied(), Some(root)),
            Reached::Link(link) => match model.hold(link) {
                Hold::Root(root) => (Some(link), Some(root)),
                _ => (Some(link), None),
            },
            Reached::No => (None, None),
        };
        let call = link.map(|link| model.call(link)).unwrap_or_default();
        let holder = link.map(|link| model.link(link).from);
        let mut step = Self {
            type_name: model.name(node).to_owned(),
            kind: StepKind::of(model, how),
            field: link.map(|link| names::field(model.path(link))).unwrap_or_default(),
            handler: call.method.map(|name| names::handler(name())),
            location: match root.map(|root| model.graph.roots[root as usize].kind) {
                Some(RootKind::Handle(site)) => Some(site),
                _ => call.site,
            },
            reason: String::new(),
            is_plumbing: model.role(node).is_plumbing(),
            node,
            holder,
            key: link.and_then(|link| match model.hold(link) {
                Hold::Ephemeron(key) => Some(key),
                _ => None,
            }),
            holder_name: holder.map(|holder| model.name(holder).to_owned()).unwrap_or_default(),
        };
        step.reason = step.explain(step.key.map_or("", |key| model.name(key)));
        step
    }

    /// The object's type, without modules or lifetimes.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// What keeps the object alive.
    pub fn kind(&self) -> StepKind {
        self.kind
    }

    /// The field or capture that holds it, such as `windows[2]`. It is empty if there is none.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// The method of the delegate or subscription that holds it.
    pub fn handler(&self) -> Option<&str> {
        self.handler.as_deref()
    }

    /// Where the root or subscription that holds it was made.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// What keeps the object alive, in words.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    fn place(&self) -> String {
        names::place(&self.holder_name, &self.field)
    }

    fn explain(&self, key: &str) -> String {
        let (place, field) = (self.place(), &self.field);
        let (handler, at) = (self.handler().unwrap_or("a function"), self.at());
        match self.kind {
            StepKind::Root => format!("held by a Root made at {at}"),
            StepKind::StoredRoot => format!("held by a Root made at {at}, stored in {place}"),
            StepKind::Singleton => "a singleton of the heap".into(),
            StepKind::Finalizer => "waiting for its finalizer".into(),
            StepKind::Foreign => format!("a listener outside the heap, first subscribed at {at}"),
            StepKind::Field => format!("in {place}"),
            StepKind::Capture if field.is_empty() => "the object that it is bound to".into(),
            StepKind::Capture => format!("captured as {field}"),
            StepKind::Delegate => format!("target of {handler}, a delegate in {place}"),
            StepKind::StrongSubscription => {
                format!("target of {handler}, subscribed strongly to {place} at {at}")
            }
            StepKind::WeakSubscription => {
                format!("{handler}, subscribed to {place} at {at} for as long as the {key} lives")
            }
            StepKind::TableEntry => format!("value of the key {key} in the table {place}"),
        }
    }

    fn at(&self) -> String {
        self.location.map(line).unwrap_or_default()
    }

    /// How to let go of the object.
    pub(super) fn cure(&self) -> String {
        let (place, at) = (self.place(), self.at());
        match self.kind {
            StepKind::Root => format!(
                "drop the Root made at {at}, or keep a WeakRoot instead. If a handler or another \
                 heap object owns it, use a Gc there: a Root in the heap is still a root"
            ),
            StepKind::StoredRoot => {
                format!("store a Gc in {place}: a Root in the heap is still a root")
            }
            StepKind::Singleton => {
                "a singleton lives as long as its heap: allocate an ordinary object instead".into()
            }
            StepKind::Finalizer => "call `run_finalizers` on the heap first".into(),
            StepKind::Foreign => "drop the listener outside the heap, or unsubscribe it".into(),
            StepKind::Field if self.is_plumbing => format!("remove it from {place}"),
            StepKind::Field => format!("remove it from {place}, or hold it there as a GcWeak"),
            StepKind::Capture => "capture a GcWeak instead, or let go of the closure".into(),
            StepKind::Delegate => format!(
                "clear the delegate in {place}, or make that an Event and subscribe with `add_weak`"
            ),
            StepKind::StrongSubscription => format!(
                "at {at}, subscribe with `add_weak`, `listen` or `add_while` instead, or \
                 `disconnect` the listener when it closes"
            ),
            StepKind::WeakSubscription => {
                format!("unsubscribe what was subscribed at {at}, or give it a shorter-lived owner")
            }
            StepKind::TableEntry => format!("remove the entry from {place}, or let go of its key"),
        }
    }
}
