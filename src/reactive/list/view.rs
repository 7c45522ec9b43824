//! The handle by which a view is read.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{Gc, Mutation, Trace};

use super::ListChanged;
use super::contents::Contents;
use crate::reactive::graph;

/// A read-only list that follows another. [`LiveList`](super::LiveList) makes one.
///
/// Like a computed value it is brought up to date when it is read, a read makes the running effect
/// or computed value depend on it, and it is collected when nothing holds it. It is a handle: copies
/// are the same view, and are equal.
///
/// ```
/// use ephemeron::{ObservableList, prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (words, query) = (ObservableList::from(vec!["pear", "fig"]), Property::new(mc, ""));
///     let shown = words
///         .filter(mc, closure!(mc, [query], |mc, word: &&str| word.contains(query.get(mc))))
///         .sort_by_key(mc, Delegate::from_fn(mc, |_, word: &&str| word.len()));
///     words.push(mc, "grape");
///     assert_eq!(shown.to_vec(mc), ["fig", "pear", "grape"]);
///     query.set(mc, "g");
///     assert_eq!((shown.len(mc), shown.get(mc, 1)), (2, Some("grape")));
/// });
/// ```
///
/// # Panics
///
/// A read panics if the view's function does, or if it keeps changing what it reads. The view works
/// again once the cause has gone.
#[derive(Trace)]
pub struct ListView<'gc, T>(pub(super) Gc<'gc, Contents<'gc, T>>);

impl<'gc, T: Trace<'gc> + Clone> ListView<'gc, T> {
    /// The number of items.
    #[track_caller]
    pub fn len(&self, mc: &Mutation<'gc>) -> usize {
        self.0.read(mc);
        self.0.order.borrow().len()
    }

    /// Whether there are no items.
    #[track_caller]
    pub fn is_empty(&self, mc: &Mutation<'gc>) -> bool {
        self.len(mc) == 0
    }

    /// A clone of the item at `index`, in logarithmic time.
    #[track_caller]
    pub fn get(&self, mc: &Mutation<'gc>, index: usize) -> Option<T> {
        let row = (index < self.len(mc)).then(|| self.0.order.borrow().at(index))?;
        Some(self.0.item(row))
    }

    /// Clones of all the items.
    #[track_caller]
    pub fn to_vec(&self, mc: &Mutation<'gc>) -> Vec<T> {
        let mut items = Vec::with_capacity(self.len(mc));
        self.0.order.borrow().rows().for_each(|row| items.push(self.0.item(row)));
        items
    }

    /// The event that carries each change.
    pub fn changed(&self) -> ListChanged<'gc, T> {
        ListChanged(self.0)
    }

    /// Whether the view is ahead of its listeners. Inside one, that means more changes will follow.
    ///
    /// An update makes all its changes before the first is announced. A toolkit that reads the list
    /// whenever it is told of a change should be told once, when this is false, with the changes'
    /// spans [merged](crate::ListSpan::then).
    #[track_caller]
    pub fn has_queued_changes(&self, mc: &Mutation<'gc>) -> bool {
        graph::refresh(mc, self.0.node());
        self.0.changed.get().is_some_and(|announcer| announcer.body.has_queued_changes())
    }
}

impl<T> Clone for ListView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ListView<'_, T> {}

impl<T> PartialEq for ListView<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        Gc::ptr_eq(self.0, other.0)
    }
}

impl<T> Eq for ListView<'_, T> {}

impl<T> Hash for ListView<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Gc::as_ptr(self.0).hash(state);
    }
}

impl<T> fmt::Debug for ListView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListView").finish_non_exhaustive()
    }
}
