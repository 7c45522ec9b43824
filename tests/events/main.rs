//! Events and their manager, through the public API.

#![cfg(not(loom))]

mod closing;
mod cost;
mod crowds;
mod delivery;
mod lifetimes;
mod manager;
mod support;
mod wpf_defects;
