//! The seven tasks of the 7GUIs benchmark as view models, each in one file with its tests.
//!
//! They use no toolkit, so `cargo test -p seven-guis` needs only Rust. For their windows, run
//! `cargo run --example seven_guis` in `adapters/gtk`.

pub mod cells;
pub mod circles;
pub mod counter;
pub mod crud;
pub mod flight;
pub mod temperature;
pub mod timer;
