//! Calls to listeners that only wait to be collected.

use std::sync::atomic::Ordering::Relaxed;

use ephemeron::testing::*;
use expect_test::expect;

use super::{app::*, prelude::*};
use crate::{panic_message, stable};

fn raise(app: &Root<App<'static>>) {
    app.with(|mc, app| app.changed.raise(mc, &()));
}

#[test]
fn a_call_to_a_dropped_listener_is_reported_and_still_made() {
    let (heap, app) = start();
    let detector = ZombieDetector::start(&heap);
    let page = watch_page(&app, |mc, app, page| {
        app.changed.add_weak(mc, page, Page::on_changed);
        // Only the stack holds it, which is enough.
        app.changed.raise(mc, &());
    });
    let root = page.upgrade();
    raise(&app);
    detector.assert_none();

    drop(root);
    raise(&app);
    raise(&app);
    assert_eq!(page.with(|_, page| page.calls.load(Relaxed)), Some(4));
    expect![[r#"
        an unreachable Page got 2 calls of Page::on_changed, subscribed at FILE:LINE
        help: `close` an owner when you are done with it, or keep it alive if its code should still run"#]].assert_eq(&stable(panic_message(|| detector.assert_none())));
    assert_eq!(heap.stats().collections[0], 0);

    heap.collect();
    raise(&app);
    assert_eq!(detector.zombies()[0].deliveries(), 2);
}

#[test]
fn listeners_that_are_disconnected_or_held_in_any_way_are_no_zombies() {
    let (heap, app) = start();
    let detector = ZombieDetector::start(&heap);
    app.with(|mc, app| {
        let pages @ [closed, key, value, strong] = [(); 4].map(|()| page(mc));
        pages.into_iter().for_each(|page| _ = app.changed.add_weak(mc, page, Page::on_changed));
        disconnect(mc, closed);
        app.current.set(mc, Some(key));
        app.notes.add_or_update(mc, key, value);
        app.changed.add_strong(mc, strong, Page::on_changed);
    });
    raise(&app);
    detector.assert_none();

    app.with(|mc, app| app.current.set(mc, None));
    raise(&app);
    assert_eq!(detector.zombies()[0].deliveries(), 2);
}

#[test]
fn a_stream_with_no_owner_is_no_zombie() {
    use ephemeron::bridge::SubscribeExt;

    let (heap, app) = start();
    let detector = ZombieDetector::start(&heap);
    assert_no_leaks(&heap, || {
        app.with(|mc, app| drop(app.changed.stream(mc, 1)));
    });
    let _stream = app.with(|mc, app| app.changed.stream(mc, 1));
    raise(&app);
    detector.assert_none();
}

#[test]
fn it_does_not_starve_a_collection_in_slices() {
    let (heap, app) = start();
    let _detector = ZombieDetector::start(&heap);
    heap.collect_slice(2, 1);
    raise(&app);
    assert_eq!(heap.stats().collections[2], 1);
}
