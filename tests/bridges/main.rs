//! Listeners, callbacks, tasks and containers from outside the heap.

#![cfg(not(loom))]

mod arena;
mod callbacks;
mod containers;
mod counted;
mod tasks;

use std::sync::Arc;

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, Pacing};

type Source = Root<Event<'static, u32>>;

/// A heap that collects only when asked, and checks itself when it does.
fn manual_heap() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).build()
}

fn new_source(heap: &Heap) -> Source {
    heap.mutate(|mc| mc.root(mc.alloc(Event::<u32>::new())))
}

fn raise(source: &Source, value: u32) {
    source.with(|mc, event| event.raise(mc, &value));
}

fn entries(source: &Source) -> usize {
    source.with(|mc, event| event.weak_count(mc))
}

/// Counts its clones, to show what has been dropped.
#[derive(Clone, Default, PartialEq, Eq, Hash, Trace)]
struct Token(Arc<()>);

impl Token {
    fn clones(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}
