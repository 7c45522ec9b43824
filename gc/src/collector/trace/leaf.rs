//! Values that the collector does not look into.

#![forbid(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};

/// Lets any `'static` value be stored in the heap, though its type does not implement `Trace`.
///
/// Such a value cannot hold a heap pointer, so there is nothing to trace. It is dropped as usual.
/// For a field of your own type, `#[trace(skip)]` does the same without a wrapper.
///
/// ```
/// use ephemeron::{Leaf, prelude::*};
/// use std::io::Cursor;
///
/// Heap::new().mutate(|mc| {
///     let input = mc.alloc(Leaf(Cursor::new("text")));
///     assert_eq!(input.position(), 0);
/// });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Leaf<T: ?Sized>(pub T);

impl<T> From<T> for Leaf<T> {
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl<T: ?Sized> Deref for Leaf<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for Leaf<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: ?Sized> AsRef<T> for Leaf<T> {
    fn as_ref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> AsMut<T> for Leaf<T> {
    fn as_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: fmt::Display + ?Sized> fmt::Display for Leaf<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
