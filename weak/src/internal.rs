//! What the crate `ephemeron` builds on. It is not public API, and may change in any release.

pub use crate::event::entry::{Array, Handler, LazyList, target_of};
pub use crate::event::pending::{Pending, isolate};
pub use crate::event::subscribe::{Rosters, listen_as, name_of};
pub use crate::event::subscribers::Subscribers;
pub use crate::owner::CleanUp;
