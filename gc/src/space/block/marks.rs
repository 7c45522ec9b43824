//! Marks, ages and fates: generations as bits.
//!
//! Nothing moves, so an object's generation cannot be told by where it lives. Each cell has two age
//! bits instead, beside its mark:
//!
//! | Generation | `aged[0]` | `aged[1]` | Marked between collections |
//! |---|---|---|---|
//! | 0 | no | no | no |
//! | 1 | yes | no | yes |
//! | 2 | yes | yes | yes |
//!
//! A collection of generation `g` begins by leaving marked exactly the objects older than `g`. The
//! marker stops at a marked object, so "too old to collect" and "already reached" are one test, and
//! a collection of generation 0 has nothing to reset. The sweep frees the unmarked cells, and moves
//! the survivors up by copying bitmaps: marks to `aged[0]`, and `aged[0]` to `aged[1]`. A block is
//! filed under its youngest object, so that a young collection visits no other block.
//!
//! An object that is marked only for a finalizer's sake is also *revived*.
//!
//! Marks mean life or death only from the end of marking to a block's sweep, while the block is
//! *condemned*. Marking has to end at one instant, and there may be too many blocks to tell each.
//! So all share one [`Verdict`], which holds a number and a generation. A block notes that number
//! when it is made, lent or swept, and is condemned if it is young enough and has another one.

use std::sync::Arc;
// Not loom's: a verdict changes only in a pause, and lending never changes a block's answer.
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::bitmap::{self, Bitmap, Words};

/// What the collection in progress has decided about an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Also the answer for every object while nothing has been decided.
    Reachable,
    /// Kept only for a finalizer.
    Revived,
    Dead,
}

/// The latest marking that has ended: its number, above the count of generations that it judged.
#[derive(Clone)]
pub(in crate::space) struct Verdict(Arc<AtomicU64>);

const GENERATION_MASK: u64 = 0b11;

/// Numbers are unique in the process, so that one also says which heap it belongs to.
fn new_number() -> u64 {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    (LATEST.fetch_add(1, Relaxed) + 1) * (GENERATION_MASK + 1)
}

impl Default for Verdict {
    fn default() -> Self {
        Self(Arc::new(AtomicU64::new(new_number())))
    }
}

impl Verdict {
    /// Condemns every block that may hold objects of `generation` or younger.
    pub(in crate::space) fn condemn(&self, generation: usize) {
        self.0.store(new_number() + generation as u64 + 1, Relaxed);
    }

    /// Ends the verdict once its blocks are swept, which spares [`Marks::fate`] a load.
    pub(in crate::space) fn lift(&self) {
        self.0.store(self.number(), Relaxed);
    }

    fn number(&self) -> u64 {
        self.0.load(Relaxed) & !GENERATION_MASK
    }
}

#[repr(C)]
pub(in crate::space) struct Marks {
    marked: Bitmap,
    revived: Bitmap,
    aged: [Bitmap; 2],
    verdict: Verdict,
    /// The number of the last verdict that the block saw, above its youngest generation.
    filed: AtomicU64,
}

impl Marks {
    #[inline(always)]
    pub(in crate::space) fn new(verdict: &Verdict) -> Self {
        Self {
            marked: Bitmap::default(),
            revived: Bitmap::default(),
            aged: Default::default(),
            verdict: verdict.clone(),
            filed: AtomicU64::new(verdict.number()),
        }
    }

    /// The number of its heap's latest verdict.
    #[inline]
    pub(in crate::space) fn epoch(&self) -> u64 {
        self.verdict.number()
    }

    /// The youngest generation that the block may hold.
    pub(in crate::space) fn youngest(&self) -> usize {
        (self.filed.load(Relaxed) & GENERATION_MASK) as usize
    }

    pub(in crate::space) fn set_youngest(&self, generation: usize) {
        self.filed.store(self.verdict.number() | generation as u64, Relaxed);
    }

