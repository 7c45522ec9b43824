//! That a check runs every interleaving that it claims to, by comparison with brute force.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use ephemeron::model::sync::Mutex;
use ephemeron::model::sync::atomic::{Ordering, Ordering::*};
use ephemeron::model::{self, Checker};
use ephemeron::sync::{AtomicGc, prelude::*};
use ephemeron_gc::test_hooks::Atomic;
use fastrand::Rng;

use crate::{BOTH, is_thorough, spawn};

const CELLS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Load,
    Store(u32),
    Swap(u32),
    /// Replaces 0.
    Claim(u32),
}

impl Operation {
    fn apply(self, cell: &mut u32) -> u32 {
        let old = *cell;
        *cell = match self {
            Self::Store(new) | Self::Swap(new) => new,
            Self::Claim(new) if old == 0 => new,
            Self::Claim(_) | Self::Load => old,
        };
        if matches!(self, Self::Store(_)) { 0 } else { old }
    }
}

/// For each thread, its operations and the cell of each. Thread 0 starts the others first.
type Program = Vec<Vec<(usize, Operation)>>;
/// What each thread's operations returned, and then the cells.
type Outcome = Vec<Vec<u32>>;

fn random_program(random: &mut Rng, threads: usize, most: usize) -> Program {
    let mut values = 1..;
    let mut thread = || {
        let length = random.usize(1..=most);
        let operation = |value| {
            let kinds = [Operation::Store, Operation::Swap, Operation::Claim];
            let kind = kinds.get(random.usize(..6)).map_or(Operation::Load, |kind| kind(value));
            (random.usize(..CELLS), kind)
        };
        values.by_ref().take(length).map(operation).collect()
    };
    (0..threads).map(|_| thread()).collect()
}

/// Every outcome of a sequentially consistent run with at most so many `preemptions`.
fn brute_force(program: &Program, preemptions: usize) -> BTreeSet<Outcome> {
    let mut outcomes = BTreeSet::new();
    let mut stack = vec![(vec![Vec::new(); program.len()], [0; CELLS], 0, preemptions)];
    while let Some((results, cells, running, left)) = stack.pop() {
        let next = |thread: usize| program[thread].get(results[thread].len());
        if (0..program.len()).all(|thread| next(thread).is_none()) {
            outcomes.insert([&results[..], &[cells.to_vec()]].concat());
        }
        for thread in 0..program.len() {
            let cost = usize::from(thread != running && next(running).is_some());
            let (Some(&(cell, operation)), Some(left)) = (next(thread), left.checked_sub(cost))
            else {
                continue;
            };
            let (mut results, mut cells) = (results.clone(), cells);
            results[thread].push(operation.apply(&mut cells[cell]));
            stack.push((results, cells, thread, left));
        }
    }
    outcomes
}

fn race(
    program: &Program,
    run: impl Fn(&[(usize, Operation)]) -> Vec<u32> + Clone + Send + 'static,
) -> Outcome {
    let others = Vec::from_iter(program[1..].iter().cloned().map(|operations| {
        let run = run.clone();
        spawn(move || run(&operations))
    }));
    let mut outcome = vec![run(&program[0])];
    outcome.extend(others.into_iter().map(|thread| thread.join().unwrap()));
    outcome.push(run(&Vec::from_iter((0..CELLS).map(|cell| (cell, Operation::Load)))));
    outcome
}

/// With `IS_STEP` the atomics are those of `model::sync`, and without it the library's own.
fn on_integers<const IS_STEP: bool>(program: &Program, order: Ordering) -> Outcome {
    let cells = Arc::new([0; CELLS].map(Atomic::<u32, IS_STEP>::new));
    race(program, move |operations| {
        let run = |&(cell, operation): &(usize, Operation)| match operation {
            Operation::Load => cells[cell].load(order),
            Operation::Store(new) => (cells[cell].store(new, order), 0).1,
            Operation::Swap(new) => cells[cell].swap(new, order),
            Operation::Claim(new) => {
                cells[cell].compare_exchange(0, new, order, order).unwrap_or_else(|found| found)
            }
        };
        operations.iter().map(run).collect()
    })
}

