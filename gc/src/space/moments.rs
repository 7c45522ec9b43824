//! Telling the objects that a thread has allocated since some moment from all the others.
//!
//! Taking a moment stops the thread's cursors, so the next allocation of each class takes the slow
//! path. That path logs the free run which the cursor is about to fill. A logged run holds only
//! objects that are newer than its entry, so an object is newer than a moment exactly if one of the
//! entries since that moment contains it.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;

/// A question about more entries than this uses the index.
const MOST_SEARCHED: usize = 32;

/// A point in one thread's sequence of allocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment(usize);

/// The addresses that a thread has begun to allocate from since its oldest moment still in use.
#[derive(Default)]
pub(super) struct RunLog {
    moments: usize,
    runs: Vec<Range<usize>>,
    /// The positions of the first entries of `runs`, by their starts. No two start alike, since an
    /// entry is made for an allocation. The type is that of the collector's other tree, to share its code.
    index: BTreeMap<usize, u64>,
}

impl RunLog {
    #[inline]
    pub(super) fn begin(&mut self) -> Moment {
        self.moments += 1;
        Moment(self.runs.len())
    }

    #[inline]
    pub(super) fn end(&mut self) {
        self.moments -= 1;
        if self.moments == 0 {
            if self.runs.len() > MOST_SEARCHED {
                self.reset();
            }
            self.runs.clear();
        }
    }

    /// Forgets every moment, including any whose call was never finished.
    #[cold]
    pub(super) fn reset(&mut self) {
        *self = Self::default();
    }

    #[inline]
    pub(super) fn record(&mut self, run: Range<usize>) {
        if self.moments > 0 {
            self.runs.push(run);
        }
    }

    pub(super) fn contains_since(&mut self, Moment(first): Moment, address: usize) -> bool {
        let recent = self.runs.get(first..).unwrap_or_default();
        if recent.len() <= MOST_SEARCHED {
            return recent.iter().any(|run| run.contains(&address));
        }
        let unindexed = self.runs.iter().enumerate().skip(self.index.len());
        for (position, run) in unindexed {
            *self.index.entry(run.start).or_default() = position as u64;
        }
        // A run is logged again after each moment, and then starts later.
        let nearest = self.index.range(..=address).next_back().map(|(_, &at)| at as usize);
        nearest.is_some_and(|at| at >= first && self.runs[at].contains(&address))
    }
}
