//! A copy of the heap's shape in plain arrays. Objects are indices, so it keeps nothing alive.

use std::ops::Range;
use std::panic::Location;

use rustc_hash::FxHashMap;

use crate::collector::trace::Role;
use crate::collector::trace::visit::Label;

/// Every object and pointer of a heap at one moment.
#[derive(Debug, Default)]
pub struct Graph {
    /// The objects, unreachable ones too.
    pub nodes: Vec<Node>,
    /// The pointers, in the order of the objects that hold them.
    pub edges: Vec<GraphEdge>,
    /// The handle table.
    pub roots: Vec<GraphRoot>,
    /// The weak handles that the program has made, cleared ones too.
    pub weak_roots: Vec<GraphWeakRoot>,
    /// The entries of every listener list.
    pub subscriptions: Vec<Listening>,
    /// The compiler's names for the types of `nodes`.
    pub type_names: Vec<&'static str>,
    /// The role of each of those types.
    pub roles: Vec<Role>,
    /// The line that made each node that records one, as effects and tasks do.
    pub origins: FxHashMap<u32, &'static Location<'static>>,
    /// The owned bytes in use, by node and field. Only a capture that asks for them has any.
    pub usage: Vec<Usage>,
    /// The addresses are good for as long as [`epoch`](super::epoch) returns this.
    pub epoch: u64,
    pub(super) labels: Vec<Label>,
    pub(super) calls: Vec<Call>,
    /// The keys of maps as they are shown, end to end.
    pub(super) keys: String,
    pub(super) key_ends: Vec<usize>,
}

/// An object.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Where it was.
    pub address: usize,
    /// The bytes of its cell.
    pub cell: usize,
    /// The bytes that it owns outside the heap.
    pub owned: usize,
    /// An index into [`Graph::type_names`].
    pub type_index: u32,
    pub(super) edges_end: u32,
}

/// How much one field of an object owns, without spare capacity.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// The object's node.
    pub node: u32,
    /// The outermost named field, or the empty string.
    pub field: &'static str,
    /// What `amount` counts.
    pub unit: Unit,
    /// How many bytes or elements are in use.
    pub amount: usize,
}

/// What a [`Usage`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Bytes.
    Byte,
    /// The elements of a collection whose element size is unknown.
    Element,
}

/// A weak handle.
#[derive(Clone, Copy, Debug)]
pub struct GraphWeakRoot {
    /// Its node, unless it has been cleared.
    pub node: Option<u32>,
    /// Where it was made.
    pub site: &'static Location<'static>,
}

/// How an edge keeps its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Always.
    Strong,
    /// Never.
    Weak,
    /// While this node is alive too.
    Ephemeron(u32),
    /// Through this root, which is stored in the heap.
    Root(u32),
}

/// A pointer.
#[derive(Clone, Copy, Debug)]
pub struct GraphEdge {
    /// The node that it points to.
    pub to: u32,
    /// How it keeps that node.
    pub hold: Hold,
    pub(super) path: (u32, u32),
    pub(super) call: u32,
}

/// The handler that a pointer belongs to, if any.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    /// Its method.
    pub method: Option<fn() -> &'static str>,
    /// Where it was subscribed, unless it is a plain delegate.
    pub site: Option<&'static Location<'static>>,
}

/// An entry of a listener list.
#[derive(Clone, Copy, Debug)]
pub struct Listening {
    /// The list's node.
    pub list: u32,
    /// The node of the subscription's owner.
    pub owner: Option<u32>,
    /// Whether it ends with its owner.
    pub is_weak: bool,
    /// Its method.
    pub method: Option<fn() -> &'static str>,
    /// Where it was made.
    pub site: &'static Location<'static>,
}

/// An entry of the handle table.
#[derive(Clone, Copy, Debug)]
pub struct GraphRoot {
    /// The node that it keeps.
    pub node: u32,
    /// Why it exists.
    pub kind: RootKind,
    /// Whether some object was seen to hold it, and so has a [`Hold::Root`] edge.
    pub is_stored: bool,
}

/// Why an object is a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RootKind {
    /// A `Root` that was made here.
    Handle(&'static Location<'static>),
    /// It is a singleton.
    Singleton,
    /// Its finalizer has yet to run.
    Finalizer,
}

impl Graph {
    /// The indices of the edges that leave `node`.
    pub fn edges_of(&self, node: u32) -> Range<u32> {
        let start = node.checked_sub(1).map_or(0, |before| self.nodes[before as usize].edges_end);
        start..self.nodes[node as usize].edges_end
    }

    /// The way from an object to its pointer `edge`.
    pub fn path(&self, edge: u32) -> &[Label] {
        let (start, end) = self.edges[edge as usize].path;
        &self.labels[start as usize..end as usize]
    }

    /// The text of a [`Label::Key`], as a literal that is escaped and cut short.
    pub fn key(&self, key: u32) -> &str {
        let start = key.checked_sub(1).map_or(0, |before| self.key_ends[before as usize]);
        &self.keys[start..self.key_ends[key as usize]]
    }

    /// The handler that `edge` belongs to.
    pub fn call(&self, edge: u32) -> Call {
        self.calls[self.edges[edge as usize].call as usize]
    }
}
