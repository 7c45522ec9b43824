//! Arrays by row, and the giving out of rows.

use std::ops::Deref;

use ephemeron_gc::internal::{catch, edit, resume};

use crate::{GcRef, GcVec, Mutation, Trace};

use super::Row;

/// The length to which an array grows to hold `row`. Views have many arrays, so none doubles.
fn grown(len: usize, row: Row) -> usize {
    (row as usize + 1).max(len + len.min(16).max(len / 8))
}

/// A plain value for every row, which is the default until it is set.
#[derive(Trace, Default)]
pub(crate) struct Table<T>(Vec<T>);

impl<T: Copy + Default> Table<T> {
    pub fn with_len(len: usize) -> Self {
        Self(vec![T::default(); len])
    }

    /// A number above every row that has been set.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn get(&self, row: Row) -> T {
        self.0.get(row as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn entry(&mut self, row: Row) -> &mut T {
        if row as usize >= self.0.len() {
            self.grow(row);
        }
        &mut self.0[row as usize]
    }

    #[inline]
    pub fn set(&mut self, row: Row, value: T) {
        *self.entry(row) = value;
    }

    #[inline]
    pub fn replace(&mut self, row: Row, value: T) -> T {
        std::mem::replace(self.entry(row), value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Row, T)> {
        (0..).zip(self.0.iter().copied())
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.0
    }

    /// Gives every row the default again.
    pub fn reset(&mut self) {
        self.0.fill(T::default());
    }

    #[cold]
    fn grow(&mut self, row: Row) {
        let len = grown(self.0.len(), row);
        self.0.reserve_exact(len - self.0.len());
        self.0.resize(len, T::default());
    }
}

/// A value for some rows, which may hold heap pointers.
#[derive(Trace)]
#[trace(role = Storage("{rows}"))]
pub(crate) struct Column<'gc, T>(#[trace(flatten)] GcVec<'gc, Option<T>>);

impl<'gc, T> Column<'gc, T> {
    #[inline]
    pub fn borrow(&self) -> GcRef<'_, Vec<Option<T>>> {
        self.0.borrow()
    }

    #[inline]
    pub fn has(&self, row: Row) -> bool {
        self.borrow().get(row as usize).is_some_and(Option::is_some)
    }

    #[inline]
    pub fn get(&self, row: Row) -> Option<T>
    where
        T: Clone,
    {
        self.borrow().get(row as usize)?.clone()
    }

    /// A copy, with only the rows that are wanted.
    pub fn only(&self, is_wanted: impl Fn(Row) -> bool) -> Self
    where
        T: Clone,
    {
        let clone = |(value, row): (&Option<T>, Row)| is_wanted(row).then(|| value.clone())?;
        Self(self.borrow().iter().zip(0..).map(clone).collect())
    }

    /// Returns the old value, for the caller to drop with nothing borrowed.
    #[inline]
    pub fn set(&self, mc: &Mutation<'gc>, row: Row, value: T) -> Option<T> {
        self.reserve(mc, row);
        self.0.replace(mc, row as usize, Some(value))
    }

    /// Lends `work` the values of `rows`, side by side, and puts them back even if it panics.
    /// The whole column counts as written.
    pub fn gather(&self, mc: &Mutation<'gc>, rows: &[Row], work: impl FnOnce(&mut [(T, Row)])) {
        let mut editor = edit(mc, &self.0);
        let len = editor.len();
        let all = editor.slice_mut(0..len);
        let mut values = Vec::with_capacity(rows.len());
        values.extend(rows.iter().filter_map(|&row| Some((all[row as usize].take()?, row))));
        let outcome = catch(|| work(&mut values));
        values.into_iter().for_each(|(value, row)| all[row as usize] = Some(value));
        outcome.unwrap_or_else(|panic| resume(panic));
    }

    /// Makes room for the rows up to `last`.
    #[inline]
    pub fn reserve(&self, mc: &Mutation<'gc>, last: Row) {
        if last as usize >= self.0.len() {
            self.grow(mc, last);
        }
    }

    #[inline]
    pub fn take(&self, mc: &Mutation<'gc>, row: Row) -> Option<T> {
        if self.has(row) { self.0.replace(mc, row as usize, None) } else { None }
    }

    #[cold]
    fn grow(&self, mc: &Mutation<'gc>, row: Row) {
        let len = self.0.len();
        self.0.extend(mc, (len..grown(len, row)).map(|_| None));
        self.0.shrink_to_fit(mc);
    }
}

/// The first item is in row 0, and so on.
impl<T> FromIterator<T> for Column<'_, T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().map(Some).collect())
    }
}

impl<T> Default for Column<'_, T> {
    fn default() -> Self {
        Self(GcVec::new())
    }
}

/// An object that several views or stages share. Leak reports show it as part of a view.
#[derive(Trace, Default)]
#[trace(role = Storage("{rows}"))]
pub(crate) struct Common<T>(#[trace(flatten)] pub T);

impl<T> Deref for Common<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Gives out rows, and keeps them dense by reusing those that come back.
#[derive(Trace, Default)]
pub(crate) struct Numbers {
    free: Vec<Row>,
    next: Row,
}

impl Numbers {
    #[inline]
    pub fn take(&mut self) -> Row {
        self.free.pop().unwrap_or_else(|| {
            let row = self.next;
            self.next = row.checked_add(1).expect("a list view holds fewer than 2^32 items");
            row
        })
    }

    pub fn give_back(&mut self, row: Row) {
        self.free.push(row);
        if self.free.len() == self.next as usize {
            *self = Self::default();
        }
    }
}
