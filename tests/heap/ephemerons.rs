//! Tables: what their entries keep alive, and what that costs.

use ephemeron::prelude::*;

use crate::support::*;

type Table<'gc> = ConditionalWeakTable<'gc, u64, Gc<'gc, u64>>;

/// A table of `count` entries, and a root for their keys.
pub fn filled(heap: &Heap, count: u64) -> (Root<Table<'static>>, Root<[Gc<'static, u64>]>) {
    heap.mutate(|mc| {
        let (table, keys) =
            (mc.alloc(Table::new()), mc.alloc_slice((0..count).map(|n| mc.alloc(n))));
        keys.iter().for_each(|&key| table.add(mc, key, mc.alloc(*key)).unwrap());
        (mc.root(table), mc.root(keys))
    })
}

#[test]
fn a_minor_collection_does_not_visit_old_entries() {
    let minor_steps = |old| {
        let heap = manual();
        let (table, _keys) = filled(&heap, old);
        age(&heap);
        table.with(|mc, table| {
            (0..10).for_each(|n| table.add(mc, mc.alloc(n), mc.alloc(n)).unwrap())
        });
        let steps = steps(&heap, || _ = heap.collect_generation(0));
        assert_eq!(table.with(|mc, table| table.len(mc)) as u64, old);
        steps
    };
    let (few, many) = (minor_steps(100), minor_steps(1_000_000));
    assert!(many <= 2 * few, "{many} steps against {few}");
}

#[test]
fn a_value_that_points_at_its_table_is_freed_with_it() {
    #[derive(Trace)]
    struct Value<'gc>(Gc<'gc, ConditionalWeakTable<'gc, u8, Gc<'gc, Value<'gc>>>>, Token);

    let (heap, ledger) = (verified(), Ledger::default());
    let (table, _key) = heap.mutate(|mc| {
        let (table, key) = (mc.alloc(ConditionalWeakTable::new()), mc.alloc(0));
        table.add(mc, key, mc.alloc(Value(table, ledger.token()))).unwrap();
        (mc.root(table), mc.root(key))
    });
    heap.collect();
    assert_eq!(ledger.live(), 1);
    drop(table);
    heap.collect();
    assert_eq!((ledger.live(), heap.stats().objects), (0, 1));
}

#[test]
fn a_shuffled_chain_across_two_tables_takes_linear_work() {
    const LENGTH: usize = 100_000;
    let heap = manual();
    let (tables, head) = heap.mutate(|mc| {
        let tables = mc.alloc([Table::new(), Table::new()]);
        let keys = Vec::from_iter((0..=LENGTH as u64).map(|n| mc.alloc(n)));
        let (mut order, mut random) = (Vec::from_iter(0..LENGTH), fastrand::Rng::with_seed(1));
        random.shuffle(&mut order);
        for link in order {
            tables[random.usize(..2)].add(mc, keys[link], keys[link + 1]).unwrap();
        }
        (mc.root(tables), mc.root(keys[0]))
    });
    let entries = || tables.with(|mc, tables| tables[0].len(mc) + tables[1].len(mc));
    assert!(steps(&heap, || _ = heap.collect()) < 10 * LENGTH as u64);
    assert_eq!(entries(), LENGTH);
    drop(head);
    assert!(steps(&heap, || _ = heap.collect()) < 10 * LENGTH as u64);
    assert_eq!(entries(), 0);
}

#[test]
fn one_minor_collection_frees_a_young_key_and_a_value_that_points_back() {
    let (heap, ledger) = (verified(), Ledger::default());
    let table = heap.mutate(|mc| mc.root(mc.alloc(ConditionalWeakTable::<Node, Gc<Node>>::new())));
    age(&heap);
    table.with(|mc, table| {
        let key = node(mc, &ledger, None);
        table.add(mc, key, node(mc, &ledger, Some(key))).unwrap();
    });
    heap.collect_generation(0);
    assert_eq!(ledger.live(), 0);
}

#[test]
fn a_new_object_at_a_dead_keys_address_has_no_entry() {
    let heap = manual();
    let (table, _keys) = filled(&heap, 100);
    let address = table.with(|mc, table| {
        let key = mc.alloc(0);
        table.add(mc, key, key).unwrap();
        Gc::as_ptr(key)
    });
    heap.collect();
    table.with(|mc, table| {
        let heir = (0..100_000).map(|n| mc.alloc(n)).find(|&new| Gc::as_ptr(new) == address);
        assert_eq!(table.get(mc, heir.expect("the cell is reused")), None);
    });
}

