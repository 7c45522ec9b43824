//! Handlers and effects that run for owners which only wait to be collected.

use std::sync::{Arc, Mutex};

use ephemeron_gc::internal::graph::{self, Attached, Graph, Probe, ScopeObserver};
use ephemeron_gc::internal::{Identity, Site};
use ephemeron_weak::internal::{Code, Observer, observe};
use rustc_hash::FxHashMap;

use crate::testing::graph::role::{self, Role};
use crate::testing::graph::{Model, SubscriptionInfo};
use crate::testing::lock;
use crate::{Gc, HeapRef, Local, Mode, Mutation};

/// Reports each handler, effect and binding that runs for an owner which is unreachable but not yet
/// collected, until it is dropped. Whether such code runs depends on when the heap happens to collect.
///
/// An owner counts if no root led to it when the outermost scope opened. Finding that out
/// walks the whole heap before each scope, so this is for tests. On a shared heap the walk is
/// skipped while another thread has a scope open, and a zombie can then go unnoticed.
///
/// ```
/// use ephemeron::{prelude::*, testing::ZombieDetector};
///
/// let heap = Heap::new();
/// let detector = ZombieDetector::start(&heap);
/// let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
/// tick.with(|mc, tick| tick.listen(mc, mc.alloc(7_u32), |_, _, _| {}));
/// tick.with(|mc, tick| tick.raise(mc, &()));
/// assert_eq!(detector.zombies()[0].listener(), Some("u32"));
/// ```
#[derive(Debug)]
#[must_use = "dropping the detector stops it"]
pub struct ZombieDetector<M: Mode = Local> {
    counter: Arc<Counter>,
    _attached: [Attached<M>; 2],
}

impl<M: Mode> ZombieDetector<M> {
    /// Starts watching, from the next outermost scope.
    pub fn start(heap: &impl AsRef<HeapRef<M>>) -> Self {
        let counter = Arc::new(Counter::default());
        let informed = Arc::clone(&counter);
        let observer = ScopeObserver::graph_before::<M>(move |graph| informed.learn(graph));
        let attached = [
            graph::attach(heap.as_ref(), Probe::Scopes, Arc::new(observer)),
            observe(heap.as_ref(), Probe::Deliveries, counter.clone()),
        ];
        Self { counter, _attached: attached }
    }

    /// What it has found so far: one entry for each line that subscribed or made an effect, and each
    /// type of owner, in the order of those lines.
    pub fn zombies(&self) -> Vec<SubscriptionInfo> {
        self.counter.zombies()
    }

    /// Checks that it has found nothing.
    ///
    /// # Panics
    ///
    /// With a list of the zombies, if there are any.
    #[track_caller]
    pub fn assert_none(&self) {
        let lines: Vec<_> = self.zombies().iter().map(ToString::to_string).collect();
        assert!(
            lines.is_empty(),
            "{}\nhelp: `close` an owner when you are done with it, or keep it alive if its code \
             should still run",
            lines.join("\n"),
        );
    }
}

/// The role of what [`this_run`](crate::reactive::this_run) returns.
const RUN: Role = Role::Storage("{run}");

#[derive(Debug, Default)]
struct Counter(Mutex<Counts>);

#[derive(Debug, Default)]
struct Counts {
    /// The addresses in `unreachable` are good for as long as [`graph::epoch`] returns this.
    epoch: u64,
    /// The types of the unreachable objects, by address.
    unreachable: FxHashMap<usize, &'static str>,
    /// The number of runs, by the owner's type, the code and its line.
    runs: FxHashMap<(&'static str, Code, Site), u64>,
}

impl Counter {
    /// Notes which objects of `graph` are unreachable.
    #[cfg_attr(not(debug_assertions), inline)]
    fn learn(&self, graph: Graph) {
        let model = Model::new(graph);
        let is_zombie = |&node: &u32| {
            let role = model.role(node);
            let is_internal = role::is_bookkeeping(role) || matches!(role, Role::Storage(_));
            // A run is the one part of another object that owns effects and handlers itself.
            let is_owner = role == RUN || (!is_internal && model.holder(node).is_none());
            is_owner && !model.is_reached(node)
        };
        let unreachable = (0..model.graph.nodes.len() as u32).filter(is_zombie).map(|node| {
            let name = role::fixed_name(model.role(node)).unwrap_or(model.type_name(node));
            (model.graph.nodes[node as usize].address, name)
        });
        let mut counts = lock(&self.0);
        (counts.epoch, counts.unreachable) = (model.graph.epoch, unreachable.collect());
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn zombies(&self) -> Vec<SubscriptionInfo> {
        let mut zombies = Vec::new();
        for (&(owner, code, site), &runs) in &lock(&self.0).runs {
            zombies.push(SubscriptionInfo::zombie(owner, code, site, runs));
        }
        zombies.sort_by_cached_key(|zombie| (zombie.location(), zombie.to_string()));
        zombies
    }
}

impl<M: Mode> Observer<M> for Counter {
    fn running<'gc>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, Identity>,
        code: Code,
        site: Site,
    ) {
        let mut counts = lock(&self.0);
        if counts.epoch == graph::epoch(mc)
            && let Some(&owner) = counts.unreachable.get(&Gc::as_ptr(owner).addr())
        {
            *counts.runs.entry((owner, code, site)).or_default() += 1;
        }
    }
}
