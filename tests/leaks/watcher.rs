//! Closed owners that do not die.

use std::sync::{Arc, Mutex};

use ephemeron::testing::*;
use ephemeron::{HeapBuilder, Pacing, adopt, close};
use expect_test::expect;

use super::{Mode, app::*, prelude::*};
use crate::stable;

fn watch(heap: &Heap) -> (LeakWatcher<Mode>, impl Fn() -> Vec<LeakCause> + use<>) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hook = Arc::clone(&heard);
    let watcher = LeakWatcher::start(heap, move |leak| hook.lock().unwrap().push(leak.clone()));
    (watcher, move || std::mem::take(&mut heard.lock().unwrap()))
}

/// Closes a page and its child, but leaves the page in a list.
fn leak_page(app: &Root<App<'static>>) -> WeakRoot<Page<'static>> {
    watch_page(app, |mc, app, closed| {
        let child = page(mc);
        closed.next.set(mc, Some(child));
        adopt(mc, closed, child);
        app.callbacks.borrow_mut(mc).push(Delegate::new(mc, closed, Page::on_changed));
        close(mc, closed);
    })
}

#[test]
fn each_cause_is_reported_once_after_a_full_collection() {
    let (heap, app) = start();
    let (watcher, heard) = watch(&heap);
    let pages = [(); 3].map(|()| leak_page(&app));
    heap.collect_generation(1);
    assert_eq!(heard(), []);
    heap.collect();
    let [leak] = &heard()[..] else { panic!("{:?}", watcher.leaks()) };
    assert_eq!(
        (leak.type_name(), leak.instances(), leak.closed_at().unwrap().file()),
        ("Page", 3, file!())
    );
    expect![[r#"
        Page was closed at FILE:LINE and has survived a full collection, as have 2 more (> marks the likeliest culprit):
            App   held by a Root made at FILE:LINE
          > Page  target of Page::on_changed, a delegate in App.callbacks[0]
        help: clear the delegate in App.callbacks[0], or make that an Event and subscribe with `add_weak`"#]].assert_eq(&stable(leak));

    leak_page(&app);
    heap.collect();
    assert_eq!(heard(), []);
    watch_page(&app, |mc, app, page| {
        app.current.set(mc, Some(page));
        close(mc, page);
    });
    heap.collect();
    assert_eq!(heard()[0].path().unwrap().culprit().field(), "current");
    assert_eq!(watcher.leaks().len(), 2);

    app.with(|mc, app| app.callbacks.borrow_mut(mc).clear());
    pages.iter().for_each(assert_collected);
}

#[test]
fn an_owner_that_dies_is_no_leak_and_nothing_more_is_collected() {
    let (heap, app) = start();
    let visit = || {
        watch_page(&app, |mc, app, page| {
            app.changed.add_strong(mc, page, Page::on_changed);
            close(mc, page);
        });
        heap.collect();
        heap.stats().collections
    };
    let (_watcher, heard) = watch(&heap);
    assert_eq!((visit(), visit(), heard()), ([1; 3], [2; 3], vec![]));
}

#[test]
fn an_owner_that_garbage_holds_by_a_root_is_no_leak() {
    let (heap, app) = start();
    let (_watcher, heard) = watch(&heap);
    let closed = watch_page(&app, |mc, _, closed| {
        let pin = |next, _| {
            let page = page(mc);
            *page.pinned.borrow_mut(mc) = Some(mc.root(next));
            page
        };
        (0..4).fold(closed, pin);
        close(mc, closed);
    });
    assert_collected(&closed);
    assert_eq!(heard(), []);
}

#[test]
fn a_collection_that_was_under_way_does_not_count() {
    let (heap, app) = start();
    let (_watcher, heard) = watch(&heap);
    heap.collect_slice(2, 1);
    assert_eq!(heap.stats().collecting, Some(2));
    leak_page(&app);
    while heap.stats().collecting.is_some() {
        heap.collect_slice(2, 1000);
    }
    assert_eq!(heard(), []);
    heap.collect();
    assert_eq!(heard().len(), 1);
}

#[test]
fn automatic_collections_report_too_and_a_dropped_watcher_is_silent() {
    let heap: Heap = HeapBuilder::new().pacing(Pacing::Stress).build_in();
    let (app, (watcher, heard)) = (start_in(&heap), watch(&heap));
    leak_page(&app);
    heap.mutate(|_| {});
    assert_eq!(heard().len(), 1);
    drop(watcher);
    let page = open_page(&heap);
    page.with(|mc, page| close(mc, page));
    heap.mutate(|_| {});
    assert_eq!(heard(), []);
}

#[test]
fn the_root_that_an_owner_is_closed_through_may_be_dropped_after_that_scope() {
    let heap: Heap = HeapBuilder::new().pacing(Pacing::Stress).build_in();
    let ((_watcher, heard), page) = (watch(&heap), open_page(&heap));
    page.with(|mc, page| close(mc, page));
    drop(page);
    heap.collect();
    assert_eq!(heard(), []);
}

#[test]
fn an_owner_that_is_closed_in_a_scope_that_panics_is_watched() {
    let (heap, _app) = start();
    let ((_watcher, heard), page) = (watch(&heap), open_page(&heap));
    crate::panic_message(|| {
        page.with(|mc, page| {
            close(mc, page);
            panic!("after closing {page:p}");
        });
    });
    heap.collect();
    assert_eq!(heard().len(), 1);
}

#[test]
fn a_hook_that_panics_loses_nothing() {
    let (heap, app) = start();
    let watcher = LeakWatcher::start(&heap, |leak| panic!("{leak}"));
    leak_page(&app);
    assert!(crate::panic_message(|| _ = heap.collect()).contains("was closed at"));
    heap.collect();
    assert_eq!(watcher.leaks().len(), 1);
}
