//! A pointer with a small number in its spare bits.

#![forbid(unsafe_code)]

use std::fmt;

use crate::{Gc, Trace};

/// An `Option<Gc<T>>` and a tag from 0 to 7, which an [`AtomicGc`](crate::AtomicGc) holds in one
/// word. Two are equal if they have the same tag and point to the same object.
///
/// ```
/// use ephemeron::sync::{AtomicGc, Tagged, prelude::*};
///
/// const REMOVED: usize = 1;
///
/// Heap::shared().mutate(|mc| {
///     let link = AtomicGc::from(mc.alloc("next"));
///     let before = link.fetch_or_tag(REMOVED);
///     assert_eq!(link.load_tagged(), before.with_tag(REMOVED));
///     assert!(link.compare_exchange_tagged(mc, before, Tagged::new(None, 0)).is_err());
/// });
/// ```
#[derive(Trace)]
#[trace(crate = crate)]
pub struct Tagged<'gc, T: 'gc> {
    pointer: Option<Gc<'gc, T>>,
    /// At most `MAX_TAG`, or `AtomicGc` would store another address (I1).
    tag: usize,
}

impl<'gc, T> Tagged<'gc, T> {
    /// The largest tag, whatever the type of the object.
    pub const MAX_TAG: usize = 0b111;

    /// `pointer` with `tag`.
    ///
    /// # Panics
    ///
    /// If `tag` is more than [`MAX_TAG`](Self::MAX_TAG).
    #[inline]
    #[track_caller]
    pub fn new(pointer: Option<Gc<'gc, T>>, tag: usize) -> Self {
        Self::from(pointer).with_tag(tag)
    }

    /// The pointer, without the tag.
    #[inline]
    pub fn pointer(self) -> Option<Gc<'gc, T>> {
        self.pointer
    }

    /// The tag.
    #[inline]
    pub fn tag(self) -> usize {
        self.tag
    }

    /// The same pointer with another tag.
    ///
    /// # Panics
    ///
    /// If `tag` is more than [`MAX_TAG`](Self::MAX_TAG).
    #[inline]
    #[must_use = "this returns a new value"]
    #[track_caller]
    pub fn with_tag(self, tag: usize) -> Self {
        assert!(
            tag <= Self::MAX_TAG,
            "a pointer has room for a tag from 0 to 7, and not for {tag}"
        );
        Self { tag, ..self }
    }
}

impl<'gc, T> From<Option<Gc<'gc, T>>> for Tagged<'gc, T> {
    #[inline]
    fn from(pointer: Option<Gc<'gc, T>>) -> Self {
        Self { pointer, tag: 0 }
    }
}

impl<'gc, T> From<Gc<'gc, T>> for Tagged<'gc, T> {
    #[inline]
    fn from(pointer: Gc<'gc, T>) -> Self {
        Some(pointer).into()
    }
}

impl<T> Clone for Tagged<'_, T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Tagged<'_, T> {}

impl<T> Default for Tagged<'_, T> {
    #[inline]
    fn default() -> Self {
        None.into()
    }
}

impl<T> PartialEq for Tagged<'_, T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.pointer.map(Gc::as_ptr) == other.pointer.map(Gc::as_ptr) && self.tag == other.tag
    }
}

impl<T> Eq for Tagged<'_, T> {}

impl<T> fmt::Debug for Tagged<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tagged").field(&self.pointer.map(Gc::as_ptr)).field(&self.tag).finish()
    }
}
