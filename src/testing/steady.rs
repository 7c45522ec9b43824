//! Repeating an action to see what keeps growing.
//!
//! The action runs once, which fills what is filled on first use, and then in five rounds. Each
//! round is as long as all before it, and the heap's [piles](super::piles) are counted after each.
//!
//! - A round in which nothing grew ends the check, which passes.
//! - A pile *keeps growing* if each of the last three rounds left it larger than ever, and the last
//!   added at least one and a half times as much as the one before.
//!
//! A leak adds twice as much, since the round is twice as long. A cache that has filled adds
//! nothing, a counter's text adds a digit now and then, and a size that only wanders seldom sets
//! three records in a row.

use std::sync::{Arc, Mutex};

use ephemeron_gc::internal::graph::{self, Census, Probe, Unit};
use ephemeron_weak::internal::{Observer, observe};
use rustc_hash::{FxHashMap, FxHashSet};

use super::allowed::Allowed;
use super::causes::{Cause, Site};
use super::error::unavailable;
use super::growth::{Growth, GrowthReport};
use super::leaks::MOST_TYPES;
use super::model::Model;
use super::piles::{Count, Example, Names, Part, Pile, Sizes};
use super::role::Role;
use super::ties::Description;
use super::{LeakKind, LifetimeError, RetentionPath, lock, names};
use crate::{HeapRef, Mode};

const ROUNDS: u32 = 5;

/// The fewest repeats that give each round one.
pub(super) const FEWEST_REPEATS: usize = 1 << (ROUNDS - 1);

/// The line that added each entry, by the addresses of the table's storage and of the key.
type EntrySites = FxHashMap<(usize, usize), Site>;

#[derive(Default)]
struct EntryLog(Mutex<EntrySites>);

impl<M: Mode> Observer<M> for EntryLog {
    fn entry_added(&self, table: usize, key: usize, site: Site) {
        lock(&self.0).insert((table, key), site);
    }
}

pub(super) fn check<M: Mode>(
    heap: &HeapRef<M>,
    allowed: &Allowed,
    repeats: usize,
    action: &mut dyn FnMut(),
) -> Result<(), LifetimeError> {
    // A check that cannot be made should not have run the action.
    graph::collect_all(heap).map_err(unavailable)?;
    action();
    graph::collect_all(heap).map_err(unavailable)?;
    let (census, _) = Census::take(heap).map_err(unavailable)?;

    let entries = Arc::new(EntryLog::default());
    let _attached = observe(heap, Probe::Subscriptions, entries.clone());

    let (mut names, mut history, mut done) = (Names::default(), History::default(), 0);
    for round in 0..=ROUNDS {
        let goal = if round == 0 { 0 } else { repeats >> (ROUNDS - round) };
        let length = goal - std::mem::replace(&mut done, goal);
        (0..length).for_each(|_| action());

        let posts = crate::threads::queued_posts(heap);
        graph::collect_all(heap).map_err(unavailable)?;
        let (graph, is_new) = census.capture_with_usage().map_err(unavailable)?;
        let model = Model::since_checkpoint(graph, &is_new, allowed);
        let count = Count::new(&model, &is_new, &posts, allowed, &mut names);
        history.0.push(count.sizes());
        if round > 0 && !history.has_just_grown() {
            break;
        }
        if round == ROUNDS {
            let entry_sites = &lock(&entries.0);
            let found = Verdict { count, history, allowed, entry_sites, length }.growth();
            return GrowthReport::new(found, repeats)
                .map_or(Ok(()), |report| Err(LifetimeError::Growing(report)));
        }
    }
    Ok(())
}

/// The sizes before the first round and after each.
#[derive(Default)]
struct History(Vec<Sizes>);

impl History {
    fn has_just_grown(&self) -> bool {
        let [.., before, now] = &self.0[..] else { return false };
        now.totals.iter().any(|(pile, size)| size > before.totals.get(pile).unwrap_or(&0))
    }

    fn of_pile(&self, pile: Pile) -> Series {
        Series(self.0.iter().map(|sizes| sizes.totals.get(&pile).copied().unwrap_or(0)).collect())
    }

    fn of_part(&self, part: Part) -> Series {
        Series(self.0.iter().map(|sizes| sizes.parts.get(&part).copied().unwrap_or(0)).collect())
    }
}

#[derive(Clone)]
struct Series(Vec<u64>);

impl Series {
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

struct Verdict<'a> {
    count: Count<'a>,
    history: History,
    allowed: &'a Allowed,
    entry_sites: &'a EntrySites,
    /// The repeats in the last round.
    length: usize,
}

