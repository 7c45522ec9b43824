//! Borrows of a shared cell.

use ephemeron::model::cell::Cell;
use ephemeron::sync::prelude::*;

use crate::{outcomes, spawn};

/// Catches: a second read giving way to a waiting writer.
#[test]
fn a_second_read_sees_what_the_first_does_whenever_a_writer_comes() {
    let seen = outcomes(|heap| {
        let cell = heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(1_u32))));
        let theirs = cell.clone();
        let writer = spawn(move || theirs.with(|mc, cell| *cell.borrow_mut(mc) = 2));
        let reads = cell.with(|_, cell| {
            let first = cell.borrow();
            (*first, *cell.borrow())
        });
        writer.join().unwrap();
        reads
    });
    assert_eq!(seen, [(1, 1), (2, 2)]);
}

/// Catches: a release not waking the sleepers.
#[test]
fn two_writers_and_a_reader_exclude_each_other_and_all_finish() {
    let seen = outcomes(|heap| {
        let cell = heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(Witness::default()))));
        let writers = [cell.clone(), cell.clone()].map(|cell| {
            spawn(move || {
                cell.with(|mc, cell| {
                    let witness = cell.borrow_mut(mc);
                    witness.0.set(witness.0.get() + 1);
                });
            })
        });
        let read = cell.with(|_, cell| cell.borrow().0.get());
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        assert_eq!(cell.with(|_, cell| cell.borrow().0.get()), 2);
        read
    });
    assert_eq!(seen, [0, 1, 2]);
}

/// Memory that loom watches, so that a model fails unless each write is ordered with each read.
#[derive(Default, Trace)]
pub struct Witness(pub Cell<u32>);

// SAFETY: loom's threads take turns on one real thread.
unsafe impl Sync for Witness {}
