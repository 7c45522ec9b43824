//! Roots that last only while a reference count outside the heap is above zero.

use super::address_map::AddressMap;
use super::slots::{Key, Slots};

/// Reads a reference count. It runs in a pause, so it must not be a user's code.
pub(crate) type IsAlive = Box<dyn Fn() -> bool>;

/// The most counts that are read at once, since that cannot be sliced.
const MOST_ASKED: usize = 16_384;

pub(super) struct Anchor {
    /// It holds a weak reference, so no other value can take this one's address.
    is_alive: IsAlive,
    /// The root, until a collection finds the count at zero.
    root: Option<Key>,
    users: usize,
}

/// One anchor for each counted value, however many subscriptions it has.
#[derive(Default)]
pub(super) struct Anchors {
    pub(super) slots: Slots<Anchor>,
    by_address: AddressMap<Key>,
}

impl Anchors {
    pub(super) fn is_empty(&self) -> bool {
        self.by_address.is_empty()
    }

    pub(super) fn may_have_dead(&self) -> bool {
        // One that has lost its root still counts, since that collection may have been too young.
        let is_dead = |anchor: &Anchor| !(anchor.is_alive)();
        self.slots.iter().enumerate().any(|(asked, (_, it))| asked == MOST_ASKED || is_dead(it))
    }

    pub(super) fn root_of(&self, address: usize) -> Option<Key> {
        self.slots.get(*self.by_address.get(address)?)?.root
    }

    /// Counts one more user of the anchor at `address`, which `make` supplies if there is none.
    pub(super) fn retain(&mut self, address: usize, make: impl FnOnce() -> (Key, IsAlive)) {
        let key = *self.by_address.get_or_insert_with(address, || {
            let (root, is_alive) = make();
            self.slots.insert(Anchor { is_alive, root: Some(root), users: 0 })
        });
        self.slots.get_mut(key).expect("an address is listed while it has a slot").users += 1;
    }

    /// Undoes one [`Self::retain`]. The last returns the root, for the caller to remove.
    pub(super) fn release(&mut self, address: usize) -> Option<Key> {
        let key = *self.by_address.get(address)?;
        let anchor = self.slots.get_mut(key)?;
        anchor.users -= 1;
        if anchor.users > 0 {
            return None;
        }
        self.by_address.remove(address);
        self.slots.remove(key)?.root
    }

    /// Passes `unroot` those roots of one page whose values are gone. Returns the steps taken.
    pub(super) fn drop_some_dead(&mut self, mut unroot: impl FnMut(Key)) -> usize {
        self.slots.visit_page(|_, anchor| {
            anchor.root.take_if(|_| !(anchor.is_alive)()).map(&mut unroot);
        })
    }
}
