//! Putting the rows that an update touched in their places.
//!
//! The untouched rows are still in order. So a few touched rows are taken out, and each is put back
//! by binary search. For many, it is faster to make the whole order again in a flat array.
//!
//! An [`Order`] may run user code, and so panic. The touched rows are then still listed, and the
//! next attempt takes them out again.

use super::{CAME, LEFT, MANY, News, Row, RowSet, Sequence, select};

/// Whether to go through `all` rows, rather than search for each of those that were `touched`.
pub(crate) fn is_bulk(touched: usize, all: usize) -> bool {
    /// Placing one row by search costs about as much as walking this many.
    const WALK: usize = 48;
    touched > 2 && touched.saturating_mul(WALK) > all
}

/// Which rows a view shows, and in what order.
pub(crate) trait Order {
    /// The number of rows that [`all`](Self::all) goes through.
    fn size(&self) -> usize;

    fn includes(&self, row: Row) -> bool;

    /// Compares two different rows that are included.
    fn precedes(&self, a: Row, b: Row) -> bool;

    /// Every row that is included, in order. The rows of `old` that are not `touched` are in order.
    fn all(&self, old: &[Row], touched: &RowSet) -> Vec<Row>;
}

/// Brings `sequence` into `order`. Unless that changes nothing, it says which rows came and moved.
pub(crate) fn place(sequence: &mut Sequence, touched: &RowSet, order: &dyn Order) -> Option<News> {
    let rows = touched.rows();
    let (is_same_order, placed) = if is_bulk(rows.len(), order.size()) {
        let old = sequence.to_vec();
        let new = order.all(&old, touched);
        let is_same = new == old;
        if !is_same {
            sequence.rebuild(&new);
        }
        match rows.len() {
            MANY.. => (is_same, select(rows.iter().copied(), |row| sequence.contains(row))),
            _ => (is_same, select(new.into_iter(), |row| touched.flags(row) != 0)),
        }
    } else {
        let old = sequence.places(rows);
        old.iter().for_each(|place| sequence.remove(place.row));
        for &row in rows.iter().filter(|&&row| order.includes(row)) {
            sequence.insert(sequence.partition_point(&mut |other| order.precedes(other, row)), row);
        }
        let new = sequence.places(rows);
        (new == old, new.iter().map(|place| place.row).collect())
    };
    let has_other_items = || rows.iter().any(|&row| touched.flags(row) & (LEFT | CAME) != 0);
    (!is_same_order || has_other_items()).then(|| News::of(placed, touched))
}
