//! Memory goes back to a system whose pages are larger than blocks.
//!
//! This program answers `sysconf` itself, so that its heaps see pages of 64 KiB.

#![cfg(all(not(loom), target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code, reason = "it calls C")]

use std::collections::BTreeSet;

use ephemeron::prelude::*;
use ephemeron::{GcVec, HeapBuilder, Pacing};

const BLOCK: usize = 16 << 10;
const PAGE: usize = 64 << 10;

thread_local!(static HAS_LARGE_PAGES: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

// SAFETY: glibc exports its own `sysconf` under this name too.
unsafe extern "C" {
    safe fn __sysconf(name: libc::c_int) -> libc::c_long;
}

// SAFETY: it has the signature of the function that it replaces.
#[unsafe(no_mangle)]
extern "C" fn sysconf(name: libc::c_int) -> libc::c_long {
    if name == libc::_SC_PAGESIZE && HAS_LARGE_PAGES.get() { PAGE as _ } else { __sysconf(name) }
}

fn is_resident(address: usize) -> bool {
    let mut flag = 0;
    // SAFETY: it writes one byte for one page, and fails if that page is not mapped.
    unsafe { libc::mincore(address as _, 1, &mut flag) == 0 && flag & 1 == 1 }
}

#[test]
fn a_page_goes_back_when_its_last_block_empties_and_counts_as_reserved_until_then() {
    type Row<'gc> = Gc<'gc, [u64; 30]>;
    HAS_LARGE_PAGES.set(true);
    let heap = HeapBuilder::new().pacing(Pacing::Manual).build();
    let rows: Root<GcVec<Row>> = heap.mutate(|mc| {
        mc.root(mc.alloc(GcVec::from_iter((0..20_000).map(|_| mc.alloc([1_u64; 30])))))
    });
    let address = |row: Row| Gc::as_ptr(row).addr();
    let pages =
        || rows.with(|_, rows| BTreeSet::from_iter(rows.iter().map(|it| address(it) / PAGE)));
    let keep_every = |blocks: usize| {
        rows.with(|mc, rows| rows.retain(mc, |&row| (address(row) / BLOCK).is_multiple_of(blocks)));
        heap.collect();
    };

    let used = pages();
    keep_every(2);
    assert!(heap.stats().reserved_memory >= used.len() * PAGE);
    keep_every(16);
    let live = pages();
    let resident = used.difference(&live).filter(|&page| is_resident(page * PAGE + BLOCK));
    // One page has the list itself.
    assert!(resident.count() <= 1);
    assert!(heap.stats().reserved_memory <= (live.len() + 1) * PAGE);
}
