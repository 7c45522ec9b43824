//! Bump allocation. Each thread owns one block of each class that it uses, and runs through its
//! free cells in order, so that everything before the cursor is in use.

use std::cell::Cell;
use std::ptr;

use super::block::BlockPtr;
use super::class::Class;
use super::{ObjectPtr, Space, system};

struct Cursor {
    /// The payload address of the next cell, and of the cell that ends this free run.
    next: Cell<*mut u8>,
    end: Cell<*mut u8>,
    block: Cell<Option<BlockPtr>>,
    end_index: Cell<usize>,
}

pub(crate) struct Cursors([Cursor; Class::COUNT]);

impl Cursors {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Cursor {
            next: Cell::new(ptr::null_mut()),
            end: Cell::new(ptr::null_mut()),
            block: Cell::new(None),
            end_index: Cell::new(0),
        }))
    }

    /// A cell from the current run. The caller fills it in before anything can unwind.
    #[inline(always)]
    pub(crate) fn bump(&self, class: Class) -> Option<ObjectPtr> {
        let cursor = &self.0[class.index()];
        let payload = cursor.next.get();
        if payload == cursor.end.get() {
            return None;
        }
        cursor.next.set(payload.wrapping_add(class.cell_bytes()));
        // SAFETY: I6. The cell is free, in a block that this thread owns.
        let object = unsafe { ObjectPtr::from_payload(payload) };
        system::allow_access(object.header().cast(), class.cell_bytes());
        Some(object)
    }

    /// Moves to the next free run of the owned block, if it has one.
    pub(crate) fn advance(&self, class: Class) -> bool {
        let cursor = &self.0[class.index()];
        let Some(block) = cursor.block.get() else { return false };
        let Some(run) = block.free_run(cursor.end_index.get()) else { return false };
        cursor.next.set(block.payload(run.start));
        cursor.end.set(block.payload(run.end));
        cursor.end_index.set(run.end);
        true
    }

    /// Swaps the owned block for one with room, unless that would take `space` past `allowance`.
    pub(crate) fn refill(&self, class: Class, space: &mut Space, allowance: usize) -> bool {
        let cursor = &self.0[class.index()];
        cursor.release(space);
        cursor.block.set(space.lend(class, allowance));
        self.advance(class)
    }

    /// Brings the counts of `space` up to date.
    pub(crate) fn commit(&self, space: &mut Space) {
        self.0.iter().for_each(|cursor| cursor.commit(space));
    }

    /// Hands every block back, as a pause needs.
    pub(crate) fn release(&self, space: &mut Space) {
        self.0.iter().for_each(|cursor| cursor.release(space));
    }
}

impl Cursor {
    #[inline]
    fn commit(&self, space: &mut Space) {
        if let Some(block) = self.block.get() {
            let unused = (self.end.get().addr() - self.next.get().addr()) / block.cell_bytes;
            space.commit(block, self.end_index.get() - unused);
        }
    }

    #[inline]
    fn release(&self, space: &mut Space) {
        self.commit(space);
        if let Some(block) = self.block.take() {
            self.next.set(ptr::null_mut());
            self.end.set(ptr::null_mut());
            self.end_index.set(0);
            space.refile(block);
        }
    }
}
