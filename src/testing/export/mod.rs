//! Copies of a heap or a path in the formats that other programs show.

mod dot;
#[cfg(feature = "heapsnapshot")]
mod heapsnapshot;

use std::fmt;

use ephemeron_gc::internal::graph::{self, GraphRoot, RootKind};

use super::error::{LifetimeError, unavailable};
use super::graph::role::Role;
use super::graph::{Model, names};
use crate::{HeapRef, Mode};

/// A copy of the shape of a heap: its live objects and their pointers. It keeps nothing alive.
///
/// Draw a small one with [`to_dot`](Self::to_dot). With the feature `heapsnapshot`,
/// `write_heapsnapshot` saves one of any size for Chrome DevTools.
///
/// ```
/// use ephemeron::{prelude::*, testing::HeapSnapshot};
///
/// let heap = Heap::new();
/// let name = heap.mutate(|mc| mc.root(mc.alloc(String::from("main"))));
/// assert!(HeapSnapshot::take(&heap)?.to_dot().contains("String"));
/// # Ok::<(), ephemeron::testing::LifetimeError>(())
/// ```
pub struct HeapSnapshot {
    model: Model,
    /// A number for each node that it has in every snapshot of the heap.
    #[cfg(feature = "heapsnapshot")]
    ids: Vec<u64>,
}

impl HeapSnapshot {
    /// Collects, and copies what is left.
    ///
    /// # Errors
    ///
    /// Inside a scope, or if the heap is busy or dropped.
    pub fn take<M: Mode>(heap: &impl AsRef<HeapRef<M>>) -> Result<Self, LifetimeError> {
        graph::collect_all(heap.as_ref()).map_err(unavailable)?;
        #[cfg(feature = "heapsnapshot")]
        let (graph, ids) = graph::identify(heap.as_ref()).map_err(unavailable)?;
        #[cfg(not(feature = "heapsnapshot"))]
        let graph = graph::capture(heap.as_ref()).map_err(unavailable)?;
        Ok(Self {
            model: Model::new(graph),
            #[cfg(feature = "heapsnapshot")]
            ids,
        })
    }

    /// How many objects it shows. The storage of an event, table or delegate counts as part of the
    /// object that has it.
    pub fn objects(&self) -> usize {
        self.model.order.len()
    }

    /// The links between reachable objects that leave `node`.
    #[cfg_attr(not(debug_assertions), inline)]
    fn live_links_of(&self, node: u32) -> impl Iterator<Item = u32> {
        self.model.links_of(node).filter(|&link| self.model.is_live(link))
    }

    /// The field of a link, and then its handler and the line that subscribed it, if it has them.
    #[cfg_attr(not(debug_assertions), inline)]
    fn caption(&self, link: u32) -> Vec<String> {
        let call = self.model.call(link);
        // What an index holds, and how, is the library's business.
        let is_shown = self.model.role(self.model.link(link).from) != Role::Index;
        let field =
            Some(self.model.field(self.model.path(link))).filter(|it| is_shown && !it.is_empty());
        let handler = call.method.filter(|_| is_shown).map(|name| names::handler(name()));
        [field, handler, call.site.map(names::line)].into_iter().flatten().collect()
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn root_caption(&self, root: &GraphRoot) -> String {
        match root.kind {
            _ if self.model.role(root.node) == Role::StandIn => "listener outside the heap".into(),
            RootKind::Handle(site) => format!("Root made at {}", names::line(site)),
            RootKind::Singleton => "singleton".into(),
            RootKind::Finalizer => "queued finalizer".into(),
        }
    }
}

impl fmt::Debug for HeapSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeapSnapshot").field("objects", &self.objects()).finish_non_exhaustive()
    }
}
