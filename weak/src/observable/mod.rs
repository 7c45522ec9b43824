//! Values that announce their changes.

mod change;
mod groups;
mod list;
mod outbox;
mod phase;
mod property;
mod property_changed;
mod ranges;
mod watchers;

pub use change::{ListChange, ListSpan};
pub use list::ObservableList;
pub(crate) use outbox::Stamped;
pub(crate) use phase::{HeldPanic, Phase};
pub use property::ObservableProperty;
pub use property_changed::{PropertyChangedEvent, PropertyEvent};
pub(crate) use watchers::Watchers;
