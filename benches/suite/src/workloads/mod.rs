//! The exact shape of every workload. Sizes are for scale 1; those marked † grow with the scale.
//!
//! Each `run*` function returns `None` for a name that is not one of its own. Values are in
//! nanoseconds or bytes. Subjects use default settings, and a trait method includes whatever
//! collection its work provokes.

pub mod events;
pub mod heap;
pub mod queue;
pub mod set;
pub mod tables;

use std::ops::Mul;

/// A positive factor for the sizes marked †. One far below 1 makes a quick check of a workload.
#[derive(Clone, Copy)]
pub struct Scale(pub f64);

impl Mul<Scale> for usize {
    type Output = usize;

    fn mul(self, scale: Scale) -> usize {
        (self as f64 * scale.0).ceil() as usize
    }
}

/// The contents of every small object and table key: 16 bytes, no pointers.
pub type Payload = [u64; 2];

/// The payload whose first word, the one that checks add up, is `n`.
#[inline]
pub fn payload(n: usize) -> Payload {
    [n as u64; 2]
}
