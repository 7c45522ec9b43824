//! Calls across the C boundary: a C function as a delegate, and a delegate as a C callback.

mod callback;
mod native;

pub use callback::{CallbackFn, NativeCallback, UserDataFirst, UserDataLast};
pub use native::NativeFn;
