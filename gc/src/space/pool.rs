//! Empty blocks. They come from the system, and go back, a chunk at a time.

use std::alloc::Layout;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;

use super::class::BLOCK_BYTES;
use super::{Allocation, system};

const CHUNK_BLOCKS: usize = if cfg!(any(miri, loom)) { 2 } else { 16 };
const CHUNK_BYTES: usize = CHUNK_BLOCKS * BLOCK_BYTES;

/// The memory of one block.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) start: NonNull<u8>,
    /// The address of the allocation that it is part of.
    pub(super) chunk: usize,
}

struct Chunk {
    memory: Allocation,
    in_use: usize,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Last in, first out, so that the nursery stays in cache.
    free: Vec<Frame>,
    chunks: FxHashMap<usize, Chunk>,
    unused_chunks: usize,
}

impl Pool {
    pub(super) fn take(&mut self) -> Option<Frame> {
        if self.free.is_empty() {
            self.grow()?;
        }
        let frame = self.free.pop()?;
        let chunk = self.chunks.get_mut(&frame.chunk)?;
        self.unused_chunks -= usize::from(chunk.in_use == 0);
        chunk.in_use += 1;
        Some(frame)
    }

    pub(super) fn give(&mut self, frame: Frame) {
        system::forbid_access(frame.start, BLOCK_BYTES);
        let chunk = self.chunks.get_mut(&frame.chunk).expect("a chunk outlives its blocks");
        chunk.in_use -= 1;
        self.unused_chunks += usize::from(chunk.in_use == 0);
        self.free.push(frame);
    }

    pub(super) fn free_bytes(&self) -> usize {
        self.free.len() * BLOCK_BYTES
    }

    /// Returns up to `most` bytes of unused chunks to the system, leaving `reserve` bytes free.
    pub(super) fn trim(&mut self, reserve: usize, most: usize) {
        let excess = self.free_bytes().saturating_sub(reserve).min(most);
        let count = self.unused_chunks.min(excess / CHUNK_BYTES);
        if count == 0 {
            return;
        }
        for (_, chunk) in self.chunks.extract_if(|_, chunk| chunk.in_use == 0).take(count) {
            chunk.memory.return_to_system();
        }
        self.unused_chunks -= count;
        self.free.retain(|frame| self.chunks.contains_key(&frame.chunk));
        self.free.shrink_to(self.free.len() * 2);
        self.chunks.shrink_to(self.chunks.len() * 2);
    }

    fn grow(&mut self) -> Option<()> {
        let memory = Allocation::try_new(Layout::from_size_align(CHUNK_BYTES, BLOCK_BYTES).ok()?)?;
        system::forbid_access(memory.start(), CHUNK_BYTES);
        let chunk = memory.start().addr().get();
        self.free.extend((0..CHUNK_BLOCKS).rev().map(|i| {
            // SAFETY: I5. The offset is inside the chunk.
            Frame { start: unsafe { memory.start().add(i * BLOCK_BYTES) }, chunk }
        }));
        self.chunks.insert(chunk, Chunk { memory, in_use: 0 });
        self.unused_chunks += 1;
        Some(())
    }
}
