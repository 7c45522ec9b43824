//! Items for the crate root.
