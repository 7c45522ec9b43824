//! Stopping a heap to copy out its graph.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::numbering::Numbering;
use super::{Call, Edge, Graph, GraphEdge, GraphRoot, Hold, Label, Listening, Node, RootKind};
use super::{Sink, Strength, Walker};
use crate::collector::Paused;
use crate::collector::handles::{Origin, RootId};
use crate::collector::walker::Subscribed;
use crate::heap::Refusal;
use crate::heap::probes::ScopeObserver;
use crate::space::ObjectPtr;
use crate::{HeapRef, MAX_GENERATION, Mode};

/// How long a test waits for other threads' scopes. An answer matters more to it than speed.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

/// How many collections in a row may free nothing, since a finalizer can register itself for ever.
const FRUITLESS_COLLECTIONS: u32 = 4;

/// Why a heap could not be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// This thread has a scope open.
    InScope,
    /// Another thread has.
    Busy,
    /// The heap is gone.
    Dropped,
}

impl From<Refusal> for Unavailable {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::InScope => Self::InScope,
            Refusal::Busy => Self::Busy,
            Refusal::Dropped => Self::Dropped,
        }
    }
}

impl ScopeObserver {
    /// Gives `show` the graph of a heap of mode `M` just before a scope opens, if no other is open.
    /// All that the program can reach is then reachable from a root.
    pub fn graph_before<M: Mode>(show: impl Fn(Graph) + Send + Sync + 'static) -> Self {
        Self::Before(Box::new(move |heap| {
            let capture = |heap: &HeapRef<M>| capture_with(heap, Duration::ZERO, |_, _| ()).ok();
            if let Some((graph, ())) = heap.downcast_ref().and_then(capture) {
                show(graph);
            }
        }))
    }
}

/// Collects until destructors and finalizers, which may drop roots, let go of nothing more.
pub fn collect_all<M: Mode>(heap: &HeapRef<M>) -> Result<(), Unavailable> {
    let (mut fewest, mut fruitless) = (usize::MAX, 0);
    while fruitless < FRUITLESS_COLLECTIONS {
        let (objects, has_chores) = heap.pause(PATIENCE, |pause| {
            pause.collect(MAX_GENERATION)?;
            let Paused { space, handles, .. } = &pause.heap;
            Ok((space.usage.objects, space.has_doomed() || handles.has_jobs(true)))
        })?;
        if !has_chores {
            break;
        }
        fruitless = if objects < fewest { 0 } else { fruitless + 1 };
        fewest = fewest.min(objects);
    }
    Ok(())
}

/// The heap's graph as it is now.
pub fn capture<M: Mode>(heap: &HeapRef<M>) -> Result<Graph, Unavailable> {
    capture_with(heap, PATIENCE, |_, _| ()).map(|(graph, ())| graph)
}

/// Also runs `also` in the same pause, with the node of each object.
pub(super) fn capture_with<M: Mode, R>(
    heap: &HeapRef<M>,
    patience: Duration,
    also: impl FnOnce(&mut Paused<'_>, &Numbering) -> R,
) -> Result<(Graph, R), Unavailable> {
    let core = heap.core();
    Ok(heap.pause(patience, |pause| {
        pause.complete()?;
        let copier = Copier::run(core.id, &pause.heap);
        let result = also(&mut pause.heap, &copier.nodes);
        let epoch = core.probes.epoch() + u64::from(pause.has_collected());
        Ok((Graph { epoch, ..copier.graph }, result))
    })?)
}

struct Copier {
    graph: Graph,
    nodes: Numbering,
    roots: FxHashMap<RootId, u32>,
}

fn index(count: usize) -> u32 {
    u32::try_from(count).expect("a heap with over 2^32 objects or pointers is too big to report on")
}

impl Copier {
    /// `heap` has no collection in progress.
    fn run(id: u64, heap: &Paused<'_>) -> Self {
        let nodes = Numbering::of(heap.space);
        let count = index(nodes.len()) as usize;
        let graph = Graph {
            nodes: Vec::with_capacity(count),
            calls: vec![Call::default()],
            ..Graph::default()
        };
        let mut copier = Self { graph, nodes, roots: FxHashMap::default() };
        for (key, object, origin) in heap.handles.roots() {
            copier.roots.insert(RootId { heap: id, key }, index(copier.graph.roots.len()));
            let (node, kind) = (copier.nodes.node(object), root_kind(origin));
            copier.graph.roots.push(GraphRoot { node, kind, is_stored: false });
        }

        let (mut by_vtable, mut by_name) = (FxHashMap::default(), FxHashMap::default());
        let mut path = Vec::new();
        for object in heap.space.objects() {
            let mut walker = Walker::reusing(&mut copier, path);
            walker.walk(heap, object);
            let vtable = heap.vtable(object);
            path = walker.into_buffer();
            let graph = &mut copier.graph;
            // One type may have several vtables.
            let type_index = *by_vtable.entry(std::ptr::from_ref(vtable)).or_insert_with(|| {
                *by_name.entry((vtable.type_name)()).or_insert_with_key(|&name| {
                    graph.type_names.push(name);
                    index(graph.type_names.len() - 1)
                })
            });
            let (address, size, edges_end) =
                (object.addr(), object.size(), index(graph.edges.len()));
            graph.nodes.push(Node { address, size, type_index, edges_end });
        }
        copier
    }

    fn push(&mut self, to: u32, hold: Hold, path: &[Label], call: u32) {
        let labels = &mut self.graph.labels;
        if !labels.ends_with(path) {
            labels.extend_from_slice(path);
        }
        let path = (index(labels.len() - path.len()), index(labels.len()));
        self.graph.edges.push(GraphEdge { to, hold, path, call });
    }
}

fn root_kind(origin: Origin) -> RootKind {
    match origin {
        Origin::Handle(site) => RootKind::Handle(site),
        Origin::Singleton => RootKind::Singleton,
        Origin::Job => RootKind::Finalizer,
    }
}

impl Sink for Copier {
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

    fn root(&mut self, _: ObjectPtr, path: &[Label], root: RootId) {
        if let Some(&number) = self.roots.get(&root) {
            let root = &mut self.graph.roots[number as usize];
            root.is_stored = true;
            let to = root.node;
            self.push(to, Hold::Root(number), path, 0);
        }
    }

    fn subscription(&mut self, Subscribed { list, owner, is_weak, method, site }: Subscribed) {
        let (list, owner) = (self.nodes.node(list), owner.map(|owner| self.nodes.node(owner)));
        self.graph.subscriptions.push(Listening { list, owner, is_weak, method, site });
    }
}