#[test]
fn iterating_in_mid_collection_yields_only_entries_that_stay_valid() {
    at_every_point_of_a_collection(|advance| {
        let heap = verified();
        let (table, _) = filled(&heap, 5);
        advance(&heap);
        let seen = table.with(|mc, table| Vec::from_iter(table.iter(mc).map(|(k, _)| mc.root(k))));
        finish_in_slices(&heap, 1);
        table.with(|mc, table| {
            assert_eq!(table.len(mc), seen.len());
            seen.iter().for_each(|key| assert_eq!(table.get(mc, key.get(mc)), Some(key.get(mc))));
        });
    });
}

#[test]
fn a_table_shrinks_as_its_keys_die() {
    let heap = manual();
    let (table, keys) = filled(&heap, 100_000);
    let kept = keys.with(|mc, keys| mc.root(keys[777]));
    assert!(heap.stats().total_memory > 4 << 20);
    drop(keys);
    heap.collect();
    assert!(heap.stats().total_memory < 4096, "{:?}", heap.stats());
    assert_eq!(table.with(|mc, table| *table.get(mc, kept.get(mc)).unwrap()), 777);
}

#[test]
fn a_table_shrinks_as_entries_are_removed_in_linear_work() {
    let heap = manual();
    let (table, keys) = filled(&heap, 100_000);
    table.with(|mc, table| {
        keys.get(mc)[1..].iter().for_each(|&key| assert_eq!(table.remove(mc, key), Some(key)));
    });
    let _kept = keys.with(|mc, keys| mc.root(keys[0]));
    drop(keys);
    heap.collect();
    assert!(heap.stats().total_memory < 4096 && heap.stats().entry_steps < 3_000_000);
}

#[test]
fn a_replaced_or_cleared_value_is_freed() {
    let (heap, ledger) = (verified(), Ledger::default());
    let key = heap.mutate(|mc| mc.root(mc.alloc(0_u8)));
    let table = heap.mutate(|mc| mc.root(mc.alloc(ConditionalWeakTable::<u8, Gc<Node>>::new())));
    for _ in 0..20 {
        table.with(|mc, table| _ = table.add_or_update(mc, key.get(mc), node(mc, &ledger, None)));
        heap.collect();
        assert_eq!(ledger.live(), 1);
    }
    table.with(|mc, table| table.clear(mc));
    heap.collect();
    assert_eq!(ledger.live(), 0);
}

#[test]
fn a_factory_that_fills_its_own_entry_does_not_overwrite_it() {
    manual().mutate(|mc| {
        let (table, key) = (ConditionalWeakTable::<u8, u8>::new(), mc.alloc(0));
        let make = || table.get_or_insert_with(mc, key, || 1) + 1;
        assert_eq!((table.get_or_insert_with(mc, key, make), table.len(mc)), (1, 1));
    });
}

/// The array's code reads entries by their layout alone.
#[test]
fn keys_and_values_of_any_layout_survive_growth_removal_and_compaction() {
    #[derive(Clone, Copy, Debug, PartialEq, Trace)]
    #[repr(align(128))]
    struct Aligned(u64);

    macro_rules! check {
        ($Key:ty, $key:expr, $Value:ty, $value:expr) => {
            let (heap, key, value) = (manual(), $key, $value);
            let (table, mut keys): (Root<ConditionalWeakTable<$Key, $Value>>, Vec<_>) = heap
                .mutate(|mc| {
                    let table = mc.alloc(ConditionalWeakTable::new());
                    let keys = Vec::from_iter((0..2000).map(|n| (n, key(mc, n))));
                    keys.iter().for_each(|&(n, key)| table.add(mc, key, value(n)).unwrap());
                    (mc.root(table), keys.into_iter().map(|(n, key)| (n, mc.root(key))).collect())
                });
            for step in [3, 30, 600] {
                keys.retain(|(n, _)| n % step == 0);
                heap.collect();
                table.with(|mc, table| {
                    let kept = keys.iter().map(|(n, key)| (key.get(mc), value(*n)));
                    assert!(table.iter(mc).eq(kept.clone()));
                    assert!(kept.into_iter().all(|(key, value)| table.get(mc, key) == Some(value)));
                });
            }
        };
    }
    fn text<'gc>(mc: &Mutation<'gc>, n: u64) -> Gc<'gc, str> {
        mc.alloc_str(&n.to_string())
    }
    fn number<'gc>(mc: &Mutation<'gc>, n: u64) -> Gc<'gc, u64> {
        mc.alloc(n)
    }
    check!(str, text, Aligned, Aligned);
    check!(str, text, (), |_| ());
    check!(u64, number, u8, |n| n as u8);
    check!(u64, number, [u128; 3], |n| [u128::from(n); 3]);
}
