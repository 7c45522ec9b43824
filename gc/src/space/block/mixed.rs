//! Blocks whose holes hold objects of any size.
//!
//! Objects never move, so one survivor would keep a whole block for its size class. When a full
//! collection leaves a class more sparse blocks than it is likely to fill, the rest become *mixed*.
//! A mixed block numbers its objects by address, one index to 16 bytes, which no two can share. A
//! table gives the size of each. A cursor runs through a hole as through free cells, so allocation
//! and marking are the same in both kinds of block.
//!
//! An *offset* here is the distance of a payload from the block's first.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;

use super::bitmap::{self, Bitmap, Words};
use crate::space::class::{CELL_AREA, Class, SIZES};

pub(super) const GRANULE: usize = SIZES[0];
pub(super) const GRANULES: usize = CELL_AREA / GRANULE;
/// In an entry of the table: the object starts half way through its granule.
const IS_LATE: u8 = 1;

pub(super) struct Mixed {
    /// An entry is written before its object is allocated, and only read afterwards. So the thread
    /// that owns the block never writes a byte that another thread reads.
    table: [Cell<u8>; GRANULES],
    /// The offset of the first object of the current run that is not yet recorded as allocated.
    unrecorded: Cell<usize>,
}

impl Mixed {
    pub(super) fn new() -> Box<Self> {
        let table = [const { Cell::new(0) }; GRANULES];
        Box::new(Self { table, unrecorded: Cell::new(0) })
    }

    /// Enters an object of `class` at `offset`.
    #[inline]
    pub(super) fn describe(&self, offset: usize, class: Class) {
        let is_late = !offset.is_multiple_of(GRANULE);
        self.table[offset / GRANULE].set((class.size_index() as u8) << 1 | u8::from(is_late));
    }

    /// The offsets that the object at `index` covers.
    #[inline]
    pub(super) fn extent(&self, index: usize) -> Range<usize> {
        let entry = self.table[index].get();
        let start = index * GRANULE + usize::from(entry & IS_LATE) * GRANULE / 2;
        start..start + SIZES[usize::from(entry >> 1)]
    }

    /// Records the objects of the current run, up to `end`.
    pub(super) fn record(&self, allocated: &Bitmap, class: Class, end: usize) {
        let mut offset = self.unrecorded.get();
        while offset < end {
            allocated.insert(offset / GRANULE);
            offset += class.cell_bytes();
        }
        self.unrecorded.set(offset);
    }

    /// Ends the run that reaches to `from`, and begins the next in which `class` fits.
    #[inline(never)]
    pub(super) fn next_run(
        &self,
        allocated: &Bitmap,
        class: Class,
        mut from: usize,
    ) -> Option<Range<usize>> {
        self.record(allocated, class, from);
        let bytes = class.cell_bytes();
        loop {
            let index = allocated.find(true, from / GRANULE, GRANULES);
            let object = (index < GRANULES).then(|| self.extent(index));
            let start = (from + class.align() - 1) & !(class.align() - 1);
            let limit = object.as_ref().map_or(CELL_AREA, |object| object.start);
            if start + bytes <= limit {
                let mut end = start;
                while end + bytes <= limit {
                    self.describe(end, class);
                    end += bytes;
                }
                self.unrecorded.set(start);
                return Some(start..end);
            }
            from = object?.end;
        }
    }

    /// The index of the largest size such that the holes of at least that size add up to `wanted`.
    pub(super) fn hole_size(&self, allocated: Words, wanted: usize) -> Option<usize> {
        let (mut bytes_by_size, mut from) = ([0; SIZES.len()], 0);
        let objects = bitmap::ones(allocated).map(|index| self.extent(index));
        for object in objects.chain(std::iter::once(CELL_AREA..CELL_AREA)) {
            let hole = object.start - std::mem::replace(&mut from, object.end);
            if hole >= GRANULE {
                bytes_by_size[SIZES.partition_point(|&size| size <= hole) - 1] += hole;
            }
        }
        let mut total = 0;
        bytes_by_size.iter().rposition(|bytes| {
            total += bytes;
            total >= wanted
        })
    }
}
