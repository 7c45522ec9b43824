//! Moving an array's present entries to a new buffer: at once, or in slices with scopes between.
//!
//! A sliced compaction fills a draft that no reader sees. Entries appended meanwhile come later in
//! the old buffer, so it gets to them by itself. Removing one that it has copied removes the copy.
//! If a writer moves the array first, or appends more than the draft has room for, it is dropped.

#![forbid(unsafe_code)]

use std::cell::Cell;

use super::buffer::{CHUNK, Draft, Editor, Index};
use super::entry::SHORT;
use super::storage::{Locked, Phase};
use crate::Mode;
use crate::collector::Clearing;
use crate::sys::Allocation;

/// Links are written in order, so this many cost about a step.
const LINKS_PER_STEP: usize = 8;

pub(super) struct Compaction<M: Mode> {
    draft: Draft<M>,
    /// The next entry to look at, and the old index of each copy.
    next: u32,
    origins: Vec<u32>,
}

impl<M: Mode> Locked<'_, '_, M> {
    /// Removes the entry at `index`, and says whether it was present.
    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> bool {
        if self.storage.phase.get() == Phase::Clearing {
            self.remove_copy(index as u32);
        }
        self.stamp(index)
    }

    #[cold]
    fn remove_copy(&mut self, index: u32) {
        let Some(slot) = self.compaction() else { return };
        let Some(mut compaction) = slot.take() else { return };
        if let Ok(copy) = compaction.origins.binary_search(&index) {
            compaction.draft.edit(|draft| draft.stamp(copy));
        }
        slot.set(Some(compaction));
    }

    /// Moves to `draft`, which has room. Returns the old buffer.
    pub(super) fn move_to(&mut self, mut draft: Draft<M>) -> Option<Allocation> {
        self.publish();
        let (storage, Some(buffer)) = (self.storage, self.buffer()) else {
            return self.install(Some(draft), &|_| 0);
        };
        let (entries, counts) = buffer.read();
        let before = [storage.survived.get(), storage.old.get(), buffer.header().scanned.get()];
        let mut after = [0; 3];
        draft.edit(|new| {
            let mut start = 0;
            while start < counts.appended() {
                let end =
                    before.into_iter().filter(|&at| at > start).fold(counts.appended(), u32::min);
                new.take_present(entries, start..end);
                for (before, after) in before.into_iter().zip(&mut after) {
                    *after = if before >= end { new.counts().appended() } else { *after };
                }
                start = end;
            }
        });
        let moved = |at| Some(after[before.iter().position(|&before| before == at)?]);
        self.install(Some(draft), &|at| moved(at).expect("it is one of the three positions"))
    }

    /// A buffer for the present entries and a few more, if there is the memory.
    fn smaller_draft(&self) -> Option<Draft<M>> {
        let present = self.counts().present();
        let index = if present > SHORT { self.buffer()?.index() } else { Index::None };
        Draft::new(self.shape(present + present / 4, index))
    }

    /// Moves to a smaller buffer, or to none. Returns its size and the old buffer.
    #[inline(never)]
    pub(super) fn compact(&mut self) -> Option<(usize, Allocation)> {
        if self.counts().present() == 0 {
            return Some((0, self.install(None, &|_| 0)?));
        }
        let draft = self.smaller_draft()?;
        Some((draft.size(), self.move_to(draft)?))
    }

    /// Does a chunk of the compaction that the array needs, and says whether none is left.
    pub(super) fn compact_some(&mut self, clearing: &mut Clearing<'_>) -> bool {
        let counts = self.counts();
        let begun = self.compaction().and_then(Cell::take);
        if begun.is_none() && !counts.is_sparse() && (counts.removed() == 0 || counts.present() > 0)
        {
            return true;
        }
        if counts.appended() <= CHUNK || counts.present() == 0 {
            begun.into_iter().for_each(|begun| clearing.release(begun.draft.into_allocation()));
            clearing.budget.spend(counts.appended().min(CHUNK) as usize);
            self.compact().into_iter().for_each(|(size, old)| exchange(clearing, size, old));
            return true;
        }
        let begin = || {
            let (draft, mut origins) = (self.smaller_draft()?, Vec::new());
            origins.try_reserve_exact(counts.present() as usize / 4 * 5 + 4).ok()?;
            Some(Box::new(Compaction { draft, next: 0, origins }))
        };
        // With no memory to spare, the array stays as it is.
        let Some(mut compaction) = begun.or_else(begin) else { return true };
        if !compaction.advance(self, clearing) {
            clearing.release(compaction.draft.into_allocation());
        } else if compaction.next < counts.appended() {
            self.compaction().expect("the buffer is long").set(Some(compaction));
            return false;
        } else {
            let Compaction { draft, origins, .. } = *compaction;
            let (size, moved) = (draft.size(), |at| origins.partition_point(|&it| it < at) as u32);
            self.install(Some(draft), &moved)
                .into_iter()
                .for_each(|old| exchange(clearing, size, old));
        }
        true
    }
}

impl<M: Mode> Compaction<M> {
    /// Writes some links or copies some entries, and says whether there was room.
    fn advance(&mut self, from: &Editor<'_, M>, clearing: &mut Clearing<'_>) -> bool {
        let links = self.draft.write_links(CHUNK as usize * LINKS_PER_STEP);
        if links > 0 {
            clearing.budget.spend(links / LINKS_PER_STEP);
            return true;
        }
        let chunk = self.next..from.counts().appended().min(self.next + CHUNK);
        clearing.budget.spend(chunk.len());
        self.next = chunk.end;
        self.draft.edit(|draft| {
            let entries = from.slots().expect("the buffer is long");
            for (index, entry) in entries.present_in(chunk) {
                if draft.room() == 0 {
                    return false;
                }
                draft.append_copy(entry);
                self.origins.push(index as u32);
            }
            true
        })
    }
}

fn exchange(clearing: &mut Clearing<'_>, new_size: usize, old: Allocation) {
    *clearing.external = (*clearing.external + new_size).saturating_sub(old.size());
    clearing.release(old);
}
