//! The slots of weak handles. They are cleared a page at a time, and meanwhile ask for the fate.

use std::panic::Location;

use super::slots::{Key, Slots};
use crate::space::{ObjectPtr, Weakness};

/// What a weak handle points to, or the number of the collection that cleared it.
pub(crate) type WeakTarget = Result<ObjectPtr, u64>;

/// The line that made a handle, unless it is one of the library's own.
pub(crate) type WeakSite = Option<&'static Location<'static>>;

pub(super) struct WeakSlot {
    target: WeakTarget,
    site: WeakSite,
    weakness: Weakness,
    /// Whether it was made after the latest marking ended, which so has no say over it.
    is_newer: bool,
}

#[derive(Default)]
pub(super) struct WeakHandles {
    pub(super) slots: Slots<WeakSlot>,
    /// The number of a collection that has ended its marking, and not its clearing.
    clearing: Option<u64>,
    newer: Vec<Key>,
}

impl WeakSlot {
    #[inline]
    fn resolve(&self, clearing: Option<u64>) -> WeakTarget {
        let object = self.target?;
        match clearing {
            Some(collection) if !self.is_newer && object.is_lost_to(self.weakness) => {
                Err(collection)
            }
            _ => Ok(object),
        }
    }
}

impl WeakHandles {
    #[inline]
    pub(super) fn add(&mut self, target: WeakTarget, weakness: Weakness, site: WeakSite) -> Key {
        // Only a handle to a revived object could be taken for one that the object has lost.
        let is_newer = self.clearing.is_some() && target.is_ok_and(|it| it.is_lost_to(weakness));
        let key = self.slots.insert(WeakSlot { target, site, weakness, is_newer });
        self.newer.extend(is_newer.then_some(key));
        key
    }

    #[inline]
    pub(super) fn get(&self, key: Key) -> (WeakTarget, Weakness) {
        let slot = self.slots.get(key).expect("a handle owns its slot");
        (slot.resolve(self.clearing), slot.weakness)
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) {
        self.slots.remove(key);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (WeakTarget, WeakSite)> {
        self.slots.iter().map(|(_, slot)| (slot.resolve(self.clearing), slot.site))
    }

    pub(super) fn end_marking(&mut self, generation: usize, collection: u64) {
        self.clearing = Some(collection);
        self.slots.begin_visit(generation, false);
        self.slots.age(generation);
    }

    /// Clears one page and returns the steps taken, or `None` if that was all.
    pub(super) fn clear_some(&mut self) -> Option<usize> {
        if self.slots.has_unvisited() {
            return Some(
                self.slots.visit_page(|_, slot| slot.target = slot.resolve(self.clearing)),
            );
        }
        self.clearing = None;
        for key in std::mem::take(&mut self.newer) {
            self.slots.get_mut(key).into_iter().for_each(|slot| slot.is_newer = false);
        }
        None
    }

    /// Clears every handle, for a heap that is going away.
    pub(super) fn shut_down(&mut self, collection: u64) {
        self.slots.begin_visit(crate::MAX_GENERATION, false);
        while self.slots.visit_page(|_, slot| slot.target = slot.target.and(Err(collection))) > 0 {}
        self.clearing = None;
    }
}
