//! View models: `ephemeron::reactive`.

#![cfg(not(loom))]

mod application;
mod bindings;
mod clocks;
mod commands;
mod cost;
mod dead_owners;
mod effects;
mod failures;
mod lifetimes;
mod model;
mod replay;
mod rules;
mod stale;
mod support;
mod values;
mod view_model;
