//! `std::rc::Rc`, which frees at once and never collects.

use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;

use suite::workloads::heap::{self, Heap, ROW, Widgets, children};
use suite::workloads::{Payload, Scale, payload};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    if workload == "full_gc" {
        return None;
    }
    heap::run::<Counted>(workload, scale).or_else(|| heap::run_scatter::<Screen>(workload, scale))
}

struct Node {
    left: Option<Rc<Node>>,
    right: Option<Rc<Node>>,
}

fn tree(n: usize) -> Rc<Node> {
    let (left, right) = children(n, tree);
    Rc::new(Node { left, right })
}

fn size(node: &Node) -> usize {
    1 + node.left.as_deref().map_or(0, size) + node.right.as_deref().map_or(0, size)
}

fn churn(n: usize) -> u64 {
    (0..n).map(|i| black_box(Rc::new(payload(i)))[0]).sum()
}

#[derive(Default)]
struct Counted {
    rows: Vec<Rc<RefCell<Vec<Rc<Payload>>>>>,
    tree: Option<Rc<Node>>,
}

impl Heap for Counted {
    fn churn(&mut self, n: usize) -> u64 {
        churn(n)
    }

    fn push_row(&mut self) {
        self.rows.push(Rc::new(RefCell::new((0..ROW).map(|_| Rc::new(payload(0))).collect())));
    }

    fn frame(&mut self, row: usize, stamp: usize, n: usize) -> u64 {
        self.rows[row].borrow_mut().fill_with(|| Rc::new(payload(stamp)));
        churn(n)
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

    fn collect(&mut self) {}
}

struct Screen(Vec<Rc<RefCell<Rc<Payload>>>>);

impl Widgets for Screen {
    fn new(count: usize) -> Self {
        Self((0..count).map(|_| Rc::new(RefCell::new(Rc::new(payload(0))))).collect())
    }

    fn frame(&mut self, targets: &[usize], stamp: usize, n: usize) -> u64 {
        targets.iter().for_each(|&i| *self.0[i].borrow_mut() = Rc::new(payload(stamp)));
        churn(n)
    }

    fn sum(&self) -> u64 {
        self.0.iter().map(|widget| widget.borrow()[0]).sum()
    }
}
