//! The dispatcher and its ports.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use ephemeron::prelude::*;
use ephemeron::threads::{Dispatcher, Port, PostError};

use crate::{Count, FOREVER};

#[derive(Trace, Default)]
struct Log(RefCell<Vec<u32>>);

impl Log {
    fn record(&self, _: &Mutation<'_>, number: &u32) {
        assert_ne!(*number, u32::MAX, "the handler fails");
        self.0.borrow_mut().push(*number);
    }
}

fn log(heap: &Heap, dispatcher: &Dispatcher) -> (Root<Log>, Port<u32>) {
    heap.mutate(|mc| {
        let log = mc.alloc(Log::default());
        (mc.root(log), dispatcher.delegate_port(mc, log, Delegate::new(mc, log, Log::record)))
    })
}

fn seen(log: &Root<Log>) -> Vec<u32> {
    log.with(|_, log| log.0.borrow().clone())
}

fn count_wakes(dispatcher: &Dispatcher) -> Count {
    let wakes = Count::default();
    let counted = wakes.clone();
    dispatcher.on_wake(move || counted.bump());
    wakes
}

#[test]
fn each_workers_posts_arrive_once_and_in_order_through_a_bounded_queue() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::bounded(&heap, 16);
    let (log, port) = log(&heap, &dispatcher);
    thread::scope(|threads| {
        for worker in 0..4 {
            let port = port.clone();
            threads.spawn(move || (0..500).for_each(|n| port.post(worker * 500 + n).unwrap()));
        }
        let mut delivered = 0;
        while delivered < 2000 {
            assert!(dispatcher.wait(FOREVER) && dispatcher.pending() <= 16);
            delivered += dispatcher.drain();
        }
    });
    let mut seen = seen(&log);
    seen.sort_by_key(|number| number / 500);
    assert!(seen.into_iter().eq(0..2000));
    assert!(!dispatcher.wait(Duration::from_millis(1)));
}

#[test]
fn calls_and_values_share_one_order_and_outlive_their_ports() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let port = heap.mutate(|mc| {
        dispatcher.port(mc, mc.singleton::<Log>(), |log, mc, number| log.record(mc, number))
    });
    port.post(1).unwrap();
    dispatcher.call_port().post(|mc| mc.singleton::<Log>().record(mc, &2)).unwrap();
    port.post(3).unwrap();
    drop(port);
    assert_eq!(dispatcher.drain(), 3);
    assert_eq!(heap.mutate(|mc| mc.singleton::<Log>().0.take()), [1, 2, 3]);
}

#[test]
fn a_queued_call_whose_target_is_collected_is_not_made() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let (log, port) = log(&heap, &dispatcher);
    port.post(u32::MAX).unwrap();
    let weak = log.downgrade();
    drop(log);
    heap.collect();
    assert!(!weak.is_alive() && port.is_closed());
    assert_eq!(port.post(2), Err(PostError::Closed(2)));
    assert_eq!(dispatcher.drain(), 0);
    heap.collect();
    assert_eq!(heap.stats().objects, 0);
}

#[test]
fn disconnect_stops_queued_calls_and_closes_the_port() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let (log, port) = log(&heap, &dispatcher);
    port.post(1).unwrap();
    heap.mutate(|mc| disconnect(mc, log.get(mc)));
    assert_eq!((dispatcher.drain(), seen(&log)), (0, vec![]));
    assert!(port.is_closed());
}

#[test]
fn an_event_port_closes_when_its_last_listener_has_gone() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let (_source, log, port) = heap.mutate(|mc| {
        let (source, log) = (mc.alloc(Event::<u32>::new()), mc.alloc(Log::default()));
        source.listen(mc, log, |log, mc, number| {
            assert!(mc.sender().is_some());
            log.record(mc, number);
        });
        (mc.root(source), mc.root(log), dispatcher.event_port(mc, source, |event| event))
    });
    port.post(1).unwrap();
    assert_eq!((dispatcher.drain(), seen(&log), port.is_closed()), (1, vec![1], false));
    port.post(2).unwrap();
    drop(log);
    heap.collect();
    assert_eq!(dispatcher.drain(), 0);
    assert_eq!(port.post(3), Err(PostError::Closed(3)));
}

#[test]
fn an_event_port_waits_for_its_first_listener() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let source = heap.mutate(|mc| mc.root(mc.alloc(Event::<u32>::new())));
    let port = source.with(|mc, source| dispatcher.event_port(mc, source, |event| event));
    port.post(1).unwrap();
    dispatcher.drain();
    source.with(|mc, source| source.add_weak(mc, mc.singleton::<Log>(), Log::record));
    port.post(2).unwrap();
    dispatcher.drain();
    assert_eq!(heap.mutate(|mc| mc.singleton::<Log>().0.take()), [2]);
}

#[test]
fn ports_that_come_and_go_leave_nothing_behind() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let owner = heap.mutate(|mc| mc.root(mc.alloc(0)));
    for _ in 0..1000 {
        owner.with(|mc, owner| drop(dispatcher.port(mc, owner, |_, _, ()| {})));
    }
    dispatcher.drain();
    heap.collect();
    assert_eq!(heap.stats().objects, 1);
}

