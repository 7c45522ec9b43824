//! Filling a [`Graph`] from a paused heap, in one pass over its objects.

use std::fmt::Write;
use std::panic::Location;

use rustc_hash::FxHashMap;

use super::graph::{
    Call, Graph, GraphEdge, GraphRoot, GraphWeakRoot, Hold, Listening, Node, RootKind, Unit, Usage,
};
use super::numbering::Numbering;
use crate::collector::Paused;
use crate::collector::handles::{Origin, RootId};
use crate::collector::trace::Meter;
use crate::collector::trace::measure::length::length_word;
use crate::collector::trace::measure::survey::Findings;
use crate::collector::trace::visit::{Key, Label};
use crate::collector::walker::{Edge, Sink, Strength, Subscribed, Walker};
use crate::space::ObjectPtr;

/// The most characters of a map's key that are kept.
const LONGEST_KEY: usize = 40;

/// How much to find out. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Pointers,
    /// The bytes that objects own, and the roots in their opaque parts.
    Sizes,
    /// [`Graph::usage`].
    Usage,
}

pub(super) struct Copier {
    pub(super) graph: Graph,
    pub(super) nodes: Numbering,
    /// The number of each root by its fingerprint, and the latest node that was seen to hold it.
    roots: FxHashMap<u64, (u32, Option<u32>)>,
}

fn index(count: usize) -> u32 {
    u32::try_from(count).expect("a heap with over 2^32 objects or pointers is too big to report on")
}

impl Copier {
    /// `heap` has no collection in progress.
    #[cfg_attr(not(debug_assertions), inline)]
    pub(super) fn run(id: u64, heap: &Paused<'_>, detail: Detail) -> Self {
        let nodes = Numbering::of(heap.space);
        let count = index(nodes.len()) as usize;
        let graph = Graph {
            nodes: Vec::with_capacity(count),
            calls: vec![Call::default()],
            ..Graph::default()
        };
        let mut copier = Self { graph, nodes, roots: FxHashMap::default() };
        for (key, object, origin) in heap.handles.roots() {
            let number = index(copier.graph.roots.len());
            if let Some(key) = key {
                copier.roots.insert(RootId { heap: id, key }.fingerprint(), (number, None));
            }
            let (node, kind) = (copier.nodes.node(object), root_kind(origin));
            copier.graph.roots.push(GraphRoot { node, kind, is_stored: false });
        }
        for (target, site) in heap.handles.weak_handles() {
            let Some(site) = site else { continue };
            let node = target.ok().map(|object| copier.nodes.node(object));
            copier.graph.weak_roots.push(GraphWeakRoot { node, site });
        }

        let find_length = (detail == Detail::Usage).then_some(length_word as _);
        let mut meter = Meter::looking_for(copier.roots.keys().copied().collect(), find_length);
        let mut findings = Findings::default();
        let (mut by_vtable, mut by_name) = (FxHashMap::default(), FxHashMap::default());
        let mut path = Vec::new();
        for object in heap.space.objects() {
            let mut walker = Walker::reusing(&mut copier, path);
            walker.walk(heap, object);
            let vtable = heap.vtable(object);
            path = walker.into_buffer();
            if detail != Detail::Pointers {
                heap.measure(object, &mut meter);
                meter.take_findings(&mut findings);
                copier.add_findings(&findings, detail);
            }
            let graph = &mut copier.graph;
            // One type may have several vtables.
            let type_index = *by_vtable.entry(std::ptr::from_ref(vtable)).or_insert_with(|| {
                *by_name.entry((vtable.type_name)()).or_insert_with_key(|&name| {
                    graph.type_names.push(name);
                    graph.roles.push(vtable.role);
                    index(graph.type_names.len() - 1)
                })
            });
            let (address, cell, edges_end) =
                (object.addr(), object.size(), index(graph.edges.len()));
            graph.nodes.push(Node { address, cell, owned: findings.bytes, type_index, edges_end });
        }
        copier
    }

