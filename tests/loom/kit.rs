//! What `ephemeron::model` gives a user.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron::model::sync::Mutex;
use ephemeron::model::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use ephemeron::model::{self, Checker};
use ephemeron::sync::prelude::*;
use ephemeron::threads::BeginWork;
use ephemeron::{HeapBuilder, Pacing, Tracer};

use crate::{BOTH, Life, spawn};

/// The message with which `check` fails.
pub fn failure<R>(check: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(check)).err().expect("the model passed");
    let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
    literal.unwrap_or_else(|| *payload.downcast().unwrap())
}

/// The argument for `Checker::replay` in the message of a failure.
pub fn replay_string(message: &str) -> &str {
    let (_, rest) = message.split_once("Checker::replay(\"").expect(message);
    rest.split('"').next().unwrap()
}

#[test]
fn the_report_counts_exactly_the_runs_that_collected_between_two_scopes() {
    let counted = crate::Count::default();
    let seen = counted.clone();
    let report = model::check(move |heap| {
        let weak = heap.mutate(|mc| mc.weak_root(mc.alloc(0)));
        let was_collected = heap.mutate(|mc| weak.get(mc).is_none());
        (0..u32::from(was_collected)).for_each(|_| seen.bump());
        was_collected
    });
    assert_eq!(report.outcomes(), BOTH);
    assert_eq!(report.collected_between_steps(), counted.get() as usize);
    assert!(report.runs() > report.collected_between_steps());

    let alone = Checker::new().without_collector().check(|heap| [heap.mutate(|_| ()); 2]);
    assert_eq!((alone.runs(), alone.collected_between_steps()), (1, 0));
}

#[test]
fn a_failed_assertion_fails_with_its_own_message_wherever_the_other_threads_are() {
    for fails_at_once in BOTH {
        let message = failure(|| {
            model::check(move |heap| {
                let flag = heap.mutate(|mc| mc.root(mc.alloc(AtomicBool::new(false))));
                let theirs = flag.clone();
                let setter = spawn(move || theirs.with(|_, it| it.store(true, Ordering::SeqCst)));
                assert!(!fails_at_once, "the model is wrong");
                flag.with(|_, flag| assert!(!flag.load(Ordering::SeqCst), "the model is wrong"));
                setter.join().unwrap();
            })
        });
        assert!(message.starts_with("the model is wrong"), "{message}");
    }
}

#[test]
fn a_deadlock_inside_scopes_fails_the_test_and_not_the_process() {
    let message = failure(|| {
        model::check(|heap| {
            let locks = heap.mutate(|mc| mc.root(mc.alloc([Mutex::new(()), Mutex::new(())])));
            let lock_from = |locks: &Root<[Mutex<()>; 2]>, first: usize| {
                locks.with(|_, locks| drop((locks[first].lock(), locks[1 - first].lock())));
            };
            let theirs = locks.clone();
            let other = spawn(move || lock_from(&theirs, 1));
            lock_from(&locks, 0);
            other.join().unwrap();
        })
    });
    assert!(message.starts_with("deadlock"), "{message}");
}

#[test]
fn so_does_a_deadlock_that_is_found_under_a_borrow() {
    let message = failure(|| {
        Checker::new().without_collector().check(|heap| {
            let cells = heap.mutate(|mc| mc.root(mc.alloc([0, 1].map(GcRefCell::new))));
            let borrow_from = |cells: &Root<[GcRefCell<'static, u8>; 2]>, first: usize| {
                cells.with(|mc, it| drop((it[first].borrow_mut(mc), it[1 - first].borrow_mut(mc))));
            };
            let theirs = cells.clone();
            let other = spawn(move || borrow_from(&theirs, 1));
            borrow_from(&cells, 0);
            other.join().unwrap();
        })
    });
    assert!(message.starts_with("deadlock"), "{message}");
}

