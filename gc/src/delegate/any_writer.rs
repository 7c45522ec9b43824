//! Changing a listener list without knowing its signature.

#![forbid(unsafe_code)]

use super::Numbered;
use crate::array::Writer;
use crate::heap::Identity;
use crate::{Gc, Mode};

/// A [`Writer`] whose values are of no concern.
pub trait AnyWriter<'gc> {
    /// As [`Writer::tag`].
    fn tag(&self) -> u64;
    /// Visits the keys of the entries appended since the last call.
    fn take_unseen_keys(&mut self, visit: &mut dyn FnMut(Gc<'gc, Identity>));
    /// Removes every entry under `key`, and returns their serials.
    fn remove_key(&mut self, key: Gc<'gc, Identity>) -> Vec<u64>;
    /// Whether the entry with `serial` is present.
    fn has_serial(&mut self, serial: u64) -> bool;
    /// Removes the entry with `serial`, and says whether it was present.
    fn remove_serial(&mut self, serial: u64) -> bool;
}

impl<'gc, T: Copy, M: Mode> AnyWriter<'gc> for Writer<'_, 'gc, Identity, Numbered<T>, M> {
    #[inline]
    fn tag(&self) -> u64 {
        Writer::tag(self)
    }

    fn take_unseen_keys(&mut self, visit: &mut dyn FnMut(Gc<'gc, Identity>)) {
        self.take_unseen(|item| item.key.into_iter().for_each(&mut *visit));
    }

    fn remove_key(&mut self, key: Gc<'gc, Identity>) -> Vec<u64> {
        // One search: each new one would step over the removals that are not yet published.
        let (mut indices, mut serials) = (Vec::new(), Vec::new());
        self.find(Some(key), |_, index, value| {
            indices.push(index);
            serials.push(value.serial);
            false
        });
        indices.into_iter().for_each(|index| self.remove(index));
        serials
    }

    fn has_serial(&mut self, serial: u64) -> bool {
        self.find_serial(serial).is_some()
    }

    #[inline]
    fn remove_serial(&mut self, serial: u64) -> bool {
        self.find_serial(serial).map(|index| self.remove(index)).is_some()
    }
}
