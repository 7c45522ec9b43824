//! Copying the heap out as a labelled graph, for reports. A walk changes nothing.
//!
//! Functions that do real work are generic, or `inline` in a release build, so that only a program
//! which makes reports compiles them.

#![forbid(unsafe_code)]

mod capture;
mod copier;
mod following;
mod graph;
mod numbering;

pub use capture::{Unavailable, capture, collect_all};
pub use following::{Census, WeakHandle, capture_followed, identify};
pub use graph::{
    Call, Graph, GraphEdge, GraphRoot, GraphWeakRoot, Hold, Listening, Node, RootKind, Unit, Usage,
};

pub use crate::collector::trace::visit::Label;
pub use crate::heap::probes::{
    Attached, CollectionObserver, Probe, ScopeObserver, attach, epoch, for_each_attached, is_on,
    working,
};
pub use crate::sys::workers::Working;
