//! Where objects live. Nothing here decides when to collect or what is reachable.
//!
//! A block is always in the list of its youngest generation, except from the end of marking to its
//! sweep, when it is condemned. It is offered for allocation when it has room, is not condemned,
//! has no destructors to wait for, and no thread owns it.

mod bitmap;
mod block;
mod class;
mod cursor;
mod list;
mod object;
mod pool;
mod sweep;
mod vtable;

use std::alloc::Layout;

use crate::sys::{Allocation, memory as system};

use block::{Backing, BlockPtr, Trial};

pub(crate) use class::{BLOCK_BYTES, Class};
pub(crate) use cursor::Cursors;
use list::BlockList;
pub use object::ObjectPtr;
pub(crate) use object::Weakness;
use pool::{Frame, Pool};
use sweep::Doomed;
pub(crate) use vtable::VTable;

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
    by_generation: [BlockList<0>; 3],
    with_room: [BlockList<1>; Class::COUNT],
    condemned: Vec<BlockPtr>,
    doomed: Vec<Doomed>,
    poison: bool,
    pub(crate) usage: Usage,
}

impl Space {
    pub(crate) fn new(poison: bool) -> Self {
        Self {
            pool: Pool::default(),
            by_generation: Default::default(),
            with_room: std::array::from_fn(|_| BlockList::default()),
            condemned: Vec::new(),
            doomed: Vec::new(),
            poison,
            usage: Usage::default(),
        }
    }

    /// Gives a thread a block to allocate from, keeping `block_bytes` within `allowance`.
    fn lend(&mut self, class: Class, allowance: usize) -> Option<BlockPtr> {
        let block = match self.with_room[class.index()].pop() {
            Some(block) => block,
            None if self.usage.block_bytes + BLOCK_BYTES > allowance => return None,
            None => {
                let frame = self.pool.take()?;
                self.usage.block_bytes += BLOCK_BYTES;
                BlockPtr::small(frame, class)
            }
        };
        self.by_generation[usize::from(block.generation.replace(0))].remove(block);
        self.by_generation[0].insert(block);
        Some(block)
    }

    /// A block for one object. The caller fills it in before anything can unwind.
    pub(crate) fn allocate_large(
        &mut self,
        payload: Layout,
        has_drop: bool,
        allowance: usize,
    ) -> Option<ObjectPtr> {
        let size = BlockPtr::large_layout(payload)?.size();
        let block_bytes = self.usage.block_bytes.checked_add(size).filter(|&n| n <= allowance)?;
        let block = BlockPtr::large(payload, has_drop)?;
        self.usage.block_bytes = block_bytes;
        self.by_generation[0].insert(block);
        self.commit(block, 1);
        block.objects_in(block.allocated()).next()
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
        if block.undropped.get() > 0 || block.trial.get() != Trial::None {
            return;
        }
        let free = block.cells - block.objects.get();
        if free == block.cells {
            self.by_generation[usize::from(block.generation.get())].remove(block);
            self.free(block);
        } else if let Backing::Small { class, .. } = block.backing
            // A nearly full block would cost more to sweep again than its room is worth.
            && free >= block.cells.div_ceil(8)
        {
            self.with_room[class.index()].insert(block);
        }
    }

    fn free(&mut self, block: BlockPtr) {
        match block.backing {
            Backing::Small { chunk, .. } => {
                self.usage.block_bytes -= BLOCK_BYTES;
                self.pool.give(Frame { start: block.start(), chunk });
            }
            Backing::Large { start, layout } => {
                self.usage.block_bytes -= layout.size();
                // SAFETY: I6. The block is empty and in no list, so nothing refers to it.
                drop(unsafe { Allocation::reclaim(start, layout) });
            }
        }
    }

    /// The blocks that may hold objects of `generation` or younger, the condemned aside.
    fn blocks(&self, generation: usize) -> impl Iterator<Item = BlockPtr> {
        self.by_generation[..=generation].iter().flat_map(BlockList::iter)
    }

    /// Every object. It needs a pause with no collection in progress.
    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectPtr> {
        self.blocks(crate::MAX_GENERATION).flat_map(|block| block.objects_in(block.allocated()))
    }

    pub(crate) fn free_bytes(&self) -> usize {
        self.pool.free_bytes()
    }

    /// Returns up to `most` bytes of empty blocks to the system, keeping `reserve` bytes.
    pub(crate) fn trim(&mut self, reserve: usize, most: usize) {
        self.pool.trim(reserve, most);
    }
}
