//! Layer 6, delegates: a target and a method, or a list of those.

mod callee;
mod closure;
mod code;
mod delivery;
mod endings;
mod erased;
mod ffi;
mod listeners;
mod method;
mod multicast;
mod optional;
mod runs;

pub use callee::{Callee, MethodKind};
pub(crate) use closure::handler_owning;
pub use closure::{apply, capture, close_over};
pub use delivery::{Cancellations, HandlerPanic, LogPosition, MAX_DELIVERY_DEPTH, cancel, deliver};
pub use endings::{Endings, note_made};
pub use erased::AnyDelegate;
pub use ffi::{CallbackFn, NativeCallback, NativeFn, UserDataFirst, UserDataLast};
pub use method::Method;
pub use multicast::{Action, Delegate, EventHandler, Func, MAX_INVOCATION_LIST, Predicate};
pub use optional::OptionalDelegate;
