//! Objects with finalizers: registered, then dying, then queued.

use super::address_map::AddressMap;
use super::slots::{Key, Slots};
use crate::collector::{Callback, Marker};
use crate::space::{Fate, ObjectPtr};
use crate::sys::Segmented;

pub(super) struct Registration {
    pub(super) object: ObjectPtr,
    run: Callback,
    /// Whether the collection in progress has found the object unreachable.
    is_dying: bool,
    /// Whether it was registered again between the end of marking and its turn to be queued.
    is_renewed: bool,
}

#[derive(Default)]
pub(super) struct Finalizers {
    pub(super) slots: Slots<Registration>,
    keys: AddressMap<Key>,
    dying: Segmented<Key>,
    /// The objects whose finalizers are queued, and have not been suppressed since.
    queued: AddressMap<()>,
    pub(super) pending: usize,
}

impl Finalizers {
    pub(super) fn register(&mut self, object: ObjectPtr, run: Callback) {
        let new = Registration { object, run, is_dying: false, is_renewed: false };
        let key = *self.keys.get_or_insert_with(object.addr(), || self.slots.insert(new));
        if let Some(registration) = self.slots.get_mut(key) {
            registration.is_renewed = registration.is_dying && object.fate() == Fate::Revived;
        }
    }

    pub(super) fn suppress(&mut self, object: ObjectPtr) {
        self.keys.remove(object.addr()).map(|key| self.slots.remove(key));
        self.dequeue(object);
    }

    /// Says whether the finalizer of `object` was still to run.
    pub(super) fn dequeue(&mut self, object: ObjectPtr) -> bool {
        self.queued.remove(object.addr()).inspect(|()| self.pending -= 1).is_some()
    }

    /// Revives the unreachable objects of one page.
    pub(super) fn revive_some(&mut self, marker: &mut Marker) {
        let steps = self.slots.visit_page(|key, registration| {
            if !registration.is_dying && !marker.has_reached(registration.object) {
                registration.is_dying = true;
                self.dying.push(key);
                marker.revive(registration.object);
            }
        });
        marker.spend(steps);
    }

    pub(super) fn has_dying(&self) -> bool {
        !self.dying.is_empty()
    }

    /// Takes one dying object, and returns its finalizer unless it was reached after all.
    pub(super) fn queue_one(&mut self) -> Option<(ObjectPtr, Callback)> {
        let key = self.dying.pop_front()?;
        let &mut Registration { object, run, ref mut is_dying, ref mut is_renewed } =
            self.slots.get_mut(key)?;
        if !std::mem::take(is_dying) || object.fate() != Fate::Revived {
            return None;
        }
        if !std::mem::take(is_renewed) {
            self.slots.remove(key);
            self.keys.remove(object.addr());
        }
        self.queued.get_or_insert_with(object.addr(), || self.pending += 1);
        Some((object, run))
    }

    pub(super) fn abandon_marking(&mut self) {
        self.slots.end_visit();
        while let Some(key) = self.dying.pop() {
            self.slots.get_mut(key).into_iter().for_each(|it| it.is_dying = false);
        }
    }
}
