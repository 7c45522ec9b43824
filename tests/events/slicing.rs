//! Listener lists and tables under sliced and idle collection.

use std::cell::Cell;
use std::time::Duration;

use ephemeron::prelude::*;
use ephemeron::{Collection, Finalize, HeapBuilder, Pacing, close};
use ephemeron_gc::test_hooks;

use crate::support::*;

type Table<'gc> = ConditionalWeakTable<'gc, usize, usize>;

/// Collects until there is no garbage, and returns the collections of each generation that it took.
fn settle(heap: &Heap) -> [u64; 3] {
    let before = heap.stats().collections;
    loop {
        match heap.collect_idle(Duration::from_secs(1)) {
            Collection::Done => break,
            Collection::Resting(time) => std::thread::sleep(time),
            _ => {}
        }
    }
    [0, 1, 2].map(|generation| heap.stats().collections[generation] - before[generation])
}

#[test]
fn raising_makes_no_garbage_and_subscribing_no_old_garbage() {
    let heap = verified();
    let listeners = ['a', 'b'].map(|name| listener(&heap, name));
    raise(&heap);
    heap.collect();
    settle(&heap);
    for listener in &listeners {
        listener.with(|mc, listener| event(mc).add_weak(mc, listener, Listener::hear));
    }
    assert_eq!(settle(&heap)[2], 0);
    assert_eq!((raise(&heap), settle(&heap)), ("ab".into(), [0; 3]));
    listeners[0].with(|mc, listener| event(mc).remove_weak(mc, listener, Listener::hear));
    assert_eq!(settle(&heap)[2], 1);
    listeners[1].with(|mc, listener| close(mc, listener));
    assert_eq!(settle(&heap)[2], 1);
    assert_eq!((raise(&heap), settle(&heap)), (String::new(), [0; 3]));
}

#[test]
fn a_closed_owner_and_its_handlers_are_freed_though_the_event_is_never_touched() {
    let heap = verified();
    let kept = listener(&heap, 'a');
    let watches = kept.with(|mc, kept| {
        let [strong, captured] = ['b', 'c'].map(|name| mc.alloc(Listener(name)));
        event(mc).add_strong(mc, strong, Listener::hear);
        event(mc).add_while(mc, kept, Delegate::new(mc, captured, Listener::hear));
        [strong, captured].map(|it| mc.weak_root(it))
    });
    heap.collect();
    assert!(watches.iter().all(WeakRoot::is_alive));
    kept.with(|mc, kept| [kept, watches[0].get(mc).unwrap()].map(|it| close(mc, it)));
    heap.collect();
    assert!(!watches.iter().any(WeakRoot::is_alive));
}

#[test]
fn a_manager_lets_go_of_a_source_whose_last_listener_was_closed() {
    for is_counted_first in [false, true] {
        let heap = verified();
        let (source, owner) = (listener(&heap, 's'), listener(&heap, 'a'));
        let _manager: Root<WeakEventManager<Listener, ()>> = source.with(|mc, source| {
            let manager = WeakEventManager::new(mc, |_, _, _| log('+'), |_, _, _| log('-'));
            manager.on(source).add_weak(mc, owner.get(mc), Listener::hear);
            close(mc, owner.get(mc));
            assert!(!is_counted_first || manager.on(source).weak_count(mc) == 0);
            mc.root(mc.alloc(manager))
        });
        heap.collect();
        assert_eq!(logged(), "+-");
    }
}

