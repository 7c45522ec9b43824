//! Values that announce their changes.

mod groups;
mod list;
mod property;
mod property_changed;

pub use list::{ListChange, ObservableList};
pub use property::ObservableProperty;
pub use property_changed::{PropertyChangedEvent, PropertyEvent};
