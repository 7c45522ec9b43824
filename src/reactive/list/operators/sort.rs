//! A view in the order of a key or of a comparison. Rows that tie are in the order of the source.

use std::cmp::Ordering;

use crate::{Leaf, Mutation, Trace};

use crate::reactive::list::ListView;
use crate::reactive::list::rows::{Column, MANY, Order, Row, RowSet, select};
use crate::reactive::list::stage::{Function, Operator, Reads, Rows, Stage};

/// How many rows of a sorted run are compared again, to find an order that contradicts itself.
const SAMPLES: usize = 256;

/// What decides the order of two items.
pub(crate) trait Criterion<'gc, T>: Trace<'gc> {
    type Key: Trace<'gc>;

    /// What it reads is what the row depends on.
    fn key(&self, mc: &Mutation<'gc>, item: T) -> Self::Key;

    /// Whether a row that had the key `old` is certain to keep its place.
    fn is_same(old: &Self::Key, new: &Self::Key) -> bool;

    fn compare(
        &self,
        mc: &Mutation<'gc>,
        reads: &Reads<'_, 'gc>,
        a: (&Self::Key, Row),
        b: (&Self::Key, Row),
    ) -> Ordering;
}

#[derive(Trace)]
pub(crate) struct ByKey<'gc, T: 'gc, K: 'gc>(#[trace(flatten)] pub Function<'gc, T, K>);

impl<'gc, T: 'gc, K: Trace<'gc> + Ord> Criterion<'gc, T> for ByKey<'gc, T, K> {
    type Key = K;

    fn key(&self, mc: &Mutation<'gc>, item: T) -> K {
        self.0.call(mc, &item)
    }

    fn is_same(old: &K, new: &K) -> bool {
        old == new
    }

    #[inline]
    fn compare(
        &self,
        _: &Mutation<'gc>,
        _: &Reads<'_, 'gc>,
        a: (&K, Row),
        b: (&K, Row),
    ) -> Ordering {
        a.0.cmp(b.0)
    }
}

/// The items are their own keys.
#[derive(Trace)]
pub(crate) struct ByComparison<H, F: 'static> {
    pub handles: H,
    pub function: Leaf<F>,
}

impl<'gc, T, H, F> Criterion<'gc, T> for ByComparison<H, F>
where
    T: Trace<'gc>,
    H: Trace<'gc> + Copy,
    F: Fn(H, &Mutation<'gc>, &T, &T) -> Ordering + 'static,
{
    type Key = T;

    /// A comparison of two items does not show which of them a property belongs to. Comparing an item
    /// with itself does, and since every criterion then ties, it reads them all.
    fn key(&self, mc: &Mutation<'gc>, item: T) -> T {
        if (self.function.0)(self.handles, mc, &item, &item).is_ne() {
            not_total("an item is not equal to itself");
        }
        item
    }

    fn is_same(_: &T, _: &T) -> bool {
        false
    }

    #[inline]
    fn compare(
        &self,
        mc: &Mutation<'gc>,
        reads: &Reads<'_, 'gc>,
        a: (&T, Row),
        b: (&T, Row),
    ) -> Ordering {
        reads.of_pair(mc, [a.1, b.1], || (self.function.0)(self.handles, mc, a.0, b.0))
    }
}

#[cold]
fn not_total(symptom: &str) -> ! {
    panic!(
        "the comparison of a sorted view is not a total order, since {symptom}: build it from \
         `Ord::cmp`, or from `total_cmp` for floating-point numbers"
    )
}

#[derive(Trace)]
struct Sort<'gc, T, C, K> {
    source: ListView<'gc, T>,
    #[trace(flatten)]
    shown: ListView<'gc, T>,
    #[trace(flatten)]
    criterion: C,
    keys: Column<'gc, K>,
}

#[track_caller]
pub(crate) fn sort<'gc, T: Trace<'gc> + Clone>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, T>,
    criterion: impl Criterion<'gc, T>,
) -> ListView<'gc, T> {
    let sort =
        Sort { source, shown: source.with_own_order(mc), criterion, keys: Column::default() };
    sort.shown.kept_by(mc, Stage::node(mc, "sorted view", source, sort))
}

