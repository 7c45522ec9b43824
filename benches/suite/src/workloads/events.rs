//! Raising, subscribing and unsubscribing. Every handler bumps a counter in its own listener.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use support::counting::retained_bytes;

use super::Scale;
use crate::measure::{median, nanos, shuffled};

/// Handler calls in one sample of a raise, on each thread.
const CALLS: usize = 2_000_000;
const LISTENERS: usize = 10_000;

/// Sources and listeners on one thread. A listener is a counter; its handler adds the argument.
pub trait Events {
    /// Rooted sources and listeners, not yet connected, and room for any subscription ids.
    fn new(sources: usize, listeners: usize) -> Self;
    /// Subscribes listener `i` to source `i`, or to the only source.
    fn subscribe_all(&mut self);
    /// Raises each source `times` times with `&1`, passing it through `black_box` every time.
    fn raise(&self, times: usize);
    /// Raises the only source `times` times, entering a new scope for each if there are scopes.
    fn raise_in_new_scopes(&self, times: usize) {
        self.raise(times);
    }
    /// Each listener's counter.
    fn heard(&self) -> Vec<u64>;
    /// A full collection, where there is a collector.
    fn collect(&mut self) {}
}

/// [`Events`] whose subscriptions can be ended singly.
pub trait Unsubscribe: Events {
    /// Removes the listeners numbered in `order` from the only source, one at a time.
    fn unsubscribe(&mut self, order: &[usize]);
}

/// One source whose weak listeners have eight different methods.
pub trait MixedEvents {
    /// Subscribes a rooted listener for each of `weights`, which run from 1 to 8. The method for a
    /// weight adds that many times the argument.
    fn new(weights: &[u64]) -> Self;
    /// As [`Events::raise`].
    fn raise(&self, times: usize);
    /// Each listener's counter.
    fn heard(&self) -> Vec<u64>;
}

/// One source that any thread may raise. Each listener holds a [`Tally`].
pub trait SharedEvents: Sync {
    /// A source with rooted listeners, subscribed weakly unless the subject says otherwise.
    fn new(listeners: usize) -> Self;
    /// Raises `times` times with `&thread`, passing the source through `black_box` every time.
    fn raise(&self, thread: usize, times: usize);
    /// Each listener's [`Tally::total`].
    fn heard(&self) -> Vec<u64>;
}

/// A counter for each of two threads, 128 bytes from anything else, so that the handlers
/// themselves do not contend.
pub struct Tally([AtomicU64; 48]);

impl Default for Tally {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; 48])
    }
}

impl Tally {
    /// Counts one call on thread 0 or 1.
    #[inline]
    pub fn bump(&self, thread: usize) {
        let counter = &self.0[16 + 16 * (thread & 1)];
        counter.store(counter.load(Relaxed) + 1, Relaxed);
    }

    /// The calls on both threads.
    pub fn total(&self) -> u64 {
        self.0.iter().map(|counter| counter.load(Relaxed)).sum()
    }
}

/// Runs a workload on weak subscriptions.
pub fn run<E: Events>(workload: &str, scale: Scale) -> Option<f64> {
    Some(match workload {
        "raise_1" => raise::<E>(1, E::raise),
        "scope_raise" => raise::<E>(1, E::raise_in_new_scopes),
        "raise_10" => raise::<E>(10 * scale, E::raise),
        "raise_1000" => raise::<E>(1_000 * scale, E::raise),
        "subscribe_only" => subscribe::<E>(LISTENERS * scale),
        "subscription_bytes" => bytes::<E>(1, LISTENERS * scale),
        "lone_subscription_bytes" => bytes::<E>(100_000 * scale, 100_000 * scale),
        _ => return None,
    })
}

/// `multicast`: as `raise_1000`, for a source that holds its 1,000† entries strongly.
pub fn run_multicast<E: Events>(workload: &str, scale: Scale) -> Option<f64> {
    (workload == "multicast").then(|| raise::<E>(1_000 * scale, E::raise))
}

