//! What keeps what alive.

use std::rc::Rc;

use std::time::Duration;

use ephemeron::reactive::prelude::*;
use ephemeron::testing::{assert_collected, assert_no_leaks, check_collected};
use ephemeron::{Collection, GcWeak, close};

use crate::support::{Log, place, stressed, watch_for};

type Number = Root<Property<'static, u32>>;

fn number(heap: &Heap) -> Number {
    heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, 0))))
}

fn readers(number: &Number) -> usize {
    number.with(|mc, number| number.reader_count(mc))
}

fn set(number: &Number, value: u32) {
    number.with(|mc, number| number.set(mc, value));
}

#[test]
fn a_computed_value_that_nothing_holds_is_collected_and_forgotten_by_its_source() {
    let heap = Heap::new();
    let a = number(&heap);
    let captured = a.with(|mc, a| {
        let captured = mc.alloc(1);
        computed!(mc, [a, captured], a.get(mc) + *captured).get(mc);
        assert_eq!(a.reader_count(mc), 1);
        mc.weak_root(captured)
    });
    assert_collected(&captured);
    assert_eq!(readers(&a), 0);
}

#[test]
fn an_effect_lasts_as_long_as_its_owner_even_if_it_captures_it() {
    let (heap, log) = (stressed(), Log::new());
    let a = number(&heap);
    let (owner, handle) = a.with(|mc, a| {
        let (owner, double, log) = (mc.alloc(100), a.map(mc, |a| 2 * a), log.clone());
        let effect = effect!(mc, owner, [owner, double], log.push(*owner + double.get(mc)));
        (mc.root(owner), mc.root(mc.alloc(effect)))
    });
    heap.collect();
    set(&a, 1);
    let watched = owner.downgrade();
    drop(owner);
    assert_collected(&watched);
    set(&a, 2);
    assert_eq!((log.take(), readers(&a)), (vec![100, 102], 0));
    assert!(!handle.with(|mc, effect| effect.is_active(mc)));
}

#[test]
fn a_stopped_effect_lets_go_of_its_captures_while_its_owner_lives() {
    let heap = Heap::new();
    let a = number(&heap);
    let captured = a.with(|mc, a| {
        let captured = mc.alloc(1);
        effect!(mc, a, [a, captured], _ = a.get(mc) + *captured).stop(mc);
        mc.weak_root(captured)
    });
    assert_collected(&captured);
}

#[test]
fn a_view_model_that_refers_to_itself_in_every_way_is_collected() {
    #[derive(Trace)]
    struct Editor<'gc> {
        zoom: Property<'gc, u32>,
        parts: GcCell<'gc, Option<(Computed<'gc, u32>, Command<'gc>)>>,
    }

    let heap = Heap::new();
    let a = number(&heap);
    let open = || {
        a.with(|mc, a| {
            let editor = mc.alloc(Editor { zoom: Property::new(mc, 0), parts: GcCell::new(None) });
            let sum = computed!(mc, [editor, a], editor.zoom.get(mc) + a.get(mc));
            sum.changed().add_while(mc, editor, closure!(mc, [editor], |_, _| {}));
            let reset = Command::new(mc, editor, |_: &Editor<'_>, _: &Mutation<'_>| {})
                .enabled_when(mc, sum.map(mc, |&sum| sum > 0));
            editor.parts.set(mc, Some((sum, reset)));
            bind_two_way(mc, editor, *a, editor.zoom);
            watch_for(mc, editor, reset.enabled(mc));
            batch(mc, || a.set(mc, a.get(mc) + 1));
            mc.weak_root(editor)
        })
    };
    assert_collected(&open());
    assert_no_leaks(&heap, || (0..20).for_each(|_| drop(open())));
    assert_eq!(readers(&a), 0);
}

