//! Why is this alive?

use ephemeron::testing::*;
use ephemeron::{Finalize, HeapBuilder};
use expect_test::expect;

use super::{Mode, app::*, prelude::*};
use crate::{panic_message, stable};

fn why(page: &WeakRoot<Page<'static>>) -> RetentionPath {
    retention_path(page).unwrap().expect("the page is alive")
}

#[test]
fn a_strong_subscription_is_blamed_with_its_handler_and_line() {
    let (_heap, app) = start();
    let mut line = 0;
    let page = watch_page(&app, |mc, app, page| {
        let [.., window] = [(); 3].map(|()| window(mc, app));
        window.changed.add_strong(mc, page, Page::on_changed);
        line = line!() - 1;
    });
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            App     held by a Root made at FILE:LINE
            Window  in App.windows[2]
          > Page    target of Page::on_changed, subscribed strongly to Window.changed at FILE:LINE
        help: at FILE:LINE, subscribe with `add_weak`, `listen` or `add_while` instead, or `close` the listener when you are done with it"#]].assert_eq(&stable(panic_message(|| assert_collected(&page))));
    let path = why(&page);
    let at = path.culprit().location().unwrap();
    assert_eq!((at.file(), at.line()), (file!(), line));
    assert!(path.steps()[0].location().unwrap().file().ends_with("app.rs"));

    // The report that is still in hand holds nothing.
    app.with(|mc, _| disconnect(mc, page.get(mc).unwrap()));
    assert_collected(&page);
    assert_eq!(path.steps().len(), 3);
}

#[test]
fn the_path_is_a_shortest_one_and_has_no_weak_edge() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, last| {
        app.changed.add_weak(mc, last, Page::on_changed);
        app.recent.set(mc, Some(mc.downgrade(last)));
        let (first, second) = (page(mc), page(mc));
        app.current.set(mc, Some(first));
        first.next.set(mc, Some(second));
        second.next.set(mc, Some(last));
        // More objects lie on this way than on the other, but they are the library's.
        let one = Delegate::new(mc, last, Page::on_changed);
        app.callbacks.borrow_mut(mc).push((0..20).fold(one, |all, _| all.combine(mc, one)));
    });
    let kinds = |page| why(page).steps().iter().map(Step::kind).collect::<Vec<_>>();
    assert_eq!(kinds(&page).last(), Some(&StepKind::Delegate));
    assert!(kinds(&page).len() <= 3);
    app.with(|mc, app| app.callbacks.borrow_mut(mc).clear());
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            App   held by a Root made at FILE:LINE
            Page  in App.current
            Page  in Page.next
          > Page  in Page.next
        help: remove it from Page.next, or hold it there as a GcWeak"#]]
    .assert_eq(&stable(why(&page)));
}

#[test]
fn a_path_leads_through_large_objects() {
    let heap: Heap = Heap::default();
    let (_root, child) = heap.mutate(|mc| {
        let children: Vec<_> = (0..5000).map(|_| mc.alloc(Child)).collect();
        let large: [_; 5000] = children.try_into().ok().unwrap();
        (mc.root(mc.alloc([mc.alloc(large), mc.alloc(large)])), mc.weak_root(large[4321]))
    });
    let path = retention_path(&child).unwrap().unwrap();
    assert_eq!(path.steps().iter().map(Step::field).collect::<Vec<_>>(), ["", "[0]", "[4321]"]);
}

#[test]
fn captures_are_named() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, editor| {
        app.changed.add(mc, closure!(mc, [editor], |mc, args| editor.on_changed(mc, args)));
    });
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            App        held by a Root made at FILE:LINE
          > {closure}  target of a lambda in captures_are_named, subscribed strongly to App.changed at FILE:LINE
            Page       captured as editor
        help: at FILE:LINE, subscribe with `add_weak`, `listen` or `add_while` instead, or `close` the listener when you are done with it"#]].assert_eq(&stable(why(&page)));
}

#[test]
fn a_lambda_with_state_reads_like_a_method() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, page| {
        let state = String::from("state");
        app.changed.add(mc, Delegate::bound(mc, page, move |_, _, _| assert!(!state.is_empty())));
    });
    let path = why(&page);
    assert_eq!(path.steps().len(), 2);
    assert_eq!(
        path.culprit().handler(),
        Some("a lambda in a_lambda_with_state_reads_like_a_method")
    );
}

