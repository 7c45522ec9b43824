//! Properties, computed values and effects.

use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use suite::workloads::Scale;
use suite::workloads::signals::{self, Signals};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    signals::run::<Graph>(workload, scale)
}

/// Owns the effects, which hold the computed values.
#[derive(Trace)]
struct Model<'gc> {
    source: Property<'gc, u64>,
    total: Cell<u64>,
}

struct Graph {
    _heap: Heap,
    model: Root<Model<'static>>,
}

impl Graph {
    /// Gives an effect to each of the values that `derive` makes from the source.
    fn new(
        derive: impl for<'gc> FnOnce(&Mutation<'gc>, Computed<'gc, u64>) -> Vec<Computed<'gc, u64>>,
    ) -> Self {
        let heap = Heap::new();
        let model = heap.mutate(|mc| {
            let model = mc.alloc(Model { source: Property::new(mc, 0), total: Cell::new(0) });
            for value in derive(mc, model.source.into()) {
                effect!(
                    mc,
                    model,
                    [model, value],
                    model.total.set(model.total.get() + value.get(mc))
                );
            }
            mc.root(model)
        });
        Self { _heap: heap, model }
    }
}

fn plus<'gc>(mc: &Mutation<'gc>, input: Computed<'gc, u64>, amount: usize) -> Computed<'gc, u64> {
    computed!(mc, [input], input.get(mc) + amount as u64)
}

impl Signals for Graph {
    fn deep(length: usize) -> Self {
        // Each link is read as it is made, since a first evaluation has a limit on its depth.
        Self::new(|mc, source| {
            let link = |last, _| {
                let next = plus(mc, last, 1);
                next.get(mc);
                next
            };
            vec![(0..length).fold(source, link)]
        })
    }

    fn broad(pairs: usize) -> Self {
        Self::new(|mc, source| (0..pairs).map(|i| plus(mc, source, i)).collect())
    }

    fn set(&self, value: u64) {
        self.model.with(|mc, model| model.source.set(mc, value));
    }

    fn take_total(&self) -> u64 {
        self.model.with(|_, model| model.total.take())
    }
}
