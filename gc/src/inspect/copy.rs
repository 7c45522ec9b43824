//! A copy of the heap's shape in plain arrays. Objects are indices, so it keeps nothing alive.

use std::ops::Range;
use std::panic::Location;

use super::Label;

/// Every object and pointer of a heap at one moment.
#[derive(Debug, Default)]
pub struct Graph {
    /// The objects, unreachable ones too.
    pub nodes: Vec<Node>,
    /// The pointers, in the order of the objects that hold them.
    pub edges: Vec<GraphEdge>,
    /// The handle table.
    pub roots: Vec<GraphRoot>,
    /// The entries of every listener list.
    pub subscriptions: Vec<Listening>,
    /// The compiler's names for the types of `nodes`.
    pub type_names: Vec<&'static str>,
    /// The addresses are good for as long as [`epoch`](super::epoch) returns this.
    pub epoch: u64,
    pub(super) labels: Vec<Label>,
    pub(super) calls: Vec<Call>,
}

/// An object.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Where it was.
    pub address: usize,
    /// The bytes of its cell.
    pub size: usize,
    /// An index into [`Graph::type_names`].
    pub type_index: u32,
    pub(super) edges_end: u32,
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

    /// The handler that `edge` belongs to.
    pub fn call(&self, edge: u32) -> Call {
        self.calls[self.edges[edge as usize].call as usize]
    }
}
