//! Describing an update as a few changes.
//!
//! A touched row that both leaves and arrives with the same item has at most moved. Of those that
//! end between the same two untouched rows as before, a longest run that has kept its order has not
//! even done that. Without moves, one sweep pairs the removals and insertions into splices. With
//! them, the removals come first, then the moves, then the insertions.

use std::ops::Range;

use super::placement::{Placement, gaps};
use super::sequence::{Place, Row};
use crate::ListChange;

/// More moves than this are one reordering, which bounds the quadratic work of numbering them.
const MOST_MOVES: usize = 512;
/// So are several moves within this many positions each.
const DENSE: usize = 4;

/// What an update did to the rows that it touched.
#[derive(Default)]
pub(super) struct Steps {
    /// At their old positions, in order.
    pub(super) removed: Vec<Place>,
    /// At their new positions, in order.
    pub(super) added: Vec<Place>,
    /// In order of `to`.
    pub(super) moved: Vec<Move>,
}

/// Positions among the rows that are neither removed nor added.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub(super) row: Row,
    from: usize,
    to: usize,
}

impl Steps {
    /// `stays` says whether a row was shown and still has the same item.
    pub(super) fn of(placement: &Placement, stays: impl Fn(Row) -> bool) -> Self {
        let (removed, mut before) = split(&placement.leaving, &stays);
        let (added, after) = split(&placement.arriving, &stays);
        before.sort_unstable_by_key(|stayer| stayer.row);
        let (mut moved, mut in_same_gap) = (Vec::new(), Vec::new());
        for new in after {
            let old = before[before.partition_point(|stayer| stayer.row < new.row)];
            let step = Move { row: new.row, from: old.index, to: new.index };
            if old.gap == new.gap { in_same_gap.push(step) } else { moved.push(step) }
        }
        moved.extend(out_of_order(in_same_gap));
        moved.sort_unstable_by_key(|step| step.to);
        Self { removed, added, moved }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty() && self.moved.is_empty()
    }

    /// The changes, given how to get a row's old and new item.
    pub(super) fn describe<T>(
        &self,
        old: impl Fn(Row) -> T,
        new: impl Fn(Row) -> T,
    ) -> Vec<ListChange<T>> {
        let mut changes = Vec::new();
        if self.moved.is_empty() {
            splices(&self.removed, &self.added, &old, &new, &mut changes);
        } else {
            splices(&self.removed, &[], &old, &new, &mut changes);
            moves(&self.moved, &new, &mut changes);
            splices(&[], &self.added, &old, &new, &mut changes);
        }
        changes
    }
}

#[derive(Clone, Copy)]
struct Stayer {
    row: Row,
    /// Its position among the rows that are neither removed nor added.
    index: usize,
    /// The number of untouched rows before it.
    gap: usize,
}

fn split(places: &[Place], stays: impl Fn(Row) -> bool) -> (Vec<Place>, Vec<Stayer>) {
    let (mut others, mut stayers) = (Vec::new(), Vec::new());
    for (&place, gap) in places.iter().zip(gaps(places)) {
        if stays(place.row) {
            stayers.push(Stayer { row: place.row, index: place.index - others.len(), gap });
        } else {
            others.push(place);
        }
    }
    (others, stayers)
}

/// All of `steps` but a longest subsequence in which `from` increases, by patience sorting.
fn out_of_order(steps: Vec<Move>) -> impl Iterator<Item = Move> {
    let (mut tails, mut lengths) = (Vec::new(), Vec::with_capacity(steps.len()));
    for step in &steps {
        let pile = tails.partition_point(|&tail| tail < step.from);
        if pile == tails.len() {
            tails.push(step.from)
        } else {
            tails[pile] = step.from
        }
        lengths.push(pile + 1);
    }
    // Going backwards, the first step to end a subsequence of the wanted length extends the one found.
    let mut wanted = tails.len();
    steps.into_iter().zip(lengths).rev().filter_map(move |(step, length)| {
        let is_in_order = length == wanted;
        wanted -= usize::from(is_in_order);
        (!is_in_order).then_some(step)
    })
}

fn splices<T>(
    removed: &[Place],
    added: &[Place],
    old: impl Fn(Row) -> T,
    new: impl Fn(Row) -> T,
    changes: &mut Vec<ListChange<T>>,
) {
    let gap_of = |places: &[Place], at: usize| places.get(at).map(|place| place.index - at);
    let run = |places: &[Place], start: usize, gap: usize| -> Range<usize> {
        start..start + (start..).take_while(|&at| gap_of(places, at) == Some(gap)).count()
    };
    let (mut out, mut into) = (0..0, 0..0);
    while let Some(gap) = gap_of(removed, out.end).into_iter().chain(gap_of(added, into.end)).min()
    {
        (out, into) = (run(removed, out.end, gap), run(added, into.end, gap));
        changes.extend(ListChange::spliced(
            gap + into.start,
            removed[out.clone()].iter().map(|place| old(place.row)).collect(),
            added[into.clone()].iter().map(|place| new(place.row)).collect(),
        ));
    }
}

fn moves<T>(moved: &[Move], item: impl Fn(Row) -> T, changes: &mut Vec<ListChange<T>>) {
    let ends = || moved.iter().flat_map(|step| [step.from, step.to]);
    let span = ends().min().unwrap_or(0)..ends().max().unwrap_or(0) + 1;
    if moved.len() > MOST_MOVES || (moved.len() > 2 && span.len() <= moved.len() * DENSE) {
        return changes.push(reordering(moved, span));
    }
    // A row's slot is its gap among the rows that do not move, then whether it has moved yet, and
    // then its position, which orders those that agree so far.
    let old_gap = |from| from - moved.iter().filter(|other| other.from < from).count();
    let mut slots = Vec::from_iter(moved.iter().map(|step| (old_gap(step.from), false, step.from)));
    for (at, step) in moved.iter().enumerate() {
        let position = |slots: &[(usize, bool, usize)]| {
            slots[at].0 + slots.iter().filter(|&&other| other < slots[at]).count()
        };
        let from = position(&slots);
        slots[at] = (step.to - at, true, step.to);
        let to = position(&slots);
        changes.extend((from != to).then(|| ListChange::Moved { from, to, item: item(step.row) }));
    }
}

fn reordering<T>(moved: &[Move], span: Range<usize>) -> ListChange<T> {
    let mut has_moved = vec![false; span.len()];
    moved.iter().for_each(|step| has_moved[step.from - span.start] = true);
    let mut unmoved = (0..span.len()).filter(|&from| !has_moved[from]);
    let mut from = Vec::with_capacity(span.len());
    for step in moved {
        from.extend(unmoved.by_ref().take(step.to - span.start - from.len()));
        from.push(step.from - span.start);
    }
    from.extend(unmoved);
    ListChange::Reordered { index: span.start, from }
}
