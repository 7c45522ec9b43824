//! Memory that holds no object: empty frames for blocks, and what is on its way to the system.
//!
//! Frames come from the allocator in chunks. An empty one is *warm* while it is likely to be used
//! again, and *cold* once it is not, or before it was ever touched. The system gets each page whose
//! frames are all cold, so a survivor keeps only its own frame or page resident. A chunk goes back to
//! the allocator when all of its frames are cold.
//!
//! A dead large object's memory is *spare* until it is used again or trimmed. Having the system clear
//! new pages would cost many times what filling them does.

#![forbid(unsafe_code)]

use std::alloc::Layout;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;

use super::Budget;
use super::class::BLOCK_BYTES;
use crate::sys::{Allocation, Segmented, memory};

const CHUNK_FRAMES: usize = if cfg!(any(miri, loom)) { 2 } else { 16 };
const CHUNK_BYTES: usize = CHUNK_FRAMES * BLOCK_BYTES;
const ALL_FRAMES: u32 = (1 << CHUNK_FRAMES) - 1;

/// A heap that has outgrown its first chunk has the system supply this many frames at a time.
const POPULATED_FRAMES: usize = 4;

/// The bytes that the system takes back in the time of one step.
const BYTES_PER_STEP: usize = 256;
/// Released memory is left to the allocator to use again, unless there is more than this.
const REUSABLE_BYTES: usize = 1 << 20;
/// The most spare memory that trimming leaves, whatever the reserve.
const MOST_SPARE_BYTES: usize = 32 << 20;
/// How many of the latest spare allocations are tried for a new large object.
const SPARES_TRIED: usize = 64;

struct Chunk {
    memory: Allocation,
    /// Where in that its frames start.
    offset: usize,
    /// A bit for each cold frame, and for each of those that is not resident.
    cold: u32,
    absent: u32,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Taken from the back, so that the nursery stays in cache, and discarded from the front.
    warm: VecDeque<NonNull<u8>>,
    /// By the address of the first frame.
    chunks: FxHashMap<usize, Chunk>,
    /// The chunks with cold frames, and some that have since gone. The lowest is used first, so that
    /// the others can empty.
    with_cold: BinaryHeap<Reverse<usize>>,
    /// The cold frames that the system does not have, because it cannot take them or their page is
    /// in use.
    resident_cold_frames: usize,
    /// Taken and trimmed in the same order as the warm frames.
    spare: VecDeque<Allocation>,
    spare_bytes: usize,
    /// Large objects and buffers, with how much of each has yet to be discarded.
    released: Segmented<(Allocation, usize)>,
    released_bytes: usize,
    /// The bytes freed since this was last taken.
    pub(super) freed_bytes: usize,
}

/// How many frames the system takes back together.
fn frames_per_page() -> usize {
    (memory::page_bytes() / BLOCK_BYTES).clamp(1, CHUNK_FRAMES)
}

/// A bit for each frame of the page that has `frame`.
fn page_of(frame: usize, frames_per_page: usize) -> u32 {
    ((1 << frames_per_page) - 1) << (frame & !(frames_per_page - 1))
}

impl Chunk {
    fn bytes_of(&self, frames: Range<usize>) -> Range<usize> {
        self.offset + frames.start * BLOCK_BYTES..self.offset + frames.end * BLOCK_BYTES
    }

    fn resident_cold_frames(&self) -> usize {
        (self.cold & !self.absent).count_ones() as usize
    }

    /// Gives the system the pages that are all cold. Neighbours share a system call.
    fn discard_cold_pages(&mut self, frames_per_page: usize) {
        let pages = (0..CHUNK_FRAMES).map(|frame| page_of(frame, frames_per_page));
        let cold = pages.filter(|page| self.cold & page == *page).fold(0, |all, page| all | page);
        let mut left = if memory::CAN_DISCARD { cold & !self.absent } else { 0 };
        self.absent |= left;
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let end = first + (left >> first).trailing_ones() as usize;
            self.memory.discard(self.bytes_of(first..end));
            left &= u32::MAX << end;
        }
    }
}

impl Pool {
    pub(super) fn has_warm(&self) -> bool {
        !self.warm.is_empty()
    }

    pub(super) fn take(&mut self) -> Option<NonNull<u8>> {
        self.warm.pop_back().or_else(|| self.take_cold())
    }

    fn take_cold(&mut self) -> Option<NonNull<u8>> {
        let address = loop {
            match self.with_cold.peek() {
                Some(&Reverse(address)) if self.chunks.contains_key(&address) => break address,
                Some(_) => _ = self.with_cold.pop(),
                None => self.grow()?,
            }
        };
        let is_growing = self.chunks.len() > 1;
        let chunk = self.chunks.get_mut(&address)?;
        let frame = chunk.cold.trailing_zeros() as usize;
        self.resident_cold_frames -= chunk.resident_cold_frames();
        chunk.cold &= chunk.cold - 1;
        if is_growing && chunk.absent & 1 << frame != 0 {
            let count = ((chunk.absent >> frame).trailing_ones() as usize).min(POPULATED_FRAMES);
            chunk.memory.populate(chunk.bytes_of(frame..frame + count));
            chunk.absent &= !(((1 << count) - 1) << frame);
        }
        chunk.absent &= !page_of(frame, frames_per_page());
        self.resident_cold_frames += chunk.resident_cold_frames();
        if chunk.cold == 0 {
            self.with_cold.pop();
        }
        NonNull::new(chunk.memory.start().as_ptr().wrapping_add(chunk.offset + frame * BLOCK_BYTES))
    }

