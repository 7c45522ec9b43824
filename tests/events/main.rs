//! Events and their manager, through the public API.

#![cfg(not(loom))]

mod closing;
mod contract;
mod cost;
mod delivery;
mod lifetimes;
mod manager;
mod membership;
mod one_owner;
mod slicing;
mod support;
mod wpf_defects;