fn on_pointers(program: &Program, heap: &Heap) -> Outcome {
    let cells = heap.mutate(|mc| mc.root(mc.alloc(<[AtomicGc<u32>; CELLS]>::default())));
    race(program, move |operations| {
        cells.with(|mc, cells| {
            let run = |&(cell, operation): &(usize, Operation)| match operation {
                Operation::Load => cells[cell].load(),
                Operation::Store(new) => (cells[cell].store(mc, Some(mc.alloc(new))), None).1,
                Operation::Swap(new) => cells[cell].swap(mc, Some(mc.alloc(new))),
                Operation::Claim(new) => {
                    cells[cell].compare_exchange(mc, None, Some(mc.alloc(new))).err().flatten()
                }
            };
            operations.iter().map(run).map(|old| old.map_or(0, |old| *old)).collect()
        })
    })
}

fn on_mutexes(program: &Program, _: &Heap) -> Outcome {
    let cells = Arc::new([0; CELLS].map(Mutex::new));
    race(program, move |operations| {
        operations.iter().map(|&(cell, it)| it.apply(&mut cells[cell].lock().unwrap())).collect()
    })
}

fn on_cells(program: &Program, heap: &Heap) -> Outcome {
    let cells = heap.mutate(|mc| mc.root(mc.alloc([0_u32; CELLS].map(GcRefCell::new))));
    race(program, move |operations| {
        cells.with(|mc, cells| {
            operations.iter().map(|&(cell, it)| it.apply(&mut cells[cell].borrow_mut(mc))).collect()
        })
    })
}

/// Checks `count` programs, or five times as many in a thorough run. With `is_exact`, the kit must also
/// find no outcome that sequential consistency forbids.
fn compare(
    (count, threads, most): (u64, usize, usize),
    checker: Checker,
    is_exact: bool,
    model: fn(&Program, &Heap) -> Outcome,
) {
    for seed in 0..if is_thorough() { count * 5 } else { count } {
        let program = random_program(&mut Rng::with_seed(seed), threads, most);
        let (preemptions, theirs) = (seed as usize % 3, program.clone());
        let checker = checker.clone().preemptions(preemptions);
        let report = checker.check(move |heap| model(&theirs, heap));
        let found = BTreeSet::from_iter(report.outcomes().iter().cloned());
        let case = format!("seed {seed}, {preemptions} preemptions, {program:?}");
        let missed = &brute_force(&program, preemptions) - &found;
        assert!(missed.is_empty(), "missed {missed:?} with {case}");
        let invented = &found - &brute_force(&program, usize::MAX);
        assert!(!is_exact || invented.is_empty(), "invented {invented:?} with {case}");
    }
}

fn alone() -> Checker {
    Checker::new().without_collector()
}

/// Catches: a step that touches no common object, and `SeqCst` left to loom.
#[test]
fn two_threads_have_exactly_the_outcomes_of_brute_force() {
    compare((150, 2, 4), alone(), true, |program, _| on_integers::<true>(program, SeqCst));
}

/// Catches: no offer of a free switch once the preemptions are used.
#[test]
fn so_have_three_or_four_threads() {
    compare((120, 3, 3), alone(), true, |program, _| on_integers::<true>(program, SeqCst));
    compare((18, 4, 2), alone(), true, |program, _| on_integers::<true>(program, SeqCst));
}

#[test]
fn so_have_pointers_in_scopes_with_or_without_a_collector() {
    compare((45, 2, 3), alone(), true, on_pointers);
    compare((9, 3, 2), alone(), true, on_pointers);
    compare((9, 2, 2), Checker::new(), true, on_pointers);
}

#[test]
fn so_have_locks() {
    compare((45, 2, 3), alone(), true, on_mutexes);
    compare((45, 3, 3), alone(), true, on_mutexes);
}

#[test]
fn so_have_the_heaps_cells() {
    compare((24, 2, 3), alone(), true, on_cells);
    compare((5, 3, 2), alone(), true, on_cells);
}