    #[inline]
    pub(in crate::space) fn is_condemned(&self) -> bool {
        let (verdict, filed) = (self.verdict.0.load(Relaxed), self.filed.load(Relaxed));
        filed & GENERATION_MASK < verdict & GENERATION_MASK && filed ^ verdict > GENERATION_MASK
    }

    #[inline]
    pub(in crate::space) fn mark(&self, index: usize) -> bool {
        self.marked.insert(index)
    }

    #[inline]
    pub(in crate::space) fn is_marked(&self, index: usize) -> bool {
        self.marked.contains(index)
    }

    #[inline]
    pub(in crate::space) fn is_revived(&self, index: usize) -> bool {
        self.revived.contains(index)
    }

    pub(in crate::space) fn set_revived(&self, index: usize, is_revived: bool) {
        if is_revived {
            self.revived.insert(index);
        } else {
            self.revived.remove(index);
        }
    }

    #[inline]
    pub(in crate::space) fn generation(&self, index: usize) -> usize {
        self.aged.iter().filter(|aged| aged.contains(index)).count()
    }

    #[inline]
    pub(in crate::space) fn fate(&self, index: usize) -> Fate {
        if !self.is_condemned() {
            Fate::Reachable
        } else if !self.is_marked(index) {
            Fate::Dead
        } else if self.is_revived(index) {
            Fate::Revived
        } else {
            Fate::Reachable
        }
    }

    /// Leaves marked exactly the objects older than `generation`.
    pub(in crate::space) fn reset(&self, generation: usize) {
        self.marked.set(self.aged.get(generation).map(Bitmap::get).unwrap_or_default());
        self.revived.set(Words::default());
    }

    /// Moves each object's bits to the index that `moved` gives. Only just after a sweep.
    pub(super) fn renumber(&self, moved: impl Fn(usize) -> usize) {
        for bits in self.aged.iter().chain([&self.marked]) {
            bits.set(bitmap::renumbered(bits.get(), &moved));
        }
    }

    /// Ends a collection of `generation` for this block, and returns the survivors.
    pub(in crate::space) fn age(&self, generation: usize) -> Words {
        let live = self.marked.get();
        if generation > 0 {
            self.aged[1].set(bitmap::combine(self.aged[0].get(), live, |old, live| old & live));
        }
        self.aged[0].set(live);
        self.revived.set(Words::default());
        self.set_youngest(if self.aged[1].get() == live { 2 } else { 1 });
        live
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Collects `generation`, in which cell 5 is reached or not, and says whether it survived.
    fn collect(marks: &Marks, generation: usize, is_reached: bool) -> bool {
        marks.reset(generation);
        if is_reached {
            marks.mark(5);
        }
        marks.age(generation)[0] == 1 << 5
    }

    #[test]
    fn a_survivor_grows_one_generation_older_in_a_collection_that_covers_it() {
        let marks = Marks::new(&Verdict::default());
        for (generation, age) in [(0, 1), (0, 1), (1, 2), (2, 2)] {
            assert!(collect(&marks, generation, true));
            assert_eq!((marks.generation(5), marks.youngest()), (age, age));
        }
        assert!(collect(&marks, 0, false) && collect(&marks, 1, false));
        assert!(!collect(&marks, 2, false));
        assert_eq!(marks.generation(5), 0);
    }

    #[test]
    fn a_verdict_condemns_the_young_enough_blocks_that_it_found_until_they_are_swept() {
        let verdict = Verdict::default();
        let [young, old] = [0, 2].map(|generation| {
            let marks = Marks::new(&verdict);
            marks.set_youngest(generation);
            marks
        });
        young.mark(1);
        young.mark(2);
        young.set_revived(2, true);
        assert_eq!(young.fate(0), Fate::Reachable);

        verdict.condemn(1);
        assert_eq!([0, 1, 2].map(|i| young.fate(i)), [Fate::Dead, Fate::Reachable, Fate::Revived]);
        assert!(!old.is_condemned() && !Marks::new(&verdict).is_condemned());
        old.set_youngest(0);
        young.age(1);
        assert!(!old.is_condemned() && !young.is_condemned());
    }
}
