//! Tasks against their owner's end and their handle's.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use ephemeron::sync::prelude::*;
use ephemeron::task::{self, Overlap, Runnable, TaskError};
use ephemeron::{Shared, close};
use loom::future::block_on;

use crate::closing::{close_elsewhere, owner};
use crate::events::{raise, source};
use crate::{BOTH, Count, Life, outcomes, spawn, thread};

/// An executor that only keeps its tasks.
#[derive(Clone, Default)]
struct Queue(Arc<Mutex<Vec<Runnable<Shared>>>>);

impl Queue {
    fn of(heap: &Heap) -> Self {
        let queue = Self::default();
        let theirs = queue.clone();
        task::set_executor(heap, move |task| theirs.0.lock().unwrap().push(task));
        queue
    }

    fn pop(&self) -> Option<Runnable<Shared>> {
        self.0.lock().unwrap().pop()
    }
}

/// Catches: `TaskCell::stop` leaving no reason with a task that is being polled.
#[test]
fn closing_drops_a_future_once_and_never_during_its_poll() {
    let seen = outcomes(|heap| {
        let (page, life, polls) = (owner(heap), Life::default(), Count::default());
        let (mortal, watched, counted) = (life.mortal(), life.clone(), polls.clone());
        let endless = poll_fn(move |_| {
            let _held = &mortal;
            counted.bump();
            watched.assert_goes_on();
            Poll::<()>::Pending
        });
        let task = page.with(|mc, page| task::bind(mc, page, |_| endless));
        let closer = close_elsewhere(&page);
        assert!(matches!(block_on(task), Err(TaskError::Cancelled)));
        assert_eq!(life.drops(), 1);
        closer.join().unwrap();
        polls.get() > 0
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `TaskCell::end` not waking the executor.
#[test]
fn collecting_the_owner_wakes_a_task_that_nothing_else_would() {
    let seen = outcomes(|heap| {
        let polls = Count::default();
        let counted = polls.clone();
        let endless = async move { (counted.bump(), pending::<()>().await) };
        let task = heap.mutate(|mc| task::bind(mc, mc.alloc(0), |_| endless));
        let executor = spawn(|| block_on(task));
        heap.collect();
        assert!(matches!(executor.join().unwrap(), Err(TaskError::Cancelled)));
        polls.get() > 0
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `TaskCell::detach` dropping a failure that it has not taken.
#[test]
fn a_failure_racing_the_drop_of_its_raiser_is_reported_once() {
    let seen = outcomes(|heap| {
        let (queue, source, reports) = (Queue::of(heap), source(heap), Count::default());
        let counted = reports.clone();
        task::on_failure(heap, move |_, _| counted.bump());
        let raised = source.with(|mc, event| {
            event.listen_async(mc, event, Overlap::All, |_, ()| async { Err("no") });
            event.raise_async(mc, &())
        });
        let task = queue.pop().unwrap();
        let executor = spawn(|| block_on(task));
        drop(raised);
        let early = queue.pop();
        let was_reported_early = early.is_some();
        executor.join().unwrap();
        early.into_iter().chain(std::iter::from_fn(|| queue.pop())).for_each(block_on);
        assert_eq!(reports.get(), 1);
        was_reported_early
    });
    assert_eq!(seen, BOTH);
}

/// Catches: a ticket's drop not waking the next.
#[test]
fn turns_on_two_threads_run_in_order() {
    let seen = outcomes(|heap| {
        let (queue, source, log) =
            (Queue::of(heap), source(heap), Arc::new(Mutex::new(Vec::new())));
        let (theirs, raises) = (log.clone(), Count::default());
        source.with(|mc, event| {
            event.listen_async(mc, event, Overlap::InTurn, move |_, ()| {
                raises.bump();
                let (log, number) = (theirs.clone(), raises.get());
                async move {
                    log.lock().unwrap().push(number);
                    thread::yield_now();
                    log.lock().unwrap().push(number);
                }
            })
        });
        (0..2).for_each(|_| raise(&source));
        let (mut second, first) = (queue.pop().unwrap(), queue.pop().unwrap());
        let executor = spawn(move || {
            let mut polls = 0;
            block_on(poll_fn(|context| (polls += 1, std::pin::pin!(&mut second).poll(context)).1));
            polls
        });
        block_on(first);
        let polls = executor.join().unwrap();
        assert_eq!(*log.lock().unwrap(), [1, 1, 2, 2]);
        polls > 1
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Latest` starting a run without waiting for the one that it cancels.
#[test]
fn the_latest_run_starts_only_when_the_one_it_cancels_has_been_dropped() {
    let seen = outcomes(|heap| {
        let (queue, source, life) = (Queue::of(heap), source(heap), Life::default());
        let [raises, polls, in_order] = [(); 3].map(|()| Count::default());
        let (counted, noted) = (polls.clone(), in_order.clone());
        source.with(|mc, event| {
            event.listen_async(mc, event, Overlap::Latest, move |_, ()| {
                raises.bump();
                let (first, life, polls) =
                    ((raises.get() == 1).then(|| life.mortal()), life.clone(), counted.clone());
                let noted = noted.clone();
                async move {
                    // The task would catch a failed assertion.
                    let Some(_first) = first else {
                        return (0..life.drops()).for_each(|_| noted.bump());
                    };
                    polls.bump();
                    thread::yield_now();
                    pending().await
                }
            })
        });
        raise(&source);
        let first = queue.pop().unwrap();
        let executor = spawn(|| block_on(first));
        raise(&source);
        block_on(queue.pop().unwrap());
        executor.join().unwrap();
        assert_eq!(in_order.get(), 1);
        source.with(|mc, event| close(mc, event));
        polls.get() > 0
    });
    assert_eq!(seen, BOTH);
}
