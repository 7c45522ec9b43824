//! Allocation and collection.

use std::hint::black_box;

use ephemeron::prelude::*;
use suite::workloads::heap::{self, ROW, Widgets, children};
use suite::workloads::{Payload, Scale, payload};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    heap::run::<Objects>(workload, scale).or_else(|| heap::run_scatter::<Screen>(workload, scale))
}

#[derive(Trace)]
struct Node<'gc> {
    left: Option<Gc<'gc, Node<'gc>>>,
    right: Option<Gc<'gc, Node<'gc>>>,
}

fn tree<'gc>(mc: &Mutation<'gc>, n: usize) -> Gc<'gc, Node<'gc>> {
    let (left, right) = children(n, |n| tree(mc, n));
    mc.alloc(Node { left, right })
}

fn size(node: &Node<'_>) -> usize {
    1 + node.left.as_deref().map_or(0, size) + node.right.as_deref().map_or(0, size)
}

pub fn churn(mc: &Mutation<'_>, n: usize) -> u64 {
    (0..n).map(|i| black_box(mc.alloc(payload(i)))[0]).sum()
}

type Row<'gc> = GcRefCell<'gc, Vec<Gc<'gc, Payload>>>;

#[derive(Default)]
struct Objects {
    heap: Heap,
    rows: Vec<Root<Row<'static>>>,
    tree: Option<Root<Node<'static>>>,
}

impl heap::Heap for Objects {
    fn churn(&mut self, n: usize) -> u64 {
        self.heap.mutate(|mc| churn(mc, n))
    }

    fn push_row(&mut self) {
        self.rows.push(self.heap.mutate(|mc| {
            mc.root(mc.alloc(Row::new((0..ROW).map(|_| mc.alloc(payload(0))).collect())))
        }));
    }

    fn frame(&mut self, row: usize, stamp: usize, n: usize) -> u64 {
        self.rows[row].with(|mc, row| {
            row.borrow_mut(mc).fill_with(|| mc.alloc(payload(stamp)));
            churn(mc, n)
        })
    }

    fn sum_rows(&self) -> u64 {
        let sum =
            |row: &Root<Row>| row.with(|_, row| row.borrow().iter().map(|s| s[0]).sum::<u64>());
        self.rows.iter().map(sum).sum()
    }

    fn temporary_tree(&mut self, n: usize) -> usize {
        self.heap.mutate(|mc| size(&tree(mc, n)))
    }

    fn keep_tree(&mut self, n: usize) {
        self.tree = Some(self.heap.mutate(|mc| mc.root(tree(mc, n))));
    }

    fn kept_nodes(&self) -> usize {
        self.tree.as_ref().map_or(0, |tree| tree.with(|_, tree| size(&tree)))
    }

    fn collect(&mut self) {
        self.heap.collect();
    }
}

type Widget<'gc> = GcCell<'gc, Gc<'gc, Payload>>;

struct Screen {
    _heap: Heap,
    widgets: Root<[Gc<'static, Widget<'static>>]>,
}

impl Widgets for Screen {
    fn new(count: usize) -> Self {
        let heap = Heap::new();
        let widgets = heap.mutate(|mc| {
            let widget = |_| mc.alloc(Widget::new(mc.alloc(payload(0))));
            mc.root(mc.alloc_slice((0..count).map(widget)))
        });
        heap.collect();
        heap.collect();
        Self { _heap: heap, widgets }
    }

    fn frame(&mut self, targets: &[usize], stamp: usize, n: usize) -> u64 {
        self.widgets.with(|mc, widgets| {
            targets.iter().for_each(|&i| widgets[i].set(mc, mc.alloc(payload(stamp))));
            churn(mc, n)
        })
    }

    fn sum(&self) -> u64 {
        self.widgets.with(|_, widgets| widgets.iter().map(|widget| widget.get()[0]).sum())
    }
}
