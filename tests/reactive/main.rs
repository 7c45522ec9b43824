//! View models: `ephemeron::reactive`.

#![cfg(not(loom))]

mod bindings;
mod commands;
mod cost;
mod effects;
mod failures;
mod lifetimes;
mod model;
mod replay;
mod support;
mod values;