/// The collector is one more thread, whose one operation the others can see. loom does not see the count
/// of turns, so only the scopes themselves can be reordered.
#[test]
fn a_collection_falls_between_any_two_scopes() {
    for preemptions in 0..=2 {
        let report = Checker::new().preemptions(preemptions).check(|heap| {
            let weak = heap.mutate(|mc| (mc.weak_root(mc.alloc(0)), mc.root(mc.alloc(0))));
            let (weak, turns) = (Arc::new(weak), Arc::new(AtomicU32::new(0)));
            let look = move || {
                [(); 2].map(|()| {
                    weak.1.with(|mc, _| (turns.fetch_add(1, SeqCst), weak.0.get(mc).is_none()))
                })
            };
            let other = spawn(look.clone());
            [look(), other.join().unwrap()]
        });
        let turn = |it| (0, Operation::Swap(it));
        let program = vec![vec![turn(1), turn(2)], vec![turn(3), turn(4)], vec![turn(5)]];
        for outcome in brute_force(&program, preemptions) {
            // Each swap returned the one before it, which gives their order.
            let earlier = outcome[..3].concat();
            let next = |&last: &u32| (1..).zip(&earlier).find(|it| *it.1 == last).map(|it| it.0);
            let order = Vec::from_iter(std::iter::successors(next(&0), next));
            let seen = |swap| {
                let before = &order[..order.iter().position(|&it| it == swap).unwrap()];
                (before.iter().filter(|&&it| it != 5).count() as u32, before.contains(&5))
            };
            let expected = [[1, 2].map(seen), [3, 4].map(seen)];
            assert!(report.outcomes().contains(&expected), "missed {order:?} with {preemptions}");
        }
    }
}

#[test]
fn relaxed_atomics_have_at_least_those_outcomes() {
    compare((60, 2, 3), alone(), false, |program, _| on_integers::<true>(program, Relaxed));
    compare((18, 3, 2), alone(), false, |program, _| on_integers::<true>(program, Relaxed));
}

/// Catches: a write that touches no reader's object.
#[test]
fn so_have_the_librarys_own_atomics_on_two_threads() {
    compare((150, 2, 4), alone(), false, |program, _| on_integers::<false>(program, Relaxed));
}

/// Whether a pusher that has linked its node finds that a helper has moved the tail for it.
fn is_helped(heap: &Heap) -> bool {
    let ends = heap.mutate(|mc| mc.root(mc.alloc(<[AtomicGc<u32>; 2]>::default())));
    let theirs = ends.clone();
    let helper = spawn(move || {
        theirs.with(|mc, ends| {
            let (node, tail) = (ends[0].load_acquire(), ends[1].load_acquire());
            _ = node.map(|node| ends[1].compare_exchange(mc, tail, Some(node)));
        })
    });
    let is_helped = ends.with(|mc, ends| {
        _ = ends[0].compare_exchange(mc, None, Some(mc.alloc(1)));
        ends[1].load_acquire().is_some()
    });
    helper.join().unwrap();
    is_helped
}

#[test]
fn the_helping_step_of_a_queue_is_run() {
    let report = model::check(is_helped);
    assert_eq!((report.outcomes(), report.is_exhaustive()), (&BOTH[..], true));
}

/// Catches: a load that touches its thread's object only afterwards.
#[test]
fn plain_loom_runs_the_helping_step_too() {
    let helped = crate::Count::default();
    let seen = helped.clone();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let has_been = spawn(|| is_helped(&Heap::shared())).join().unwrap();
        (0..u32::from(has_been)).for_each(|_| seen.bump());
    });
    assert!(helped.get() > 0);
}

#[test]
fn random_schedules_reach_what_needs_many_preemptions_and_follow_their_seed() {
    let sample = |seed| {
        alone().random_schedules(200).seed(seed).check(|_| {
            let turns =
                |first| Vec::from_iter((first..first + 3).map(|it| (0, Operation::Swap(it))));
            on_integers::<true>(&vec![turns(1), turns(4)], SeqCst)
        })
    };
    let (report, alternating) = (sample(7), vec![vec![0, 4, 5], vec![1, 2, 3], vec![6, 0]]);
    assert!(report.outcomes().contains(&alternating));
    assert_eq!((report.runs(), report.is_exhaustive()), (200, false));
    assert_eq!(report, sample(7));
}

#[test]
fn random_schedules_load_both_old_and_new_values() {
    let report = alone().random_schedules(300).check(|_| {
        let writer = vec![(0, Operation::Store(1)), (1, Operation::Store(1))];
        let reader = vec![(1, Operation::Load), (0, Operation::Load)];
        on_integers::<true>(&vec![writer, reader], Relaxed).remove(1)
    });
    assert_eq!(report.outcomes(), [[0, 0], [0, 1], [1, 0], [1, 1]]);
}
