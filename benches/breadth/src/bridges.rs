//! Calls into the heap from code outside it. For each call.

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;

use ephemeron::bridge::Callback;
use ephemeron::prelude::*;

use crate::Workloads;
use crate::measure::{Run, steady, sum_to};

pub const ALL: Workloads = &[("callback", callback)];

/// A toolkit calls each of its 100 callbacks, which hold their owner weakly.
fn callback(run: &Run) {
    let count = 100 * run.scale;
    run.figure("ephemeron", || {
        let heap = Heap::new();
        let (total, callbacks) = heap.mutate(|mc| {
            let total = mc.alloc(Cell::new(0));
            let add =
                || Delegate::bound(mc, total, |total, _, more: &u64| total.set(total.get() + more));
            (mc.root(total), Vec::from_iter((0..count).map(|_| Callback::weak(mc, total, add()))))
        });
        let (time, steps) =
            steady(count, |step| black_box(&callbacks).iter().for_each(|one| _ = one.call(&step)));
        assert_eq!(total.with(|_, total| total.get()), sum_to(steps) * count as u64);
        time
    });
    run.figure("rc", || {
        let total = Rc::new(Cell::new(0));
        let callbacks = Vec::from_iter((0..count).map(|_| -> Box<dyn Fn(&u64)> {
            let total = Rc::downgrade(&total);
            Box::new(move |more| _ = total.upgrade().inspect(|total| total.set(total.get() + more)))
        }));
        let (time, steps) =
            steady(count, |step| black_box(&callbacks).iter().for_each(|one| one(&step)));
        assert_eq!(total.get(), sum_to(steps) * count as u64);
        time
    });
}
