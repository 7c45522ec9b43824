//! Telling GTK of any number of changes in a few signals, without losing a row that it holds.
//!
//! Each `items-changed` makes a list widget bind all its rows again, so a signal for each change is too
//! slow. One signal for all of them makes it fetch every new row, in search of those that it held. But
//! only held rows have an identity to keep, and they are few. So a large update is told like this:
//!
//! 1. The changed run is replaced by its held survivors, in their new order. The widgets of the other
//!    rows are torn down, and the row factory can use them again.
//! 2. The rest is filled in from the front. Rows up to the next held one are a plain insertion, which
//!    GTK does not search. Held rows that lie close together are told in one replacement. As the
//!    visible area fills up, GTK lets go of the later survivors, so this takes few signals.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use gtk::subclass::prelude::*;

use super::store::{Place, Store};

/// GTK searches this many rows in about the time that it takes to handle one more signal.
const SHORT_RUN: usize = 256;

/// The `removed` rows at `index` have given way to `added` rows.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) index: usize,
    pub(super) removed: usize,
    pub(super) added: usize,
}

/// The rows `start..end` of the list, of which GTK knows only the `survivors` so far.
#[derive(Default)]
pub(super) struct Gap {
    start: usize,
    end: usize,
    survivors: VecDeque<usize>,
}

impl Gap {
    pub(super) fn index_at(&self, position: usize) -> usize {
        let Some(offset) = position.checked_sub(self.start) else { return position };
        let after = || self.end + offset - self.survivors.len();
        self.survivors.get(offset).copied().unwrap_or_else(after)
    }
}

/// Changes that have yet to be announced, and where they have taken the held rows.
///
/// The rows are split at the last change, so changes in rising or falling order cost one pass.
pub(super) struct Update<'a> {
    store: &'a Store,
    /// Rows before the last change, in order, with their indices.
    before: Vec<(usize, Rc<Place>)>,
    /// The other rows, last first, with their distances from the end.
    after: Vec<(usize, Rc<Place>)>,
    /// Rows that were removed, by the address of their item, in case that comes back.
    removed: HashMap<usize, Vec<Rc<Place>>>,
    len: usize,
    /// How many rows at the start, and how many at the end, no change has touched.
    untouched: (usize, usize),
}

impl<'a> Update<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        let (before, len) = (Vec::from_iter(store.imp().shared.held.take()), store.imp().len.get());
        Self {
            store,
            before,
            after: Vec::new(),
            removed: HashMap::new(),
            len,
            untouched: (len, len),
        }
    }

    /// Notes that the rows of `span` have changed places or gone. `to` maps offsets within the span.
    pub(super) fn rearrange(&mut self, span: Span, to: impl Fn(usize) -> Option<usize>) {
        let mut moved = Vec::new();
        for (offset, place) in self.take(span) {
            match to(offset) {
                Some(new) => moved.push((span.index + new, place)),
                None => place.remove(),
            }
        }
        moved.sort_unstable_by_key(|&(index, _)| index);
        self.before.extend(moved);
    }

    /// Notes that the rows of `span` have been replaced. An item that is both removed and added in one
    /// update keeps its object, if it has an `address`.
    pub(super) fn splice<T>(
        &mut self,
        span: Span,
        [removed, added]: [&[T]; 2],
        address: impl Fn(&T) -> Option<usize>,
    ) {
        for (offset, place) in self.take(span).into_iter().rev() {
            match address(&removed[offset]) {
                Some(address) => self.removed.entry(address).or_default().push(place),
                None => place.remove(),
            }
        }
        if !self.removed.is_empty() {
            let mut revive = |item| self.removed.get_mut(&address(item)?)?.pop();
            let rows = (span.index..).zip(added);
            self.before.extend(rows.filter_map(|(index, item)| Some((index, revive(item)?))));
        }
    }

    /// Whether a held row has been removed whose item a later change might add again.
    pub(super) fn awaits_an_item(&self) -> bool {
        !self.removed.is_empty()
    }

    /// Takes out the held rows of `span`, with their offsets in it.
    fn take(&mut self, span: Span) -> Vec<(usize, Rc<Place>)> {
        let (len, end) = (self.len, span.index + span.removed);
        while let Some((index, place)) = self.before.pop_if(|(index, _)| *index >= end) {
            self.after.push((len - index, place));
        }
        while let Some((distance, place)) = self.after.pop_if(|(distance, _)| len - *distance < end)
        {
            self.before.push((len - distance, place));
        }
        self.len = len - span.removed + span.added;
        self.untouched = (self.untouched.0.min(span.index), self.untouched.1.min(len - end));
        let first = self.before.partition_point(|&(index, _)| index < span.index);
        Vec::from_iter(self.before.drain(first..).map(|(index, place)| (index - span.index, place)))
    }

    /// Tells GTK. The items must be as all the changes have left them.
    pub(super) fn announce(self) {
        let Self { store, before, after, removed, len, untouched: (start, tail) } = self;
        removed.values().flatten().for_each(|place| place.remove());
        let after = after.into_iter().rev().map(|(distance, place)| (len - distance, place));
        let rows = before.into_iter().chain(after).filter(|(_, place)| place.index.get().is_some());
        let held = &store.imp().shared.held;
        held.replace(rows.inspect(|(index, place)| place.index.set(Some(*index))).collect());

        let old_len = store.imp().len.get();
        let tail = tail.min(old_len.min(len) - start);
        let (removed, added) = (old_len - start - tail, len - start - tail);
        if removed == 0 || added <= 1 {
            return store.emit(start, removed, added);
        }
        let survivors =
            Vec::from_iter(held.borrow().range(start..start + added).map(|(&it, _)| it));
        let count = survivors.len();
        if added <= SHORT_RUN && (count > 0 || added == removed) || count * 2 > added {
            return store.emit(start, removed, added);
        }
        let gap = &store.imp().gap;
        gap.replace(Gap { start, end: start + added, survivors: survivors.into() });
        store.emit(start, removed, count);
        // A selection of many rows pays for all of them at each signal, so the runs grow with it.
        while let Some((at, known, all)) = fill_next(store, SHORT_RUN.max(count * 2)) {
            if known < all {
                store.emit(at, known, all);
            }
        }
        gap.take();
    }
}

/// Fills in the front of the store's gap. Returns where, and the numbers of rows before and after.
fn fill_next(store: &Store, short_run: usize) -> Option<(usize, usize, usize)> {
    let (mut gap, held) = (store.imp().gap.borrow_mut(), store.imp().shared.held.borrow());
    let (start, end) = (gap.start, gap.end);
    if start == end {
        return None;
    }
    let stop = match held.range(start..end.min(start + short_run)).next_back() {
        Some((&last_near, _)) => last_near + 1,
        None => held.range(start..end).next().map_or(end, |(&next, _)| next),
    };
    let known = gap.survivors.partition_point(|&index| index < stop);
    gap.survivors.drain(..known);
    gap.start = stop;
    Some((start, known, stop - start))
}
