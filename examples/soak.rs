//! Subscribes, raises and drops for a long time, and fails unless memory stays flat and goes back
//! to the system after a peak. The heap is never asked to collect until the peak is over.
//!
//! Run it with `cargo run --release --example soak -- [OPERATIONS]`. The default is 100,000,000.

use std::cell::Cell;
use std::process::ExitCode;

use ephemeron::prelude::*;

const MIB: f64 = (1 << 20) as f64;
const SOURCES: usize = 1000;
const LISTENERS: usize = 10_000;
const PEAK_LISTENERS: usize = 2_000_000;
const ROUNDS_PER_SCOPE: u64 = 500;
/// A round subscribes a listener, raises its event and drops an older listener.
const OPERATIONS_PER_SCOPE: u64 = 3 * ROUNDS_PER_SCOPE;
const INTERVALS: u64 = 10;
/// With fewer, the first intervals end before memory has reached its steady level.
const LEAST_OPERATIONS: u64 = 3_000_000;

#[derive(Trace, Default)]
struct Listener {
    last_heard: Cell<u64>,
    guard: Cell<Option<Subscription>>,
}

impl Listener {
    fn on_tick(&self, _: &Mutation<'_>, tick: &u64) {
        self.last_heard.set(*tick);
    }
}

type Sources<'gc> = [Event<'gc, u64>];

struct Soak {
    heap: Heap,
    sources: Root<Sources<'static>>,
    listeners: Vec<Root<Listener>>,
    random: fastrand::Rng,
}

impl Soak {
    fn new() -> Self {
        let heap = Heap::new();
        let (sources, listeners) = heap.mutate(|mc| {
            let listeners = (0..LISTENERS).map(|_| mc.root(mc.alloc(Listener::default())));
            (mc.root(mc.alloc_slice((0..SOURCES).map(|_| Event::new()))), listeners.collect())
        });
        Self { heap, sources, listeners, random: fastrand::Rng::with_seed(1) }
    }

    /// Returns the most memory in use along the way.
    fn churn(&mut self, scopes: u64) -> Memory {
        let mut most = Memory::default();
        for scope in 0..scopes {
            self.heap.mutate(|mc| {
                for tick in 1..=ROUNDS_PER_SCOPE {
                    let (sources, listener) = (self.sources.get(mc), mc.alloc(Listener::default()));
                    let source = &sources[self.random.usize(..SOURCES)];
                    subscribe(mc, source, listener, self.random.u8(..4));
                    source.raise(mc, &tick);
                    assert_eq!(listener.last_heard.get(), tick, "a call was lost");

                    let slot = &mut self.listeners[self.random.usize(..LISTENERS)];
                    let closed = std::mem::replace(slot, mc.root(listener));
                    if self.random.u8(..16) == 0 {
                        disconnect(mc, closed.get(mc));
                    }
                }
            });
            if scope % 8 == 0 {
                most = most.max(Memory::of(&self.heap));
            }
        }
        most
    }

    /// Returns the memory in use while a crowd of extra listeners is alive.
    fn peak(&self) -> Memory {
        let _crowd = self.sources.with(|mc, sources| {
            let crowd = mc.alloc_slice((0..PEAK_LISTENERS).map(|_| mc.alloc(Listener::default())));
            for (&listener, source) in crowd.iter().zip(sources.iter().cycle()) {
                source.add_weak(mc, listener, Listener::on_tick);
            }
            mc.root(crowd)
        });
        Memory::of(&self.heap)
    }
}

fn subscribe<'gc>(mc: &Mutation<'gc>, source: &Event<'gc, u64>, to: Gc<'gc, Listener>, way: u8) {
    let id = match way {
        0 => source.listen(mc, to, |listener, mc, tick| listener.on_tick(mc, tick)),
        1 => source.add_while(mc, to, closure!(mc, [to], |mc, tick| to.on_tick(mc, tick))),
        _ => source.add_weak(mc, to, Listener::on_tick),
    };
    if way == 3 {
        to.guard.set(Some(source.guard(mc, id)));
    }
}

/// In MiB. The resident set is known on Linux only.
#[derive(Clone, Copy, Default)]
struct Memory {
    heap: f64,
    resident: Option<f64>,
}

impl Memory {
    fn of(heap: &Heap) -> Self {
        Self { heap: heap.stats().reserved_memory as f64 / MIB, resident: resident_set() }
    }

    fn max(self, other: Self) -> Self {
        let resident = other.resident.map(|other| other.max(self.resident.unwrap_or(0.0)));
        Self { heap: self.heap.max(other.heap), resident }
    }

    fn is_within(self, base: Self, factor: f64) -> bool {
        let resident = self.resident.zip(base.resident);
        self.heap <= base.heap * factor && resident.is_none_or(|(now, base)| now <= base * factor)
    }

    fn print(self, label: impl std::fmt::Display) -> Self {
        let resident = self.resident.map_or("unknown".into(), |resident| format!("{resident:.1}"));
        println!("{label:>16}{:>12.1}{resident:>16}", self.heap);
        self
    }
}

fn resident_set() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? / 1024.0)
}

fn main() -> ExitCode {
    let operations = std::env::args().nth(1).map_or(Ok(100_000_000), |count| count.parse());
    let Ok(operations @ LEAST_OPERATIONS..) = operations else {
        eprintln!("usage: soak [OPERATIONS], a whole number of at least {LEAST_OPERATIONS}");
        return ExitCode::from(2);
    };
    let scopes = operations.div_ceil(INTERVALS * OPERATIONS_PER_SCOPE);
    let mut soak = Soak::new();

    println!("{:>16}{:>12}{:>16}", "operations", "heap MiB", "resident MiB");
    let intervals = (1..=INTERVALS)
        .map(|interval| soak.churn(scopes).print(interval * scopes * OPERATIONS_PER_SCOPE));
    let intervals = Vec::from_iter(intervals);
    let steady = intervals[..3].iter().copied().fold(Memory::default(), Memory::max);

    soak.peak().print("at the peak");
    soak.heap.collect();
    let after = Memory::of(&soak.heap).print("after the peak");

    if !intervals.iter().all(|memory| memory.is_within(steady, 1.2)) {
        eprintln!("Memory grew by more than a fifth after the first three intervals.");
        return ExitCode::FAILURE;
    }
    if !after.is_within(steady, 2.0) {
        eprintln!("Memory stayed at over twice its steady level after the peak.");
        return ExitCode::FAILURE;
    }
    println!("Memory stayed flat, and went back after the peak.");
    ExitCode::SUCCESS
}
