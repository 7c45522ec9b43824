//! Allocation and collection.

use std::time::Duration;

use support::counting::retained_bytes;

use super::Scale;
use crate::measure::{Random, median, nanos, sum_below};

/// The slots in one row of the live set.
pub const ROW: usize = 1_000;
const ROWS: usize = 1_000;
const SCOPE: usize = 10_000;
const MILLION: usize = 1_000_000;

/// A collected heap. Each call is one scope, followed by the collector's ordinary pacing.
pub trait Heap: Default {
    /// Allocates `payload(0..n)`, passing each pointer through `black_box` and keeping none.
    /// Returns the sum of the first words, read through those pointers.
    fn churn(&mut self, n: usize) -> u64;
    /// Roots one more row: an object of [`ROW`] mutable slots, each with its own `payload(0)`.
    fn push_row(&mut self);
    /// Stores a new `payload(stamp)` in each slot of `row`, then churns `n`, in the same scope.
    fn frame(&mut self, row: usize, stamp: usize, n: usize) -> u64;
    /// The sum of the first words in all rows.
    fn sum_rows(&self) -> u64;
    /// Builds a tree of `n` nodes, children first, as [`children`] says. Returns its size by
    /// walking it, and does not keep it.
    fn temporary_tree(&mut self, n: usize) -> usize;
    /// Builds the same tree and roots it.
    fn keep_tree(&mut self, n: usize);
    /// The size of the rooted tree, by walking it.
    fn kept_nodes(&self) -> usize;
    /// One whole collection of every generation, sweeping included.
    fn collect(&mut self);
}

/// The two subtrees of a balanced tree of `n` nodes.
#[inline]
pub fn children<T>(n: usize, build: impl Fn(usize) -> T) -> (Option<T>, Option<T>) {
    ((n > 1).then(|| build(n / 2)), (n > 2).then(|| build((n - 1) / 2)))
}

/// Many small, long-lived objects that each hold one mutable pointer.
pub trait Widgets {
    /// Roots `count` widgets, each holding its own `payload(0)`, all in the oldest generation.
    fn new(count: usize) -> Self;
    /// Stores a new `payload(stamp)` in each of `targets`, then does [`Heap::churn`], in one scope.
    fn frame(&mut self, targets: &[usize], stamp: usize, n: usize) -> u64;
    /// The sum of the first words that the widgets hold.
    fn sum(&self) -> u64;
}

/// A heap with minor collections and a weak table.
pub trait Generational {
    /// A table of `entries` rooted keys, each mapped to an object of its own, all promoted to the
    /// oldest generation.
    fn with_old_entries(entries: usize) -> Self;
    /// Does [`Heap::churn`], then a minor collection. Returns the sum, and the time from the last
    /// allocation on, so that a collection at the scope's exit counts too.
    fn churn_then_minor(&mut self, n: usize) -> (u64, Duration);
    /// How many of the keys the table still finds.
    fn entries(&self) -> usize;
}

/// Runs a workload that any collector can.
pub fn run<H: Heap>(workload: &str, scale: Scale) -> Option<f64> {
    Some(match workload {
        "alloc" => alloc::<H>(0, scale),
        "alloc_1m_live" => alloc::<H>(ROWS * scale, scale),
        "binary_trees" => binary_trees::<H>(scale),
        "full_gc" => full_gc::<H>(scale),
        "worst_frame" => worst_frame::<H>(scale),
        "object_bytes" => object_bytes::<H>(scale),
        _ => return None,
    })
}

/// Runs `minor` or `minor_1m_entries`.
pub fn run_minor<G: Generational>(workload: &str, scale: Scale) -> Option<f64> {
    Some(match workload {
        "minor" => minor::<G>(0, scale),
        "minor_1m_entries" => minor::<G>(MILLION * scale, scale),
        _ => return None,
    })
}

/// `scatter`: 20,000† frames over 1M† widgets. A frame stores a new object in 1,000 widgets chosen
/// at random, and allocates 9,000 more that die young. The slowest frame.
pub fn run_scatter<W: Widgets>(workload: &str, scale: Scale) -> Option<f64> {
    const WRITES: usize = 1_000;
    const GARBAGE: usize = SCOPE - WRITES;
    (workload == "scatter").then(|| {
        let (count, frames) = (MILLION * scale, 20_000 * scale);
        let mut widgets = W::new(count);
        let (mut random, mut worst) = (Random::new(), 0.0_f64);
        for stamp in 0..frames {
            let targets: [_; WRITES] = std::array::from_fn(|_| random.below(count));
            let frame = || assert_eq!(widgets.frame(&targets, stamp, GARBAGE), sum_below(GARBAGE));
            worst = worst.max(nanos(frame));
        }
        let (mut random, mut expected) = (Random::new(), vec![0; count]);
        (0..frames * WRITES).for_each(|write| expected[random.below(count)] = write / WRITES);
        assert_eq!(widgets.sum(), expected.iter().sum::<usize>() as u64);
        worst
    })
}

