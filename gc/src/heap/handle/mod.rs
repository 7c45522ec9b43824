//! Pointers into the heap that live outside scopes.

mod finalize;
mod root;
mod stored;
mod weak;

pub use finalize::{Finalize, finalize_next};
pub use root::Root;
pub use weak::WeakRoot;
