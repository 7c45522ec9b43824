//! The adapter against real widgets. It needs a display: `xvfb-run cargo test`.

mod actions;
mod bindings;
mod containers;
mod edits;
mod fixture;
mod lists;
mod main_loop;
mod selections;
mod signals;
mod tables;
mod trees;
mod views;
