//! Frames that write to a large old heap, with default pacing. Each figure is of whole frames.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use ephemeron::{GcMap, GcVec, ListChange, ObservableList, prelude::*};

use crate::app::*;
use crate::measure::{Frames, Report};

const FRAMES: usize = 100;
const EDITS: usize = 5;
const GARBAGE: usize = 10_000;

/// A document that keeps its 1M† rows in one `Vec`. Each of 100 frames replaces 5 of them and
/// allocates 10,000 objects that die young.
pub fn big_vec(report: &Report, scale: usize) {
    let (n, heap, mut below) = (MILLION * scale, Heap::new(), random());
    let rows: Root<GcRefCell<Vec<Gc<Value>>>> = heap.mutate(|mc| {
        mc.root(mc.alloc(GcRefCell::new(Vec::from_iter((0..n).map(|i| mc.alloc(value(i)))))))
    });
    grow_old(&heap);
    let frames = Frames::of(FRAMES, |frame| {
        rows.with(|mc, rows| {
            (0..EDITS).for_each(|_| rows.borrow_mut(mc)[below(n)] = mc.alloc(value(frame)));
            churn(mc, GARBAGE);
        });
    });
    let sum: usize = rows.with(|_, rows| rows.borrow().iter().map(|row| row.number).sum());
    assert_eq!(live_objects(&heap), 1 + n);
    report.frames("", frames);
    drop(heap);
    rc_vec(report, n, sum);
}

/// [`big_vec`], with a `GcVec`.
pub fn big_gc_vec(report: &Report, scale: usize) {
    let (n, heap, mut below) = (MILLION * scale, Heap::new(), random());
    let rows: Root<GcVec<Gc<Value>>> =
        heap.mutate(|mc| mc.root(mc.alloc(GcVec::from_iter((0..n).map(|i| mc.alloc(value(i)))))));
    grow_old(&heap);
    let frames = Frames::of(FRAMES, |frame| {
        rows.with(|mc, rows| {
            (0..EDITS).for_each(|_| _ = rows.replace(mc, below(n), mc.alloc(value(frame))));
            churn(mc, GARBAGE);
        });
    });
    let sum: usize = rows.with(|_, rows| rows.iter().map(|row| row.number).sum());
    assert_eq!(live_objects(&heap), 1 + n);
    report.frames("", frames);
    drop(heap);
    rc_vec(report, n, sum);
}

fn rc_vec(report: &Report, n: usize, sum: usize) {
    let (mut rows, mut below) = (Vec::from_iter((0..n).map(|i| Rc::new(value(i)))), random());
    let frames = Frames::of(FRAMES, |frame| {
        (0..EDITS).for_each(|_| rows[below(n)] = Rc::new(value(frame)));
        rc_churn(GARBAGE);
    });
    assert_eq!(sum, rows.iter().map(|row| row.number).sum());
    report.frames("rc_", frames);
}

/// A store that keeps its 1M† records in one `HashMap`, with the frames of [`big_vec`].
pub fn big_map(report: &Report, scale: usize) {
    let (n, heap, mut below) = (MILLION * scale, Heap::new(), random());
    let records: Root<GcRefCell<HashMap<usize, Gc<Value>>>> = heap.mutate(|mc| {
        let records: HashMap<_, _> = (0..n).map(|i| (i, mc.alloc(value(i)))).collect();
        mc.root(mc.alloc(GcRefCell::new(records)))
    });
    grow_old(&heap);
    let frames = Frames::of(FRAMES, |frame| {
        records.with(|mc, records| {
            for _ in 0..EDITS {
                records.borrow_mut(mc).insert(below(n), mc.alloc(value(frame)));
            }
            churn(mc, GARBAGE);
        });
    });
    let sum: usize = records.with(|_, all| all.borrow().values().map(|record| record.number).sum());
    assert_eq!(live_objects(&heap), 1 + n);
    report.frames("", frames);
    drop(heap);
    rc_map(report, n, sum);
}

/// [`big_map`], with a `GcMap`.
pub fn big_gc_map(report: &Report, scale: usize) {
    let (n, heap, mut below) = (MILLION * scale, Heap::new(), random());
    let records: Root<GcMap<usize, Gc<Value>>> = heap
        .mutate(|mc| mc.root(mc.alloc(GcMap::from_iter((0..n).map(|i| (i, mc.alloc(value(i))))))));
    grow_old(&heap);
    let frames = Frames::of(FRAMES, |frame| {
        records.with(|mc, records| {
            (0..EDITS).for_each(|_| _ = records.insert(mc, below(n), mc.alloc(value(frame))));
            churn(mc, GARBAGE);
        });
    });
    let sum: usize = records.with(|_, all| all.values().map(|record| record.number).sum());
    assert_eq!(live_objects(&heap), 1 + n);
    report.frames("", frames);
    drop(heap);
    rc_map(report, n, sum);
}

fn rc_map(report: &Report, n: usize, sum: usize) {
    let mut records: HashMap<_, _> = (0..n).map(|i| (i, Rc::new(value(i)))).collect();
    let mut below = random();
    let frames = Frames::of(FRAMES, |frame| {
        (0..EDITS).for_each(|_| _ = records.insert(below(n), Rc::new(value(frame))));
        rc_churn(GARBAGE);
    });
    assert_eq!(sum, records.values().map(|record| record.number).sum());
    report.frames("rc_", frames);
    // Freeing them in the map's order would take longer than the rest.
    std::mem::forget(records);
}

/// Loading a table: 1M† rows are pushed onto an `ObservableList` that one view listens to, 1,000
/// to a scope.
pub fn observable_load(report: &Report, scale: usize) {
    const BATCH: usize = 1_000;
    let (n, heap) = (MILLION * scale, Heap::new());
    let batch = |frame: usize| frame * BATCH..(frame + 1) * BATCH;

    let (list, view): (Root<ObservableList<Gc<Value>>>, _) = heap.mutate(|mc| {
        let (list, view) = (mc.alloc(ObservableList::<Gc<Value>>::new()), mc.alloc(Cell::new(0)));
        list.changed().listen(mc, view, |view, _, change| {
            if let ListChange::Added { item, .. } = change {
                view.set(view.get() + item.number);
            }
        });
        (mc.root(list), mc.root(view))
    });
    let frames = Frames::of(n / BATCH, |frame| {
        list.with(|mc, list| batch(frame).for_each(|i| list.push(mc, mc.alloc(value(i)))));
    });
    assert!(list.with(|_, list| list.borrow().iter().map(|row| row.number).eq(0..n)));
    assert_eq!(view.with(|_, view| view.get()), sum_below(n));
    report.frames("", frames);
    drop(heap);

    let (list, view) = (RefCell::new(Vec::new()), Rc::new(Cell::new(0)));
    let mut listeners = vec![Rc::downgrade(&view)];
    let frames = Frames::of(n / BATCH, |frame| {
        for row in batch(frame).map(|i| Rc::new(value(i))) {
            list.borrow_mut().push(row.clone());
            let tell = |view: Rc<Cell<usize>>| view.set(view.get() + row.number);
            listeners.retain(|view| Weak::upgrade(view).map(tell).is_some());
        }
    });
    assert_eq!((list.borrow().len(), view.get()), (n, sum_below(n)));
    report.frames("rc_", frames);
}
