//! A block: cells behind a header, and what the header knows of each.
//!
//! The cells of a block are equal, unless it is [mixed]. A large object is a block of one cell.

pub(super) mod bitmap;
pub(super) mod marks;
mod mixed;
mod notes;

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::{Deref, Range};
use std::ptr::NonNull;

use bitmap::{Bitmap, Words};
use marks::{Marks, Verdict};
use mixed::{GRANULE, GRANULES, Mixed};
use notes::Notes;

use super::class::{BLOCK_BYTES, CELL_AREA, Class, FIRST_PAYLOAD, HEADER_BYTES, Kind};
use super::object::ObjectPtr;
use crate::sys::{Allocation, memory};

#[allow(dead_code, reason = "Rust 1.88 overlooks a use in an assertion")]
pub(super) const MOST_CELLS: usize = bitmap::WORDS * 64;
/// A block is worth allocating from if this share of it is free. A fuller one would cost more to
/// sweep again than its room is worth.
const WORTHWHILE_SHARE: usize = 8;

/// What fills freed cells in stress mode. As a pointer it is not canonical, so following it faults.
const POISON: u8 = 0xDE;

/// The memory that a block is in.
pub(super) enum Backing {
    Frame,
    Large(Allocation),
}

/// What a block can be lent for.
pub(super) enum Room {
    /// Cells of this class.
    Cells(Class),
    /// Holes that are as large as a cell of this class.
    Holes(Class),
}

/// The cells are written by the thread that owns the block or else under the space's lock, and the
/// marks by the collector alone.
#[repr(C)]
pub(super) struct Block {
    /// `2^32 / stride`, rounded up, to find a cell's index without dividing.
    reciprocal: u32,
    first_payload: u16,
    pub(super) kind: Kind,
    /// The class of all its cells, unless it is large or mixed.
    class: Option<Class>,
    pub(super) marks: Marks,
    allocated: Bitmap,
    pub(super) notes: Notes,
    /// The bytes from one index to the next.
    stride: usize,
    mixed: Option<Box<Mixed>>,
    pub(super) cells: u16,
    pub(super) objects: Cell<u16>,
    /// Batches of dead objects whose destructors have yet to run. Their cells look free.
    pub(super) undropped: Cell<u16>,
    /// Its place in the list of its generation.
    pub(super) position: Cell<u32>,
    backing: Backing,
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

/// Memory for one large object, which is not yet a block.
pub(crate) struct Vacancy {
    pub(super) memory: Allocation,
    payload: Layout,
}

impl Vacancy {
    /// Asks `allocate` for memory that holds a header and `payload`.
    pub(super) fn new(
        payload: Layout,
        allocate: impl FnOnce(Layout) -> Option<Allocation>,
    ) -> Option<Self> {
        let offset = FIRST_PAYLOAD.next_multiple_of(payload.align());
        let size = offset.checked_add(payload.size().max(1).checked_next_multiple_of(8)?)?;
        let layout = Layout::from_size_align(size, payload.align().max(BLOCK_BYTES)).ok()?;
        Some(Self { memory: allocate(layout)?, payload })
    }

    fn offset(&self) -> usize {
        FIRST_PAYLOAD.next_multiple_of(self.payload.align())
    }

    /// Where the object will be. Making the block leaves what is written here.
    pub(crate) fn payload(&self) -> *mut u8 {
        self.memory.start().as_ptr().wrapping_add(self.offset())
    }
}

fn reciprocal(stride: usize) -> u32 {
    u32::MAX / stride as u32 + 1
}

impl BlockPtr {
    /// Makes a block of `frame`, which the pool has just given up.
    pub(super) fn small(frame: NonNull<u8>, class: Class, verdict: &Verdict) -> Self {
        memory::allow_access(frame, size_of::<Block>());
        let (bytes, kind) = (class.cell_bytes(), class.kind());
        let mut block = Self(frame.cast());
        // SAFETY: I5. The frame is an unused, aligned block.
        let header = unsafe {
            block.0.write(Block::single(Backing::Frame, FIRST_PAYLOAD, bytes, kind, verdict));
            block.0.as_mut()
        };
        (header.reciprocal, header.class) = (reciprocal(bytes), Some(class));
        header.cells = class.cells() as u16;
        block
    }

