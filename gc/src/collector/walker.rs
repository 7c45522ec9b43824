//! Turns what `Trace` impls show into edges.

#![forbid(unsafe_code)]

use std::panic::Location;

use super::handles::RootId;
use super::trace::internal::Meter;
use super::vtable::{Header, Typed};
use super::{Paused, VTable};
use crate::Mode;
use crate::collector::Barrier;
use crate::collector::trace::visit::{Key, Label, Note, Visit};
use crate::space::ObjectPtr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strength {
    Strong,
    Weak,
    /// Strong only while `key` is alive.
    Ephemeron {
        key: ObjectPtr,
    },
}

pub(crate) struct Edge<'a> {
    pub(crate) from: ObjectPtr,
    pub(crate) to: ObjectPtr,
    pub(crate) strength: Strength,
    pub(crate) path: &'a [Label],
    /// The method that `to` is the receiver of, if the pointer belongs to a delegate or handler.
    pub(crate) method: Option<fn() -> &'static str>,
    /// Where the subscription was made, if the pointer belongs to one.
    pub(crate) site: Option<&'static Location<'static>>,
}

/// An entry of a listener list.
pub(crate) struct Subscribed {
    pub(crate) list: ObjectPtr,
    pub(crate) owner: Option<ObjectPtr>,
    pub(crate) is_weak: bool,
    pub(crate) method: Option<fn() -> &'static str>,
    pub(crate) site: &'static Location<'static>,
}

pub(crate) trait Sink {
    fn edge(&mut self, edge: Edge<'_>);
    /// `holder` contains a cell, whose barrier would blame `recorded`.
    fn cell(&mut self, _holder: ObjectPtr, _recorded: Option<ObjectPtr>) {}
    /// `holder` contains a root, of any heap.
    fn root(&mut self, _holder: ObjectPtr, _path: &[Label], _root: RootId) {}
    fn subscription(&mut self, _: Subscribed) {}
    /// The label for the value under `key` in a map, if the sink keeps keys.
    fn key(&mut self, _: Key<'_>) -> Option<Label> {
        None
    }
    /// The object being walked was made at this line.
    fn made_at(&mut self, _: &'static Location<'static>) {}
}

fn typed(object: ObjectPtr) -> Typed {
    match Header::of(object) {
        Header::Typed(typed) => typed,
        Header::Parked(_) => unreachable!("the heap is walked only between collections"),
    }
}

/// For the objects of a heap with no collection in progress.
impl Paused<'_> {
    pub(crate) fn vtable(&self, object: ObjectPtr) -> &'static VTable {
        typed(object).vtable
    }

    /// Adds what `object` owns to `meter`.
    pub(crate) fn measure(&self, object: ObjectPtr, meter: &mut Meter) {
        typed(object).measure(meter);
    }
}

pub(crate) struct Walker<'a> {
    sink: &'a mut dyn Sink,
    current: Option<ObjectPtr>,
    path: Vec<Label>,
    strength: Strength,
    method: Option<fn() -> &'static str>,
    site: Option<&'static Location<'static>>,
    /// The latest pointer of the subscription being walked. A strong one shows its owner last.
    latest: Option<ObjectPtr>,
}

impl<'a> Walker<'a> {
    pub(crate) fn new(sink: &'a mut dyn Sink) -> Self {
        Self::reusing(sink, Vec::new())
    }

    /// Takes the buffer that an earlier walker gave up.
    pub(crate) fn reusing(sink: &'a mut dyn Sink, path: Vec<Label>) -> Self {
        let strength = Strength::Strong;
        Self { sink, current: None, path, strength, method: None, site: None, latest: None }
    }

    pub(crate) fn into_buffer(self) -> Vec<Label> {
        self.path
    }

    /// Shows the sink everything in `object`, which is one of `heap`'s.
    pub(crate) fn walk(&mut self, heap: &Paused<'_>, object: ObjectPtr) {
        self.current = Some(object);
        typed(object).walk(self, heap.token);
    }

    /// Gives `strength` to the pointers that `visit` shows.
    pub(crate) fn with_strength(&mut self, strength: Strength, visit: impl FnOnce(&mut Self)) {
        self.strength = strength;
        visit(self);
        self.strength = Strength::Strong;
        let (method, latest) = (self.method.take(), self.latest.take());
        if let (Some(site), Some(list)) = (self.site.take(), self.current) {
            let (owner, is_weak) = match strength {
                Strength::Ephemeron { key } => (Some(key), true),
                _ => (latest, false),
            };
            self.sink.subscription(Subscribed { list, owner, is_weak, method, site });
        }
    }
}

impl Visit for Walker<'_> {
    fn pointer(&mut self, to: ObjectPtr) {
        let Self { current: Some(from), strength, site, .. } = *self else { return };
        if site.is_some() && self.latest.replace(to) == Some(to) {
            return;
        }
        // All the pointers of a subscription belong to its method.
        let method = if site.is_some() { self.method } else { self.method.take() };
        self.sink.edge(Edge { from, to, strength, path: &self.path, method, site });
    }

    fn cell<M: Mode>(&mut self, owner: &Barrier<M>) {
        if let Some(holder) = self.current {
            self.sink.cell(holder, owner.recorded());
        }
    }

    fn enter(&mut self, label: Label) {
        self.path.push(label);
    }

    fn enter_entry<'a>(&mut self, index: usize, key: impl FnOnce() -> Option<Key<'a>>) {
        let label = key().and_then(|key| self.sink.key(key));
        self.enter(label.unwrap_or(Label::Index(index)));
    }

    fn made_at(&mut self, site: &'static Location<'static>) {
        self.sink.made_at(site);
    }

    fn leave(&mut self) {
        self.path.pop();
        self.method = None;
    }

    fn note(&mut self, note: Note) {
        match (note, self.current) {
            (Note::Root(root), Some(holder)) => self.sink.root(holder, &self.path, root),
            (Note::Root(_), None) => {}
            (Note::Method(name), _) => self.method = Some(name),
            (Note::Site(site), _) => self.site = Some(site),
        }
    }
}
