//! Deciding which quantities keep growing, and which of those only follow from another.

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::Unit;
use rustc_hash::{FxHashMap, FxHashSet};

use super::count::{Count, Example, Part, Quantity, Sizes};
use crate::testing::graph::allowed::Allowed;
use crate::testing::graph::causes::Group;
use crate::testing::graph::role::Role;
use crate::testing::graph::{Description, LeakKind, names};
use crate::testing::report::LeakCause;

/// The line that added each entry, by the addresses of the table's storage and of the key.
pub(super) type EntrySites = FxHashMap<(usize, usize), Site>;

/// The sizes before the first round and after each.
#[derive(Default)]
pub(super) struct History(pub(super) Vec<Sizes>);

impl History {
    pub(super) fn has_just_grown(&self) -> bool {
        let [.., before, now] = &self.0[..] else { return false };
        now.totals.iter().any(|(quantity, size)| size > before.totals.get(quantity).unwrap_or(&0))
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn of_quantity(&self, quantity: Quantity) -> Series {
        Series(
            self.0.iter().map(|sizes| sizes.totals.get(&quantity).copied().unwrap_or(0)).collect(),
        )
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn of_part(&self, part: Part) -> Series {
        Series(self.0.iter().map(|sizes| sizes.parts.get(&part).copied().unwrap_or(0)).collect())
    }
}

/// One quantity's size before the first round and after each.
struct Series(Vec<u64>);

impl Series {
    #[cfg_attr(not(debug_assertions), inline)]
    fn keeps_growing(&self) -> bool {
        let [earlier @ .., third, second, last] = &self.0[..] else { return false };
        earlier.iter().all(|size| size < third)
            && third < second
            && second < last
            && 2 * u128::from(last - second) >= 3 * u128::from(second - third)
    }

    fn last_gain(&self) -> u64 {
        if let [.., before, last] = self.0[..] { last.saturating_sub(before) } else { 0 }
    }

    fn take_away(&mut self, part: &Self) {
        std::iter::zip(&mut self.0, &part.0)
            .for_each(|(all, part)| *all = all.saturating_sub(*part));
    }
}

/// What is known after the last round.
pub(super) struct Verdict<'a> {
    pub(super) count: Count<'a>,
    pub(super) history: History,
    pub(super) allowed: &'a Allowed,
    pub(super) entry_sites: &'a EntrySites,
    /// The repeats in the last round.
    pub(super) length: usize,
}

impl Verdict<'_> {
    /// The causes of all that keeps growing.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(super) fn growth(&self) -> Vec<LeakCause> {
        let mut growing = FxHashMap::<Quantity, Vec<Part>>::default();
        for &part in self.count.parts.keys() {
            if self.history.of_quantity(part.0).keeps_growing() {
                growing.entry(part.0).or_default().push(part);
            }
        }

        // Objects come first, since they account for much of the rest.
        let mut gains = FxHashMap::<u32, u64>::default();
        for (_, parts) in
            growing.iter().filter(|(quantity, _)| matches!(quantity, Quantity::Objects(..)))
        {
            let parts = parts.iter().filter(|part| part.1.is_some());
            let mut guilty: Vec<_> =
                parts.clone().filter(|&&part| self.history.of_part(part).keeps_growing()).collect();
            if guilty.is_empty() {
                guilty.extend(parts.max_by_key(|&&part| self.history.of_part(part).last_gain()));
            }
            for &part in guilty {
                let gain = self.history.of_part(part).last_gain();
                part.1.into_iter().for_each(|cause| *gains.entry(cause).or_default() += gain);
            }
        }
        let causes = std::iter::zip(&self.count.cause_numbers, &self.count.causes.list);
        let causes: Vec<_> = causes.filter(|(number, _)| gains.contains_key(number)).collect();
        let mut found: Vec<_> = (causes.iter())
            .filter_map(|(number, cause)| {
                self.handlers(cause, **number).or_else(|| self.objects(cause, gains[number]))
            })
            .collect();

