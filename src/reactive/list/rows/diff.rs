//! Describing the difference between two orders as a few changes.
//!
//! Only the rows that were touched are looked at. One that has the same item in both orders is a
//! *survivor*. Of the survivors that end between the same two untouched rows as before, a longest run
//! that has kept its order has not moved. Without moves, one sweep pairs the removals and insertions
//! into splices. With them, the removals come first, then the moves, then the insertions.

use std::ops::Range;

use super::{Place, Row, Table, select};
use crate::reactive::list::observable::ListChange;

/// More moves than this are one reordering, which bounds the quadratic work of numbering them.
const MOST_MOVES: usize = 512;
/// So are several moves within this many positions each.
const DENSE: usize = 4;

pub(crate) struct Diff {
    /// At their old positions, in order.
    pub removed: Vec<Place>,
    /// At their new positions, in order.
    pub added: Vec<Place>,
    moves: Moves,
}

enum Moves {
    /// The row, and the positions that it goes from and to, once the earlier moves have been made.
    Each(Vec<(Row, usize, usize)>),
    Reordering {
        index: usize,
        from: Vec<usize>,
    },
}

#[derive(Clone, Copy)]
struct Survivor {
    row: Row,
    /// Its position among the rows that are neither removed nor added.
    index: u32,
    /// The number of untouched rows before it.
    gap: u32,
}

/// Positions among the rows that are neither removed nor added.
#[derive(Clone, Copy)]
struct Shift {
    row: Row,
    from: u32,
    to: u32,
    is_in_same_gap: bool,
}

impl Diff {
    /// `old` and `new` are the places of the touched rows, in order of position.
    pub fn new(
        old: impl IntoIterator<Item = Place>,
        new: impl IntoIterator<Item = Place>,
        survives: impl Fn(Row) -> bool,
    ) -> Self {
        let ((removed, before), (added, after)) = (split(old, &survives), split(new, &survives));
        Self { removed, added, moves: Moves::of(&shifts(before, &after)) }
    }

    /// Compares two whole orders. Unless `may_have_moved`, the survivors are known to be in order.
    pub fn whole(
        old: &[Row],
        new: &[Row],
        survives: impl Fn(Row) -> bool,
        may_have_moved: bool,
    ) -> Self {
        let others = |rows: &[Row]| {
            let places =
                rows.iter().zip(0..rows.len() as u32).map(|(&row, index)| Place { index, row });
            select(places, |place| !survives(place.row))
        };
        let survivors = |rows: &[Row]| select(rows.iter().copied(), &survives);
        let moves = if may_have_moved {
            Moves::between(&survivors(old), &survivors(new))
        } else {
            Moves::Each(Vec::new())
        };
        Self { removed: others(old), added: others(new), moves }
    }

    /// The changes, given how to get a row's old and new item.
    pub fn describe<T>(
        self,
        mut old: impl FnMut(Row) -> T,
        mut new: impl FnMut(Row) -> T,
    ) -> Vec<ListChange<T>> {
        let mut changes = Vec::new();
        if matches!(&self.moves, Moves::Each(moves) if moves.is_empty()) {
            splices(&self.removed, &self.added, &mut old, &mut new, &mut changes);
            return changes;
        }
        splices(&self.removed, &[], &mut old, &mut new, &mut changes);
        match self.moves {
            Moves::Each(moves) => {
                changes.extend(moves.into_iter().map(|(row, from, to)| ListChange::Moved {
                    from,
                    to,
                    item: new(row),
                }))
            }
            Moves::Reordering { index, from } => {
                changes.push(ListChange::Reordered { index, from })
            }
        }
        splices(&[], &self.added, &mut old, &mut new, &mut changes);
        changes
    }
}

fn split(
    places: impl IntoIterator<Item = Place>,
    survives: impl Fn(Row) -> bool,
) -> (Vec<Place>, Vec<Survivor>) {
    let (mut others, mut survivors) = (Vec::new(), Vec::new());
    places.into_iter().for_each(|place| {
        if survives(place.row) {
            let index = place.index - others.len() as u32;
            survivors.push(Survivor { row: place.row, index, gap: index - survivors.len() as u32 });
        } else {
            others.push(place);
        }
    });
    (others, survivors)
}

/// Pairs each survivor's two positions, in order of the new one.
fn shifts(mut before: Vec<Survivor>, after: &[Survivor]) -> Vec<Shift> {
    let shift = |old: Survivor, new: &Survivor| Shift {
        row: new.row,
        from: old.index,
        to: new.index,
        is_in_same_gap: old.gap == new.gap,
    };
    before.sort_unstable_by_key(|old| old.row);
    let old = |row| before[before.partition_point(|old| old.row < row)];
    after.iter().map(|new| shift(old(new.row), new)).collect()
}

impl Moves {
    fn of(shifts: &[Shift]) -> Self {
        Self::each(fewest_moves(shifts.iter().copied())).unwrap_or_else(|| reordering(shifts))
    }

    /// From one order of some rows to another.
    fn between(old: &[Row], new: &[Row]) -> Self {
        let differs = |(old, new): (&Row, &Row)| old != new;
        let index = old.iter().zip(new).position(differs).unwrap_or(0);
        let span = index..old.iter().zip(new).rposition(differs).map_or(0, |last| last + 1);
        let mut ranks = Table::with_len(old.iter().max().map_or(0, |&last| last as usize + 1));
        span.clone().for_each(|at| ranks.set(old[at], at as u32));
        let shifts = span.map(|to| Shift {
            row: new[to],
            from: ranks.get(new[to]),
            to: to as u32,
            is_in_same_gap: true,
        });
        Self::each(fewest_moves(shifts.clone())).unwrap_or_else(|| Self::Reordering {
            index,
            from: shifts.map(|it| it.from as usize - index).collect(),
        })
    }

