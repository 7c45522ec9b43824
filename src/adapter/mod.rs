//! What every adapter for a user-interface toolkit needs, whichever toolkit it is.
//!
//! | To | Use |
//! |---|---|
//! | collect, dispatch, flush and run tasks on the toolkit's loop | [`EventLoop`], [`attach`] |
//! | keep a view alive while its widget can be shown | [`Widget`], [`Views`] |
//! | give the toolkit a closure that neither leaks nor unwinds | [`callback`], [`isolate`], [`report`] |
//! | take such a closure back when its owner is closed | [`adopt_part`], [`on_stop`] |
//! | feed a list widget | [`ShownList`], [`address_of`] |
//!
//! An application uses an adapter such as `ephemeron-gtk`, and not this module.

mod driver;
mod event_loop;
mod failure;
mod list;
mod owner;
mod registry;
mod views;
mod wake;

pub use crate::task::Failure;
pub use driver::{attach, dispatcher};
pub use ephemeron_gc::internal::address_of;
pub use event_loop::{EventLoop, When};
pub use failure::{callback, isolate, on_failure, report};
pub use list::{RowChange, ShownList};
pub use owner::{adopt_part, on_stop};
pub use registry::Widget;
pub use views::{KeepOpen, Views};
