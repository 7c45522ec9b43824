//! A lock-free queue, whose nodes the subject has to reclaim.

use std::ops::Range;
use std::thread;

use super::Scale;
use crate::measure::{median, nanos};

/// The operations in one scope, or under one pin of the epoch.
const BATCH: u64 = 256;

/// Michael and Scott's queue: a linked list with a node for each item, after one spent node.
pub trait Queue: Default + Sync {
    /// Pushes each item in turn.
    fn push(&self, items: Range<u64>);
    /// Pops items into `sink`, until it has had `limit` or the queue is empty.
    fn pop(&self, limit: u64, sink: impl FnMut(u64));
}

/// `queue`: one new thread pushes 1M† numbers while another pops them, both 256 to a scope. Wall
/// time per item.
pub fn run<Q: Queue>(workload: &str, scale: Scale) -> Option<f64> {
    (workload == "queue").then(|| {
        let (queue, items) = (&Q::default(), (1_000_000 * scale) as u64);
        let time = median(|| {
            nanos(|| {
                thread::scope(|scope| {
                    scope.spawn(|| produce(queue, items));
                    scope.spawn(|| consume(queue, items));
                });
            })
        });
        queue.pop(1, |item| panic!("{item} was left over"));
        time / items as f64
    })
}

fn produce(queue: &impl Queue, items: u64) {
    for start in (0..items).step_by(BATCH as usize) {
        queue.push(start..items.min(start + BATCH));
    }
}

fn consume(queue: &impl Queue, items: u64) {
    let mut next = 0;
    while next < items {
        let before = next;
        queue.pop(BATCH, |item| {
            assert_eq!(item, next);
            next += 1;
        });
        if next == before {
            thread::yield_now();
        }
    }
}
