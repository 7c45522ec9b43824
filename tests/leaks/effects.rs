//! What the checks make of effects and bindings.

use ephemeron::close;
use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::testing::*;
use expect_test::expect;

use crate::stable;

#[derive(Trace)]
struct Page<'gc> {
    clock: Property<'gc, u32>,
    shown: Property<'gc, u32>,
}

fn open<'gc>(mc: &Mutation<'gc>, clock: Property<'gc, u32>) -> Gc<'gc, Page<'gc>> {
    let page = mc.alloc(Page { clock, shown: Property::new(mc, 0) });
    effect(mc, page, |page, mc| _ = page.clock.get(mc));
    bind(mc, page, clock, page.shown);
    page
}

#[test]
fn effects_and_bindings_of_a_dropped_owner_are_zombies() {
    let heap = Heap::new();
    let detector = ZombieDetector::start(&heap);
    let clock = heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, 0_u32))));
    let page = clock.with(|mc, clock| {
        close(mc, open(mc, *clock));
        mc.root(open(mc, *clock))
    });
    clock.with(|mc, clock| clock.set(mc, 1));
    detector.assert_none();

    drop(page);
    (2..4).for_each(|time| _ = clock.with(|mc, clock| clock.set(mc, time)));
    let zombies: Vec<_> = detector.zombies().iter().map(stable).collect();
    expect![[r#"
        an unreachable Page got 2 runs of its effect, made at FILE:LINE
        an unreachable Page got 2 runs of its binding, made at FILE:LINE"#]]
    .assert_eq(&zombies.join("\n"));
}

/// A page whose effect registers one clean-up for each unit of its clock, and calls `also`.
fn page_with_clean_ups(
    heap: &Heap,
    also: impl for<'gc> Fn(Gc<'gc, Page<'gc>>, &Mutation<'gc>) + 'static,
) -> Root<Page<'static>> {
    heap.mutate(|mc| {
        let page = mc.alloc(Page { clock: Property::new(mc, 2), shown: Property::new(mc, 0) });
        effect(mc, page, move |page, mc| {
            let name = page.shown.get(mc).to_string();
            for _ in 0..page.clock.get(mc) {
                let name = name.clone();
                on_cleanup(mc, move || drop(name));
            }
            also(page, mc);
        });
        mc.root(page)
    })
}

#[test]
fn what_only_replaces_the_last_runs_clean_ups_is_no_leak() {
    let heap = Heap::new();
    let page = page_with_clean_ups(&heap, |_, mc| {
        on_cleanup_with(mc, mc.alloc(String::from("connection")), |_, _| {});
    });
    assert_no_leaks(&heap, || page.with(|mc, page| page.shown.set(mc, 1)));
    assert_no_leaks(&heap, || page.with(|mc, page| page.clock.set(mc, 1)));
}

#[test]
fn clean_ups_beyond_those_replaced_are_leaks() {
    let heap = Heap::new();
    let page = page_with_clean_ups(&heap, |_, _| {});
    let before = Checkpoint::take(&heap).unwrap();
    page.with(|mc, page| page.clock.set(mc, 5));
    assert_eq!(before.leaks().unwrap().objects(), 3);
}

#[test]
fn what_a_replacement_holds_is_a_leak_if_something_else_holds_it_too() {
    let (heap, kept) = (Heap::new(), std::rc::Rc::new(std::cell::RefCell::new(Vec::new())));
    let roots = kept.clone();
    let page = page_with_clean_ups(&heap, move |_, mc| {
        let connection = mc.alloc(7_u64);
        roots.borrow_mut().push(mc.root(connection));
        on_cleanup_with(mc, connection, |_, _| {});
    });
    let before = Checkpoint::take(&heap).unwrap();
    page.with(|mc, page| page.shown.set(mc, 1));
    let report = before.leaks().unwrap();
    assert_eq!((report.objects(), report.causes()[0].type_name()), (1, "u64"), "{report}");
}

#[test]
fn a_handler_that_replaces_one_from_the_same_line_is_no_leak() {
    let heap = Heap::new();
    let page = page_with_clean_ups(&heap, |_, _| {});
    let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
    let subscribe = |name: String| {
        tick.with(|mc, tick| tick.listen(mc, page.get(mc), move |_, _, _| _ = name.len()))
    };
    let first = subscribe("first".into());
    assert_no_leaks(&heap, || {
        tick.with(|mc, tick| tick.unsubscribe(mc, first));
        subscribe("second".into());
    });
    assert!(check_no_leaks(&heap, || subscribe("third".into())).is_err());
}

#[test]
fn what_a_dropped_owners_run_owns_is_a_zombie() {
    let heap = Heap::new();
    let detector = ZombieDetector::start(&heap);
    let clock = heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, 0_u32))));
    let page = clock.with(|mc, clock| {
        let page = mc.alloc(*clock);
        effect(mc, page, |page, mc| _ = effect!(mc, this_run(mc), [page], _ = page.get(mc)));
        mc.root(page)
    });
    clock.with(|mc, clock| clock.set(mc, 1));
    detector.assert_none();
    drop(page);
    clock.with(|mc, clock| clock.set(mc, 2));
    assert_eq!(detector.zombies().len(), 1);
}
