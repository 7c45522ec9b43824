//! The adapter against real widgets. It needs a display: `xvfb-run cargo test`.

mod actions;
mod bindings;
mod fixture;
mod lists;
mod main_loop;
mod signals;
mod views;
