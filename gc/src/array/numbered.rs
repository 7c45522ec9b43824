//! A value with a serial number and the place where it was added.

use std::panic::Location;

use crate::collector::trace::visit::Note;
use crate::{Rebrand, Trace, Tracer};

/// A value that an array can find again by number, and that reports can trace to its line.
#[derive(Clone, Copy, Debug)]
pub struct Numbered<T> {
    /// The value.
    pub value: T,
    /// Above that of every earlier entry.
    pub serial: u64,
    /// Where it was added.
    pub site: &'static Location<'static>,
}

// SAFETY: I2. It reports its value, and the rest is `'static`.
unsafe impl<'gc, T: Trace<'gc>> Trace<'gc> for Numbered<T> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.note(Note::Site(self.site));
        self.value.trace(tracer);
    }
}

impl<'g, T: Rebrand<'g, At: Sized>> Rebrand<'g> for Numbered<T> {
    type At = Numbered<T::At>;
}
