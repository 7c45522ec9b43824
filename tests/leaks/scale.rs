//! Big heaps, on a small stack. Work that was quadratic in these sizes would not finish.

use ephemeron::prelude::*;
use ephemeron::testing::*;
use ephemeron::{HeapBuilder, Pacing};

#[derive(Trace)]
struct Link<'gc> {
    next: Option<Gc<'gc, Link<'gc>>>,
}

fn on_small_stack(test: fn(Heap)) {
    let run = move || test(HeapBuilder::new().pacing(Pacing::Manual).build());
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

fn list(heap: &Heap, length: usize) -> (Root<Link<'static>>, WeakRoot<Link<'static>>) {
    heap.mutate(|mc| {
        let last = mc.alloc(Link { next: None });
        let first = (1..length).fold(last, |next, _| mc.alloc(Link { next: Some(next) }));
        (mc.root(first), mc.weak_root(last))
    })
}

#[test]
fn a_list_of_five_million_is_marked_reported_on_and_freed() {
    on_small_stack(|heap| {
        let (first, last) = list(&heap, 5_000_000);
        let path = retention_path(&last).unwrap().unwrap();
        assert_eq!(path.steps().len() + path.elided(), 5_000_000);
        assert!(path.to_string().lines().count() < 25 && path.to_dot().lines().count() < 50);
        drop(first);
        assert_collected(&last);
        assert_eq!(heap.stats().objects, 0);
    });
}

#[test]
fn a_million_objects_are_checked_and_saved() {
    on_small_stack(|heap| {
        let before = Checkpoint::take(&heap).unwrap();
        let _list = list(&heap, 1_000_000);
        assert_eq!(before.leaks().unwrap().causes()[0].dependants(), 999_999);
        let snapshot = HeapSnapshot::take(&heap).unwrap();
        assert_eq!(snapshot.objects(), 1_000_000);
        snapshot.write_heapsnapshot(std::io::sink()).unwrap();
    });
}

#[test]
fn a_long_ephemeron_chain_and_a_deep_delegate_are_reported_on() {
    type Table<'gc> = ConditionalWeakTable<'gc, u32, Gc<'gc, u32>>;
    on_small_stack(|heap| {
        let (_table, _delegate, last) = heap.mutate(|mc| {
            let (table, last) = (mc.alloc(Table::new()), mc.alloc(0));
            let first = (0..100_000).fold(last, |value, _| {
                let key = mc.alloc(0);
                table.add_or_update(mc, key, value);
                key
            });
            let idle = || Delegate::<()>::bound(mc, table, |_, _, _| {});
            let innermost = Delegate::bound(mc, first, |_, _, _| {});
            let all = (0..100_000).fold(innermost, |all, _| all.combine(mc, idle()));
            (mc.root(table), mc.root(mc.alloc(all)), mc.weak_root(last))
        });
        let path = retention_path(&last).unwrap().unwrap();
        assert_eq!((path.steps().len() + path.elided(), path.side_paths().len()), (100_002, 1));
    });
}
