//! Marking beside a thread that keeps changing the graph.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ephemeron::HeapBuilder;
use ephemeron::sync::prelude::*;

use crate::app::{MILLION, random, sum_below};
use crate::measure::Report;

#[derive(Trace)]
struct Node<'gc> {
    child: GcCell<'gc, Option<Gc<'gc, Node<'gc>>>>,
    number: usize,
}

fn leaf<'gc>(mc: &Mutation<'gc>, number: usize) -> Option<Gc<'gc, Node<'gc>>> {
    Some(mc.alloc(Node { child: GcCell::new(None), number }))
}

/// Changes two parents, and leaves each child's number with exactly one.
type Step = for<'gc> fn(&Mutation<'gc>, &Node<'gc>, &Node<'gc>);

/// Two parents swap their children, and one object dies young.
pub fn rewire(report: &Report, scale: usize) {
    compare(report, scale, |mc, a, b| {
        a.child.set(mc, b.child.replace(mc, a.child.get()));
        black_box(mc.alloc([0_u64; 8]));
    });
}

/// A parent gets a new child, so an old one dies, and nine objects die young.
pub fn replace(report: &Report, scale: usize) {
    compare(report, scale, |mc, parent, _| {
        parent.child.set(mc, leaf(mc, parent.child.get().unwrap().number));
        (0..9).for_each(|_| _ = black_box(mc.alloc([0_u64; 8])));
    });
}

/// Two parents swap their children, and one of those is replaced. Nothing dies young.
pub fn renew(report: &Report, scale: usize) {
    compare(report, scale, |mc, a, b| {
        let moved = b.child.replace(mc, a.child.get());
        a.child.set(mc, leaf(mc, moved.unwrap().number));
    });
}

/// Runs the same steps without concurrent marking, as `stopping_*`, and with it. Time is by the wall
/// clock, so this needs two idle cores. `old_pauses` is of generations 1 and 2 together.
fn compare(report: &Report, scale: usize, step: Step) {
    let [stopping, concurrent] = [("stopping_", false), ("", true)].map(|(prefix, is_on)| {
        let run = Run::of(HeapBuilder::new().concurrent_marking(is_on).build_shared(), scale, step);
        let figure = |name, value, unit| report.figure(&format!("{prefix}{name}"), value, unit);
        figure("total", run.total.as_secs_f64() * 1e3, "ms");
        figure("old_pauses", run.old_pauses.as_secs_f64() * 1e3, "ms");
        figure("old_collections", run.old_collections as f64, "collections");
        report.megabytes(&format!("{prefix}peak"), run.peak);
        run
    });
    report.figure("stopped", concurrent.old_pauses.div_duration_f64(stopping.old_pauses), "x");
    report.figure("throughput", stopping.total.div_duration_f64(concurrent.total), "x");
}

struct Run {
    total: Duration,
    old_pauses: Duration,
    old_collections: u64,
    peak: usize,
}

impl Run {
    /// 2M† old parents have a child each. Beside a background collector, one thread takes 4M†
    /// steps on random parents, 100 to a scope.
    fn of(heap: Heap, scale: usize, step: Step) -> Self {
        let (n, mut below, mut peak) = (2 * MILLION * scale, random(), 0);
        let parents: Root<[Gc<Node>]> = heap.mutate(|mc| {
            let parent = |number| mc.alloc(Node { child: GcCell::new(leaf(mc, number)), number });
            mc.root(mc.alloc_slice((0..n).map(parent)))
        });
        heap.collect();
        heap.collect();

        let collector = heap.collect_in_background().unwrap();
        let (before, started) = (heap.stats(), Instant::now());
        for scope in 0..n / 50 {
            parents.with(|mc, all| (0..100).for_each(|_| step(mc, &all[below(n)], &all[below(n)])));
            if scope % 50 == 0 {
                peak = peak.max(heap.stats().total_memory);
            }
        }
        let (total, after) = (started.elapsed(), heap.stats());
        drop(collector);

        heap.collect();
        let number = |parent: &Gc<Node>| parent.child.get().unwrap().number;
        assert_eq!(parents.with(|_, all| all.iter().map(number).sum::<usize>()), sum_below(n));
        assert_eq!(heap.stats().objects, 1 + 2 * n);
        let old_pauses = (1..3).map(|age| after.pauses[age].total - before.pauses[age].total).sum();
        let old_collections = after.collections[1] - before.collections[1];
        Self { total, old_pauses, old_collections, peak }
    }
}
