//! Borrowing a shared heap's cells.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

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

#[test]
fn a_second_read_on_one_thread_succeeds_while_a_writer_waits() {
    let heap = Heap::shared();
    let cell = heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(1))));
    thread::scope(|threads| {
        cell.with(|_, value| {
            let (reading, (start, started)) = (value.borrow(), channel());
            let cell = &cell;
            threads.spawn(move || {
                cell.with(|mc, value| start.send(()).map(|()| *value.borrow_mut(mc) = 2))
            });
            started.recv().unwrap();
            // Nothing shows when the writer has begun to wait, so it gets many chances.
            for _ in 0..50 {
                thread::sleep(Duration::from_millis(1));
                assert_eq!((*value.borrow(), *value.try_borrow().unwrap()), (*reading, 1));
            }
        });
    });
    assert_eq!(cell.with(|_, value| *value.borrow()), 2);
}

#[test]
fn a_conflicting_borrow_in_a_thread_locals_destructor_panics_as_anywhere_else() {
    struct Farewell(Root<GcRefCell<'static, u32>>, Sender<String>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            let twice = || self.0.with(|mc, it| drop((it.borrow_mut(mc), it.borrow_mut(mc))));
            let panic = catch_unwind(AssertUnwindSafe(twice)).unwrap_err();
            self.1.send(*panic.downcast().unwrap()).unwrap();
        }
    }
    thread_local!(static FAREWELL: Cell<Option<Farewell>> = const { Cell::new(None) });

    let heap = Heap::shared();
    // The order of destruction depends on the order of first use, and on the platform.
    for borrows_first in [true, false] {
        let (cell, (report, reported)) =
            (heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(0)))), channel());
        thread::spawn(move || {
            if borrows_first {
                cell.with(|_, cell| *cell.borrow());
            }
            FAREWELL.set(Some(Farewell(cell.clone(), report)));
            cell.with(|_, cell| *cell.borrow());
        });
        assert!(reported.recv_timeout(FOREVER).unwrap().contains("already borrowed"));
    }
}

#[test]
fn a_forgotten_borrow_is_not_taken_for_one_of_a_later_cell_at_the_same_address() {
    let heap = Heap::shared();
    let (_neighbour, address) = heap.mutate(|mc| {
        let forgotten = mc.alloc(GcRefCell::new(0_u32));
        std::mem::forget(forgotten.borrow());
        (mc.root(mc.alloc(GcRefCell::new(0_u32))), Gc::as_ptr(forgotten).addr())
    });
    heap.collect();
    let cell = heap.mutate(|mc| {
        let mut cells = (0..1000).map(|_| mc.alloc(GcRefCell::new(0_u32)));
        mc.root(cells.find(|&cell| Gc::as_ptr(cell).addr() == address).unwrap())
    });
    let (is_held, wait_until_held) = channel();
    thread::scope(|threads| {
        threads.spawn(|| {
            cell.with(|mc, cell| {
                let mut value = cell.borrow_mut(mc);
                is_held.send(()).unwrap();
                thread::sleep(Duration::from_millis(100));
                *value = 1;
            });
        });
        wait_until_held.recv().unwrap();
        assert_eq!(cell.with(|_, cell| *cell.borrow()), 1);
    });
}
