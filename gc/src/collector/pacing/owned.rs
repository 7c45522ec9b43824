//! What objects own outside the heap.

use crate::collector::trace::Meter;

/// The sum of what some objects own. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Owned {
    pub(crate) bytes: usize,
    /// The values whose destructors release something that cannot be measured.
    pub(crate) opaque: usize,
    /// The files and sockets among those.
    pub(crate) descriptors: usize,
}

impl Owned {
    #[inline]
    pub(crate) fn of(meter: &Meter) -> Self {
        Self { bytes: meter.bytes(), opaque: meter.opaque(), descriptors: meter.descriptors() }
    }

    #[inline]
    pub(crate) fn is_nothing(self) -> bool {
        self.bytes | self.opaque == 0
    }

    #[inline]
    pub(crate) fn saturating_add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            opaque: self.opaque.saturating_add(other.opaque),
            descriptors: self.descriptors.saturating_add(other.descriptors),
        }
    }

    pub(crate) fn saturating_sub(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            opaque: self.opaque.saturating_sub(other.opaque),
            descriptors: self.descriptors.saturating_sub(other.descriptors),
        }
    }
}