#[test]
fn loom_sees_the_atomics_in_the_heap_and_finds_a_missing_release() {
    let read_after = |publish| {
        let report = Checker::new().without_collector().check(move |heap| {
            let post =
                heap.mutate(|mc| mc.root(mc.alloc((AtomicU32::new(0), AtomicBool::new(false)))));
            let theirs = post.clone();
            let reader = spawn(move || {
                theirs.with(|_, it| {
                    it.1.load(Ordering::Acquire).then(|| it.0.load(Ordering::Relaxed))
                })
            });
            post.with(|_, it| {
                it.0.store(7, Ordering::Relaxed);
                it.1.store(true, publish);
            });
            reader.join().unwrap()
        });
        report.outcomes().to_vec()
    };
    assert_eq!(read_after(Ordering::Release), [None, Some(7)]);
    assert_eq!(read_after(Ordering::Relaxed), [None, Some(0), Some(7)]);
}

#[test]
fn a_model_that_reads_a_freed_object_fails() {
    struct Forgetful<'gc>(Gc<'gc, u32>);
    // SAFETY: Not safe at all. This is the fault that the kit has to find.
    unsafe impl<'gc> Trace<'gc> for Forgetful<'gc> {
        fn trace<V: Tracer<'gc>>(&self, _: &mut V) {}
    }
    impl<'g> ephemeron::Rebrand<'g> for Forgetful<'_> {
        type At = Forgetful<'g>;
    }
    let read_later = |heap: &Heap| {
        let holder = heap.mutate(|mc| mc.root(mc.alloc(Forgetful(mc.alloc(7)))));
        holder.with(|_, holder| *holder.0)
    };
    assert_eq!(Checker::new().without_collector().check(read_later).outcomes(), [7]);
    let message = failure(|| model::check(read_later));
    assert!(message.contains("freed object"), "{message}");
}

#[test]
fn the_default_pool_runs_its_jobs_on_looms_threads() {
    let checker =
        Checker::new().heap(HeapBuilder::new().pacing(Pacing::Manual)).without_collector();
    let report = checker.check(|heap| {
        let life = Life::default();
        let mortal = life.mortal();
        let call = heap.begin_work(move || drop(mortal), |_, _| {}, ());
        let was_done = call.is_completed();
        call.end_invoke().unwrap();
        assert_eq!(life.drops(), 1);
        was_done
    });
    assert_eq!(report.outcomes(), BOTH);
}

#[test]
fn the_concurrent_marker_works_during_the_models_scopes() {
    let report = Checker::new().concurrent_marking().check(|heap| {
        let kept = heap.mutate(|mc| mc.root(mc.alloc(mc.alloc(mc.alloc(7)))));
        kept.with(|_, _| {
            let before = heap.stats().collector_steps;
            model::thread::yield_now();
            heap.stats().collector_steps > before
        })
    });
    assert_eq!(report.outcomes(), BOTH);
}

#[test]
fn a_local_heap_needs_no_model() {
    let (heap, life) = (ephemeron::Heap::new(), Life::default());
    let kept = heap.mutate(|mc| (mc.alloc(life.mortal()), mc.root(mc.alloc(7))).1);
    heap.collect();
    assert_eq!((life.drops(), kept.with(|_, kept| *kept)), (1, 7));
}

#[test]
fn an_attempt_can_find_a_lock_taken() {
    let outcomes = crate::outcomes(|_| {
        let count = model::sync::Arc::new(Mutex::new(0));
        let other = count.clone();
        let adder = spawn(move || *other.lock().unwrap() += 1);
        let was_free = count.try_lock().is_ok();
        adder.join().unwrap();
        was_free
    });
    assert_eq!(outcomes, BOTH);
}

#[test]
fn a_plain_store_is_never_lost_to_a_swap_that_came_before_it() {
    let outcomes = crate::outcomes(|_| {
        let word = std::sync::Arc::new(AtomicU32::new(0));
        let other = word.clone();
        let writer = spawn(move || other.store(1, Ordering::Release));
        let old = word.swap(2, Ordering::AcqRel);
        writer.join().unwrap();
        (old, word.load(Ordering::Acquire))
    });
    assert_eq!(outcomes, [(0, 1), (1, 2)]);
}
