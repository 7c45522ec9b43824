//! A clean-up runs exactly once, however its owner ends.

use ephemeron::reactive::flush;
use ephemeron::reactive::prelude::*;
use ephemeron::{adopt, close, on_close};

use crate::support::{Log, panic_message};

type Register = for<'gc> fn(&Mutation<'gc>, Gc<'gc, u8>, Log<()>);

const CLEAN_UPS: [(&str, Register); 6] = [
    ("on_close", |mc, owner, log| on_close(mc, owner, move |_, _| log.push(()))),
    ("on_cleanup", |mc, owner, log| {
        effect(mc, owner, move |_, mc| {
            let log = log.clone();
            on_cleanup(mc, move || log.push(()));
        });
    }),
    ("on_cleanup_with", |mc, owner, log| {
        effect(mc, owner, move |owner, mc| {
            let log = log.clone();
            on_cleanup_with(mc, owner, move |_, _| log.push(()));
        });
    }),
    ("a deferred effect's", |mc, owner, log| {
        deferred_effect(mc, owner, move |owner, mc| {
            let log = log.clone();
            on_cleanup_with(mc, owner, move |_, _| log.push(()));
        });
        flush(mc);
    }),
    ("an inner effect's", |mc, owner, log| {
        effect(mc, owner, move |owner, mc| CLEAN_UPS[2].1(mc, owner, log.clone()));
    }),
    ("a run's on_close", |mc, owner, log| {
        effect(mc, owner, move |_, mc| {
            let log = log.clone();
            on_close(mc, this_run(mc), move |_, _| log.push(()));
        });
    }),
];

#[test]
fn each_runs_once_at_the_first_of_closing_collection_and_the_heaps_end() {
    for (name, register) in CLEAN_UPS {
        for first_ending in 0..3 {
            let (heap, log) = (Heap::new(), Log::new());
            let (parent, owner) = heap.mutate(|mc| {
                let (parent, owner) = (mc.alloc(0_u8), mc.alloc(1_u8));
                adopt(mc, parent, owner);
                register(mc, owner, log.clone());
                (mc.root(parent), mc.root(owner))
            });
            heap.collect();
            let mut runs = vec![log.take().len()];
            if first_ending == 0 {
                parent.with(|mc, parent| close(mc, parent));
            }
            runs.push(log.take().len());
            let _kept = (first_ending == 2).then_some(owner);
            heap.collect();
            runs.push(log.take().len());
            drop(heap);
            runs.push(log.take().len());
            let expected = Vec::from_iter((0..4).map(|step| usize::from(step == first_ending + 1)));
            assert_eq!(runs, expected, "{name}");
        }
    }
}

#[test]
fn an_effect_runs_again_though_its_clean_up_panics() {
    Heap::new().mutate(|mc| {
        let (value, seen) = (Property::new(mc, 0), Log::new());
        let log = seen.clone();
        effect!(mc, mc.alloc(()), [value], {
            let now = value.get(mc);
            log.push(now);
            on_cleanup(mc, move || assert_ne!(now, 0, "the first clean-up fails"));
        });
        assert!(panic_message(|| value.set(mc, 1)).contains("the first clean-up fails"));
        value.set(mc, 2);
        assert_eq!(seen.take(), [0, 1, 2]);
    });
}
