//! The sum of a view's items.
//!
//! Partial sums form a tree over the rows, and a change adds up again the few that lie above it.
//! Subtracting the old item would be less work, but rounding errors would then pile up, and one
//! infinity would spoil the total for good.

use std::cell::RefCell;
use std::iter;

use crate::{Gc, Mutation, Trace, closure};

use crate::reactive::list::ListView;
use crate::reactive::list::rows::{Column, Common, Row, RowSet, STALE};
use crate::reactive::list::stage::{Operator, Reads, Stage};
use crate::reactive::{Computed, graph};

/// How many items or partial sums each partial sum adds up.
const WIDTH: Row = 16;
/// The levels that it takes to cover every row.
const LEVELS: usize = (Row::BITS / WIDTH.ilog2()) as usize;

type Levels<'gc, T> = Common<[Column<'gc, T>; LEVELS]>;

#[derive(Trace)]
struct Sum<'gc, T> {
    source: ListView<'gc, T>,
    #[trace(flatten)]
    levels: Gc<'gc, Levels<'gc, T>>,
    /// The sums of the lowest level that are out of date.
    stale: RefCell<RowSet>,
}

#[track_caller]
pub(crate) fn sum<'gc, T: Trace<'gc> + Clone + PartialEq + iter::Sum>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, T>,
) -> Computed<'gc, T> {
    let levels: Gc<Levels<T>> = mc.alloc(Default::default());
    let node = Stage::node(mc, "sum", source, Sum { source, levels, stale: RefCell::default() });
    let total = closure!(mc, [node, levels], |mc, ()| {
        graph::read(mc, node);
        levels[LEVELS - 1].get(0).into_iter().sum()
    });
    Computed::new(mc, total).named("sum")
}

impl<'gc, T: Trace<'gc> + Clone + iter::Sum> Operator<'gc> for Sum<'gc, T> {
    fn evaluate(&self, _: &Mutation<'gc>, row: Row) {
        self.stale.borrow_mut().add(row / WIDTH, STALE);
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        rows.iter().for_each(|&row| self.evaluate(mc, row));
    }

    fn moved(&self, _: Row) {}

    fn arrange(&self, mc: &Mutation<'gc>, _: &Reads<'_, 'gc>) -> bool {
        let mut stale = self.stale.borrow().rows().to_vec();
        stale.sort_unstable();
        for (level, sums) in self.levels.iter().enumerate() {
            let part = |at| match level.checked_sub(1) {
                Some(below) => self.levels[below].get(at),
                None => self.source.rows().has(at).then(|| self.source.item(at))?,
            };
            for at in &mut stale {
                sums.set(mc, *at, (0..WIDTH).filter_map(|n| part(*at * WIDTH + n)).sum());
                *at /= WIDTH;
            }
            stale.dedup();
        }
        self.stale.borrow_mut().clear();
        !stale.is_empty()
    }
}
