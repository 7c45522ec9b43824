//! What toolkit adapters share, against a toolkit of a few lines.

mod driver;
mod lists;
mod toolkit;
mod views;