impl<'gc, T: Trace<'gc> + Clone, C: Criterion<'gc, T>> Operator<'gc> for Sort<'gc, T, C, C::Key> {
    fn reserve(&self, mc: &Mutation<'gc>, last: Row, count: usize) {
        self.keys.reserve(mc, last);
        self.shown.rows().reserve(last, count);
    }

    fn evaluate(&self, mc: &Mutation<'gc>, row: Row) {
        let Some(item) = self.source.item(row) else { return };
        let key = self.criterion.key(mc, item);
        match self.keys.borrow().get(row as usize) {
            Some(Some(old)) if C::is_same(old, &key) => {}
            Some(Some(_)) => self.shown.rows().shift(row),
            _ => self.shown.rows().come(row),
        }
        self.keys.set(mc, row, key);
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        for &row in rows {
            if let Some(_key) = self.keys.take(mc, row) {
                self.shown.rows().leave(row);
            }
        }
        self.shown.rows().tell_departures(mc);
    }

    fn moved(&self, row: Row) {
        if self.keys.has(row) {
            self.shown.rows().shift(row);
        }
    }

    fn arrange(&self, mc: &Mutation<'gc>, reads: &Reads<'_, 'gc>) -> bool {
        let place = || {
            self.shown.rows().place(&Sorted {
                source: self.source.rows(),
                mc,
                keys: &self.keys,
                compare: |a: (&C::Key, Row), b: (&C::Key, Row)| {
                    self.criterion.compare(mc, reads, a, b)
                },
            })
        };
        let news =
            if self.shown.rows().touched() < MANY { place() } else { reads.of_all(mc, place) };
        self.shown.rows().publish(mc, news)
    }
}

/// The source is not borrowed during a comparison, which may change it.
struct Sorted<'a, 'gc, K, F> {
    mc: &'a Mutation<'gc>,
    source: &'a Rows<'gc>,
    keys: &'a Column<'gc, K>,
    compare: F,
}

#[inline]
fn keyed<K>(keys: &[Option<K>], row: Row) -> (&K, Row) {
    (keys[row as usize].as_ref().expect("a row that is shown has a key"), row)
}

impl<'gc, K: Trace<'gc>, F: Fn((&K, Row), (&K, Row)) -> Ordering> Sorted<'_, 'gc, K, F> {
    /// Sorts `rows`, and keeps the order of those that tie.
    fn sort(&self, rows: &mut Vec<Row>) {
        // Small keys are sorted by value, which spares each comparison two loads from afar.
        if const { !K::NEEDS_TRACE && size_of::<K>() <= 32 } {
            self.keys.gather(self.mc, &std::mem::take(rows), |keys| {
                keys.sort_by(|a, b| (self.compare)((&a.0, a.1), (&b.0, b.1)));
                rows.extend(keys.iter().map(|&(_, row)| row));
            });
        } else {
            let keys = self.keys.borrow();
            let mut sorted = Vec::from_iter(rows.drain(..).map(|row| keyed(&keys, row)));
            sorted.sort_by(|&a, &b| (self.compare)(a, b));
            rows.extend(sorted.iter().map(|&(_, row)| row));
        }
    }

    /// Sorting does not notice most faulty comparisons, and would show an arbitrary order.
    fn check(&self, sorted: &[Row]) {
        let keys = self.keys.borrow();
        let compare =
            |a: usize, b: usize| (self.compare)(keyed(&keys, sorted[a]), keyed(&keys, sorted[b]));
        for at in (1..sorted.len()).step_by(sorted.len() / SAMPLES + 1) {
            for earlier in [at - 1, at / 2, 0] {
                let forwards = compare(earlier, at);
                if forwards.is_gt() || compare(at, earlier) != forwards.reverse() {
                    not_total("its answers contradict each other");
                }
            }
        }
    }

    fn merge(&self, kept: Vec<Row>, mut sorted: &[Row]) -> Vec<Row> {
        let (keys, mut ranks) = (self.keys.borrow(), None);
        let mut rows = Vec::with_capacity(kept.len() + sorted.len());
        for kept in kept {
            while let Some((&next, rest)) = sorted.split_first() {
                let order =
                    (self.compare)(keyed(&keys, next), keyed(&keys, kept)).then_with(|| {
                        let ranks = ranks.get_or_insert_with(|| self.source.order.borrow().ranks());
                        ranks.get(next).cmp(&ranks.get(kept))
                    });
                if order.is_gt() {
                    break;
                }
                rows.push(next);
                sorted = rest;
            }
            rows.push(kept);
        }
        rows.extend_from_slice(sorted);
        rows
    }
}

impl<'gc, K: Trace<'gc>, F: Fn((&K, Row), (&K, Row)) -> Ordering> Order for Sorted<'_, 'gc, K, F> {
    fn size(&self) -> usize {
        self.source.len()
    }

    fn includes(&self, row: Row) -> bool {
        self.keys.has(row)
    }

    fn precedes(&self, a: Row, b: Row) -> bool {
        let keys = self.keys.borrow();
        match (self.compare)(keyed(&keys, a), keyed(&keys, b)) {
            Ordering::Equal => self.source.order.borrow().precedes(a, b),
            order => order.is_lt(),
        }
    }

    fn all(&self, old: &[Row], touched: &RowSet) -> Vec<Row> {
        let rows = self.source.order.borrow().to_vec().into_iter();
        let mut sorted = select(rows, |row| (touched.flags(row) != 0) & self.includes(row));
        self.sort(&mut sorted);
        self.check(&sorted);
        let kept = select(old.iter().copied(), |row| touched.flags(row) == 0);
        match (kept.is_empty(), sorted.is_empty()) {
            (true, _) => sorted,
            (_, true) => kept,
            _ => self.merge(kept, &sorted),
        }
    }
}
