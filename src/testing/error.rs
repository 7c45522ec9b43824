//! How a check can fail.

use std::error::Error;
use std::fmt;

use ephemeron_gc::internal::graph::Unavailable;

use super::graph::names::Plain;
use super::path::RetentionPath;
use super::report::LeakReport;
use crate::HeapDropped;

/// A check that failed, or could not be made.
///
/// `Debug` prints the same text as `Display`, so a test that returns it shows the report.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LifetimeError {
    /// An object that should have been collected is alive.
    Retained(Box<RetentionPath>),
    /// An object that should be alive was collected.
    #[non_exhaustive]
    Collected {
        /// Its type.
        type_name: String,
        /// The collection, as from [`WeakRoot::cleared_in`](crate::WeakRoot::cleared_in).
        collection: u64,
    },
    /// Objects outlived the code that allocated them, or subscriptions or handles piled up.
    Leaked(LeakReport),
    /// The check was made inside a scope, where nothing is freed.
    InScope,
    /// A scope on another thread stayed open for five seconds.
    Busy,
    /// The heap has been dropped.
    HeapDropped,
    /// Something kept growing as an action was repeated.
    Growing(LeakReport),
}

#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn unavailable(why: Unavailable) -> LifetimeError {
    match why {
        Unavailable::InScope => LifetimeError::InScope,
        Unavailable::Busy => LifetimeError::Busy,
        Unavailable::Dropped => LifetimeError::HeapDropped,
    }
}

#[track_caller]
pub(crate) fn or_fail<T>(result: Result<T, LifetimeError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl From<HeapDropped> for LifetimeError {
    fn from(_: HeapDropped) -> Self {
        Self::HeapDropped
    }
}

impl fmt::Display for LifetimeError {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Retained(path) => path.fmt(f),
            Self::Leaked(report) | Self::Growing(report) => report.fmt(f),
            Self::Collected { type_name, collection } => write!(
                f,
                "{} was collected in collection {collection}\nhelp: keep a Root to it, or store \
                 it in an object that lives; weak subscriptions and table keys do not keep it",
                Plain(type_name),
            ),
            Self::InScope => f.write_str(
                "lifetimes cannot be checked inside a scope, where nothing is freed: check after \
                 `mutate` or `with` has returned",
            ),
            Self::Busy => f.write_str(
                "lifetimes cannot be checked while another thread keeps a scope open: let it \
                 finish first",
            ),
            Self::HeapDropped => f.write_str(
                "lifetimes cannot be checked once the heap is dropped: keep the `Heap` until the \
                 check is done",
            ),
        }
    }
}

impl fmt::Debug for LifetimeError {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for LifetimeError {}
