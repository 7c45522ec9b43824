//! The private half of [`Tracer`](super::Tracer): what the marker and the heap walker receive.

use std::ffi::OsStr;
use std::panic::Location;

use super::Trace;
use super::dynamic::VisitErased;
use crate::Mode;
use crate::collector::handles::RootId;
use crate::collector::{Backlog, Barrier};
use crate::space::ObjectPtr;

/// One step of the way from an object to a pointer inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    /// A named field or closure capture.
    Field(&'static str),
    /// A position in a collection.
    Index(usize),
    /// The key of a map's entry, by the number that the report has given it.
    Key(u32),
}

/// A map's key, as a report can show it without running user code.
#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    Signed(i128),
    Unsigned(u128),
    Char(char),
    Text(&'a OsStr),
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

pub trait Visit: VisitErased {
    /// Whether the program itself is visiting, so that a local cell may be borrowed meanwhile.
    const RUNS_IN_SCOPE: bool = false;
    /// Whether a key that is a pointer should be labelled by its address, and not by its position.
    const LABELS_KEYS_BY_ADDRESS: bool = false;

    fn pointer(&mut self, object: ObjectPtr);
    /// A cell with no lock, whose contents are shown next.
    fn cell<M: Mode>(&mut self, barrier: &Barrier<M>);

    /// The same, for one whose pointer is overwritten. The visitor always calls `contents`.
    #[inline]
    fn atomic_cell_with<M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        contents: impl FnOnce(&mut Self),
    ) {
        self.cell(barrier);
        contents(self);
    }

    /// A cell that cannot be written meanwhile. The visitor may skip `contents` that it knows.
    #[inline]
    fn cell_with<M: Mode>(&mut self, barrier: &Barrier<M>, contents: impl FnOnce(&mut Self)) {
        self.cell(barrier);
        contents(self);
    }

    /// Such a cell whose writers keep a `backlog`. The visitor may skip the `items` that it knows.
    #[inline]
    fn long_cell<T, M: Mode>(
        &mut self,
        barrier: &Barrier<M>,
        _backlog: &Backlog,
        items: &[T],
        show: impl Fn(&mut Self, usize, &T),
    ) {
        self.cell(barrier);
        items.iter().enumerate().for_each(|(index, item)| show(self, index, item));
    }

    /// The two ends of a link of the graph. One that `is_restless` has changed its source before.
    #[inline(always)]
    fn ends_of_link(&mut self, _is_restless: bool, ends: impl FnOnce(&mut Self)) {
        ends(self);
    }

    /// Whether scopes are running, so that a cell has to be locked to be looked into.
    #[inline]
    fn is_concurrent(&self) -> bool {
        false
    }

    /// Has a concurrent visitor come back to the object in a pause, for a part that it cannot see.
    #[inline]
    fn postpone(&mut self) {}

    #[inline]
    fn enter(&mut self, _: Label) {}
    #[inline]
    fn leave(&mut self) {}
    #[inline]
    fn note(&mut self, _: Note) {}

    /// Enters the value of a map's entry, which is at `index` and may have a key worth showing.
    #[inline]
    fn enter_entry<'a>(&mut self, index: usize, _key: impl FnOnce() -> Option<Key<'a>>) {
        self.enter(Label::Index(index));
    }

    /// The object being traced was made at this line.
    #[inline]
    fn made_at(&mut self, _: &'static Location<'static>) {}

    /// A container is about to show this many elements.
    #[inline]
    fn work(&mut self, _elements: usize) {}

    /// Whether a hand-written `trace` may run now. It was promised a pause, so a visitor that runs
    /// beside scopes says no, and must come back to the object in one.
    #[inline]
    fn admits_hand_written(&mut self) -> bool {
        true
    }
}

/// Traces a part of a value. Derived and library impls call `trace` in no other way.
#[inline]
pub fn nested<'gc, V: Visit, T: Trace<'gc> + ?Sized>(visitor: &mut V, value: &T) {
    if T::NEEDS_TRACE && (T::__IS_BUILT_IN || visitor.admits_hand_written()) {
        value.trace(visitor);
    }
}

#[inline]
pub fn labelled<'gc, V: Visit, T: Trace<'gc> + ?Sized>(visitor: &mut V, label: Label, value: &T) {
    if T::NEEDS_TRACE {
        visitor.enter(label);
        nested(visitor, value);
        visitor.leave();
    }
}

/// Traces the value of a map's entry. The caller traces the key.
#[inline]
pub fn keyed<'gc, V: Visit, K: Trace<'gc>, T: Trace<'gc>>(
    visitor: &mut V,
    index: usize,
    key: &K,
    value: &T,
) {
    if T::NEEDS_TRACE {
        visitor.enter_entry(index, || key.__as_key());
        nested(visitor, value);
        visitor.leave();
    }
}
