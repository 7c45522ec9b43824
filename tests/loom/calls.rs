//! Asynchronous calls and the dispatcher.

use std::cell::RefCell;

use ephemeron::sync::prelude::*;
use ephemeron::threads::{BeginInvoke, BeginWork, Dispatcher, Job, PostError};
use loom::sync::Notify;

use crate::{BOTH, Count, Life, outcomes, spawn};

/// Runs `begin` with a pool, and returns its result and the job that it made.
fn job_of<R>(begin: impl FnOnce(&dyn Fn(Job)) -> R) -> (R, Job) {
    let job = RefCell::new(None);
    (begin(&|made| *job.borrow_mut() = Some(made)), job.into_inner().unwrap())
}

/// Catches: `AsyncResult::complete` not waking the threads that wait.
#[test]
fn a_call_keeps_its_target_and_completes_once() {
    let seen = outcomes(|heap| {
        let (life, callbacks) = (Life::default(), Count::default());
        let (call, job) = job_of(|pool| {
            let (watched, callbacks) = (life.clone(), callbacks.clone());
            heap.mutate(|mc| {
                let drops =
                    Delegate::bound(mc, mc.alloc(life.mortal()), move |_, _, ()| watched.drops());
                drops.begin_invoke_on(mc, pool, (), move |_, _| callbacks.bump(), ())
            })
        });
        let worker = spawn(|| job.run());
        heap.collect();
        let was_done = call.is_completed();
        assert_eq!(call.end_invoke().unwrap(), 0);
        worker.join().unwrap();
        heap.collect();
        assert_eq!((life.drops(), callbacks.get()), (1, 1));
        was_done
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `AsyncResult::complete` not waking the tasks that wait.
#[test]
fn an_awaited_call_wakes_its_task() {
    let seen = outcomes(|heap| {
        let (call, job) = job_of(|pool| heap.begin_work_on(pool, || 7, |_, _| {}, ()));
        let worker = spawn(|| job.run());
        let was_done = call.is_completed();
        assert_eq!(loom::future::block_on(call).unwrap(), 7);
        worker.join().unwrap();
        was_done
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Queue::begin_drain` not arming the hook again.
#[test]
fn no_post_is_left_without_a_wake_up() {
    let seen = outcomes(|_| {
        let heap = ephemeron::Heap::new();
        let (dispatcher, woken) =
            (Dispatcher::bounded(&heap, 1), std::sync::Arc::new(Notify::new()));
        let (port, hooks) = (dispatcher.call_port(), woken.clone());
        dispatcher.on_wake(move || hooks.notify());
        let worker = spawn(move || (0..3).for_each(|_| port.post(|_| {}).unwrap()));
        let (mut delivered, mut found_nothing) = (0, false);
        while delivered < 3 {
            woken.wait();
            let drained = dispatcher.drain();
            (delivered, found_nothing) = (delivered + drained, found_nothing || drained == 0);
        }
        worker.join().unwrap();
        found_nothing
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Queue::close_route` not waking the threads that wait for room.
#[test]
fn a_post_that_waits_for_room_ends_when_its_listener_is_collected() {
    let seen = outcomes(|_| {
        let heap = ephemeron::Heap::new();
        let dispatcher = Dispatcher::bounded(&heap, 1);
        let port = heap.mutate(|mc| dispatcher.port(mc, mc.alloc(0), |_, _, _: &u32| panic!()));
        port.post(1).unwrap();
        let worker = spawn(move || (port.is_closed(), port.post(2)));
        heap.collect();
        let (was_closed, posted) = worker.join().unwrap();
        assert_eq!(posted, Err(PostError::Closed(2)));
        assert_eq!(dispatcher.drain(), 0);
        was_closed
    });
    assert_eq!(seen, BOTH);
}
