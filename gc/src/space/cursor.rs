//! Bump allocation. Each thread owns one block of each class that it uses, and runs through its
//! free cells in order, so that everything before the cursor is in use.

use std::cell::{Cell, RefCell};

use super::block::{BlockPtr, Run};
use super::class::Class;
use super::moments::{Moment, RunLog};
use super::{ObjectPtr, Space};

struct Cursor {
    run: Run,
    block: Cell<Option<BlockPtr>>,
    /// The cell that ends the run.
    end_index: Cell<usize>,
}

impl Cursor {
    const fn new() -> Self {
        Self { run: Run::empty(), block: Cell::new(None), end_index: Cell::new(0) }
    }
}

pub(crate) struct Cursors {
    by_class: [Cursor; Class::COUNT],
    /// A bit for each class whose cursor may have a block.
    used: Cell<u128>,
    /// A bit for each class whose run may not be stopped.
    running: Cell<u128>,
    log: RefCell<RunLog>,
}

const _: () = assert!(Class::COUNT <= u128::BITS as usize);

impl Cursors {
    pub(crate) fn new() -> Self {
        Self {
            by_class: [const { Cursor::new() }; Class::COUNT],
            used: Cell::new(0),
            running: Cell::new(0),
            log: RefCell::default(),
        }
    }

    /// A cell from the current run. The caller fills it in before anything can unwind.
    #[inline(always)]
    pub(crate) fn bump(&self, class: Class) -> Option<ObjectPtr> {
        self.by_class[class.index()].run.take(class)
    }

    /// A cell from a run that is new, or that a moment has stopped.
    #[inline]
    pub(crate) fn resume(&self, class: Class) -> Option<ObjectPtr> {
        let run = &self.by_class[class.index()].run;
        let addresses = run.resume();
        let object = run.take(class)?;
        self.running.update(|running| running | 1 << class.index());
        self.log.borrow_mut().record(addresses);
        Some(object)
    }

    /// Notes an object that has a block of its own.
    pub(crate) fn note_large(&self, object: ObjectPtr) {
        self.log.borrow_mut().record(object.addr()..object.addr() + 1);
    }

    /// The present moment, which is of use until [`Self::end_moment`].
    #[inline]
    pub(crate) fn begin_moment(&self) -> Moment {
        self.among(self.running.take()).for_each(|cursor| cursor.run.stop());
        self.log.borrow_mut().begin()
    }

    #[inline]
    pub(crate) fn end_moment(&self) {
        self.log.borrow_mut().end();
    }

    pub(crate) fn has_allocated_since(&self, moment: Moment, object: ObjectPtr) -> bool {
        self.log.borrow_mut().contains_since(moment, object.addr())
    }

    /// Moves to the next free run of the owned block, if it has one.
    pub(crate) fn advance(&self, class: Class) -> bool {
        let cursor = &self.by_class[class.index()];
        let Some(block) = cursor.block.get() else { return false };
        let Some(cells) = block.free_run(cursor.end_index.get()) else { return false };
        cursor.end_index.set(cells.end);
        cursor.run.set(block, cells);
        true
    }

    /// Swaps the owned block for one with room, unless that would take `space` past `allowance`.
    pub(crate) fn refill(&self, class: Class, space: &mut Space, allowance: usize) -> bool {
        let cursor = &self.by_class[class.index()];
        self.used.update(|used| used | 1 << class.index());
        cursor.release(space);
        cursor.block.set(space.lend(class, allowance));
        self.advance(class)
    }

    /// Brings the counts of `space` up to date.
    pub(crate) fn commit(&self, space: &mut Space) {
        self.among(self.used.get()).for_each(|cursor| cursor.commit(space));
    }

    /// Hands every block back, as a pause needs.
    pub(crate) fn release(&self, space: &mut Space) {
        self.among(self.used.get()).for_each(|cursor| cursor.release(space));
        self.used.set(0);
        self.running.set(0);
        self.log.borrow_mut().reset();
    }

    #[inline]
    fn among(&self, mut classes: u128) -> impl Iterator<Item = &Cursor> {
        std::iter::from_fn(move || {
            let first = classes.trailing_zeros() as usize;
            classes &= classes.checked_sub(1)?;
            self.by_class.get(first)
        })
    }
}

impl Cursor {
    #[inline]
    fn commit(&self, space: &mut Space) {
        if let Some(block) = self.block.get() {
            let unused = self.run.bytes_left() / block.cell_bytes;
            space.commit(block, self.end_index.get() - unused);
        }
    }

    #[inline]
    fn release(&self, space: &mut Space) {
        self.commit(space);
        if let Some(block) = self.block.take() {
            self.run.clear();
            self.end_index.set(0);
            space.refile(block);
        }
    }
}