    /// A block whose one cell is allocated.
    pub(super) fn large(vacancy: Vacancy, kind: Kind, verdict: &Verdict) -> Self {
        let (offset, Vacancy { memory, payload }) = (vacancy.offset(), vacancy);
        // The header goes where `containing` will look, however far in the alignment puts the payload.
        let padding = (offset - 1) / BLOCK_BYTES * BLOCK_BYTES;
        let (start, bytes) =
            (memory.start(), payload.size().max(1).next_multiple_of(8) + HEADER_BYTES);
        let header = Block::single(Backing::Large(memory), offset - padding, bytes, kind, verdict);
        // SAFETY: I5. At least `FIRST_PAYLOAD` bytes lie between the padding and the payload.
        let block = Self(unsafe { start.add(padding) }.cast());
        // SAFETY: I5. As above.
        unsafe { block.0.write(header) };
        block.objects.set(block.allocated.fill_to(1) as u16);
        block
    }

    /// Makes a block of `class` mixed. `doomed` are the dead objects that are still to be dropped,
    /// and their new indexes are returned.
    ///
    /// # Safety
    ///
    /// The block has just been swept, in a pause, and has no earlier objects to drop.
    pub(super) unsafe fn mix(mut self, class: Class, doomed: Words) -> Words {
        let (mixed, live) = (Mixed::new(), self.allocated());
        let moved = |index| index * class.cell_bytes() / GRANULE;
        let objects = bitmap::combine(live, doomed, |live, doomed| live | doomed);
        bitmap::ones(objects).for_each(|index| mixed.describe(index * class.cell_bytes(), class));
        // SAFETY: I3, I6. No scope is open and no destructor is running in the block, and handles
        // read a header only under a lock that the pause holds.
        let block = unsafe { self.0.as_mut() };
        block.marks.renumber(moved);
        block.allocated.set(bitmap::renumbered(live, moved));
        block.notes = block.notes.renumbered(live, GRANULES, moved);
        (block.reciprocal, block.stride) = (reciprocal(GRANULE), GRANULE);
        (block.class, block.cells, block.mixed) = (None, GRANULES as u16, Some(mixed));
        bitmap::renumbered(doomed, moved)
    }

    /// Ends a block that is empty and in no list, and gives back its memory.
    pub(super) fn release(self) -> Backing {
        assert!(self.objects.get() == 0 && self.undropped.get() == 0);
        // SAFETY: I6. Nothing refers to it any more, so the header is dropped once. Its memory
        // outlives that.
        unsafe {
            let backing = std::mem::replace(&mut (*self.0.as_ptr()).backing, Backing::Frame);
            self.0.drop_in_place();
            backing
        }
    }

    /// The block of an object, and the index of its cell.
    #[inline]
    pub(super) fn containing(object: ObjectPtr) -> (Self, usize) {
        let offset = (object.addr() - 1) % BLOCK_BYTES + 1;
        // SAFETY: I5. A payload starts after its block's header, by at most `BLOCK_BYTES`.
        let block = Self(unsafe { object.payload::<u8>().sub(offset) }.cast());
        (block, block.index_at(offset - FIRST_PAYLOAD))
    }

    /// Starts loading the mark bits that `address` would have, if it were in a small block.
    #[inline(always)]
    pub(super) fn prefetch_marks(address: *const u8) {
        let block = address.map_addr(|address| address & !(BLOCK_BYTES - 1));
        memory::prefetch(block);
        memory::prefetch(block.wrapping_add(64));
    }

    #[inline]
    pub(super) fn prefetch_header(self) {
        let lines = (0..size_of::<Block>()).step_by(64);
        lines.for_each(|offset| memory::prefetch(self.start().as_ptr().wrapping_add(offset)));
    }

    /// Starts loading the cells that lie between survivors. The processor cannot foresee those.
    pub(super) fn prefetch_free_cells(self) {
        if self.class.is_some() && self.objects.get() > self.cells / 2 {
            let free = bitmap::ones(self.allocated().map(|word| !word));
            for index in free.take(usize::from(self.cells - self.objects.get())) {
                memory::prefetch(self.payload_at(index * self.stride));
            }
        }
    }

    pub(super) fn start(self) -> NonNull<u8> {
        self.0.cast()
    }

    /// The address that is `offset` after the first payload. It may be one cell past the last.
    #[inline]
    pub(super) fn payload_at(self, offset: usize) -> *mut u8 {
        self.start().as_ptr().wrapping_add(usize::from(self.first_payload) + offset)
    }

    #[inline]
    pub(super) fn offset_of(self, payload: *mut u8) -> usize {
        payload.addr() - self.payload_at(0).addr()
    }

    pub(super) fn objects_in(self, cells: Words) -> impl Iterator<Item = ObjectPtr> {
        bitmap::ones(cells).map(move |index| self.object(index))
    }

    /// What is in cell `index`, which holds an object.
    #[inline]
    pub(super) fn object(self, index: usize) -> ObjectPtr {
        // SAFETY: I5. It is a payload, with the provenance of the block.
        unsafe { ObjectPtr::from_payload(self.payload_at(self.extent(index).start)) }
    }

