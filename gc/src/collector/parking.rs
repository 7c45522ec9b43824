//! Ephemerons in linear time.
//!
//! An ephemeron's value is reachable only if its key is. When the marker meets one whose key is
//! unmarked, it cannot know yet. Looking at every such entry again until nothing changes is
//! quadratic for a chain in which each value is the next key. So the value is *parked* on the key:
//!
//! ```text
//! key's header ──▶ [value 3] ──▶ [value 2] ──▶ [value 1]      each link knows the key's vtable
//! ```
//!
//! The marker has to read a header anyway, to trace the object, and an odd word there says that
//! values are waiting. It then puts the vtable back and marks the chain, a link at a time. Keys that
//! are never reached get their vtables back once marking has ended, and their values die with them.
//!
//! The invariant: every pointer of a visited entry is either marked, or on the chain of its key. So
//! each entry is visited once, in whatever order keys are reached. Entries are visited only when
//! the marker has nothing else to do, by which time most keys are marked and need no parking.
//!
//! A key that is reached only from a finalizable object keeps its chain, in case the program makes
//! it reachable before marking ends.

#![forbid(unsafe_code)]

use super::Barrier;
use super::trace::visit::Visit;
use super::vtable::{Header, Typed};
use crate::Mode;
use crate::space::ObjectPtr;
use crate::sys::Segmented;

/// One link of a chain.
#[derive(Clone, Copy)]
pub(super) struct Parked {
    pub(super) key: Typed,
    pub(super) value: ObjectPtr,
    /// How far back the previous link is, or zero.
    distance: usize,
}

#[derive(Default)]
pub(super) struct Parking(Segmented<Parked>);

impl Parking {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The type of `object`, and the newest link of its chain.
    #[inline]
    pub(super) fn look_up(&self, object: ObjectPtr) -> (Typed, Option<usize>) {
        match Header::of(object) {
            Header::Typed(typed) => (typed, None),
            Header::Parked(index) => (self.0[index].key, Some(index)),
        }
    }

    /// The value of link `index`, and the link before it.
    #[inline]
    pub(super) fn link(&self, index: usize) -> (ObjectPtr, Option<usize>) {
        let Parked { value, distance, .. } = self.0[index];
        (value, (distance > 0).then(|| index - distance))
    }

    /// Forgets one link and gives its key its vtable back. Says whether there was one.
    pub(super) fn unpark_one(&mut self) -> bool {
        self.0.pop().map(|parked| parked.key.restore_header()).is_some()
    }

    /// A visitor that parks on `key` each pointer that it is shown.
    #[inline]
    pub(super) fn on(&mut self, key: ObjectPtr) -> impl Visit {
        Parker { parking: self, key }
    }
}

pub(super) struct Parker<'a> {
    parking: &'a mut Parking,
    key: ObjectPtr,
}

impl Visit for Parker<'_> {
    #[inline]
    fn pointer(&mut self, value: ObjectPtr) {
        // The usual handler points only to its own key.
        if value != self.key {
            let (key, previous) = self.parking.look_up(self.key);
            let index = self.parking.0.len();
            self.parking.0.push(Parked { key, value, distance: index - previous.unwrap_or(index) });
            key.park(index);
        }
    }

    fn cell<M: Mode>(&mut self, _: &Barrier<M>) {
        unreachable!("a `Copy` value has no cells")
    }
}
