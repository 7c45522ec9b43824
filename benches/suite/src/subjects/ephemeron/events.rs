//! Events and delegates.

use std::cell::Cell;
use std::hint::black_box;

use ephemeron::prelude::*;
use ephemeron::{Leaf, sync};
use suite::workloads::Scale;
use suite::workloads::events::{self, Events, MixedEvents, SharedEvents, Tally, Unsubscribe};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    events::run::<WeakEvents>(workload, scale)
        .or_else(|| events::run_mixed::<WeakEvents>(workload, scale))
        .or_else(|| events::run_unsubscribe::<WeakEvents>(workload, scale))
        .or_else(|| events::run_multicast::<Multicast>(workload, scale))
        .or_else(|| events::run_shared::<SharedEvent>(workload, scale))
}

#[derive(Trace, Default)]
struct Counter(Cell<u64>);

impl Counter {
    fn hear(&self, _: &Mutation<'_>, amount: &u64) {
        self.0.set(self.0.get() + amount);
    }

    fn hear_weighted<const WEIGHT: u64>(&self, _: &Mutation<'_>, amount: &u64) {
        self.0.set(self.0.get() + amount * WEIGHT);
    }
}

#[derive(Trace)]
struct Wiring<'gc, S: 'gc> {
    sources: Vec<Gc<'gc, S>>,
    listeners: Vec<Gc<'gc, Counter>>,
}

impl<'gc, S: Trace<'gc> + Default> Wiring<'gc, S> {
    fn new(mc: &Mutation<'gc>, sources: usize, listeners: usize) -> Gc<'gc, Self> {
        mc.alloc(Self {
            sources: (0..sources).map(|_| mc.alloc(S::default())).collect(),
            listeners: (0..listeners).map(|_| mc.alloc(Counter::default())).collect(),
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (&Gc<'gc, Counter>, &Gc<'gc, S>)> {
        self.listeners.iter().zip(self.sources.iter().cycle())
    }

    fn heard(&self) -> Vec<u64> {
        self.listeners.iter().map(|listener| listener.0.get()).collect()
    }
}

struct WeakEvents {
    heap: Heap,
    wiring: Root<Wiring<'static, Event<'static, u64>>>,
}

impl Events for WeakEvents {
    fn new(sources: usize, listeners: usize) -> Self {
        let heap = Heap::new();
        Self {
            wiring: heap.mutate(|mc| mc.root(Wiring::<Event<u64>>::new(mc, sources, listeners))),
            heap,
        }
    }

    fn subscribe_all(&mut self) {
        self.wiring.with(|mc, wiring| {
            for (&listener, source) in wiring.pairs() {
                source.add_weak(mc, listener, Counter::hear);
            }
        });
    }

    fn raise(&self, times: usize) {
        self.wiring.with(|mc, wiring| {
            for &source in &wiring.sources {
                (0..times).for_each(|_| black_box(source).raise(mc, &1));
            }
        });
    }

    fn raise_in_new_scopes(&self, times: usize) {
        let source = self.wiring.with(|mc, wiring| mc.root(wiring.sources[0]));
        (0..times).for_each(|_| black_box(&source).with(|mc, source| source.raise(mc, &1)));
    }

    fn heard(&self) -> Vec<u64> {
        self.wiring.with(|_, wiring| wiring.heard())
    }

    fn collect(&mut self) {
        self.heap.collect();
    }
}

impl MixedEvents for WeakEvents {
    fn new(weights: &[u64]) -> Self {
        let events: Self = Events::new(1, weights.len());
        events.wiring.with(|mc, wiring| {
            for ((&listener, source), weight) in wiring.pairs().zip(weights) {
                match weight {
                    1 => source.add_weak(mc, listener, Counter::hear_weighted::<1>),
                    2 => source.add_weak(mc, listener, Counter::hear_weighted::<2>),
                    3 => source.add_weak(mc, listener, Counter::hear_weighted::<3>),
                    4 => source.add_weak(mc, listener, Counter::hear_weighted::<4>),
                    5 => source.add_weak(mc, listener, Counter::hear_weighted::<5>),
                    6 => source.add_weak(mc, listener, Counter::hear_weighted::<6>),
                    7 => source.add_weak(mc, listener, Counter::hear_weighted::<7>),
                    _ => source.add_weak(mc, listener, Counter::hear_weighted::<8>),
                };
            }
        });
        events
    }

    fn raise(&self, times: usize) {
        Events::raise(self, times);
    }

    fn heard(&self) -> Vec<u64> {
        Events::heard(self)
    }
}

impl Unsubscribe for WeakEvents {
    fn unsubscribe(&mut self, order: &[usize]) {
        self.wiring.with(|mc, wiring| {
            for &i in order {
                assert!(wiring.sources[0].remove_weak(mc, wiring.listeners[i], Counter::hear));
            }
        });
    }
}

type Field<'gc> = GcCell<'gc, Option<Delegate<'gc, u64>>>;

struct Multicast {
    _heap: Heap,
    wiring: Root<Wiring<'static, Field<'static>>>,
}

impl Events for Multicast {
    fn new(sources: usize, listeners: usize) -> Self {
        let heap = Heap::new();
        let wiring = heap.mutate(|mc| mc.root(Wiring::<Field>::new(mc, sources, listeners)));
        Self { _heap: heap, wiring }
    }

    fn subscribe_all(&mut self) {
        self.wiring.with(|mc, wiring| {
            for (&listener, source) in wiring.pairs() {
                let added = Delegate::new(mc, listener, Counter::hear);
                source.set(mc, Some(source.get().map_or(added, |chain| chain.combine(mc, added))));
            }
        });
    }

    fn raise(&self, times: usize) {
        self.wiring.with(|mc, wiring| {
            for chain in wiring.sources.iter().filter_map(|source| source.get()) {
                (0..times).for_each(|_| black_box(chain).invoke(mc, &1));
            }
        });
    }

    fn heard(&self) -> Vec<u64> {
        self.wiring.with(|_, wiring| wiring.heard())
    }
}

#[derive(Trace)]
struct SharedWiring<'gc> {
    source: sync::Event<'gc, usize>,
    listeners: Vec<Gc<'gc, Leaf<Tally>>>,
}

struct SharedEvent {
    _heap: sync::Heap,
    wiring: sync::Root<SharedWiring<'static>>,
}

impl SharedEvents for SharedEvent {
    fn new(listeners: usize) -> Self {
        let heap = Heap::shared();
        let wiring = heap.mutate(|mc| {
            let listeners: Vec<_> =
                (0..listeners).map(|_| mc.alloc(Leaf(Tally::default()))).collect();
            let source = sync::Event::new();
            for &listener in &listeners {
                source.listen(mc, listener, |tally, _, &thread| tally.bump(thread));
            }
            mc.root(mc.alloc(SharedWiring { source, listeners }))
        });
        Self { _heap: heap, wiring }
    }

    fn raise(&self, thread: usize, times: usize) {
        self.wiring.with(|mc, wiring| {
            (0..times).for_each(|_| black_box(wiring).source.raise(mc, &thread));
        });
    }

    fn heard(&self) -> Vec<u64> {
        self.wiring.with(|_, wiring| wiring.listeners.iter().map(|tally| tally.total()).collect())
    }
}
