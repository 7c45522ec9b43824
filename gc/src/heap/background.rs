//! Collecting on a thread of its own.
