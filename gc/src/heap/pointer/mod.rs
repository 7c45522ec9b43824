//! Pointers between objects, and within scopes.

mod any;
pub(super) mod gc;
mod weak;

pub use any::{AnyGc, CastError, Downcast, Object};
pub use gc::Gc;
pub use weak::GcWeak;
