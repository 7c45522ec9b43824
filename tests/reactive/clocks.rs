//! What a clock costs an idle heap, and that sparing it full collections leaves no garbage behind.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use ephemeron::bridge::SubscribeExt;
use ephemeron::reactive::flush;
use ephemeron::reactive::prelude::*;
use ephemeron::{AtomicGc, Collection, GcVec, HeapBuilder, close, on_close, task};
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

/// Its clock leaps, so that idle collection never has to rest, and takes one slice for each call.
fn heap() -> Heap {
    thread_local!(static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let clock = || NOW.replace(NOW.get() + Duration::from_secs(1));
    ephemeron_gc::test_hooks::with_clock(HeapBuilder::new(), clock).build()
}

fn go_idle(heap: &Heap) {
    while heap.collect_idle(Duration::ZERO) != Collection::Done {}
}

#[derive(Trace)]
struct Window<'gc> {
    now: Property<'gc, u32>,
    icons: [Gc<'gc, str>; 2],
    zones: [Property<'gc, u32>; 2],
    shown: Property<'gc, Option<Gc<'gc, str>>>,
    cell: GcCell<'gc, Option<AnyGc<'gc>>>,
    atomic: AtomicGc<'gc, usize>,
    ticked: Event<'gc, ()>,
}

type Handle<'gc> = Gc<'gc, Window<'gc>>;

fn window(heap: &Heap) -> Root<Window<'static>> {
    heap.mutate(|mc| {
        mc.root(mc.alloc(Window {
            now: Property::new(mc, 0),
            icons: ["on", "off"].map(|name| mc.alloc_str(name)),
            zones: [1, 2].map(|hours| Property::new(mc, hours)),
            shown: Property::new(mc, None),
            cell: GcCell::new(None),
            atomic: AtomicGc::new(None),
            ticked: Event::new(),
        }))
    })
}

/// `start` runs once, and `each_tick` in an effect that has read the time.
#[track_caller]
fn assert_ticks_are_cheap(
    start: for<'gc> fn(Handle<'gc>, &Mutation<'gc>),
    each_tick: impl for<'gc> Fn(Handle<'gc>, &Mutation<'gc>, usize) + 'static,
) {
    let (heap, mut pool) = (heap(), LocalPool::new());
    let spawner = pool.spawner();
    task::set_executor(&heap, move |task| spawner.spawn_local(task).unwrap());
    let window = window(&heap);
    window.with(|mc, window| {
        start(window, mc);
        effect(mc, window, move |window, mc| each_tick(window, mc, window.now.get(mc) as usize));
    });
    (0..2).for_each(|_| _ = heap.collect());
    let mut ticks = |count| {
        for _ in 0..count {
            window.with(|mc, window| {
                window.now.set(mc, window.now.get(mc) + 1);
                window.ticked.raise(mc, &());
                flush(mc);
            });
            pool.run_until_stalled();
            go_idle(&heap);
        }
        heap.stats()
    };
    // The first ticks overwrite old pointers.
    let (before, after) = (ticks(4), ticks(20));
    assert_eq!((after.collections[2], after.objects), (before.collections[2], before.objects));
    heap.collect();
    assert_eq!(heap.stats().objects, after.objects, "idle time left garbage");
}

#[test]
fn a_clock_that_only_changes_values_leaves_an_idle_heap_nothing_to_do() {
    let heap = heap();
    let window = window(&heap);
    let tick = |now| {
        window.with(|mc, window| {
            batch(mc, || window.now.set(mc, now));
            flush(mc);
        });
    };
    window.with(|mc, window| {
        let text = window.now.map(mc, |now| now.to_string());
        effect!(mc, window, [text], text.get(mc));
        deferred_effect(mc, window, |window, mc| _ = window.now.get(mc));
        text.changed().listen(mc, window, |_, _, _| {});
        bind_two_way(mc, window, window.now, window.zones[0]);
    });
    tick(1);
    go_idle(&heap);
    (2..50).for_each(tick);
    assert!(!heap.may_have_garbage());
}

#[test]
fn a_clock_that_replaces_objects_causes_no_full_collection() {
    assert_ticks_are_cheap(
        |_, _| {},
        |it, mc, now| {
            it.shown.set(mc, Some(mc.alloc_str(&now.to_string())));
        },
    );
    assert_ticks_are_cheap(
        |_, _| {},
        |it, mc, now| {
            it.cell.set(mc, Some(Gc::erase(mc.alloc((it, it.icons[0], mc.alloc(now))))));
        },
    );
    assert_ticks_are_cheap(|_, _| {}, |it, mc, now| it.atomic.store(mc, Some(mc.alloc(now))));
    let timer = RefCell::new(None);
    assert_ticks_are_cheap(|_, _| {}, move |it, mc, _| _ = timer.replace(Some(mc.root(it))));
    let root = RefCell::new(None);
    assert_ticks_are_cheap(
        |_, _| {},
        move |_, mc, now| _ = root.replace(Some(mc.root(mc.alloc(now)))),
    );
}

#[test]
fn a_clock_that_switches_between_old_objects_causes_no_full_collection() {
    assert_ticks_are_cheap(|_, _| {}, |it, mc, now| _ = it.shown.set(mc, Some(it.icons[now % 2])));
    assert_ticks_are_cheap(|_, _| {}, |it, mc, now| _ = it.zones[now % 2].get(mc));
    assert_ticks_are_cheap(
        |_, _| {},
        |it, mc, now| _ = (now % 2 == 0).then(|| it.zones[0].get(mc)),
    );
}

#[test]
fn a_clock_whose_effect_makes_and_ends_things_causes_no_full_collection() {
    assert_ticks_are_cheap(|_, _| {}, |_, mc, now| on_cleanup(mc, move || assert!(now < 99)));
    assert_ticks_are_cheap(|_, _| {}, |it, mc, _| on_cleanup_with(mc, it, |_, _| {}));
    assert_ticks_are_cheap(|_, _| {}, |it, mc, _| _ = it.ticked.listen(mc, it, |_, _, ()| {}));
    assert_ticks_are_cheap(
        |_, _| {},
        |it, mc, _| _ = effect!(mc, this_run(mc), [it], it.zones[0].get(mc)),
    );
    assert_ticks_are_cheap(
        |_, _| {},
        |it, mc, _| {
            on_close(mc, this_run(mc), |_, _| {});
            it.ticked.listen(mc, this_run(mc), |_, _, ()| {});
        },
    );
}

#[test]
fn a_clock_that_drives_tasks_causes_no_full_collection() {
    assert_ticks_are_cheap(
        |_, _| {},
        |it, mc, _| _ = task::spawn(mc, it, |_| std::future::pending::<()>()),
    );
    assert_ticks_are_cheap(
        |it, mc| {
            let text = AsyncComputed::new(mc, it.now, |now| async move {
                Ok::<_, std::fmt::Error>(now.to_string())
            });
            effect!(mc, it, [text], text.value().get(mc));
        },
        |_, _, _| {},
    );
}

#[test]
fn a_clock_that_changes_a_list_causes_no_full_collection() {
    assert_ticks_are_cheap(
        |it, mc| {
            let list = mc.alloc(ObservableList::from_iter(0..100_u32));
            let view =
                list.filter_with(mc, (), |(), _, n| n % 3 == 0)
                    .map_with(mc, (), |(), _, n| n.to_string());
            view.changed().listen(mc, it, |_, _, _| {});
            effect!(mc, it, [it, list, view], {
                list.replace(mc, 0, it.now.get(mc));
                untracked(mc, || view.len(mc));
            });
        },
        |_, _, _| {},
    );
}

#[test]
fn a_clock_whose_readers_are_stale_for_a_time_causes_no_full_collection() {
    assert_ticks_are_cheap(
        |it, mc| {
            let shown = computed!(mc, [it], (it.shown.get(mc), it.zones[0].get(mc)));
            let next_frame = mc.alloc((it, shown));
            deferred_effect(mc, next_frame, |it, mc| _ = (it.0.shown.get(mc), it.1.get(mc)));
            it.shown.set(mc, Some(it.icons[0]));
            let hidden = computed!(mc, [it], (it.shown.get(mc), it.zones[0].get(mc)));
            let length = computed!(mc, [it], it.shown.get(mc).map(|text| text.len()));
            _ = (hidden.get(mc), length.get(mc));
            it.cell.set(mc, Some(Gc::erase(mc.alloc((hidden, length, next_frame)))));
        },
        |it, mc, now| _ = it.shown.set(mc, Some(mc.alloc_str(&now.to_string()))),
    );
}

#[test]
fn an_rc_listener_goes_even_if_a_young_collection_was_the_first_to_find_it_dropped() {
    let (heap, old, new) = (heap(), Rc::new(0), Rc::new(1));
    let window = window(&heap);
    window.with(|mc, it| it.ticked.listen_rc(mc, &old, |_, _, ()| {}));
    (0..2).for_each(|_| _ = heap.collect());
    go_idle(&heap);
    window.with(|mc, it| it.ticked.listen_rc(mc, &new, |_, _, ()| {}));
    drop(old);
    heap.collect_generation(0);
    heap.mutate(|mc| _ = mc.alloc(0));
    go_idle(&heap);
    assert_eq!(window.with(|mc, window| window.ticked.weak_count(mc)), 1);
}

#[test]
fn old_items_go_with_a_long_list_that_has_just_gained_its_first_cell() {
    type Rows<'gc> = GcRefCell<'gc, GcVec<'gc, (Gc<'gc, u8>, Option<GcCell<'gc, Gc<'gc, u8>>>)>>;
    for ticks in 0..4 {
        let heap = heap();
        let (window, rows): (_, Root<Rows>) = (
            window(&heap),
            heap.mutate(|mc| {
                mc.root(mc.alloc(Rows::new((0..70).map(|n| (mc.alloc(n), None)).collect())))
            }),
        );
        let tick = || {
            window.with(|mc, window| window.shown.set(mc, Some(mc.alloc_str("now"))));
            go_idle(&heap);
        };
        (0..3).for_each(|_| _ = heap.collect());
        tick();
        rows.with(|mc, rows| {
            let first = rows.borrow().borrow()[0].0;
            rows.borrow().push(mc, (first, Some(GcCell::new(first))));
        });
        (0..=ticks).for_each(|_| tick());
        rows.with(|mc, rows| rows.borrow().clear(mc));
        go_idle(&heap);
        let objects = heap.stats().objects;
        heap.collect();
        assert_eq!(objects, heap.stats().objects, "after {ticks} ticks");
    }
}

