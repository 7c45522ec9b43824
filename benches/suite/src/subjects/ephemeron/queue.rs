//! The queue on a shared heap, step for step as crossbeam-epoch's subject has it.

use std::ops::Range;

use ephemeron::sync::{AtomicGc, prelude::*};
use suite::workloads::Scale;
use suite::workloads::queue::{self, Queue};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    queue::run::<Rooted>(workload, scale)
}

#[derive(Trace, Default)]
struct Node<'gc> {
    item: u64,
    next: AtomicGc<'gc, Node<'gc>>,
}

/// On cache lines of its own, as in a `CachePadded`.
#[derive(Trace)]
#[repr(align(128))]
struct End<'gc>(AtomicGc<'gc, Node<'gc>>);

/// Neither end is ever `None`, and `head` never passes `tail`.
#[derive(Trace)]
struct List<'gc> {
    head: End<'gc>,
    tail: End<'gc>,
}

impl<'gc> List<'gc> {
    fn push_one(&self, mc: &Mutation<'gc>, item: u64) {
        let node = Some(mc.alloc(Node { item, next: AtomicGc::default() }));
        loop {
            let tail = self.tail.0.load();
            let linked = tail.unwrap().next.compare_exchange(mc, None, node);
            _ = self.tail.0.compare_exchange(mc, tail, linked.err().unwrap_or(node));
            if linked.is_ok() {
                return;
            }
        }
    }

    fn pop_one(&self, mc: &Mutation<'gc>) -> Option<u64> {
        loop {
            let head = self.head.0.load().unwrap();
            let node = head.next.load()?;
            // The tail can lag only at the node before the last.
            if node.next.load().is_none() && Gc::ptr_eq(self.tail.0.load().unwrap(), head) {
                _ = self.tail.0.compare_exchange(mc, Some(head), Some(node));
            }
            if self.head.0.compare_exchange(mc, Some(head), Some(node)).is_ok() {
                return Some(node.item);
            }
        }
    }
}

struct Rooted {
    list: Root<List<'static>>,
    _heap: Heap,
}

impl Default for Rooted {
    fn default() -> Self {
        let heap = Heap::shared();
        let list = heap.mutate(|mc| {
            let spent = mc.alloc(Node::default());
            mc.root(mc.alloc(List { head: End(spent.into()), tail: End(spent.into()) }))
        });
        Self { list, _heap: heap }
    }
}

impl Queue for Rooted {
    fn push(&self, items: Range<u64>) {
        self.list.with(|mc, list| items.for_each(|item| list.push_one(mc, item)));
    }

    fn pop(&self, limit: u64, sink: impl FnMut(u64)) {
        self.list.with(|mc, list| (0..limit).map_while(|_| list.pop_one(mc)).for_each(sink));
    }
}
