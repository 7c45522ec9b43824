//! The parts of this module that the crate root re-exports.

pub use super::aliases::{Action, EventHandler, Func, Predicate};
pub use super::callback::{CallbackFn, NativeCallback, UserDataFirst, UserDataLast};
pub use super::erased::AnyDelegate;
pub use super::native::NativeFn;
pub use super::optional::OptionalDelegate;
