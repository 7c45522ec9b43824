//! The space's side of a collection: resetting marks, sweeping, and holding cells for destructors.

use super::block::BlockPtr;
use super::block::bitmap::{self, Words};
use super::list::Offers;
use super::{BLOCK_BYTES, Budget, Class, Kind, ObjectPtr, Space};
use crate::MAX_GENERATION;

/// Steps, measured against marking one object.
const RESET_COST: usize = 4;
const SWEEP_COST: usize = 40;
/// Most blocks of a full collection are not in the cache.
const FULL_RESET_COST: usize = 16;
const DESTRUCTOR_COST: usize = 4;
const MIXING_COST: usize = 3;
/// How many blocks ahead a walk over them starts loading headers.
const LOOK_AHEAD: usize = 3;
/// The sparse blocks that even an unused class keeps to itself, which hold about one nursery.
const UNMIXED_BYTES: usize = 24 * BLOCK_BYTES;

/// Dead objects of one block, whose cells stay reserved until their destructors have run.
pub(crate) struct Doomed {
    block: BlockPtr,
    cells: Words,
    undropped: Words,
}

/// It gives each object once.
impl Iterator for Doomed {
    type Item = ObjectPtr;

    #[inline]
    fn next(&mut self) -> Option<ObjectPtr> {
        bitmap::take_first(&mut self.undropped).map(|index| self.block.object(index))
    }
}

/// The blocks whose marks have yet to be reset: those of the younger lists, and this many of `list`.
#[derive(Clone, Copy)]
pub(crate) struct Resetting {
    generation: usize,
    list: usize,
    left: usize,
}

impl Space {
    /// Begins a collection that has marks to reset.
    pub(crate) fn begin_resetting(&mut self, generation: usize) -> Resetting {
        if generation == MAX_GENERATION {
            self.demand = [UNMIXED_BYTES; Class::COUNT];
        }
        Resetting { generation, list: generation, left: usize::MAX }
    }

    /// Resets marks, and says whether that was the last of them.
    ///
    /// Between calls, a block can move only to the end of the youngest list, which is walked last.
    pub(crate) fn reset_marks(&self, place: &mut Resetting, budget: &mut Budget) -> bool {
        loop {
            let blocks = &self.by_generation[place.list];
            let cost = if place.list == MAX_GENERATION { FULL_RESET_COST } else { RESET_COST };
            place.left = place.left.min(blocks.len());
            while place.left > 0 {
                if budget.is_spent() {
                    return false;
                }
                budget.spend(cost);
                place.left -= 1;
                blocks[place.left.saturating_sub(LOOK_AHEAD)].prefetch_header();
                blocks[place.left].marks.reset(place.generation);
            }
            let Some(younger) = place.list.checked_sub(1) else { return true };
            (place.list, place.left) = (younger, usize::MAX);
        }
    }

    /// Sets aside the blocks that marking has judged. New objects go elsewhere until their sweep.
    pub(crate) fn condemn(&mut self, generation: usize) {
        self.verdict.condemn(generation);
        for generation in 0..=generation {
            self.by_generation[generation].drain_into(&mut self.condemned);
            self.with_cells[generation].clear();
            self.with_holes[generation].clear();
        }
    }

    /// Sweeps condemned blocks, and says whether that was the last of them.
    pub(crate) fn sweep(&mut self, generation: usize, budget: &mut Budget) -> bool {
        while !budget.is_spent()
            && let Some(block) = self.condemned.pop()
        {
            let ahead = self.condemned.iter().nth_back(LOOK_AHEAD);
            ahead.filter(|_| generation > 0).inspect(|it| it.prefetch_header());
            self.sweep_block(block, generation, budget);
        }
        if self.condemned.is_empty() {
            self.verdict.lift();
        }
        self.condemned.is_empty()
    }

    fn sweep_block(&mut self, block: BlockPtr, generation: usize, budget: &mut Budget) {
        let before = usize::from(block.objects.get());
        let mut dead = block.sweep(generation);
        let live = usize::from(block.objects.get());
        self.usage.objects -= before - live;
        self.usage.bytes -= block.bytes_of(dead, before - live);
        budget.spend(SWEEP_COST);
        budget.spend(if block.is_mixed() { before / 2 } else { 0 });
        let doomed = if block.kind == Kind::Dropped { before - live } else { 0 };
        if doomed == 0 {
            block.bury(std::mem::take(&mut dead), self.poison);
        }
        if generation == MAX_GENERATION
            && block.undropped.get() == 0
            && let Some(class) = block.class_if_sparse()
            && self.is_surplus(class)
        {
            budget.spend(SWEEP_COST + (live + doomed) * MIXING_COST);
            // SAFETY: I3. Sweeping runs only in a pause, and no earlier batch is waiting.
            dead = unsafe { block.mix(class, dead) };
        }
        if doomed > 0 {
            budget.spend(doomed * DESTRUCTOR_COST);
            self.queue_destructors(block, dead);
        }
        self.by_generation[block.marks.youngest()].insert(block);
        self.refile(block);
    }