    /// The node of the object being copied.
    fn current(&self) -> u32 {
        index(self.graph.nodes.len())
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn add_findings(&mut self, findings: &Findings, detail: Detail) {
        for &(field, fingerprint) in &findings.roots {
            self.add_root(
                (!field.is_empty()).then_some(Label::Field(field)).as_slice(),
                fingerprint,
            );
        }
        if detail == Detail::Usage {
            let node = self.current();
            for (unit, found) in [(Unit::Byte, &findings.used), (Unit::Element, &findings.lengths)]
            {
                let usage =
                    found.iter().map(|&(field, amount)| Usage { node, field, unit, amount });
                self.graph.usage.extend(usage);
            }
        }
    }

    /// The walk and the survey may both find a root. The walk comes first, and knows the whole path.
    #[cfg_attr(not(debug_assertions), inline)]
    fn add_root(&mut self, path: &[Label], fingerprint: u64) {
        let current = self.current();
        if let Some((number, holder)) = self.roots.get_mut(&fingerprint)
            && holder.replace(current) != Some(current)
        {
            let (hold, root) = (Hold::Root(*number), &mut self.graph.roots[*number as usize]);
            root.is_stored = true;
            let to = root.node;
            self.push(to, hold, path, 0);
        }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn push(&mut self, to: u32, hold: Hold, path: &[Label], call: u32) {
        let labels = &mut self.graph.labels;
        if !labels.ends_with(path) {
            labels.extend_from_slice(path);
        }
        let path = (index(labels.len() - path.len()), index(labels.len()));
        self.graph.edges.push(GraphEdge { to, hold, path, call });
    }
}

#[cfg_attr(not(debug_assertions), inline)]
fn root_kind(origin: Origin) -> RootKind {
    match origin {
        Origin::Handle(site, _) | Origin::Anchor(site) => RootKind::Handle(site),
        Origin::Singleton => RootKind::Singleton,
        Origin::Job => RootKind::Finalizer,
    }
}

impl Sink for Copier {
    #[cfg_attr(not(debug_assertions), inline)]
    fn edge(&mut self, Edge { to, strength, path, method, site, .. }: Edge<'_>) {
        let to = self.nodes.node(to);
        let hold = match strength {
            Strength::Strong => Hold::Strong,
            Strength::Weak => Hold::Weak,
            Strength::Ephemeron { key } => Hold::Ephemeron(self.nodes.node(key)),
        };
        let mut call = 0;
        if method.is_some() || site.is_some() {
            call = index(self.graph.calls.len());
            self.graph.calls.push(Call { method, site });
        }
        match self.graph.edges.last_mut() {
            // A weak handler whose receiver is its owner keeps nothing. The owner's edge came last.
            Some(to_owner) if site.is_some() && hold == Hold::Ephemeron(to) => to_owner.call = call,
            _ => self.push(to, hold, path, call),
        }
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn root(&mut self, _: ObjectPtr, path: &[Label], root: RootId) {
        self.add_root(path, root.fingerprint());
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn key(&mut self, key: Key<'_>) -> Option<Label> {
        let Graph { keys, key_ends, .. } = &mut self.graph;
        write_key(keys, key).expect("a string takes any text");
        key_ends.push(keys.len());
        Some(Label::Key(index(key_ends.len() - 1)))
    }

    fn made_at(&mut self, site: &'static Location<'static>) {
        self.graph.origins.insert(self.current(), site);
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn subscription(&mut self, Subscribed { list, owner, is_weak, method, site }: Subscribed) {
        let (list, owner) = (self.nodes.node(list), owner.map(|owner| self.nodes.node(owner)));
        self.graph.subscriptions.push(Listening { list, owner, is_weak, method, site });
    }
}

#[cfg_attr(not(debug_assertions), inline)]
fn write_key(out: &mut String, key: Key<'_>) -> std::fmt::Result {
    match key {
        Key::Signed(number) => write!(out, "{number}"),
        Key::Unsigned(number) => write!(out, "{number}"),
        Key::Char(letter) => write!(out, "{letter:?}"),
        Key::Text(text) => {
            // A character has at most four bytes, so a cut in one lies past those that are kept.
            let bytes = text.as_encoded_bytes();
            let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * (LONGEST_KEY + 1))]);
            match text.char_indices().nth(LONGEST_KEY) {
                Some((end, _)) => write!(out, "{:?}...", &text[..end]),
                None => write!(out, "{text:?}"),
            }
        }
    }
}
