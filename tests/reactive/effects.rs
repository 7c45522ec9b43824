//! When effects run, their clean-ups, and the frame loop.

use std::cell::Cell;

use ephemeron::reactive::prelude::*;
use ephemeron::reactive::{flush, flush_needed};
use ephemeron::{adopt, close, on_close};

use crate::support::{Log, panic_message, place, stressed, watch, watch_for};

/// An effect that logs its runs and their two clean-ups.
fn with_cleanups<'gc>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, Property<'gc, u32>>,
) -> (Effect<'gc>, Log<String>) {
    let log = Log::new();
    let shared = log.clone();
    let effect = effect(mc, owner, move |owner, mc| {
        let (value, plain, traced) = (owner.get(mc), shared.clone(), shared.clone());
        shared.push(format!("run {value}"));
        on_cleanup(mc, move || plain.push(format!("undo {value}")));
        on_cleanup_with(mc, owner, move |owner, mc| traced.push(format!("at {}", owner.get(mc))));
    });
    (effect, log)
}

#[test]
fn clean_ups_run_newest_first_before_the_next_run_and_at_the_end() {
    for is_closed in [false, true] {
        Heap::new().mutate(|mc| {
            let owner = mc.alloc(Property::new(mc, 1));
            let (effect, log) = with_cleanups(mc, owner);
            owner.set(mc, 2);
            assert_eq!(log.take(), ["run 1", "at 2", "undo 1", "run 2"]);
            for _ in 0..2 {
                if is_closed { close(mc, owner) } else { effect.stop(mc) }
            }
            owner.set(mc, 3);
            assert_eq!(log.take(), ["at 2", "undo 2"]);
            assert_eq!((effect.is_active(mc), owner.reader_count(mc)), (false, 0));
        });
    }
}

#[test]
fn every_clean_up_runs_when_the_owner_is_collected() {
    let heap = Heap::new();
    let log = heap.mutate(|mc| with_cleanups(mc, mc.alloc(Property::new(mc, 1))).1);
    heap.collect();
    assert_eq!(log.take(), ["run 1", "at 1", "undo 1"]);
}

#[test]
fn a_clean_up_outside_an_effect_is_refused() {
    Heap::new().mutate(|mc| {
        assert!(panic_message(|| on_cleanup(mc, || {})).contains("belongs to an effect"));
        let computed = computed!(mc, [], on_cleanup(mc, || {}));
        let inside = || effect!(mc, mc.alloc(()), [computed], computed.get(mc));
        assert!(panic_message(inside).contains("belongs to an effect"));
    });
}

#[test]
fn an_effect_can_close_its_own_owner_in_the_middle_of_a_run() {
    Heap::new().mutate(|mc| {
        let (owner, log) = (mc.alloc(Property::new(mc, 0)), Log::new());
        let shared = log.clone();
        effect(mc, owner, move |owner, mc| {
            if owner.get(mc) == 1 {
                close(mc, owner);
            }
            let (value, log) = (owner.get(mc), shared.clone());
            on_cleanup(mc, move || log.push(value));
        });
        owner.set(mc, 1);
        assert_eq!((log.take(), owner.reader_count(mc)), (vec![0, 1], 0));
    });
}

#[test]
fn closing_stops_an_effect_that_is_waiting_for_its_turn() {
    Heap::new().mutate(|mc| {
        let (a, window, tab) = (Property::new(mc, 0), mc.alloc("window"), mc.alloc("tab"));
        adopt(mc, window, tab);
        effect!(
            mc,
            mc.alloc(()),
            [a, window],
            if a.get(mc) == 1 {
                close(mc, window)
            }
        );
        let seen = watch_for(mc, tab, a);
        a.set(mc, 1);
        assert_eq!(seen.take(), [0]);
        assert!(watch_for(mc, tab, a).take().is_empty(), "a closed owner's new effect never runs");
    });
}

