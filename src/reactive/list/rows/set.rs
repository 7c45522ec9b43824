//! The rows that a view has yet to look at. Each is listed once, so a view that nobody reads takes
//! no more memory however much its source changes.

use crate::Trace;

use super::{MANY, Row, Table, select};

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
        if let Some(&last) = rows.iter().max() {
            self.reserve(last, rows.len());
            rows.iter().for_each(|&row| self.add(row, flags));
        }
    }

    /// Makes room for `count` more rows, up to `last`.
    pub fn reserve(&mut self, last: Row, count: usize) {
        self.flags.entry(last);
        self.rows.reserve(count);
    }

    /// Puts the rows in order of number, if there are [`MANY`].
    pub fn sort_if_many(&mut self) {
        if self.rows().len() >= MANY && !self.rows().is_sorted() {
            let all = 0..self.flags.len() as Row;
            (self.rows, self.head) = (select(all, |row| self.flags.get(row) != 0), 0);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Row, Flags)> {
        let row = *self.rows.get(self.head)?;
        self.head += 1;
        let flags = self.flags.replace(row, 0);
        if self.is_empty() {
            self.drop_popped();
        }
        Some((row, flags))
    }

    pub fn clear(&mut self) {
        self.rows[self.head..].iter().for_each(|&row| self.flags.set(row, 0));
        self.head = self.rows.len();
        self.drop_popped();
    }

    /// Frees the room of the rows that have been popped.
    pub fn drop_popped(&mut self) {
        self.rows.drain(..std::mem::take(&mut self.head));
        if self.rows.is_empty() && self.rows.capacity() > KEPT {
            self.rows = Vec::new();
        }
    }
}
