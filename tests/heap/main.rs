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
mod idle;
mod interleavings;
mod limit;
mod lingering;
mod long_work;
mod moments;
mod pacing;
mod panics;
mod pauses;
mod reuse;
mod slices;
mod support;
mod teardown;