    /// Declares that nothing will read `cells` until they are allocated again.
    pub(super) fn bury(self, cells: Words, poison: bool) {
        #[cfg(loom)]
        self.objects_in(cells).for_each(super::liveness::end);
        if !(poison || cfg!(ephemeron_asan)) {
            return;
        }
        for object in self.objects_in(cells) {
            let (cell, bytes) = (object.header().cast::<u8>(), object.size());
            // SAFETY: I5. The cell starts at the header, and its object is dead and dropped.
            unsafe { cell.write_bytes(POISON, bytes) };
            memory::forbid_access(cell, bytes);
        }
    }
}

impl Block {
    #[inline(always)]
    fn single(
        backing: Backing,
        first_payload: usize,
        stride: usize,
        kind: Kind,
        verdict: &Verdict,
    ) -> Self {
        Self {
            reciprocal: 0,
            first_payload: first_payload as u16,
            marks: Marks::new(verdict),
            allocated: Bitmap::default(),
            class: None,
            notes: Notes::default(),
            stride,
            mixed: None,
            cells: 1,
            kind,
            objects: Cell::new(0),
            undropped: Cell::new(0),
            position: Cell::new(0),
            backing,
        }
    }

    #[inline]
    fn index_at(&self, offset: usize) -> usize {
        ((offset as u64 * u64::from(self.reciprocal)) >> 32) as usize
    }

    /// The offsets that the object at `index` covers.
    #[inline]
    pub(super) fn extent(&self, index: usize) -> Range<usize> {
        match &self.mixed {
            None => index * self.stride..(index + 1) * self.stride,
            Some(mixed) => mixed.extent(index),
        }
    }

    /// The bytes of the cells of `objects`, of which there are `count`.
    pub(super) fn bytes_of(&self, objects: Words, count: usize) -> usize {
        match &self.mixed {
            None => count * self.stride,
            Some(mixed) => bitmap::ones(objects).map(|index| mixed.extent(index).len()).sum(),
        }
    }

    pub(super) fn is_mixed(&self) -> bool {
        self.mixed.is_some()
    }

    /// Its class, if it has one, and some objects but far more room.
    pub(super) fn class_if_sparse(&self) -> Option<Class> {
        self.class.filter(|_| (1..=self.cells / 3).contains(&self.objects.get()))
    }

    pub(super) fn room(&self) -> Option<Room> {
        if let Some(mixed) = &self.mixed {
            let size = mixed.hole_size(self.allocated(), CELL_AREA / WORTHWHILE_SHARE)?;
            return Some(Room::Holes(Class::of_size(size, self.kind)));
        }
        let (cells, objects) = (usize::from(self.cells), usize::from(self.objects.get()));
        self.class.filter(|_| cells - objects >= cells.div_ceil(WORTHWHILE_SHARE)).map(Room::Cells)
    }

    /// The offsets of the first free run after `from`, where the owner's last run ended.
    #[inline]
    pub(super) fn next_run(&self, class: Class, from: usize) -> Option<Range<usize>> {
        if let Some(mixed) = &self.mixed {
            return mixed.next_run(&self.allocated, class, from);
        }
        let run = self.allocated.clear_run(self.index_at(from), self.cells.into());
        (!run.is_empty()).then(|| run.start * self.stride..run.end * self.stride)
    }

    /// Records that the owner has filled its runs up to the offset `end`, and counts the new objects.
    pub(super) fn commit(&self, class: Class, end: usize) -> usize {
        let added = match &self.mixed {
            None => self.allocated.fill_to(self.index_at(end)),
            Some(mixed) => {
                mixed.record(&self.allocated, class, end);
                bitmap::count(self.allocated()) - usize::from(self.objects.get())
            }
        };
        self.objects.set(self.objects.get() + added as u16);
        added
    }

    pub(super) fn allocated(&self) -> Words {
        self.allocated.get()
    }

    /// Frees every cell, for a heap that is going away, and returns those that were in use.
    pub(super) fn empty(&self) -> Words {
        self.objects.set(0);
        let cells = self.allocated.get();
        self.allocated.set(Words::default());
        cells
    }

    /// Frees the unmarked cells and returns them. The survivors of `generation` grow older.
    pub(super) fn sweep(&self, generation: usize) -> Words {
        let live = self.marks.age(generation);
        let dead = bitmap::combine(self.allocated.get(), live, |all, live| all & !live);
        self.allocated.set(live);
        self.notes.retain(live);
        self.objects.set(bitmap::count(live) as u16);
        dead
    }
}
