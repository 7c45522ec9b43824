//! A list of 100,000 rows, filtered by a query, sorted by score and mapped to ids.

mod ours;
mod peers;

use support::counting::retained_bytes;

use crate::Workloads;
use crate::measure::{Run, steady};

pub const ALL: Workloads = &[
    ("list_first", |run| compare(run, Work::First)),
    ("list_bytes", |run| compare(run, Work::Bytes)),
    ("list_edit", |run| compare(run, Work::Edit)),
    ("list_push", |run| compare(run, Work::Push)),
    ("list_front", |run| compare(run, Work::Front)),
    ("list_remove", |run| compare(run, Work::Remove)),
    ("list_query", |run| compare(run, Work::Query)),
    ("list_resort", |run| compare(run, Work::Resort)),
];

/// `First`, `Bytes`, `Query` and `Resort` are for each row, and the others for each change.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    First,
    Bytes,
    Edit,
    /// Adds a row at the end, and removes it.
    Push,
    /// Adds a row at the front, and removes it.
    Front,
    /// Removes a row anywhere, and adds one at the end.
    Remove,
    /// Types a character that two rows in five have, and deletes it.
    Query,
    Resort,
}

#[derive(Clone, Copy)]
enum Change {
    Score(usize, u32),
    Insert(usize, u32),
    Remove(usize),
    Query(&'static str),
    /// Sorts by the scores xor this.
    Order(u32),
}

trait List {
    /// Rows with the ids below `count`, and no view.
    fn new(count: u32) -> Self;
    /// Makes a new view in place of the old one, and reads it.
    fn show(&mut self);
    /// Makes a change and brings the view up to date.
    fn apply(&mut self, change: Change);
    fn shown(&self) -> Vec<u32>;
    /// The id and the score of each row of the list.
    fn rows(&self) -> Vec<(u32, u32)>;
    fn collect(&self) {}
}

fn title(id: u32) -> String {
    format!("message {id}")
}

/// No two numbers give the same score.
pub fn score(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b1).rotate_left(15).wrapping_mul(0x85eb_ca6b)
}

fn compare(run: &Run, work: Work) {
    let count = 100_000 * run.scale;
    run.figure("ephemeron", || measure::<ours::Live>(work, count));
    run.figure("vec", || measure::<peers::Scratch>(work, count));
    run.figure("futures_signals", || measure::<peers::Signals>(work, count));
}

fn measure<L: List>(work: Work, count: usize) -> f64 {
    let (mut list, mut random) = (L::new(count as u32), fastrand::Rng::with_seed(1));
    list.collect();
    let bytes = retained_bytes(|| {
        list.show();
        list.collect();
    });
    let mut mask = 0;
    let mut step = |step: u64| {
        let (anywhere, id) = (random.usize(..count), (count as u64 + step) as u32);
        let changes: &[Change] = match work {
            Work::First | Work::Bytes => return list.show(),
            Work::Edit => &[Change::Score(anywhere, score(id))],
            Work::Push => &[Change::Insert(count, id), Change::Remove(count)],
            Work::Front => &[Change::Insert(0, id), Change::Remove(0)],
            Work::Remove => &[Change::Remove(anywhere), Change::Insert(count - 1, id)],
            Work::Query => &[Change::Query("7"), Change::Query("")],
            Work::Resort => {
                mask = score(id);
                &[Change::Order(mask)]
            }
        };
        changes.iter().for_each(|&change| list.apply(change));
    };
    let figure = match work {
        Work::Bytes => bytes / count as f64,
        Work::First | Work::Resort => steady(count, &mut step).0,
        Work::Query => steady(2 * count, &mut step).0,
        Work::Edit => steady(1, &mut step).0,
        Work::Push | Work::Front | Work::Remove => steady(2, &mut step).0,
    };
    let query = if work == Work::Query { "7" } else { "" };
    list.apply(Change::Query(query));
    let mut rows = list.rows();
    assert_eq!(rows.len(), count);
    rows.retain(|&(id, _)| query.is_empty() || title(id).contains(query));
    rows.sort_by_key(|&(_, score)| score ^ mask);
    assert!(rows.iter().map(|&(id, _)| id).eq(list.shown()));
    figure
}
