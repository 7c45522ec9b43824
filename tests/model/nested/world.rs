//! The nodes, the model of what they hold, and the checks of one against the other.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use ephemeron::Finalize;
use fastrand::Rng;

use super::api::*;
use super::value::{Id, Known, Link, Shadow, Value};

#[derive(Trace)]
pub struct Node<'gc> {
    pub canary: Canary,
    pub fields: [Value<'gc>; 2],
    pub slice: Gc<'gc, [Value<'gc>]>,
}

impl<'gc> Node<'gc> {
    /// A field, or beyond those an element of the slice.
    pub fn place(&self, index: usize) -> &Value<'gc> {
        self.fields.get(index).unwrap_or_else(|| &self.slice[index - self.fields.len()])
    }
}

#[derive(Trace)]
pub struct Canary {
    pub id: Id,
    pub world: Arc<World>,
}

impl Drop for Canary {
    fn drop(&mut self) {
        assert_eq!(self.world.drops[self.id].fetch_add(1, SeqCst), 0, "a node was dropped twice");
    }
}

impl<'gc> Finalize<'gc, Mode> for Node<'gc> {
    fn finalize(this: Link<'gc>, mc: &Mutation<'gc>) {
        let Canary { id, ref world } = this.canary;
        let mut model = world.model();
        model.finalizer_runs += 1;
        world.compare(mc, &model, vec![(id, this)], 20);
        if !world.resurrects {
            model.finalized.insert(id);
        } else if id % 3 == 0 {
            mc.singleton::<Top>().roots.push(mc, this);
            model.roots.push(id);
        }
    }
}

#[derive(Trace, Default)]
pub struct Top<'gc> {
    pub roots: GcVec<'gc, Link<'gc>>,
    pub table: ConditionalWeakTable<'gc, Node<'gc>, Link<'gc>>,
    /// A lock-free stack, which threads change without holding the model.
    stack: AtomicGc<'gc, Stacked<'gc>>,
}

#[derive(Trace)]
struct Stacked<'gc> {
    number: u64,
    copy: Gc<'gc, u64>,
    below: Option<Gc<'gc, Stacked<'gc>>>,
}

impl<'gc> Top<'gc> {
    pub fn push_or_pop(&self, mc: &Mutation<'gc>, random: &mut Rng) {
        let (old, number) = (self.stack.load(), random.u64(..));
        old.inspect(|old| assert_eq!(old.number, *old.copy, "a stacked node was freed"));
        let new = match old {
            Some(old) if random.bool() => old.below,
            _ => Some(mc.alloc(Stacked { number, copy: mc.alloc(number), below: old })),
        };
        _ = self.stack.compare_exchange(mc, old, new);
    }
}

#[derive(Default)]
pub struct Model {
    /// The shadow of each place of each node.
    pub nodes: Vec<Vec<Shadow>>,
    pub roots: Vec<Id>,
    pub table: HashMap<Id, Id>,
    pub watched: Vec<(Id, WeakRoot<Node<'static>>)>,
    finalized: HashSet<Id>,
    finalizer_runs: usize,
}

impl Model {
    fn reachable(&self) -> HashSet<Id> {
        let (mut seen, mut work) = (HashSet::new(), self.roots.clone());
        while let Some(id) = work.pop() {
            if seen.insert(id) {
                self.nodes[id].iter().for_each(|shadow| shadow.pointers(&mut work));
                work.extend(self.table.get(&id));
            }
        }
        seen
    }
}

pub struct World {
    drops: Vec<AtomicU8>,
    model: Mutex<Model>,
    /// Whether some finalizers make their nodes reachable again.
    resurrects: bool,
}

impl World {
    #[allow(clippy::arc_with_non_send_sync, reason = "it is both, on a shared heap")]
    pub fn new(most_nodes: usize, resurrects: bool) -> Arc<Self> {
        let drops = (0..most_nodes).map(|_| AtomicU8::new(0)).collect();
        Arc::new(Self { drops, model: Mutex::default(), resurrects })
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap()
    }

    pub fn finalizer_runs(&self) -> usize {
        self.model().finalizer_runs
    }

    fn is_dropped(&self, id: Id) -> bool {
        self.drops[id].load(SeqCst) > 0
    }

    /// Checks that `node` is the live node `id`.
    pub fn checked<'gc>(&self, id: Id, node: Link<'gc>) -> Known<'gc> {
        assert!(!self.is_dropped(id), "live node {id} was dropped");
        assert_eq!(node.canary.id, id, "the heap and its shadow differ");
        (id, node)
    }

    /// Compares up to `most` of the nodes that `work` leads to with their shadows.
    fn compare<'gc>(
        &self,
        mc: &Mutation<'gc>,
        model: &Model,
        mut work: Vec<Known<'gc>>,
        most: usize,
    ) {
        let (top, mut seen) = (mc.singleton::<Top>(), HashSet::new());
        while let Some((id, node)) = work.pop().filter(|_| seen.len() < most) {
            self.checked(id, node);
            if seen.insert(id) {
                for (index, shadow) in model.nodes[id].iter().enumerate() {
                    node.place(index).compare(shadow, &mut work);
                }
                let (value, wanted) = (top.table.get(mc, node), model.table.get(&id).copied());
                assert_eq!(value.is_some(), wanted.is_some(), "the table differs at node {id}");
                work.extend(wanted.zip(value));
            }
        }
    }

    pub fn audit(&self, mc: &Mutation<'_>) {
        let model = self.model();
        for id in model.reachable() {
            assert!(!self.is_dropped(id), "live node {id} was dropped");
            assert!(!model.finalized.contains(&id), "live node {id} was finalized");
        }
        let roots = model.roots.iter().copied().zip(mc.singleton::<Top>().roots.iter()).collect();
        self.compare(mc, &model, roots, usize::MAX);
    }

    /// Checks that exactly the unreachable nodes have been dropped.
    pub fn check_fates(&self) {
        let mut model = self.model();
        let live = model.reachable();
        for id in 0..model.nodes.len() {
            assert_ne!(self.is_dropped(id), live.contains(&id), "node {id} has the wrong fate");
        }
        model.watched.clear();
    }
}
