//! Ending subscriptions by hand.

use std::cell::Cell;
use std::rc::Rc;

use ephemeron::prelude::*;
use support::counting;

use crate::app::*;
use crate::measure::{Report, timed};

const EVENTS: usize = 10;

pub fn first_close(report: &Report, scale: usize) {
    end_two_views(report, scale, |mc, view| ephemeron::close(mc, view));
}

pub fn first_disconnect(report: &Report, scale: usize) {
    // The release, which is built as a baseline, returns a count.
    #[allow(clippy::let_unit_value, reason = "the release, which is a baseline, returns a count")]
    end_two_views(report, scale, |mc, view| _ = disconnect(mc, view));
}

/// Ending the first view, and the second, where 100,000† views each listen to 10 events. Each time
/// is of a whole scope. Memory is from the counting allocator, after a full collection.
fn end_two_views(
    report: &Report,
    scale: usize,
    end: for<'gc> fn(&Mutation<'gc>, Gc<'gc, Cell<usize>>),
) {
    counting::start();
    let (n, heap) = (MILLION / EVENTS * scale, Heap::new());
    let (events, views): (Root<[Event<()>]>, _) = heap.mutate(|mc| {
        let events = mc.alloc_slice((0..EVENTS).map(|_| Event::new()));
        let views = mc.alloc_slice((0..n).map(|_| mc.alloc(Cell::new(0))));
        for &view in views.iter() {
            for event in events.iter() {
                event.listen(mc, view, |view, _, _| view.set(view.get() + 1));
            }
        }
        (mc.root(events), mc.root(views))
    });
    grow_old(&heap);
    report.megabytes("before", counting::now());
    for (i, figure) in ["first", "second"].into_iter().enumerate() {
        let ((), ms) = timed(|| views.with(|mc, views| end(mc, views[i])));
        report.figure(figure, ms, "ms");
    }
    heap.collect();
    report.megabytes("after", counting::now());
    events.with(|mc, events| events.iter().for_each(|event| event.raise(mc, &())));
    let heard = |i| if i < 2 { 0 } else { EVENTS };
    assert!(views.with(|_, views| views.iter().map(|view| view.get()).eq((0..n).map(heard))));
}

/// A C#-style event that is a multicast `Delegate`. Its 5,000† entries are removed in random order,
/// one to a scope.
pub fn delegate_remove(report: &Report, scale: usize) {
    fn add(target: &Value, _: &Mutation<'_>, sum: &Cell<usize>) {
        sum.set(sum.get() + target.number);
    }
    type Handler<'gc> = Delegate<'gc, Cell<usize>>;
    let (n, heap, mut below) = (5_000 * scale, Heap::new(), random());
    let mut order = Vec::from_iter(0..n);
    (1..n).for_each(|i| order.swap(i, below(i + 1)));

    let (handlers, event): (Root<[Handler]>, Root<GcCell<Option<Handler>>>) = heap.mutate(|mc| {
        let handlers = mc.alloc_slice((0..n).map(|i| Delegate::new(mc, mc.alloc(value(i)), add)));
        let all = handlers.iter().copied().reduce(|all, next| all.combine(mc, next));
        (mc.root(handlers), mc.root(mc.alloc(GcCell::new(all))))
    });
    let remove = |&i: &usize| {
        event.with(|mc, event| event.set(mc, event.get().unwrap().remove(mc, handlers.get(mc)[i])));
    };
    let ((early, late), sum) = (order.split_at(n / 2), Cell::new(0));
    let ((), early_ms) = timed(|| early.iter().for_each(remove));
    event.with(|mc, event| event.get().unwrap().invoke(mc, &sum));
    let ((), late_ms) = timed(|| late.iter().for_each(remove));
    assert!(sum.get() == late.iter().sum() && event.with(|_, event| event.get().is_none()));
    report.figure("per_removal", (early_ms + late_ms) * 1e3 / n as f64, "us");
    report.figure("total", early_ms + late_ms, "ms");

    let targets = Vec::from_iter((0..n).map(|i| Rc::new(value(i))));
    let mut event = targets.clone();
    let ((), ms) = timed(|| {
        for &i in &order {
            event.remove(event.iter().rposition(|entry| Rc::ptr_eq(entry, &targets[i])).unwrap());
        }
    });
    assert!(event.is_empty());
    report.figure("rc_per_removal", ms * 1e3 / n as f64, "us");
}
