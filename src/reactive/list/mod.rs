//! Observable lists, and live views of them.
//!
//! The first view of an `ObservableList` is a copy of it, the *mirror*, which gives each item a number,
//! its *row*, for as long as it stays in the list. Every other view is a *stage* that follows one view.
//! Views tell each other which rows have left, come and moved, and never speak of positions. Those are
//! worked out only for a view's listeners, by its announcer.
//!
//! | Folder | Holds |
//! |---|---|
//! | `observable/` | The list itself, and the description of a change. |
//! | `rows/` | Orders of rows, arrays by row, and the algorithms that place and compare them. |
//! | `stage/` | The mechanism of every view: its inbox, its rows' sources and its followers. |
//! | `operators/` | What each kind of view does with a row. |

mod announcer;
mod live_list;
pub(crate) mod observable;
mod operators;
mod rows;
mod stage;
mod view;

pub use announcer::ListChanged;
pub use live_list::LiveList;
pub use operators::Group;
pub(crate) use rows::Replica;
pub use view::ListView;
