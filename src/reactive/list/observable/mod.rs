//! Values that announce their changes.

mod change;
mod list;
mod outbox;
mod phase;
mod ranges;
mod watchers;

pub use change::{ListChange, ListSpan};
pub use list::ObservableList;
pub(crate) use outbox::Stamped;
pub(crate) use phase::{HeldPanic, Phase};
pub(crate) use watchers::Watchers;
