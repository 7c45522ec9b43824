//! Containers whose cost to the collector follows what was written.

/// What the sibling crates use.
pub(crate) mod internal {}
