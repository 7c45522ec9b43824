//! A block: equal cells behind a header. A large object is a block of one cell.

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use super::bitmap::{self, Bitmap, SparseBitmap, Words};
use super::class::{BLOCK_BYTES, Class, FIRST_PAYLOAD, HEADER_BYTES, Kind};
use super::marks::{Marks, Verdict};
use super::object::ObjectPtr;
use crate::sys::{Allocation, memory};

/// What fills freed cells in stress mode. As a pointer it is not canonical, so following it faults.
const POISON: u8 = 0xDE;

pub(super) enum Backing {
    /// A frame of the pool.
    Small(Class),
    Large(Allocation),
}

/// The cells are written under the space's lock, and the marks by the collector alone.
#[repr(C)]
pub(super) struct Block {
    /// `2^32 / cell_bytes`, rounded up, to find a cell's index without dividing.
    reciprocal: u32,
    first_payload: u16,
    pub(super) kind: Kind,
    pub(super) marks: Marks,
    allocated: Bitmap,
    pub(super) closed: SparseBitmap,
    /// For each cell, the serial number at which its object was last disconnected. A number that a
    /// dead object left is below every subscription of the next, so sweeping leaves it.
    pub(super) disconnected: OnceLock<Box<[AtomicU64]>>,
    pub(super) cell_bytes: usize,
    pub(super) cells: u16,
    pub(super) objects: Cell<u16>,
    /// Batches of dead objects whose destructors have yet to run. Their cells look free.
    pub(super) undropped: Cell<u16>,
    /// Its place in the list of its generation.
    pub(super) position: Cell<u32>,
    pub(super) backing: Backing,
}

const _: () = assert!(size_of::<Block>() + HEADER_BYTES <= FIRST_PAYLOAD);

/// A block that its space has not released. It carries the provenance of the cells too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BlockPtr(NonNull<Block>);

impl Deref for BlockPtr {
    type Target = Block;

    #[inline]
    fn deref(&self) -> &Block {
        // SAFETY: I6. A block is released only once no list, cursor or live object refers to it.
        unsafe { self.0.as_ref() }
    }
}

impl BlockPtr {
    /// Makes a block of `frame`, which the pool has just given up.
    pub(super) fn small(frame: NonNull<u8>, class: Class, verdict: &Verdict) -> Self {
        memory::allow_access(frame, size_of::<Block>());
        let (bytes, kind) = (class.cell_bytes(), class.kind());
        let mut block = Block::single(Backing::Small(class), FIRST_PAYLOAD, bytes, kind, verdict);
        block.reciprocal = (1_u64 << 32).div_ceil(bytes as u64) as u32;
        block.cells = class.cells() as u16;
        // SAFETY: I5. The frame is an unused, aligned block.
        unsafe { frame.cast().write(block) };
        Self(frame.cast())
    }

    /// The allocation that a large object needs.
    pub(super) fn large_layout(payload: Layout) -> Option<Layout> {
        let offset = FIRST_PAYLOAD.next_multiple_of(payload.align());
        let size = offset.checked_add(payload.size().max(1).checked_next_multiple_of(8)?)?;
        Layout::from_size_align(size, payload.align().max(BLOCK_BYTES)).ok()
    }

    pub(super) fn large(payload: Layout, kind: Kind, verdict: &Verdict) -> Option<Self> {
        let memory = Allocation::try_new(Self::large_layout(payload)?)?;
        let offset = FIRST_PAYLOAD.next_multiple_of(payload.align());
        // The header goes where `containing` will look, however far in the alignment puts the payload.
        let padding = (offset - 1) / BLOCK_BYTES * BLOCK_BYTES;
        let (start, cell_bytes) = (memory.start(), memory.size() - offset + HEADER_BYTES);
        let header =
            Block::single(Backing::Large(memory), offset - padding, cell_bytes, kind, verdict);
        // SAFETY: I5. At least `FIRST_PAYLOAD` bytes lie between the padding and the payload.
        unsafe {
            let block = start.add(padding).cast();
            block.write(header);
            Some(Self(block))
        }
    }

    /// Ends a block that is empty and in no list, and gives back its memory.
    pub(super) fn release(self) -> Backing {
        assert!(self.objects.get() == 0 && self.undropped.get() == 0);
        // SAFETY: I6. Nothing refers to it any more, so the header is moved out once.
        unsafe { self.0.read() }.backing
    }

    /// The block of an object, and the index of its cell.
    #[inline]
    pub(super) fn containing(object: ObjectPtr) -> (Self, usize) {
        let offset = (object.addr() - 1) % BLOCK_BYTES + 1;
        // SAFETY: I5. A payload starts after its block's header, by at most `BLOCK_BYTES`.
        let block = Self(unsafe { object.payload::<u8>().sub(offset) }.cast());
        let index = ((offset - FIRST_PAYLOAD) as u64 * u64::from(block.reciprocal)) >> 32;
        (block, index as usize)
    }

