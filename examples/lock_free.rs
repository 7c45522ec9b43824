//! A lock-free stack and queue in safe code, and a check of both on four threads.
//!
//! Without a collector, the hard part of either is knowing when a removed node may be freed. Here
//! nothing is freed while a scope is open. So a node that a thread has loaded stays readable, and its
//! address cannot come back as another node: there are no hazard pointers and no ABA problem.

#![forbid(unsafe_code)]

use std::thread;

use ephemeron::HeapBuilder;
use ephemeron::sync::{AtomicGc, prelude::*};

/// Treiber's stack.
#[derive(Trace, Debug, Default)]
pub struct Stack<'gc> {
    top: AtomicGc<'gc, Node<'gc>>,
}

/// Michael and Scott's queue. `head` is a spent node, and `tail` is the last node or lags behind it.
#[derive(Trace, Debug)]
pub struct Queue<'gc> {
    head: AtomicGc<'gc, Node<'gc>>,
    tail: AtomicGc<'gc, Node<'gc>>,
}

#[derive(Trace, Default)]
struct Node<'gc> {
    item: usize,
    next: AtomicGc<'gc, Node<'gc>>,
}

/// What the two have in common.
pub trait Bag<'gc> {
    /// Adds `item`.
    fn push(&self, mc: &Mutation<'gc>, item: usize);
    /// Removes an item, unless there is none.
    fn pop(&self, mc: &Mutation<'gc>) -> Option<usize>;
}

impl<'gc> Bag<'gc> for Stack<'gc> {
    fn push(&self, mc: &Mutation<'gc>, item: usize) {
        let mut top = self.top.load();
        let node = mc.alloc(Node { item, next: AtomicGc::new(top) });
        while let Err(found) = self.top.compare_exchange(mc, top, Some(node)) {
            top = found;
            node.next.store(mc, top);
        }
    }

    fn pop(&self, mc: &Mutation<'gc>) -> Option<usize> {
        loop {
            let top = self.top.load()?;
            if self.top.compare_exchange(mc, Some(top), top.next.load()).is_ok() {
                return Some(top.item);
            }
        }
    }
}

impl<'gc> Queue<'gc> {
    /// An empty queue.
    pub fn new(mc: &Mutation<'gc>) -> Self {
        let spent = mc.alloc(Node::default());
        Self { head: spent.into(), tail: spent.into() }
    }
}

impl<'gc> Bag<'gc> for Queue<'gc> {
    fn push(&self, mc: &Mutation<'gc>, item: usize) {
        let node = Some(mc.alloc(Node { item, next: AtomicGc::default() }));
        loop {
            let tail = self.tail.load().expect("a queue always has a node");
            let linked = tail.next.compare_exchange(mc, None, node);
            // The loser moves the tail for the winner, and so never waits for it.
            _ = self.tail.compare_exchange(mc, Some(tail), linked.err().unwrap_or(node));
            if linked.is_ok() {
                return;
            }
        }
    }

    fn pop(&self, mc: &Mutation<'gc>) -> Option<usize> {
        loop {
            // The head may pass a lagging tail, which simply keeps its node alive.
            let head = self.head.load().expect("a queue always has a node");
            let first = head.next.load()?;
            if self.head.compare_exchange(mc, Some(head), Some(first)).is_ok() {
                return Some(first.item);
            }
        }
    }
}

const THREADS: usize = 4;
/// The pushes in one scope. Opening a scope takes a short lock, and collection waits for its end.
const BATCH: usize = 100;
const EACH: usize = 1000 * BATCH;

/// Has each thread push its own numbers and pop anybody's. Returns what each popped, in order.
fn exchange(
    heap: &Heap,
    bag: impl Sync + for<'gc> Fn(&Mutation<'gc>) -> &'gc dyn Bag<'gc>,
) -> Vec<Vec<usize>> {
    let work = |thread: usize| {
        let mut popped = Vec::new();
        for start in (thread * EACH..(thread + 1) * EACH).step_by(BATCH) {
            heap.mutate(|mc| (start..start + BATCH).for_each(|item| bag(mc).push(mc, item)));
            heap.mutate(|mc| popped.extend((0..BATCH).map_while(|_| bag(mc).pop(mc))));
        }
        popped
    };
    thread::scope(|threads| {
        let workers = Vec::from_iter((0..THREADS).map(|it| threads.spawn(move || work(it))));
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    })
}

fn assert_each_item_came_out_once(popped: &[Vec<usize>]) {
    let mut all = popped.concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..THREADS * EACH), "an item was lost or popped twice");
}

fn main() -> std::io::Result<()> {
    let heap = HeapBuilder::new().concurrent_marking(true).build_shared();
    let _collector = heap.collect_in_background()?;
    let (stack, queue) =
        heap.mutate(|mc| (mc.root(mc.alloc(Stack::default())), mc.root(mc.alloc(Queue::new(mc)))));

    assert_each_item_came_out_once(&exchange(&heap, |mc| Gc::<Stack>::get_ref(stack.get(mc))));
    println!("stack: each of {} items came out once", THREADS * EACH);

    let popped = exchange(&heap, |mc| Gc::<Queue>::get_ref(queue.get(mc)));
    assert_each_item_came_out_once(&popped);
    for (items, pusher) in popped.iter().flat_map(|it| (0..THREADS).map(move |n| (it, n))) {
        assert!(items.iter().filter(|&item| item / EACH == pusher).is_sorted(), "out of order");
    }
    println!("queue: each came out once, and in the order in which its thread pushed it");

    let during = heap.stats().collections[0];
    while heap.collect() != Collection::Done {}
    let left = heap.stats().objects;
    assert!(during > 0 && left == 3, "only the stack, the queue and its spent node should be left");
    println!("{during} collections ran meanwhile, and {left} objects are left");
    Ok(())
}