fn with_rows<H: Heap>(rows: usize) -> H {
    let mut heap = H::default();
    (0..rows).for_each(|_| heap.push_row());
    heap.collect();
    heap
}

/// `alloc`, `alloc_1m_live`: 500 scopes of 10k† short-lived objects, over no live objects or over
/// 1,000† rows of 1,000. Per object.
fn alloc<H: Heap>(rows: usize, scale: Scale) -> f64 {
    const SCOPES: usize = 500;
    let n = SCOPE * scale;
    let mut heap = with_rows::<H>(rows);
    let time =
        median(|| nanos(|| (0..SCOPES).for_each(|_| assert_eq!(heap.churn(n), sum_below(n)))));
    assert_eq!(heap.sum_rows(), 0);
    time / (SCOPES * n) as f64
}

/// `binary_trees`: on one thread, a stretch tree of depth 19, a long-lived tree of depth 18, and for
/// each depth d = 4, 6, .. 18, 2^(22 - d) temporary trees, one to a scope. The scale adds its
/// logarithm to the depth, so 10 gives 21. The whole run.
fn binary_trees<H: Heap>(scale: Scale) -> f64 {
    let max = (18.0 + scale.0.log2()).max(4.0) as u32;
    let nodes = |depth: u32| (2_usize << depth) - 1;
    let mut heap = H::default();
    median(|| {
        nanos(|| {
            assert_eq!(heap.temporary_tree(nodes(max + 1)), nodes(max + 1));
            heap.keep_tree(nodes(max));
            for depth in (4..=max).step_by(2) {
                for _ in 0..1_usize << (max - depth + 4) {
                    assert_eq!(heap.temporary_tree(nodes(depth)), nodes(depth));
                }
            }
            assert_eq!(heap.kept_nodes(), nodes(max));
            heap.keep_tree(1);
        })
    })
}

/// `full_gc`: one full collection of a balanced binary tree of 1M† nodes, all live.
fn full_gc<H: Heap>(scale: Scale) -> f64 {
    let mut heap = H::default();
    heap.keep_tree(MILLION * scale);
    heap.collect();
    let time = median(|| nanos(|| heap.collect()));
    assert_eq!(heap.kept_nodes(), MILLION * scale);
    time
}

/// `worst_frame`: 2,000† frames over 1,000† rows of 1,000 live objects. A frame allocates 10k
/// objects: 1,000 replace the oldest row's, and the rest die young. The slowest frame.
fn worst_frame<H: Heap>(scale: Scale) -> f64 {
    let rows = ROWS * scale;
    let mut heap = with_rows::<H>(rows);
    let garbage = SCOPE - ROW;
    let worst = (0..2 * rows)
        .map(|i| nanos(|| assert_eq!(heap.frame(i % rows, i, garbage), sum_below(garbage))))
        .fold(0.0, f64::max);
    assert_eq!(heap.sum_rows(), (sum_below(2 * rows) - sum_below(rows)) * ROW as u64);
    worst
}

/// `object_bytes`: the memory that 1,000† rows of 1,000 objects hold after a full collection, per
/// object, less the 8-byte slot that points to it.
fn object_bytes<H: Heap>(scale: Scale) -> f64 {
    let mut heap = None;
    let bytes = retained_bytes(|| heap = Some(with_rows::<H>(ROWS * scale)));
    assert_eq!(heap.map(|heap| heap.sum_rows()), Some(0));
    let each = bytes / (ROWS * scale * ROW) as f64 - size_of::<usize>() as f64;
    assert!(each >= 16.0, "the heap's memory bypasses the global allocator");
    each
}

/// `minor`, `minor_1m_entries`: the minor pause after 10k† short-lived objects, beside a weak table
/// of no entries or of 1M† old ones.
fn minor<G: Generational>(entries: usize, scale: Scale) -> f64 {
    let mut heap = G::with_old_entries(entries);
    let time = median(|| {
        let (sum, pause) = heap.churn_then_minor(SCOPE * scale);
        assert_eq!(sum, sum_below(SCOPE * scale));
        pause.as_nanos() as f64
    });
    assert_eq!(heap.entries(), entries);
    time
}
