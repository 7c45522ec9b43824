//! A block: equal cells behind a header of bitmaps. A large object is a block of one cell.
//!
//! Generations are bits, since nothing moves. An object in `aged[0]` has survived a collection and
//! one in `aged[1]` is in generation 2. A collection starts with the older objects already marked,
//! so "too old to collect" and "reached" are one test.

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::{Deref, Range};
use std::ptr::NonNull;

use super::bitmap::{self, Bitmap, Words};
use super::class::{BLOCK_BYTES, Class, FIRST_PAYLOAD, HEADER_BYTES};
use super::object::{Fate, ObjectPtr};
use super::pool::Frame;
use super::{Allocation, system};

/// What fills freed cells in stress mode. As a pointer it is not canonical, so following it faults.
const POISON: u8 = 0xDE;

#[derive(Clone, Copy)]
pub(super) enum Backing {
    Small { class: Class, chunk: usize },
    Large { start: NonNull<u8>, layout: Layout },
}

/// Whether the marks decide the fate of a block's objects, from the end of marking to its sweep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trial {
    None,
    Marks,
    MarksAndRevival,
}

/// The bookkeeping is written under the space's lock; the marks and ages only in a pause.
#[repr(C)]
pub(super) struct Block {
    /// `2^32 / cell_bytes`, rounded up, to find a cell's index without dividing.
    reciprocal: u32,
    first_payload: u32,
    pub(super) cell_bytes: usize,
    pub(super) cells: u16,
    pub(super) has_drop: bool,
    pub(super) trial: Cell<Trial>,
    /// The youngest generation that it may hold.
    pub(super) generation: Cell<u8>,
    pub(super) objects: Cell<u16>,
    /// Batches of dead objects whose destructors have yet to run. Their cells look free.
    pub(super) undropped: Cell<u16>,
    /// Its place in the list of its generation, and in the list of blocks with room.
    pub(super) positions: [Cell<Option<u32>>; 2],
    pub(super) backing: Backing,
    marked: Bitmap,
    allocated: Bitmap,
    aged: [Bitmap; 2],
    /// The marks as they were before finalizable objects were revived.
    reachable: Bitmap,
    closed: std::sync::OnceLock<Box<[std::sync::atomic::AtomicU64; 16]>>,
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
    pub(super) fn small(frame: Frame, class: Class) -> Self {
        system::allow_access(frame.start, size_of::<Block>());
        let backing = Backing::Small { class, chunk: frame.chunk };
        let block = Block {
            reciprocal: (1_u64 << 32).div_ceil(class.cell_bytes() as u64) as u32,
            cells: class.cells() as u16,
            ..Block::single(backing, FIRST_PAYLOAD, class.cell_bytes(), class.has_drop())
        };
        // SAFETY: I5. The frame is an unused, aligned block.
        unsafe { frame.start.cast().write(block) };
        Self(frame.start.cast())
    }

    /// The allocation that a large object needs.
    pub(super) fn large_layout(payload: Layout) -> Option<Layout> {
        let offset = FIRST_PAYLOAD.next_multiple_of(payload.align());
        let size = offset.checked_add(payload.size().max(1).checked_next_multiple_of(8)?)?;
        Layout::from_size_align(size, payload.align().max(BLOCK_BYTES)).ok()
    }

