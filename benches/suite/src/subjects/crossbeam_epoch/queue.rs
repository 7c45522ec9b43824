//! The queue, with its nodes reclaimed by crossbeam-epoch.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_epoch::{Atomic, Guard, Owned, Shared, pin};
use crossbeam_utils::CachePadded;
use suite::workloads::Scale;
use suite::workloads::queue::{self, Queue};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    queue::run::<List>(workload, scale)
}

struct Node {
    item: u64,
    next: Atomic<Node>,
}

/// Neither end is ever null, and `head` never passes `tail`. A node is retired only once `head` has
/// left it, so whatever a pinned thread loads stays allocated. The last node is never freed.
struct List {
    head: CachePadded<Atomic<Node>>,
    tail: CachePadded<Atomic<Node>>,
}

impl Default for List {
    fn default() -> Self {
        let spent = Atomic::new(Node { item: 0, next: Atomic::null() });
        Self { head: spent.clone().into(), tail: spent.into() }
    }
}

impl List {
    fn push_one(&self, item: u64, guard: &Guard) {
        let node = Owned::new(Node { item, next: Atomic::null() }).into_shared(guard);
        loop {
            let tail = self.tail.load(Acquire, guard);
            // SAFETY: see `List`.
            let link = &unsafe { tail.deref() }.next;
            let linked = link.compare_exchange(Shared::null(), node, Release, Acquire, guard);
            let last = linked.as_ref().map_or_else(|lost| lost.current, |_| node);
            _ = self.tail.compare_exchange(tail, last, Release, Relaxed, guard);
            if linked.is_ok() {
                return;
            }
        }
    }

    fn pop_one(&self, guard: &Guard) -> Option<u64> {
        loop {
            let head = self.head.load(Acquire, guard);
            // SAFETY: see `List`.
            let next = unsafe { head.deref() }.next.load(Acquire, guard);
            // SAFETY: see `List`.
            let node = unsafe { next.as_ref() }?;
            // The tail can lag only at the node before the last.
            if node.next.load(Acquire, guard).is_null() && self.tail.load(Acquire, guard) == head {
                _ = self.tail.compare_exchange(head, next, Release, Relaxed, guard);
            }
            if self.head.compare_exchange(head, next, Release, Relaxed, guard).is_ok() {
                // SAFETY: neither end points to `head` now, and only this thread has unlinked it.
                unsafe { guard.defer_destroy(head) };
                return Some(node.item);
            }
        }
    }
}

impl Queue for List {
    fn push(&self, items: Range<u64>) {
        let guard = pin();
        items.for_each(|item| self.push_one(item, &guard));
    }

    fn pop(&self, limit: u64, sink: impl FnMut(u64)) {
        let guard = pin();
        (0..limit).map_while(|_| self.pop_one(&guard)).for_each(sink);
        // Pinning alone reclaims too seldom to keep up with whole batches.
        guard.flush();
    }
}
