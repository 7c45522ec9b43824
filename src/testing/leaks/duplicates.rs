//! Subscriptions and handles that one line makes again and again for the same objects.

use ephemeron_gc::internal::Site;
use rustc_hash::FxHashMap;

use crate::testing::graph::registrations::Registration;
use crate::testing::graph::{LeakKind, Model, role};

/// How often each line has made a subscription or handle for the same objects.
#[derive(Debug, Default)]
pub(crate) struct Duplicates(FxHashMap<Duplicate, u32>);

/// The objects are addresses, which mean the same in a later model for as long as they live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Duplicate {
    kind: LeakKind,
    site: Site,
    method: Option<&'static str>,
    list: Option<usize>,
    object: Option<usize>,
}

impl Duplicate {
    #[cfg_attr(not(debug_assertions), inline)]
    fn of(model: &Model, registration: &Registration<'_>) -> Self {
        let address = |node: u32| model.graph.nodes[node as usize].address;
        Self {
            kind: registration.kind,
            site: registration.site,
            method: registration.method(),
            list: registration.entry.map(|(entry, _)| address(entry.list)),
            object: registration.object.map(address),
        }
    }
}

impl Duplicates {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(crate) fn of(model: &Model) -> Self {
        let mut counts = FxHashMap::default();
        Registration::all(model).for_each(|registration| {
            *counts.entry(Duplicate::of(model, &registration)).or_default() += 1
        });
        Self(counts)
    }

    /// Finds each line that has since added two or more registrations for the same old objects, and
    /// returns one of them with their number. A single one is ordinary wiring.
    pub(crate) fn added<'a>(
        &self,
        model: &'a Model,
        is_new: &[bool],
        is_wanted: impl Fn(&Registration<'a>) -> bool,
    ) -> Vec<(Registration<'a>, usize)> {
        let is_old = |node: u32| !is_new[node as usize] || role::is_bookkeeping(model.role(node));
        // A handle to storage is part of a guard, and a cleared handle has no object to pile up on.
        let is_of_user = |registration: &Registration<'_>| {
            registration.entry.is_some()
                || registration.object.is_some_and(|n| !role::is_foldable(model.role(n)))
        };
        let mut now = FxHashMap::default();
        for registration in Registration::all(model)
            .filter(|t| t.nodes().all(is_old) && is_of_user(t) && is_wanted(t))
        {
            now.entry(Duplicate::of(model, &registration)).or_insert((registration, 0_u32)).1 += 1;
        }

        let mut lines = FxHashMap::default();
        for (repeat, (registration, count)) in now {
            let is_new_list =
                registration.entry.is_some_and(|(entry, _)| is_new[entry.list as usize]);
            let before = self.0.get(&repeat).filter(|_| !is_new_list);
            let added = count.saturating_sub(before.copied().unwrap_or(0)) as usize;
            if added >= 2 {
                let line = lines
                    .entry((registration.kind, registration.site, repeat.method))
                    .or_insert((registration, 0));
                // The choice of an example must not depend on the order of a hash table.
                let rank = |registration: &Registration<'_>| {
                    (registration.object, registration.entry.map(|(entry, _)| entry.list))
                };
                *line = (std::cmp::min_by_key(line.0, registration, rank), line.1 + added);
            }
        }
        lines.into_values().collect()
    }
}
