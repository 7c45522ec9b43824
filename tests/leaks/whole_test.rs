//! One line that checks a whole test.

use ephemeron::testing::*;

use super::{app::*, prelude::*};
use crate::panic_message;

#[test]
fn a_clean_test_passes_under_stress_and_returns_its_result() {
    let is_alive = with_checked_heap(|heap: &Heap| {
        let app = start_in(heap);
        watch_page(&app, |mc, app, page| _ = app.changed.add_weak(mc, page, Page::on_changed))
            .is_alive()
    });
    assert!(!is_alive);
}

#[test]
fn a_leak_fails_it() {
    let test = |heap: &Heap| std::mem::forget(open_page(heap));
    assert!(panic_message(|| with_checked_heap(test)).contains("1 Page, retaining"));
    LeakCheck::new().allow_type::<Page>().with_checked_heap(test);
}

#[test]
fn a_zombie_fails_it() {
    let test = |heap: &Heap| {
        let (app, page) = (start_in(heap), open_page(heap));
        app.with(|mc, app| app.changed.add_weak(mc, page.get(mc), Page::on_changed));
        drop(page);
        app.with(|mc, app| app.changed.raise(mc, &()));
    };
    assert!(panic_message(|| with_checked_heap(test)).contains("an unreachable Page got 1 call"));
}

#[test]
fn a_singleton_may_stay_but_not_what_it_collects() {
    with_checked_heap(|heap: &Heap| {
        heap.mutate(|mc| mc.singleton::<App>().current.set(mc, Some(page(mc))))
    });
    let subscribe = |heap: &Heap| {
        heap.mutate(|mc| mc.singleton::<App>().changed.add_strong(mc, page(mc), Page::on_changed));
    };
    assert!(panic_message(|| with_checked_heap(subscribe)).starts_with("1 object "));
}
