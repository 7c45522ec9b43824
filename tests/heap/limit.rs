//! A heap with a limit.

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, Pacing};

use crate::support::*;

const LIMIT: usize = 1 << 20;

fn limited(pacing: Pacing) -> Heap {
    HeapBuilder::new().pacing(pacing).limit(LIMIT).build()
}

#[test]
fn a_full_heap_refuses_and_recovers_when_the_scope_ends() {
    let heap = limited(Pacing::Manual);
    for _ in 0..3 {
        heap.mutate(|mc| {
            let made = (0..LIMIT).take_while(|_| mc.try_alloc([0_u64; 3]).is_ok()).count();
            assert!((LIMIT / 40..=LIMIT / 24).contains(&made), "{made} objects");
            let error = mc.try_alloc([0_u64; 3]).unwrap_err();
            assert!(error.to_string().contains("limit of 1048576") && error.requested() == 24);
        });
        assert_eq!(heap.stats().objects, 0);
    }
}

#[test]
fn infallible_allocation_panics_and_loses_nothing() {
    let (heap, ledger) = (limited(Pacing::Automatic), Ledger::default());
    let _kept = heap.mutate(|mc| mc.root(chain(mc, &ledger, 10)));
    assert!(panic_message(|| heap.mutate(|mc| _ = chain(mc, &ledger, LIMIT))).contains("no room"));
    heap.collect();
    assert_eq!(ledger.live(), 10);
    heap.mutate(|mc| _ = chain(mc, &ledger, 1000));
}

#[test]
fn a_retry_after_a_caught_panic_finds_room() {
    let (heap, ledger) = (limited(Pacing::Automatic), Ledger::default());
    panic_message(|| heap.mutate(|mc| _ = chain(mc, &ledger, LIMIT)));
    assert!(heap.mutate(|mc| mc.try_alloc([0_u8; 1000]).is_ok()));
}

#[test]
fn an_oversized_slice_is_refused_before_it_is_built() {
    for heap in [limited(Pacing::Manual), manual()] {
        let items = (0..usize::MAX).map(|_| -> u64 { unreachable!() });
        assert!(heap.mutate(|mc| mc.try_alloc_slice(items).is_err()));
    }
}

#[test]
fn garbage_alone_never_fills_an_automatic_heap() {
    let heap = limited(Pacing::Automatic);
    let mut window = std::collections::VecDeque::new();
    for _ in 0..3000 {
        window.push_back(
            heap.mutate(|mc| mc.root(mc.alloc_slice((0..100).map(|n| mc.alloc([n; 8]))))),
        );
        if window.len() > 80 {
            window.pop_front();
        }
    }
    assert!(heap.stats().allocated_objects * 32 > 5 * LIMIT as u64);
}

#[test]
fn a_table_or_event_that_cannot_grow_keeps_what_it_has() {
    let heap = limited(Pacing::Manual);
    heap.mutate(|mc| {
        let (table, mut keys) = (ConditionalWeakTable::<usize, usize>::new(), Vec::new());
        let fill = || {
            for number in 0..LIMIT {
                let key = mc.alloc(number);
                table.add(mc, key, number).unwrap();
                keys.push(key);
            }
        };
        assert!(panic_message(fill).contains("no room"));
        assert_eq!(table.len(mc), keys.len());
        assert!(keys.iter().all(|&key| table.remove(mc, key) == Some(*key)));
    });
    heap.mutate(|mc| {
        let (event, owner, mut added) = (Event::<()>::new(), mc.alloc(0), 0);
        let fill = || {
            for _ in 0..LIMIT {
                event.listen(mc, owner, |_, _, _| {});
                added += 1;
            }
        };
        assert!(panic_message(fill).contains("no room"));
        assert!(added > 1000);
        // Letting go needs no room.
        disconnect(mc, owner);
    });
}

#[test]
fn storage_that_a_table_outgrows_counts_until_the_scope_ends() {
    let heap = limited(Pacing::Manual);
    let churn = |updates: u32| {
        heap.mutate(|mc| {
            // Updates of one key would reuse its entry.
            let (table, keys) = (ConditionalWeakTable::new(), [mc.alloc(0), mc.alloc(1)]);
            (0..updates).for_each(|n| _ = table.add_or_update(mc, keys[n as usize % 2], n));
        });
    };
    assert!(std::panic::catch_unwind(|| churn(200_000)).is_err());
    churn(1000);
    assert!(heap.stats().total_memory < 4096, "{:?}", heap.stats());
}
