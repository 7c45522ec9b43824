//! The hash map.

#![forbid(unsafe_code)]

use std::borrow::Borrow;
use std::fmt;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

use super::buckets::Buckets;
use super::store::{Contents, Editor, Kind, Store};
use crate::collector::trace::{Meter, visit};
use crate::{GcRef, GcRefMut, Local, Mode, Mutation, Trace, Tracer};

/// A `HashMap` in a cell, for large maps that hold heap pointers.
///
/// As with [`GcVec`](crate::GcVec), the collector traces only the entries that were written, and a
/// full collection goes through the rest in pieces. It grows an entry at a time, so no insertion
/// stops to rehash. Entries are in order of insertion, but for a removal, which moves the last one
/// into the gap. Keys are held strongly. Each map hashes them with a random seed of its own, but not
/// cryptographically: one who can watch its timing may find keys that collide.
///
/// ```
/// use ephemeron::{GcMap, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let users = mc.alloc(GcMap::new());
///     users.insert(mc, String::from("ada"), mc.alloc(36));
///     assert_eq!(users.get("ada").map(|age| *age), Some(36));
///     assert!(users.remove(mc, "ada").is_some() && users.is_empty());
/// });
/// ```
///
/// # Panics
///
/// At 2³² entries, and where a [`GcRefCell`](crate::GcRefCell) would: every method borrows the map,
/// mutably if it takes the [`Mutation`]. So a closure, or a key's `Hash` or `Eq`, must not use the
/// map. An iterator that is passed in may.
#[derive(Trace)]
#[trace(crate = crate)]
pub struct GcMap<'gc, K, V, M: Mode = Local>(#[trace(flatten)] Store<'gc, (K, V), Lookup, M>);

#[derive(Default)]
struct Lookup {
    hasher: RandomState,
    buckets: Buckets,
}

impl<'gc, K: Trace<'gc>, V: Trace<'gc>> Kind<'gc, (K, V)> for Lookup {
    #[inline]
    fn show(tracer: &mut impl Tracer<'gc>, index: usize, (key, value): &(K, V)) {
        tracer.element(index, key);
        visit::keyed(tracer, index, key, value);
    }

    fn measure(&self, meter: &mut Meter) {
        self.buckets.measure(meter);
    }
}

impl Lookup {
    /// The index of `key` among `entries`, or else its hash.
    #[inline]
    fn find<K: Borrow<Q>, V, Q: Hash + Eq + ?Sized>(
        &self,
        entries: &[(K, V)],
        key: &Q,
    ) -> Result<usize, u32> {
        let hash = self.hasher.hash_one(key) as u32;
        self.buckets.find(hash, |index| entries[index].0.borrow() == key).ok_or(hash)
    }
}

impl<K, V> Contents<(K, V), Lookup> {
    #[inline]
    fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Result<usize, u32>
    where
        K: Borrow<Q>,
    {
        self.extra.find(&self.items, key)
    }
}

impl<'a, K, V, M: Mode> Editor<'a, (K, V), M, Lookup> {
    #[inline]
    #[track_caller]
    fn add_entry(&mut self, hash: u32, entry: (K, V)) -> usize {
        self.extra_mut().buckets.push(hash);
        self.push(entry);
        self.len() - 1
    }

    #[inline]
    fn take_entry(&mut self, index: usize) -> (K, V) {
        self.extra_mut().buckets.swap_remove(index);
        self.swap_remove(index)
    }

    fn into_value(self, index: usize) -> GcRefMut<'a, V, M> {
        GcRefMut::map(self.into_item(index), |(_, value)| value)
    }
}

impl<'gc, K, V, M: Mode> GcMap<'gc, K, V, M> {
    /// An empty map.
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    /// An empty map with room for `capacity` entries.
    pub fn with_capacity(capacity: usize) -> Self {
        let mut lookup = Lookup::default();
        lookup.buckets.reserve(capacity);
        Self(Store::new(Vec::with_capacity(capacity), lookup))
    }

    /// Borrows the entries, to go through them without cloning.
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, Vec<(K, V)>, M> {
        self.0.items()
    }

    /// The number of entries.
    #[track_caller]
    pub fn len(&self) -> usize {
        self.0.items().len()
    }

    /// Whether there are no entries.
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Clones of the entries. The map is borrowed until the iterator is dropped.
    #[track_caller]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, V)> + ExactSizeIterator
    where
        K: Clone,
        V: Clone,
    {
        self.0.copies(Clone::clone)
    }

    /// Clones of the keys. The map is borrowed until the iterator is dropped.
    #[track_caller]
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator
    where
        K: Clone,
    {
        self.0.copies(|(key, _)| key.clone())
    }

    /// Clones of the values. The map is borrowed until the iterator is dropped.
    #[track_caller]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = V> + ExactSizeIterator
    where
        V: Clone,
    {
        self.0.copies(|(_, value)| value.clone())
    }

    /// Removes the entries that `keep` rejects. If that panics, it removes none.
    #[track_caller]
    pub fn retain(&self, mc: &Mutation<'gc, M>, mut keep: impl FnMut(&K, &V) -> bool) {
        let mut removed = Vec::new();
        let mut entries = self.0.edit(mc);
        let rejected = entries.iter().enumerate().filter(|(_, (key, value))| !keep(key, value));
        let rejected = Vec::from_iter(rejected.map(|(index, _)| index));
        removed.extend(rejected.into_iter().rev().map(|index| entries.take_entry(index)));
    }

