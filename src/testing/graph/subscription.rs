//! The one description of a subscription that queries, logs and detectors give.

use std::fmt;
use std::panic::Location;

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::{Label, Listening};
use ephemeron_weak::Ending;
use ephemeron_weak::internal::{Code, Subscribed};

use super::Model;
use super::names::{self, Plain, counted};
use super::role::Role;

/// One handler of one event, or one effect. It keeps nothing alive.
///
/// | From | It also knows |
/// |---|---|
/// | [`listeners_of`](crate::testing::listeners_of), [`subscriptions_of`](crate::testing::subscriptions_of) | its [`source`](Self::source), [`event`](Self::event) and [`listener`](Self::listener) |
/// | [`SubscriptionLog`](crate::testing::SubscriptionLog) | its [`ending`](Self::ending) |
/// | [`ZombieDetector`](crate::testing::ZombieDetector) | its [`listener`](Self::listener) and [`deliveries`](Self::deliveries) |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionInfo {
    listener: Option<String>,
    handler: String,
    location: Site,
    is_weak: bool,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    Listed { source: String, event: String },
    Logged { ending: Option<Ending>, is_bare_closure: bool },
    Zombie { deliveries: u64, is_effect: bool },
}

impl SubscriptionInfo {
    /// An entry of the event in `field` of `source`.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn listed(model: &Model, entry: &Listening, source: u32, field: &[Label]) -> Self {
        let is_listener =
            |&owner: &u32| !matches!(model.role(owner), Role::Closure | Role::Service(_));
        Self {
            listener: entry.owner.filter(is_listener).map(|owner| model.name(owner).to_owned()),
            handler: entry.method.map_or("a function".into(), |name| names::handler(name())),
            location: entry.site,
            is_weak: entry.is_weak,
            state: State::Listed { source: model.name(source).into(), event: model.field(field) },
        }
    }

    /// A handler that has not ended yet.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn logged(handler: &Subscribed<'_>) -> Self {
        Self {
            listener: None,
            handler: names::handler(handler.method),
            location: handler.site,
            is_weak: handler.is_weak,
            state: State::Logged { ending: None, is_bare_closure: handler.is_bare_closure },
        }
    }

    /// Records what ended a [`logged`](Self::logged) handler.
    pub(crate) fn set_ending(&mut self, to: Option<Ending>) {
        if let State::Logged { ending, .. } = &mut self.state {
            *ending = to;
        }
    }

    /// Code that has run for unreachable objects of the type `owner`.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn zombie(owner: &str, code: Code, location: Site, deliveries: u64) -> Self {
        let (handler, is_effect) = match code {
            Code::Handler(method) => (names::handler(method), false),
            Code::Effect(kind) => (format!("its {kind}"), true),
        };
        let state = State::Zombie { deliveries, is_effect };
        Self { listener: Some(names::short(owner)), handler, location, is_weak: true, state }
    }

    /// The type of the object that has the event, or the empty string if that is not known.
    pub fn source(&self) -> &str {
        if let State::Listed { source, .. } = &self.state { source } else { "" }
    }

    /// The event's field, such as `changed`. It is empty if it is not known, if the source is itself
    /// the event, and for an event that a manager offers.
    pub fn event(&self) -> &str {
        if let State::Listed { event, .. } = &self.state { event } else { "" }
    }

    /// The type of the subscription's owner, if it is known. A function or a bare closure has none.
    pub fn listener(&self) -> Option<&str> {
        self.listener.as_deref()
    }

    /// The handler, such as `Panel::on_theme` or `its binding`.
    pub fn handler(&self) -> &str {
        &self.handler
    }

    /// Where it was subscribed or made.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// Whether it ends with its owner.
    pub fn is_weak(&self) -> bool {
        self.is_weak
    }

    /// What ended it, or `None` if it is still subscribed. If one collection took both its target
    /// and its source, that is [`Ending::SourceCollected`].
    pub fn ending(&self) -> Option<Ending> {
        if let State::Logged { ending, .. } = self.state { ending } else { None }
    }

    /// Whether it was a closure, subscribed weakly with no owner, that was collected while its
    /// event lived. That is nearly always a mistake.
    pub fn died_unowned(&self) -> bool {
        matches!(self.state, State::Logged { is_bare_closure: true, .. })
            && matches!(self.ending(), Some(Ending::TargetCollected { .. }))
    }

    /// How often it was called for an owner that was unreachable.
    pub fn deliveries(&self) -> u64 {
        if let State::Zombie { deliveries, .. } = self.state { deliveries } else { 0 }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn fate(&self) -> String {
        match self.ending() {
            None => "still subscribed".into(),
            Some(Ending::Removed) => "removed".into(),
            Some(Ending::GuardDropped) => "its Subscription guard was dropped".into(),
            Some(Ending::Disconnected) => "its owner was disconnected".into(),
            Some(Ending::Closed) => "its owner was closed".into(),
            Some(Ending::TargetCollected { collection }) if self.died_unowned() => {
                format!("nothing owned the closure, so it died in collection {collection}")
            }
            Some(Ending::TargetCollected { collection }) => {
                format!("its target died in collection {collection}")
            }
            Some(Ending::SourceCollected { collection }) => {
                format!("its source died in collection {collection}")
            }
            Some(other) => format!("{other:?}"),
        }
    }
}

impl fmt::Display for SubscriptionInfo {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (handler, at) = (&self.handler, names::line(self.location));
        let how = if self.is_weak { "weakly" } else { "strongly" };
        let text = match &self.state {
            State::Listed { source, event } => {
                let on = self.listener().map(|it| format!(" on a {it}")).unwrap_or_default();
                let place = names::place(source, event);
                format!("{place} calls {handler}{on}, subscribed {how} at {at}")
            }
            State::Logged { .. } => format!("{handler}, subscribed {how} at {at}: {}", self.fate()),
            &State::Zombie { deliveries, is_effect } => {
                let (noun, verb) = if is_effect { ("run", "made") } else { ("call", "subscribed") };
                let (owner, calls) =
                    (self.listener().unwrap_or("owner"), counted(deliveries, noun));
                format!("an unreachable {owner} got {calls} of {handler}, {verb} at {at}")
            }
        };
        Plain(&text).fmt(f)?;
        if self.died_unowned() {
            f.write_str("\nhelp: tie it to an owner with `listen` or `add_while`")?;
        }
        Ok(())
    }
}
