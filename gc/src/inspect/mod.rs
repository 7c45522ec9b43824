//! Walking the heap as a labelled graph, for verification and reports. A walk changes nothing.

mod capture;
mod copy;
mod numbering;
mod watch;

pub(crate) use crate::collector::walker::{Edge, Sink, Strength, Walker};
pub use crate::heap::probes::{
    Attached, CollectionObserver, Probe, ScopeObserver, attach, epoch, for_each_attached, is_on,
};
pub use capture::{Unavailable, capture, collect_all};
pub use copy::{Call, Graph, GraphEdge, GraphRoot, Hold, Listening, Node, RootKind};
pub use watch::{Census, Watch};

pub use crate::collector::trace::visit::Label;
