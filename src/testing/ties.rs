//! Subscriptions and handles: what can pile up on an object without any new object.

use ephemeron_gc::internal::graph::{GraphRoot, Hold, Label, Listening, RootKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::causes::Site;
use super::model::Model;
use super::role::{self, Role};
use super::{LeakKind, SubscriptionInfo, names};

/// A subscription or handle that the user made.
#[derive(Clone, Copy)]
pub(super) struct Tie<'a> {
    pub(super) kind: LeakKind,
    pub(super) site: Site,
    /// The owner of a subscription, or the object of a handle that has not been cleared.
    pub(super) object: Option<u32>,
    /// The source of a subscription, or the object that stores a root.
    pub(super) holder: Option<u32>,
    /// A subscription, with the field that has its event.
    pub(super) entry: Option<(&'a Listening, &'a [Label])>,
}

impl<'a> Tie<'a> {
    /// The subscriptions to events of reachable objects. A manager's proxy is not one.
    pub(super) fn subscriptions(model: &'a Model) -> impl Iterator<Item = Self> {
        let attachments = model.attachments();
        model.graph.subscriptions.iter().filter_map(move |entry| {
            let is_list = |node| attachments.contains_key(&node) || model.role(node) == Role::Group;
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

    /// All of them, but for those by which the library keeps an effect, a task or a subscription
    /// that the same line made.
    pub(super) fn all(model: &'a Model) -> impl Iterator<Item = Self> {
        let subscribing = Self::subscriptions(model).filter(|tie| !tie.is_clean_up(model));
        let making = model.graph.origins.values().copied();
        let primary: FxHashSet<_> = subscribing.map(|tie| tie.site).chain(making).collect();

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

        Self::subscriptions(model).chain(roots).chain(weak).filter(move |tie| {
            let is_secondary = tie.entry.is_none() || tie.is_clean_up(model);
            !(is_secondary && primary.contains(tie.site))
        })
    }

    /// Whether it is what `close` is to run, and not a handler of an event.
    pub(super) fn is_clean_up(&self, model: &Model) -> bool {
        self.entry.is_some() && self.holder.is_some_and(|node| model.role(node) == Role::Index)
    }

    /// Whether it is the handle to a list that a subscription's guard has.
    pub(super) fn is_guard(&self, model: &Model) -> bool {
        self.kind == LeakKind::WeakRoots
            && self.object.is_some_and(|it| role::is_plumbing(model.role(it)))
    }

    pub(super) fn method(&self) -> Option<&'static str> {
        self.entry.and_then(|(entry, _)| entry.method).map(|name| name())
    }

    /// The objects that it is between.
    pub(super) fn nodes(&self) -> impl Iterator<Item = u32> + use<> {
        self.object.into_iter().chain(self.holder)
    }

    /// The object whose path says most about it.
    pub(super) fn subject(&self, model: &Model) -> Option<u32> {
        self.nodes().find(|&node| model.is_reached(node) && !role::is_bookkeeping(model.role(node)))
    }

    pub(super) fn info(&self, model: &Model) -> Option<SubscriptionInfo> {
        let (entry, field) = self.entry?;
        Some(SubscriptionInfo::listed(model, entry, self.holder?, field))
    }

    /// What one of them is called, what this one is, and how to stop making more.
    pub(super) fn describe(&self, model: &Model) -> Description {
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
        Description { noun: noun.into(), detail, help }
    }
}

/// The words for something that piles up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Description {
    pub(super) noun: String,
    pub(super) detail: String,
    pub(super) help: String,
}

/// The user's object and field behind a listener list.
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

/// How often each line has tied the same objects together.
#[derive(Debug, Default)]
pub(super) struct Repeats(FxHashMap<Repeat, u32>);

/// The objects are addresses, which mean the same in a later model for as long as they live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Repeat {
    kind: LeakKind,
    site: Site,
    method: Option<&'static str>,
    list: Option<usize>,
    object: Option<usize>,
}

impl Repeat {
    fn of(model: &Model, tie: &Tie<'_>) -> Self {
        let address = |node: u32| model.graph.nodes[node as usize].address;
        Self {
            kind: tie.kind,
            site: tie.site,
            method: tie.method(),
            list: tie.entry.map(|(entry, _)| address(entry.list)),
            object: tie.object.map(address),
        }
    }
}

impl Repeats {
    pub(super) fn of(model: &Model) -> Self {
        let mut counts = FxHashMap::default();
        Tie::all(model).for_each(|tie| *counts.entry(Repeat::of(model, &tie)).or_default() += 1);
        Self(counts)
    }

    /// For each line that has since added two or more ties between the same old objects, one of
    /// them and how many it added. One alone is how a program is wired up.
    pub(super) fn added<'a>(
        &self,
        model: &'a Model,
        is_new: &[bool],
        is_wanted: impl Fn(&Tie<'a>) -> bool,
    ) -> Vec<(Tie<'a>, usize)> {
        let is_old = |node: u32| !is_new[node as usize] || role::is_bookkeeping(model.role(node));
        // A handle to storage is part of a guard, and one to nothing is of no object.
        let is_of_user = |tie: &Tie<'_>| {
            tie.entry.is_some() || tie.object.is_some_and(|n| !role::is_plumbing(model.role(n)))
        };
        let mut now = FxHashMap::default();
        for tie in
            Tie::all(model).filter(|t| t.nodes().all(is_old) && is_of_user(t) && is_wanted(t))
        {
            now.entry(Repeat::of(model, &tie)).or_insert((tie, 0_u32)).1 += 1;
        }

        let mut lines = FxHashMap::default();
        for (repeat, (tie, count)) in now {
            let is_new_list = tie.entry.is_some_and(|(entry, _)| is_new[entry.list as usize]);
            let before = self.0.get(&repeat).filter(|_| !is_new_list);
            let added = count.saturating_sub(before.copied().unwrap_or(0)) as usize;
            if added >= 2 {
                let line = lines.entry((tie.kind, tie.site, repeat.method)).or_insert((tie, 0));
                // The choice of an example must not depend on the order of a hash table.
                let rank = |tie: &Tie<'_>| (tie.object, tie.entry.map(|(entry, _)| entry.list));
                *line = (std::cmp::min_by_key(line.0, tie, rank), line.1 + added);
            }
        }
        lines.into_values().collect()
    }
}
