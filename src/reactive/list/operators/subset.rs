//! Views that show some of their source's rows, in its order: a filter and a window.

use std::cell::RefCell;
use std::ops::Range;

use crate::{Mutation, Trace};

use crate::reactive::Computed;
use crate::reactive::list::ListView;
use crate::reactive::list::rows::{MOVED, Order, Row, RowSet, Sequence, Table, select};
use crate::reactive::list::stage::{Function, Operator, Reads, Stage};

#[derive(Trace)]
struct Subset<'gc, T> {
    source: ListView<'gc, T>,
    #[trace(flatten)]
    shown: ListView<'gc, T>,
    is_shown: RefCell<Table<bool>>,
}

impl<'gc, T: Trace<'gc> + Clone> Subset<'gc, T> {
    #[track_caller]
    fn new(mc: &Mutation<'gc>, source: ListView<'gc, T>) -> Self {
        Self { source, shown: source.with_own_order(mc), is_shown: RefCell::default() }
    }

    #[inline]
    fn show(&self, row: Row, is_shown: bool) {
        match (self.is_shown.borrow_mut().replace(row, is_shown), is_shown) {
            (false, true) => self.shown.rows().come(row),
            (true, false) => self.shown.rows().leave(row),
            _ => {}
        }
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        rows.iter().for_each(|&row| self.show(row, false));
        self.shown.rows().tell_departures(mc);
    }

    fn moved(&self, row: Row) {
        if self.is_shown.borrow().get(row) {
            self.shown.rows().shift(row);
        }
    }

    /// Every row that is shown lies in `range` of the source.
    fn arrange(&self, mc: &Mutation<'gc>, range: Range<usize>) -> bool {
        let news = self.shown.rows().place(&InSourceOrder {
            source: &self.source.rows().order.borrow(),
            is_shown: &self.is_shown.borrow(),
            range,
        });
        self.shown.rows().publish(mc, news)
    }
}

struct InSourceOrder<'a> {
    source: &'a Sequence,
    is_shown: &'a Table<bool>,
    range: Range<usize>,
}

impl Order for InSourceOrder<'_> {
    fn size(&self) -> usize {
        self.range.len()
    }

    fn includes(&self, row: Row) -> bool {
        self.is_shown.get(row)
    }

    fn precedes(&self, a: Row, b: Row) -> bool {
        self.source.precedes(a, b)
    }

    fn all(&self, _: &[Row], _: &RowSet) -> Vec<Row> {
        select(self.source.slice(self.range.clone()).into_iter(), |row| self.includes(row))
    }
}

#[derive(Trace)]
struct Filter<'gc, T> {
    #[trace(flatten)]
    subset: Subset<'gc, T>,
    function: Function<'gc, T, bool>,
}

#[track_caller]
pub(crate) fn filter<'gc, T: Trace<'gc> + Clone>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, T>,
    function: Function<'gc, T, bool>,
) -> ListView<'gc, T> {
    let subset = Subset::new(mc, source);
    subset.shown.kept_by(mc, Stage::node(mc, "filtered view", source, Filter { subset, function }))
}

impl<'gc, T: Trace<'gc> + Clone> Operator<'gc> for Filter<'gc, T> {
    fn reserve(&self, _: &Mutation<'gc>, last: Row, count: usize) {
        self.subset.is_shown.borrow_mut().entry(last);
        self.subset.shown.rows().reserve(last, count);
    }

    fn evaluate(&self, mc: &Mutation<'gc>, row: Row) {
        if let Some(item) = self.subset.source.item(row) {
            self.subset.show(row, self.function.call(mc, &item));
        }
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        self.subset.forget(mc, rows);
    }

    fn moved(&self, row: Row) {
        self.subset.moved(row);
    }

    fn arrange(&self, mc: &Mutation<'gc>, _: &Reads<'_, 'gc>) -> bool {
        let len = self.subset.source.rows().len();
        self.subset.arrange(mc, 0..len)
    }
}

#[derive(Trace)]
struct Window<'gc, T> {
    #[trace(flatten)]
    subset: Subset<'gc, T>,
    range: Computed<'gc, Range<usize>>,
    /// The rows that have come to the source or moved in it.
    unsure: RefCell<RowSet>,
}

#[track_caller]
pub(crate) fn window<'gc, T: Trace<'gc> + Clone>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, T>,
    range: Computed<'gc, Range<usize>>,
) -> ListView<'gc, T> {
    let window = Window { subset: Subset::new(mc, source), range, unsure: RefCell::default() };
    window.subset.shown.kept_by(mc, Stage::node(mc, "window", source, window))
}

impl<'gc, T: Trace<'gc> + Clone> Window<'gc, T> {
    /// Decides which rows are in `range`, in time proportional to the number that changed.
    fn choose(&self, range: &Range<usize>) {
        let (subset, unsure) = (&self.subset, &mut *self.unsure.borrow_mut());
        let (source, shown) = (subset.source.rows().order.borrow(), subset.shown.rows());
        let decide = |row| {
            let position = source.position(row).filter(|position| range.contains(position));
            subset.show(row, position.is_some());
            position
        };
        let order = shown.order.borrow();
        let mut settled = range.start..range.start;
        if unsure.rows().len() > order.len() + range.len() {
            order.to_vec().into_iter().for_each(|row| _ = decide(row));
        } else {
            unsure.rows().iter().for_each(|&row| _ = decide(row));
            // The other rows have kept their order, so they can leave and come only at the ends.
            let stays = |index| decide(order.get(index).filter(|&row| !shown.is_touched(row))?);
            if let Some(first) = (0..order.len()).find_map(stays) {
                settled = first..(0..order.len()).rev().find_map(stays).unwrap_or(first);
            }
        }
        for end in [range.start..settled.start, settled.end..range.end] {
            source.slice(end).into_iter().for_each(|row| subset.show(row, true));
        }
        unsure.clear();
    }
}

impl<'gc, T: Trace<'gc> + Clone> Operator<'gc> for Window<'gc, T> {
    fn evaluate(&self, _: &Mutation<'gc>, row: Row) {
        self.moved(row);
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        self.subset.forget(mc, rows);
    }

    fn moved(&self, row: Row) {
        self.subset.moved(row);
        self.unsure.borrow_mut().add(row, MOVED);
    }

    fn arrange(&self, mc: &Mutation<'gc>, _: &Reads<'_, 'gc>) -> bool {
        let Range { start, end } = self.range.get(mc);
        let end = end.min(self.subset.source.rows().len());
        let range = start.min(end)..end;
        self.choose(&range);
        self.subset.arrange(mc, range)
    }
}