/// `raise_mixed`: as `raise_1000`, with the 1,000† listeners' eight methods in shuffled order.
pub fn run_mixed<E: MixedEvents>(workload: &str, scale: Scale) -> Option<f64> {
    (workload == "raise_mixed").then(|| {
        let weights = Vec::from_iter(shuffled(1_000 * scale).iter().map(|&i| i as u64 % 8 + 1));
        let events = E::new(&weights);
        let (time, raised) = time_raises(weights.len(), |times| events.raise(times));
        assert_eq!(events.heard(), Vec::from_iter(weights.iter().map(|weight| weight * raised)));
        time
    })
}

/// `unsubscribe`: removes all 10k† listeners of one source in shuffled order. Per listener.
pub fn run_unsubscribe<E: Unsubscribe>(workload: &str, scale: Scale) -> Option<f64> {
    (workload == "unsubscribe").then(|| {
        let order = shuffled(LISTENERS * scale);
        median(|| {
            let mut events = E::new(1, order.len());
            events.subscribe_all();
            events.raise(1);
            let time = nanos(|| events.unsubscribe(&order));
            events.raise(1);
            assert_eq!(events.heard(), vec![1; order.len()]);
            time / order.len() as f64
        })
    })
}

/// Runs `shared_raise` or `shared_raise_2_threads`.
pub fn run_shared<E: SharedEvents>(workload: &str, scale: Scale) -> Option<f64> {
    Some(match workload {
        "shared_raise" => shared_raise::<E>(1, 10 * scale),
        "shared_raise_2_threads" => shared_raise::<E>(2, 10 * scale),
        _ => return None,
    })
}

/// `raise_1`, `raise_10`, `raise_1000`: raises one source of 1, 10† or 1,000† live listeners, 2M
/// handler calls in one scope. `scope_raise`: as `raise_1`, with a scope for each raise. Per call.
fn raise<E: Events>(listeners: usize, raise: impl Fn(&E, usize)) -> f64 {
    let mut events = E::new(1, listeners);
    events.subscribe_all();
    let (time, raised) = time_raises(listeners, |times| raise(&events, times));
    assert_eq!(events.heard(), vec![raised; listeners]);
    time
}

/// The time for each handler call, and the number of raises that it took to measure.
fn time_raises(listeners: usize, raise: impl Fn(usize)) -> (f64, u64) {
    let times = CALLS.div_ceil(listeners);
    let mut raised = 0;
    let time = median(|| {
        raised += times as u64;
        nanos(|| raise(times))
    });
    (time / (times * listeners) as f64, raised)
}

/// `subscribe_only`: adds 10k† existing listeners to a new source. Per listener.
fn subscribe<E: Events>(listeners: usize) -> f64 {
    median(|| {
        let mut events = E::new(1, listeners);
        let time = nanos(|| events.subscribe_all());
        events.raise(1);
        assert_eq!(events.heard(), vec![1; listeners]);
        time / listeners as f64
    })
}

/// `subscription_bytes`, `lone_subscription_bytes`: what subscribing adds, between two full
/// collections, for 10k† listeners on one source or 100k† sources with one each. Per subscription.
/// The sources and listeners themselves exist beforehand and are not counted.
fn bytes<E: Events>(sources: usize, listeners: usize) -> f64 {
    let mut events = E::new(sources, listeners);
    events.collect();
    let bytes = retained_bytes(|| {
        events.subscribe_all();
        events.collect();
    });
    events.raise(1);
    assert_eq!(events.heard(), vec![1; listeners]);
    bytes / listeners as f64
}

/// `shared_raise`, `shared_raise_2_threads`: one or two new threads raise the same source of 10†
/// listeners, each making 2M handler calls in one scope. Wall time over the calls of all threads.
fn shared_raise<E: SharedEvents>(threads: usize, listeners: usize) -> f64 {
    let events = &E::new(listeners);
    let times = CALLS.div_ceil(listeners);
    let mut raised = 0;
    let time = median(|| {
        raised += (threads * times) as u64;
        nanos(|| {
            thread::scope(|scope| {
                for thread in 0..threads {
                    scope.spawn(move || events.raise(thread, times));
                }
            });
        })
    });
    assert_eq!(events.heard(), vec![raised; listeners]);
    time / (threads * times * listeners) as f64
}
