//! gc-arena with its default pacing, paying its debt after every scope.

use std::hint::black_box;

use gc_arena::{Arena, Collect, Gc, Mutation, RefLock, Rootable};
use suite::workloads::heap::{self, Heap, ROW, children};
use suite::workloads::{Payload, Scale, payload};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    heap::run::<GcArena>(workload, scale)
}

#[derive(Collect)]
#[collect(no_drop)]
struct Node<'gc> {
    left: Option<Gc<'gc, Node<'gc>>>,
    right: Option<Gc<'gc, Node<'gc>>>,
}

fn tree<'gc>(mc: &Mutation<'gc>, n: usize) -> Gc<'gc, Node<'gc>> {
    let (left, right) = children(n, |n| tree(mc, n));
    Gc::new(mc, Node { left, right })
}

fn size(node: &Node<'_>) -> usize {
    1 + node.left.as_deref().map_or(0, size) + node.right.as_deref().map_or(0, size)
}

fn churn(mc: &Mutation<'_>, n: usize) -> u64 {
    (0..n).map(|i| black_box(Gc::new(mc, payload(i)))[0]).sum()
}

#[derive(Collect, Default)]
#[collect(no_drop)]
struct Root<'gc> {
    rows: Vec<Gc<'gc, RefLock<Vec<Gc<'gc, Payload>>>>>,
    tree: Option<Gc<'gc, Node<'gc>>>,
}

struct GcArena(Arena<Rootable![Root<'_>]>);

impl Default for GcArena {
    fn default() -> Self {
        Self(Arena::new(|_| Root::default()))
    }
}

impl Heap for GcArena {
    fn churn(&mut self, n: usize) -> u64 {
        let sum = self.0.mutate(|mc, _| churn(mc, n));
        self.0.collect_debt();
        sum
    }

    fn push_row(&mut self) {
        self.0.mutate_root(|mc, root| {
            let row = (0..ROW).map(|_| Gc::new(mc, payload(0))).collect();
            root.rows.push(Gc::new(mc, RefLock::new(row)));
        });
        self.0.collect_debt();
    }

    fn frame(&mut self, row: usize, stamp: usize, n: usize) -> u64 {
        let sum = self.0.mutate(|mc, root| {
            root.rows[row].borrow_mut(mc).fill_with(|| Gc::new(mc, payload(stamp)));
            churn(mc, n)
        });
        self.0.collect_debt();
        sum
    }

    fn sum_rows(&self) -> u64 {
        self.0.mutate(|_, root| {
            root.rows.iter().map(|row| row.borrow().iter().map(|slot| slot[0]).sum::<u64>()).sum()
        })
    }

    fn temporary_tree(&mut self, n: usize) -> usize {
        let nodes = self.0.mutate(|mc, _| size(&tree(mc, n)));
        self.0.collect_debt();
        nodes
    }

    fn keep_tree(&mut self, n: usize) {
        self.0.mutate_root(|mc, root| root.tree = Some(tree(mc, n)));
        self.0.collect_debt();
    }

    fn kept_nodes(&self) -> usize {
        self.0.mutate(|_, root| root.tree.as_deref().map_or(0, size))
    }

    fn collect(&mut self) {
        self.0.finish_cycle();
    }
}