    /// Starts loading the mark bits that `address` would have, if it were in a small block.
    #[inline(always)]
    pub(super) fn prefetch_marks(address: *const u8) {
        let block = address.map_addr(|address| address & !(BLOCK_BYTES - 1));
        memory::prefetch(block);
        memory::prefetch(block.wrapping_add(64));
    }

    pub(super) fn start(self) -> NonNull<u8> {
        self.0.cast()
    }

    /// The payload address of cell `index`, which may be one past the last.
    #[inline]
    fn payload(self, index: usize) -> *mut u8 {
        self.start()
            .as_ptr()
            .wrapping_add(usize::from(self.first_payload) + index * self.cell_bytes)
    }

    pub(super) fn objects_in(self, cells: Words) -> impl Iterator<Item = ObjectPtr> {
        bitmap::ones(cells).map(move |index| self.object(index))
    }

    /// What is in cell `index`, which holds an object.
    pub(super) fn object(self, index: usize) -> ObjectPtr {
        // SAFETY: I5. It is a payload, with the provenance of the block.
        unsafe { ObjectPtr::from_payload(self.payload(index)) }
    }

    /// Declares that nothing will read `cells` until they are allocated again.
    pub(super) fn bury(self, cells: Words, poison: bool) {
        #[cfg(loom)]
        self.objects_in(cells).for_each(super::liveness::end);
        if !(poison || cfg!(ephemeron_asan)) {
            return;
        }
        for object in self.objects_in(cells) {
            let cell = object.header().cast::<u8>();
            // SAFETY: I5. The cell starts at the header, and its object is dead and dropped.
            unsafe { cell.write_bytes(POISON, self.cell_bytes) };
            memory::forbid_access(cell, self.cell_bytes);
        }
    }
}

/// Free cells in a row, of a block that one thread owns.
pub(super) struct Run {
    next: Cell<*mut u8>,
    /// Where allocation stops: at `end`, or at `next` while the run is stopped.
    limit: Cell<*mut u8>,
    end: Cell<*mut u8>,
}

impl Run {
    pub(super) const fn empty() -> Self {
        let null = std::ptr::null_mut();
        Self { next: Cell::new(null), limit: Cell::new(null), end: Cell::new(null) }
    }

    /// Moves to `cells`, and is stopped.
    pub(super) fn set(&self, block: BlockPtr, cells: Range<usize>) {
        self.next.set(block.payload(cells.start));
        self.end.set(block.payload(cells.end));
        self.stop();
    }

    /// Has [`Self::take`] fail until [`Self::resume`].
    #[inline]
    pub(super) fn stop(&self) {
        self.limit.set(self.next.get());
    }

    /// Returns the addresses that are left.
    #[inline]
    pub(super) fn resume(&self) -> Range<usize> {
        self.limit.set(self.end.get());
        self.next.get().addr()..self.end.get().addr()
    }

    pub(super) fn clear(&self) {
        self.end.set(self.next.get());
        self.stop();
    }

    pub(super) fn bytes_left(&self) -> usize {
        self.end.get().addr() - self.next.get().addr()
    }

    /// The next cell, given the class of the block.
    #[inline(always)]
    pub(super) fn take(&self, class: Class) -> Option<ObjectPtr> {
        let payload = self.next.get();
        if payload == self.limit.get() {
            return None;
        }
        self.next.set(payload.wrapping_add(class.cell_bytes()));
        // SAFETY: I6. The cell is free, in a block that this thread owns.
        let object = unsafe { ObjectPtr::from_payload(payload) };
        memory::allow_access(object.header().cast(), class.cell_bytes());
        Some(object)
    }
}

impl Block {
    fn single(
        backing: Backing,
        first_payload: usize,
        cell_bytes: usize,
        kind: Kind,
        verdict: &Verdict,
    ) -> Self {
        Self {
            reciprocal: 0,
            first_payload: first_payload as u16,
            marks: Marks::new(verdict),
            allocated: Bitmap::default(),
            closed: SparseBitmap::default(),
            disconnected: OnceLock::new(),
            cell_bytes,
            cells: 1,
            kind,
            objects: Cell::new(0),
            undropped: Cell::new(0),
            position: Cell::new(0),
            backing,
        }
    }

    /// The first run of free cells at or after `from`.
    pub(super) fn free_run(&self, from: usize) -> Option<Range<usize>> {
        let cells = usize::from(self.cells);
        let start = self.allocated.find(false, from, cells);
        (start < cells).then(|| start..self.allocated.find(true, start, cells))
    }

    /// Records that every cell below `end` is in use, and counts the new objects.
    pub(super) fn commit(&self, end: usize) -> usize {
        let added = self.allocated.fill_to(end);
        self.objects.set(self.objects.get() + added as u16);
        added
    }

    pub(super) fn allocated(&self) -> Words {
        self.allocated.get()
    }

    /// Frees the unmarked cells and returns them. The survivors of `generation` grow older.
    pub(super) fn sweep(&self, generation: usize) -> Words {
        let live = self.marks.age(generation);
        let dead = bitmap::combine(self.allocated.get(), live, |all, live| all & !live);
        self.allocated.set(live);
        self.closed.retain(live);
        self.objects.set(bitmap::count(live) as u16);
        dead
    }
}
