//! One step of a retention path, and how suspect it is.

use std::panic::Location;

use ephemeron_gc::internal::graph::{Call, GraphRoot, Hold, Label, RootKind};

use super::wording;
use crate::testing::graph::role::Role;
use crate::testing::graph::{Model, Reached, names};

/// One object on a [`RetentionPath`](crate::testing::RetentionPath), and what keeps it alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    type_name: String,
    kind: StepKind,
    field: String,
    handler: Option<String>,
    location: Option<&'static Location<'static>>,
    reason: String,
    /// How to let go of the object.
    pub(crate) cure: String,
    /// The nodes of this object, of the one that has the field, and of the key if there is one.
    pub(crate) node: u32,
    pub(crate) holder: Option<u32>,
    pub(crate) key: Option<u32>,
    pub(crate) holder_name: String,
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
    /// A `Root` that a handler, effect or task captures, where that lives only because of the root.
    OwnHandler,
    /// Its owner, the object before it. It is an effect, a task or a clean-up.
    Owned,
    /// A [`Callback`](crate::bridge::Callback), whose target it is.
    Callback,
}

impl StepKind {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of(model: &Model, how: Reached) -> Self {
        let link = match how {
            Reached::Link(link) => link,
            Reached::Root(root) => {
                let GraphRoot { node, kind, .. } = model.graph.roots[root as usize];
                let store = model.self_sustaining.get(&root).map(|&link| model.link(link).from);
                return match kind {
                    _ if model.role(node) == Role::StandIn => Self::Foreign,
                    _ if store.is_some_and(|it| handler_of(model, it).is_some()) => {
                        Self::OwnHandler
                    }
                    _ if store.is_some() => Self::StoredRoot,
                    RootKind::Handle(_) => Self::Root,
                    RootKind::Singleton => Self::Singleton,
                    RootKind::Finalizer => Self::Finalizer,
                };
            }
            Reached::No => unreachable!("a path has only reachable objects"),
        };
        let holder = model.role(model.link(link).from);
        match (model.hold(link), model.call(link)) {
            (Hold::Root(_), _) => Self::StoredRoot,
            (Hold::Ephemeron(_), _) if holder == Role::Index => Self::Owned,
            _ if holder == Role::Callback => Self::Callback,
            (Hold::Ephemeron(_), Call { site: Some(_), .. }) => Self::WeakSubscription,
            (Hold::Ephemeron(_), _) => Self::TableEntry,
            (_, Call { site: Some(_), .. }) => Self::StrongSubscription,
            (_, Call { method: Some(_), .. }) => Self::Delegate,
            _ if matches!(holder, Role::Closure | Role::Effect) => Self::Capture,
            _ => Self::Field,
        }
    }
}

/// If `node` is the code of a handler, effect or task that an owner keeps, the link by which it does.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn handler_of(model: &Model, node: u32) -> Option<u32> {
    let arrival = |node: u32| match model.reached[node as usize] {
        Reached::Link(link) if model.role(node) != Role::User => Some(link),
        _ => None,
    };
    // A lambda may be wrapped in a closure, a delegate and an effect.
    let ways = std::iter::successors(arrival(node), |&link| arrival(model.link(link).from));
    ways.take(4).find(|&link| {
        let is_owned = StepKind::of(model, Reached::Link(link)) == StepKind::Owned;
        model.call(link).site.is_some()
            || (is_owned && model.made_at(model.link(link).to).is_some())
    })
}

/// How likely the step is to be the mistake. Among equals, the one nearest the object is.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn suspicion(model: &Model, how: Reached) -> u8 {
    let is_element = |link| model.path(link).iter().any(|label| !matches!(label, Label::Field(_)));
    match (StepKind::of(model, how), how) {
        (StepKind::StoredRoot | StepKind::OwnHandler | StepKind::Finalizer, Reached::Root(_)) => 5,
        (StepKind::StrongSubscription, _) => 4,
        // An effect is meant to hold its code. What that captures says more.
        (StepKind::Delegate, Reached::Link(link))
            if model.made_at(model.link(link).from).is_some() =>
        {
            1
        }
        (StepKind::Delegate | StepKind::Callback | StepKind::StoredRoot, _) => 3,
        (StepKind::Capture, _) => 2,
        (StepKind::Field, Reached::Link(link)) if is_element(link) => 2,
        (StepKind::WeakSubscription | StepKind::TableEntry | StepKind::Owned, _) => 0,
        _ => 1,
    }
}

impl Step {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn new(model: &Model, node: u32, how: Reached) -> Self {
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
        let kind = StepKind::of(model, how);
        // The holder of an owned object is a table of the library's, and its method is private.
        let shown = link.filter(|_| kind != StepKind::Owned);
        let mut step = Self {
            type_name: model.name(node).to_owned(),
            kind,
            field: shown.map(|link| model.field(model.path(link))).unwrap_or_default(),
            handler: shown.and(call.method).map(|name| names::handler(name())),
            location: match root.map(|root| model.graph.roots[root as usize].kind) {
                Some(RootKind::Handle(site)) => Some(site),
                _ if kind == StepKind::Callback => holder.and_then(|it| root_site(model, it)),
                _ => model.made_at(node).filter(|_| shown.and(call.site).is_none()).or(call.site),
            },
            reason: String::new(),
            cure: String::new(),
            node,
            holder,
            key: link.and_then(|link| match model.hold(link) {
                Hold::Ephemeron(key) => Some(key),
                _ => None,
            }),
            holder_name: holder.map(|holder| model.name(holder).to_owned()).unwrap_or_default(),
        };
        (step.reason, step.cure) = wording::explain(model, &step);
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

    /// Where the root or subscription that holds it was made, or else the effect or task itself.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// What keeps the object alive, in words.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The object with the table or event that this one needs besides its key.
    pub(crate) fn table(&self) -> Option<u32> {
        self.key.and(self.holder).filter(|_| self.kind != StepKind::Owned)
    }
}

/// Where the root that `node` is reached by was made.
#[cfg_attr(not(debug_assertions), inline)]
fn root_site(model: &Model, node: u32) -> Option<&'static Location<'static>> {
    let root = match model.reached[node as usize] {
        Reached::Root(root) => root,
        Reached::Link(link) => match model.hold(link) {
            Hold::Root(root) => root,
            _ => return None,
        },
        Reached::No => return None,
    };
    if let RootKind::Handle(site) = model.graph.roots[root as usize].kind {
        Some(site)
    } else {
        None
    }
}
