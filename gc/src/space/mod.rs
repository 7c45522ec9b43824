//! Layer 2: where objects live. Nothing here decides when to collect or what is reachable.
//!
//! A block is always in the list of its youngest generation, except from the end of marking to its
//! sweep, when it is condemned. It is offered for allocation when it has room, is not condemned,
//! has no destructors to wait for, and no thread owns it.

mod bitmap;
mod block;
mod budget;
mod class;
mod cursor;
mod list;
#[cfg(loom)]
pub(crate) mod liveness;
mod marks;
mod moments;
mod object;
mod pool;
mod sweep;

use std::alloc::Layout;

use block::{Backing, BlockPtr};
pub(crate) use budget::Budget;
pub(crate) use class::{BLOCK_BYTES, Class, Kind};
pub(crate) use cursor::Cursors;
use list::BlockList;
pub(crate) use marks::Fate;
use marks::Verdict;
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

pub(crate) struct Space {
    pool: Pool,
    by_generation: [BlockList; 3],
    /// By generation and class. Boxed, so that making a heap takes little stack.
    with_room: [Box<[Vec<BlockPtr>]>; 3],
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
            with_room: std::array::from_fn(|_| vec![Vec::new(); Class::COUNT].into()),
            verdict: Verdict::default(),
            condemned: Vec::new(),
            doomed: Segmented::default(),
            poison,
            usage: Usage::default(),
        }
    }

    /// Gives a thread a block to allocate from, keeping `block_bytes` within `allowance`.
    fn lend(&mut self, class: Class, allowance: usize) -> Option<BlockPtr> {
        let block = match self.with_room.iter_mut().find_map(|lists| lists[class.index()].pop()) {
            // It keeps its place, or a reset that is under way could miss it.
            Some(block) if block.marks.youngest() == 0 => return Some(block),
            Some(block) => {
                self.by_generation[block.marks.youngest()].remove(block);
                block.marks.set_youngest(0);
                block
            }
            None if self.usage.block_bytes.saturating_add(BLOCK_BYTES) > allowance => return None,
            None => {
                let frame = self.pool.take()?;
                self.usage.block_bytes += BLOCK_BYTES;
                BlockPtr::small(frame, class, &self.verdict)
            }
        };
        self.by_generation[0].insert(block);
        Some(block)
    }

    /// A block for one object. The caller fills it in before anything can unwind.
    pub(crate) fn allocate_large(
        &mut self,
        payload: Layout,
        kind: Kind,
        allowance: usize,
    ) -> Option<ObjectPtr> {
        let size = BlockPtr::large_layout(payload)?.size();
        let block_bytes = self.usage.block_bytes.checked_add(size).filter(|&n| n <= allowance)?;
        let block = BlockPtr::large(payload, kind, &self.verdict)?;
        self.usage.block_bytes = block_bytes;
        self.by_generation[0].insert(block);
        self.commit(block, 1);
        Some(block.object(0))
    }

    fn commit(&mut self, block: BlockPtr, end: usize) {
        let added = block.commit(end);
        self.usage.objects += added;
        self.usage.bytes += added * block.cell_bytes;
        self.usage.allocated_objects += added as u64;
        self.usage.allocated_bytes += (added * block.cell_bytes) as u64;
    }

    /// Frees a block that no thread owns, or offers it for allocation, if its state allows.
    fn refile(&mut self, block: BlockPtr) {
        if block.undropped.get() > 0 || block.marks.is_condemned() {
            return;
        }
        let (free, generation) = (block.cells - block.objects.get(), block.marks.youngest());
        if free == block.cells {
            self.by_generation[generation].remove(block);
            self.free(block);
        } else if let Backing::Small(class) = block.backing
            // A nearly full block would cost more to sweep again than its room is worth.
            && free >= block.cells.div_ceil(8)
        {
            self.with_room[generation][class.index()].push(block);
        }
    }

    fn free(&mut self, block: BlockPtr) {
        let start = block.start();
        match block.release() {
            Backing::Small(_) => {
                self.usage.block_bytes -= BLOCK_BYTES;
                self.pool.give(start);
            }
            Backing::Large(memory) => {
                self.usage.block_bytes -= memory.size();
                self.pool.release(memory);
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

    /// Returns memory to the system but for `reserve` bytes of empty blocks. Says whether it finished.
    pub(crate) fn trim(&mut self, reserve: usize, budget: &mut Budget) -> bool {
        self.pool.trim(reserve, budget)
    }

    /// The bytes that trimming has freed since the last call.
    pub(crate) fn take_freed_bytes(&mut self) -> usize {
        std::mem::take(&mut self.pool.freed_bytes)
    }
}
