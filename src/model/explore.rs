//! Running a model under loom.
//!
//! What is counted here uses the standard library's primitives, which loom does not see. So watching
//! a run adds no ordering that could hide a bug, and no interleavings.

use std::sync::{Arc, Mutex, PoisonError};

use ephemeron_gc::internal::graph::{self, Probe, ScopeObserver};

use super::{Checker, Report, failure, thread};
use crate::sync::Heap;

/// loom's default of 1,000 is some twenty scopes. A model that spins for ever still reaches this.
const MAX_BRANCHES: usize = 20_000;

#[track_caller]
pub(super) fn explore<T: Ord + Send + 'static>(
    checker: Checker,
    model: impl Fn(&Heap) -> T + Send + Sync + 'static,
) -> Report<T> {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = checker.preemptions.or(builder.preemption_bound).or(Some(2));
    builder.max_branches = builder.max_branches.max(MAX_BRANCHES);

    let report = Arc::new(Mutex::new(Report::empty()));
    let shared = Arc::new((checker, model, report.clone()));
    failure::contain(move || {
        builder.check(move || {
            failure::begin_run();
            let shared = shared.clone();
            // loom's first thread has a small stack, which cannot be changed.
            let first = thread::spawn(move || {
                let (checker, model, report) = &*shared;
                let (outcome, has_collected) = run(checker, model);
                lock(report).add_run(outcome, has_collected);
            });
            first.join().expect("loom passes a panic on by itself");
        });
    });
    let report = std::mem::replace(&mut *lock(&report), Report::empty());
    println!("{report}");
    report
}

/// Returns the outcome, and whether the heap collected between two of the model's scopes.
fn run<T>(checker: &Checker, model: &impl Fn(&Heap) -> T) -> (T, bool) {
    let mut settings = checker.heap.clone();
    if checker.marks_concurrently {
        settings = settings.concurrent_marking(true);
    }
    let heap = Arc::new(settings.build_shared());
    let epochs = Arc::new(Mutex::new(Vec::new()));
    let seen = epochs.clone();
    let observer = ScopeObserver::Opened(Box::new(move |epoch| lock(&seen).push(epoch)));
    let _attached = graph::attach((*heap).as_ref(), Probe::Scopes, Arc::new(observer));

    let collector = checker.collector.clone().map(|collect| {
        let heap = heap.clone();
        thread::spawn(move || collect(&heap))
    });
    let outcome = model(&heap);
    if let Some(collector) = collector {
        collector.join().expect("loom passes a panic on by itself");
    }
    let epochs = lock(&epochs);
    (outcome, epochs.first() != epochs.last())
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