    fn grow(&mut self) -> Option<()> {
        let align = frames_per_page() * BLOCK_BYTES;
        // glibc maps every aligned request of this size afresh, which would be most of what a small heap
        // costs. It reuses plain ones, so the first chunk is aligned here.
        let layout = match self.chunks.is_empty() {
            true => Layout::array::<u8>(CHUNK_BYTES + align),
            false => Layout::from_size_align(CHUNK_BYTES, align),
        };
        let memory = Allocation::try_new(layout.ok()?)?;
        memory::forbid_access(memory.start(), memory.size());
        let address = memory.start().addr().get().next_multiple_of(align);
        let offset = address - memory.start().addr().get();
        let absent = if memory::CAN_DISCARD { ALL_FRAMES } else { 0 };
        let chunk = Chunk { memory, offset, cold: ALL_FRAMES, absent };
        self.resident_cold_frames += chunk.resident_cold_frames();
        self.chunks.insert(address, chunk);
        self.with_cold.push(Reverse(address));
        Some(())
    }

    pub(super) fn give(&mut self, frame: NonNull<u8>) {
        memory::forbid_access(frame, BLOCK_BYTES);
        self.warm.push_back(frame);
    }

    /// Memory for a large object, of `most` bytes or fewer.
    pub(super) fn take_large(&mut self, layout: Layout, most: usize) -> Option<Allocation> {
        let sizes = layout.size()..=most.min(layout.size().saturating_add(layout.size() / 4));
        let suits = |memory: &Allocation| {
            sizes.contains(&memory.size())
                && memory.start().addr().get() & (layout.align() - 1) == 0
        };
        let Some(age) = self.spare.iter().rev().take(SPARES_TRIED).position(suits) else {
            return (layout.size() <= most).then(|| Allocation::try_new(layout))?;
        };
        let memory = self.spare.remove(self.spare.len() - 1 - age)?;
        self.spare_bytes -= memory.size();
        memory::allow_access(memory.start(), memory.size());
        Some(memory)
    }

    pub(super) fn give_large(&mut self, memory: Allocation) {
        memory::forbid_access(memory.start(), memory.size());
        self.spare_bytes += memory.size();
        self.spare.push_back(memory);
        // Released memory counts as work to do, so an idle heap comes back for it.
        self.release_spare(MOST_SPARE_BYTES);
    }

    fn release_spare(&mut self, kept: usize) {
        while self.spare_bytes > kept
            && let Some(memory) = self.spare.pop_front()
        {
            self.spare_bytes -= memory.size();
            self.release(memory);
        }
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
        let frames = self.warm.len() + self.resident_cold_frames;
        frames * BLOCK_BYTES + self.spare_bytes + self.released_bytes
    }

    /// Returns memory to the system but for `reserve` bytes of frames and as many of spare memory.
    /// Says whether it finished.
    pub(super) fn trim(&mut self, reserve: usize, budget: &mut Budget) -> bool {
        self.release_spare(reserve);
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

    /// Makes the `count` oldest warm frames cold.
    fn discard_frames(&mut self, count: usize) -> usize {
        let mut chunks = [0; CHUNK_FRAMES];
        for address in &mut chunks[..count] {
            let frame = self.warm.pop_front().expect("there are that many").addr().get();
            *address = self.make_cold(frame);
        }
        for (index, &address) in chunks[..count].iter().enumerate() {
            if !chunks[..index].contains(&address) {
                self.give_back(address);
            }
        }
        if self.warm.capacity() > 4 * CHUNK_FRAMES {
            self.warm.shrink_to(self.warm.len() * 4);
        }
        if self.chunks.capacity() > 8 * self.chunks.len().max(CHUNK_FRAMES) {
            self.chunks.shrink_to_fit();
        }
        count * BLOCK_BYTES
    }

    /// Returns the address of the frame's chunk.
    fn make_cold(&mut self, frame: usize) -> usize {
        let mut starts = (0..CHUNK_FRAMES).map(|index| frame - index * BLOCK_BYTES);
        let address = starts.find(|start| self.chunks.contains_key(start));
        let address = address.expect("a chunk outlives its frames");
        let chunk = self.chunks.get_mut(&address).expect("it was just found");
        if chunk.cold == 0 {
            self.with_cold.push(Reverse(address));
        }
        self.resident_cold_frames -= chunk.resident_cold_frames();
        chunk.cold |= 1 << ((frame - address) / BLOCK_BYTES);
        self.resident_cold_frames += chunk.resident_cold_frames();
        address
    }

    /// Gives the system a chunk's cold pages, and the allocator the chunk if all of it is cold.
    fn give_back(&mut self, address: usize) {
        let is_only_chunk = self.chunks.len() == 1;
        let chunk = self.chunks.get_mut(&address).expect("it has a frame that has just gone cold");
        self.resident_cold_frames -= chunk.resident_cold_frames();
        // A small heap that ends leaves its one chunk for the allocator to use again.
        if !(is_only_chunk && chunk.cold == ALL_FRAMES) {
            chunk.discard_cold_pages(frames_per_page());
        }
        if chunk.cold == ALL_FRAMES {
            self.chunks.remove(&address);
        } else {
            self.resident_cold_frames += chunk.resident_cold_frames();
        }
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
        assert_eq!(pool.chunks.len(), 1);

        assert!((1..CHUNK_FRAMES).all(|_| pool.take().unwrap() != kept));
        assert_eq!((pool.chunks.len(), pool.held_bytes()), (1, 0));
    }
}
