//! Delegates: a target and a method, or a list of those.

mod adapters;
mod aliases;
mod callback;
mod callee;
mod closure;
mod code;
mod delivery;
mod erased;
mod method;
mod multicast;
mod native;
mod optional;
mod runs;

pub use aliases::{Action, EventHandler, Func, Predicate};
pub use callback::{CallbackFn, NativeCallback, UserDataFirst, UserDataLast};
pub use callee::{Callee, MethodKind};
pub use closure::{apply, close_over};
pub(crate) use code::call_present;
pub use delivery::{HandlerPanic, MAX_DELIVERY_DEPTH, deliver};
pub use erased::AnyDelegate;
pub use method::Method;
pub use multicast::{Delegate, MAX_INVOCATION_LIST};
pub use native::NativeFn;
pub use optional::OptionalDelegate;
