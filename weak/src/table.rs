//! Values attached to objects, for exactly as long as the objects live.

use std::error::Error;
use std::fmt;

use ephemeron_gc::internal::{Admitted, EphemeronArray, LazyArray, Retention};
use ephemeron_gc::{Fits, Gc, Local, Mode, Mutation, Trace};

use crate::diagnostics;

/// A map from objects, by identity, to values that live only as long as both key and table do.
///
/// A value may point to its own key, or to the table, and still be collected. The collector removes
/// dead entries and shrinks the table. Values are `Copy`: a pointer, a delegate or plain data. To
/// attach anything else, allocate it.
///
/// Lookups take no lock. Every operation is amortised constant time, but for iterating and clearing.
///
/// ```
/// use ephemeron::prelude::*;
///
/// type Tooltips<'gc> = ConditionalWeakTable<'gc, String, Gc<'gc, str>>;
///
/// let heap = Heap::new();
/// let (tooltips, button) = heap.mutate(|mc| {
///     let (tooltips, button) = (mc.alloc(Tooltips::new()), mc.alloc(String::from("save")));
///     tooltips.add_or_update(mc, button, mc.alloc_str("Writes the file"));
///     assert_eq!(&*tooltips.get(mc, button).unwrap(), "Writes the file");
///     (mc.root(tooltips), mc.root(button))
/// });
/// drop(button);
/// heap.collect();
/// assert!(tooltips.with(|mc, tooltips| tooltips.is_empty(mc)));
/// ```
#[derive(Trace)]
pub struct ConditionalWeakTable<'gc, K: ?Sized + 'gc, V: 'gc, M: Mode = Local>(
    LazyArray<'gc, K, V, M>,
);

/// What to do when a key already has a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Keep,
    Replace,
}

impl<'gc, K: ?Sized, V: Trace<'gc> + Copy, M: Mode> ConditionalWeakTable<'gc, K, V, M> {
    /// An empty table, which has allocated nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>) -> Option<V> {
        self.0.get(mc)?.get(mc, key)
    }

    /// Whether `key` has a value.
    pub fn contains_key(&self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>) -> bool {
        self.get(mc, key).is_some()
    }

    /// Gives `key` its first value.
    ///
    /// # Errors
    ///
    /// If it has one, which stays.
    #[inline]
    #[track_caller]
    pub fn add(&self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>, value: V) -> Result<(), DuplicateKey>
    where
        V: Fits<M>,
    {
        if self.try_add(mc, key, value) { Ok(()) } else { Err(DuplicateKey) }
    }

    /// Gives `key` a value unless it has one, and says whether it did.
    #[inline]
    #[track_caller]
    pub fn try_add(&self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>, value: V) -> bool
    where
        V: Fits<M>,
    {
        self.insert(mc, key, value, Existing::Keep, Admitted::checked()).is_none()
    }

    /// Sets the value of `key`, and returns the old one.
    #[inline]
    #[track_caller]
    pub fn add_or_update(&self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>, value: V) -> Option<V>
    where
        V: Fits<M>,
    {
        self.insert(mc, key, value, Existing::Replace, Admitted::checked())
    }

    /// The value of `key`, from `make` if it has none.
    ///
    /// `make` runs with no lock held and may use the table. If threads race, several may run it,
    /// and all return the value that was stored first.
    #[track_caller]
    pub fn get_or_insert_with(
        &self,
        mc: &Mutation<'gc, M>,
        key: Gc<'gc, K>,
        make: impl FnOnce() -> V,
    ) -> V
    where
        V: Fits<M>,
    {
        self.get_or_insert_admitted(mc, key, make, Admitted::checked())
    }

    /// Removes the entry of `key`, and returns its value.
    pub fn remove(&self, mc: &Mutation<'gc, M>, key: Gc<'gc, K>) -> Option<V> {
        self.0.get(mc)?.write(mc, |entries| {
            let (index, value) = entries.find(Some(key), |_, _, _| true)?;
            entries.remove(index);
            Some(value)
        })
    }

    /// Removes every entry.
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        if let Some(array) = self.0.get(mc) {
            array.write(mc, |entries| entries.clear());
        }
    }

    /// The number of entries. One whose key is unreachable counts until a collection removes it.
    pub fn len(&self, mc: &Mutation<'gc, M>) -> usize {
        self.0.get(mc).map_or(0, |array| array.len(mc))
    }

    /// Whether there are no entries.
    pub fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.len(mc) == 0
    }

    /// The entries as they are now, least recently set first. The table may change meanwhile.
    pub fn iter<'a>(
        &self,
        mc: &'a Mutation<'gc, M>,
    ) -> impl Iterator<Item = (Gc<'gc, K>, V)> + use<'a, 'gc, K, V, M> {
        self.0.snapshot(mc).filter_map(|(item, _)| Some((item.key?, item.value)))
    }

    #[track_caller]
    pub(crate) fn get_or_insert_admitted(
        &self,
        mc: &Mutation<'gc, M>,
        key: Gc<'gc, K>,
        make: impl FnOnce() -> V,
        proof: Admitted<V, M>,
    ) -> V {
        self.get(mc, key).unwrap_or_else(|| {
            let value = make();
            self.insert(mc, key, value, Existing::Keep, proof).unwrap_or(value)
        })
    }

    /// Returns the value that `key` had.
    #[inline]
    #[track_caller]
    fn insert(
        &self,
        mc: &Mutation<'gc, M>,
        key: Gc<'gc, K>,
        value: V,
        existing: Existing,
        proof: Admitted<V, M>,
    ) -> Option<V> {
        let make = || EphemeronArray::new(mc, Retention::UntilFreed, proof, None);
        let array = self.0.get_or_init(mc, make);
        if diagnostics::is_logging(mc) {
            diagnostics::log_entry(mc, array.address(), Gc::as_ptr(key).addr());
        }
        array.write(mc, |entries| {
            if existing == Existing::Replace {
                // Room first, so that no reader sees the key without a value.
                entries.reserve(1);
            }
            let old = entries.find(Some(key), |_, _, _| true);
            match (old, existing) {
                (Some((_, old)), Existing::Keep) => return Some(old),
                (Some((index, _)), Existing::Replace) => entries.remove(index),
                (None, _) => {}
            }
            entries.push(Some(key), value);
            old.map(|(_, old)| old)
        })
    }
}

impl<K: ?Sized, V, M: Mode> Default for ConditionalWeakTable<'_, K, V, M> {
    fn default() -> Self {
        Self(LazyArray::default())
    }
}

impl<K: ?Sized, V, M: Mode> fmt::Debug for ConditionalWeakTable<'_, K, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConditionalWeakTable").finish_non_exhaustive()
    }
}

/// [`ConditionalWeakTable::add`] was given a key that already has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DuplicateKey;

impl fmt::Display for DuplicateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the table already has this key: use `add_or_update` to replace its value")
    }
}

impl Error for DuplicateKey {}