#[test]
fn a_closed_owners_clean_up_does_not_wake_its_other_effects() {
    Heap::new().mutate(|mc| {
        let owner = mc.alloc(Property::new(mc, 0));
        let seen = watch_for(mc, owner, *owner);
        on_close(mc, owner, |owner, mc| _ = owner.set(mc, 1));
        close(mc, owner);
        assert_eq!((seen.take(), owner.get(mc)), (vec![0], 1));
    });
}

#[test]
fn disconnect_leaves_effects_alone() {
    Heap::new().mutate(|mc| {
        let owner = mc.alloc(Property::new(mc, 0));
        let seen = watch_for(mc, owner, *owner);
        disconnect(mc, owner);
        owner.set(mc, 1);
        assert_eq!(seen.take(), [0, 1]);
    });
}

#[test]
fn effects_on_one_source_run_in_the_order_they_were_made() {
    Heap::new().mutate(|mc| {
        let (a, order) = (Property::new(mc, 0), Log::new());
        for index in 0..5 {
            let (own, order) = (a.map(mc, |&a| a), order.clone());
            effect!(mc, mc.alloc(()), [own], order.push(own.get(mc) + index));
        }
        a.set(mc, 5);
        assert_eq!(order.take(), Vec::from_iter(0..10));
    });
}

#[test]
fn an_inner_effect_has_its_own_dependencies_and_its_own_owner() {
    Heap::new().mutate(|mc| {
        let (page, row, log) = (Property::new(mc, 0), Property::new(mc, 0), Log::new());
        let shared = log.clone();
        effect!(mc, mc.alloc(()), [page, row], {
            let (shown, child, log) = (page.get(mc), mc.alloc(row), shared.clone());
            effect(mc, child, move |row, mc| log.push((shown, row.get(mc))));
            on_cleanup_with(mc, child, |child, mc| close(mc, child));
        });
        row.set(mc, 1);
        page.set(mc, 1);
        row.set(mc, 2);
        assert_eq!(log.take(), [(0, 0), (0, 1), (1, 1), (1, 2)]);
    });
}

#[test]
fn an_effect_that_writes_what_it_read_runs_until_it_settles() {
    Heap::new().mutate(|mc| {
        let count = mc.alloc(Property::new(mc, 0));
        effect(mc, count, |count, mc| _ = count.set(mc, (count.get(mc) + 1).min(100)));
        assert_eq!(count.get(mc), 100);
    });
}

#[test]
fn a_long_line_of_effects_is_no_loop_even_for_one_that_follows_them_all() {
    Heap::new().mutate(|mc| {
        let line = mc.alloc_slice((0..500).map(|_| Property::new(mc, 0)));
        for pair in line.windows(2) {
            bind(mc, line, pair[0], pair[1]);
        }
        let total = Property::new(mc, 0);
        bind(mc, line, computed!(mc, [line], line.iter().map(|it| it.get(mc)).sum()), total);
        let seen = watch(mc, total);
        line[0].set(mc, 1);
        assert_eq!(seen.take().last(), Some(&500));
    });
}

#[test]
fn a_deferred_effect_runs_once_a_flush_and_asks_once() {
    #[derive(Trace)]
    struct Ball<'gc> {
        x: Property<'gc, u32>,
        requests: Cell<u32>,
    }

    let (heap, drawn) = (stressed(), Log::new());
    let ball = heap.mutate(|mc| {
        let ball = mc.alloc(Ball { x: Property::new(mc, 0), requests: Cell::new(0) });
        flush_needed(mc).listen(mc, ball, |ball, _, ()| ball.requests.update(|count| count + 1));
        let (half, drawn) = (ball.x.map(mc, |x| x / 2), drawn.clone());
        Effect::deferred(mc, ball, closure!(mc, [half], |mc, ()| drawn.push(half.get(mc))));
        mc.root(ball)
    });
    let frame = |moves: &[u32]| {
        moves.iter().for_each(|&x| ball.with(|mc, ball| _ = ball.x.set(mc, x)));
        assert!(drawn.take().is_empty());
        heap.mutate(flush);
        (ball.with(|_, ball| ball.requests.take()), drawn.take())
    };
    assert_eq!(frame(&[]), (1, vec![0]));
    assert_eq!(frame(&[]), (0, vec![]));
    assert_eq!(frame(&[2, 4, 6]), (1, vec![3]));
    assert_eq!(frame(&[7]), (1, vec![]), "its value is the same");
    assert_eq!(frame(&[8]), (1, vec![4]));
}

