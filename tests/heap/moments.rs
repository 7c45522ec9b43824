//! Telling the objects that were allocated since a moment from older ones.

use ephemeron::prelude::*;
use ephemeron::{HeapBuilder, Pacing};
use ephemeron_gc::test_hooks::{Moment, is_allocated_since, with_moment};

type Bytes<'gc> = Gc<'gc, [u8]>;

fn any_object<'gc>(mc: &Mutation<'gc>, random: &mut fastrand::Rng) -> Bytes<'gc> {
    let len = random.choice([0, 0, 0, 9, 40, 100, 1000, 3000, 20_000]).unwrap();
    mc.alloc_slice(vec![0; len])
}

/// `open` has each moment in use, with the number of objects that were made before it.
fn nest<'gc>(
    mc: &Mutation<'gc>,
    random: &mut fastrand::Rng,
    objects: &mut Vec<Bytes<'gc>>,
    open: &mut Vec<(Moment, usize)>,
) {
    for _ in 0..random.usize(..12) {
        if open.len() < 3 && random.bool() {
            with_moment(mc, |moment| {
                open.push((moment, objects.len()));
                nest(mc, random, objects, open);
                open.pop();
            });
        }
        objects.extend((0..random.usize(..20)).map(|_| any_object(mc, random)));
        if random.u8(..8) == 0 {
            // This brings the blocks' own records of their objects up to date.
            mc.heap().stats();
        }
        for &(moment, earlier) in &*open {
            let nearby = earlier.saturating_sub(20)..objects.len().min(earlier + 20);
            for index in nearby.chain((0..20).map(|_| random.usize(..objects.len()))) {
                assert_eq!(is_allocated_since(mc, objects[index], moment), index >= earlier);
            }
        }
    }
}

#[test]
fn nested_moments_tell_new_objects_from_their_older_neighbours() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let heap = HeapBuilder::new().pacing(Pacing::Manual).verify(seed % 2 == 0).build();
        let kept: Root<GcRefCell<Vec<Bytes>>> =
            heap.mutate(|mc| mc.root(mc.alloc(GcRefCell::new(vec![any_object(mc, &mut random)]))));
        for _ in 0..4 {
            kept.with(|mc, kept| {
                let mut objects = kept.borrow_mut(mc);
                nest(mc, &mut random, &mut objects, &mut Vec::new());
                let last = objects.len() - 1;
                *objects = (0..=last).filter(|it| it % 7 == 0).map(|it| objects[it]).collect();
            });
            heap.collect();
        }
    }
}

#[test]
fn another_threads_objects_are_not_this_threads_new_ones() {
    let heap = Heap::shared();
    heap.mutate(|mc| {
        with_moment(mc, |moment| {
            let make = || heap.mutate(|mc| mc.root(mc.alloc(1_u64)));
            let theirs = std::thread::scope(|threads| threads.spawn(make).join().unwrap());
            assert!(is_allocated_since(mc, make().get(mc), moment));
            assert!(!is_allocated_since(mc, theirs.get(mc), moment));
        });
    });
}
