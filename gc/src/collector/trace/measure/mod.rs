//! Measuring the memory that a value owns outside the heap.
//!
//! A 32-byte object can own a megabyte, and a pacer that saw only cells would let a thousand dead
//! ones pile up. So the heap asks each object with drop glue what it owns. [`Trace::__measure`] walks
//! the value as `trace` does, and adds up the capacities of its buffers.
//!
//! The walk runs in allocations and in pauses, which sets its rules.
//!
//! - **It runs no user code** (I3). A foreign value stores its byte count, in [`Measured`].
//! - **It never waits.** A cell that is locked or mutably borrowed counts as empty.
//! - **Its stack is bounded.** What lies more than [`MAX_DEPTH`] buffers deep is left out.
//! - **A sampling walk's time is bounded.** Each outermost buffer gets [`FUEL`], and each step into
//!   a buffer or on to an element burns one unit. A step takes along only three quarters of what is
//!   left, so one large field cannot starve its siblings. A container stops at [`SAMPLES`] elements,
//!   or when its fuel runs low, and scales what it saw up to its length.
//!
//! [`containers`] says what each container owns, and [`plan`] is how the derive reaches into types
//! whose `Trace` impls have no bound on their contents. [`opaque`] counts what cannot be measured.
//! [`survey`] and [`length`] are what reports add.

pub(crate) mod containers;
pub(crate) mod length;
mod measured;
mod opaque;
pub(crate) mod plan;
pub(crate) mod survey;

use std::mem::{needs_drop, take};

use super::Trace;
pub use measured::Measured;
pub(crate) use opaque::DESCRIPTOR_WEIGHT;
use survey::Survey;

const MAX_DEPTH: u32 = 128;
const FUEL: u32 = 512;
const SAMPLES: usize = 32;
/// What more owners than this share is probably a service, which outlives them.
const FEW_OWNERS: usize = 8;

/// Adds up the bytes that values own outside the heap.
#[derive(Debug)]
pub struct Meter {
    bytes: usize,
    opaque: usize,
    /// The files and sockets among those.
    descriptors: usize,
    /// Unused while `depth` is zero, and by an exact meter.
    fuel: u32,
    depth: u32,
    saw_cell: bool,
    saw_lent_value: bool,
    pub(super) is_beside_scopes: bool,
    may_meet_again: bool,
    /// An exact meter has one.
    survey: Option<Box<Survey>>,
}

impl Meter {
    /// A meter for pacing. It estimates long containers from a bounded number of their elements.
    #[inline]
    pub fn sampling() -> Self {
        Self {
            bytes: 0,
            opaque: 0,
            descriptors: 0,
            fuel: 0,
            depth: 0,
            saw_cell: false,
            saw_lent_value: false,
            is_beside_scopes: false,
            may_meet_again: false,
            survey: None,
        }
    }

    /// A sampling meter that runs while scopes do. It counts std's locks as empty, since holding one
    /// would make the program's own `try_lock` fail. So it does with what is not `Sync`, which a type
    /// that implements `Sync` by hand may be changing under a lock of its own.
    #[inline]
    pub(crate) fn beside_scopes() -> Self {
        Self { is_beside_scopes: true, ..Self::sampling() }
    }

    /// A meter for reports. It looks at every element.
    #[inline]
    pub fn exact() -> Self {
        Self::looking_for(Default::default(), None)
    }

    /// Whether this is for a report, which also wants the bytes that pacing counts by other means.
    #[inline]
    pub fn is_exact(&self) -> bool {
        self.survey.is_some()
    }

    /// Whether the walk has passed a shared pointer unrecorded, so that a cycle could bring it back to a
    /// lock that it holds.
    #[inline]
    pub(crate) fn may_meet_again(&self) -> bool {
        self.may_meet_again
    }

