//! Effects run in the order in which they were made, and never before their makers.

use ephemeron::prelude::*;
use ephemeron::reactive::flush;
use ephemeron::reactive::prelude::*;

use super::sources::{Source, for_each_source};
use crate::support::Log;

#[test]
fn the_order_does_not_depend_on_distance_or_on_the_order_of_writes() {
    let mut random = fastrand::Rng::with_seed(5);
    // Few effects are sorted in one way, many in another, and those with gaps between them in a third.
    for (count, gap) in [(5, 0), (200, 0), (200, 9)] {
        Heap::new().mutate(|mc| {
            let (owner, log) = (mc.alloc(()), Log::new());
            let mut sources = Vec::from_iter((0..count).map(|index| {
                let source = Property::new(mc, 0);
                let far = (0..random.u8(..4)).fold(*source, |it, _| it.map(mc, |&n| n));
                let log = log.clone();
                effect!(mc, owner, [far], (far.get(mc), log.push(index)));
                (0..gap).for_each(|_| _ = effect!(mc, owner, [], {}));
                source
            }));
            log.take();
            random.shuffle(&mut sources);
            batch(mc, || sources.iter().for_each(|source| _ = source.set(mc, 1)));
            assert_eq!(log.take(), Vec::from_iter(0..count));
        });
    }
}

#[test]
fn an_older_effect_that_another_wakes_goes_before_the_younger_ones_that_wait() {
    Heap::new().mutate(|mc| {
        let (owner, log) = (mc.alloc(()), Log::new());
        let [a, b] = [0, 0].map(|value| Property::new(mc, value));
        let [first, second, third] = [(); 3].map(|()| log.clone());
        effect!(mc, owner, [b], first.push(("first", b.get(mc))));
        effect!(mc, owner, [a, b], (second.push(("second", a.get(mc))), b.set(mc, a.get(mc))));
        effect!(mc, owner, [a], third.push(("third", a.get(mc))));
        log.take();
        a.set(mc, 1);
        assert_eq!(log.take(), [("second", 1), ("first", 1), ("third", 1)]);
    });
}

#[test]
fn a_child_never_sees_the_state_that_removes_it() {
    for (is_maker_deferred, is_child_deferred) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        for_each_source(|make| {
            Heap::new().mutate(|mc| {
                let (Source { read, grow, .. }, log) = (make(mc), Log::new());
                let (owner, seen) = (mc.alloc(()), log.clone());
                let is_shown = Computed::new(mc, read).map(mc, |&n| n < 2);
                let child = closure!(mc, [read], |mc, ()| seen.push(read.invoke(mc, &())));
                let maker = closure!(mc, [owner, is_shown, child], |mc, ()| {
                    match (is_shown.get(mc), is_child_deferred) {
                        (true, true) => _ = Effect::deferred(mc, owner, child),
                        (true, false) => _ = Effect::new(mc, owner, child),
                        (false, _) => {}
                    }
                });
                let start = if is_maker_deferred { Effect::deferred } else { Effect::new };
                start(mc, owner, maker);
                for _ in 0..3 {
                    (0..2).for_each(|_| flush(mc));
                    grow.invoke(mc, &());
                }
                assert_eq!(log.take(), [0, 1]);
            });
        });
    }
}

#[test]
fn an_effect_that_sums_what_many_younger_ones_write_runs_a_few_times() {
    Heap::new().mutate(|mc| {
        let (owner, all, totals) = (mc.alloc(()), Property::new(mc, 0), Log::new());
        let (cells, log) = (mc.alloc_slice((0..500).map(|_| Property::new(mc, 0))), totals.clone());
        effect!(mc, owner, [cells], log.push(cells.iter().map(|it| it.get(mc)).sum::<u32>()));
        cells.iter().for_each(|&cell| _ = bind(mc, owner, all, cell));
        all.set(mc, 1);
        assert_eq!(totals.take(), [0, 1, 2, 3, 500]);
    });
}

#[test]
fn a_maker_goes_first_however_often_younger_effects_wake_it() {
    Heap::new().mutate(|mc| {
        let (owner, start, level) = (mc.alloc(()), Property::new(mc, false), Property::new(mc, 0));
        let page = mc.alloc(());
        effect!(mc, owner, [owner, level], {
            let made_at = level.get(mc);
            effect!(mc, owner, [level], assert_eq!(level.get(mc), made_at));
        });
        for step in 1..10 {
            effect!(mc, page, [start, level], _ = start.get(mc) && level.set(mc, step));
        }
        start.set(mc, true);
        assert_eq!(level.get(mc), 9);
    });
}

#[test]
fn a_listener_does_not_hear_the_change_that_ends_the_run_that_made_it() {
    Heap::new().mutate(|mc| {
        let (owner, value) = (mc.alloc(()), Property::new(mc, 0));
        value.changed().listen(mc, owner, |_, _, _| {});
        effect!(mc, owner, [owner, value], {
            if value.get(mc) == 0 {
                value.changed().listen(mc, owner, |_, _, _| panic!("it should have ended"));
            }
        });
        assert!(value.set(mc, 1));
    });
}
