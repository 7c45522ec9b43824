//! The same graph edits on this collector and on gc-arena must leave the same survivors.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, Pacing};
use gc_arena::lock::RefLock;
use gc_arena::{Arena, Collect, Rootable};

use crate::seeds::for_each_seed;

const EDGES: usize = 3;
const ROOTS: usize = 6;

type Living = Rc<RefCell<BTreeSet<usize>>>;

/// Keeps its number in a set until it is dropped.
#[derive(Trace, Collect)]
#[collect(require_static)]
struct Life(usize, #[trace(skip)] Living);

impl Life {
    fn new(id: usize, living: &Living) -> Self {
        living.borrow_mut().insert(id);
        Self(id, living.clone())
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        assert!(self.1.borrow_mut().remove(&self.0), "{} was dropped twice", self.0);
    }
}

#[derive(Trace)]
struct Ours<'gc> {
    life: Life,
    edges: [GcCell<'gc, Option<Gc<'gc, Ours<'gc>>>>; EDGES],
}

#[derive(Collect)]
#[collect(no_drop)]
struct Theirs<'gc> {
    life: Life,
    edges: [Option<TheirRef<'gc>>; EDGES],
}

type TheirRef<'gc> = gc_arena::Gc<'gc, RefLock<Theirs<'gc>>>;

/// A root, and then edges to follow as far as they lead.
struct Path(usize, Vec<usize>);

impl Path {
    fn random(rng: &mut fastrand::Rng) -> Self {
        Self(rng.usize(..ROOTS), (0..rng.usize(..8)).map(|_| rng.usize(..EDGES)).collect())
    }

    fn follow<N: Copy>(
        &self,
        root: impl Fn(usize) -> Option<N>,
        edge: impl Fn(N, usize) -> Option<N>,
    ) -> Option<N> {
        Some(self.1.iter().fold(root(self.0)?, |node, &index| edge(node, index).unwrap_or(node)))
    }
}

enum Value {
    New,
    At(Path),
    Nothing,
}

#[test]
fn full_collections_leave_the_same_survivors_as_gc_arena() {
    let (mut survivors, mut freed) = (0, 0);
    let ran_all = for_each_seed(100, |rng| {
        let (ours, theirs) = (Living::default(), Living::default());
        let heap = HeapBuilder::new().pacing(Pacing::Manual).verify(rng.bool()).build();
        let mut roots = BTreeMap::<usize, Root<Ours<'static>>>::new();
        let mut arena = Arena::<Rootable![[Option<TheirRef<'_>>; ROOTS]]>::new(|_| [None; ROOTS]);
        for id in 0..2000 {
            // A place with no node to hold the edge is the path's root itself.
            let (place, edge, is_root) = (Path::random(rng), rng.usize(..EDGES), rng.u8(..40) == 0);
            let value = match rng.u8(..10) {
                0..6 => Value::New,
                6..9 => Value::At(Path::random(rng)),
                _ => Value::Nothing,
            };
            heap.mutate(|mc| {
                let root = |index| roots.get(&index).map(|root| root.get(mc));
                let find = |path: &Path| path.follow(root, |node, index| node.edges[index].get());
                let value = match &value {
                    Value::New => Some(
                        mc.alloc(Ours { life: Life::new(id, &ours), edges: Default::default() }),
                    ),
                    Value::At(path) => find(path),
                    Value::Nothing => None,
                };
                match (find(&place).filter(|_| !is_root), value) {
                    (Some(node), _) => node.edges[edge].set(mc, value),
                    (None, Some(value)) => drop(roots.insert(place.0, mc.root(value))),
                    (None, None) => drop(roots.remove(&place.0)),
                }
            });
            arena.mutate_root(|mc, roots| {
                let find =
                    |path: &Path| path.follow(|i| roots[i], |node, i| node.borrow().edges[i]);
                let value = match &value {
                    Value::New => {
                        let node = Theirs { life: Life::new(id, &theirs), edges: [None; EDGES] };
                        Some(gc_arena::Gc::new(mc, RefLock::new(node)))
                    }
                    Value::At(path) => find(path),
                    Value::Nothing => None,
                };
                match find(&place).filter(|_| !is_root) {
                    Some(node) => node.borrow_mut(mc).edges[edge] = value,
                    None => roots[place.0] = value,
                }
            });
            match rng.u8(..100) {
                0 => {
                    let before = theirs.borrow().len();
                    heap.collect();
                    arena.finish_cycle();
                    assert_eq!(ours, theirs);
                    assert_eq!(heap.stats().objects, theirs.borrow().len());
                    survivors += theirs.borrow().len();
                    freed += before - theirs.borrow().len();
                }
                1..4 => _ = heap.collect_generation(rng.usize(..2)),
                4..30 => _ = heap.collect_slice(rng.usize(..3), rng.usize(1..20)),
                _ => {}
            }
        }
        drop(heap);
        assert!(ours.borrow().is_empty());
    });
    assert!(!ran_all || survivors.min(freed) > 10_000, "{survivors} survived, {freed} were freed");
}
