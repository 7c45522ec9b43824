//! Live views of a list: filtered, sorted and mapped.
//!
//! The first view of an `ObservableList` is a copy of it, the *mirror* (`mirror.rs`), which gives
//! each item a number, its *row*, for as long as it stays in the list. Every view that descends from
//! that mirror keeps its items by row, and the rows that it shows in a counted sequence
//! (`sequence.rs`). So an item is found at once however it has moved, and its position in
//! logarithmic time.
//!
//! A view is a node of the graph, and like a computed value it does nothing until it is read.
//! Meanwhile its inbox (`inbox.rs`) collects the rows that its source has changed or moved, and those
//! whose predicate, key or mapping read something that has changed since. An update (`derived.rs`)
//! evaluates just those rows, finds their places (`placement.rs`), describes the result in as few
//! changes as it can (`steps.rs`), and passes the rows on to the inboxes of its own views.
//!
//! The invariant that makes this enough: a view's rows are in order of key and then of position in
//! the source, and rows that are not in the inbox have kept both their keys and their order there.

mod announcer;
mod contents;
mod derived;
mod inbox;
mod live_list;
mod mirror;
pub(crate) mod observable;
pub(crate) mod observed;
mod placement;
mod sequence;
mod steps;
mod view;

pub use announcer::ListChanged;
pub use live_list::LiveList;
pub use view::ListView;
