//! A task lasts as long as its owner, and no longer.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron::task::{self, TaskError};
use ephemeron::{adopt, close, on_close};
use futures::FutureExt;
use futures::executor::{LocalPool, block_on};

use super::api::*;
use crate::support::{self, Gates, Log, PanicsOnDrop, spawn_here};

fn setup() -> (Heap, LocalPool, Root<u32>, Log) {
    let (heap, pool) = (super::heap(), support::pool());
    task::set_executor(&heap, spawn_here);
    let owner = heap.mutate(|mc| mc.root(mc.alloc(7_u32)));
    (heap, pool, owner, Log::default())
}

/// Waits for ever, and never gives its waker to anything.
fn endless<W>(log: &Log, owner: W) -> impl Future<Output = ()> + use<W> {
    let (log, dropped) = (log.clone(), log.on_drop("dropped"));
    async move {
        let _held = (dropped, owner);
        log.push("started");
        pending::<()>().await;
    }
}

#[test]
fn a_task_reaches_its_owner_across_collections_and_gives_its_output() {
    let (heap, mut pool, owner, _) = setup();
    let gates = Gates::default();
    let gate = gates.pass(1);
    let task = owner.with(|mc, owner| {
        task::spawn(mc, owner, |owner| async move {
            gate.await;
            owner.with(|_, number| *number * 6)
        })
    });
    pool.run_until_stalled();
    heap.collect();
    assert!(!task.is_finished());
    gates.open(1);
    assert_eq!(pool.run_until(task).unwrap(), Some(42));
}

#[test]
fn collecting_the_owner_drops_a_future_that_nothing_would_wake() {
    let (heap, mut pool, owner, log) = setup();
    let task = owner.with(|mc, owner| task::spawn(mc, owner, |owner| endless(&log, owner)));
    pool.run_until_stalled();
    drop(owner);
    heap.collect();
    assert_eq!(log.take(), ["started", "dropped"]);
    assert!(matches!(task.now_or_never(), Some(Err(TaskError::Cancelled))));
    assert!(pool.try_run_one(), "the executor is woken to let go of the task");
}

#[test]
fn closing_drops_the_futures_of_an_owner_and_its_children_before_it_returns() {
    let (_heap, mut pool, owner, log) = setup();
    let _others = owner.with(|mc, owner| {
        let (child, stranger) = (mc.alloc(1), mc.alloc(2));
        adopt(mc, owner, child);
        task::spawn(mc, owner, |_| endless(&log, ()));
        task::spawn(mc, child, |_| endless(&log, ()));
        task::spawn(mc, stranger, |_| endless(&log, ()));
        (mc.root(child), mc.root(stranger))
    });
    pool.run_until_stalled();
    assert_eq!(log.take(), ["started"; 3]);
    owner.with(|mc, owner| {
        close(mc, owner);
        assert_eq!(log.take(), ["dropped"; 2]);
    });
}

#[test]
fn disconnecting_leaves_tasks_alone() {
    let (heap, mut pool, owner, log) = setup();
    owner.with(|mc, owner| {
        task::spawn(mc, owner, |_| endless(&log, ()));
        disconnect(mc, owner);
    });
    heap.collect();
    pool.run_until_stalled();
    assert_eq!(log.take(), ["started"]);
}

#[test]
fn closing_frees_an_owner_that_its_own_task_has_rooted() {
    let (heap, mut pool, owner, log) = setup();
    let weak = owner.downgrade();
    owner.with(|mc, owner| task::spawn(mc, owner, |owner| endless(&log, owner.upgrade())));
    drop(owner);
    pool.run_until_stalled();
    heap.collect();
    weak.with(|mc, owner| close(mc, owner)).expect("the root keeps it");
    heap.collect();
    assert!(!weak.is_alive());
}

