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

/// Up to this many rows are found by searching. So a view that changes a row at a time needs no table.
const FEW: usize = 8;
/// The capacity that an empty set keeps.
const KEPT: usize = 64;

/// A queue of rows, each with its flags.
#[derive(Trace, Default)]
pub(crate) struct RowSet {
    rows: Vec<Row>,
    /// How many of `rows` have been popped.
    head: usize,
    /// The flags by row, or else those of `rows`, in its order.
    table: Option<Table<Flags>>,
    few: [Flags; FEW],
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
        match &self.table {
            Some(table) => table.get(row),
            None => self.find(row).map_or(0, |at| self.few[at]),
        }
    }

    #[inline]
    pub fn add(&mut self, row: Row, flags: Flags) {
        let Some(table) = &mut self.table else { return self.add_to_few(row, flags) };
        let entry = table.entry(row);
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
        if count > FEW {
            self.make_table().entry(last);
            self.rows.reserve(count);
        }
    }

    /// Puts the rows in order of number, if there are [`MANY`].
    pub fn sort_if_many(&mut self) {
        if let Some(table) = &self.table
            && self.rows().len() >= MANY
            && !self.rows().is_sorted()
        {
            (self.rows, self.head) = (select(0..table.len() as Row, |row| table.get(row) != 0), 0);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Row, Flags)> {
        let row = *self.rows.get(self.head)?;
        let flags = match &mut self.table {
            Some(table) => table.replace(row, 0),
            None => self.few[self.head],
        };
        self.head += 1;
        if self.is_empty() {
            self.clear();
        }
        Some((row, flags))
    }

    pub fn clear(&mut self) {
        match &mut self.table {
            // So many rows have paid for making it again.
            Some(_) if self.rows.len() >= MANY => self.table = None,
            Some(table) => self.rows[self.head..].iter().for_each(|&row| table.set(row, 0)),
            None => {}
        }
        self.head = 0;
        self.rows.clear();
        if self.rows.capacity() > KEPT {
            self.rows = Vec::new();
        }
    }

    /// Frees the room of the rows that have been popped.
    pub fn drop_popped(&mut self) {
        if self.table.is_none() {
            self.few.rotate_left(self.head);
        }
        self.rows.drain(..std::mem::take(&mut self.head));
    }

    fn find(&self, row: Row) -> Option<usize> {
        (self.head..self.rows.len()).find(|&at| self.rows[at] == row)
    }

    fn add_to_few(&mut self, row: Row, flags: Flags) {
        if let Some(at) = self.find(row) {
            self.few[at] |= flags;
        } else if self.rows.len() < FEW {
            self.few[self.rows.len()] = flags;
            self.rows.push(row);
        } else {
            self.make_table().set(row, flags);
            self.rows.push(row);
        }
    }

    fn make_table(&mut self) -> &mut Table<Flags> {
        self.table.get_or_insert_with(|| {
            let mut table = Table::default();
            (self.head..self.rows.len()).for_each(|at| table.set(self.rows[at], self.few[at]));
            table
        })
    }
}
