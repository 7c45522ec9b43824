//! A shared heap's memory and limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use ephemeron::HeapBuilder;
use ephemeron::sync::prelude::*;

use crate::{Count, until};

const MIB: isize = 1 << 20;

thread_local! {
    /// By thread, so that other tests do not disturb it.
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: It passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get().wrapping_add_unsigned(layout.size()));
        // SAFETY: Passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: Passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn fill_a_table(mc: &Mutation<'_>, entries: u64) {
    let table = mc.alloc(ConditionalWeakTable::new());
    (0..entries).for_each(|n| _ = table.try_add(mc, mc.alloc(n), [n; 4]));
}

#[test]
fn collecting_and_dropping_the_heap_each_free_the_buffers_that_a_table_outgrew() {
    let (start, heap) = (BYTES.get(), Heap::shared());
    heap.mutate(|mc| fill_a_table(mc, 100_000));
    heap.collect();
    assert!(BYTES.get() - start < MIB, "{} bytes after a collection", BYTES.get() - start);
    heap.mutate(|mc| fill_a_table(mc, 100_000));
    drop(heap);
    assert!(BYTES.get() - start < MIB / 16, "{} bytes after the heap", BYTES.get() - start);
}

#[test]
fn the_limit_bounds_outgrown_buffers() {
    let (start, heap) = (BYTES.get(), HeapBuilder::new().limit(4 << 20).build_shared());
    for _ in 0..150 {
        heap.mutate(|mc| (0..50).for_each(|_| fill_a_table(mc, 40)));
        assert!(BYTES.get() - start < 6 * MIB, "{} bytes", BYTES.get() - start);
    }
}

#[test]
fn near_the_limit_a_new_scope_waits_for_the_pause_and_so_finds_room() {
    let heap = HeapBuilder::new().limit(4 << 20).build_shared();
    let (is_done, slow_scopes) = (AtomicBool::new(false), Count::default());
    let make_garbage = || heap.mutate(|mc| (0..32).all(|_| mc.try_alloc([0_u64; 127]).is_ok()));
    let failures = thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(SeqCst) {
                heap.mutate(|_| thread::sleep(Duration::from_millis(5)));
                slow_scopes.bump();
            }
        });
        until(|| slow_scopes.get() > 0);
        let failures = (0..1000).filter(|_| !make_garbage()).count();
        is_done.store(true, SeqCst);
        failures
    });
    assert_eq!(failures, 0);
}
