//! Roots that last only while a reference count outside the heap is above zero.

use rustc_hash::FxHashMap;

use super::slots::{Key, Slots};

/// Reads a reference count. It runs in a pause, so it must not be a user's code.
pub(crate) type IsAlive = Box<dyn Fn() -> bool>;

struct Anchor {
    /// It holds a weak reference, so no other value can take this one's address.
    is_alive: IsAlive,
    /// The root, until a collection finds the count at zero.
    root: Option<Key>,
    leases: usize,
}

/// One anchor for each counted value, however many subscriptions it has.
#[derive(Default)]
pub(super) struct Anchors {
    slots: Slots<Anchor>,
    by_address: FxHashMap<usize, Key>,
}

impl Anchors {
    pub(super) fn root_of(&self, address: usize) -> Option<Key> {
        self.slots.map[*self.by_address.get(&address)?].root
    }

    /// Counts one more user of the anchor at `address`, which `make` supplies if there is none.
    pub(super) fn lease(&mut self, address: usize, make: impl FnOnce() -> (Key, IsAlive)) {
        let key = *self.by_address.entry(address).or_insert_with(|| {
            let (root, is_alive) = make();
            self.slots.insert(Anchor { is_alive, root: Some(root), leases: 0 })
        });
        self.slots.map[key].leases += 1;
    }

    /// Undoes one [`Self::lease`]. The last returns the root, for the caller to remove.
    pub(super) fn release(&mut self, address: usize) -> Option<Key> {
        let key = *self.by_address.get(&address)?;
        self.slots.map[key].leases -= 1;
        if self.slots.map[key].leases > 0 {
            return None;
        }
        self.by_address.remove(&address);
        self.slots.remove(key)?.root
    }

    /// Passes `unroot` the roots of `generation` whose values are gone. Returns the work done.
    pub(super) fn drop_dead(&mut self, generation: usize, mut unroot: impl FnMut(Key)) -> usize {
        let mut work = 0;
        self.slots.visit(generation, |anchor| {
            work += 1;
            anchor.root.take_if(|_| !(anchor.is_alive)()).map(&mut unroot);
        });
        work
    }

    pub(super) fn age(&mut self, generation: usize) {
        self.slots.age(generation);
        if generation == crate::MAX_GENERATION {
            self.by_address.shrink_to(2 * self.by_address.len());
        }
    }
}
