//! A map from addresses, in a table for each region of memory. No table gets long, so neither
//! growing nor shrinking one can hold up a pause.

use rustc_hash::FxHashMap;

const REGION_BYTES: usize = 64 * 1024;

pub(super) struct AddressMap<V>(FxHashMap<usize, FxHashMap<usize, V>>);

impl<V> Default for AddressMap<V> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<V> AddressMap<V> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn get(&self, address: usize) -> Option<&V> {
        self.0.get(&(address / REGION_BYTES))?.get(&address)
    }

    pub(super) fn get_or_insert_with(&mut self, address: usize, make: impl FnOnce() -> V) -> &V {
        self.0.entry(address / REGION_BYTES).or_default().entry(address).or_insert_with(make)
    }

    pub(super) fn remove(&mut self, address: usize) -> Option<V> {
        let region = self.0.get_mut(&(address / REGION_BYTES))?;
        let value = region.remove(&address)?;
        if region.is_empty() {
            self.0.remove(&(address / REGION_BYTES));
        } else if region.len() < region.capacity() / 16 {
            region.shrink_to(2 * region.len());
        }
        Some(value)
    }
}
