//! Finding one value among many under the same key, as when an owner subscribes once for each row.
//!
//! A search that steps over many of them gives the buffer a second set of chains, by key and value.
//! Only the writer uses them, and appending ignores them: each search links what is new.

#![forbid(unsafe_code)]

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::Writer;
use crate::array::buffer::Index;
use crate::array::entry::{END, address};
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Relaxed;
use crate::{Gc, Mode};

/// A search that meets this many other values builds the chains.
const MOST_MISSES: usize = if cfg!(any(miri, fuzzing, loom)) { 1 } else { 16 };

impl<'gc, K: ?Sized, V: Copy, M: Mode> Writer<'_, 'gc, K, V, M> {
    /// The newest entry under `key` whose `part` is `wanted` and that `accept` takes. Expected,
    /// amortised constant time for each that it is offered. An array is always given the same `part`.
    ///
    /// Building the chains moves the entries and starts the search again, so `accept` may be
    /// offered one entry twice, under different indices.
    #[inline]
    pub(crate) fn find_by_part<T: Copy + Eq + Hash>(
        &mut self,
        key: Option<Gc<'gc, K>>,
        wanted: T,
        part: impl Fn(V) -> T,
        mut accept: impl FnMut(&Self, usize, V) -> bool,
    ) -> Option<usize> {
        if self.array.buffer()?.index() != Index::ByKeyAndValue {
            let mut others = 0;
            let found = self.find(key, |entries, index, entry| {
                if part(entry) == wanted {
                    return accept(entries, index, entry);
                }
                others += 1;
                others == MOST_MISSES
            });
            if others < MOST_MISSES {
                return found.map(|(index, _)| index);
            }
            self.any.add_index(Index::ByKeyAndValue);
        }
        self.find_in_index(address(key), wanted, part, accept)
    }

    #[inline(never)]
    fn find_in_index<T: Copy + Eq + Hash>(
        &self,
        key: usize,
        wanted: T,
        part: impl Fn(V) -> T,
        mut accept: impl FnMut(&Self, usize, V) -> bool,
    ) -> Option<usize> {
        let (last_linked, links) = self.array.buffer()?.value_links().split_first()?;
        let (heads, next) = links.split_at(links.len() / 2);
        let head = |key, value| &heads[FxBuildHasher.hash_one((key, value)) as usize % heads.len()];

        // At first this is `END`, which wraps round to entry 0.
        let unlinked = last_linked.load(Relaxed).wrapping_add(1)..self.end() as u32;
        self.mc.count_entry_steps(unlinked.len());
        for index in unlinked {
            if let Some(item) = self.get(index as usize) {
                let head = head(address(item.key), part(item.value));
                next[index as usize].store(head.load(Relaxed), Relaxed);
                head.store(index, Relaxed);
            }
            last_linked.store(index, Relaxed);
        }

        let mut link = head(key, wanted);
        loop {
            let index = Some(link.load(Relaxed)).filter(|&index| index != END)? as usize;
            self.mc.count_entry_steps(1);
            let Some(item) = self.get(index) else {
                link.store(next[index].load(Relaxed), Relaxed);
                continue;
            };
            let is_equal = address(item.key) == key && part(item.value) == wanted;
            if is_equal && accept(self, index, item.value) {
                return Some(index);
            }
            link = &next[index];
        }
    }
}
