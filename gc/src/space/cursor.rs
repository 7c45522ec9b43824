//! Bump allocation. Each thread owns one block of each class that it uses, and goes through its
//! free runs in order.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::block::BlockPtr;
use super::class::{Class, ClassSet};
use super::moments::{Moment, RunLog};
use super::{ObjectPtr, Space};
use crate::sys::memory;

/// Free cells in a row, of a block that one thread owns. The pointers are to payloads.
struct Cursor {
    next: Cell<*mut u8>,
    /// Where allocation stops: at `end`, or at `next` while the cursor is stopped.
    limit: Cell<*mut u8>,
    end: Cell<*mut u8>,
    block: Cell<Option<BlockPtr>>,
}

impl Cursor {
    const fn new() -> Self {
        let null = std::ptr::null_mut();
        let (next, limit, end) = (Cell::new(null), Cell::new(null), Cell::new(null));
        Self { next, limit, end, block: Cell::new(None) }
    }

    /// The next cell, given the class that the run was found for.
    #[inline(always)]
    fn take(&self, class: Class) -> Option<ObjectPtr> {
        let payload = self.next.get();
        if payload == self.limit.get() {
            return None;
        }
        self.next.set(payload.wrapping_add(class.cell_bytes()));
        // SAFETY: I6. The cell is free, in a block that this thread owns.
        let object = unsafe { ObjectPtr::from_payload(payload) };
        memory::allow_access(object.header().cast(), class.cell_bytes());
        Some(object)
    }

    /// Moves to `offsets` of `block`, and is stopped.
    fn set(&self, block: BlockPtr, offsets: Range<usize>) {
        self.next.set(block.payload_at(offsets.start));
        self.end.set(block.payload_at(offsets.end));
        self.stop();
    }

    #[inline]
    fn stop(&self) {
        self.limit.set(self.next.get());
    }

    fn commit(&self, class: Class, space: &mut Space) {
        if let Some(block) = self.block.get() {
            let objects = block.commit(class, block.offset_of(self.next.get()));
            space.usage.add(objects, class.cell_bytes());
            let demand = &mut space.demand[class.index()];
            *demand = demand.saturating_add(objects * class.cell_bytes());
        }
    }

    fn release(&self, class: Class, space: &mut Space) {
        self.commit(class, space);
        if let Some(block) = self.block.take() {
            self.set(block, 0..0);
            space.refile(block);
        }
    }
}

pub(crate) struct Cursors {
    by_class: [Cursor; Class::COUNT],
    /// The classes whose cursors may have a block, and those whose cursors may not be stopped.
    used: Cell<ClassSet>,
    running: Cell<ClassSet>,
    log: RefCell<RunLog>,
}

impl Cursors {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            by_class: [const { Cursor::new() }; Class::COUNT],
            used: Cell::default(),
            running: Cell::default(),
            log: RefCell::default(),
        }
    }

    /// A cell from the current run. The caller fills it in before anything can unwind.
    #[inline(always)]
    pub(crate) fn bump(&self, class: Class) -> Option<ObjectPtr> {
        self.by_class[class.index()].take(class)
    }

    /// The same, from a run that is new, or that a moment has stopped.
    #[inline]
    pub(crate) fn resume(&self, class: Class) -> Option<ObjectPtr> {
        let cursor = &self.by_class[class.index()];
        cursor.limit.set(cursor.end.get());
        let object = cursor.take(class)?;
        self.running.update(|running| running.with(class));
        self.log.borrow_mut().record(object.addr()..cursor.end.get().addr());
        Some(object)
    }

    #[inline]
    pub(crate) fn is_used_up(&self, class: Class) -> bool {
        let cursor = &self.by_class[class.index()];
        cursor.next.get() == cursor.end.get()
    }

    /// Moves from a run that is used up to the next of the owned block, if it has one.
    #[inline]
    pub(crate) fn advance(&self, class: Class) -> bool {
        let cursor = &self.by_class[class.index()];
        let Some(block) = cursor.block.get() else { return false };
        let run = block.next_run(class, block.offset_of(cursor.end.get()));
        run.map(|run| cursor.set(block, run)).is_some()
    }

    /// Swaps the owned block for one with room, unless that would take `space` past `allowance`.
    pub(crate) fn refill(&self, class: Class, space: &mut Space, allowance: usize) {
        let cursor = &self.by_class[class.index()];
        self.used.update(|used| used.with(class));
        cursor.release(class, space);
        if let Some(block) = space.lend(class, allowance) {
            block.prefetch_free_cells();
            cursor.block.set(Some(block));
            cursor.set(block, 0..0);
            self.advance(class);
        }
    }

    /// Brings the counts of `space` up to date.
    pub(crate) fn commit(&self, space: &mut Space) {
        self.used.get().for_each(|class| self.by_class[class.index()].commit(class, space));
    }

    /// Gives up every block without offering it to others, for a heap that is going away.
    pub(crate) fn abandon(&self, space: &mut Space) {
        self.commit(space);
        self.used.take();
    }

    /// Hands every block back, as a pause needs.
    pub(crate) fn release(&self, space: &mut Space) {
        self.used.take().for_each(|class| self.by_class[class.index()].release(class, space));
        self.running.take();
        self.log.borrow_mut().reset();
    }
}

/// For [moments](super::moments).
impl Cursors {
    /// The present moment, which is of use until [`Self::end_moment`].
    #[inline]
    pub(crate) fn begin_moment(&self) -> Moment {
        self.running.take().for_each(|class| self.by_class[class.index()].stop());
        self.log.borrow_mut().begin()
    }

    #[inline]
    pub(crate) fn end_moment(&self) {
        self.log.borrow_mut().end();
    }

    /// Notes an object that has a block of its own.
    pub(crate) fn note_large(&self, object: ObjectPtr) {
        self.log.borrow_mut().record(object.addr()..object.addr() + 1);
    }

    pub(crate) fn has_allocated_since(&self, moment: Moment, object: ObjectPtr) -> bool {
        self.log.borrow_mut().contains_since(moment, object.addr())
    }
}
