//! Pointers into the heap that live outside scopes.

mod finalize;
mod root;
mod stored;
mod weak;

pub(crate) use crate::collector::handles::{Handles, Job, Origin, slots};
pub use finalize::Finalize;
pub use root::{Root, RootId};
pub use weak::WeakRoot;
