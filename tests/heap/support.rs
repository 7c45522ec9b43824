//! Objects that report their own fate, and ways to drive a collection.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::{Collection, HeapBuilder, MAX_GENERATION, Pacing};

/// A heap that collects only when asked.
pub fn manual() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).build()
}

/// Like [`manual`], poisoning freed cells and checking itself after each collection.
pub fn verified() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).build()
}

/// Hands out tokens and counts the drops of each.
#[derive(Clone, Default)]
pub struct Ledger(Rc<RefCell<Vec<u32>>>);

#[derive(Trace)]
pub struct Token {
    id: usize,
    ledger: Ledger,
}

impl Ledger {
    pub fn token(&self) -> Token {
        let mut drops = self.0.borrow_mut();
        drops.push(0);
        Token { id: drops.len() - 1, ledger: self.clone() }
    }

    /// The tokens not yet dropped. It also checks that none was dropped twice.
    #[track_caller]
    pub fn live(&self) -> usize {
        let drops = self.0.borrow();
        assert!(drops.iter().all(|&count| count <= 1), "a token was dropped twice");
        drops.iter().filter(|&&count| count == 0).count()
    }
}

impl Token {
    pub fn is_live(&self) -> bool {
        self.ledger.0.borrow()[self.id] == 0
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.ledger.0.borrow_mut()[self.id] += 1;
    }
}

/// Runs a closure when it is dropped.
#[derive(Trace)]
pub struct OnDrop(Cell<Option<Box<dyn FnOnce()>>>);

pub fn on_drop(action: impl FnOnce() + 'static) -> OnDrop {
    OnDrop(Cell::new(Some(Box::new(action))))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

pub type Link<'gc> = Option<Gc<'gc, Node<'gc>>>;

#[derive(Trace)]
pub struct Node<'gc> {
    pub token: Token,
    pub next: GcCell<'gc, Link<'gc>>,
}

pub fn node<'gc>(mc: &Mutation<'gc>, ledger: &Ledger, next: Link<'gc>) -> Gc<'gc, Node<'gc>> {
    mc.alloc(Node { token: ledger.token(), next: GcCell::new(next) })
}

pub fn chain<'gc>(mc: &Mutation<'gc>, ledger: &Ledger, length: usize) -> Gc<'gc, Node<'gc>> {
    (1..length).fold(node(mc, ledger, None), |next, _| node(mc, ledger, Some(next)))
}

/// Brings every live object to the oldest generation.
pub fn age(heap: &Heap) {
    for _ in 0..MAX_GENERATION {
        heap.collect();
    }
}

pub fn steps(heap: &Heap, work: impl FnOnce()) -> u64 {
    let before = heap.stats().collector_steps;
    work();
    heap.stats().collector_steps - before
}

/// Runs the collection in progress, or a new full one, to its end.
pub fn finish_in_slices(heap: &Heap, steps: usize) {
    while heap.collect_slice(MAX_GENERATION, steps) != Collection::Done {}
}

/// Calls `scenario` with a function that stops a full collection after 0, 1, 2... of the smallest
/// slices, until one gets to the end. So every phase is covered, however the collector divides them.
pub fn at_every_point_of_a_collection(mut scenario: impl FnMut(&dyn Fn(&Heap))) {
    let finished = Cell::new(false);
    for slices in 0.. {
        scenario(&|heap| {
            finished.set((0..slices).any(|_| heap.collect_slice(2, 1) == Collection::Done));
        });
        if finished.get() {
            return assert!(slices > 2, "the collection was not sliced");
        }
    }
}

#[track_caller]
pub fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).err().expect("it should have panicked");
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| payload.downcast_ref().cloned()).expect("a panic with a message")
}

/// A clock for one test's heaps. Time passes when the test says, and a little at each reading.
pub mod clock {
    use std::cell::Cell;
    use std::time::Duration;

    use ephemeron::HeapBuilder;

    thread_local! {
        static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
        static READINGS: Cell<u64> = const { Cell::new(0) };
        static SLOWDOWN: Cell<u32> = const { Cell::new(1) };
    }

    /// What a reading takes. The collector reads the clock about once for each thousand steps.
    pub const TICK: Duration = Duration::from_micros(10);

    pub fn builder() -> HeapBuilder {
        // On WebAssembly, all tests share a thread.
        NOW.take();
        READINGS.take();
        SLOWDOWN.set(1);
        ephemeron_gc::test_hooks::with_clock(HeapBuilder::new(), || {
            READINGS.set(READINGS.get() + 1);
            wait(TICK * SLOWDOWN.get());
            now()
        })
    }

    pub fn now() -> Duration {
        NOW.get()
    }

    /// Makes each reading take `times` ticks, as on a slow machine.
    pub fn slow_down(times: u32) {
        SLOWDOWN.set(times);
    }

    pub fn readings() -> u64 {
        READINGS.get()
    }

    pub fn wait(time: Duration) {
        NOW.set(now() + time);
    }
}

/// Runs the tests that follow on a local heap and on a shared one, which `build` makes.
macro_rules! in_both_modes {
    ($($item:item)*) => {
        mod local {
            #[allow(unused_imports, reason = "not every suite has a long container")]
            use ephemeron::{GcVec, prelude::*};
            use super::*;
            fn build(builder: ephemeron::HeapBuilder) -> Heap {
                builder.build()
            }
            $($item)*
        }
        mod shared {
            #[allow(unused_imports, reason = "not every suite has a long container")]
            use ephemeron::sync::{GcVec, prelude::*};
            use super::*;
            fn build(builder: ephemeron::HeapBuilder) -> Heap {
                builder.build_shared()
            }
            $($item)*
        }
    };
}
pub(crate) use in_both_modes;
