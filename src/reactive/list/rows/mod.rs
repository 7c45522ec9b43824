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

pub(super) use column::{Column, Numbers, Table};
pub(super) use diff::Diff;
pub(super) use placement::{Order, is_bulk, place};
pub(crate) use replica::Replica;
pub(super) use sequence::Sequence;
pub(super) use set::{CAME, Flags, LEFT, MOVED, RowSet, STALE, SUSPECT};

/// The number of an item. It may be given to another once the item has left.
pub(super) type Row = u32;

/// A row and its position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) index: u32,
    pub(super) row: Row,
}

/// What the followers of a view have to be told. A row whose item was replaced both left and came.
#[derive(Default)]
pub(crate) struct News {
    pub(super) left: Vec<Row>,
    /// In the view's order, so that a mapping function is called in that order.
    pub(super) came: Vec<Row>,
    /// The rows that are not among these have kept their order.
    pub(super) moved: Vec<Row>,
}
