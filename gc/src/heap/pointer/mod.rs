//! Pointers between objects, and within scopes.

mod any;
pub(super) mod gc;
mod tagged;
mod weak;

pub use any::{AnyGc, CastError, Downcast, Object};
pub use gc::Gc;
pub use tagged::Tagged;
pub use weak::GcWeak;
