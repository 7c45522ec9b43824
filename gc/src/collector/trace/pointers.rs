//! Comparing two values by the pointers that they hold.

#![forbid(unsafe_code)]

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Trace;
use super::visit::{Key, Label, Visit, nested};
use crate::Mode;
use crate::collector::Barrier;
use crate::space::ObjectPtr;

/// A hash of the fields, positions and keys on the way to a pointer, and the pointer's address.
type Found = (u64, usize);

/// Whether `a` and `b` hold the same pointers in the same places.
///
/// A hand-written `trace` may only run in a pause, so the pointers behind one are left out.
#[inline]
pub fn has_same_pointers<'gc, T: Trace<'gc> + ?Sized>(a: &T, b: &T) -> bool {
    !T::NEEDS_TRACE || Pointers::of(a).matches(Pointers::of(b))
}

/// The address that `value` points to, if it is one pointer and nothing else.
pub fn address_of<'gc, T: Trace<'gc>>(value: &T) -> Option<usize> {
    let pointers = (size_of::<T>() == size_of::<usize>()).then(|| Pointers::of(value))?;
    pointers.first.filter(|_| pointers.rest.is_empty()).map(|(_, address)| address)
}

/// The pointers of a value. Most values have at most one, which then needs no allocation.
#[derive(Default)]
pub(super) struct Pointers {
    first: Option<Found>,
    rest: Vec<Found>,
    /// A hash of the labels that have been entered.
    way: u64,
    entered: Labels,
}

/// What `way` was outside each label that has been entered. The first few need no allocation.
#[derive(Default)]
struct Labels {
    depth: usize,
    shallow: [u64; 4],
    deep: Vec<u64>,
}

impl Pointers {
    #[inline]
    fn of<'gc, T: Trace<'gc> + ?Sized>(value: &T) -> Self {
        let mut pointers = Self::default();
        nested(&mut pointers, value);
        pointers
    }

    /// Equal hash maps may list their entries in different orders.
    #[inline]
    fn matches(self, other: Self) -> bool {
        let sorted = |Self { first, mut rest, .. }| {
            rest.extend(first);
            rest.sort_unstable();
            rest
        };
        (self.first == other.first && self.rest == other.rest)
            || (!self.rest.is_empty() && sorted(self) == sorted(other))
    }

    #[inline]
    fn enter_hashed(&mut self, label: impl std::hash::Hash) {
        let Labels { depth, shallow, deep } = &mut self.entered;
        match shallow.get_mut(*depth) {
            Some(slot) => *slot = self.way,
            None => deep.push(self.way),
        }
        *depth += 1;
        self.way = FxBuildHasher.hash_one((self.way, label, *depth));
    }
}

impl Visit for Pointers {
    const RUNS_IN_SCOPE: bool = true;
    const LABELS_KEYS_BY_ADDRESS: bool = true;

    #[inline]
    fn pointer(&mut self, object: ObjectPtr) {
        match self.first {
            None => self.first = Some((self.way, object.addr())),
            Some(_) => self.rest.push((self.way, object.addr())),
        }
    }

    fn cell<M: Mode>(&mut self, _: &Barrier<M>) {}

    fn is_concurrent(&self) -> bool {
        true
    }

    fn admits_hand_written(&mut self) -> bool {
        false
    }

    #[inline]
    fn enter(&mut self, label: Label) {
        self.enter_hashed(label);
    }

    fn enter_entry<'a>(&mut self, index: usize, key: impl FnOnce() -> Option<Key<'a>>) {
        match key() {
            Some(Key::Signed(number)) => self.enter_hashed(number),
            Some(Key::Unsigned(number)) => self.enter_hashed(number),
            Some(Key::Char(letter)) => self.enter_hashed(letter),
            Some(Key::Text(text)) => self.enter_hashed(text),
            None => self.enter_hashed(index),
        }
    }

    #[inline]
    fn leave(&mut self) {
        let Labels { depth, shallow, deep } = &mut self.entered;
        *depth -= 1;
        self.way = shallow.get(*depth).copied().or_else(|| deep.pop()).unwrap_or_default();
    }
}
