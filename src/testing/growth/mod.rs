//! Repeating an action to see what keeps growing.
//!
//! The action runs once, which fills what is filled on first use, and then in five rounds. Each round
//! is as long as all before it, and every quantity in the heap is [counted](count) after each.
//!
//! - A round in which nothing grew ends the check, which passes.
//! - A quantity *keeps growing* if each of the last three rounds left it larger than ever, and the last
//!   added at least one and a half times as much as the one before.
//!
//! A leak adds twice as much, since the round is twice as long. A cache that has filled adds
//! nothing, a counter's text adds a digit now and then, and a size that only wanders seldom sets
//! three records in a row.

mod count;
mod verdict;

use std::sync::{Arc, Mutex};

use ephemeron_gc::internal::Site;
use ephemeron_gc::internal::graph::{self, Census, Probe};
use ephemeron_weak::internal::{Observer, observe};

use super::error::{LifetimeError, unavailable};
use super::graph::Model;
use super::graph::allowed::Allowed;
use super::graph::replaced::Replaceable;
use super::lock;
use super::report::LeakReport;
use crate::{HeapRef, Mode};
use count::{Count, Names};
use verdict::{EntrySites, History, Verdict};

const ROUNDS: u32 = 5;

/// The fewest repeats that give each round one.
pub(crate) const FEWEST_REPEATS: usize = 1 << (ROUNDS - 1);

#[derive(Default)]
struct EntryLog(Mutex<EntrySites>);

impl<M: Mode> Observer<M> for EntryLog {
    fn entry_added(&self, table: usize, key: usize, site: Site) {
        lock(&self.0).insert((table, key), site);
    }
}

pub(crate) fn check<M: Mode>(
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
        let model = Model::since_checkpoint(graph, &is_new, allowed, &Replaceable::default());
        let count = Count::new(&model, &is_new, &posts, allowed, &mut names);
        history.0.push(count.sizes());
        if round > 0 && !history.has_just_grown() {
            break;
        }
        if round == ROUNDS {
            let entry_sites = &lock(&entries.0);
            let found = Verdict { count, history, allowed, entry_sites, length }.growth();
            if found.is_empty() {
                break;
            }
            return Err(LifetimeError::Growing(LeakReport::growing(found, repeats)));
        }
    }
    Ok(())
}
