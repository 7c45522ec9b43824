//! Unsubscribing with a wait for running calls.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, OnceLock, mpsc};
use std::thread;

use ephemeron::sync::prelude::*;
use ephemeron::threads::JoinableSubscription;

use crate::{Count, FOREVER, until};

type Source = Root<Event<'static, ()>>;

fn subscribe(
    heap: &Heap,
    handler: impl Fn() + Send + Sync + 'static,
) -> (Source, JoinableSubscription) {
    heap.mutate(|mc| {
        let event = mc.alloc(Event::new());
        (mc.root(event), event.listen_joinable(mc, event, move |_, _, ()| handler()))
    })
}

fn raise(source: &Source) {
    source.with(|mc, event| event.raise(mc, &()));
}

#[test]
fn it_returns_only_after_a_call_on_another_thread_has_even_if_that_panics() {
    let heap = Heap::shared();
    let (entered, left, may_leave) = (Count::default(), Count::default(), Count::default());
    let theirs = (entered.clone(), left.clone(), may_leave.clone());
    let (source, subscription) = subscribe(&heap, move || {
        let _leaving = theirs.1.mortal();
        theirs.0.bump();
        until(|| theirs.2.get() > 0);
        panic!("the handler fails");
    });
    thread::scope(|threads| {
        let raiser = threads.spawn(|| raise(&source));
        until(|| entered.get() == 1);
        let waiter = threads.spawn(|| (subscription.unsubscribe_and_wait(), left.get()));
        until(|| source.with(|mc, event| event.is_empty(mc)));
        raise(&source);
        thread::sleep(std::time::Duration::from_millis(20));
        may_leave.bump();
        assert_eq!((waiter.join().unwrap(), entered.get()), ((true, 1), 1));
        raiser.join().unwrap_err();
    });
}

#[test]
fn no_call_is_running_or_starts_once_it_has_returned() {
    let heap = Heap::shared();
    for _ in 0..50 {
        let (is_freed, calls) = (Arc::new(AtomicBool::new(false)), Count::default());
        let theirs = (is_freed.clone(), calls.clone());
        let (source, subscription) = subscribe(&heap, move || {
            theirs.1.bump();
            thread::yield_now();
            assert!(!theirs.0.load(SeqCst), "the handler used what was freed");
        });
        thread::scope(|threads| {
            for _ in 0..2 {
                threads.spawn(|| until(|| (raise(&source), is_freed.load(SeqCst)).1));
            }
            until(|| calls.get() > 0);
            assert!(subscription.unsubscribe_and_wait());
            is_freed.store(true, SeqCst);
        });
    }
}

/// Each thread is inside the handler of `inside[i]` when it ends the subscription `ends[i]`.
fn end_from_handlers<const THREADS: usize>(
    inside: [usize; THREADS],
    ends: [usize; THREADS],
) -> usize {
    thread_local!(static TARGET: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    let (heap, (report, reports)) = (Heap::shared(), mpsc::channel());
    let all = Arc::new((Barrier::new(THREADS), OnceLock::<Vec<JoinableSubscription>>::new()));
    let handler = || {
        let (all, report) = (all.clone(), report.clone());
        move || {
            all.0.wait();
            report.send(all.1.get().unwrap()[TARGET.get()].unsubscribe_and_wait()).unwrap();
        }
    };
    let (sources, subscriptions): (Vec<_>, _) =
        (0..THREADS).map(|_| subscribe(&heap, handler())).unzip();
    all.1.set(subscriptions).unwrap();
    for (inside, target) in inside.into_iter().zip(ends) {
        let source = sources[inside].clone();
        thread::spawn(move || (TARGET.set(target), raise(&source)));
    }
    (0..THREADS).filter(|_| reports.recv_timeout(FOREVER).expect("it deadlocked")).count()
}

#[test]
fn a_handler_can_end_its_own_subscription_on_any_number_of_threads() {
    assert_eq!(end_from_handlers([0], [0]), 0);
    assert_eq!(end_from_handlers([0, 0, 0], [0, 0, 0]), 0);
}

#[test]
fn in_a_ring_of_handlers_that_end_each_other_only_one_goes_without_its_wait() {
    assert_eq!(end_from_handlers([0, 1], [1, 0]), 1);
    assert_eq!(end_from_handlers([0, 1, 2], [1, 2, 0]), 2);
}

#[test]
fn a_joinable_handler_sees_the_sender_and_ends_with_its_guard() {
    Heap::shared().mutate(|mc| {
        let (event, calls) = (mc.alloc(Event::<()>::new()), mc.alloc(Count::default()));
        let subscription = event.listen_joinable(mc, calls, |calls, mc, ()| {
            mc.sender().into_iter().for_each(|_| calls.bump());
        });
        event.raise_from(mc, event, &());
        drop(subscription);
        event.raise_from(mc, event, &());
        assert_eq!((calls.get(), event.is_empty(mc)), (1, true));
    });
}
