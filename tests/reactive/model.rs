//! Random programs against a model with no cache and no graph. Unlike the recordings, these have
//! values that panic, reads in the middle of batches that go back, and collections in slices.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use ephemeron::reactive::prelude::*;
use ephemeron::{HeapBuilder, close};
use fastrand::Rng;

const PROPERTIES: usize = 4;
const VALUES: usize = 16;

/// Reads `test`, and then one of two other values. It fails if their sum is `fails_at`.
#[derive(Clone, Copy)]
struct Formula {
    test: usize,
    branches: [usize; 2],
    fails_at: u32,
}

impl Formula {
    fn random(rng: &mut Rng, below: usize) -> Self {
        let branches = [rng.usize(..below), rng.usize(..below)];
        Self { test: rng.usize(..below), branches, fails_at: rng.u32(..30) }
    }

    fn evaluate(self, mut read: impl FnMut(usize) -> Option<u32>) -> Option<u32> {
        let test = read(self.test)?;
        let sum = test + read(self.branches[test as usize % 2])?;
        (sum != self.fails_at).then_some(sum % 3)
    }
}

struct Model {
    properties: [u32; PROPERTIES],
    formulas: Vec<Formula>,
}

impl Model {
    fn value(&self, id: usize) -> Option<u32> {
        match id.checked_sub(PROPERTIES) {
            None => Some(self.properties[id]),
            Some(index) => self.formulas[index].evaluate(|id| self.value(id)),
        }
    }

    fn reads(&self, formula: Formula) -> Reads {
        let mut reads = Vec::new();
        formula.evaluate(|id| {
            reads.push((id, self.value(id)));
            self.value(id)
        });
        reads
    }
}

type Reads = Vec<(usize, Option<u32>)>;

#[derive(Trace)]
struct World<'gc> {
    properties: Vec<Property<'gc, u32>>,
    values: GcRefCell<'gc, Vec<Computed<'gc, u32>>>,
}

impl<'gc> World<'gc> {
    fn get(&self, mc: &Mutation<'gc>, id: usize) -> u32 {
        let value = self.values.borrow()[id];
        value.get(mc)
    }

    fn try_get(&self, mc: &Mutation<'gc>, id: usize) -> Option<u32> {
        catch_unwind(AssertUnwindSafe(|| self.get(mc, id))).ok()
    }
}

struct Watcher {
    owner: Root<()>,
    formula: Formula,
    last: Reads,
    runs: Rc<RefCell<Vec<Reads>>>,
}

fn run(seed: u64) {
    let (mut rng, heap) = (Rng::with_seed(seed), HeapBuilder::new().verify(true).build());
    let formulas = (PROPERTIES..VALUES).map(|id| Formula::random(&mut rng, id)).collect();
    let mut model = Model { properties: [0; PROPERTIES], formulas };
    let world = heap.mutate(|mc| {
        let properties: Vec<_> = (0..PROPERTIES).map(|_| Property::new(mc, 0)).collect();
        let values = GcRefCell::new(properties.iter().map(|&it| it.into()).collect());
        let world = mc.alloc(World { properties, values });
        for &formula in &model.formulas {
            let value = computed!(mc, [world], {
                let value = formula.evaluate(|id| Some(world.get(mc, id)));
                value.unwrap_or_else(|| resume_unwind(Box::new(())))
            });
            world.values.borrow_mut(mc).push(value);
        }
        mc.root(world)
    });

    let mut watchers = Vec::<Watcher>::new();
    for step in 0..80 {
        world.with(|mc, world| match rng.u32(..10) {
            0 | 1 => {
                let (formula, owner) = (Formula::random(&mut rng, VALUES), mc.alloc(()));
                let runs = Rc::<RefCell<Vec<Reads>>>::default();
                watchers.push(Watcher {
                    owner: mc.root(owner),
                    formula,
                    last: vec![],
                    runs: runs.clone(),
                });
                effect!(mc, owner, [world], {
                    let mut reads = Vec::new();
                    formula.evaluate(|id| {
                        reads.push((id, world.try_get(mc, id)));
                        reads[reads.len() - 1].1
                    });
                    runs.borrow_mut().push(reads);
                });
            }
            2 if !watchers.is_empty() => {
                let watcher = watchers.swap_remove(rng.usize(..watchers.len()));
                if rng.bool() {
                    close(mc, watcher.owner.get(mc));
                }
            }
            _ => batch(mc, || {
                for _ in 0..rng.u32(1..5) {
                    let (id, value) = (rng.usize(..PROPERTIES), rng.u32(..3));
                    world.properties[id].set(mc, value);
                    model.properties[id] = value;
                    let id = rng.usize(..2 * VALUES);
                    if id < VALUES {
                        assert_eq!(world.try_get(mc, id), model.value(id), "{seed}, step {step}");
                    }
                }
            }),
        });
        for watcher in &mut watchers {
            let (now, runs) = (model.reads(watcher.formula), watcher.runs.take());
            // A value that panicked may be tried again at any change.
            let had_failed = watcher.last.iter().any(|(_, value)| value.is_none());
            let is_due = now != watcher.last || (had_failed && !runs.is_empty());
            assert_eq!(runs, Vec::from_iter(is_due.then(|| now.clone())), "{seed}, step {step}");
            watcher.last = now;
        }
        match rng.u32(..8) {
            0 => drop(heap.collect_generation(rng.usize(..2))),
            1 | 2 => drop(heap.collect_slice(2, rng.usize(1..60))),
            _ => {}
        }
    }
}

#[test]
fn effects_run_exactly_when_a_value_that_they_read_is_different() {
    (0..150).for_each(run);
}
