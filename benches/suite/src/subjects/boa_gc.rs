//! boa_gc, which collects from inside its allocator.

use std::hint::black_box;

use boa_gc::{Finalize, Gc, GcRefCell, Trace, WeakMap, force_collect};
use suite::workloads::heap::{self, Heap, ROW, children};
use suite::workloads::tables::{self, Chain};
use suite::workloads::{Payload, Scale, payload};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    heap::run::<Boa>(workload, scale).or_else(|| tables::run_chain::<BoaChain>(workload, scale))
}

#[derive(Trace, Finalize)]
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
struct Boa {
    rows: Vec<Gc<GcRefCell<Vec<Gc<Payload>>>>>,
    tree: Option<Gc<Node>>,
}

impl Heap for Boa {
    fn churn(&mut self, n: usize) -> u64 {
        (0..n).map(|i| black_box(Gc::new(payload(i)))[0]).sum()
    }

    fn push_row(&mut self) {
        self.rows.push(Gc::new(GcRefCell::new((0..ROW).map(|_| Gc::new(payload(0))).collect())));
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
        force_collect();
    }
}

struct BoaChain {
    table: WeakMap<Payload, Gc<Payload>>,
    head: Gc<Payload>,
}

impl Chain for BoaChain {
    fn new(order: &[usize]) -> Self {
        let keys: Vec<_> = (0..=order.len()).map(|i| Gc::new(payload(i))).collect();
        let mut table = WeakMap::new();
        for &i in order {
            table.insert(&keys[i], keys[i + 1].clone());
        }
        Self { table, head: keys[0].clone() }
    }

    fn collect(&mut self) {
        force_collect();
    }

    fn links(&self) -> usize {
        let next = |key: &Gc<Payload>| Some(Gc::clone(&*self.table.get(key)?.value()?));
        std::iter::successors(next(&self.head), next).count()
    }
}
