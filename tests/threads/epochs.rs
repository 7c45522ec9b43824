//! A shared heap frees its replaced buffers by itself, and runs no other crate's destructors.

use std::sync::mpsc;
use std::thread;

use crossbeam_skiplist::SkipMap;
use ephemeron::sync::prelude::*;

use crate::{Count, FOREVER, until};

type Table = Root<ConditionalWeakTable<'static, u64, u64>>;

struct OnDrop(Box<dyn Fn() + Send + Sync>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

/// Leaves `destructor` to crossbeam-epoch's process-wide collector, for whoever pins next.
fn defer_globally(destructor: impl Fn() + Send + Sync + 'static) {
    let value = OnDrop(Box::new(destructor));
    let use_a_map = move || {
        let map = SkipMap::new();
        map.insert(1, value);
        map.remove(&1);
    };
    thread::spawn(use_a_map).join().unwrap();
}

fn churn(mc: &Mutation<'_>, table: &Table) {
    let table = table.get(mc);
    (0..2000).for_each(|n| _ = table.try_add(mc, mc.alloc(n), n));
    table.clear(mc);
}

/// One test, since a second that pinned the global collector would run this one's destructor.
#[test]
fn another_crates_deferred_destructor_runs_neither_as_a_scope_opens_nor_under_a_tables_lock() {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || {
        let (heap, runs) = (Heap::shared(), Count::default());
        let table: Table = heap.mutate(|mc| mc.root(mc.alloc(ConditionalWeakTable::new())));
        let (theirs, counted) = (table.clone(), runs.clone());
        defer_globally(move || {
            counted.bump();
            theirs.heap().try_mutate(|mc| churn(mc, &theirs)).unwrap();
        });
        (0..2000).for_each(|_| heap.mutate(|_| {}));
        (0..20).for_each(|_| heap.mutate(|mc| churn(mc, &table)));
        heap.collect();
        let runs_in_the_heap = runs.get();
        let other = SkipMap::<u8, u8>::new();
        until(|| other.get(&0).is_none() && runs.get() > 0);
        done.send((runs_in_the_heap, runs.get())).unwrap();
    });
    assert_eq!(outcome.recv_timeout(FOREVER), Ok((0, 1)));
}
