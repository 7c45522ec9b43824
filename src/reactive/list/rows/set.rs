//! The rows that a view has yet to look at. Each is listed once, so a view that nobody reads takes
//! no more memory however much its source changes.

use crate::Trace;

use super::{Row, Table};

/// What has happened to a row: a set of the flags below.
pub(crate) type Flags = u8;

/// The item that it had has gone.
pub(crate) const LEFT: Flags = 1;
/// It has a new item.
pub(crate) const CAME: Flags = 1 << 1;
/// Its place among the other rows may differ.
pub(crate) const MOVED: Flags = 1 << 2;
/// Something that the view's function read for it has changed.
pub(crate) const STALE: Flags = 1 << 3;
/// Something that it read may have changed.
pub(crate) const SUSPECT: Flags = 1 << 4;

/// The capacity that an empty set keeps.
const KEPT: usize = 64;

/// A queue of rows, each with its flags.
#[derive(Trace, Default)]
pub(crate) struct RowSet {
    rows: Vec<Row>,
    /// How many of `rows` have been popped.
    head: usize,
    flags: Table<Flags>,
}

impl RowSet {
    #[inline]
    pub fn rows(&self) -> &[Row] {
        &self.rows[self.head..]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.len() == self.head
    }

    /// No flag is set for a row that is not in the set.
    #[inline]
    pub fn flags(&self, row: Row) -> Flags {
        self.flags.get(row)
    }

    #[inline]
    pub fn add(&mut self, row: Row, flags: Flags) {
        let entry = self.flags.entry(row);
        if *entry == 0 {
            self.rows.push(row);
        }
        *entry |= flags;
    }

    pub fn add_all(&mut self, rows: &[Row], flags: Flags) {
        self.rows.reserve(rows.len());
        rows.iter().for_each(|&row| self.add(row, flags));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Row, Flags)> {
        let row = *self.rows.get(self.head)?;
        self.head += 1;
        let flags = self.flags.replace(row, 0);
        // Waiting for the set to empty would let a row that keeps failing grow the buffer.
        if self.head * 2 > self.rows.len() + KEPT || self.is_empty() {
            self.drop_popped();
        }
        Some((row, flags))
    }

    pub fn clear(&mut self) {
        self.rows[self.head..].iter().for_each(|&row| self.flags.set(row, 0));
        self.head = self.rows.len();
        self.drop_popped();
    }

    fn drop_popped(&mut self) {
        self.rows.drain(..std::mem::take(&mut self.head));
        if self.rows.is_empty() && self.rows.capacity() > KEPT {
            self.rows = Vec::new();
        }
    }
}
