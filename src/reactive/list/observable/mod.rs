//! [`ObservableList`], and the description of a change to a list.

mod change;
mod list;
mod outbox;
mod ranges;
mod reload;
mod watchers;

pub use change::{ListChange, ListSpan};
pub use list::ObservableList;
pub(super) use outbox::{ALLOWANCE, ALLOWANCE_PER_ITEM};
pub(super) use watchers::Watchers;