#[test]
fn the_value_from_before_a_batch_is_let_go_when_it_ends() {
    let heap = Heap::new();
    let (selected, old) = heap.mutate(|mc| {
        let old = mc.alloc(1);
        let selected = mc.alloc(Property::by_identity(mc, old));
        selected.changed().listen(mc, selected, |_, _, _| {});
        batch(mc, || selected.set(mc, mc.alloc(2)));
        (mc.root(selected), mc.weak_root(old))
    });
    assert_collected(&old);
    drop(selected);
}

#[test]
fn a_listener_keeps_a_temporary_computed_value_going_until_its_owner_is_collected() {
    let (heap, heard) = (stressed(), Log::new());
    let a = number(&heap);
    let owner = a.with(|mc, a| {
        let (owner, heard) = (mc.alloc("label"), heard.clone());
        a.map(mc, |a| 2 * a).changed().listen(mc, owner, move |_, _, to| heard.push(to.new));
        mc.root(owner)
    });
    heap.collect();
    set(&a, 1);
    drop(owner);
    heap.collect();
    set(&a, 2);
    heap.collect();
    assert_eq!((heard.take(), readers(&a)), (vec![2], 0));
}

type Leave = for<'gc> fn(&Mutation<'gc>, Computed<'gc, u32>, Gc<'gc, u8>, SubscriptionId);

fn hear(_: &u8, _: &Mutation<'_>, _: &Change<u32>) {}

const WAYS_TO_LEAVE: [Leave; 5] = [
    |mc, value, _, id| assert!(value.changed().unsubscribe(mc, id)),
    |mc, value, owner, _| assert!(value.changed().remove_weak(mc, owner, hear)),
    |mc, value, _, id| drop(value.changed().guard(mc, id)),
    |mc, _, owner, _| disconnect(mc, owner),
    |mc, _, owner, _| close(mc, owner),
];

#[test]
fn a_listener_that_has_left_no_longer_keeps_the_value_alive() {
    for leave in WAYS_TO_LEAVE {
        let heap = Heap::new();
        let a = number(&heap);
        let (_status_bar, tab) = a.with(|mc, a| {
            let (status_bar, tab) = (mc.alloc(0_u8), mc.alloc(1_u8));
            let title = computed!(mc, [a, tab], a.get(mc) + u32::from(*tab));
            title.changed().add_weak(mc, tab, hear);
            leave(mc, title, status_bar, title.changed().add_weak(mc, status_bar, hear));
            (mc.root(status_bar), mc.weak_root(tab))
        });
        assert_collected(&tab);
    }
}

#[test]
fn a_value_is_lazy_again_when_its_last_listener_has_left_and_can_be_heard_again() {
    for leave in WAYS_TO_LEAVE {
        Heap::new().mutate(|mc| {
            let (a, owner, log) = (Property::new(mc, 0), mc.alloc(0_u8), Log::new());
            let (evaluations, heard) = (log.clone(), log.clone());
            let copy = a.map(mc, move |&a| {
                evaluations.push(format!("evaluated {a}"));
                a
            });
            leave(mc, copy, owner, copy.changed().add_weak(mc, owner, hear));
            a.set(mc, 1);
            assert_eq!(log.take(), ["evaluated 0"]);

            copy.changed().listen(mc, mc.alloc(()), move |_, _, it| heard.push(format!("{it:?}")));
            a.set(mc, 2);
            assert_eq!(log.take(), ["evaluated 1", "evaluated 2", "Change { old: 1, new: 2 }"]);
        });
    }
}

#[test]
fn a_leak_report_names_the_effect_and_its_line() {
    #[derive(Trace)]
    struct Tab;

    let heap = Heap::new();
    let (_window, tab, line) = heap.mutate(|mc| {
        let (window, tab) = (mc.alloc("window"), mc.alloc(Tab));
        effect!(mc, window, [tab], std::hint::black_box(tab));
        (mc.root(window), mc.weak_root(tab), place(-1))
    });
    let report = check_collected(&tab).unwrap_err().to_string();
    assert!(report.contains("Effect") && report.contains(&line), "{report}");
    for private in ["Node", "Reaction", "Graph"] {
        assert!(!report.contains(private), "{report}");
    }
}

#[test]
fn an_idle_heap_hears_of_each_way_to_let_go_but_not_of_reads() {
    #[derive(Trace)]
    struct Page<'gc> {
        is_open: Property<'gc, bool>,
        detail: GcWeak<'gc, Computed<'gc, u32>>,
        effect: GcCell<'gc, Option<Effect<'gc>>>,
    }
    type LetGo = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Page<'gc>>);
    let ways: [LetGo; 3] = [
        |mc, page| _ = page.is_open.set(mc, false),
        |mc, page| page.effect.get().unwrap().stop(mc),
        |mc, page| close(mc, page),
    ];
    for let_go in ways {
        let heap = Heap::new();
        // Only the effect's edge holds the computed value, and only that holds `detail`.
        let (page, detail) = heap.mutate(|mc| {
            let (is_open, held) = (Property::new(mc, true), mc.alloc(GcCell::new(None)));
            let detail = mc.alloc(computed!(mc, [held], u32::from(held.get().is_some())));
            held.set(mc, Some(Gc::erase(detail)));
            let page = Page { is_open, detail: mc.downgrade(detail), effect: GcCell::new(None) };
            let page = mc.alloc(page);
            let effect = effect(mc, page, |page, mc| {
                if page.is_open.get(mc) {
                    page.detail.upgrade(mc).unwrap().get(mc);
                }
            });
            page.effect.set(mc, Some(effect));
            (mc.root(page), mc.weak_root(detail))
        });
        let idle = || while heap.collect_idle(Duration::from_secs(1)) != Collection::Done {};
        idle();
        let wakes = Log::new();
        let log = wakes.clone();
        heap.on_garbage(move || log.push(()));
        assert_eq!(detail.with(|mc, detail| detail.get(mc)), Some(1));
        assert_eq!(wakes.take().len(), 0);

        page.with(let_go);
        assert_eq!(wakes.take().len(), 1);
        idle();
        assert!(detail.upgrade().is_none());
    }
}

