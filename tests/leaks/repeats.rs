//! Subscriptions and handles that pile up on objects that were already there.

use ephemeron::testing::*;
use expect_test::expect;

use super::{app::*, prelude::*};
use crate::stable;

fn report_of(heap: &Heap, body: impl FnOnce()) -> LeakReport {
    let before = Checkpoint::take(heap).unwrap();
    body();
    before.leaks().unwrap()
}

fn summary(report: &LeakReport) -> Vec<(LeakKind, usize, u32)> {
    let line = |cause: &LeakCause| cause.location().unwrap().line();
    report.causes().iter().map(|cause| (cause.kind(), cause.instances(), line(cause))).collect()
}

#[test]
fn subscribing_again_and_again_is_a_leak() {
    let (heap, app) = start();
    let page = open_page(&heap);
    let show = || app.with(|mc, app| _ = app.changed.add_weak(mc, page.get(mc), Page::on_changed));
    let line = line!() - 1;
    show();
    assert_no_leaks(&heap, show);
    let report = report_of(&heap, || (0..1000).for_each(|_| show()));
    assert_eq!(summary(&report), [(LeakKind::Subscriptions, 1000, line)]);
    assert_eq!((report.objects(), report.is_empty()), (0, false));
    expect![[r#"
        1000 subscriptions leaked, from 1 cause

        cause 1: 1000 subscriptions: App.changed calls Page::on_changed on a Page, subscribed weakly at FILE:LINE
            Page  held by a Root made at FILE:LINE
        help: FILE:LINE subscribes again each time that it runs: subscribe once, unsubscribe first, or give the subscription an owner that goes away"#]].assert_eq(&stable(report));
}

#[test]
fn every_way_of_subscribing_is_counted_once() {
    type Way = for<'gc> fn(&Mutation<'gc>, Gc<'gc, App<'gc>>, Gc<'gc, Page<'gc>>);
    let ways: [Way; 6] = [
        |mc, app, page| _ = app.changed.add_strong(mc, page, Page::on_changed),
        |mc, app, page| _ = app.changed.listen(mc, page, |_, _, _| {}),
        |mc, app, _| _ = app.changed.add(mc, Delegate::from_fn(mc, |_, _| {})),
        |mc, app, page| _ = app.changed.add_while(mc, page, closure!(mc, [app], |_, _| {})),
        |mc, app, page| _ = app.properties.property("title").add_weak(mc, page, Page::on_property),
        |mc, _, page| ephemeron::on_close(mc, page, |_, _| {}),
    ];
    for way in ways {
        let (heap, app) = start();
        let page = open_page(&heap);
        let twice = || (0..2).for_each(|_| app.with(|mc, app| way(mc, app, page.get(mc))));
        let report = report_of(&heap, twice);
        let [cause] = report.causes() else { panic!("{report}") };
        assert_eq!((cause.instances(), cause.location().unwrap().file()), (2, file!()), "{report}");
    }
}

#[test]
fn one_line_that_wires_up_many_objects_is_no_leak() {
    let (heap, app) = start();
    let pages: Vec<_> = (0..50).map(|_| open_page(&heap)).collect();
    let mut kept = Vec::new();
    assert_no_leaks(&heap, || {
        app.with(|mc, app| {
            for page in pages.iter().map(|page| page.get(mc)) {
                for event in [&app.changed, &app.closing] {
                    event.add_weak(mc, page, Page::on_changed);
                }
                for name in ["title", "width"] {
                    app.properties.property(name).add_weak(mc, page, Page::on_property);
                }
                let id = app.changed.listen(mc, page, |_, _, _| {});
                kept.push((mc.root(page), mc.weak_root(page), app.changed.guard(mc, id)));
            }
        });
    });
}

#[test]
fn subscribing_and_unsubscribing_is_no_leak() {
    let (heap, app) = start();
    let page = open_page(&heap);
    let toggle = || {
        app.with(|mc, app| {
            app.changed.add_weak(mc, page.get(mc), Page::on_changed);
            assert!(app.changed.remove_weak(mc, page.get(mc), Page::on_changed));
        });
    };
    assert_no_leaks(&heap, || (0..500).for_each(|_| toggle()));
    assert_steady(&heap, toggle);
}

#[test]
fn handles_that_pile_up_are_a_leak() {
    let (heap, _app) = start();
    let page = open_page(&heap);
    let (mut roots, mut weak_roots) = (Vec::new(), Vec::new());
    let line = line!() + 2;
    let report = report_of(&heap, || {
        (0..1000).for_each(|_| roots.push(page.with(|mc, page| mc.root(page))));
        (0..20).for_each(|_| weak_roots.push(page.downgrade()));
    });
    assert_eq!(
        summary(&report),
        [(LeakKind::Roots, 1000, line), (LeakKind::WeakRoots, 20, line + 1)]
    );
    expect![[r#"
        1000 Roots and 20 WeakRoots leaked, from 2 causes

        cause 1: 1000 Roots: to a Page, made at FILE:LINE
            Page  held by a Root made at FILE:LINE
        help: drop each Root made at FILE:LINE when it has been used, or share one

        cause 2: 20 WeakRoots: to a Page, made at FILE:LINE
            Page  held by a Root made at FILE:LINE
        help: drop each WeakRoot made at FILE:LINE: it has a slot even when it is cleared"#]]
    .assert_eq(&stable(report));
}

#[test]
fn the_handles_of_another_checkpoint_are_no_leak() {
    let (heap, _app) = start();
    assert_no_leaks(&heap, || [(); 3].map(|()| Checkpoint::take(&heap).unwrap()));
}
