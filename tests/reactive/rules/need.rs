//! User code runs only when its result is needed, and a cycle needs no panic.

use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::reactive::{Cycle, MAX_EVALUATION_DEPTH};

use super::sources::{Source, for_each_source};
use crate::support::watch;

#[test]
fn a_guarded_value_is_not_evaluated_at_any_depth() {
    for_each_source(|make| {
        Heap::new().mutate(|mc| {
            let (Source { read, grow, .. }, unguarded) = (make(mc), mc.alloc(Cell::new(0)));
            let depth = 300.min(MAX_EVALUATION_DEPTH as usize - 8);
            let total = (0..depth).fold(computed!(mc, [], 0), |before, _| {
                let share = computed!(mc, [read, unguarded], {
                    unguarded.update(|count| count + read.invoke(mc, &()));
                    1
                });
                computed!(mc, [read, share, before], {
                    (if read.invoke(mc, &()) == 0 { share.get(mc) } else { 0 }) + before.get(mc)
                })
            });
            let seen = watch(mc, total);
            grow.invoke(mc, &());
            assert_eq!((seen.take(), unguarded.get()), (vec![depth, 0], 0));
        });
    });
}

type Number<'gc> = Computed<'gc, Result<u32, Cycle>>;

/// Cells that are each one more than the cell that their input names, or 0.
fn sheet<'gc>(
    mc: &Mutation<'gc>,
    len: usize,
) -> Vec<(Property<'gc, Option<Number<'gc>>>, Number<'gc>)> {
    let cell = |_| {
        let input = Property::new(mc, None::<Number>);
        (input, computed!(mc, [input], input.get(mc).map_or(Ok(0), |it| Ok(it.try_get(mc)?? + 1))))
    };
    (0..len).map(cell).collect()
}

#[test]
fn cells_agree_with_following_their_inputs_as_cycles_come_and_go() {
    const LEN: usize = 7;
    let mut random = fastrand::Rng::with_seed(12);
    Heap::new().mutate(|mc| {
        let (cells, mut inputs) = (sheet(mc, LEN), [None; LEN]);
        let watched = watch(mc, cells[0].1);
        let (mut latest, mut cycles) = (Some(0), 0);
        for _ in 0..2_000 {
            let at = random.usize(..LEN);
            inputs[at] = Some(random.usize(..LEN + 2)).filter(|&to| to < LEN);
            cells[at].0.set(mc, inputs[at].map(|to| cells[to].1));
            let expected = |start: usize| {
                let steps =
                    std::iter::successors(inputs[start], |&at| inputs[at]).take(LEN).count();
                (steps < LEN).then_some(steps as u32)
            };
            latest = watched.take().pop().map_or(latest, Result::ok);
            let at = random.usize(..LEN);
            assert_eq!((latest, cells[at].1.get(mc).ok()), (expected(0), expected(at)));
            cycles += usize::from(latest.is_none());
        }
        assert!(cycles > 100);
    });
}

#[test]
fn trying_a_cycle_of_plain_reads_gives_it_as_a_value() {
    Heap::new().mutate(|mc| {
        let next = Property::new(mc, None::<Computed<u32>>);
        let a = computed!(mc, [next], next.get(mc).map_or(0, |next| next.get(mc))).named("a");
        next.set(mc, Some(a.map(mc, |a| a + 1).named("b")));
        let text = a.try_get(mc).unwrap_err().to_string();
        assert!(text.contains("`a`") && text.contains("itself, through the computed value `b`"));
        next.set(mc, None);
        assert_eq!(a.try_get(mc), Ok(0));
    });
}
