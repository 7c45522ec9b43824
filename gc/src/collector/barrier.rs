//! The write barrier: one word in each cell.
//!
//! Young collections skip old objects, and sliced marking does not return to what it has traced.
//! Both are sound only if the collector hears of every later write to a traced object (I4).
//!
//! A handler is a `&self` method, and cannot name the object that holds the cell it writes. So the
//! marker tells the cell. The word has two states:
//!
//! | State | Word | Becomes the other when |
//! |---|---|---|
//! | armed | the object that the cell was last traced in | a write takes the word and logs the object |
//! | written | null | the marker traces the cell |
//!
//! A new cell counts as written: its object is unmarked, or the write that put it there is logged.
//! So a write costs one test, and a cell is logged once however often it is written between traces.
//!
//! The invariant: an armed cell holds what it held when it was traced. That lets a rescan of an
//! object skip the cells that were not written, with two exceptions that the word's low bits record:
//!
//! - A cell that has cells inside is entered all the same, since one of those may be written.
//! - What a written cell points to is young for one more collection of generation 1 or 2, which has
//!   to trace it though it is armed again. The *due* bits say which collection that is.
//!
//! The due bits also say that a cell was empty. Writing to such a cell makes no garbage, so a queue that
//! is filled and drained on each tick of a clock does not make an idle program collect.

use std::ptr;

use crate::Mode;
use crate::space::ObjectPtr;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;

const DUE: usize = 0b011;
const HAS_INNER_CELLS: usize = 0b100;
const FLAGS: usize = DUE | HAS_INNER_CELLS;

/// The object that a cell was last traced in, unless it has been written since.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Barrier<M: Mode>(M::Pointer);

/// The collection of an older generation that has to trace a cell again. At most two are ever ahead,
/// so its parity will do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Due(u8);

impl Due {
    /// All that the cell points to is as old as its object.
    pub(super) const NEVER: Self = Self(0);
    /// The cell holds no pointer, so it is never due either.
    pub(super) const EMPTY: Self = Self(3);

    pub(super) fn in_collection(number: u64) -> Self {
        Self(1 + (number % 2) as u8)
    }

    pub(super) fn is_even(self) -> bool {
        self == Self::in_collection(0)
    }
}

/// What a word says.
#[derive(Clone, Copy)]
pub(crate) struct Word(*mut u8);

impl Word {
    /// The object to log for a write, if the cell was armed.
    #[inline]
    pub(crate) fn owner(self) -> Option<ObjectPtr> {
        let payload = self.0.map_addr(|address| address & !FLAGS);
        // SAFETY: I4. A cell that moves is traced in its new place before its old one is freed.
        (!self.0.is_null()).then(|| unsafe { ObjectPtr::from_payload(payload) })
    }

    #[inline]
    pub(super) fn is_armed_for(self, owner: ObjectPtr) -> bool {
        self.0.addr() & !FLAGS == owner.addr()
    }

    #[inline]
    pub(super) fn due(self) -> Due {
        Due((self.0.addr() & DUE) as u8)
    }

    /// Whether a write to the cell can have overwritten a pointer that the marker has seen.
    #[inline]
    pub(crate) fn held_pointers(self) -> bool {
        self.due() != Due::EMPTY
    }

    /// Whether its pointers are recent, which generation 2 may be able to do without.
    #[inline]
    pub(crate) fn is_due(self) -> bool {
        !matches!(self.due(), Due::NEVER | Due::EMPTY)
    }

    #[inline]
    pub(super) fn has_inner_cells(self) -> bool {
        self.0.addr() & HAS_INNER_CELLS != 0
    }
}

impl<M: Mode> Barrier<M> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(Atomic::new(ptr::null_mut()))
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline]
    pub(super) fn word(&self) -> Word {
        Word(self.0.load(Relaxed))
    }

    #[inline]
    pub(super) fn arm(&self, owner: ObjectPtr, due: Due, has_inner_cells: bool) {
        let flags = usize::from(due.0) | if has_inner_cells { HAS_INNER_CELLS } else { 0 };
        self.0.store(owner.payload::<u8>().as_ptr().map_addr(|address| address | flags), Relaxed);
    }

    /// Arms a cell whose writers may be in [`Self::disarm_atomically`]. A store would do, but loom
    /// does not order one with a racing swap.
    #[inline]
    pub(super) fn arm_atomically(&self, owner: ObjectPtr) {
        self.0.swap(owner.payload().as_ptr());
    }

    #[inline]
    pub(crate) fn recorded(&self) -> Option<ObjectPtr> {
        self.word().owner()
    }

    /// Notes a write, and returns the word if the cell was armed. Racing writers may both get it, or
    /// one may leave it to the other: a pause waits for both scopes.
    #[inline]
    pub(crate) fn disarm(&self) -> Option<Word> {
        self.armed_word().inspect(|_| self.0.store(ptr::null_mut(), Relaxed))
    }

    /// The same, for a writer that the marker may race. If the cell has moved, the marker may arm it
    /// for its new owner at any moment, and that word must not be wiped with the old owner logged.
    #[inline]
    pub(crate) fn disarm_atomically(&self) -> Option<Word> {
        self.armed_word().map(|_| Word(self.0.swap(ptr::null_mut())))
    }

    #[inline]
    fn armed_word(&self) -> Option<Word> {
        Some(self.word()).filter(|word| !word.0.is_null())
    }
}