#[test]
fn a_task_of_a_closed_owner_never_starts() {
    let (_heap, mut pool, owner, log) = setup();
    let task = owner.with(|mc, owner| {
        close(mc, owner);
        task::spawn(mc, owner, |_| endless(&log, ()))
    });
    assert!(matches!(pool.run_until(task), Err(TaskError::Cancelled)));
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_task_that_closes_its_own_owner_runs_to_its_next_await() {
    let (_heap, mut pool, owner, log) = setup();
    let theirs = log.clone();
    let task = owner.with(|mc, owner| {
        task::spawn(mc, owner, |owner| async move {
            let _held = theirs.on_drop("dropped");
            owner.with(|mc, owner| close(mc, owner));
            theirs.push("closed");
            pending::<()>().await;
        })
    });
    assert!(matches!(pool.run_until(task), Err(TaskError::Cancelled)));
    assert_eq!(log.take(), ["closed", "dropped"]);
}

#[test]
fn cancelling_dropping_the_executor_and_dropping_the_heap_each_drop_the_future() {
    let (heap, pool, owner, log) = setup();
    let spawn = || owner.with(|mc, owner| task::spawn(mc, owner, |_| endless(&log, ())));
    let (cancelled, abandoned) = (spawn(), spawn());
    cancelled.cancel();
    assert_eq!(log.take(), ["dropped"]);
    drop(pool);
    assert_eq!(log.take(), ["dropped"]);
    let (_pool, orphaned) = (support::pool(), spawn());
    drop(heap);
    assert_eq!(log.take(), ["dropped"]);

    assert!(matches!(block_on(cancelled), Err(TaskError::Cancelled)));
    assert!(matches!(block_on(abandoned), Err(TaskError::Abandoned)));
    assert!(matches!(block_on(orphaned), Err(TaskError::Cancelled)));
}

#[test]
fn finished_tasks_leave_nothing_with_an_owner_that_lives_on() {
    let (heap, mut pool, owner, _) = setup();
    let mut objects_after = |tasks| {
        for _ in 0..tasks {
            owner.with(|mc, owner| task::spawn(mc, owner, |_| async {}));
        }
        pool.run();
        heap.collect();
        heap.stats().objects
    };
    assert_eq!(objects_after(1), objects_after(500));
}

#[test]
fn a_panic_goes_to_the_handle_or_else_to_the_hook_and_never_to_both() {
    let (heap, mut pool, owner, log) = setup();
    let theirs = log.clone();
    task::on_failure(&heap, move |error, site| {
        let TaskError::Panicked(panic) = error else { panic!("{error}") };
        theirs.push(format!("{} in {}", panic.message().unwrap(), site.file() == file!()));
    });
    let failing = |text: &'static str| {
        owner.with(|mc, owner| task::spawn(mc, owner, |_| async move { support::fail(text) }))
    };
    let (awaited, unread) = (failing("awaited"), failing("unread"));
    drop(failing("detached"));
    pool.run();
    assert_eq!(log.take(), ["detached in true"]);
    assert!(block_on(awaited).unwrap_err().to_string().ends_with("panicked: awaited"));
    drop(unread);
    pool.run();
    assert_eq!(log.take(), ["unread in true"]);
}

#[test]
fn a_future_that_panics_as_it_is_dropped_fails_on_the_executor_and_not_in_close() {
    let (_heap, mut pool, owner, log) = setup();
    owner.with(|mc, owner| {
        task::spawn(mc, owner, |_| endless(&log, PanicsOnDrop));
        task::spawn(mc, owner, |_| endless(&log, ()));
        close(mc, owner);
    });
    assert_eq!(log.take(), ["dropped"; 2]);
    let panic = catch_unwind(AssertUnwindSafe(|| pool.run())).unwrap_err();
    let message = panic.downcast::<String>().unwrap();
    assert!(message.contains("dropped badly") && message.contains("on_failure"), "{message}");
}

