//! Checking concurrent code with loom.
