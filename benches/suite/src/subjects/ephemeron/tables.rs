//! `ConditionalWeakTable`.

use std::time::{Duration, Instant};

use ephemeron::prelude::*;
use suite::workloads::heap::{self, Generational};
use suite::workloads::tables::{self, Chain, Table};
use suite::workloads::{Payload, Scale, payload};

use super::heap::churn;

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    heap::run_minor::<OldEntries>(workload, scale)
        .or_else(|| tables::run::<Numbers>(workload, scale))
        .or_else(|| tables::run_chain::<Links>(workload, scale))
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