    /// Counts a sparse block of `class`, and says whether the class has enough without it. A heap that
    /// is verified keeps none, so that small tests reach mixed blocks.
    fn is_surplus(&mut self, class: Class) -> bool {
        let demand = &mut self.demand[class.index()];
        let is_surplus = self.poison || *demand < BLOCK_BYTES;
        *demand = demand.saturating_sub(BLOCK_BYTES);
        is_surplus
    }

    /// Treats every object as dead, for a heap that is going away. No thread owns a block.
    pub(crate) fn doom_all(&mut self) {
        self.with_cells.iter_mut().chain(&mut self.with_holes).for_each(Offers::clear);
        self.verdict.lift();
        for block in std::mem::take(&mut self.condemned) {
            self.by_generation[block.marks.youngest()].insert(block);
        }
        (self.usage.objects, self.usage.bytes) = (0, 0);
        for generation in 0..=MAX_GENERATION {
            for position in (0..self.by_generation[generation].len()).rev() {
                let block = self.by_generation[generation][position];
                let dead = block.empty();
                if block.kind == Kind::Dropped && !bitmap::is_empty(&dead) {
                    self.queue_destructors(block, dead);
                } else {
                    block.bury(dead, self.poison);
                    self.refile(block);
                }
            }
        }
    }

    fn queue_destructors(&mut self, block: BlockPtr, cells: Words) {
        block.undropped.set(block.undropped.get() + 1);
        self.doomed.push(Doomed { block, cells, undropped: cells });
    }

    pub(crate) fn has_doomed(&self) -> bool {
        !self.doomed.is_empty()
    }

    pub(crate) fn next_doomed(&mut self) -> Option<Doomed> {
        self.doomed.pop()
    }

    /// Takes a batch back, and frees its cells if all of its destructors have run.
    pub(crate) fn return_doomed(&mut self, doomed: Doomed) {
        let Doomed { block, cells, undropped } = doomed;
        if !bitmap::is_empty(&undropped) {
            return self.doomed.push(doomed);
        }
        block.bury(cells, self.poison);
        block.undropped.set(block.undropped.get() - 1);
        self.refile(block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::Cursors;

    const CLASS: Class = Class::of_size(2, Kind::Leaf);
    const SPARSE: usize = 100;

    /// Fills `blocks` blocks, and returns the first object of each.
    fn fill(space: &mut Space, blocks: usize) -> Vec<ObjectPtr> {
        let cursors = Cursors::new();
        let fill_one = |_| {
            cursors.refill(CLASS, space, usize::MAX);
            let first = cursors.resume(CLASS).unwrap();
            while cursors.bump(CLASS).is_some() {}
            first
        };
        let firsts = (0..blocks).map(fill_one).collect();
        cursors.release(space);
        firsts
    }

    /// How many of the sparse blocks a full collection mixes, if `busy` more are filled meanwhile.
    fn mixed_blocks(busy: usize) -> usize {
        let mut space = Space::new(false);
        let survivors = fill(&mut space, SPARSE);
        let mut place = space.begin_resetting(MAX_GENERATION);
        assert!(space.reset_marks(&mut place, &mut Budget::unlimited()));
        assert!(survivors.iter().all(|object| object.mark()));
        fill(&mut space, busy);
        space.condemn(MAX_GENERATION);
        assert!(space.sweep(MAX_GENERATION, &mut Budget::unlimited()));
        let mixed = space.blocks(MAX_GENERATION).filter(|block| block.is_mixed()).count();
        space.doom_all();
        mixed
    }

    #[test]
    fn a_class_keeps_as_many_sparse_blocks_as_it_is_filling() {
        let surplus = SPARSE - UNMIXED_BYTES / BLOCK_BYTES;
        assert_eq!([0, 21, SPARSE].map(mixed_blocks), [surplus, surplus - 20, 0]);
    }
}
