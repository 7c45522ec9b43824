//! dumpster's thread-local collector: reference counts with cycle detection.

use std::cell::RefCell;
use std::hint::black_box;

use dumpster::Trace;
use dumpster::unsync::{Gc, collect};
use suite::workloads::heap::{self, Heap, ROW, children};
use suite::workloads::{Payload, Scale, payload};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    // It traces only from pointers dropped since the last collection, so `full_gc` would time nothing.
    if workload == "full_gc" {
        return None;
    }
    heap::run::<Dumpster>(workload, scale)
}

#[derive(Trace)]
struct Node {
    left: Option<Gc<Node>>,
    right: Option<Gc<Node>>,
}

fn tree(n: usize) -> Gc<Node> {
    let (left, right) = children(n, tree);
    Gc::new(Node { left, right })
}

fn size(node: &Node) -> usize {
    1 + node.left.as_deref().map_or(0, size) + node.right.as_deref().map_or(0, size)
}

#[derive(Default)]
struct Dumpster {
    rows: Vec<Gc<RefCell<Vec<Gc<Payload>>>>>,
    tree: Option<Gc<Node>>,
}

impl Heap for Dumpster {
    fn churn(&mut self, n: usize) -> u64 {
        (0..n).map(|i| black_box(Gc::new(payload(i)))[0]).sum()
    }

    fn push_row(&mut self) {
        self.rows.push(Gc::new(RefCell::new((0..ROW).map(|_| Gc::new(payload(0))).collect())));
    }

    fn frame(&mut self, row: usize, stamp: usize, n: usize) -> u64 {
        self.rows[row].borrow_mut().fill_with(|| Gc::new(payload(stamp)));
        self.churn(n)
    }

    fn sum_rows(&self) -> u64 {
        self.rows.iter().map(|row| row.borrow().iter().map(|slot| slot[0]).sum::<u64>()).sum()
    }

    fn temporary_tree(&mut self, n: usize) -> usize {
        size(&tree(n))
    }

    fn keep_tree(&mut self, n: usize) {
        self.tree = Some(tree(n));
    }

    fn kept_nodes(&self) -> usize {
        self.tree.as_deref().map_or(0, size)
    }

    fn collect(&mut self) {
        collect();
    }
}
