//! What can go wrong with a heap.

use std::error::Error;
use std::fmt;

/// A handle was used after its heap was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapDropped;

impl fmt::Display for HeapDropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the heap has been dropped: keep the `Heap` for as long as its handles")
    }
}

impl Error for HeapDropped {}

/// An allocation would pass the heap's [limit](crate::HeapBuilder::limit), or the system refused it.
///
/// A full collection runs when the scope ends, so the same allocation may succeed in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapFull {
    pub(super) requested: usize,
    pub(super) limit: usize,
    pub(super) defers_destructors: bool,
}

impl HeapFull {
    /// The bytes asked for.
    pub fn requested(&self) -> usize {
        self.requested
    }

    #[cold]
    #[track_caller]
    pub(crate) fn panic(self) -> ! {
        panic!("{self}")
    }
}

impl fmt::Display for HeapFull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no room for {} more bytes", self.requested)?;
        if self.limit != usize::MAX {
            write!(f, " within the heap's limit of {}", self.limit)?;
        }
        let cure = if self.defers_destructors {
            "and call `collect_idle` to run the deferred destructors"
        } else {
            "so that the heap can collect"
        };
        write!(f, ": end the scope {cure}, or keep less alive")
    }
}

impl Error for HeapFull {}