#[test]
fn a_listener_in_an_rc_causes_a_full_collection_only_once_it_is_dropped() {
    let (heap, listener) = (heap(), Rc::new(0));
    let window = window(&heap);
    let tick = || {
        window.with(|mc, window| window.shown.set(mc, Some(mc.alloc_str("now"))));
        go_idle(&heap);
        (heap.stats().collections[2], window.with(|mc, window| window.ticked.weak_count(mc)))
    };
    window.with(|mc, window| window.ticked.listen_rc(mc, &listener, |_, _, ()| {}));
    assert_eq!([tick(), tick(), tick()], [(0, 1); 3]);
    drop(listener);
    assert_eq!(tick().1, 0);
}

#[test]
fn an_old_object_that_only_a_recent_pointer_holds_goes_with_that_pointer() {
    type Held<'gc> = Gc<'gc, Property<'gc, Gc<'gc, u8>>>;
    #[derive(Trace, Default)]
    struct Holder<'gc> {
        cell: GcCell<'gc, Option<Held<'gc>>>,
        nested: GcRefCell<'gc, GcVec<'gc, Option<Held<'gc>>>>,
        atomic: AtomicGc<'gc, Property<'gc, Gc<'gc, u8>>>,
        table: ConditionalWeakTable<'gc, Self, Held<'gc>>,
    }
    for way in
        ["cell", "atomic", "long list", "entry", "root", "direct root", "new link", "restless link"]
    {
        let (heap, mut root) = (heap(), (None, None));
        let holder: Root<Holder> = heap.mutate(|mc| mc.root(mc.alloc(Holder::default())));
        let (held, inner) = heap.mutate(|mc| {
            let inner = mc.alloc(0_u8);
            (mc.root(mc.alloc(Property::new(mc, inner))), mc.weak_root(inner))
        });
        let (window, weak) = (window(&heap), held.downgrade());
        window.with(|mc, window| {
            let weak = weak.clone();
            effect(mc, window, move |window, mc| match window.now.get(mc) {
                1 => _ = weak.get(mc).unwrap().get(mc),
                _ if way == "restless link" => _ = window.zones[0].get(mc),
                _ => {}
            });
        });
        (0..2).for_each(|_| _ = heap.collect());
        let mut hold = |is_held: bool| {
            holder.with(|mc, holder| {
                let held = weak.get(mc).filter(|_| is_held);
                match (way, held) {
                    ("cell", _) => holder.cell.set(mc, held),
                    ("atomic", _) => holder.atomic.store(mc, held),
                    ("long list", _) => {
                        let items = std::iter::repeat_n(None, 1000).chain([held]);
                        *holder.nested.borrow_mut(mc) = items.collect();
                    }
                    ("entry", Some(held)) => holder.table.add(mc, holder, held).unwrap(),
                    ("entry", None) => holder.table.clear(mc),
                    ("root", _) => root.0 = held.map(|held| mc.root(mc.alloc(held))),
                    ("direct root", _) => root.1 = held.map(|held| mc.root(held)),
                    _ => _ = window.get(mc).now.set(mc, is_held.into()),
                }
            });
        };
        hold(true);
        drop(held);
        go_idle(&heap);
        assert!(inner.is_alive(), "{way}");
        hold(false);
        go_idle(&heap);
        assert!(!inner.is_alive(), "{way}");
    }
}

