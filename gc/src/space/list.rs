//! A set of blocks with constant-time removal.

use super::block::BlockPtr;

/// `LINK` picks which of a block's `positions` this list uses.
#[derive(Default)]
pub(super) struct BlockList<const LINK: usize>(Vec<BlockPtr>);

impl<const LINK: usize> BlockList<LINK> {
    pub(super) fn insert(&mut self, block: BlockPtr) {
        if block.positions[LINK].get().is_none() {
            let position = u32::try_from(self.0.len()).expect("a heap holds under 2^32 blocks");
            block.positions[LINK].set(Some(position));
            self.0.push(block);
        }
    }

    pub(super) fn remove(&mut self, block: BlockPtr) {
        let Some(position) = block.positions[LINK].take() else { return };
        self.0.swap_remove(position as usize);
        if let Some(moved) = self.0.get(position as usize) {
            moved.positions[LINK].set(Some(position));
        }
    }

    pub(super) fn pop(&mut self) -> Option<BlockPtr> {
        self.0.pop().inspect(|block| block.positions[LINK].set(None))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = BlockPtr> {
        self.0.iter().copied()
    }
}
