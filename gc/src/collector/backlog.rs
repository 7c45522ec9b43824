//! Which elements of a long container the marker has yet to trace.
//!
//! A container lies inline in its owner, and may move or be dropped between two pauses. So the
//! marker keeps no pointer to it, and all progress is kept here, in the container, by index. Writers
//! shift the indexes as they shift the elements. An element is in any number of these sets:
//!
//! | Set | Joins when | Leaves when |
//! |---|---|---|
//! | unscanned | a collection of its owner's generation first meets the container | it is traced |
//! | written | it is written, or the container has come to an owner that is not new | it is traced, and becomes due |
//! | due | what it points to may be younger than its owner | the next collection of generation 1 or 2 traces it |
//!
//! The invariant (I4): an element in none of them holds what it held when it was last traced in
//! this owner, unless the barrier has logged a cell inside it. Such a cell is found by its address,
//! so elements that hold cells count as written whenever they move in memory.

#![forbid(unsafe_code)]

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Marker;
use super::index_set::IndexSet;

/// A container of at most this many elements is traced whole, as any cell is, and has no ledger.
pub(super) const SHORT: usize = Marker::PIECE / 4;

/// The marker's notes on one container. Nobody waits for the lock: there is one marker, and a writer
/// has the container to itself.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Backlog(Mutex<Option<Box<Ledger>>>);

#[derive(Default)]
pub(super) struct Ledger {
    /// The address of the object that it was last traced in, and the pass that did so.
    pub(super) owner: usize,
    pub(super) pass: u64,
    pub(super) unscanned: IndexSet,
    pub(super) written: IndexSet,
    /// The elements from here on are written too, so that appending one needs no note.
    tail: usize,
    /// By the parity of the collection.
    pub(super) due: [IndexSet; 2],
    pub(super) has_cells: bool,
    /// Some of those cells are not in the buffer itself, so an address does not lead to them.
    pub(super) has_distant_cells: bool,
    /// The ledger has been given up, and the container is traced whole.
    pub(super) is_void: bool,
}

/// What a writer did to a buffer.
pub(crate) struct Splice {
    pub(crate) removed: Range<usize>,
    pub(crate) added: usize,
    /// The length afterwards.
    pub(crate) len: usize,
    pub(crate) has_reallocated: bool,
}

impl Backlog {
    pub(super) fn lock(&self) -> MutexGuard<'_, Option<Box<Ledger>>> {
        // A `trace` that panics abandons the marking, and the next one starts from scratch.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a write, which has also passed the container's barrier.
    #[inline(always)]
    pub(crate) fn note(&mut self, Splice { removed, added, len, has_reallocated }: Splice) {
        let slot = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(ledger) = slot else { return };
        ledger.absorb_tail(len + removed.len() - added);
        ledger.tail = len;
        let new = removed.start..removed.start + added;
        let has_shifted = new.end < len && new.end != removed.end;
        if len <= SHORT {
            *slot = None;
        } else if ledger.has_cells && (has_reallocated || has_shifted) {
            ledger.written.insert(if has_reallocated { 0 } else { new.start }..len);
        } else {
            if has_shifted {
                ledger.shift(removed, added);
            }
            ledger.written.insert(new);
        }
    }

    /// Notes that the elements at `range` have been written in place.
    #[inline(always)]
    pub(crate) fn note_overwritten(&mut self, range: Range<usize>) {
        if let Some(ledger) = self.0.get_mut().unwrap_or_else(PoisonError::into_inner) {
            ledger.written.insert(range);
        }
    }

    /// Notes that elements have been taken off the end, which leaves `len`.
    #[inline(always)]
    pub(crate) fn note_shorter(&mut self, len: usize) {
        let slot = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        match slot {
            Some(ledger) if ledger.tail <= len => {}
            Some(ledger) if len > SHORT => ledger.tail = len,
            Some(_) => self.forget(),
            None => {}
        }
    }

    #[cold]
    fn forget(&mut self) {
        *self = Self::default();
    }
}

impl Ledger {
    /// For a container of `len` elements, of which nothing is known.
    pub(super) fn new(len: usize) -> Self {
        Self { tail: len, ..Self::default() }
    }

    /// Moves the tail of a container of `len` elements into `written`.
    #[inline]
    pub(super) fn absorb_tail(&mut self, len: usize) {
        if self.tail < len {
            self.written.insert(self.tail..len);
            self.tail = len;
        }
    }

    fn shift(&mut self, removed: Range<usize>, added: usize) {
        let sets = [&mut self.unscanned, &mut self.written].into_iter().chain(&mut self.due);
        sets.filter(|set| !set.is_empty()).for_each(|set| set.splice(removed.clone(), added));
    }
}