/// An object of a random program. Each of its fields holds others in a way of its own.
#[derive(Trace)]
struct Part<'gc> {
    fixed: Option<Gc<'gc, Part<'gc>>>,
    cell: GcCell<'gc, Option<Gc<'gc, Part<'gc>>>>,
    nested: GcRefCell<'gc, GcVec<'gc, Gc<'gc, Part<'gc>>>>,
    table: ConditionalWeakTable<'gc, Part<'gc>, Gc<'gc, Part<'gc>>>,
    event: Event<'gc, ()>,
    /// The part whose `property` this one's effect reads. Only the effect's link may hold that.
    watched: Property<'gc, Option<ephemeron::GcWeak<'gc, Part<'gc>>>>,
    property: Property<'gc, Gc<'gc, u8>>,
}

#[derive(Default)]
struct Program {
    /// Weak, so that the program can lose a part in any way.
    parts: Vec<WeakRoot<Part<'static>>>,
    roots: [Option<Root<Part<'static>>>; 3],
}

impl Program {
    /// A new part, or one of the latest that is still there.
    fn pick<'gc>(&mut self, mc: &Mutation<'gc>, random: &mut fastrand::Rng) -> Gc<'gc, Part<'gc>> {
        let known = random.choice(self.parts.iter().rev().take(6)).and_then(|part| part.get(mc));
        known.filter(|_| random.u8(..4) > 0).unwrap_or_else(|| {
            let part = mc.alloc(Part {
                fixed: known.filter(|_| random.bool()),
                cell: GcCell::new(None),
                nested: GcRefCell::default(),
                table: ConditionalWeakTable::new(),
                event: Event::new(),
                watched: Property::with_equality(mc, None, |_, _| false),
                property: Property::new(mc, mc.alloc(0)),
            });
            effect(mc, part, |part, mc| {
                part.watched.get(mc).and_then(|it| it.upgrade(mc)).map(|it| it.property.get(mc));
            });
            self.parts.push(mc.weak_root(part));
            part
        })
    }