#[test]
fn a_root_stored_in_its_own_object_is_named_with_its_holder() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, _, page| *page.pinned.borrow_mut(mc) = Some(mc.root(page)));
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
          > Page  held by a Root made at FILE:LINE, stored in Page.pinned
        help: store a Gc in Page.pinned: a Root in the heap is still a root"#]]
    .assert_eq(&stable(why(&page)));
    assert_eq!(why(&page).culprit().location().unwrap().file(), file!());
}

#[test]
fn of_several_stored_roots_the_one_in_the_cycle_is_blamed() {
    for victim_first in [true, false] {
        let (heap, _app) = start();
        let victim = heap.mutate(|mc| {
            let (a, b) = (page(mc), page(mc));
            let (holder, cycle) = if victim_first { (a, b) } else { (b, a) };
            let victim = page(mc);
            cycle.next.set(mc, Some(holder));
            *holder.pinned.borrow_mut(mc) = Some(mc.root(victim));
            *cycle.pinned.borrow_mut(mc) = Some(mc.root(cycle));
            mc.weak_root(victim)
        });
        let path = why(&victim);
        assert_eq!((path.steps().len(), path.culprit()), (3, &path.steps()[0]));
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn a_root_captured_by_a_lambda_is_named_with_its_handler() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, page| {
        let root = mc.root(page);
        app.changed.listen(mc, page, move |_, mc, args| root.get(mc).on_changed(mc, args));
    });
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
          > Page  held by a Root made at FILE:LINE, captured by its own handler: a lambda in a_root_captured_by_a_lambda_is_named_with_its_handler, subscribed to App.changed at FILE:LINE
        help: the Root made at FILE:LINE keeps alive the owner of the code that captures it: use the pointer or WeakRoot that the code is given, or capture a WeakRoot"#]].assert_eq(&stable(why(&page)));
}

#[test]
fn a_value_at_the_end_of_an_ephemeron_chain_shows_its_keys_and_tables() {
    let (_heap, app) = start();
    let last = watch_page(&app, |mc, app, last| {
        let (first, second) = (page(mc), page(mc));
        app.current.set(mc, Some(first));
        app.notes.add_or_update(mc, first, second);
        window(mc, app).notes.add_or_update(mc, second, last);
    });
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            App   held by a Root made at FILE:LINE
          > Page  in App.current
            Page  value of the key Page in the table App.notes
            Page  value of the key Page in the table Window.notes
        and the Window with that table is alive:
            App     held by a Root made at FILE:LINE
            Window  in App.windows[0]
        help: remove it from App.current, or hold it there as a GcWeak"#]]
    .assert_eq(&stable(why(&last)));
    app.with(|mc, app| app.windows.borrow_mut(mc).clear());
    assert_collected(&last);
}

#[test]
fn a_table_alone_is_no_path() {
    let (_heap, app) = start();
    // The key lives only through the value, and the value through a longer way.
    let value = watch_page(&app, |mc, app, value| {
        let (key, first) = (page(mc), page(mc));
        app.notes.add_or_update(mc, key, value);
        value.next.set(mc, Some(key));
        app.current.set(mc, Some(first));
        first.next.set(mc, Some(value));
    });
    assert_eq!(
        why(&value).steps().iter().map(Step::field).collect::<Vec<_>>(),
        ["", "current", "next"]
    );
}

#[test]
fn a_weak_handler_shows_its_owner_and_its_source() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, captured| {
        let owner = page(mc);
        app.current.set(mc, Some(owner));
        window(mc, app).changed.add_while(mc, owner, closure!(mc, [captured], |_, _| {}));
    });
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            App        held by a Root made at FILE:LINE
            Page       in App.current
            {closure}  a lambda in a_weak_handler_shows_its_owner_and_its_source, subscribed to Window.changed at FILE:LINE for as long as the Page lives
          > Page       captured as captured
        and the Window with that event is alive:
            App     held by a Root made at FILE:LINE
            Window  in App.windows[0]
        help: capture a GcWeak instead, or let go of the closure"#]].assert_eq(&stable(why(&page)));
}

#[test]
fn a_property_handler_reads_like_any_other() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, captured| {
        app.properties.property("title").add_while(mc, app, closure!(mc, [captured], |_, _| {}));
    });
    let path = why(&page);
    let steps: Vec<_> = path.steps().iter().map(|step| (step.kind(), step.field())).collect();
    let handler = (StepKind::WeakSubscription, "properties");
    assert_eq!(steps, [(StepKind::Root, ""), handler, (StepKind::Capture, "captured")]);
}