#[test]
fn a_revived_owner_loses_its_old_subscriptions_and_keeps_its_new_ones() {
    #[derive(Trace)]
    struct Phoenix;
    impl<'gc> Finalize<'gc> for Phoenix {
        fn finalize(_: Gc<'gc, Self>, _: &Mutation<'gc>) {}
    }
    // It subscribes after each number of slices in turn, to a list that takes several to clear.
    for delay in 0..12 {
        let builder = HeapBuilder::new().pacing(Pacing::Manual).verify(true);
        let heap = test_hooks::with_sliced_finalizing(builder).build();
        let (short, long) = heap.mutate(|mc| {
            let (phoenix, bystander) = (mc.alloc_finalized(Phoenix), mc.singleton::<u8>());
            (0..600).for_each(|_| _ = event(mc).listen(mc, bystander, |_, _, ()| {}));
            event(mc).listen(mc, phoenix, |_, _, ()| log('o'));
            (mc.weak_root(phoenix), mc.weak_root_long(phoenix))
        });
        while short.is_alive() {
            heap.collect_slice(2, 1);
        }
        let phoenix = long.upgrade().unwrap();
        (0..delay).for_each(|_| _ = heap.collect_slice(2, 1));
        phoenix.with(|mc, phoenix| event(mc).listen(mc, phoenix, |_, _, ()| log('n')));
        assert_eq!(raise(&heap), "n");
        while heap.collect_slice(2, 1) != Collection::Done {
            assert_eq!(raise(&heap), "n");
        }
        assert_eq!(raise(&heap), "n");
    }
}

#[test]
fn a_table_is_compacted_in_short_slices_while_it_changes() {
    const KEYS: usize = 40_000;
    let heap = verified();
    let (table, keys): (Root<Table>, Vec<Root<usize>>) = heap.mutate(|mc| {
        let (table, keys) = (mc.alloc(Table::new()), (0..KEYS).map(|i| mc.alloc(i)));
        let keys = keys.inspect(|&key| table.add(mc, key, *key).unwrap());
        (mc.root(table), keys.filter(|key| **key % 10 == 0).map(|key| mc.root(key)).collect())
    });
    let mut expected = Vec::from_iter((0..KEYS).step_by(10).map(Some));
    let (before, mut slices) = (heap.stats(), 0);
    loop {
        let steps = heap.stats().collector_steps;
        let progress = heap.collect_slice(2, 200);
        let steps = heap.stats().collector_steps - steps;
        assert!(steps < 2000, "slice {slices} took {steps} steps, and says {progress:?}");
        if progress == Collection::Done {
            break;
        }
        slices += 1;
        let (replaced, removed) = (slices * 7 % keys.len(), slices * 13 % keys.len());
        table.with(|mc, table| {
            let old = table.add_or_update(mc, keys[replaced].get(mc), slices);
            assert_eq!(old, expected[replaced].replace(slices));
            assert_eq!(table.remove(mc, keys[removed].get(mc)), expected[removed].take());
        });
    }
    let after = heap.stats();
    assert!(after.entry_steps - before.entry_steps < 10 * KEYS as u64);
    assert!(after.total_memory < before.total_memory / 4, "{after:?}");
    table.with(|mc, table| {
        assert!(keys.iter().map(|key| table.get(mc, key.get(mc))).eq(expected.iter().copied()));
        assert_eq!(table.iter(mc).count(), expected.iter().flatten().count());
    });
}

#[test]
fn raising_to_dead_listeners_pays_for_finding_them() {
    let heap = Heap::new();
    let _model = heap.mutate(|mc| mc.root(mc.alloc_slice((0..50_000_u64).map(|i| mc.alloc(i)))));
    let source: Root<Event<Cell<usize>>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    heap.collect();
    let rows = source.with(|mc, source| {
        let rows = (0..500).map(|_| mc.alloc(0));
        let rows = rows.inspect(|&row| _ = source.listen(mc, row, |_, _, n| n.update(|n| n + 1)));
        Vec::from_iter(rows.map(|row| mc.root(row)))
    });
    (0..2).for_each(|_| _ = heap.collect_generation(1));
    drop(rows);
    let calls = Cell::new(0);
    (0..2000).for_each(|_| source.with(|mc, source| source.raise(mc, &calls)));
    assert!(calls.get() < 500 * 1000, "{} calls", calls.get());
}
