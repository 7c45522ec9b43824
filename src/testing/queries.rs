//! Who listens to what.

use std::fmt;
use std::panic::Location;

use ephemeron_gc::internal::graph::{Label, Listening};

use super::LifetimeError;
use super::model::Model;
use super::names::{self, Plain};
use super::role::Role;
use super::ties::Tie;
use super::watched::locate;
use crate::{Mode, Rebrand, WeakRoot};

/// Collects, and lists the subscriptions to the events of `source`.
///
/// They are sorted by [`event`](SubscriptionInfo::event), strong before weak, then oldest first.
/// Those made through a [`WeakEventManager`](crate::WeakEventManager) count, and its proxy does not.
/// A collected source has none.
///
/// ```
/// use ephemeron::prelude::*;
/// use ephemeron::testing::{listeners_of, subscriptions_of};
///
/// #[derive(Trace, Default)]
/// struct Theme<'gc> { changed: Event<'gc, ()> }
///
/// let heap = Heap::new();
/// let (theme, page) = heap.mutate(|mc| {
///     let (theme, page) = (mc.alloc(Theme::default()), mc.alloc(7_u32));
///     theme.changed.listen(mc, page, |_, _, _| {});
///     (mc.root(theme), mc.root(page))
/// });
/// assert_eq!(listeners_of(&theme.downgrade())?[0].listener(), Some("u32"));
/// assert_eq!(subscriptions_of(&page.downgrade())?[0].event(), "changed");
/// # Ok::<(), ephemeron::testing::LifetimeError>(())
/// ```
///
/// # Errors
///
/// Inside a scope, or if the heap is busy or dropped.
pub fn listeners_of<T, M: Mode>(
    source: &WeakRoot<T, M>,
) -> Result<Vec<SubscriptionInfo>, LifetimeError>
where
    T: for<'gc> Rebrand<'gc> + ?Sized,
{
    let found = locate(source)?;
    Ok(found.map_or_else(Vec::new, |(model, node)| select(&model, |source, _| source == node)))
}

/// Collects, and lists the subscriptions that `owner` has: those that
/// [`disconnect`](crate::disconnect) would end. They are sorted by source and event.
///
/// # Errors
///
/// Inside a scope, or if the heap is busy or dropped.
pub fn subscriptions_of<T, M: Mode>(
    owner: &WeakRoot<T, M>,
) -> Result<Vec<SubscriptionInfo>, LifetimeError>
where
    T: for<'gc> Rebrand<'gc> + ?Sized,
{
    let found = locate(owner)?;
    Ok(found.map_or_else(Vec::new, |(model, node)| select(&model, |_, owner| owner == Some(node))))
}

fn select(model: &Model, is_wanted: impl Fn(u32, Option<u32>) -> bool) -> Vec<SubscriptionInfo> {
    let ties = Tie::subscriptions(model).filter(|tie| !tie.is_clean_up(model));
    let ties = ties.filter(|tie| tie.holder.is_some_and(|source| is_wanted(source, tie.object)));
    let mut found: Vec<_> = ties.filter_map(|tie| tie.info(model)).collect();
    found.sort_by(|a, b| (&a.source, &a.event, a.is_weak).cmp(&(&b.source, &b.event, b.is_weak)));
    found
}

/// One handler of one event, from [`listeners_of`] or [`subscriptions_of`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionInfo {
    source: String,
    event: String,
    listener: Option<String>,
    handler: String,
    location: &'static Location<'static>,
    is_weak: bool,
}

impl SubscriptionInfo {
    pub(super) fn new(model: &Model, entry: &Listening, source: u32, field: &[Label]) -> Self {
        let is_listener =
            |&owner: &u32| !matches!(model.role(owner), Role::Closure | Role::Service(_));
        Self {
            source: model.name(source).to_owned(),
            event: model.field(field),
            listener: entry.owner.filter(is_listener).map(|owner| model.name(owner).to_owned()),
            handler: entry.method.map_or("a function".into(), |name| names::handler(name())),
            location: entry.site,
            is_weak: entry.is_weak,
        }
    }

    /// The type of the object that has the event.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The event's field, such as `changed`. It is empty if the source is itself the event, and
    /// for an event that a manager offers.
    pub fn event(&self) -> &str {
        &self.event
    }

    /// The type of the subscription's owner. A function or a bare closure has none.
    pub fn listener(&self) -> Option<&str> {
        self.listener.as_deref()
    }

    /// The handler, such as `Panel::on_theme`.
    pub fn handler(&self) -> &str {
        &self.handler
    }

    /// Where it was subscribed.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// Whether it ends with its owner.
    pub fn is_weak(&self) -> bool {
        self.is_weak
    }
}

impl fmt::Display for SubscriptionInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let on = self.listener().map(|listener| format!(" on a {listener}")).unwrap_or_default();
        let how = if self.is_weak { "weakly" } else { "strongly" };
        let (place, at) = (names::place(&self.source, &self.event), names::line(self.location));
        Plain(&format!("{place} calls {}{on}, subscribed {how} at {at}", self.handler)).fmt(f)
    }
}
