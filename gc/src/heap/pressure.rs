//! Memory that objects own and the heap cannot see.

use super::{HeapRef, Mutation};
use crate::collector::trace::leaves;
use crate::{Local, Mode};

/// The most that one guard reports, so that their sum cannot wrap.
const MOST_BYTES: u64 = if usize::BITS < 64 { 1 << 30 } else { 1 << 40 };

/// Counts memory outside the heap towards its pacing, until it is dropped.
///
/// Without it, a small object that owns a large buffer looks too cheap to collect. Store the guard
/// in that object.
///
/// ```
/// use ephemeron::{MemoryPressure, prelude::*};
///
/// #[derive(Trace)]
/// struct Image { pixels: Vec<u8>, _pressure: MemoryPressure }
///
/// let heap = Heap::new();
/// for _ in 0..20 {
///     heap.mutate(|mc| {
///         mc.alloc(Image { pixels: vec![0; 1 << 20], _pressure: mc.add_memory_pressure(1 << 20) });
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

leaves!([M: Mode] MemoryPressure<M>);
