//! Memory that objects own and the heap cannot see.

use super::{HeapRef, Mutation};
use crate::collector::trace::{Meter, leaves};
use crate::{Local, Mode};

/// The most that one guard reports, so that their sum cannot wrap.
const MOST_BYTES: u64 = if usize::BITS < 64 { 1 << 30 } else { 1 << 40 };

/// Counts memory outside the heap towards its pacing, until it is dropped.
///
/// The heap sees standard containers by itself, and [`Measured`](crate::Measured) suits a foreign
/// value of fixed size. This also counts towards the heap's [limit](crate::HeapBuilder::limit). Store
/// the guard in the object that owns the memory.
///
/// ```
/// use ephemeron::{MemoryPressure, prelude::*};
///
/// #[derive(Trace)]
/// struct Texture { id: u32, _pressure: MemoryPressure }
///
/// let heap = Heap::new();
/// for _ in 0..20 {
///     heap.mutate(|mc| {
///         mc.alloc(Texture { id: 7, _pressure: mc.add_memory_pressure(1 << 20) });
///     });
/// }
/// assert!(heap.stats().total_memory < 2 << 20);
/// ```
#[derive(Debug)]
#[must_use = "the pressure ends when this is dropped"]
pub struct MemoryPressure<M: Mode = Local> {
    heap: HeapRef<M>,
    bytes: usize,
}

impl<M: Mode> Mutation<'_, M> {
    /// Reports `bytes` of memory outside the heap. See [`MemoryPressure`].
    ///
    /// # Panics
    ///
    /// If `bytes` is over 1 TiB, or 1 GiB on a 32-bit target.
    #[track_caller]
    pub fn add_memory_pressure(&self, bytes: usize) -> MemoryPressure<M> {
        assert!(
            bytes as u64 <= MOST_BYTES,
            "{bytes} bytes of pressure is over the limit of {MOST_BYTES}"
        );
        self.core().add_external(bytes);
        MemoryPressure { heap: self.heap(), bytes }
    }
}

impl<M: Mode> Drop for MemoryPressure<M> {
    fn drop(&mut self) {
        self.heap.core().remove_external(self.bytes);
    }
}

leaves!(with {
    #[doc(hidden)]
    fn __measure(&self, meter: &mut Meter) {
        // Pacing counts it as external.
        if meter.is_exact() {
            meter.add(self.bytes);
        }
    }
} [M: Mode] MemoryPressure<M>);
