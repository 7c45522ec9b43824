//! The data structures of views. They know nothing of the dependency graph.
//!
//! An item is known by a number, its *row*, which it keeps however it moves. So whatever a view
//! knows about its items lies in flat arrays by row, and only a [`Sequence`] knows positions.

mod column;
mod diff;
mod placement;
mod replica;
mod sequence;
mod set;

pub(super) use column::{Column, Common, Numbers, Table};
pub(super) use diff::Diff;
pub(super) use placement::{Order, is_bulk, place};
pub(crate) use replica::Replica;
pub(super) use sequence::Sequence;
pub(super) use set::{CAME, Flags, LEFT, MOVED, RowSet, STALE, SUSPECT};

/// The number of an item. It may be given to another once the item has left.
pub(super) type Row = u32;

/// An order, which a mapped view shares with its source.
pub(super) type CommonOrder<'gc> = crate::Gc<'gc, Common<std::cell::RefCell<Sequence>>>;

/// A row and its position.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) index: u32,
    pub(super) row: Row,
}

/// From this many rows on, a batch is visited in the order of the rows' numbers. That is the order of
/// memory, where a view's own order would miss the cache in every array.
pub(super) const MANY: usize = 8192;

/// Those of `all` that are wanted. It has no branch on the answers, which are often unpredictable.
#[inline]
pub(super) fn select<T: Copy + Default>(
    all: impl ExactSizeIterator<Item = T>,
    is_wanted: impl Fn(T) -> bool,
) -> Vec<T> {
    let (mut selected, mut len) = (vec![T::default(); all.len()], 0);
    for item in all {
        selected[len] = item;
        len += usize::from(is_wanted(item));
    }
    selected.truncate(len);
    selected
}

/// What the followers of a view have to be told. A row whose item was replaced both left and came.
#[derive(Default)]
pub(crate) struct News {
    pub(super) left: Vec<Row>,
    /// In the view's order, unless there are [`MANY`].
    pub(super) came: Vec<Row>,
    /// The rows that are not among these have kept their order.
    pub(super) moved: Vec<Row>,
}

impl News {
    /// Says that each of `rows` has come or moved, as its flags in `touched` have it.
    pub(super) fn of(mut rows: Vec<Row>, touched: &RowSet) -> Self {
        let mut moved = Vec::new();
        rows.retain(|&row| {
            let has_come = touched.flags(row) & CAME != 0;
            if !has_come {
                moved.push(row);
            }
            has_come
        });
        Self { left: Vec::new(), came: rows, moved }
    }
}
