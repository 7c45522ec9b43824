//! Setting a cell for the length of a call.

use std::cell::Cell;

/// Puts a cell's old value back when it is dropped, on a panic too.
pub(crate) struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> Restore<'a, T> {
    #[inline(always)]
    pub(crate) fn after(cell: &'a Cell<T>, value: T) -> Self {
        Self(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for Restore<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}
