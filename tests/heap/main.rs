//! The collector, through the public API: allocation, generations, pacing, slices and faults.

#![cfg(not(loom))]

mod allocation;
mod barrier;
mod coroutines;
mod derive;
mod destructors;
mod ephemerons;
mod generations;
mod handles;
mod interleavings;
mod limit;
mod moments;
mod pacing;
mod panics;
mod reuse;
mod support;
mod teardown;
