//! Comparing by identity.

use crate::Gc;

use crate::reactive::{Computed, Property};

/// A value made of pointers, which can be compared by where they point.
///
/// [`Property::by_identity`] takes one, and so can hold objects that have no `PartialEq`.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (first, second) = (mc.alloc("milk"), mc.alloc("milk"));
///     let selected = Property::by_identity(mc, Some(first));
///     assert!(selected.set(mc, Some(second)));
/// });
/// ```
pub trait Identical {
    /// Whether both lead to the same objects, in the same order.
    fn is_identical(&self, other: &Self) -> bool;
}

impl<T: ?Sized> Identical for Gc<'_, T> {
    fn is_identical(&self, other: &Self) -> bool {
        Gc::ptr_eq(*self, *other)
    }
}

impl<T> Identical for Property<'_, T> {
    fn is_identical(&self, other: &Self) -> bool {
        self == other
    }
}

impl<T> Identical for Computed<'_, T> {
    fn is_identical(&self, other: &Self) -> bool {
        self == other
    }
}

impl<T: Identical> Identical for Option<T> {
    fn is_identical(&self, other: &Self) -> bool {
        self.as_slice().is_identical(other.as_slice())
    }
}

impl<T: Identical> Identical for [T] {
    fn is_identical(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.is_identical(b))
    }
}

impl<T: Identical, const N: usize> Identical for [T; N] {
    fn is_identical(&self, other: &Self) -> bool {
        self[..].is_identical(other)
    }
}

impl<T: Identical> Identical for Vec<T> {
    fn is_identical(&self, other: &Self) -> bool {
        self[..].is_identical(other)
    }
}

impl<A: Identical, B: Identical> Identical for (A, B) {
    fn is_identical(&self, other: &Self) -> bool {
        self.0.is_identical(&other.0) && self.1.is_identical(&other.1)
    }
}
