//! Collecting by the clock: `collect_for`, `collect_idle` with `on_garbage`, and responsive pacing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ephemeron::testing::LeakWatcher;
use ephemeron::{Finalize, Pacing};

use crate::support::{clock, in_both_modes};

const MS: Duration = Duration::from_millis(1);
const FRAME: Duration = Duration::from_millis(16);

#[derive(ephemeron::Trace)]
struct SlowToDrop(Duration);

impl Drop for SlowToDrop {
    fn drop(&mut self) {
        clock::wait(self.0);
    }
}

in_both_modes! {
    type Slot<'gc> = GcCell<'gc, Option<Gc<'gc, u64>>>;

    /// An old model of `count` objects.
    fn model(heap: &Heap, count: u64) -> Root<[Slot<'static>]> {
        let model = heap.mutate(|mc| {
            mc.root(mc.alloc_slice((0..count).map(|n| Slot::new(Some(mc.alloc(n))))))
        });
        (0..2).for_each(|_| _ = heap.collect());
        model
    }

    fn go_idle(heap: &Heap) {
        loop {
            match heap.collect_idle(MS) {
                Collection::Done => return,
                Collection::Resting(wait) => clock::wait(wait),
                answer => assert_eq!(answer, Collection::InProgress),
            }
        }
    }

    /// Registers a hook, and returns a function that takes its count of calls.
    fn wake_ups(heap: &Heap) -> impl Fn() -> usize + use<> {
        let count = Arc::new(AtomicUsize::new(0));
        let counted = count.clone();
        heap.on_garbage(move || _ = counted.fetch_add(1, Relaxed));
        move || count.swap(0, Relaxed)
    }

    #[test]
    fn collect_for_does_not_take_credit_for_a_collection_that_began_before_it() {
        for slices in [1, 3, 10] {
            let heap = build(clock::builder());
            let (_kept, page) = (model(&heap, 20_000), model(&heap, 1));
            (0..slices).for_each(|_| assert_eq!(heap.collect_slice(2, 1000), Collection::InProgress));
            let closed = page.downgrade();
            drop(page);
            while heap.collect_for(clock::TICK) != Collection::Done {}
            assert!(!closed.is_alive());
        }
    }

    #[test]
    fn collect_for_is_not_done_when_it_has_only_finished_a_young_collection() {
        let heap = build(clock::builder());
        let closed = model(&heap, 1).downgrade();
        let _young = heap.mutate(|mc| mc.root(mc.alloc_slice((0..5000).map(|n| mc.alloc(n)))));
        assert_eq!(heap.collect_slice(0, 100), Collection::InProgress);
        assert_eq!(heap.collect_for(1000 * MS), Collection::Done);
        assert!(!closed.is_alive());
    }

    #[test]
    fn collect_for_starts_afresh_when_idle_time_has_finished_a_run_that_was_given_up() {
        let heap = build(clock::builder());
        let (_kept, page) = (model(&heap, 20_000), model(&heap, 1));
        assert_eq!(heap.collect_for(clock::TICK), Collection::InProgress);
        go_idle(&heap);
        let closed = page.downgrade();
        drop(page);
        assert_eq!(heap.collect_for(1000 * MS), Collection::Done);
        assert!(!closed.is_alive());
    }

    #[test]
    fn idle_time_frees_an_object_whose_finalizer_was_suppressed_at_any_point_of_a_collection() {
        #[derive(Trace)]
        struct Resource<'gc>(Option<Gc<'gc, Self>>);
        impl<'gc, M: ephemeron::Mode> Finalize<'gc, M> for Resource<'gc> {
            fn finalize(_: Gc<'gc, Self>, _: &ephemeron::Mutation<'gc, M>) {}
        }
        for slices in 0..40 {
            let heap = build(clock::builder());
            let resource: WeakRoot<Resource> = heap.mutate(|mc| {
                let parts = (0..10).fold(None, |next, _| Some(mc.alloc(Resource(next))));
                mc.weak_root_long(mc.alloc_finalized(Resource(parts)))
            });
            _ = (0..slices).any(|_| heap.collect_slice(2, 1) == Collection::Done);
            heap.mutate(|mc| resource.get(mc).into_iter().for_each(|it| mc.suppress_finalize(it)));
            go_idle(&heap);
            assert_eq!(heap.stats().objects, 0, "after {slices} slices");
        }
    }

    #[test]
    fn idle_time_frees_a_dead_owner_that_was_written_at_any_point_of_a_collection() {
        type Owner<'gc> = (Slot<'gc>, Gc<'gc, [Gc<'gc, u8>]>);
        for slices in 0..100 {
            let heap = build(clock::builder());
            let owner: WeakRoot<Owner> = heap.mutate(|mc| {
                let owner = mc.alloc((Slot::new(None), mc.alloc_slice((0..600).map(|_| mc.alloc(0)))));
                ephemeron::on_close(mc, owner, |_, _| {});
                mc.weak_root(owner)
            });
            _ = (0..slices).any(|_| heap.collect_slice(0, 10) == Collection::Done);
            owner.with(|mc, owner| owner.0.set(mc, None));
            go_idle(&heap);
            assert_eq!(heap.stats().objects, 0, "after {slices} slices");
        }
    }

    #[test]
    fn a_clean_heap_costs_nothing_and_wakes_nobody() {
        let heap = build(clock::builder());
        let (model, wake_ups) = (model(&heap, 1000), wake_ups(&heap));
        let event = heap.mutate(|mc| {
            let event = mc.alloc(Event::<()>::new());
            event.listen(mc, model.get(mc)[0].get().unwrap(), |_, _, ()| {});
            mc.root(event)
        });
        go_idle(&heap);
        wake_ups();

        let (before, readings) = (heap.stats(), clock::readings());
        for _ in 0..100 {
            assert_eq!(model.with(|_, model| *model[7].get().unwrap()), 7);
            event.with(|mc, event| event.raise(mc, &()));
            assert_eq!(heap.collect_idle(MS), Collection::Done);
        }
        assert_eq!((wake_ups(), heap.stats(), clock::readings()), (0, before, readings));
    }

    #[test]
    fn a_root_that_no_collection_saw_leaves_no_garbage() {
        let heap = build(clock::builder());
        let first = heap.mutate(|mc| mc.root(mc.alloc(0_u64)));
        (0..2).for_each(|_| _ = heap.collect());
        go_idle(&heap);
        drop((first.clone(), first.downgrade().upgrade()));
        assert!(!heap.may_have_garbage());

        // A collection has seen the last one alone.
        let second = first.clone();
        drop(first);
        go_idle(&heap);
        drop(second);
        go_idle(&heap);
        assert_eq!(heap.stats().objects, 0);
    }

    #[test]
    fn a_clock_whose_ticks_pass_through_a_queue_causes_no_full_collection() {
        #[derive(Trace)]
        struct Clock<'gc> {
            text: GcRefCell<'gc, String>,
            label: Gc<'gc, u64>,
            queue: GcRefCell<'gc, Vec<Gc<'gc, u64>>>,
            current: Slot<'gc>,
        }
        let heap = build(clock::builder());
        let clock: Root<Clock> = heap.mutate(|mc| {
            let (text, queue, current) = Default::default();
            mc.root(mc.alloc(Clock { text, label: mc.alloc(0), queue, current }))
        });
        (0..2).for_each(|_| _ = heap.collect());
        let before = heap.stats();
        for now in 0..20 {
            clock.with(|mc, clock| {
                clock.queue.borrow_mut(mc).extend([clock.label, mc.alloc(now)]);
                while let Some(next) = clock.queue.borrow_mut(mc).pop() {
                    clock.current.set(mc, Some(next));
                }
                clock.current.set(mc, None);
                *clock.text.borrow_mut(mc) = now.to_string();
            });
            go_idle(&heap);
        }
        let after = heap.stats();
        assert_eq!((after.collections[2], after.objects), (before.collections[2], before.objects));

        // What stays in such a cell over a collection is found when it leaves.
        clock.with(|mc, clock| clock.current.set(mc, Some(mc.alloc(0))));
        go_idle(&heap);
        clock.with(|mc, clock| clock.current.set(mc, None));
        go_idle(&heap);
        assert_eq!(heap.stats().objects, before.objects);
    }

    #[test]
    fn an_idle_heap_gives_its_spare_memory_back() {
        let heap = build(clock::builder());
        let _kept = model(&heap, 200_000);
        let at_rest = heap.stats().reserved_memory;
        heap.mutate(|mc| (0..8000).for_each(|_| _ = mc.alloc([0_u8; 1000])));
        go_idle(&heap);
        assert!(heap.stats().reserved_memory < at_rest + (1 << 20), "{:?}", heap.stats());
    }

    #[test]
    fn each_way_to_make_garbage_wakes_the_loop_once_and_idle_time_frees_it() {
        type Table<'gc> = ConditionalWeakTable<'gc, u64, Gc<'gc, u64>>;
        let heap = build(clock::builder());
        let (model, spare) = (model(&heap, 10), model(&heap, 1));
        let table: Root<Table> = model.with(|mc, model| {
            let table = mc.alloc(Table::new());
            table.add(mc, model[1].get().unwrap(), mc.alloc(1)).unwrap();
            mc.root(table)
        });
        let event = model.with(|mc, model| {
            let event = mc.alloc(Event::<()>::new());
            let text = String::from("a closure object");
            event.listen(mc, model[2].get().unwrap(), move |_, _, ()| assert!(!text.is_empty()));
            mc.root(event)
        });
        let wake_ups = wake_ups(&heap);
        assert_eq!(wake_ups(), 1, "there may be garbage already");
        (0..2).for_each(|_| _ = heap.collect());

        let check = |cause: &str, action: &mut dyn FnMut()| {
            go_idle(&heap);
            assert_eq!(wake_ups(), 0, "before {cause}");
            assert!(!heap.may_have_garbage(), "before {cause}");
            action();
            assert!(heap.may_have_garbage(), "{cause}");
            assert_eq!(wake_ups(), 1, "{cause}");
            heap.mutate(|mc| _ = mc.alloc(0));
            assert_eq!(wake_ups(), 0, "more garbage after {cause}");
            go_idle(&heap);
            let objects = heap.stats().objects;
            heap.collect();
            assert_eq!(heap.stats().objects, objects, "idle time left garbage of {cause}");
        };
        let mut spare = Some(spare);
        check("a dropped root", &mut || spare = None);
        check("an allocation", &mut || heap.mutate(|mc| _ = mc.alloc(0)));
        check("a write", &mut || model.with(|mc, model| model[0].set(mc, None)));
        check("a removal", &mut || {
            model.with(|mc, model| _ = table.get(mc).remove(mc, model[1].get().unwrap()));
        });
        check("a close", &mut || model.with(|mc, model| ephemeron::close(mc, model[2].get().unwrap())));
        drop(event);
    }

    #[test]
    fn idle_time_follows_a_chain_of_roots_that_destructors_drop() {
        let heap = build(clock::builder());
        let innermost = model(&heap, 1);
        let outer = heap.mutate(|mc| mc.root(mc.alloc(std::sync::Mutex::new(innermost))));
        drop(heap.mutate(|mc| mc.root(mc.alloc(std::sync::Mutex::new(outer)))));
        go_idle(&heap);
        assert_eq!(heap.stats().objects, 0);
    }

    #[test]
    fn idle_collection_is_deferred_inside_a_scope_and_the_hook_waits_for_its_end() {
        let heap = build(clock::builder());
        let (page, wake_ups) = (model(&heap, 1), wake_ups(&heap));
        go_idle(&heap);
        wake_ups();
        heap.mutate(|_| {
            drop(page);
            assert_eq!((heap.collect_idle(MS), wake_ups()), (Collection::Deferred, 0));
        });
        assert_eq!(wake_ups(), 1);
    }

    #[test]
    fn an_endless_animation_gives_idle_collection_about_a_tenth_of_the_time() {
        let heap = build(clock::builder());
        let (model, started) = (model(&heap, 20_000), clock::now());
        let (mut worked, mut rests) = (Duration::ZERO, 0);
        for frame in (0..).take_while(|_| clock::now() - started < 3000 * MS) {
            model.with(|mc, model| model[frame].set(mc, Some(mc.alloc(0))));
            clock::wait(MS);
            let before = clock::now();
            let answer = heap.collect_idle(MS);
            worked += clock::now() - before;
            if let Collection::Resting(wait) = answer {
                rests += 1;
                clock::wait(wait);
            }
        }
        assert!(rests > 5 && (250 * MS..350 * MS).contains(&worked), "{worked:?}, {rests} rests");
    }

    /// Collects until it is told to rest, and says for how long.
    fn next_rest(heap: &Heap) -> Option<Duration> {
        loop {
            match heap.collect_idle(MS) {
                Collection::InProgress => {}
                Collection::Resting(wait) => return Some(wait),
                _ => return None,
            }
        }
    }

    #[test]
    fn slow_destructors_do_not_make_each_rest_longer_than_the_last() {
        let heap = build(clock::builder().pacing(Pacing::Manual));
        let (mut frames, mut longest) = (1, Duration::ZERO);
        for _ in 0..10 {
            for _ in 0..frames {
                heap.mutate(|mc| _ = mc.alloc(SlowToDrop(FRAME / 4)));
                clock::wait(FRAME);
            }
            let rest = next_rest(&heap).unwrap_or_default();
            (frames, longest) = (rest.div_duration_f64(FRAME) as u32 + 10, longest.max(rest));
        }
        assert!((500 * MS..1100 * MS).contains(&longest), "{longest:?}");
    }

    #[test]
    fn deferred_destructors_do_not_wait_for_the_end_of_a_rest() {
        let heap = build(clock::builder().defer_destructors(true).pacing(Pacing::Stress));
        heap.mutate(|mc| _ = mc.alloc(SlowToDrop(500 * MS)));
        go_idle(&heap);
        let (resource, started) = (Arc::new(()), clock::now());
        let kept = heap.mutate(|mc| mc.root(mc.alloc(ephemeron::Leaf(resource.clone()))));
        drop(heap.mutate(|mc| mc.root(mc.alloc(0))));
        let rest = next_rest(&heap).unwrap();

        drop(kept);
        drop(heap.mutate(|mc| mc.root(mc.alloc(0))));
        assert_eq!(Arc::strong_count(&resource), 2);
        clock::wait(rest);
        assert!(next_rest(&heap).is_some(), "it starts no collection yet");
        assert!(Arc::strong_count(&resource) == 1 && clock::now() - started < 110 * MS);
    }

    #[test]
    fn a_loop_that_calls_through_its_rests_does_not_take_over_responsive_collections() {
        let heap = build(clock::builder().pacing(Pacing::Responsive));
        let (model, started) = (model(&heap, 100_000), clock::now());
        clock::slow_down(50);
        let mut worked = Duration::ZERO;
        for frame in 0..300 {
            model.with(|mc, model| model[frame].set(mc, None));
            let (before, steps) = (clock::now(), heap.stats().collector_steps);
            while heap.collect_idle(FRAME) == Collection::InProgress {}
            if heap.stats().collector_steps > steps {
                worked += clock::now() - before;
            }
            clock::wait(10 * FRAME);
        }
        let share = worked.div_duration_f64(clock::now() - started);
        // A little over a tenth, since this clock's slow readings between pauses count as clean-up.
        assert!((0.02..0.14).contains(&share), "{share}");
    }

    #[test]
    fn a_stall_in_a_leak_watcher_costs_a_short_rest() {
        let heap = build(clock::builder());
        let _watcher = LeakWatcher::start(&heap, |_| clock::wait(5000 * MS));
        let (leaked, page) = (model(&heap, 1), model(&heap, 1));
        leaked.with(|mc, leaked| ephemeron::close(mc, leaked[0].get().unwrap()));
        go_idle(&heap);
        drop(page);
        let rest = next_rest(&heap).unwrap();
        assert!(rest < 1100 * MS, "{rest:?}");
    }

    #[test]
    fn a_heap_may_have_garbage_while_it_rests_or_has_destructors_to_run_but_not_once_dropped() {
        let heap = build(clock::builder().defer_destructors(true));
        heap.mutate(|mc| [(); 3].into_iter().for_each(|()| _ = mc.alloc(SlowToDrop(100 * MS))));
        while heap.collect_idle(MS) == Collection::InProgress {
            assert!(heap.may_have_garbage());
        }
        assert!(!heap.may_have_garbage());
        heap.mutate(|mc| _ = mc.alloc(0));
        assert!(next_rest(&heap).is_some() && heap.may_have_garbage());
        let reference = heap.as_ref().clone();
        drop(heap);
        assert!(!reference.may_have_garbage());
    }

    #[test]
    fn a_long_collection_earns_a_long_rest() {
        let heap = build(clock::builder());
        let (_kept, page) = (model(&heap, 100_000), model(&heap, 1));
        drop(model(&heap, 1));
        clock::slow_down(1000);
        let started = clock::now();
        while heap.collect_idle(1000 * MS) != Collection::Done {}
        let worked = clock::now() - started;
        drop(page);
        let rest = next_rest(&heap).unwrap();
        assert!(worked > 1000 * MS && rest > 4 * worked, "{rest:?} after {worked:?}");
    }

    #[test]
    fn responsive_pacing_frees_old_garbage_within_a_second_for_a_twentieth_of_the_time() {
        let heap = build(clock::builder().pacing(Pacing::Responsive));
        let (model, started) = (model(&heap, 50_000), clock::now());
        let mut waited = Duration::ZERO;
        for index in 0..6 {
            let closed = model.with(|mc, model| mc.weak_root(model[index].take(mc).unwrap()));
            let closed_at = clock::now();
            while closed.is_alive() {
                clock::wait(FRAME);
                waited += FRAME;
                heap.mutate(|_| {});
                assert!(clock::now() - closed_at < 1000 * MS);
            }
        }
        assert!((clock::now() - started - waited) * 20 < waited);
    }

    #[test]
    fn responsive_pacing_rests_once_nothing_can_have_died() {
        let heap = build(clock::builder().pacing(Pacing::Responsive));
        let model = model(&heap, 1000);
        let frames = || {
            for _ in 0..100 {
                clock::wait(FRAME);
                assert_eq!(model.with(|_, model| model.len()), 1000);
            }
            (heap.stats().collector_steps, clock::readings())
        };
        assert_eq!(frames(), frames());
    }

    #[test]
    fn default_pacing_reads_no_clock() {
        let heap = build(clock::builder());
        let model = model(&heap, 1000);
        for n in 0..2000 {
            model.with(|mc, model| {
                mc.alloc([0_u8; 4000]);
                model[n % 1000].set(mc, Some(mc.alloc(0)));
            });
        }
        assert!(heap.stats().collections[2] > 2);
        assert_eq!(clock::readings(), 0);
    }
}
