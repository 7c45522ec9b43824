//! The private half of [`Tracer`](super::Tracer): what the marker and the heap walker receive.

use std::panic::Location;

use super::Trace;
use crate::Mode;
use crate::collector::Barrier;
use crate::heap::handle::RootId;
use crate::space::ObjectPtr;

/// One step of the way from an object to a pointer inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    /// A named field or closure capture.
    Field(&'static str),
    /// A position in a collection.
    Index(usize),
}

/// A fact that matters to reports alone.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// The object being traced holds this root.
    Root(RootId),
    /// The next pointer is the receiver of this method.
    Method(fn() -> &'static str),
    /// The entry being traced was subscribed here.
    Site(&'static Location<'static>),
}

pub trait Visit {
    fn pointer(&mut self, object: ObjectPtr);
    fn cell<M: Mode>(&mut self, owner: &Barrier<M>);

    #[inline]
    fn enter(&mut self, _: Label) {}
    #[inline]
    fn leave(&mut self) {}
    #[inline]
    fn note(&mut self, _: Note) {}
}

#[inline]
pub fn labelled<'gc, V: Visit, T: Trace<'gc> + ?Sized>(visitor: &mut V, label: Label, value: &T) {
    if T::NEEDS_TRACE {
        visitor.enter(label);
        value.trace(visitor);
        visitor.leave();
    }
}
