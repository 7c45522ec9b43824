//! Table lookups against writers.

use ephemeron::sync::prelude::*;

use crate::{outcomes, spawn};

#[derive(Trace)]
struct Fixture<'gc> {
    table: ConditionalWeakTable<'gc, u32, u32>,
    keys: Vec<Gc<'gc, u32>>,
}

/// A table that maps each of its first `entries` keys to 1, and one key more.
fn fixture(heap: &Heap, entries: u32) -> Root<Fixture<'static>> {
    heap.mutate(|mc| {
        let keys = (0..=entries).map(|key| mc.alloc(key)).collect();
        let it = mc.alloc(Fixture { table: ConditionalWeakTable::new(), keys });
        it.keys[..entries as usize].iter().for_each(|&key| it.table.add(mc, key, 1).unwrap());
        mc.root(it)
    })
}

/// Catches: `get_or_insert_with` returning its own value after it lost the race.
#[test]
fn racing_first_inserts_agree_on_one_value() {
    let seen = outcomes(|heap| {
        let first = fixture(heap, 0);
        let insert = |fixture: &Root<Fixture<'static>>, value| {
            fixture.with(|mc, it| it.table.get_or_insert_with(mc, it.keys[0], || value))
        };
        let second = first.clone();
        let other = spawn(move || insert(&second, 2));
        let winner = insert(&first, 1);
        assert_eq!(winner, other.join().unwrap());
        assert_eq!(first.with(|mc, it| it.table.len(mc)), 1);
        winner
    });
    assert_eq!(seen, [1, 2]);
}

/// Catches: a resize storing the new buffer with `Relaxed`.
#[test]
fn a_lookup_racing_a_resize_finds_the_old_entries() {
    let seen = outcomes(|heap| {
        let reader = fixture(heap, 2);
        let writer = reader.clone();
        let writer = spawn(move || writer.with(|mc, it| it.table.add(mc, it.keys[2], 2).unwrap()));
        let new = reader.with(|mc, it| {
            assert_eq!(it.table.get(mc, it.keys[0]), Some(1));
            it.table.get(mc, it.keys[2])
        });
        writer.join().unwrap();
        new
    });
    assert_eq!(seen, [None, Some(2)]);
}

/// Ten entries make the table keep an index.
///
/// Catches: an append linking the new entry with `Relaxed`.
#[test]
fn a_lookup_racing_updates_never_misses() {
    let seen = outcomes(|heap| {
        let reader = fixture(heap, 10);
        let writer = reader.clone();
        let writer = spawn(move || {
            writer.with(|mc, it| [2, 3].map(|value| it.table.add_or_update(mc, it.keys[9], value)))
        });
        let value = reader.with(|mc, it| it.table.get(mc, it.keys[9]));
        assert_eq!(writer.join().unwrap(), [Some(1), Some(2)]);
        value
    });
    assert_eq!(seen, [1, 2, 3].map(Some));
}
