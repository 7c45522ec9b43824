//! The blocks of one generation, with constant-time removal.

use std::ops::Deref;

use super::block::BlockPtr;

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
        blocks.append(&mut self.0);
    }
}

impl Deref for BlockList {
    type Target = [BlockPtr];

    fn deref(&self) -> &[BlockPtr] {
        &self.0
    }
}
