//! Walking the heap as a labelled graph, for verification and reports. A walk changes nothing.

mod walker;

pub(crate) use walker::{Edge, Sink, Strength, Walker};
