//! Borrowing a shared heap's cells.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::channel;
use std::thread;

use ephemeron::sync::prelude::*;

use crate::FOREVER;

#[test]
fn a_borrow_that_conflicts_with_its_own_thread_panics_instead_of_hanging() {
    let (done, outcome) = channel();
    thread::spawn(move || {
        Heap::shared().mutate(|mc| {
            let cell = GcRefCell::new(0);
            let panics = |borrow: &dyn Fn()| catch_unwind(AssertUnwindSafe(borrow)).is_err();
            let reading = cell.borrow();
            let write_while_reading = panics(&|| drop(cell.borrow_mut(mc)));
            drop(reading);
            let writing = cell.borrow_mut(mc);
            let read_while_writing = panics(&|| drop(cell.borrow()));
            drop(writing);
            let write_after = panics(&|| drop(cell.borrow_mut(mc)));
            done.send([write_while_reading, read_while_writing, write_after]).unwrap();
        });
    });
    assert_eq!(outcome.recv_timeout(FOREVER), Ok([true, true, false]));
}

#[test]
fn a_borrow_waits_for_other_threads() {
    let heap = Heap::shared();
    let cell = heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(0))));
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                cell.with(|mc, cell| (0..20_000).for_each(|_| *cell.borrow_mut(mc) += 1));
            });
        }
    });
    assert_eq!(cell.with(|_, cell| *cell.borrow()), 80_000);
}
