//! Lists of blocks.

#![forbid(unsafe_code)]

use std::ops::Deref;

use super::Class;
use super::block::BlockPtr;
use super::class::ClassSet;

/// The blocks of one generation, with constant-time removal.
#[derive(Default)]
pub(super) struct BlockList(Vec<BlockPtr>);

impl BlockList {
    pub(super) fn insert(&mut self, block: BlockPtr) {
        block.position.set(u32::try_from(self.0.len()).expect("a heap holds under 2^32 blocks"));
        self.0.push(block);
    }

    /// The last block takes its place, so a walk from the end down misses none.
    pub(super) fn remove(&mut self, block: BlockPtr) {
        let position = block.position.get();
        assert!(self.0.swap_remove(position as usize) == block);
        if let Some(moved) = self.0.get(position as usize) {
            moved.position.set(position);
        }
    }

    /// Moves every block to `blocks`, and touches none.
    pub(super) fn drain_into(&mut self, blocks: &mut Vec<BlockPtr>) {
        if blocks.is_empty() && blocks.capacity() == 0 {
            std::mem::swap(blocks, &mut self.0);
        }
        blocks.append(&mut self.0);
    }
}

impl Deref for BlockList {
    type Target = [BlockPtr];

    fn deref(&self) -> &[BlockPtr] {
        &self.0
    }
}

/// Blocks that have room, by class. It costs nothing for the classes that have never had one.
#[derive(Default)]
pub(super) struct Offers {
    lists: Vec<Vec<BlockPtr>>,
    filled: ClassSet,
}

impl Offers {
    pub(super) fn push(&mut self, class: Class, block: BlockPtr) {
        if self.lists.len() <= class.index() {
            self.lists.resize_with(class.index() + 1, Vec::new);
        }
        self.lists[class.index()].push(block);
        self.filled = self.filled.with(class);
    }

    /// A block of the smallest of `classes` that has one.
    #[inline]
    pub(super) fn pop(&mut self, classes: ClassSet) -> Option<BlockPtr> {
        let class = self.filled.among(classes).next()?;
        let list = &mut self.lists[class.index()];
        if list.len() == 1 {
            self.filled = self.filled.without(class);
        }
        list.pop()
    }

    pub(super) fn clear(&mut self) {
        std::mem::take(&mut self.filled).for_each(|class| self.lists[class.index()].clear());
    }
}