#[test]
fn the_hook_runs_once_for_each_drain_that_is_needed() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let calls = dispatcher.call_port();
    calls.post(|_| {}).unwrap();
    let wakes = count_wakes(&dispatcher);
    let again = calls.clone();
    calls.post(move |_| again.post(|_| {}).unwrap()).unwrap();
    assert_eq!(wakes.get(), 1);
    assert_eq!((dispatcher.drain(), wakes.get()), (2, 2));
    assert_eq!((dispatcher.drain(), wakes.get()), (1, 2));
}

#[test]
fn a_panicking_handler_leaves_the_rest_queued_and_wakes_the_loop() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let ((log, port), wakes) = (log(&heap, &dispatcher), count_wakes(&dispatcher));
    [1, u32::MAX, 3].into_iter().for_each(|number| port.post(number).unwrap());
    assert!(catch_unwind(AssertUnwindSafe(|| dispatcher.drain())).is_err());
    assert_eq!((wakes.get(), dispatcher.drain(), seen(&log)), (2, 1, vec![1, 3]));
}

#[test]
fn a_handler_can_drain_as_a_modal_loop_does() {
    let heap = Heap::new();
    let dispatcher = Rc::new(Dispatcher::new(&heap));
    let ((log, port), inner) = (log(&heap, &dispatcher), dispatcher.clone());
    let modal = log.with(|mc, log| {
        dispatcher.port(mc, log, move |log, mc, ()| log.record(mc, &(inner.drain() as u32 * 10)))
    });
    modal.post(()).unwrap();
    port.post(1).unwrap();
    port.post(2).unwrap();
    assert_eq!((dispatcher.drain(), seen(&log)), (1, vec![1, 2, 20]));
}

#[test]
fn a_full_queue_refuses_try_post_and_its_own_thread() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::bounded(&heap, 1);
    let (_log, port) = log(&heap, &dispatcher);
    port.post(1).unwrap();
    assert_eq!(port.post(2), Err(PostError::Full(2)));
    assert_eq!(thread::spawn(move || port.try_post(3)).join().unwrap(), Err(PostError::Full(3)));
}

#[test]
fn dropping_the_heap_or_the_dispatcher_releases_waiting_workers_and_queued_values() {
    for drops_heap in [true, false] {
        let (heap, drops) = (Heap::new(), Count::default());
        let dispatcher = Dispatcher::bounded(&heap, 1);
        let (calls, mortal) = (dispatcher.call_port(), drops.mortal());
        calls.post(|_| drop(mortal)).unwrap();
        let worker = thread::spawn(move || matches!(calls.post(|_| {}), Err(PostError::Closed(_))));
        let mut both = (Some(heap), Some(dispatcher));
        if drops_heap {
            both.0 = None
        } else {
            both.1 = None
        }
        crate::until(|| worker.is_finished());
        assert!(worker.join().unwrap() && drops.get() == 1);
    }
}

#[test]
#[should_panic = "belongs to another heap"]
fn a_port_into_another_heap_is_refused() {
    let heap = Heap::new();
    log(&Heap::new(), &Dispatcher::new(&heap));
}

#[test]
fn closing_the_owner_closes_its_port_at_once_and_frees_a_blocked_poster() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::bounded(&heap, 1);
    let (log, port) = log(&heap, &dispatcher);
    port.post(1).unwrap();
    thread::scope(|threads| {
        let blocked = threads.spawn(|| port.post(2));
        log.with(|mc, log| ephemeron::close(mc, log));
        assert!(port.is_closed());
        assert_eq!(blocked.join().unwrap(), Err(PostError::Closed(2)));
    });
    assert_eq!((dispatcher.drain(), seen(&log)), (0, vec![]));
    let late = log.with(|mc, log| dispatcher.port(mc, log, |_, _, &()| {}));
    assert!(late.is_closed());
}

#[test]
fn a_handler_finds_room_for_each_post_that_the_drain_has_begun_and_no_more() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::bounded(&heap, 3);
    let ((log, port), calls) = (log(&heap, &dispatcher), dispatcher.call_port());
    let theirs = port.clone();
    let post_two = move |_: &Mutation<'_>| {
        theirs.try_post(3).unwrap();
        assert_eq!(theirs.try_post(4), Err(PostError::Full(4)));
    };
    calls.post(post_two).unwrap();
    [1, 2].into_iter().for_each(|number| port.post(number).unwrap());
    assert_eq!((dispatcher.drain(), dispatcher.pending()), (3, 1));
    assert_eq!((dispatcher.drain(), seen(&log)), (1, vec![1, 2, 3]));
}

#[test]
fn closing_one_port_in_a_drain_leaves_the_others_posts_in_order() {
    let heap = Heap::new();
    let dispatcher = Dispatcher::new(&heap);
    let [(kept, first), (closed, second)] = [(); 2].map(|()| log(&heap, &dispatcher));
    let target = closed.clone();
    let (_owner, closer) = heap.mutate(|mc| {
        let close = move |_: Gc<'_, u8>, _: &Mutation<'_>, (): &()| {
            target.with(|mc, log| ephemeron::close(mc, log));
        };
        let owner = mc.alloc(0);
        (mc.root(owner), dispatcher.port(mc, owner, close))
    });
    for number in 0..4 {
        [&first, &second].into_iter().for_each(|port| port.post(number).unwrap());
        (number == 1).then(|| closer.post(()).unwrap());
    }
    assert_eq!((dispatcher.drain(), dispatcher.pending()), (7, 0));
    assert_eq!((seen(&kept), seen(&closed)), (vec![0, 1, 2, 3], vec![0, 1]));
}
