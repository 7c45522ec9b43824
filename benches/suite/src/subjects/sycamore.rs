//! Sycamore's signals, memos and effects.

use std::cell::Cell;
use std::rc::Rc;

use suite::workloads::Scale;
use suite::workloads::signals::{self, Signals};
use sycamore_reactive::{
    ReadSignal, RootHandle, Signal, create_effect, create_memo, create_root, create_signal,
};

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    signals::run::<Graph>(workload, scale)
}

struct Graph {
    _root: RootHandle,
    source: Signal<u64>,
    total: Rc<Cell<u64>>,
}

impl Graph {
    /// Gives an effect to each of the values that `derive` makes from the source.
    fn new(derive: impl FnOnce(ReadSignal<u64>) -> Vec<ReadSignal<u64>>) -> Self {
        let (mut source, total) = (None, Rc::new(Cell::new(0)));
        let root = create_root(|| {
            for value in derive(**source.insert(create_signal(0))) {
                let total = total.clone();
                create_effect(move || total.set(total.get() + value.get()));
            }
        });
        Self { _root: root, source: source.expect("the root has run"), total }
    }
}

fn plus(input: ReadSignal<u64>, amount: usize) -> ReadSignal<u64> {
    create_memo(move || input.get() + amount as u64)
}

impl Signals for Graph {
    fn deep(length: usize) -> Self {
        Self::new(|source| vec![(0..length).fold(source, |last, _| plus(last, 1))])
    }

    fn broad(pairs: usize) -> Self {
        Self::new(|source| (0..pairs).map(|i| plus(source, i)).collect())
    }

    fn set(&self, value: u64) {
        self.source.set(value);
    }

    fn take_total(&self) -> u64 {
        self.total.take()
    }
}
