//! The exact shape of every workload. Sizes are for scale 1; those marked † grow with the scale.
//!
//! Each `run*` function returns `None` for a name that is not one of its own. Values are in
//! nanoseconds or bytes. Subjects use default settings, and a trait method includes whatever
//! collection its work provokes.

pub mod events;
pub mod heap;
pub mod tables;

/// The contents of every small object and table key: 16 bytes, no pointers.
pub type Payload = [u64; 2];

/// The payload whose first word, the one that checks add up, is `n`.
#[inline]
pub fn payload(n: usize) -> Payload {
    [n as u64; 2]
}