#[test]
fn a_deferred_effect_that_wakes_itself_advances_one_step_a_frame() {
    Heap::new().mutate(|mc| {
        let x = mc.alloc(Property::new(mc, 0));
        deferred_effect(mc, x, |x, mc| _ = x.set(mc, x.get(mc) + 1));
        for frame in 1..=3 {
            flush(mc);
            assert_eq!(x.get(mc), frame);
        }
    });
}

#[test]
fn a_deferred_effect_that_is_due_neither_keeps_nor_outlives_its_owner() {
    let heap = Heap::new();
    let dropped = heap.mutate(|mc| {
        let (dropped, closed) = (mc.alloc("dropped"), mc.alloc("closed"));
        deferred_effect(mc, dropped, |_, _| unreachable!("its owner was collected"));
        deferred_effect(mc, closed, |_, _| unreachable!("its owner was closed"));
        close(mc, closed);
        mc.root(closed);
        mc.weak_root(dropped)
    });
    heap.collect();
    heap.mutate(flush);
    assert!(!dropped.is_alive());
}

#[test]
fn an_effect_says_why_it_ran() {
    Heap::new().mutate(|mc| {
        let (name, named_at) = (Property::new(mc, "Ada").named("name"), place(0));
        let (unread, unread_at) = (Property::new(mc, 0).named("unread"), place(0));
        let (any, any_at) = (computed!(mc, [unread], unread.get(mc) > 0), place(0));
        let badge = effect!(mc, mc.alloc(()), [name, any], (name.get(mc), any.get(mc)));
        let (badge, badge_at) = (badge.named(mc, "badge"), place(-1));
        assert!(badge.why(mc).contains("ran because it was new"), "{}", badge.why(mc));

        let (_, set_at) = (unread.set(mc, 1), place(0));
        let any = format!("the computed value `unread.get(mc) > 0` ({any_at})");
        let expected = [
            format!("the effect `badge` ({badge_at}) last ran"),
            format!("  because {any} changed"),
            format!("  because the property `unread` ({unread_at}) changed, last at {set_at}"),
            format!("It reads the property `name` ({named_at})."),
            format!("It reads {any}."),
        ];
        assert_eq!(badge.why(mc), expected.join("\n"));

        name.set(mc, "Grace");
        unread.set(mc, 2);
        let why = badge.why(mc);
        assert!(why.contains("because the property `name`") && !why.contains("because the comp"));
        badge.stop(mc);
        assert_eq!(badge.why(mc), "the effect has ended");
    });
}

#[test]
fn a_name_cannot_reach_the_terminal_as_anything_but_text() {
    Heap::new().mutate(|mc| {
        let shown = format!("{:?}", Property::new(mc, 0).named("a\n\u{1b}[2Jb"));
        assert!(shown.contains("`a \u{fffd}[2Jb`"), "{shown}");
    });
}

#[test]
fn an_inner_effect_ends_with_the_outer_run_if_a_clean_up_closes_its_owner() {
    Heap::new().mutate(|mc| {
        let (outer, inner, log) = (Property::new(mc, 'a'), Property::new(mc, 1), Log::new());
        let seen = log.clone();
        effect!(mc, mc.alloc(()), [outer, inner], {
            let (run, letter, seen) = (mc.alloc(()), outer.get(mc), seen.clone());
            effect!(mc, run, [inner], seen.push((letter, inner.get(mc))));
            on_cleanup_with(mc, run, |run, mc| close(mc, run));
        });
        outer.set(mc, 'b');
        inner.set(mc, 2);
        assert_eq!(log.take(), [('a', 1), ('b', 1), ('b', 2)]);
    });
}
