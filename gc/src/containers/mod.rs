//! Layer 5: containers whose cost to the collector follows what was written, and not their length.
//!
//! Both keep their elements in a [`store::Store`], a `Vec` whose every change tells the marker which
//! positions it touched.

mod buckets;
mod map;
mod store;
mod vec;

pub use map::GcMap;
pub use store::Editor;
pub use vec::{GcVec, edit};
