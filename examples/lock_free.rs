//! A lock-free stack, queue and ordered set in safe code, and a test of each on four threads.
//!
//! Without a collector, the hard part of each is knowing when a removed node may be freed. Here
//! nothing is freed while a scope is open. So a node that a thread has loaded stays readable, and its
//! address cannot come back as another node: there are no hazard pointers and no ABA problem.
//!
//! `RUSTFLAGS="--cfg loom" cargo test --example lock_free` checks that the set is linearizable, and
//! finds a bug that is planted in it.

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

/// What the stack and the queue have in common.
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
            node.next.store_release(mc, top);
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

/// Harris's ordered set, with Michael's way of unlinking. An item is removed by tagging its node's
/// link, which makes every later exchange of that link fail. Any thread may then unlink the node.
#[derive(Trace, Debug, Default)]
pub struct Set<'gc> {
    first: AtomicGc<'gc, Node<'gc>>,
}

const REMOVED: usize = 1;

impl<'gc> Set<'gc> {
    /// Adds `item`, and says whether it was missing.
    pub fn insert(&self, mc: &Mutation<'gc>, item: usize) -> bool {
        loop {
            let (link, next) = self.find(mc, item);
            if next.is_some_and(|next| next.item == item) {
                return false;
            }
            let node = mc.alloc(Node { item, next: AtomicGc::new(next) });
            if link.compare_exchange(mc, next, Some(node)).is_ok() {
                return true;
            }
        }
    }

    /// Removes `item`, and says whether it was there.
    pub fn remove(&self, mc: &Mutation<'gc>, item: usize) -> bool {
        let (link, node) = self.find(mc, item);
        let Some(node) = node.filter(|node| node.item == item) else { return false };
        let next = node.next.fetch_or_tag(REMOVED);
        // If this fails, the next search to come by unlinks the node.
        _ = link.compare_exchange(mc, Some(node), next.pointer());
        next.tag() != REMOVED
    }

    /// Whether `item` is there. It writes nothing, and never starts again.
    pub fn contains(&self, item: usize) -> bool {
        let mut next = self.first.load();
        while let Some(node) = next.filter(|node| node.item < item) {
            next = node.next.load();
        }
        next.is_some_and(|node| node.item == item && node.next.load_tagged().tag() != REMOVED)
    }

    /// The first node whose item is not less than `item`, and the link that led to it.
    fn find(
        &self,
        mc: &Mutation<'gc>,
        item: usize,
    ) -> (&AtomicGc<'gc, Node<'gc>>, Option<Gc<'gc, Node<'gc>>>) {
        let (mut link, mut current) = (&self.first, self.first.load());
        while let Some(node) = current {
            let next = node.next.load_tagged();
            if next.tag() != REMOVED {
                if node.item >= item {
                    break;
                }
                (link, current) = (&Gc::get_ref(node).next, next.pointer());
            } else if link.compare_exchange(mc, current, next.pointer()).is_ok() {
                current = next.pointer();
            } else {
                (link, current) = (&self.first, self.first.load());
            }
        }
        (link, current)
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

/// Has each thread insert and remove the same few items. Returns how many more insertions succeeded.
fn churn(set: &Root<Set<'static>>) -> isize {
    let work = |thread: usize| {
        let batch = |start: usize| {
            set.with(|mc, set| {
                let change = |turn: usize| match (turn / 2 * (2 * thread + 1) % 16, turn % 2) {
                    (item, 0) => isize::from(set.insert(mc, item)),
                    (item, _) => -isize::from(set.remove(mc, (item + thread) % 16)),
                };
                (start..start + BATCH).map(change).sum::<isize>()
            })
        };
        (0..EACH).step_by(BATCH).map(batch).sum::<isize>()
    };
    thread::scope(|threads| {
        let workers = Vec::from_iter((0..THREADS).map(|it| threads.spawn(move || work(it))));
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    })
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

    let set = heap.mutate(|mc| mc.root(mc.alloc(Set::default())));
    let gained = churn(&set);
    let held = set.with(|_, set| (0..16).filter(|&item| set.contains(item)).count());
    assert_eq!(gained, held as isize, "an insertion or a removal was lost");
    println!("set: it holds the {held} items that were inserted and not removed");
    drop(set);

    let during = heap.stats().collections[0];
    while heap.collect() != Collection::Done {}
    let left = heap.stats().objects;
    assert!(during > 0 && left == 3, "only the stack, the queue and its spent node should be left");
    println!("{during} collections ran meanwhile, and {left} objects are left");
    Ok(())
}

#[cfg(all(test, loom))]
mod checks {
    use std::collections::BTreeSet;

    use ephemeron::model;

    use super::*;

    #[derive(Debug)]
    enum Call {
        Insert(usize),
        Remove(usize),
        Contains(usize),
    }

    fn check(remove: for<'gc> fn(&Set<'gc>, &Mutation<'gc>, usize) -> bool) -> model::Report {
        model::check_linearizable(
            [1, 2]
                .into_iter()
                .flat_map(|it| [Call::Insert(it), Call::Remove(it), Call::Contains(it)]),
            |mc| mc.root(mc.alloc(Set::default())),
            move |set, mc, call| match *call {
                Call::Insert(item) => set.get(mc).insert(mc, item),
                Call::Remove(item) => remove(&set.get(mc), mc, item),
                Call::Contains(item) => set.get(mc).contains(item),
            },
            BTreeSet::new(),
            |set, call| match *call {
                Call::Insert(item) => set.insert(item),
                Call::Remove(item) => set.remove(&item),
                Call::Contains(item) => set.contains(&item),
            },
        )
    }

    #[test]
    fn the_set_is_linearizable() {
        assert!(check(|set, mc, item| set.remove(mc, item)).collected_between_steps() > 0);
    }

    /// The planted bug: without the tag, another thread can insert behind the node that is leaving.
    #[test]
    #[should_panic = "not linearizable"]
    fn a_set_that_unlinks_without_tagging_is_not() {
        check(|set, mc, item| {
            loop {
                let (link, node) = set.find(mc, item);
                let Some(node) = node.filter(|node| node.item == item) else { return false };
                if link.compare_exchange(mc, Some(node), node.next.load()).is_ok() {
                    return true;
                }
            }
        });
    }
}
