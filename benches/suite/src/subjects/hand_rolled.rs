//! What a Rust programmer writes without a collector.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::ptr;
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex};

use rustc_hash::FxHashMap;
use suite::workloads::events::{self, Events, MixedEvents, SharedEvents, Tally, Unsubscribe};
use suite::workloads::tables::{self, Table};
use suite::workloads::{Payload, Scale, payload};

pub fn vec_weak(workload: &str, scale: Scale) -> Option<f64> {
    events::run::<Lists<WeakEntry>>(workload, scale)
        .or_else(|| events::run_unsubscribe::<Lists<WeakEntry>>(workload, scale))
        .or_else(|| events::run_mixed::<MixedList>(workload, scale))
}

pub fn vec_box_fn(workload: &str, scale: Scale) -> Option<f64> {
    // Its closures hold their listeners strongly, so it is no peer for a weak raise.
    if workload.contains("raise") {
        return None;
    }
    events::run::<Lists<BoxedEntry>>(workload, scale)
        .or_else(|| events::run_multicast::<Lists<BoxedEntry>>(workload, scale))
}

pub fn fxhashmap(workload: &str, scale: Scale) -> Option<f64> {
    tables::run::<AddressMap>(workload, scale)
}

pub fn arc_mutex(workload: &str, scale: Scale) -> Option<f64> {
    events::run_shared::<ArcMutex>(workload, scale)
}

pub trait Listener<A> {
    fn hear(&self, argument: &A);
}

impl Listener<u64> for Cell<u64> {
    fn hear(&self, amount: &u64) {
        self.set(self.get() + amount);
    }
}

impl Listener<usize> for Tally {
    fn hear(&self, thread: &usize) {
        self.bump(*thread);
    }
}

/// One subscription in a `Vec`.
trait Entry: Sized {
    fn new(listener: &Rc<Cell<u64>>) -> Self;
    fn raise(list: &RefCell<Vec<Self>>, amount: &u64);
}

type WeakEntry = rc::Weak<dyn Listener<u64>>;

impl Entry for WeakEntry {
    fn new(listener: &Rc<Cell<u64>>) -> Self {
        Rc::<Cell<u64>>::downgrade(listener)
    }

    fn raise(list: &RefCell<Vec<Self>>, amount: &u64) {
        list.borrow_mut().retain(|weak| weak.upgrade().map(|live| live.hear(amount)).is_some());
    }
}

type BoxedEntry = Box<dyn Fn(&u64)>;

impl Entry for BoxedEntry {
    fn new(listener: &Rc<Cell<u64>>) -> Self {
        let listener = Rc::clone(listener);
        Box::new(move |amount| listener.hear(amount))
    }

    fn raise(list: &RefCell<Vec<Self>>, amount: &u64) {
        list.borrow().iter().for_each(|handler| handler(amount));
    }
}

struct Lists<E> {
    sources: Vec<RefCell<Vec<E>>>,
    listeners: Vec<Rc<Cell<u64>>>,
}

impl<E: Entry> Events for Lists<E> {
    fn new(sources: usize, listeners: usize) -> Self {
        Self {
            sources: (0..sources).map(|_| RefCell::default()).collect(),
            listeners: (0..listeners).map(|_| Rc::default()).collect(),
        }
    }

    fn subscribe_all(&mut self) {
        for (listener, source) in self.listeners.iter().zip(self.sources.iter().cycle()) {
            source.borrow_mut().push(E::new(listener));
        }
    }

    fn raise(&self, times: usize) {
        for source in &self.sources {
            (0..times).for_each(|_| E::raise(black_box(source), &1));
        }
    }

    fn heard(&self) -> Vec<u64> {
        self.listeners.iter().map(|listener| listener.get()).collect()
    }
}

