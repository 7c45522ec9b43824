//! The workloads, written once against traits so that every subject does the same work.
//!
//! Each function in [`workloads`] documents its exact shape, which the peers in other languages
//! mirror.
#![deny(unsafe_code)]

mod measure;
pub mod workloads;