#[test]
fn a_bound_future_needs_no_executor_and_spawning_without_one_says_so() {
    let (heap, log) = (super::heap(), Log::default());
    let (_kept, answer, mut lost) = heap.mutate(|mc| {
        let (kept, lost) = (mc.alloc(1), mc.alloc(2));
        let refused = catch_unwind(AssertUnwindSafe(|| task::spawn(mc, kept, |_| async {})));
        assert!(refused.unwrap_err().downcast::<&str>().unwrap().contains("set_executor"));
        let answer = task::bind(mc, kept, |_| async { 42 });
        (mc.root(kept), answer, task::bind(mc, lost, |_| endless(&log, ())))
    });
    assert!((&mut lost).now_or_never().is_none());
    heap.collect();
    assert_eq!(log.take(), ["started", "dropped"]);
    assert!(matches!(block_on(lost), Err(TaskError::Cancelled)));
    assert_eq!(block_on(answer).unwrap(), 42);
}

#[test]
fn every_task_and_stream_has_ended_before_the_first_clean_up_runs() {
    let (_heap, _pool, parent, log) = setup();
    parent.with(|mc, parent| {
        let (child, tick) = (mc.alloc(8_u32), Event::<u32>::new());
        adopt(mc, parent, child);
        for owner in [parent, child] {
            task::spawn(mc, owner, |_| endless(&log, ()));
        }
        let (mut ticks, log) = (tick.stream_while(mc, parent, 1), log.clone());
        tick.raise(mc, &1);
        on_close(mc, child, move |_, _| log.push(format!("read {:?}", ticks.try_recv())));
        close(mc, parent);
    });
    assert_eq!(log.take(), ["dropped", "dropped", "read None"]);
}

#[test]
fn each_of_many_tasks_ends_with_its_own_owner_whatever_has_become_of_the_others() {
    let (heap, mut pool, _, log) = setup();
    let spawn = |number: u32| {
        let owner = heap.mutate(|mc| {
            let (owner, held) = (mc.alloc(number), log.on_drop(number));
            task::spawn(mc, owner, |_| async {});
            task::spawn(mc, owner, |_| async move { (pending::<()>().await, drop(held)).0 });
            mc.root(owner)
        });
        if number < 400 && number.is_multiple_of(50) {
            pool.run_until_stalled();
        }
        owner
    };
    let mut owners = Vec::from_iter((0..1000).map(spawn));
    let ended = || {
        let mut numbers = Vec::from_iter(log.take().iter().map(|it| it.parse::<u32>().unwrap()));
        numbers.sort();
        numbers
    };
    owners.retain(|owner| owner.with(|_, number| *number % 3 > 0));
    heap.collect();
    assert_eq!(ended(), Vec::from_iter((0..1000).step_by(3)));
    for owner in owners {
        owner.with(|mc, owner| close(mc, owner));
        assert_eq!(ended(), [owner.with(|_, number| *number)]);
    }
}

#[test]
fn a_future_whose_destructor_closes_another_owner_sees_that_owners_task_end() {
    struct Closes(Root<u32>, Log);
    impl Drop for Closes {
        fn drop(&mut self) {
            self.0.with(|mc, other| close(mc, other));
            self.1.push("closed");
        }
    }
    let (_heap, _pool, other, log) = setup();
    other.with(|mc, other| {
        let (owner, closes) = (mc.alloc(1_u32), Closes(mc.root(other), log.clone()));
        task::spawn(mc, other, |_| endless(&log, ()));
        task::spawn(mc, owner, |_| async move { drop(closes) });
        close(mc, owner);
    });
    assert_eq!(log.take(), ["dropped", "closed"]);
}

#[test]
fn the_waiting_tasks_of_dropped_owners_do_not_pile_up() {
    let (heap, mut pool, log) = (ephemeron::Heap::new(), support::pool(), Log::default());
    task::set_executor(&heap, spawn_here);
    let mut dropped = 0;
    for spawned in 1..=3000 {
        heap.mutate(|mc| task::spawn(mc, mc.alloc(0), |_| endless(&log, ())));
        pool.run_until_stalled();
        dropped += log.take().iter().filter(|line| *line == "dropped").count();
        // Each might hold a file, and a process may have only 1,024.
        assert!(spawned - dropped < 1000, "{spawned} spawned and {dropped} dropped");
    }
}
