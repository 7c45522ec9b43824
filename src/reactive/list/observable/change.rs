//! The description of a change to a list.

use crate::Trace;

/// What happened to an [`ObservableList`](crate::ObservableList) or to a view of one. Applied in
/// order, these reproduce the list.
///
/// A change to one item has a variant for one item, whichever method made it. To handle every
/// variant, present or future, use [`apply_to`](Self::apply_to) or [`span`](Self::span).
#[derive(Clone, Debug, PartialEq, Eq, Trace)]
#[non_exhaustive]
pub enum ListChange<T> {
    /// An item was inserted.
    Added {
        /// Where it is.
        index: usize,
        /// The item.
        item: T,
    },
    /// An item was removed.
    Removed {
        /// Where it was.
        index: usize,
        /// The item.
        item: T,
    },
    /// An item took the place of another.
    Replaced {
        /// The place.
        index: usize,
        /// The item that was there.
        old: T,
        /// The item that is there.
        new: T,
    },
    /// An item was taken out and inserted elsewhere.
    Moved {
        /// Where it was.
        from: usize,
        /// Where it is.
        to: usize,
        /// The item.
        item: T,
    },
    /// Every item was removed.
    Cleared {
        /// What the list held.
        items: Vec<T>,
    },
    /// A run of items took the place of another run. Either may be empty.
    Spliced {
        /// Where both runs begin.
        index: usize,
        /// The items that were there.
        removed: Vec<T>,
        /// The items that are there.
        added: Vec<T>,
    },
    /// A run of items changed places among themselves.
    Reordered {
        /// Where the run begins.
        index: usize,
        /// The item at `index + i` was at `index + from[i]`.
        from: Vec<usize>,
    },
}

/// The positions that a [`ListChange`] touched, as a toolkit's list model announces them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Trace)]
#[non_exhaustive]
pub struct ListSpan {
    /// The first position.
    pub index: usize,
    /// How many items were there.
    pub removed: usize,
    /// How many items are there.
    pub added: usize,
}

impl<T> ListChange<T> {
    /// The positions outside which no item changed.
    pub fn span(&self) -> ListSpan {
        let (index, removed, added) = match *self {
            Self::Added { index, .. } => (index, 0, 1),
            Self::Removed { index, .. } => (index, 1, 0),
            Self::Replaced { index, .. } => (index, 1, 1),
            Self::Moved { from, to, .. } => {
                (from.min(to), from.abs_diff(to) + 1, from.abs_diff(to) + 1)
            }
            Self::Cleared { ref items } => (0, items.len(), 0),
            Self::Spliced { index, ref removed, ref added } => (index, removed.len(), added.len()),
            Self::Reordered { index, ref from } => (index, from.len(), from.len()),
        };
        ListSpan { index, removed, added }
    }

    /// The items that came into the list. Items that only moved are not among them.
    pub fn added(&self) -> &[T] {
        match self {
            Self::Added { item, .. } | Self::Replaced { new: item, .. } => {
                std::slice::from_ref(item)
            }
            Self::Spliced { added, .. } => added,
            _ => &[],
        }
    }

    /// The items that left the list. Items that only moved are not among them.
    pub fn removed(&self) -> &[T] {
        match self {
            Self::Removed { item, .. } | Self::Replaced { old: item, .. } => {
                std::slice::from_ref(item)
            }
            Self::Cleared { items } | Self::Spliced { removed: items, .. } => items,
            _ => &[],
        }
    }

    /// Makes the same change to `copy`.
    ///
    /// ```
    /// use ephemeron::{ObservableList, prelude::*};
    /// use std::cell::RefCell;
    ///
    /// Heap::new().mutate(|mc| {
    ///     let (list, copy) = (ObservableList::new(), mc.alloc(RefCell::new(Vec::new())));
    ///     list.changed().listen(mc, copy, |copy, _, change| change.apply_to(&mut copy.borrow_mut()));
    ///     list.extend(mc, [3, 1, 2]);
    ///     list.sort(mc);
    ///     assert_eq!(*copy.borrow(), [1, 2, 3]);
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If `copy` is too short to have been a copy of the list.
    #[track_caller]
    pub fn apply_to(&self, copy: &mut Vec<T>)
    where
        T: Clone,
    {
        match *self {
            Self::Moved { from, to, .. } if from < to => copy[from..=to].rotate_left(1),
            Self::Moved { from, to, .. } => copy[to..=from].rotate_right(1),
            Self::Reordered { index, ref from } => permute(&mut copy[index..], from),
            _ => {
                let ListSpan { index, removed, .. } = self.span();
                copy.splice(index..index + removed, self.added().iter().cloned());
            }
        }
    }

    /// The simplest change that says so, unless both runs are empty.
    pub(crate) fn spliced(index: usize, mut removed: Vec<T>, mut added: Vec<T>) -> Option<Self> {
        if removed.len() > 1 || added.len() > 1 {
            return Some(Self::Spliced { index, removed, added });
        }
        match (removed.pop(), added.pop()) {
            (Some(old), Some(new)) => Some(Self::Replaced { index, old, new }),
            (Some(item), None) => Some(Self::Removed { index, item }),
            (None, item) => item.map(|item| Self::Added { index, item }),
        }
    }
}

impl ListSpan {
    /// One span for this change and the `next`, with whatever lies between them.
    #[must_use]
    pub fn then(self, next: Self) -> Self {
        let index = self.index.min(next.index);
        // Measured in the list as it was between the two changes.
        let between = (self.index + self.added).max(next.index + next.removed) - index;
        Self {
            index,
            removed: between - self.added + self.removed,
            added: between - next.removed + next.added,
        }
    }
}

/// Puts `items[from[i]]` at `i`, one cycle of the permutation at a time.
pub(crate) fn permute<T>(items: &mut [T], from: &[usize]) {
    let mut is_placed = vec![false; from.len()];
    for start in 0..from.len() {
        let mut at = start;
        while !std::mem::replace(&mut is_placed[at], true) && from[at] != start {
            items.swap(at, from[at]);
            at = from[at];
        }
    }
}
