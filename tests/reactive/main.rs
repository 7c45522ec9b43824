//! View models: `ephemeron::reactive`.

#![cfg(not(loom))]

mod replay;