    pub(super) fn large(payload: Layout, has_drop: bool) -> Option<Self> {
        let layout = Self::large_layout(payload)?;
        let start = Allocation::try_new(layout)?.leak();
        let offset = FIRST_PAYLOAD.next_multiple_of(payload.align());
        // The header goes where `containing` will look, however far in the alignment puts the payload.
        let padding = (offset - 1) / BLOCK_BYTES * BLOCK_BYTES;
        let cell_bytes = layout.size() - offset + HEADER_BYTES;
        let backing = Backing::Large { start, layout };
        // SAFETY: I5. At least `FIRST_PAYLOAD` bytes lie between the padding and the payload.
        unsafe {
            let block = start.add(padding).cast();
            block.write(Block::single(backing, offset - padding, cell_bytes, has_drop));
            Some(Self(block))
        }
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

    pub(super) fn start(self) -> NonNull<u8> {
        self.0.cast()
    }

    /// The payload address of cell `index`, which may be one past the last.
    #[inline]
    pub(super) fn payload(self, index: usize) -> *mut u8 {
        self.start().as_ptr().wrapping_add(self.first_payload as usize + index * self.cell_bytes)
    }

    pub(super) fn objects_in(self, cells: Words) -> impl Iterator<Item = ObjectPtr> {
        // SAFETY: I5. Callers pass cells that hold objects.
        bitmap::ones(cells).map(move |i| unsafe { ObjectPtr::from_payload(self.payload(i)) })
    }

    /// Declares that nothing will read `cells` until they are allocated again.
    pub(super) fn bury(self, cells: Words, poison: bool) {
        if !(poison || cfg!(ephemeron_asan)) {
            return;
        }
        for object in self.objects_in(cells) {
            // SAFETY: I5. The cell starts at the header, and its object is dead and dropped.
            unsafe {
                let cell = object.payload::<u8>().sub(HEADER_BYTES);
                cell.write_bytes(POISON, self.cell_bytes);
                system::forbid_access(cell, self.cell_bytes);
            }
        }
    }
}

impl Block {
    fn single(backing: Backing, first_payload: usize, cell_bytes: usize, has_drop: bool) -> Self {
        Self {
            reciprocal: 0,
            first_payload: first_payload as u32,
            cell_bytes,
            cells: 1,
            has_drop,
            trial: Cell::new(Trial::None),
            generation: Cell::new(0),
            objects: Cell::new(0),
            undropped: Cell::new(0),
            positions: Default::default(),
            backing,
            marked: Bitmap::default(),
            allocated: Bitmap::default(),
            aged: Default::default(),
            reachable: Bitmap::default(),
            closed: Default::default(),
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

    #[inline]
    pub(super) fn mark(&self, index: usize) -> bool {
        self.marked.insert(index)
    }

    #[inline]
    pub(super) fn is_marked(&self, index: usize) -> bool {
        self.marked.contains(index)
    }

    pub(super) fn close(&self, index: usize) -> bool {
        let word = &self.closed.get_or_init(Default::default)[index / 64];
        word.fetch_or(1 << (index % 64), std::sync::atomic::Ordering::SeqCst) >> (index % 64) & 1
            == 0
    }

    #[inline]
    pub(super) fn is_closed(&self, index: usize) -> bool {
        let is_set = |word: u64| word >> (index % 64) & 1 == 1;
        self.closed.get().is_some_and(|words| {
            is_set(words[index / 64].load(std::sync::atomic::Ordering::SeqCst))
        })
    }

    pub(super) fn generation_of(&self, index: usize) -> usize {
        self.aged.iter().filter(|aged| aged.contains(index)).count()
    }

    #[inline]
    pub(super) fn fate(&self, index: usize) -> Fate {
        match self.trial.get() {
            Trial::None => Fate::Reachable,
            _ if !self.is_marked(index) => Fate::Dead,
            Trial::MarksAndRevival if !self.reachable.contains(index) => Fate::Revived,
            _ => Fate::Reachable,
        }
    }

    /// Leaves marked exactly the objects older than `generation`.
    pub(super) fn reset_marks(&self, generation: usize) {
        self.marked.set(self.aged.get(generation).map(Bitmap::get).unwrap_or_default());
    }

    /// From now on, newly marked objects count as revived.
    pub(super) fn begin_revival(&self) {
        self.reachable.set(self.marked.get());
        self.trial.set(Trial::MarksAndRevival);
    }

    /// Frees the unmarked cells and returns them. The survivors of `generation` grow older.
    pub(super) fn sweep(&self, generation: usize) -> Words {
        let live = self.marked.get();
        let dead = bitmap::combine(self.allocated.get(), live, |all, live| all & !live);
        if generation > 0 {
            self.aged[1].set(bitmap::combine(self.aged[0].get(), live, |old, live| old & live));
        }
        self.aged[0].set(live);
        for (word, live) in self.closed.get().into_iter().flat_map(|words| words.iter()).zip(live) {
            word.fetch_and(live, std::sync::atomic::Ordering::Relaxed);
        }
        self.allocated.set(live);
        self.objects.set(bitmap::count(live) as u16);
        self.generation.set(if self.aged[1].get() == live { 2 } else { 1 });
        self.trial.set(Trial::None);
        dead
    }
}
