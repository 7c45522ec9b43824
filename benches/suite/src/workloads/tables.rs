//! Tables keyed by object identity.

use super::Scale;
use crate::measure::{median, nanos, shuffled, sum_below};

const KEYS: usize = 1_000_000;
const LINKS: usize = 30_000;

/// A table from objects to integers.
pub trait Table {
    /// An empty table with no reserved capacity, `order.len()` rooted keys, and a second array of
    /// those keys arranged in `order`.
    fn new(order: &[usize]) -> Self;
    /// Maps key `i` to `i`, in allocation order.
    fn insert_all(&mut self);
    /// Looks up each key of the second array, and sums the values.
    fn look_up_all(&self) -> u64;
}

/// A weak table in which each value is the next key.
pub trait Chain {
    /// Makes keys `0..=order.len()`, maps key `i` to key `i + 1` for each `i` of `order`, and roots
    /// only the table and key 0.
    fn new(order: &[usize]) -> Self;
    /// One full collection.
    fn collect(&mut self);
    /// The links that can be followed from key 0.
    fn links(&self) -> usize;
}

/// Runs `table_hit` or `table_insert`.
pub fn run<T: Table>(workload: &str, scale: Scale) -> Option<f64> {
    Some(match workload {
        "table_hit" => table_hit::<T>(KEYS * scale),
        "table_insert" => table_insert::<T>(KEYS * scale),
        _ => return None,
    })
}

/// `ephemeron_chain`: one full collection of a live chain of 30k† entries, inserted in shuffled order.
pub fn run_chain<C: Chain>(workload: &str, scale: Scale) -> Option<f64> {
    (workload == "ephemeron_chain").then(|| {
        let mut chain = C::new(&shuffled(LINKS * scale));
        let time = median(|| nanos(|| chain.collect()));
        assert_eq!(chain.links(), LINKS * scale);
        time
    })
}

/// `table_hit`: looks up each of 1M† keys once, in shuffled order. Per key.
fn table_hit<T: Table>(keys: usize) -> f64 {
    let mut table = T::new(&shuffled(keys));
    table.insert_all();
    median(|| nanos(|| assert_eq!(table.look_up_all(), sum_below(keys)))) / keys as f64
}

/// `table_insert`: grows an empty table to 1M† keys that already exist. Per key.
fn table_insert<T: Table>(keys: usize) -> f64 {
    let order = shuffled(keys);
    median(|| {
        let mut table = T::new(&order);
        let time = nanos(|| table.insert_all());
        assert_eq!(table.look_up_all(), sum_below(keys));
        time / keys as f64
    })
}