#[test]
fn a_long_path_is_elided_around_its_culprit() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, last| {
        let prepend = |next, _| {
            let page = page(mc);
            page.next.set(mc, Some(next));
            page
        };
        let middle = page(mc);
        let tail = (0..500).fold(last, prepend);
        *middle.pinned.borrow_mut(mc) = Some(mc.root(tail));
        app.current.set(mc, Some((0..500).fold(middle, prepend)));
    });
    let path = why(&page);
    assert_eq!(path.steps().len() + path.elided(), 1003);
    expect![[r#"
        Page is still alive (> marks the likeliest culprit):
            App   held by a Root made at FILE:LINE
            Page  in App.current
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            ... 493 more objects ...
            Page  in Page.next
          > Page  held by a Root made at FILE:LINE, stored in Page.pinned
            Page  in Page.next
            ... 491 more objects ...
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
            Page  in Page.next
        help: store a Gc in Page.pinned: a Root in the heap is still a root"#]]
    .assert_eq(&stable(path));
}

#[test]
fn the_same_assertion_gives_the_same_answer_a_thousand_times() {
    let heap: Heap = Heap::default();
    let app = start_in(&heap);
    for _ in 0..1000 {
        let page = watch_page(&app, |mc, app, page| app.current.set(mc, Some(page)));
        assert_alive(&page);
        assert!(matches!(check_collected(&page), Err(LifetimeError::Retained(_))));
        app.with(|mc, app| app.current.set(mc, None));
        assert_collected(&page);
    }
}

#[test]
fn it_collects_until_destructors_have_dropped_their_roots() {
    let (_heap, app) = start();
    let last = watch_page(&app, |mc, _, last| {
        let pin = |next, _| {
            let page = page(mc);
            *page.pinned.borrow_mut(mc) = Some(mc.root(next));
            page
        };
        (0..20).fold(last, pin);
    });
    assert_collected(&last);
}

#[derive(Trace)]
struct Immortal;

impl<'gc> Finalize<'gc, Mode> for Immortal {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        mc.register_for_finalize(this);
    }
}

#[test]
fn a_finalizer_that_never_gives_up_does_not_hang_the_check() {
    let (_heap, app) = start();
    assert_collected(&watch_page(&app, |mc, _, _| _ = mc.alloc_finalized(Immortal)));
}

#[test]
fn singletons_and_queued_finalizers_are_named() {
    let heap: Heap = HeapBuilder::new().defer_finalizers(true).build_in();
    let (app, waiting) = heap.mutate(|mc| {
        (mc.weak_root(mc.singleton::<App>()), mc.weak_root_long(mc.alloc_finalized(Immortal)))
    });
    expect![[r#"
        App is still alive (> marks the likeliest culprit):
          > App  a singleton of the heap
        help: a singleton lives as long as its heap: allocate an ordinary object instead"#]]
    .assert_eq(&check_collected(&app).unwrap_err().to_string());
    expect![[r#"
        Immortal is still alive (> marks the likeliest culprit):
          > Immortal  waiting for its finalizer
        help: call `run_finalizers` on the heap first"#]]
    .assert_eq(&check_collected(&waiting).unwrap_err().to_string());
}

#[test]
fn assert_alive_names_the_collection() {
    let (heap, app) = start();
    heap.collect();
    let page =
        watch_page(&app, |mc, app, page| _ = app.changed.add_weak(mc, page, Page::on_changed));
    expect![[r#"
        Page was collected in collection 2
        help: keep a Root to it, or store it in an object that lives; weak subscriptions and table keys do not keep it"#]].assert_eq(&panic_message(|| assert_alive(&page)));
}

#[test]
fn checks_refuse_to_guess_inside_a_scope_or_without_a_heap() {
    let (heap, app) = start();
    let page = watch_page(&app, |_, _, _| {});
    heap.mutate(|_| {
        assert_eq!(check_alive(&page), Err(LifetimeError::InScope));
        assert_eq!(check_no_leaks(&heap, || ()), Err(LifetimeError::InScope));
        expect!["lifetimes cannot be checked inside a scope, where nothing is freed: check after `mutate` or `with` has returned"].assert_eq(&panic_message(|| assert_collected(&page)));
    });
    assert_collected(&page);
    drop(heap);
    assert_eq!(check_collected(&page), Err(LifetimeError::HeapDropped));
}
