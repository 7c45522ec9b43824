//! What one kind of heap has alone: futures that are not `Send`, and tasks on many threads.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use ephemeron::close;
use ephemeron::sync::prelude::*;
use ephemeron::task::{self, Overlap, TaskError};
use futures::executor::block_on;

use crate::support::{self, Log};

fn heap_with_a_thread_for_each_task() -> Heap {
    let heap = Heap::shared();
    task::set_executor(&heap, |task| _ = thread::spawn(|| block_on(task)));
    heap
}

#[test]
fn a_local_heap_takes_futures_and_outputs_that_are_not_send() {
    let (heap, mut pool) = (ephemeron::Heap::new(), support::pool());
    task::set_executor(&heap, support::spawn_here);
    let shared = Rc::new(Cell::new(1));
    let task = heap.mutate(|mc| task::spawn_value(mc, mc.singleton::<u8>(), |_| async { shared }));
    assert_eq!(pool.run_until(task).unwrap().get(), 1);
}

#[test]
fn runs_that_may_not_overlap_do_not_on_many_threads() {
    for overlap in [Overlap::InTurn, Overlap::Latest] {
        let (heap, running) = (heap_with_a_thread_for_each_task(), Arc::new(AtomicU32::new(0)));
        let event = heap.mutate(|mc| mc.root(mc.alloc(Event::<()>::new())));
        event.with(|mc, event| {
            event.listen_async(mc, event, overlap, move |_, ()| {
                let running = running.clone();
                async move {
                    assert_eq!(running.fetch_add(1, SeqCst), 0);
                    thread::yield_now();
                    running.fetch_sub(1, SeqCst);
                }
            })
        });
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| {
                    for _ in 0..25 {
                        block_on(event.with(|mc, event| event.raise_async(mc, &()))).unwrap();
                    }
                });
            }
        });
    }
}

#[test]
fn a_future_closed_in_mid_poll_is_dropped_when_the_poll_returns() {
    let (heap, log) = (heap_with_a_thread_for_each_task(), Log::default());
    let ((enter, entered), (leave, may_leave)) = (mpsc::channel(), mpsc::channel());
    let owner = heap.mutate(|mc| mc.root(mc.alloc(0)));
    let dropped = log.on_drop("dropped");
    let task = owner.with(|mc, owner| {
        task::spawn(mc, owner, |_| async move {
            let _held = dropped;
            enter.send(()).unwrap();
            may_leave.recv().unwrap_or(());
            std::future::pending::<()>().await;
        })
    });
    entered.recv().unwrap();
    owner.with(|mc, owner| close(mc, owner));
    assert!(log.take().is_empty() && !task.is_finished());
    leave.send(()).unwrap();
    assert!(matches!(block_on(task), Err(TaskError::Cancelled)));
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_gathering_waits_for_a_change_that_another_thread_announces() {
    let heap = heap_with_a_thread_for_each_task();
    let steps = Arc::new(std::sync::Barrier::new(2));
    let list = heap.mutate(|mc| {
        let (list, steps) =
            (mc.alloc(ephemeron::sync::ObservableList::<u32>::new()), steps.clone());
        list.changed().listen_async_with(mc, list, Overlap::All, |_, _, change| {
            let is_second = change.span().index == 1;
            async move { if is_second { Err("the disk is full") } else { Ok(()) } }
        });
        list.changed().listen(mc, list, move |_, _, change| {
            if change.span().index == 0 {
                _ = (steps.wait(), steps.wait());
            }
        });
        mc.root(list)
    });
    let handlers = thread::scope(|scope| {
        scope.spawn(|| list.with(|mc, list| list.push(mc, 1)));
        steps.wait();
        let handlers = list.with(|mc, list| task::gather(mc, || list.push(mc, 2)));
        steps.wait();
        handlers
    });
    assert_eq!(block_on(handlers).unwrap_err().to_string(), "a handler failed: the disk is full");
}
