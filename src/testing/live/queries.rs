//! Who listens to what.

use crate::testing::error::LifetimeError;
use crate::testing::graph::registrations::Registration;
use crate::testing::graph::{Model, SubscriptionInfo};
use crate::testing::leaks::locate;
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
    let registrations =
        Registration::subscriptions(model).filter(|registration| !registration.is_clean_up(model));
    let registrations = registrations.filter(|registration| {
        registration.holder.is_some_and(|source| is_wanted(source, registration.object))
    });
    let mut found: Vec<_> =
        registrations.filter_map(|registration| registration.info(model)).collect();
    found.sort_by(|a, b| {
        (a.source(), a.event(), a.is_weak()).cmp(&(b.source(), b.event(), b.is_weak()))
    });
    found
}
