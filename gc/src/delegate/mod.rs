//! Delegates: a target and a method, or a list of those.

mod callee;
mod closure;
mod delivery;
pub(crate) mod exports;
mod method;
mod multicast;
mod runs;

pub use callee::{Callee, MethodKind};
pub use closure::{apply, close_over};
pub use delivery::{Delivery, HandlerPanic, MAX_DELIVERY_DEPTH};
pub use method::Method;
pub use multicast::{Delegate, MAX_INVOCATION_LIST};