    /// Removes and returns every entry.
    #[track_caller]
    pub fn drain(&self, mc: &Mutation<'gc, M>) -> Vec<(K, V)> {
        let mut entries = self.0.edit(mc);
        entries.extra_mut().buckets = Buckets::default();
        entries.split_off(0)
    }

    /// Removes every entry, and frees the buffers.
    #[track_caller]
    pub fn clear(&self, mc: &Mutation<'gc, M>) {
        self.drain(mc);
    }

    /// Makes room for `additional` more entries.
    #[track_caller]
    pub fn reserve(&self, mc: &Mutation<'gc, M>, additional: usize) {
        let mut entries = self.0.edit(mc);
        entries.reserve(additional);
        entries.extra_mut().buckets.reserve(additional);
    }

    /// Frees the room that no entry uses.
    #[track_caller]
    pub fn shrink_to_fit(&self, mc: &Mutation<'gc, M>) {
        let mut entries = self.0.edit(mc);
        entries.shrink_to_fit();
        entries.extra_mut().buckets.shrink_to_fit();
    }
}

impl<'gc, K: Hash + Eq, V, M: Mode> GcMap<'gc, K, V, M> {
    /// A clone of the value of `key`.
    #[inline]
    #[track_caller]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        V: Clone,
    {
        self.get_ref(key).map(|value| V::clone(&value))
    }

    /// Borrows the value of `key`.
    #[inline]
    #[track_caller]
    pub fn get_ref<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<GcRef<'_, V, M>>
    where
        K: Borrow<Q>,
    {
        let contents = self.0.read();
        let index = contents.find(key).ok()?;
        Some(GcRef::map(contents, |contents| &contents.items[index].1))
    }

    /// Borrows the value of `key` mutably, which counts as writing it.
    #[track_caller]
    pub fn get_mut<Q: Hash + Eq + ?Sized>(
        &self,
        mc: &Mutation<'gc, M>,
        key: &Q,
    ) -> Option<GcRefMut<'_, V, M>>
    where
        K: Borrow<Q>,
    {
        let entries = self.0.edit(mc);
        let index = entries.contents().find(key).ok()?;
        Some(entries.into_value(index))
    }

    /// Borrows the value of `key` mutably, after inserting what `make` returns if it has none. It is
    /// `HashMap`'s `entry(key).or_insert_with(make)`.
    #[track_caller]
    pub fn get_or_insert_with(
        &self,
        mc: &Mutation<'gc, M>,
        key: K,
        make: impl FnOnce() -> V,
    ) -> GcRefMut<'_, V, M> {
        let mut entries = self.0.edit(mc);
        let found = entries.contents().find(&key);
        let index = found.unwrap_or_else(|hash| entries.add_entry(hash, (key, make())));
        entries.into_value(index)
    }

    /// Whether `key` has a value.
    #[inline]
    #[track_caller]
    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get_ref(key).is_some()
    }

    /// Gives `key` the value, and returns the one that it had.
    #[inline]
    #[track_caller]
    pub fn insert(&self, mc: &Mutation<'gc, M>, key: K, value: V) -> Option<V> {
        let mut entries = self.0.edit(mc);
        match entries.contents().find(&key) {
            Ok(index) => Some(std::mem::replace(&mut entries.item_mut(index).1, value)),
            Err(hash) => {
                entries.add_entry(hash, (key, value));
                None
            }
        }
    }

    /// Inserts each of `entries`.
    #[track_caller]
    pub fn extend(&self, mc: &Mutation<'gc, M>, entries: impl IntoIterator<Item = (K, V)>) {
        // They may be read from this very map.
        for (key, value) in Vec::from_iter(entries) {
            self.insert(mc, key, value);
        }
    }

    /// Removes `key`, and returns its value.
    #[inline]
    #[track_caller]
    pub fn remove<Q: Hash + Eq + ?Sized>(&self, mc: &Mutation<'gc, M>, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let mut entries = self.0.edit(mc);
        let index = entries.contents().find(key).ok()?;
        let (_dropped_with_nothing_borrowed, value) = entries.take_entry(index);
        drop(entries);
        Some(value)
    }
}

impl<K: Hash + Eq, V, M: Mode> FromIterator<(K, V)> for GcMap<'_, K, V, M> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let (pairs, mut lookup) = (pairs.into_iter(), Lookup::default());
        let mut entries = Vec::<(K, V)>::with_capacity(pairs.size_hint().0);
        lookup.buckets.reserve(pairs.size_hint().0);
        for (key, value) in pairs {
            match lookup.find(&entries, &key) {
                Ok(index) => entries[index].1 = value,
                Err(hash) => {
                    lookup.buckets.push(hash);
                    entries.push((key, value));
                }
            }
        }
        Self(Store::new(entries, lookup))
    }
}

impl<K: Hash + Eq, V, M: Mode, const N: usize> From<[(K, V); N]> for GcMap<'_, K, V, M> {
    fn from(pairs: [(K, V); N]) -> Self {
        Self::from_iter(pairs)
    }
}

impl<K, V, M: Mode> Default for GcMap<'_, K, V, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: fmt::Debug, V: fmt::Debug, M: Mode> fmt::Debug for GcMap<'_, K, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug(f, |entries, f| {
            f.debug_map().entries(entries.iter().map(|(key, value)| (key, value))).finish()
        })
    }
}
