//! Eight threads subscribe, raise, drop and collect.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use ephemeron::sync::prelude::*;
use ephemeron::{HeapBuilder, Pacing};

use crate::{Count, Mortal, collect};

const THREADS: usize = 8;
const EVENTS: usize = 3;

/// Each event's argument is the number of the thread that raised it.
#[derive(Trace, Default)]
struct Hub<'gc> {
    events: [Event<'gc, usize>; EVENTS],
    notes: ConditionalWeakTable<'gc, Listener<'gc>, Gc<'gc, (Gc<'gc, Listener<'gc>>, u64)>>,
    latest: GcCell<'gc, Option<Gc<'gc, [u64; 2]>>>,
}

#[derive(Trace)]
struct Listener<'gc> {
    heard: [AtomicU64; THREADS],
    /// Written by every thread's raises, to keep the barrier busy.
    scrap: GcCell<'gc, Option<Gc<'gc, usize>>>,
    life: Mortal,
}

impl<'gc> Listener<'gc> {
    fn new(mc: &Mutation<'gc>, drops: &Count) -> Gc<'gc, Self> {
        mc.alloc(Self { heard: Default::default(), scrap: GcCell::new(None), life: drops.mortal() })
    }

    fn hear(&self, mc: &Mutation<'gc>, thread: &usize) {
        self.heard[*thread].fetch_add(1, Relaxed);
        let earlier = self.scrap.replace(mc, Some(mc.alloc(*thread)));
        assert!(earlier.is_none_or(|thread| *thread < THREADS));
    }
}

/// A thread's listener, which must hear exactly the raises that this thread makes meanwhile.
struct Held {
    root: Root<Listener<'static>>,
    event: usize,
    id: SubscriptionId,
    raises_before: u64,
    note: u64,
}

struct Worker<'a> {
    number: usize,
    heap: &'a Heap,
    hub: &'a Root<Hub<'static>>,
    drops: &'a Count,
    random: fastrand::Rng,
    held: Vec<Held>,
    raises: [u64; EVENTS],
    made: usize,
}

impl Worker<'_> {
    fn step(&mut self) {
        let event = self.random.usize(..EVENTS);
        match self.random.u32(..100) {
            0..30 if self.held.len() < 12 => self.subscribe(event),
            0..55 if !self.held.is_empty() => self.release(),
            97 => _ = self.heap.collect_generation(self.random.usize(..3)),
            98 | 99 => _ = self.heap.collect_slice(2, self.random.usize(1..200)),
            _ => self.raise(event),
        }
    }

    fn subscribe(&mut self, event: usize) {
        let (note, is_lambda) = (self.random.u64(..), self.random.bool());
        let (root, id) = self.hub.with(|mc, hub| {
            let listener = Listener::new(mc, self.drops);
            hub.notes.add(mc, listener, mc.alloc((listener, note))).unwrap();
            let id = if is_lambda {
                let hear = closure!(mc, [listener], |mc, thread| listener.hear(mc, thread));
                hub.events[event].add_while(mc, listener, hear)
            } else {
                hub.events[event].add_weak(mc, listener, Listener::hear)
            };
            (mc.root(listener), id)
        });
        self.made += 1;
        self.held.push(Held { root, event, id, raises_before: self.raises[event], note });
    }

    fn raise(&mut self, event: usize) {
        self.raises[event] += 1;
        let word = self.random.u64(..);
        self.hub.with(|mc, hub| {
            hub.events[event].raise(mc, &self.number);
            let earlier = hub.latest.replace(mc, Some(mc.alloc([word, !word])));
            assert!(earlier.is_none_or(|pair| pair[0] == !pair[1]));
        });
    }

    fn release(&mut self) {
        let held = self.held.swap_remove(self.random.usize(..self.held.len()));
        let (expected, way) = (self.raises[held.event] - held.raises_before, self.random.u32(..4));
        let root = held.root.downgrade().upgrade().expect("it is rooted");
        self.hub.with(|mc, hub| {
            let (listener, event) = (root.get(mc), &hub.events[held.event]);
            assert_eq!(hub.notes.get(mc, listener).map(|note| note.1), Some(held.note));
            match way {
                0 => assert!(event.unsubscribe(mc, held.id)),
                1 => disconnect(mc, listener),
                2 => drop(event.guard(mc, held.id)),
                _ => {}
            }
        });
        self.raise(held.event);
        let heard = root.with(|_, listener| listener.heard[self.number].load(Relaxed));
        assert_eq!(heard, expected + u64::from(way == 3));
    }
}

fn stress(heap: &Heap, steps: usize) {
    let drops = Count::default();
    let (hub, witness) = heap.mutate(|mc| {
        let (hub, witness) = (mc.alloc(Hub::default()), Listener::new(mc, &drops));
        hub.events.iter().for_each(|event| _ = event.add_weak(mc, witness, Listener::hear));
        (mc.root(hub), mc.root(witness))
    });
    let run = |number| {
        let mut worker = Worker {
            number,
            heap,
            hub: &hub,
            drops: &drops,
            random: fastrand::Rng::with_seed(number as u64),
            held: Vec::new(),
            raises: [0; EVENTS],
            made: 0,
        };
        (0..steps).for_each(|_| worker.step());
        while !worker.held.is_empty() {
            worker.release();
        }
        (worker.raises.iter().sum::<u64>(), worker.made)
    };
    let totals = thread::scope(|threads| {
        let workers: [_; THREADS] = std::array::from_fn(|i| threads.spawn(move || run(i)));
        workers.map(|worker| worker.join().unwrap())
    });

    let heard = witness.with(|_, witness| witness.heard.each_ref().map(|n| n.load(Relaxed)));
    assert_eq!(heard, totals.map(|(raises, _)| raises));
    assert!(heap.stats().collections[0] > 0);
    drop(witness);
    collect(heap);
    hub.with(|mc, hub| {
        assert!(hub.events.iter().all(|event| event.is_empty(mc)) && hub.notes.is_empty(mc));
    });
    drop(hub);
    collect(heap);
    // A background collector may be the one running the last destructors.
    let made = totals.iter().map(|(_, made)| made).sum::<usize>() + 1;
    crate::until(|| drops.get() >= made && heap.stats().objects == 0);
    assert_eq!(drops.get(), made);
}

#[test]
fn eight_threads_deliver_exactly_and_leave_nothing_alive() {
    stress(&HeapBuilder::new().verify(true).build_shared(), 6000);
}

#[test]
fn so_they_do_with_a_background_collector() {
    let heap = Heap::shared();
    let _collector = heap.collect_in_background().unwrap();
    stress(&heap, 6000);
}

#[test]
fn so_they_do_with_a_collection_at_every_chance() {
    stress(&HeapBuilder::new().pacing(Pacing::Stress).build_shared(), 300);
}