#[test]
fn deferred_effects_that_end_between_two_frames_do_not_add_up() {
    let heap = Heap::new();
    let owner = heap.mutate(|mc| mc.root(mc.alloc(())));
    let memory_after = |count| {
        owner.with(|mc, owner| {
            (0..count).for_each(|_| deferred_effect(mc, owner, |_, _| {}).stop(mc));
        });
        heap.collect();
        heap.stats().owned_memory
    };
    assert_eq!(memory_after(100), memory_after(10_000));
}

#[test]
fn the_value_from_before_a_batch_is_let_go_even_if_a_destructor_is_reading_the_property() {
    struct Meddler(Root<Property<'static, Rc<u8>>>);
    impl Drop for Meddler {
        fn drop(&mut self) {
            self.0.with(|mc, read| read.with(mc, |_| batch(mc, || {})));
        }
    }

    Heap::new().mutate(|mc| {
        let old = Rc::new(0);
        let read = Property::new(mc, old.clone());
        let meddler = Some(ephemeron::Leaf(Meddler(mc.root(mc.alloc(read)))));
        let other = Property::with_equality(mc, meddler, |_, _| false);
        batch(mc, || (read.set(mc, Rc::new(1)), other.set(mc, None)));
        assert_eq!(Rc::strong_count(&old), 1);
    });
}

#[test]
fn a_dropped_pages_effect_stops_in_a_program_that_only_sets() {
    let heap = Heap::new();
    let clock = number(&heap);
    let (page, seen) = clock.with(|mc, clock| {
        let page = mc.alloc("page");
        (mc.root(page), watch_for(mc, page, *clock))
    });
    heap.collect();
    drop(page);
    (1..=200_000).for_each(|now| set(&clock, now));
    assert!(seen.take().len() < 100_000);
}