    fn step(&mut self, mc: &Mutation<'_>, random: &mut fastrand::Rng, way: u8) {
        let [a, b, c] = [(); 3].map(|()| self.pick(mc, random));
        let kept = Some(b).filter(|_| random.bool());
        let root = &mut self.roots[random.usize(..3)];
        let a = root.as_ref().filter(|_| random.bool()).map_or(a, |root| root.get(mc));
        match (way, kept) {
            (0, _) => *root = kept.map(|it| mc.root(it)),
            (1, _) => a.cell.set(mc, kept),
            (2, _) => {
                // The longest is traced in pieces, with the one that counts in a late piece.
                let filler = std::iter::repeat_n(a, random.choice([0, 1, 600]).unwrap());
                *a.nested.borrow_mut(mc) = filler.chain(kept).collect();
            }
            (3, Some(value)) => _ = a.table.add_or_update(mc, c, value),
            (3, None) => a.table.clear(mc),
            (4, Some(held)) => _ = a.event.add_while(mc, c, closure!(mc, [held], |_, _| _ = held)),
            (4, None) if random.bool() => close(mc, c),
            (4, None) => _ = a.event.remove_owner(mc, c),
            _ => _ = a.watched.set(mc, kept.map(|it| mc.downgrade(it))),
        }
    }
}

#[test]
fn idle_collection_that_is_done_has_left_no_garbage() {
    let mut spared = 0;
    for seed in 0..6000 {
        let (heap, mut random) = (heap(), fastrand::Rng::with_seed(seed));
        let mut program = Program::default();
        let ways = [random.u8(..6), random.u8(..6)];
        for _ in 0..3 {
            heap.mutate(|mc| program.step(mc, &mut random, 0));
        }
        for _ in 0..random.u8(2..14) {
            let way = random.choice(ways).unwrap();
            heap.mutate(|mc| program.step(mc, &mut random, way));
            match random.u8(..12) {
                0 => _ = heap.collect_generation(random.usize(..3)),
                1 => _ = heap.collect_slice(random.usize(..3), 10),
                2 => _ = heap.collect_idle(Duration::ZERO),
                3 => {}
                _ => go_idle(&heap),
            }
        }
        go_idle(&heap);
        let idle = heap.stats();
        heap.collect();
        assert_eq!(idle.objects, heap.stats().objects, "seed {seed}");
        spared += u32::from(idle.collections[1] > idle.collections[2]);
    }
    assert!(spared > 1000, "{spared}");
}
