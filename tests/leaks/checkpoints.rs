//! What did this code leak?

use ephemeron::testing::*;
use expect_test::expect;

use super::{app::*, prelude::*};
use crate::{panic_message, stable};

fn page_with<'gc>(mc: &Mutation<'gc>, children: usize) -> Gc<'gc, Page<'gc>> {
    mc.alloc(Page { children: (0..children).map(|_| mc.alloc(Child)).collect(), ..Page::default() })
}

#[test]
fn a_page_with_a_hundred_children_is_one_cause() {
    let (heap, app) = start();
    let before = Checkpoint::take(&heap).unwrap();
    let watched: Vec<_> = app.with(|mc, app| {
        let page = page_with(mc, 100);
        app.changed.add_strong(mc, page, Page::on_changed);
        page.children.iter().map(|&child| mc.weak_root(child)).collect()
    });
    let report = before.leaks().unwrap();
    let [cause] = report.causes() else { panic!("{report}") };
    assert_eq!((cause.instances(), cause.dependants(), cause.shared_bytes()), (1, 100, 0));
    expect![[r#"
        101 objects (N bytes) leaked, from 1 cause

        cause 1: 1 Page with 100 dependants (100 Child), retaining N bytes
            App   held by a Root made at FILE:LINE
          > Page  target of Page::on_changed, subscribed strongly to App.changed at FILE:LINE
        help: at FILE:LINE, subscribe with `add_weak`, `listen` or `add_while` instead, or `close` the listener when you are done with it"#]].assert_eq(&stable(&report));

    let diff = before.diff(&Checkpoint::take(&heap).unwrap()).to_string();
    let bytes = |part: &str| part.split_once(" bytes").unwrap().0.parse::<usize>().unwrap();
    assert_eq!(cause.retained_bytes(), diff.split("(+").skip(1).map(bytes).sum::<usize>());

    assert!(watched.iter().all(WeakRoot::is_alive));
    drop(app);
    watched.iter().for_each(assert_collected);
}

#[test]
fn causes_are_lines_of_code_and_the_largest_comes_first() {
    let (heap, app) = start();
    let leak = || {
        app.with(|mc, app| {
            for _ in 0..30 {
                app.changed.add_strong(mc, page_with(mc, 2), Page::on_changed);
            }
            for _ in 0..3 {
                window(mc, app);
            }
            app.changed.add_strong(mc, page(mc), Page::on_changed);
        });
    };
    let Err(LifetimeError::Leaked(report)) = check_no_leaks(&heap, leak) else { panic!() };
    let mut counts: Vec<_> =
        report.causes().iter().map(|c| (c.instances(), c.dependants())).collect();
    counts[1..].sort();
    assert_eq!(counts, [(30, 60), (1, 0), (3, 0)]);
    assert_eq!(report.objects(), 94);
}

#[test]
fn bytes_that_two_causes_hold_are_retained_by_neither() {
    let (heap, app) = start();
    let before = Checkpoint::take(&heap).unwrap();
    app.with(|mc, app| {
        let (left, right, common) = (page(mc), page(mc), page(mc));
        left.next.set(mc, Some(common));
        right.next.set(mc, Some(common));
        app.current.set(mc, Some(left));
        app.changed.add_strong(mc, right, Page::on_changed);
    });
    let report = before.leaks().unwrap();
    let page_bytes = report.bytes() / 3;
    let sizes: Vec<_> =
        report.causes().iter().map(|c| (c.retained_bytes(), c.shared_bytes())).collect();
    assert_eq!(sizes, [(page_bytes, page_bytes), (page_bytes, 0)]);
}

#[test]
fn a_new_object_at_an_old_address_is_new() {
    let (heap, app) = start();
    let replace = || {
        app.with(|mc, app| {
            let page = page(mc);
            app.current.set(mc, Some(page));
            Gc::as_ptr(page).addr()
        })
    };
    let old = replace();
    let before = Checkpoint::take(&heap).unwrap();
    let is_reused = (0..10_000).any(|_| {
        heap.collect();
        replace() == old
    });
    assert!(is_reused);
    assert_eq!(before.leaks().unwrap().objects(), 1);
    assert!(before.diff(&Checkpoint::take(&heap).unwrap()).is_empty());
}

#[test]
fn what_the_library_sets_up_on_first_use_is_no_leak() {
    let (heap, app) = start();
    let manager: Root<WeakEventManager<App, ()>> = heap.mutate(|mc| {
        mc.root(mc.alloc(WeakEventManager::<App, ()>::new(
            mc,
            |app, mc, proxy| _ = app.closing.add(mc, proxy),
            |app, mc, proxy| _ = app.closing.remove(mc, proxy),
        )))
    });
    let before = Checkpoint::take(&heap).unwrap();
    app.with(|mc, app| {
        let page = page(mc);
        app.changed.add(mc, Delegate::from_fn(mc, |_, _| {}));
        app.changed.add_strong(mc, page, Page::on_changed);
        app.notes.add_or_update(mc, page, page);
        app.recent.set(mc, Some(mc.downgrade(page)));
        app.properties.property("title").listen(mc, app, |_, _, _| {});
        manager.get(mc).on(app).add_weak(mc, page, Page::on_changed);
        app.changed.listen(mc, app, |_, _, _| {});
        disconnect(mc, page);
    });
    assert_eq!(before.leaks().unwrap().to_string(), "nothing leaked");
    assert!(before.diff(&Checkpoint::take(&heap).unwrap()).is_empty());
}

#[test]
fn delegates_that_pile_up_are_a_leak() {
    let (heap, app) = start();
    let pile_up = || {
        app.with(|mc, app| {
            app.callbacks.borrow_mut(mc).push(Delegate::bound(mc, app, |_, _, _| {}))
        });
    };
    expect![[r#"
        1 object (N bytes) leaked, from 1 cause

        cause 1: 1 Delegate, retaining N bytes
            App       held by a Root made at FILE:LINE
          > Delegate  in App.callbacks[0]
        help: remove it from App.callbacks[0]"#]]
    .assert_eq(&stable(panic_message(|| assert_no_leaks(&heap, pile_up))));
}

#[test]
fn the_difference_is_by_type() {
    let (heap, app) = start();
    app.with(|mc, app| _ = window(mc, app));
    let before = Checkpoint::take(&heap).unwrap();
    app.with(|mc, app| {
        app.windows.borrow_mut(mc).clear();
        app.current.set(mc, Some(page_with(mc, 50)));
    });
    let diff = before.diff(&Checkpoint::take(&heap).unwrap());
    assert_eq!([diff.objects("Child"), diff.objects("Window"), diff.objects("App")], [50, -1, 0]);
    expect![[r#"
        3 types changed
              +50 Child (+N bytes)
               +1 Page (+N bytes)
               -1 Window (-N bytes)"#]]
    .assert_eq(&stable(diff));
}

#[test]
fn a_checkpoint_holds_nothing_alive_and_may_outlive_its_heap() {
    let (heap, app) = start();
    let (before, watched) = (Checkpoint::take(&heap).unwrap(), app.downgrade());
    drop(app);
    assert_collected(&watched);
    drop(heap);
    assert_eq!(before.leaks(), Err(LifetimeError::HeapDropped));
}
