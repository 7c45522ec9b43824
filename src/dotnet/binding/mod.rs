//! Methods and events by name, for markup, scripts and plug-ins. Start with [`MethodTable`].

mod collector;
mod error;
mod event;
mod member;
mod table;

pub use error::{BindError, BindErrorKind};
pub use event::BoundEvent;
pub use member::Member;
pub use table::MethodTable;
