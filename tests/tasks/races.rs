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
