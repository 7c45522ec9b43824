//! Why did my handler stop?

use ephemeron::testing::*;
use expect_test::expect;

use super::{app::*, prelude::*};
use crate::stable;

#[test]
fn each_way_of_ending_is_told_apart() {
    let (heap, app) = start();
    let log = SubscriptionLog::start(&heap, 100);
    app.with(|mc, app| {
        let (kept, closed) = (page(mc), page(mc));
        app.current.set(mc, Some(kept));
        app.closing.add_weak(mc, kept, Page::on_changed);
        app.changed.add_strong(mc, kept, Page::on_changed);
        app.changed.remove_strong(mc, kept, Page::on_changed);
        app.changed.unsubscribe(mc, app.changed.add_weak(mc, kept, Page::on_changed));
        drop(app.changed.guard(mc, app.changed.add_weak(mc, kept, Page::on_changed)));
        app.changed.add_weak(mc, closed, Page::on_changed);
        disconnect(mc, closed);
        app.changed.add_weak(mc, page(mc), Page::on_changed);
        let window = window(mc, app);
        window.changed.add_weak(mc, kept, Page::on_changed);
        window.changed.add_strong(mc, page(mc), Page::on_changed);
    });
    heap.collect_generation(0);
    app.with(|mc, app| app.windows.borrow_mut(mc).clear());
    heap.collect();
    expect![[r#"
        8 subscriptions
        Page::on_changed, subscribed weakly at FILE:LINE: still subscribed
        Page::on_changed, subscribed strongly at FILE:LINE: removed
        Page::on_changed, subscribed weakly at FILE:LINE: removed
        Page::on_changed, subscribed weakly at FILE:LINE: its Subscription guard was dropped
        Page::on_changed, subscribed weakly at FILE:LINE: its owner was disconnected
        Page::on_changed, subscribed weakly at FILE:LINE: its target died in collection 1
        Page::on_changed, subscribed weakly at FILE:LINE: its source died in collection 2
        Page::on_changed, subscribed strongly at FILE:LINE: its source died in collection 2"#]]
    .assert_eq(&stable(&log));
}

#[test]
fn only_a_closure_that_nothing_owned_is_flagged() {
    let (heap, app) = start();
    let log = SubscriptionLog::start(&heap, 100);
    let ([bare, owned, method, held], line) = app.with(|mc, app| {
        let lambda = || closure!(mc, [app], |_, _| {});
        let held = lambda();
        app.callbacks.borrow_mut(mc).push(held);
        let (bare, line) = (app.changed.add_weak_delegate(mc, lambda()), line!());
        let owned = app.changed.add_while(mc, page(mc), lambda());
        let method =
            app.changed.add_weak_delegate(mc, Delegate::new(mc, page(mc), Page::on_changed));
        ([bare, owned, method, app.changed.add_weak_delegate(mc, held)], line)
    });
    assert!(!log.find(bare).unwrap().died_unowned());
    heap.collect();
    let flags = [bare, owned, method, held].map(|id| log.find(id).unwrap().died_unowned());
    assert_eq!(flags, [true, false, false, false]);
    assert_eq!(log.find(bare).unwrap().location().line(), line);
    expect![[r#"
        a lambda in only_a_closure_that_nothing_owned_is_flagged, subscribed weakly at FILE:LINE: nothing owned the closure, so it died in collection 1
        help: tie it to an owner with `listen` or `add_while`"#]].assert_eq(&stable(log.find(bare).unwrap()));
}

#[test]
fn each_entry_of_a_multicast_has_its_own_end() {
    let (heap, app) = start();
    let log = SubscriptionLog::start(&heap, 100);
    let id = app.with(|mc, app| {
        let kept = page(mc);
        app.current.set(mc, Some(kept));
        let [kept, lost] = [kept, page(mc)].map(|page| Delegate::new(mc, page, Page::on_changed));
        app.changed.add_weak_delegate(mc, kept.combine(mc, lost))
    });
    heap.collect();
    let lost = Some(Ending::TargetCollected { collection: 1 });
    assert_eq!(
        log.records().iter().map(SubscriptionInfo::ending).collect::<Vec<_>>(),
        [None, lost]
    );
    assert_eq!(log.find(id).unwrap().ending(), lost);
}

#[test]
fn the_log_is_bounded_and_covers_only_its_own_time_and_heap() {
    let ((heap, app), (_other_heap, other)) = (start(), start());
    let subscribe =
        |app: &Root<App>| app.with(|mc, app| app.changed.add_weak(mc, page(mc), Page::on_changed));
    let early = subscribe(&app);
    let log = SubscriptionLog::start(&heap, 10);
    assert_eq!(log.find(early), None);
    let ids: Vec<_> = (0..100).map(|_| subscribe(&app)).collect();
    assert_eq!(Vec::from_iter(ids.iter().copied().filter(|&id| log.find(id).is_some())), ids[90..]);
    assert!(log.to_string().contains("after 90 forgotten"), "{log}");
    assert!((0..101).all(|_| log.find(subscribe(&other)).is_none()));
}

#[test]
fn finished_diagnostics_leave_the_collector_no_work() {
    let steps = |is_diagnosed: bool| {
        let (heap, app) = start();
        // An empty page of weak handles may be kept and costs a step, so both heaps have one in use.
        let _watched = app.downgrade();
        let log = is_diagnosed.then(|| SubscriptionLog::start(&heap, 10));
        let subscribe =
            || app.with(|mc, app| _ = app.changed.add_strong(mc, page(mc), Page::on_changed));
        (0..50).for_each(|_| subscribe());
        // A checkpoint collects, so the other heap has to as well.
        drop((log, is_diagnosed.then(|| Checkpoint::take(&heap)).ok_or_else(|| heap.collect())));
        (0..50).for_each(|_| subscribe());
        heap.collect();
        heap.collect();
        let before = heap.stats().collector_steps;
        heap.collect();
        heap.stats().collector_steps - before
    };
    assert_eq!(steps(true), steps(false));
}