impl Verdict<'_> {
    fn growth(&self) -> Vec<Growth> {
        let mut growing = FxHashMap::<Pile, Vec<Part>>::default();
        for &part in self.count.parts.keys() {
            if self.history.of_pile(part.0).keeps_growing() {
                growing.entry(part.0).or_default().push(part);
            }
        }

        // Objects come first, since they account for much of the rest.
        let mut gains = FxHashMap::<u32, u64>::default();
        for (_, parts) in growing.iter().filter(|(pile, _)| matches!(pile, Pile::Objects(..))) {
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
        for (&pile, parts) in &growing {
            let is_accounted_for = match pile {
                Pile::Objects(..) | Pile::Contents(_) => true,
                Pile::Ties(_, site) => lines.contains(site),
                Pile::Owned(place, _) => growing.contains_key(&Pile::Contents(place)),
                Pile::TableEntries(_) | Pile::Posts(_) => false,
            };
            let (explained, rest): (Vec<Part>, Vec<Part>) =
                parts.iter().partition(|part| part.1.is_some_and(|it| gains.contains_key(&it)));
            let mut series = self.history.of_pile(pile);
            explained.iter().for_each(|&part| series.take_away(&self.history.of_part(part)));
            let largest =
                rest.iter().max_by_key(|&&it| (self.history.of_part(it).last_gain(), it.1));
            if let Some(part) = largest.filter(|_| !is_accounted_for && series.keeps_growing()) {
                let example = self.count.parts[part].1;
                let is_guard =
                    matches!(example, Example::Tie(tie) if tie.is_guard(self.count.model));
                let list = if is_guard { &mut guards } else { &mut found };
                list.extend(self.others(pile, example, series.last_gain()));
            }
        }
        // Guards pile up with what they guard, which says more.
        if found.is_empty() { guards } else { found }
    }

    /// A handler that has state is an object too. If it holds no other, what grows is the subscription.
    fn handlers(&self, cause: &Cause, number: u32) -> Option<Growth> {
        if self.count.model.role(cause.example?) != Role::Closure || cause.tally.dependants > 0 {
            return None;
        }
        let pile = Pile::Ties(LeakKind::Subscriptions, cause.signature.subscribing_line()?);
        // A strong subscription counts under the cause, since its owner is the handler itself.
        let mut parts = [(pile, Some(number)), (pile, None)].into_iter();
        let part = parts.find(|&part| self.history.of_part(part).keeps_growing())?;
        self.others(pile, self.count.parts[&part].1, self.history.of_part(part).last_gain())
    }

    fn objects(&self, cause: &Cause, gain: u64) -> Option<Growth> {
        let path = RetentionPath::blaming_last_step(self.count.model, cause.example?);
        let held = cause.dependant_names(self.count.model);
        let held: Vec<_> = held.iter().take(MOST_TYPES).map(|(name, _)| name.as_str()).collect();
        let with = if held.is_empty() { "" } else { ", with " };
        let detail = format!("{}{with}{}", path.target().type_name(), held.join(", "));
        let words = Description { noun: "object".into(), detail, help: path.help().into() };
        Some(Growth::new(LeakKind::Objects, words, path.location(), Some(path), gain, self.length))
    }

    fn others(&self, pile: Pile, example: Example<'_>, gain: u64) -> Option<Growth> {
        let model = self.count.model;
        let words = |noun: &str, detail, help| Description { noun: noun.into(), detail, help };
        let (kind, words, site, node) = match (pile, example) {
            (_, Example::Tie(tie)) => {
                (tie.kind, tie.describe(model), Some(tie.site), tie.subject(model))
            }
            (Pile::Posts(site), _) => {
                let detail = format!("made at {}", names::line(site));
                let help = "call `drain` on the dispatcher, or make it `bounded`".into();
                (LeakKind::Posts, words("queued post", detail, help), Some(site), None)
            }
            (Pile::TableEntries((_, field)), Example::Table(holder, table)) => {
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
            (Pile::Owned((_, field), unit), Example::Node(node)) => {
                let node = self.largest_like(node, field);
                let place = names::place(model.name(node), field);
                let help = format!("clear {place}, or put a bound on it");
                let noun = if unit == Unit::Byte { "byte" } else { "element" };
                (LeakKind::Bytes, words(noun, format!("in {place}"), help), None, Some(node))
            }
            _ => return None,
        };
        let path = node.map(|node| RetentionPath::showing(model, node, words.help.clone()));
        let site = site.or_else(|| path.as_ref()?.location());
        Some(Growth::new(kind, words, site, path, gain, self.length))
    }

    /// The line that added most of the entries in tables of the same type as `table`.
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
