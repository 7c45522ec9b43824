//! Layer 2: where objects live. Nothing here decides when to collect or what is reachable.
//!
//! A block is always in the list of its youngest generation, except from the end of marking to its
//! sweep, when it is condemned. It is offered for allocation when it has room, is not condemned,
//! has no destructors to wait for, and no thread owns it.

mod block;
mod budget;
mod class;
mod cursor;
mod list;
#[cfg(loom)]
pub(crate) mod liveness;
mod moments;
mod object;
mod pool;
mod sweep;

use std::alloc::Layout;

pub(crate) use block::Vacancy;
pub(crate) use block::marks::Fate;
use block::marks::Verdict;
use block::{Backing, BlockPtr, Room};
pub(crate) use budget::Budget;
use class::ClassSet;
pub(crate) use class::{BLOCK_BYTES, Class, Kind};
pub(crate) use cursor::Cursors;
use list::{BlockList, Offers};
pub use moments::Moment;
pub use object::ObjectPtr;
pub(crate) use object::Weakness;
use pool::Pool;
pub(crate) use sweep::{Doomed, Resetting};

use crate::sys::{Allocation, Segmented};

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// Objects not yet swept, and the bytes of their cells.
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
    /// The same two, ever.
    pub(crate) allocated_objects: u64,
    pub(crate) allocated_bytes: u64,
    /// The bytes of the blocks that hold those objects.
    pub(crate) block_bytes: usize,
}

impl Usage {
    fn add(&mut self, objects: usize, bytes_each: usize) {
        self.objects += objects;
        self.bytes += objects * bytes_each;
        self.allocated_objects += objects as u64;
        self.allocated_bytes += (objects * bytes_each) as u64;
    }
}

pub(crate) struct Space {
    pool: Pool,
    by_generation: [BlockList; 3],
    /// By generation: the blocks of equal cells, and the mixed ones.
    with_cells: [Offers; 3],
    with_holes: [Offers; 3],
    /// The bytes of sparse blocks that a full collection may still leave to each class. What a class
    /// allocates meanwhile adds to them, since it would fill mixed blocks itself, and more slowly.
    demand: [usize; Class::COUNT],
    verdict: Verdict,
    condemned: Vec<BlockPtr>,
    doomed: Segmented<Doomed>,
    poison: bool,
    pub(crate) usage: Usage,
}

impl Space {
    pub(crate) fn new(poison: bool) -> Self {
        Self {
            pool: Pool::default(),
            by_generation: Default::default(),
            with_cells: Default::default(),
            with_holes: Default::default(),
            demand: [0; Class::COUNT],
            verdict: Verdict::default(),
            condemned: Vec::new(),
            doomed: Segmented::default(),
            poison,
            usage: Usage::default(),
        }
    }

    /// Gives a thread a block to allocate from, keeping `block_bytes` within `allowance`.
    fn lend(&mut self, class: Class, allowance: usize) -> Option<BlockPtr> {
        let may_grow = self.usage.block_bytes.saturating_add(BLOCK_BYTES) <= allowance;
        let own = ClassSet::default().with(class);
        let mut offered = self.with_cells.iter_mut().find_map(|offers| offers.pop(own));
        // An empty frame is quicker to fill than holes are, if it is resident anyway.
        if offered.is_none() && !(may_grow && self.pool.has_warm()) {
            let classes = class.roomy_enough();
            offered = self.with_holes.iter_mut().find_map(|offers| offers.pop(classes));
        }
        let block = match offered {
            // It keeps its place, or a reset that is under way could miss it.
            Some(block) if block.marks.youngest() == 0 => return Some(block),
            Some(block) => {
                self.by_generation[block.marks.youngest()].remove(block);
                block.marks.set_youngest(0);
                block
            }
            None if !may_grow => return None,
            None => {
                let frame = self.pool.take()?;
                self.usage.block_bytes += BLOCK_BYTES;
                BlockPtr::small(frame, class, &self.verdict)
            }
        };
        self.by_generation[0].insert(block);
        Some(block)
    }

    /// Memory for a large object, if `allowance` has room for it now.
    pub(crate) fn find_vacancy(&mut self, payload: Layout, allowance: usize) -> Option<Vacancy> {
        let most = allowance.saturating_sub(self.usage.block_bytes);
        Vacancy::new(payload, |layout| self.pool.take_large(layout, most))
    }

    /// Makes `vacancy` an object. The caller fills it in before anything can unwind.
    ///
    /// # Errors
    ///
    /// If other objects have taken the room that `allowance` had.
    pub(crate) fn occupy(
        &mut self,
        vacancy: Vacancy,
        kind: Kind,
        allowance: usize,
    ) -> Result<ObjectPtr, Vacancy> {
        if vacancy.memory.size() > allowance.saturating_sub(self.usage.block_bytes) {
            return Err(vacancy);
        }
        self.usage.block_bytes += vacancy.memory.size();
        let block = BlockPtr::large(vacancy, kind, &self.verdict);
        self.by_generation[0].insert(block);
        self.usage.add(1, block.extent(0).len());
        Ok(block.object(0))
    }

    /// Frees a block that no thread owns, or offers it for allocation, if its state allows.
    fn refile(&mut self, block: BlockPtr) {
        if block.undropped.get() > 0 || block.marks.is_condemned() {
            return;
        }
        let generation = block.marks.youngest();
        if block.objects.get() == 0 {
            self.by_generation[generation].remove(block);
            return self.free(block);
        }
        match block.room() {
            Some(Room::Cells(class)) => self.with_cells[generation].push(class, block),
            Some(Room::Holes(class)) => self.with_holes[generation].push(class, block),
            None => {}
        }
    }

    fn free(&mut self, block: BlockPtr) {
        let start = block.start();
        match block.release() {
            Backing::Frame => {
                self.usage.block_bytes -= BLOCK_BYTES;
                self.pool.give(start);
            }
            Backing::Large(memory) => {
                self.usage.block_bytes -= memory.size();
                self.pool.give_large(memory);
            }
        }
    }

    /// The blocks that may hold objects of `generation` or younger, the condemned aside.
    fn blocks(&self, generation: usize) -> impl Iterator<Item = BlockPtr> {
        self.by_generation[..=generation].iter().flat_map(|list| list.iter().copied())
    }

    /// Every object. It needs a pause with no collection in progress.
    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectPtr> {
        self.blocks(crate::MAX_GENERATION).flat_map(|block| block.objects_in(block.allocated()))
    }

    /// The bytes that hold no object, and that the system does not have back.
    pub(crate) fn free_bytes(&self) -> usize {
        self.pool.held_bytes()
    }

    /// Has `allocation` freed in pieces, by [`Self::trim`].
    pub(crate) fn release(&mut self, allocation: Allocation) {
        self.pool.release(allocation);
    }

    pub(crate) fn has_released(&self) -> bool {
        self.pool.has_released()
    }

    /// Returns memory to the system but for `reserve` bytes of empty blocks, and as many that large
    /// objects have left. Says whether it finished.
    pub(crate) fn trim(&mut self, reserve: usize, budget: &mut Budget) -> bool {
        self.pool.trim(reserve, budget)
    }

    /// The bytes that trimming has freed since the last call.
    pub(crate) fn take_freed_bytes(&mut self) -> usize {
        std::mem::take(&mut self.pool.freed_bytes)
    }
}
