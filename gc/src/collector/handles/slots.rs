//! A slot map that knows which of its entries are young, so that young collections skip the rest.

use slotmap::SlotMap;

use crate::collector::recycle;

slotmap::new_key_type! {
    /// Names a slot for as long as its handle lives.
    pub struct Key;
}

/// The logs may hold keys of removed slots. Should one ever match a new slot, that slot is merely
/// visited when it need not be.
pub(super) struct Slots<T> {
    pub(super) map: SlotMap<Key, T>,
    /// Slots made since the last collection, and slots that have survived only young ones.
    young: Vec<Key>,
    middle: Vec<Key>,
    /// How much of `young` the marking in progress has seen.
    seen: usize,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { map: SlotMap::with_key(), young: Vec::new(), middle: Vec::new(), seen: 0 }
    }
}

impl<T> Slots<T> {
    pub(super) fn insert(&mut self, value: T) -> Key {
        if self.young.len() + self.middle.len() > 2 * self.map.len() + 64 {
            self.young.retain(|&key| self.map.contains_key(key));
            self.middle.retain(|&key| self.map.contains_key(key));
            self.seen = 0;
        }
        let key = self.map.insert(value);
        self.young.push(key);
        key
    }

    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        self.map.remove(key)
    }

    /// Visits the slots whose objects may be of `generation` or younger.
    pub(super) fn visit(&mut self, generation: usize, mut visit: impl FnMut(&mut T)) {
        if generation == crate::MAX_GENERATION {
            self.map.values_mut().for_each(visit);
        } else {
            let middle = if generation == 1 { &self.middle[..] } else { &[] };
            for &key in self.young.iter().chain(middle) {
                self.map.get_mut(key).map(&mut visit);
            }
        }
        self.seen = self.young.len();
    }

    /// The slots made since the last visit.
    pub(super) fn unseen(&mut self) -> impl Iterator<Item = &T> {
        let seen = std::mem::replace(&mut self.seen, self.young.len());
        self.young[seen..].iter().filter_map(|&key| self.map.get(key))
    }

    pub(super) fn age(&mut self, generation: usize) {
        if generation > 0 {
            recycle(&mut self.middle);
        }
        self.middle.extend(self.young.iter().filter(|&&key| self.map.contains_key(key)));
        recycle(&mut self.young);
        self.seen = 0;
        if self.map.is_empty() && self.map.capacity() > 1024 {
            *self = Self::default();
        }
    }
}
