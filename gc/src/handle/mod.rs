//! Pointers into the heap that live outside scopes.

mod anchors;
mod finalize;
mod root;
mod slots;
mod stored;
mod table;
mod weak;

pub use finalize::Finalize;
pub use root::{Root, RootId};
pub(crate) use table::{Handles, Job, Origin};
pub use weak::WeakRoot;
