//! What only a few objects have: being closed, being disconnected, or having a finalizer.
//!
//! A block takes memory for each of these only once one of its objects needs it.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::bitmap::{self, WORDS, Words};

#[derive(Default)]
pub(in crate::space) struct Notes(OnceLock<Box<Tables>>);

#[derive(Default)]
struct Tables {
    closed: [AtomicU64; WORDS],
    /// For each cell, the serial number at which its object was last disconnected. A number that a
    /// dead object left is below every subscription of the next, so sweeping leaves it.
    disconnected: OnceLock<Box<[AtomicU64]>>,
    /// The finalizers' table clears an object's byte before the object can be freed.
    finalizing: OnceLock<Box<[AtomicU8]>>,
}

#[cold]
fn zeros<T: Default>(cells: usize) -> Box<[T]> {
    (0..cells).map(|_| T::default()).collect()
}

impl Notes {
    #[inline]
    fn tables(&self) -> &Tables {
        self.0.get_or_init(Box::default)
    }

    #[inline]
    pub(in crate::space) fn is_closed(&self, index: usize) -> bool {
        self.0.get().is_some_and(|it| it.closed[index / 64].load(SeqCst) >> (index % 64) & 1 != 0)
    }

    /// Says whether the object was open.
    pub(in crate::space) fn close(&self, index: usize) -> bool {
        let bit = 1 << (index % 64);
        self.tables().closed[index / 64].fetch_or(bit, SeqCst) & bit == 0
    }

    #[inline]
    pub(in crate::space) fn disconnected_at(&self, index: usize) -> u64 {
        let serials = self.0.get().and_then(|tables| tables.disconnected.get());
        serials.map_or(0, |serials| serials[index].load(SeqCst))
    }

    pub(in crate::space) fn disconnect(&self, index: usize, cells: usize, serial: u64) {
        self.tables().disconnected.get_or_init(|| zeros(cells))[index].fetch_max(serial, SeqCst);
    }

    #[inline]
    pub(in crate::space) fn finalizing(&self, index: usize) -> u8 {
        let bytes = self.0.get().and_then(|tables| tables.finalizing.get());
        bytes.map_or(0, |bytes| bytes[index].load(Relaxed))
    }

    #[inline]
    pub(in crate::space) fn finalizing_byte(&self, index: usize, cells: usize) -> &AtomicU8 {
        &self.tables().finalizing.get_or_init(|| zeros(cells))[index]
    }

    /// Forgets the objects that `live` lacks. Only in a pause.
    pub(super) fn retain(&self, live: Words) {
        for (word, live) in self.0.get().iter().flat_map(|it| it.closed.iter().zip(live)) {
            word.store(word.load(Relaxed) & live, Relaxed);
        }
    }

    /// The notes on `objects`, for a block of `cells` in which `moved` gives their indexes.
    pub(super) fn renumbered(
        &self,
        objects: Words,
        cells: usize,
        moved: impl Fn(usize) -> usize,
    ) -> Self {
        let notes = Self::default();
        for index in self.0.get().iter().flat_map(|_| bitmap::ones(objects)) {
            if self.is_closed(index) {
                notes.close(moved(index));
            }
            if let serial @ 1.. = self.disconnected_at(index) {
                notes.disconnect(moved(index), cells, serial);
            }
            if let byte @ 1.. = self.finalizing(index) {
                notes.finalizing_byte(moved(index), cells).store(byte, Relaxed);
            }
        }
        notes
    }
}
