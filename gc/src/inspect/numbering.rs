//! Finding an object's node. A table of blocks stays in the cache, where one of objects would not.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::space::{BLOCK_BYTES, ObjectPtr, Space};

/// Numbers objects in the order of [`Space::objects`], which rises within each block.
pub(crate) struct Numbering {
    addresses: Vec<usize>,
    blocks: FxHashMap<usize, Range<usize>>,
}

/// A payload starts after its block's header, by at most `BLOCK_BYTES`.
fn block_of(address: usize) -> usize {
    (address - 1) / BLOCK_BYTES
}

impl Numbering {
    #[cfg_attr(not(debug_assertions), inline)]
    pub(super) fn of(space: &Space) -> Self {
        let mut addresses = Vec::with_capacity(space.usage.objects);
        addresses.extend(space.objects().map(ObjectPtr::addr));
        let (mut blocks, mut start) = (FxHashMap::default(), 0);
        for block in addresses.chunk_by(|&a, &b| block_of(a) == block_of(b)) {
            blocks.insert(block_of(block[0]), start..start + block.len());
            start += block.len();
        }
        Self { addresses, blocks }
    }

    pub(super) fn len(&self) -> usize {
        self.addresses.len()
    }

    #[cfg_attr(not(debug_assertions), inline)]
    pub(super) fn node(&self, object: ObjectPtr) -> u32 {
        let node = self.blocks.get(&block_of(object.addr())).and_then(|block| {
            Some(block.start + self.addresses[block.clone()].binary_search(&object.addr()).ok()?)
        });
        node.expect("an object points to a freed one: check its `Trace` impl") as u32
    }
}
