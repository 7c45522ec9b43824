//! Walking the heap as a labelled graph, for verification and reports. A walk changes nothing.

mod capture;
mod copy;
mod numbering;
mod probes;
mod walker;
mod watch;

pub use capture::{Unavailable, capture, collect_all};
pub use copy::{Call, Graph, GraphEdge, GraphRoot, Hold, Listening, Node, RootKind};
pub(crate) use probes::Probes;
pub use probes::{Attached, Probe, ScopeObserver, attach, epoch, for_each_attached, is_on};
pub(crate) use walker::{Edge, Sink, Strength, Walker};
pub use watch::{Census, Watch};

pub use crate::trace::visit::Label;
