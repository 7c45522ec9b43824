//! Checking a collection against a sequential one.

use std::collections::VecDeque;

use ephemeron::model::sync::atomic::{AtomicU32, Ordering::SeqCst};
use ephemeron::model::{self, Checker, Report};
use ephemeron::sync::{AtomicGc, prelude::*};

use crate::Count;
use crate::kit::{failure, replay_string};
use crate::lock_free::example::{Bag, Queue, Stack};

fn brief() -> Checker {
    Checker::new().preemptions(1).scenarios(2)
}

/// Checks a counter whose one operation returns how many came before it.
fn check_counter(
    checker: &Checker,
    next: impl Fn(&AtomicU32) -> u32 + Send + Sync + 'static,
) -> Report {
    let in_turn = |count: &mut u32, _: &_| std::mem::replace(count, *count + 1);
    checker.check_linearizable(
        ["next"],
        |_| AtomicU32::new(0),
        move |it, _, _| next(it),
        0,
        in_turn,
    )
}

fn load_then_store(counter: &AtomicU32) -> u32 {
    let count = counter.load(SeqCst);
    counter.store(count + 1, SeqCst);
    count
}

#[test]
fn a_failure_shrinks_to_the_fewest_calls_and_replays_in_one_run() {
    let random = Checker::new().random_schedules(50).scenario_size(3, 4);
    for checker in [Checker::new(), Checker::new().seed(9), random] {
        let message = failure(|| check_counter(&checker, load_then_store));
        let (heading, rest) = message.split_once('\n').unwrap();
        assert!(heading.starts_with("a scenario of 2 operations"), "{message}");
        assert!(rest.starts_with("not linearizable"), "{message}");

        let (replay, calls) = (checker.replay(replay_string(&message)), Count::default());
        let counted = calls.clone();
        let counting = move |it: &AtomicU32| (counted.bump(), load_then_store(it)).1;
        assert_eq!(failure(|| check_counter(&replay, counting)), rest);
        assert_eq!(calls.get(), 2);
    }
}

#[test]
fn a_correct_collection_passes_beside_a_collector_in_either_kind_of_search() {
    for (checker, is_exhaustive) in [(brief(), true), (brief().random_schedules(30), false)] {
        let report = check_counter(&checker, |it| it.fetch_add(1, SeqCst));
        assert!(report.collected_between_steps() > 0 && report.is_exhaustive() == is_exhaustive);
    }
}

/// Pushes `Some` item, or pops.
const TRADES: [Option<usize>; 4] = [Some(1), Some(2), None, None];

fn trade<'gc>(bag: &impl Bag<'gc>, mc: &Mutation<'gc>, item: Option<usize>) -> Option<usize> {
    item.map_or_else(|| bag.pop(mc), |item| (bag.push(mc, item), None).1)
}

fn first_in_first_out(queue: &mut VecDeque<usize>, item: &Option<usize>) -> Option<usize> {
    queue.extend(item);
    item.map_or_else(|| queue.pop_front(), |_| None)
}

#[test]
fn the_examples_queue_is_a_queue_and_its_stack_is_not() {
    brief().check_linearizable(
        TRADES,
        |mc| mc.root(mc.alloc(Queue::new(mc))),
        |queue, mc, &item| trade(&*queue.get(mc), mc, item),
        VecDeque::new(),
        first_in_first_out,
    );
    let message = failure(|| {
        model::check_linearizable(
            TRADES,
            |mc| mc.root(mc.alloc(Stack::default())),
            |stack, mc, &item| trade(&*stack.get(mc), mc, item),
            VecDeque::new(),
            first_in_first_out,
        )
    });
    assert!(message.starts_with("a scenario of 3 operations"), "{message}");
    assert!(!message.contains("thread 1"), "it needs no race: {message}");
}

/// The outdated answer has a sequential order, but not one that keeps the order of calls in time.
///
/// Catches: `is_linearizable` ignoring when calls returned.
#[test]
fn a_flag_is_linearizable_with_the_default_ordering_and_not_with_acquire_loads() {
    let check = |is_set: fn(&AtomicGc<'_, u8>) -> bool| {
        brief().check_linearizable(
            [false, true],
            |mc| mc.root(mc.alloc(AtomicGc::<u8>::default())),
            move |flag, mc, &sets| {
                let flag = flag.get(mc);
                if sets { (flag.store(mc, Some(mc.alloc(0))), true).1 } else { is_set(&flag) }
            },
            false,
            |flag, &sets| (*flag |= sets, *flag).1,
        )
    };
    check(|flag| flag.load().is_some());
    let message = failure(|| check(|flag| flag.load_acquire().is_some()));
    assert!(message.starts_with("a scenario of 2 operations"), "{message}");
}

#[test]
fn a_panic_in_an_operation_is_shrunk_too_and_says_where_it_was() {
    let third_is_too_many =
        |it: &AtomicU32| Some(it.fetch_add(1, SeqCst)).filter(|&n| n < 2).expect("full");
    let message = failure(|| check_counter(&Checker::new(), third_is_too_many));
    assert!(message.starts_with("a scenario of 3 operations"), "{message}");
    assert!(message.contains("full\n  at tests/loom/linearizable.rs:"), "{message}");
}

#[test]
fn what_an_operation_prints_stays_in_its_cell() {
    struct Noisy;
    impl std::fmt::Debug for Noisy {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("one\ntwo\x1b[2J")
        }
    }
    let message = failure(|| model::check_linearizable([Noisy], |_| (), |_, _, _| 0, (), |_, _| 1));
    assert!(message.contains(r"| one\ntwo\u{1b}[2J returns 0 |"), "{message}");
}

#[test]
fn a_check_that_could_try_nothing_is_refused() {
    let empty = failure(|| model::check_linearizable([0; 0], |_| (), |_, _, _| (), (), |_, _| ()));
    assert!(empty.contains("at least one operation"));
    assert!(failure(|| Checker::new().scenarios(0)).contains("at least one scenario"));
    assert!(failure(|| Checker::new().scenario_size(4, 1)).contains("2 or 3 threads"));
    assert!(failure(|| Checker::new().scenario_size(2, 0)).contains("from 1 to 8"));
    let unknown = Checker::new().replay("/7//@r1");
    assert!(failure(|| check_counter(&unknown, load_then_store)).contains("not a replay string"));
}