        let lines: FxHashSet<_> =
            causes.iter().flat_map(|(_, cause)| cause.signature.lines()).collect();
        let mut guards = Vec::new();
        for (&quantity, parts) in &growing {
            let is_accounted_for = match quantity {
                Quantity::Objects(..) | Quantity::Contents(_) => true,
                Quantity::Registrations(_, site) => lines.contains(site),
                Quantity::Owned(place, _) => growing.contains_key(&Quantity::Contents(place)),
                Quantity::TableEntries(_) | Quantity::Posts(_) => false,
            };
            let (explained, rest): (Vec<Part>, Vec<Part>) =
                parts.iter().partition(|part| part.1.is_some_and(|it| gains.contains_key(&it)));
            let mut series = self.history.of_quantity(quantity);
            explained.iter().for_each(|&part| series.take_away(&self.history.of_part(part)));
            let largest =
                rest.iter().max_by_key(|&&it| (self.history.of_part(it).last_gain(), it.1));
            if let Some(part) = largest.filter(|_| !is_accounted_for && series.keeps_growing()) {
                let example = self.count.parts[part].1;
                let is_guard = matches!(example, Example::Registration(registration) if registration.is_guard(self.count.model));
                let list = if is_guard { &mut guards } else { &mut found };
                list.extend(self.others(quantity, example, series.last_gain()));
            }
        }
        // Guards pile up along with their subscriptions, and those make the better report.
        if found.is_empty() { guards } else { found }
    }

    /// A handler that has state is an object too. If it holds no other, what grows is the subscription.
    #[cfg_attr(not(debug_assertions), inline)]
    fn handlers(&self, cause: &Group, number: u32) -> Option<LeakCause> {
        if self.count.model.role(cause.example?) != Role::Closure || cause.tally.dependants > 0 {
            return None;
        }
        let quantity =
            Quantity::Registrations(LeakKind::Subscriptions, cause.signature.subscribing_line()?);
        // A strong subscription counts under the cause, since its owner is the handler itself.
        let mut parts = [(quantity, Some(number)), (quantity, None)].into_iter();
        let part = parts.find(|&part| self.history.of_part(part).keeps_growing())?;
        self.others(quantity, self.count.parts[&part].1, self.history.of_part(part).last_gain())
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn objects(&self, cause: &Group, gain: u64) -> Option<LeakCause> {
        Some(LeakCause::of_objects(self.count.model, cause)?.growing(gain, self.length))
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn others(&self, quantity: Quantity, example: Example<'_>, gain: u64) -> Option<LeakCause> {
        let model = self.count.model;
        let words = |noun, detail, help| Description { noun, detail, help };
        let (kind, words, site, node) = match (quantity, example) {
            (_, Example::Registration(registration)) => (
                registration.kind,
                registration.describe(model),
                Some(registration.site),
                registration.subject(model),
            ),
            (Quantity::Posts(site), _) => {
                let detail = format!("made at {}", names::line(site));
                let help = "call `drain` on the dispatcher, or make it `bounded`".into();
                (LeakKind::Posts, words("queued post", detail, help), Some(site), None)
            }
            (Quantity::TableEntries((_, field)), Example::Table(holder, table)) => {
                let site = self.line_that_fills(table);
                if site.is_some_and(|site| self.allowed.has_line(site)) {
                    return None;
                }
                let place = names::place(model.name(holder), field);
                let added = site.map(|site| format!(", added at {}", names::line(site)));
                let detail = format!("in {place}{}", added.unwrap_or_default());
                let help = format!("remove entries from {place}: each lasts as long as its key");
                (LeakKind::TableEntries, words("table entry", detail, help), site, Some(holder))
            }
            (Quantity::Owned((_, field), unit), Example::Node(node)) => {
                let node = self.largest_like(node, field);
                let place = names::place(model.name(node), field);
                let help = format!("clear {place}, or put a bound on it");
                let noun = if unit == Unit::Byte { "byte" } else { "element" };
                (LeakKind::Bytes, words(noun, format!("in {place}"), help), None, Some(node))
            }
            _ => return None,
        };
        Some(
            LeakCause::of_others(model, kind, words, site, node, gain as usize)
                .growing(gain, self.length),
        )
    }

    /// The line that added most of the entries in tables of the same type as `table`.
    #[cfg_attr(not(debug_assertions), inline)]
    fn line_that_fills(&self, table: u32) -> Option<Site> {
        let (model, graph) = (self.count.model, &self.count.model.graph);
        let place = |table| {
            let (holder, path) = model.reached_holder(table)?;
            Some((model.type_index(holder), path.first()))
        };
        let address = |node: u32| graph.nodes[node as usize].address;
        let is_alike = |&it: &u32| {
            model.type_index(it) == model.type_index(table) && place(it) == place(table)
        };
        let mut lines = FxHashMap::<Site, usize>::default();
        for table in (0..graph.nodes.len() as u32).filter(is_alike) {
            for edge in graph.edges_of(table) {
                let entry = (address(table), address(graph.edges[edge as usize].to));
                self.entry_sites
                    .get(&entry)
                    .into_iter()
                    .for_each(|&it| *lines.entry(it).or_default() += 1);
            }
        }
        lines.into_iter().max_by_key(|&(site, count)| (count, site)).map(|(site, _)| site)
    }

    /// Of the objects of the same type as `node`, the one that has most in `field`.
    #[cfg_attr(not(debug_assertions), inline)]
    fn largest_like(&self, node: u32, field: &str) -> u32 {
        let model = self.count.model;
        let alike = model.graph.usage.iter().filter(|usage| {
            model.type_index(usage.node) == model.type_index(node)
                && usage.field == field
                && model.is_reached(usage.node)
                && !model.is_excused(usage.node)
        });
        alike.max_by_key(|usage| usage.amount).map_or(node, |usage| usage.node)
    }
}