    /// The moves one by one, unless a reordering says them better.
    fn each(moved: Option<Vec<Shift>>) -> Option<Self> {
        let is_sparse =
            |moved: &Vec<Shift>| moved.len() <= 2 || span(moved).len() > moved.len() * DENSE;
        moved.filter(is_sparse).map(|moved| Self::Each(one_by_one(&moved)))
    }
}

/// All of `shifts` but a longest run that has kept its order, unless that leaves too many.
fn fewest_moves(
    shifts: impl DoubleEndedIterator<Item = Shift> + ExactSizeIterator + Clone,
) -> Option<Vec<Shift>> {
    // `tails[n]` is the least old position at which a run of `n + 1` ends.
    let (mut tails, mut lengths) = (Vec::new(), Vec::new());
    for shift in shifts.clone() {
        let mut length = 0;
        if shift.is_in_same_gap {
            if tails.last().is_none_or(|&last| last < shift.from) {
                tails.push(shift.from);
                length = tails.len();
            } else {
                length = tails.partition_point(|&tail| tail < shift.from) + 1;
                tails[length - 1] = shift.from;
            }
        }
        lengths.push(length);
        if lengths.len() - tails.len() > MOST_MOVES {
            return None;
        }
    }
    // Going backwards, the first shift to end a run of the wanted length extends the run found.
    let (mut wanted, mut moved) = (tails.len(), Vec::new());
    for (shift, length) in shifts.zip(lengths).rev() {
        if length == wanted && wanted > 0 { wanted -= 1 } else { moved.push(shift) }
    }
    moved.reverse();
    Some(moved)
}

/// The positions outside which none of `shifts` changes anything.
fn span(shifts: &[Shift]) -> Range<usize> {
    let moving = shifts.iter().filter(|shift| shift.from != shift.to);
    let (start, end) = moving.fold((u32::MAX, 0), |(start, end), shift| {
        (start.min(shift.from).min(shift.to), end.max(shift.from + 1).max(shift.to + 1))
    });
    start.min(end) as usize..end as usize
}

fn one_by_one(moved: &[Shift]) -> Vec<(Row, usize, usize)> {
    // A row's slot is its gap among the rows that do not move, then whether it has moved yet, and
    // then its position, which orders those that agree so far.
    let old_gap = |from| from as usize - moved.iter().filter(|other| other.from < from).count();
    let mut slots = Vec::from_iter(moved.iter().map(|it| (old_gap(it.from), false, it.from)));
    let mut moves = Vec::new();
    for (at, shift) in moved.iter().enumerate() {
        let position = |slots: &[(usize, bool, u32)]| {
            slots[at].0 + slots.iter().filter(|&&other| other < slots[at]).count()
        };
        let from = position(&slots);
        slots[at] = (shift.to as usize - at, true, shift.to);
        let to = position(&slots);
        moves.extend((from != to).then_some((shift.row, from, to)));
    }
    moves
}

fn reordering(shifts: &[Shift]) -> Moves {
    let span = span(shifts);
    if span.is_empty() {
        return Moves::Each(Vec::new());
    }
    let shifts = || shifts.iter().filter(|shift| span.contains(&(shift.to as usize)));
    let mut is_touched = vec![false; span.len()];
    shifts().for_each(|shift| is_touched[shift.from as usize - span.start] = true);
    let mut untouched = (0..span.len()).filter(|&from| !is_touched[from]);
    let mut from = Vec::with_capacity(span.len());
    for shift in shifts() {
        while from.len() < shift.to as usize - span.start {
            from.push(untouched.next().expect("an untouched row fills each other position"));
        }
        from.push(shift.from as usize - span.start);
    }
    from.extend(untouched);
    Moves::Reordering { index: span.start, from }
}

fn splices<T>(
    removed: &[Place],
    added: &[Place],
    mut old: impl FnMut(Row) -> T,
    mut new: impl FnMut(Row) -> T,
    changes: &mut Vec<ListChange<T>>,
) {
    let gap_of = |places: &[Place], at: usize| places.get(at).map(|it| it.index as usize - at);
    let run = |places: &[Place], start: usize, gap: usize| {
        start..start + (start..).take_while(|&at| gap_of(places, at) == Some(gap)).count()
    };
    let (mut out, mut into) = (0..0, 0..0);
    while let Some(gap) = gap_of(removed, out.end).into_iter().chain(gap_of(added, into.end)).min()
    {
        (out, into) = (run(removed, out.end, gap), run(added, into.end, gap));
        let index = gap + into.start;
        changes.push(match (&removed[out.clone()], &added[into.clone()]) {
            ([gone], []) => ListChange::Removed { index, item: old(gone.row) },
            ([], [come]) => ListChange::Added { index, item: new(come.row) },
            ([gone], [come]) => {
                ListChange::Replaced { index, old: old(gone.row), new: new(come.row) }
            }
            (gone, come) => ListChange::Spliced {
                index,
                removed: gone.iter().map(|place| old(place.row)).collect(),
                added: come.iter().map(|place| new(place.row)).collect(),
            },
        });
    }
}
