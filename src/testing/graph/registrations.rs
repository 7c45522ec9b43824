//! Subscriptions and handles: what can pile up on an object without any new object.

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::{GraphRoot, Hold, Label, Listening, RootKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::role::{self, Role};
use super::{Description, LeakKind, Model, SubscriptionInfo, names};

/// A subscription or handle that the user made.
#[derive(Clone, Copy)]
pub(crate) struct Registration<'a> {
    pub(crate) kind: LeakKind,
    pub(crate) site: Site,
    /// The owner of a subscription, or the object of a handle that has not been cleared.
    pub(crate) object: Option<u32>,
    /// The source of a subscription, or the object that stores a root.
    pub(crate) holder: Option<u32>,
    /// A subscription, with the field that has its event.
    pub(crate) entry: Option<(&'a Listening, &'a [Label])>,
}

impl<'a> Registration<'a> {
    /// The subscriptions to events of reachable objects. A manager's proxy is not one.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn subscriptions(model: &'a Model) -> impl Iterator<Item = Self> {
        let attachments = model.attachments();
        model.graph.subscriptions.iter().filter_map(move |entry| {
            let is_list = |node| {
                attachments.contains_key(&node) || matches!(model.role(node), Role::Group { .. })
            };
            if entry.owner.is_some_and(is_list) {
                return None;
            }
            let (source, field) = source_of(model, &attachments, entry.list)?;
            Some(Self {
                kind: LeakKind::Subscriptions,
                site: entry.site,
                object: entry.owner,
                holder: Some(source),
                entry: Some((entry, field)),
            })
        })
    }

    /// Every subscription and handle. It leaves out the handles and clean-ups that the library has made
    /// for an effect, a task or a subscription, which it knows by their having the same line.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn all(model: &'a Model) -> impl Iterator<Item = Self> {
        let subscribing =
            Self::subscriptions(model).filter(|registration| !registration.is_clean_up(model));
        let making = model.graph.origins.values().copied();
        let primary: FxHashSet<_> =
            subscribing.map(|registration| registration.site).chain(making).collect();

        let stores = (0..model.links.len() as u32).filter_map(|link| match model.hold(link) {
            Hold::Root(root) => Some((root, model.link(link).from)),
            _ => None,
        });
        let stores: FxHashMap<_, _> = stores.collect();
        let handle = |kind, site, object, holder| Self { kind, site, object, holder, entry: None };
        let roots = (0..).zip(&model.graph.roots).filter_map(move |(number, root)| {
            let GraphRoot { node, kind: RootKind::Handle(site), .. } = *root else { return None };
            Some(handle(LeakKind::Roots, site, Some(node), stores.get(&number).copied()))
        });
        let weak = model.graph.weak_roots.iter();
        let weak = weak.map(move |weak| handle(LeakKind::WeakRoots, weak.site, weak.node, None));

        Self::subscriptions(model).chain(roots).chain(weak).filter(move |registration| {
            let is_secondary = registration.entry.is_none() || registration.is_clean_up(model);
            !(is_secondary && primary.contains(registration.site))
        })
    }

    /// Whether it is what `close` is to run, and not a handler of an event.
    pub(crate) fn is_clean_up(&self, model: &Model) -> bool {
        self.entry.is_some() && self.holder.is_some_and(|node| model.role(node) == Role::Index)
    }

    /// Whether it is the handle to a list that a subscription's guard has.
    pub(crate) fn is_guard(&self, model: &Model) -> bool {
        self.kind == LeakKind::WeakRoots
            && self.object.is_some_and(|it| role::is_foldable(model.role(it)))
    }

    pub(crate) fn method(&self) -> Option<&'static str> {
        self.entry.and_then(|(entry, _)| entry.method).map(|name| name())
    }

    /// The objects that it is between.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = u32> + use<> {
        self.object.into_iter().chain(self.holder)
    }

    /// The object whose path says most about it.
    pub(crate) fn subject(&self, model: &Model) -> Option<u32> {
        self.nodes().find(|&node| model.is_reached(node) && !role::is_bookkeeping(model.role(node)))
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn info(&self, model: &Model) -> Option<SubscriptionInfo> {
        let (entry, field) = self.entry?;
        Some(SubscriptionInfo::listed(model, entry, self.holder?, field))
    }

    /// What one of them is called, what this one is, and how to stop making more.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn describe(&self, model: &Model) -> Description {
        let at = names::line(self.site);
        let object = self.object.map_or("collected object", |node| model.name(node));
        let (noun, detail, help) = match (self.info(model), self.kind) {
            (Some(_), _) if self.is_clean_up(model) => (
                "clean-up",
                format!("for when a {object} closes, registered at {at}"),
                format!("{at} runs again for an owner that stays open: register once"),
            ),
            (Some(info), _) => (
                "subscription",
                info.to_string(),
                format!(
                    "{at} subscribes again each time that it runs: subscribe once, unsubscribe \
                     first, or give the subscription an owner that goes away"
                ),
            ),
            (None, LeakKind::Roots) => (
                "Root",
                format!("to a {object}, made at {at}"),
                format!("drop each Root made at {at} when it has been used, or share one"),
            ),
            (None, _) if self.is_guard(model) => (
                "guard",
                format!("of a subscription, made at {at}"),
                format!("drop each guard made at {at} once its subscription has ended"),
            ),
            (None, _) => (
                "WeakRoot",
                format!("to a {object}, made at {at}"),
                format!("drop each WeakRoot made at {at}: it has a slot even when it is cleared"),
            ),
        };
        Description { noun, detail, help }
    }
}

/// The user's object and field behind a listener list.
#[cfg_attr(not(debug_assertions), inline)]
fn source_of<'a>(
    model: &'a Model,
    attachments: &FxHashMap<u32, u32>,
    list: u32,
) -> Option<(u32, &'a [Label])> {
    let (holder, field) = model.holder(list).unwrap_or((list, &[]));
    let Some(&attachment) = attachments.get(&holder) else {
        return model.is_reached(holder).then(|| model.outermost(holder, field));
    };
    let source = model.links_of(attachment).find(|&link| model.hold(link) == Hold::Weak)?;
    Some((model.link(source).to, &[]))
}
