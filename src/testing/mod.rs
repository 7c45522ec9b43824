//! Testing lifetimes.
