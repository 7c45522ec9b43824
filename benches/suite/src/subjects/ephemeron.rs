//! Our own subject: the public API, with default settings.

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use ephemeron::prelude::*;
use ephemeron::{Leaf, sync};
use suite::workloads::events::{self, Events, SharedEvents, Tally, Unsubscribe};
use suite::workloads::heap::{self, Generational, ROW, children};
use suite::workloads::tables::{self, Chain, Table};
use suite::workloads::{Payload, payload};

pub fn run(workload: &str, scale: usize) -> Option<f64> {
    heap::run::<Objects>(workload, scale)
        .or_else(|| heap::run_minor::<OldEntries>(workload, scale))
        .or_else(|| tables::run::<Numbers>(workload, scale))
        .or_else(|| tables::run_chain::<Links>(workload, scale))
        .or_else(|| events::run::<WeakEvents>(workload, scale))
        .or_else(|| events::run_unsubscribe::<WeakEvents>(workload, scale))
        .or_else(|| events::run_multicast::<Multicast>(workload, scale))
        .or_else(|| events::run_shared::<SharedEvent>(workload, scale))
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

fn churn(mc: &Mutation<'_>, n: usize) -> u64 {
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

/// A table, and keys that it does not keep alive by itself.
#[derive(Trace)]
struct Keyed<'gc, V> {
    table: ConditionalWeakTable<'gc, Payload, V>,
    keys: Vec<Gc<'gc, Payload>>,
    probes: Vec<Gc<'gc, Payload>>,
}

fn keys<'gc>(mc: &Mutation<'gc>, count: usize) -> Vec<Gc<'gc, Payload>> {
    (0..count).map(|i| mc.alloc(payload(i))).collect()
}

struct OldEntries {
    heap: Heap,
    keyed: Root<Keyed<'static, Gc<'static, Payload>>>,
}

impl Generational for OldEntries {
    fn with_old_entries(entries: usize) -> Self {
        let heap = Heap::new();
        let keyed = heap.mutate(|mc| {
            let (table, keys) = (ConditionalWeakTable::new(), keys(mc, entries));
            keys.iter().for_each(|&key| assert!(table.try_add(mc, key, mc.alloc(*key))));
            mc.root(mc.alloc(Keyed { table, keys, probes: Vec::new() }))
        });
        heap.collect();
        heap.collect();
        Self { heap, keyed }
    }

    fn churn_then_minor(&mut self, n: usize) -> (u64, Duration) {
        let (sum, start) = self.heap.mutate(|mc| (churn(mc, n), Instant::now()));
        self.heap.collect_generation(0);
        (sum, start.elapsed())
    }

    fn entries(&self) -> usize {
        self.keyed.with(|mc, keyed| {
            keyed.keys.iter().filter(|&&key| keyed.table.contains_key(mc, key)).count()
        })
    }
}

struct Numbers {
    _heap: Heap,
    keyed: Root<Keyed<'static, u64>>,
}

impl Table for Numbers {
    fn new(order: &[usize]) -> Self {
        let heap = Heap::new();
        let keyed = heap.mutate(|mc| {
            let keys = keys(mc, order.len());
            let probes = order.iter().map(|&i| keys[i]).collect();
            mc.root(mc.alloc(Keyed { table: ConditionalWeakTable::new(), keys, probes }))
        });
        Self { _heap: heap, keyed }
    }

    fn insert_all(&mut self) {
        self.keyed.with(|mc, keyed| {
            for (&key, i) in keyed.keys.iter().zip(0..) {
                keyed.table.add_or_update(mc, key, i);
            }
        });
    }

    fn look_up_all(&self) -> u64 {
        self.keyed.with(|mc, keyed| {
            keyed.probes.iter().map(|&key| keyed.table.get(mc, key).expect("inserted")).sum()
        })
    }
}

struct Links {
    heap: Heap,
    keyed: Root<Keyed<'static, Gc<'static, Payload>>>,
}

impl Chain for Links {
    fn new(order: &[usize]) -> Self {
        let heap = Heap::new();
        let keyed = heap.mutate(|mc| {
            let (table, keys) = (ConditionalWeakTable::new(), keys(mc, order.len() + 1));
            order.iter().for_each(|&i| assert!(table.try_add(mc, keys[i], keys[i + 1])));
            mc.root(mc.alloc(Keyed { table, keys: vec![keys[0]], probes: Vec::new() }))
        });
        Self { heap, keyed }
    }

    fn collect(&mut self) {
        self.heap.collect();
    }

    fn links(&self) -> usize {
        self.keyed.with(|mc, keyed| {
            std::iter::successors(Some(keyed.keys[0]), |&key| keyed.table.get(mc, key)).count() - 1
        })
    }
}

#[derive(Trace, Default)]
struct Counter(Cell<u64>);

