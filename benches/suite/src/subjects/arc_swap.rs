//! A copy-on-write list behind an `ArcSwap`, so that a raise takes no lock.

use std::hint::black_box;
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use suite::workloads::Scale;
use suite::workloads::events::{self, SharedEvents, Tally};

use super::hand_rolled::Listener;

/// Keeps its listeners alive. It does less than a weak event does, and is the harder to beat.
pub fn strong(workload: &str, scale: Scale) -> Option<f64> {
    events::run_shared::<List<Arc<AnyListener>>>(workload, scale)
}

/// Upgrades each listener to call it.
pub fn weak(workload: &str, scale: Scale) -> Option<f64> {
    events::run_shared::<List<Weak<AnyListener>>>(workload, scale)
}

type AnyListener = dyn Listener<usize> + Send + Sync;

trait Entry: Send + Sync {
    fn new(listener: Arc<AnyListener>) -> Self;
    fn call(&self, thread: &usize);
}

impl Entry for Arc<AnyListener> {
    fn new(listener: Arc<AnyListener>) -> Self {
        listener
    }

    fn call(&self, thread: &usize) {
        self.hear(thread);
    }
}

impl Entry for Weak<AnyListener> {
    fn new(listener: Arc<AnyListener>) -> Self {
        Arc::downgrade(&listener)
    }

    fn call(&self, thread: &usize) {
        if let Some(listener) = self.upgrade() {
            listener.hear(thread);
        }
    }
}

struct List<E> {
    source: ArcSwap<Vec<E>>,
    listeners: Vec<Arc<Tally>>,
}

impl<E: Entry> SharedEvents for List<E> {
    fn new(listeners: usize) -> Self {
        let listeners: Vec<Arc<Tally>> = (0..listeners).map(|_| Arc::default()).collect();
        let entries = listeners.iter().map(|listener| E::new(listener.clone())).collect();
        Self { source: ArcSwap::from_pointee(entries), listeners }
    }

    fn raise(&self, thread: usize, times: usize) {
        for _ in 0..times {
            black_box(&self.source).load().iter().for_each(|entry| entry.call(&thread));
        }
    }

    fn heard(&self) -> Vec<u64> {
        self.listeners.iter().map(|listener| listener.total()).collect()
    }
}
