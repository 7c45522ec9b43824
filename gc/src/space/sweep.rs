//! The space's side of a collection: resetting marks, sweeping, and running destructors.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Space;
use super::bitmap::Words;
use super::block::{Backing, BlockPtr, Trial};
use crate::collector::Budget;
use crate::heap::FirstPanic;

/// Work units, measured against marking one object.
const BLOCK_COST: usize = 16;
const DESTRUCTOR_COST: usize = 4;

/// Dead objects of one block, whose cells stay reserved until their destructors have run.
pub(crate) struct Doomed {
    block: BlockPtr,
    cells: Words,
}

impl Doomed {
    /// Runs every destructor, whichever panic. Returns the external bytes that they freed.
    pub(crate) fn drop_all(&self, panics: &mut FirstPanic) -> usize {
        let mut freed = 0;
        for object in self.block.objects_in(self.cells) {
            // SAFETY: I9. The object is dead, its header restored, and this batch is run once.
            let run = || unsafe { object.vtable().drop.map_or(0, |drop| drop(object)) };
            freed += panics.keep(catch_unwind(AssertUnwindSafe(run))).unwrap_or(0);
        }
        freed
    }
}

impl Space {
    pub(crate) fn reset_marks(&self, generation: usize) {
        self.blocks(generation).for_each(|block| block.reset_marks(generation));
    }

    /// Sets aside the blocks that marking has judged. New objects go elsewhere until their sweep.
    pub(crate) fn condemn(&mut self, generation: usize, reviving: bool) {
        for list in &mut self.by_generation[..=generation] {
            while let Some(block) = list.pop() {
                if let Backing::Small { class, .. } = block.backing {
                    self.with_room[class.index()].remove(block);
                }
                if reviving {
                    block.begin_revival()
                } else {
                    block.trial.set(Trial::Marks)
                }
                self.condemned.push(block);
            }
        }
    }

    /// Undoes [`Self::condemn`], before anything is swept.
    pub(crate) fn reprieve(&mut self) {
        while let Some(block) = self.condemned.pop() {
            block.trial.set(Trial::None);
            self.enlist(block);
        }
    }

    /// Sweeps condemned blocks, and says whether that was the last of them.
    pub(crate) fn sweep(&mut self, generation: usize, budget: &mut Budget) -> bool {
        while !budget.is_spent()
            && let Some(block) = self.condemned.pop()
        {
            let before = block.objects.get();
            let dead = block.sweep(generation);
            let count = usize::from(before - block.objects.get());
            self.usage.objects -= count;
            self.usage.bytes -= count * block.cell_bytes;
            budget.spend(BLOCK_COST);
            if block.has_drop && count > 0 {
                budget.spend(count * DESTRUCTOR_COST);
                block.undropped.set(block.undropped.get() + 1);
                self.doomed.push(Doomed { block, cells: dead });
            } else {
                block.bury(dead, self.poison);
            }
            self.enlist(block);
        }
        self.condemned.is_empty()
    }

    fn enlist(&mut self, block: BlockPtr) {
        self.by_generation[usize::from(block.generation.get())].insert(block);
        self.refile(block);
    }

    /// Treats every object as dead, for a heap that is going away.
    pub(crate) fn doom_all(&mut self) {
        self.condemn(crate::MAX_GENERATION, false);
        self.condemned.iter().for_each(|block| block.reset_marks(crate::MAX_GENERATION));
        self.sweep(crate::MAX_GENERATION, &mut Budget::unlimited());
    }

    pub(crate) fn has_doomed(&self) -> bool {
        !self.doomed.is_empty()
    }

    pub(crate) fn next_doomed(&mut self) -> Option<Doomed> {
        let next = self.doomed.pop();
        if next.is_none() {
            crate::collector::recycle(&mut self.doomed);
        }
        next
    }

    /// Frees the cells of a batch whose destructors have run.
    pub(crate) fn finish(&mut self, Doomed { block, cells }: Doomed) {
        block.bury(cells, self.poison);
        block.undropped.set(block.undropped.get() - 1);
        self.refile(block);
    }
}
