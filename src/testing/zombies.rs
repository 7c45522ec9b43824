//! Deliveries to listeners that only wait to be collected.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use ephemeron_gc::internal::graph::{self, Attached, Graph, Probe, ScopeObserver};
use ephemeron_weak::internal::ZombieCounter;

use super::model::Model;
use super::names::{self, Plain, counted};
use super::role::{self, is_bookkeeping};
use crate::{HeapRef, Local, Mode};

/// Reports raises that reach a listener which is unreachable but not yet collected, until it is
/// dropped. Whether such a listener is called depends on when the heap happens to collect.
///
/// A listener counts if no root led to it when the raise's outermost scope opened. Finding that out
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
/// assert_eq!(detector.zombies()[0].listener(), "u32");
/// ```
#[derive(Debug)]
#[must_use = "dropping the detector stops it"]
pub struct ZombieDetector<M: Mode = Local> {
    counter: Arc<ZombieCounter>,
    _attached: [Attached<M>; 2],
}

impl<M: Mode> ZombieDetector<M> {
    /// Starts watching, from the next outermost scope.
    pub fn start(heap: &impl AsRef<HeapRef<M>>) -> Self {
        let counter = Arc::new(ZombieCounter::default());
        let informed = Arc::clone(&counter);
        let observer = ScopeObserver::graph_before::<M>(move |graph| inform(&informed, graph));
        let attached = [
            graph::attach(heap.as_ref(), Probe::Scopes, Arc::new(observer)),
            graph::attach(heap.as_ref(), Probe::Deliveries, counter.clone()),
        ];
        Self { counter, _attached: attached }
    }

    /// What it has found so far, in the order of the lines that subscribed.
    pub fn zombies(&self) -> Vec<Zombie> {
        let found = self.counter.sightings().into_iter().map(|(sighting, deliveries)| Zombie {
            listener: names::short(sighting.owner_type),
            handler: names::handler(sighting.method),
            location: sighting.site,
            deliveries,
        });
        let mut zombies: Vec<_> = found.collect();
        zombies.sort_by_cached_key(|z| (z.location, z.listener.clone(), z.handler.clone()));
        zombies
    }

    /// Checks that it has found nothing.
    ///
    /// # Panics
    ///
    /// With a list of the zombies, if there are any.
    #[track_caller]
    pub fn assert_none(&self) {
        let lines: Vec<_> = self.zombies().iter().map(Zombie::to_string).collect();
        assert!(
            lines.is_empty(),
            "{}\nhelp: call `disconnect` on a listener when it closes, or keep it alive if it \
             should still hear the event",
            lines.join("\n"),
        );
    }
}

fn inform(counter: &ZombieCounter, graph: Graph) {
    let model = Model::new(graph);
    let owners = model.graph.subscriptions.iter().filter_map(|subscription| subscription.owner);
    let is_zombie = |&owner: &u32| !model.is_reached(owner) && !is_bookkeeping(model.role(owner));
    let unreachable = owners.filter(is_zombie).map(|owner| {
        let name = role::fixed_name(model.role(owner)).unwrap_or(model.type_name(owner));
        (model.graph.nodes[owner as usize].address, name)
    });
    counter.set_unreachable(model.graph.epoch, unreachable.collect());
}

/// The unreachable listeners that one line subscribed, and that raises have reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zombie {
    listener: String,
    handler: String,
    location: &'static Location<'static>,
    deliveries: u64,
}

impl Zombie {
    /// The type of the subscription's owner.
    pub fn listener(&self) -> &str {
        &self.listener
    }

    /// The handler, such as `Panel::on_theme`.
    pub fn handler(&self) -> &str {
        &self.handler
    }

    /// Where it was subscribed.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// How often a raise began with one of them on its list.
    pub fn deliveries(&self) -> u64 {
        self.deliveries
    }
}

impl fmt::Display for Zombie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "an unreachable {} got {} of {}, subscribed at {}",
            Plain(&self.listener),
            counted(self.deliveries, "call"),
            Plain(&self.handler),
            Plain(&names::line(self.location)),
        )
    }
}
