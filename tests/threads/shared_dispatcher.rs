//! Listeners of a shared heap that are called on their own thread.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;

use ephemeron::close;
use ephemeron::sync::prelude::*;
use ephemeron::threads::{Job, SharedDispatcher};

use crate::{Count, FOREVER, collect};

/// A listener whose lambda is not `Send`.
struct Scene {
    event: Root<Event<'static, u32>>,
    owner: Root<u32>,
    id: SubscriptionId,
    heard: Rc<RefCell<Vec<u32>>>,
    dispatcher: SharedDispatcher,
    heap: Heap,
}

impl Scene {
    fn new(capacity: usize) -> Self {
        let heap = Heap::shared();
        let dispatcher = SharedDispatcher::bounded(&heap, capacity);
        let (heard, home) = (Rc::new(RefCell::new(Vec::new())), thread::current().id());
        let (event, owner, id) = heap.mutate(|mc| {
            let (event, owner, heard) = (mc.alloc(Event::new()), mc.alloc(0_u32), heard.clone());
            let id = dispatcher.listen(mc, &*event, owner, move |owner, _, number: &u32| {
                assert_eq!(thread::current().id(), home);
                heard.borrow_mut().push(*owner + number);
            });
            (mc.root(event), mc.root(owner), id)
        });
        Self { event, owner, id, heard, dispatcher, heap }
    }

    fn raise(&self, number: u32) {
        self.event.with(|mc, event| event.raise(mc, &number));
    }

    fn drain(&self) -> Vec<u32> {
        self.dispatcher.drain();
        self.heard.take()
    }
}

#[test]
fn raises_on_other_threads_arrive_on_the_dispatchers_once_and_in_order() {
    let scene = Scene::new(8);
    let (event, mut heard) = (&scene.event, Vec::new());
    thread::scope(|threads| {
        for worker in 0..3_u32 {
            let raise = move |n: u32| event.with(|mc, event| event.raise(mc, &(worker * 200 + n)));
            threads.spawn(move || (0..200).for_each(raise));
        }
        while heard.len() < 600 {
            assert!(scene.dispatcher.wait(FOREVER) && scene.dispatcher.pending() <= 8);
            heard.extend(scene.drain());
        }
    });
    heard.sort_by_key(|number| number / 200);
    assert_eq!(heard, Vec::from_iter(0..600));
}

#[test]
fn a_raise_on_the_dispatchers_own_thread_is_queued_even_when_the_queue_is_full() {
    let scene = Scene::new(1);
    (1..=3).for_each(|number| scene.raise(number));
    assert!(scene.heard.borrow().is_empty());
    assert_eq!(scene.drain(), [1, 2, 3]);
}

#[test]
fn ending_the_subscription_in_any_way_drops_its_queued_raises_and_its_lambda() {
    let endings: [fn(&mut Scene); 5] = [
        |scene| scene.event.with(|mc, event| assert!(event.unsubscribe(mc, scene.id))),
        |scene| drop(scene.event.with(|mc, event| event.guard(mc, scene.id))),
        |scene| scene.owner.with(disconnect),
        |scene| scene.owner.with(|mc, owner| close(mc, owner)),
        |scene| scene.owner = scene.heap.mutate(|mc| mc.root(mc.alloc(0_u32))),
    ];
    for (index, end) in endings.into_iter().enumerate() {
        let mut scene = Scene::new(8);
        scene.raise(1);
        end(&mut scene);
        scene.event = scene.heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
        collect(&scene.heap);
        assert_eq!((scene.drain(), Rc::strong_count(&scene.heard)), (vec![], 1), "ending {index}");
    }
}

#[test]
fn the_last_raises_of_a_collected_source_still_arrive() {
    let mut scene = Scene::new(8);
    scene.raise(1);
    scene.event = scene.heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    collect(&scene.heap);
    assert_eq!(scene.drain(), [1]);
    collect(&scene.heap);
    assert_eq!((scene.drain(), Rc::strong_count(&scene.heard)), (vec![], 1));
}

#[test]
fn closing_on_another_thread_wakes_the_loop_to_drop_the_lambda_at_home() {
    let (scene, wakes) = (Scene::new(8), Count::default());
    let (counted, owner) = (wakes.clone(), scene.owner.clone());
    scene.dispatcher.on_wake(move || counted.bump());
    thread::spawn(move || owner.with(|mc, owner| close(mc, owner))).join().unwrap();
    assert_eq!((wakes.get(), Rc::strong_count(&scene.heard)), (1, 2));
    scene.drain();
    assert_eq!((wakes.get(), Rc::strong_count(&scene.heard)), (1, 1));
}

#[test]
fn dropping_the_dispatcher_unsubscribes() {
    let Scene { event, dispatcher, owner: _owner, heap: _heap, .. } = Scene::new(8);
    assert_eq!(event.with(|mc, event| event.weak_count(mc)), 1);
    drop(dispatcher);
    assert_eq!(event.with(|mc, event| event.weak_count(mc)), 0);
}

#[test]
fn ports_calls_and_callbacks_run_in_a_drain_and_ports_close_with_their_owner() {
    let scene = Scene::new(8);
    let Scene { dispatcher, heard, .. } = &scene;
    let (for_port, for_work, event) = (heard.clone(), heard.clone(), scene.event.clone());
    let ports = scene.event.with(|mc, event| {
        let owner = scene.owner.get(mc);
        let forward = closure!(mc, [event], |mc, number: &u32| event.raise(mc, number));
        [
            dispatcher.port(mc, owner, move |_, _, &number| for_port.borrow_mut().push(number)),
            dispatcher.delegate_port(mc, owner, forward),
            dispatcher.event_port(mc, event, |event| event),
        ]
    });
    let calls = dispatcher.call_port();
    thread::scope(|threads| {
        threads.spawn(|| {
            ports.iter().zip(1..).for_each(|(port, number)| port.post(number).unwrap());
            calls.post(move |mc| event.get(mc).raise(mc, &4)).unwrap();
        });
    });
    let elsewhere = |job: Job| thread::spawn(|| job.run()).join().unwrap();
    let callback = move |_: &Mutation<'_>, call: &ephemeron::threads::AsyncResult<u32>| {
        for_work.borrow_mut().push(call.end_invoke().unwrap());
    };
    dispatcher.begin_work_on(&elsewhere, || 5, callback, ());
    assert_eq!((scene.drain(), scene.drain()), (vec![1, 5], vec![2, 3, 4]));

    scene.owner.with(|mc, owner| close(mc, owner));
    assert_eq!(ports.each_ref().map(|port| port.is_closed()), [true, true, false]);
}