impl Unsubscribe for Lists<WeakEntry> {
    fn unsubscribe(&mut self, order: &[usize]) {
        for &i in order {
            let target = Rc::as_ptr(&self.listeners[i]);
            let mut list = self.sources[0].borrow_mut();
            let at = list.iter().position(|weak| ptr::addr_eq(weak.as_ptr(), target));
            // Not `swap_remove`: listeners hear in the order they subscribed.
            list.remove(at.expect("subscribed"));
        }
    }
}

/// A listener of one of eight types.
struct Weighted<const WEIGHT: u64>(Cell<u64>);

impl<const WEIGHT: u64> Listener<u64> for Weighted<WEIGHT> {
    fn hear(&self, amount: &u64) {
        self.0.set(self.0.get() + amount * WEIGHT);
    }
}

#[derive(Default)]
struct MixedList {
    source: RefCell<Vec<WeakEntry>>,
    /// Each holds a listener, and reads its counter.
    listeners: Vec<Box<dyn Fn() -> u64>>,
}

impl MixedList {
    fn add<const WEIGHT: u64>(&mut self) {
        let listener = Rc::new(Weighted::<WEIGHT>(Cell::new(0)));
        self.source.get_mut().push(Rc::<Weighted<WEIGHT>>::downgrade(&listener));
        self.listeners.push(Box::new(move || listener.0.get()));
    }
}

impl MixedEvents for MixedList {
    fn new(weights: &[u64]) -> Self {
        let mut list = Self::default();
        for weight in weights {
            match weight {
                1 => list.add::<1>(),
                2 => list.add::<2>(),
                3 => list.add::<3>(),
                4 => list.add::<4>(),
                5 => list.add::<5>(),
                6 => list.add::<6>(),
                7 => list.add::<7>(),
                _ => list.add::<8>(),
            }
        }
        list
    }

    fn raise(&self, times: usize) {
        (0..times).for_each(|_| WeakEntry::raise(black_box(&self.source), &1));
    }

    fn heard(&self) -> Vec<u64> {
        self.listeners.iter().map(|heard| heard()).collect()
    }
}

struct AddressMap {
    map: FxHashMap<*const Payload, u64>,
    keys: Vec<Rc<Payload>>,
    probes: Vec<Rc<Payload>>,
}

impl Table for AddressMap {
    fn new(order: &[usize]) -> Self {
        let keys: Vec<_> = (0..order.len()).map(|i| Rc::new(payload(i))).collect();
        let probes = order.iter().map(|&i| Rc::clone(&keys[i])).collect();
        Self { map: FxHashMap::default(), keys, probes }
    }

    fn insert_all(&mut self) {
        for (key, i) in self.keys.iter().zip(0..) {
            self.map.insert(Rc::as_ptr(key), i);
        }
    }

    fn look_up_all(&self) -> u64 {
        self.probes.iter().map(|key| self.map[&Rc::as_ptr(key)]).sum()
    }
}

struct ArcMutex {
    source: Mutex<Vec<sync::Weak<dyn Listener<usize> + Send + Sync>>>,
    listeners: Vec<Arc<Tally>>,
}

impl SharedEvents for ArcMutex {
    fn new(listeners: usize) -> Self {
        let listeners: Vec<Arc<Tally>> = (0..listeners).map(|_| Arc::default()).collect();
        let source =
            listeners.iter().map(|listener| Arc::<Tally>::downgrade(listener) as _).collect();
        Self { source: Mutex::new(source), listeners }
    }

    fn raise(&self, thread: usize, times: usize) {
        for _ in 0..times {
            // Upgrades under the lock and calls outside it, so that a handler may subscribe.
            let mut list = black_box(&self.source).lock().expect("no handler panics");
            let mut snapshot = Vec::with_capacity(list.len());
            list.retain(|weak| weak.upgrade().map(|live| snapshot.push(live)).is_some());
            drop(list);
            snapshot.into_iter().for_each(|listener| listener.hear(&thread));
        }
    }

    fn heard(&self) -> Vec<u64> {
        self.listeners.iter().map(|listener| listener.total()).collect()
    }
}
