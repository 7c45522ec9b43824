//! Delegates: a target and a method, or a list of those.

mod adapters;
mod aliases;
mod callback;
mod callee;
mod closure;
mod delivery;
mod erased;
pub(crate) mod exports;
mod method;
mod multicast;
mod native;
mod optional;
mod runs;

pub use callee::{Callee, MethodKind};
pub use closure::{apply, close_over};
pub use delivery::{Delivery, HandlerPanic, MAX_DELIVERY_DEPTH};
pub use method::Method;
pub use multicast::{Delegate, MAX_INVOCATION_LIST};
