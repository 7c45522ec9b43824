//! Memory that holds no object: empty frames for blocks, and what is on its way to the system.
//!
//! Frames come from the allocator in chunks. An empty one is *warm* while it is likely to be used
//! again, and *cold* once its pages have been discarded, or before they were ever touched. A chunk
//! goes back to the allocator when all of its frames are cold, so a survivor keeps only its own
//! frame resident.

use std::alloc::Layout;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ptr::NonNull;

use super::Budget;
use super::class::BLOCK_BYTES;
use crate::sys::{Allocation, Segmented, memory};

const CHUNK_FRAMES: usize = if cfg!(any(miri, loom)) { 2 } else { 16 };
const CHUNK_BYTES: usize = CHUNK_FRAMES * BLOCK_BYTES;
const ALL_FRAMES: u32 = (1 << CHUNK_FRAMES) - 1;

/// The bytes that the system takes back in the time of one step.
const BYTES_PER_STEP: usize = 256;
/// Released memory is left to the allocator to use again, unless there is more than this.
const REUSABLE_BYTES: usize = 1 << 20;

struct Chunk {
    memory: Allocation,
    /// A bit for each cold frame.
    cold: u32,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Taken from the back, so that the nursery stays in cache, and discarded from the front.
    warm: VecDeque<NonNull<u8>>,
    chunks: BTreeMap<usize, Chunk>,
    with_cold: BTreeSet<usize>,
    cold_frames: usize,
    /// Large objects and buffers, with how much of each has yet to be discarded.
    released: Segmented<(Allocation, usize)>,
    released_bytes: usize,
    /// The bytes freed since this was last taken.
    pub(super) freed_bytes: usize,
}

impl Pool {
    pub(super) fn take(&mut self) -> Option<NonNull<u8>> {
        self.warm.pop_back().or_else(|| self.take_cold())
    }

    fn take_cold(&mut self) -> Option<NonNull<u8>> {
        let address = self.with_cold.first().copied().or_else(|| self.grow())?;
        let chunk = self.chunks.get_mut(&address)?;
        let offset = chunk.cold.trailing_zeros() as usize * BLOCK_BYTES;
        chunk.cold &= chunk.cold - 1;
        if chunk.cold == 0 {
            self.with_cold.remove(&address);
        }
        self.cold_frames -= 1;
        NonNull::new(chunk.memory.start().as_ptr().wrapping_add(offset))
    }

    fn grow(&mut self) -> Option<usize> {
        let memory = Allocation::try_new(Layout::from_size_align(CHUNK_BYTES, BLOCK_BYTES).ok()?)?;
        memory::forbid_access(memory.start(), CHUNK_BYTES);
        let address = memory.start().addr().get();
        self.chunks.insert(address, Chunk { memory, cold: ALL_FRAMES });
        self.with_cold.insert(address);
        self.cold_frames += CHUNK_FRAMES;
        Some(address)
    }

    pub(super) fn give(&mut self, frame: NonNull<u8>) {
        memory::forbid_access(frame, BLOCK_BYTES);
        self.warm.push_back(frame);
    }

    /// Has [`Self::trim`] free `allocation`, which for a large one takes longer than a pause may.
    pub(super) fn release(&mut self, allocation: Allocation) {
        let size = allocation.size();
        self.released_bytes += size;
        self.released.push((allocation, size));
    }

    pub(super) fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    /// The bytes that the system cannot use for anything else.
    pub(super) fn held_bytes(&self) -> usize {
        let cold = if memory::CAN_DISCARD { 0 } else { self.cold_frames };
        (self.warm.len() + cold) * BLOCK_BYTES + self.released_bytes
    }

    /// Returns memory to the system but for `reserve` bytes of frames, and says whether it finished.
    pub(super) fn trim(&mut self, reserve: usize, budget: &mut Budget) -> bool {
        loop {
            let excess = self.warm.len().saturating_sub(reserve / BLOCK_BYTES);
            let is_finished = excess == 0 && self.released.is_empty();
            if is_finished || budget.is_spent() {
                return is_finished;
            }
            let bytes = match self.released.pop() {
                Some((allocation, left)) => self.free_piece(allocation, left),
                None => self.discard_frames(excess.min(CHUNK_FRAMES)),
            };
            budget.spend(1 + bytes / BYTES_PER_STEP);
            self.freed_bytes = self.freed_bytes.saturating_add(bytes);
        }
    }

    fn free_piece(&mut self, allocation: Allocation, left: usize) -> usize {
        let rest = (left - 1) / CHUNK_BYTES * CHUNK_BYTES;
        if self.released_bytes > REUSABLE_BYTES {
            allocation.discard(rest..left);
        }
        self.released_bytes -= left - rest;
        if rest > 0 {
            self.released.push((allocation, rest));
        }
        left - rest
    }

    fn discard_frames(&mut self, count: usize) -> usize {
        let mut frames = Vec::from_iter(self.warm.drain(..count).map(|frame| frame.addr().get()));
        frames.sort_unstable();
        // Neighbours are of one chunk, or else split below, and share a system call.
        for mut run in frames.chunk_by(|&a, &b| a + BLOCK_BYTES == b) {
            while let Some(&first) = run.first() {
                run = &run[self.discard_run(first, run.len())..];
            }
        }
        self.warm.shrink_to(self.warm.len() * 4);
        count * BLOCK_BYTES
    }

    /// Discards up to `most` frames from `first` on, and returns how many its chunk had.
    fn discard_run(&mut self, first: usize, most: usize) -> usize {
        let (&address, chunk) =
            self.chunks.range_mut(..=first).next_back().expect("a chunk outlives its frames");
        let index = (first - address) / BLOCK_BYTES;
        let count = most.min(CHUNK_FRAMES - index);
        chunk.memory.discard(index * BLOCK_BYTES..(index + count) * BLOCK_BYTES);
        chunk.cold |= ((1 << count) - 1) << index;
        self.cold_frames += count;
        if chunk.cold == ALL_FRAMES {
            self.chunks.remove(&address);
            self.with_cold.remove(&address);
            self.cold_frames -= CHUNK_FRAMES;
        } else {
            self.with_cold.insert(address);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_goes_back_with_its_last_frame_and_cold_frames_are_used_again() {
        let mut pool = Pool::default();
        let mut frames = Vec::from_iter((0..3 * CHUNK_FRAMES).map(|_| pool.take().unwrap()));
        let kept = frames.swap_remove(1);
        frames.into_iter().for_each(|frame| pool.give(frame));
        assert!(!pool.trim(0, &mut Budget::of(1)));
        assert!(pool.trim(0, &mut Budget::unlimited()));
        assert_eq!((pool.chunks.len(), pool.cold_frames), (1, CHUNK_FRAMES - 1));

        assert!((1..CHUNK_FRAMES).all(|_| pool.take().unwrap() != kept));
        assert_eq!((pool.chunks.len(), pool.held_bytes()), (1, 0));
    }
}
