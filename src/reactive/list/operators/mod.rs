//! One [`Operator`](super::stage::Operator) for each kind of view.
//!
//! A filter, a sort and a window use the rows and items of their source, and have an order of their
//! own. A mapping uses the rows and order of its source, and has items of its own. A group and a
//! flattened view give out their own rows.

mod flatten;
mod group;
mod map;
mod sort;
mod subset;
mod sum;

pub(super) use flatten::flatten;
pub use group::Group;
pub(super) use group::group;
pub(super) use map::map;
pub(super) use sort::{ByComparison, ByKey, sort};
pub(super) use subset::{filter, window};
pub(super) use sum::sum;