    /// Counts `bytes`.
    #[inline]
    pub fn add(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    /// The total so far. It saturates.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Records that the value has a cell, whose contents may grow later.
    #[inline]
    pub fn note_cell(&mut self) {
        self.saw_cell = true;
    }

    /// Whether [`note_cell`](Self::note_cell) was called.
    #[inline]
    pub fn saw_cell(&self) -> bool {
        self.saw_cell
    }

    /// Records that a cell's value was passed over, since it is borrowed mutably or locked.
    #[inline]
    pub(crate) fn note_lent_value(&mut self) {
        self.saw_lent_value = true;
    }

    /// Whether [`note_lent_value`](Self::note_lent_value) was called.
    #[inline]
    pub(crate) fn saw_lent_value(&self) -> bool {
        self.saw_lent_value
    }

    /// Counts what `value` owns. It compiles to nothing for a type with no drop glue.
    #[inline]
    pub fn measure<'gc, T: Trace<'gc> + ?Sized>(&mut self, value: &T) {
        if needs_drop::<T>() {
            value.__measure(self);
        }
    }

    /// Counts a buffer of `capacity` values of type `T`.
    #[inline]
    pub(crate) fn add_buffer<T>(&mut self, capacity: usize) {
        self.add(capacity.saturating_mul(size_of::<T>()));
    }

    /// Counts a buffer of `capacity` values of type `T`, of which `len` are in use.
    #[inline]
    pub(crate) fn add_slots<T>(&mut self, len: usize, capacity: usize) {
        self.add_buffer::<T>(capacity);
        self.note_spare::<T>(capacity.saturating_sub(len));
    }

    /// Runs `look` one buffer further down, if the bounds on stack and time allow.
    #[inline]
    pub(crate) fn descend(&mut self, look: impl FnOnce(&mut Self)) {
        let fuel = if self.depth == 0 || self.is_exact() { FUEL } else { self.fuel };
        if fuel == 0 || self.depth == MAX_DEPTH {
            return;
        }
        let held_back = fuel / 4;
        self.fuel = fuel - held_back - 1;
        self.depth += 1;
        look(self);
        self.depth -= 1;
        self.fuel += held_back;
    }

    /// Counts one of `owners` equal shares of what `look` finds, in as small a share of the time.
    #[inline(never)]
    pub(crate) fn sample_share(&mut self, owners: usize, look: &dyn Fn(&mut Self)) {
        self.descend(|meter| {
            let (fuel, depth) = (meter.fuel / owners.min(FUEL as usize) as u32, meter.depth);
            let mut whole =
                Self { fuel, depth, is_beside_scopes: meter.is_beside_scopes, ..Self::sampling() };
            whole.may_meet_again = true;
            look(&mut whole);
            meter.fuel -= fuel - whole.fuel;
            // A lock that was passed over may hold anything.
            whole.opaque += usize::from(whole.is_beside_scopes && whole.bytes | whole.opaque == 0);
            let share = |count: usize| {
                if owners > FEW_OWNERS { count / owners } else { count.div_ceil(owners) }
            };
            meter.add(whole.bytes / owners);
            meter.opaque = meter.opaque.saturating_add(share(whole.opaque));
            meter.descriptors = meter.descriptors.saturating_add(share(whole.descriptors));
            meter.saw_cell |= whole.saw_cell;
        });
    }

    /// Counts what `len` elements own, given `items` in the order in which to sample them.
    #[inline]
    pub(crate) fn elements<T>(
        &mut self,
        len: usize,
        items: impl IntoIterator<Item = T>,
        measure: impl Fn(T, &mut Self),
    ) {
        self.descend(|meter| {
            if meter.is_exact() {
                return items.into_iter().for_each(|item| measure(item, meter));
            }
            let (before, low_fuel, mut seen) = (take(&mut meter.bytes), meter.fuel / 4, 0);
            let (opaque_before, descriptors_before) =
                (take(&mut meter.opaque), take(&mut meter.descriptors));
            for item in items.into_iter().take(SAMPLES) {
                meter.fuel = meter.fuel.saturating_sub(1);
                measure(item, meter);
                seen += 1;
                if meter.fuel <= low_fuel {
                    break;
                }
            }
            if 0 < seen && seen < len {
                meter.bytes = (meter.bytes / seen).saturating_mul(len);
                meter.opaque = meter.opaque.saturating_mul(len) / seen;
                meter.descriptors = meter.descriptors.saturating_mul(len) / seen;
            }
            meter.add(before);
            meter.opaque = meter.opaque.saturating_add(opaque_before);
            meter.descriptors = meter.descriptors.saturating_add(descriptors_before);
        });
    }

    /// As [`elements`](Self::elements), for a container that can be indexed. Samples are spread over
    /// it by the golden ratio, so that neither a trend nor a short period misleads them.
    #[inline]
    pub(crate) fn indexed(&mut self, len: usize, measure: impl Fn(usize, &mut Self)) {
        let is_in_order = self.is_exact() || len <= SAMPLES;
        let spread = |nth: usize| {
            let fraction = (nth as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((u128::from(fraction) * len as u128) >> 64) as usize
        };
        self.elements(
            len,
            (0..len).map(|nth| if is_in_order { nth } else { spread(nth) }),
            measure,
        );
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, OnceCell, RefCell};
    use std::rc::Rc;
    use std::sync::{Mutex, RwLock};

    use super::Meter;
    use super::containers::Container;
    use super::plan::Traced;

    #[test]
    fn a_meter_beside_scopes_takes_no_lock() {
        for (mut meter, bytes) in [(Meter::sampling(), 300), (Meter::beside_scopes(), 0)] {
            Mutex::new(vec![0_u8; 100]).measure::<Traced<'_>, Traced<'_>>(&mut meter);
            RwLock::new(vec![0_u8; 200]).measure::<Traced<'_>, Traced<'_>>(&mut meter);
            assert_eq!(meter.bytes(), bytes);
        }
    }

    #[test]
    fn a_meter_beside_scopes_reads_nothing_that_is_not_sync() {
        for (mut meter, bytes) in [(Meter::sampling(), 1500), (Meter::beside_scopes(), 0)] {
            Cell::new(vec![0_u8; 100]).measure::<Traced<'_>, Traced<'_>>(&mut meter);
            RefCell::new(vec![0_u8; 200]).measure::<Traced<'_>, Traced<'_>>(&mut meter);
            OnceCell::from(vec![0_u8; 400]).measure::<Traced<'_>, Traced<'_>>(&mut meter);
            Rc::new([0_u8; 800]).measure::<Traced<'_>, Traced<'_>>(&mut meter);
            assert_eq!(meter.bytes(), bytes);
        }
    }
}