impl Counter {
    fn hear(&self, _: &Mutation<'_>, amount: &u64) {
        self.0.set(self.0.get() + amount);
    }
}

#[derive(Trace)]
struct Wiring<'gc, S: 'gc> {
    sources: Vec<Gc<'gc, S>>,
    listeners: Vec<Gc<'gc, Counter>>,
}

impl<'gc, S: Trace<'gc> + Default> Wiring<'gc, S> {
    fn new(mc: &Mutation<'gc>, sources: usize, listeners: usize) -> Gc<'gc, Self> {
        mc.alloc(Self {
            sources: (0..sources).map(|_| mc.alloc(S::default())).collect(),
            listeners: (0..listeners).map(|_| mc.alloc(Counter::default())).collect(),
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (&Gc<'gc, Counter>, &Gc<'gc, S>)> {
        self.listeners.iter().zip(self.sources.iter().cycle())
    }

    fn heard(&self) -> Vec<u64> {
        self.listeners.iter().map(|listener| listener.0.get()).collect()
    }
}

struct WeakEvents {
    heap: Heap,
    wiring: Root<Wiring<'static, Event<'static, u64>>>,
}

impl Events for WeakEvents {
    fn new(sources: usize, listeners: usize) -> Self {
        let heap = Heap::new();
        Self {
            wiring: heap.mutate(|mc| mc.root(Wiring::<Event<u64>>::new(mc, sources, listeners))),
            heap,
        }
    }

    fn subscribe_all(&mut self) {
        self.wiring.with(|mc, wiring| {
            for (&listener, source) in wiring.pairs() {
                source.add_weak(mc, listener, Counter::hear);
            }
        });
    }

    fn raise(&self, times: usize) {
        self.wiring.with(|mc, wiring| {
            for &source in &wiring.sources {
                (0..times).for_each(|_| black_box(source).raise(mc, &1));
            }
        });
    }

    fn heard(&self) -> Vec<u64> {
        self.wiring.with(|_, wiring| wiring.heard())
    }

    fn collect(&mut self) {
        self.heap.collect();
    }
}

impl Unsubscribe for WeakEvents {
    fn unsubscribe(&mut self, order: &[usize]) {
        self.wiring.with(|mc, wiring| {
            for &i in order {
                assert!(wiring.sources[0].remove_weak(mc, wiring.listeners[i], Counter::hear));
            }
        });
    }
}

type Field<'gc> = GcCell<'gc, Option<Delegate<'gc, u64>>>;

struct Multicast {
    _heap: Heap,
    wiring: Root<Wiring<'static, Field<'static>>>,
}

impl Events for Multicast {
    fn new(sources: usize, listeners: usize) -> Self {
        let heap = Heap::new();
        let wiring = heap.mutate(|mc| mc.root(Wiring::<Field>::new(mc, sources, listeners)));
        Self { _heap: heap, wiring }
    }

    fn subscribe_all(&mut self) {
        self.wiring.with(|mc, wiring| {
            for (&listener, source) in wiring.pairs() {
                let added = Delegate::new(mc, listener, Counter::hear);
                source.set(mc, Some(source.get().map_or(added, |chain| chain.combine(mc, added))));
            }
        });
    }

    fn raise(&self, times: usize) {
        self.wiring.with(|mc, wiring| {
            for chain in wiring.sources.iter().filter_map(|source| source.get()) {
                (0..times).for_each(|_| black_box(chain).invoke(mc, &1));
            }
        });
    }

    fn heard(&self) -> Vec<u64> {
        self.wiring.with(|_, wiring| wiring.heard())
    }
}

#[derive(Trace)]
struct SharedWiring<'gc> {
    source: sync::Event<'gc, usize>,
    listeners: Vec<Gc<'gc, Leaf<Tally>>>,
}

struct SharedEvent {
    _heap: sync::Heap,
    wiring: sync::Root<SharedWiring<'static>>,
}

impl SharedEvents for SharedEvent {
    fn new(listeners: usize) -> Self {
        let heap = Heap::shared();
        let wiring = heap.mutate(|mc| {
            let listeners: Vec<_> =
                (0..listeners).map(|_| mc.alloc(Leaf(Tally::default()))).collect();
            let source = sync::Event::new();
            for &listener in &listeners {
                source.listen(mc, listener, |tally, _, &thread| tally.bump(thread));
            }
            mc.root(mc.alloc(SharedWiring { source, listeners }))
        });
        Self { _heap: heap, wiring }
    }

    fn raise(&self, thread: usize, times: usize) {
        self.wiring.with(|mc, wiring| {
            (0..times).for_each(|_| black_box(wiring).source.raise(mc, &thread));
        });
    }

    fn heard(&self) -> Vec<u64> {
        self.wiring.with(|_, wiring| wiring.listeners.iter().map(|tally| tally.total()).collect())
    }
}
