//! Signal handlers that belong to an owner: by name, or through gtk-rs's typed `connect_..` methods.

pub(crate) mod connection;
pub(crate) mod destroy;
mod named;
pub(crate) mod typed;

pub use connection::Connection;
pub use named::{SignalArgs, SignalMethod, SignalReturn, Signals};
