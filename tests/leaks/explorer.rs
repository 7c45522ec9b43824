//! Outcomes that depend on when the heap collects.

use std::collections::HashSet;

use ephemeron::testing::*;
use expect_test::expect;

use super::{app::*, prelude::*};
use crate::panic_message;

/// For each of `scopes` scopes, the oldest generation collected at its end.
fn observe(heap: &Heap, scopes: usize) -> Vec<Option<usize>> {
    let scope = |_| {
        let before = heap.stats().collections;
        heap.mutate(|_| heap.mutate(|_| ()));
        (0..3).rev().find(|&generation| heap.stats().collections[generation] > before[generation])
    };
    (0..scopes).map(scope).collect()
}

fn forgets_its_listener(heap: &Heap) -> usize {
    let app = start_in(heap);
    app.with(|mc, app| _ = app.changed.add_weak(mc, page(mc), Page::on_changed));
    app.with(|mc, app| app.changed.weak_count(mc))
}

#[test]
fn a_forgotten_listener_is_found_and_replayed() {
    let found = Explorer::new().explore(forgets_its_listener).unwrap_err();
    expect![[r#"
        the outcome depends on when the heap collects
        with no collections, the test returned 1
        with generation 0 collected after scope 2,
        it returned 0
        help: pass `"2:0".parse()` to `Explorer::replay` to see it again"#]]
    .assert_eq(&found.to_string());
    let schedule = found.schedule().to_string().parse().unwrap();
    assert_eq!(Explorer::new().replay(&schedule, forgets_its_listener), 0);
}

#[test]
fn a_panic_is_an_outcome() {
    let test = |heap: &Heap| assert!(forgets_its_listener(heap) == 1, "it is gone");
    let found = Explorer::new().explore(test).unwrap_err();
    assert!(found.to_string().contains("it panicked: it is gone"), "{found}");
}

#[test]
fn a_small_test_runs_under_every_schedule() {
    let mut seen = HashSet::new();
    let done = Explorer::new().explore(|heap: &Heap| _ = seen.insert(observe(heap, 4))).unwrap();
    assert_eq!((done.scopes, done.runs, done.is_exhaustive, seen.len()), (4, 256, true, 256));
}

#[test]
fn a_large_test_runs_under_seeded_schedules() {
    let explore = |seed| {
        let mut seen = HashSet::new();
        let test = |heap: &Heap| _ = seen.insert(observe(heap, 40));
        let done = Explorer::new().max_runs(200).seed(seed).explore(test).unwrap();
        assert_eq!((done.runs, done.is_exhaustive), (200, false));
        seen
    };
    assert!(explore(1).len() > 160);
    assert!(explore(1) == explore(1) && explore(1) != explore(2));
}

#[test]
fn a_random_find_is_shrunk_to_what_matters() {
    let test = |heap: &Heap| {
        let seen = observe(heap, 60);
        seen[6].is_some() && seen[30] >= Some(1) && seen[50].is_some()
    };
    let found = Explorer::new().max_runs(300).explore(test).unwrap_err();
    assert_eq!(found.schedule().collections(), [(7, 0), (31, 1), (51, 0)]);
}

#[test]
fn the_scopes_of_destructors_do_not_shift_the_numbering() {
    let test = |heap: &Heap| {
        let app = start_in(heap);
        app.with(|mc, app| {
            mc.alloc(app.changed.guard(mc, app.changed.listen(mc, app, |_, _, _| {})));
        });
        (observe(heap, 2), app.with(|mc, app| app.changed.weak_count(mc)))
    };
    let schedule = "2:0,4:1".parse().unwrap();
    assert_eq!(Explorer::new().replay(&schedule, test), (vec![None, Some(1)], 0));
}

#[test]
fn a_test_that_differs_by_itself_is_refused() {
    let mut runs = 0;
    let test = |_: &Heap| {
        runs += 1;
        runs
    };
    assert!(panic_message(|| _ = Explorer::new().explore(test)).contains("cannot be explored"));
}

#[test]
fn only_schedules_parse() {
    assert_eq!("never".parse(), Ok(Schedule::default()));
    for text in ["", "1", "0:0", "1:3", "2:0,1:0", "2:0,2:1", "a:b", "1:0,"] {
        assert!(text.parse::<Schedule>().is_err(), "{text}");
    }
}
