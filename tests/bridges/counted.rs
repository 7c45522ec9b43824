//! `Rc` and `Arc` listeners.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use ephemeron::bridge::{SubscribeExt, disconnect_arc, disconnect_rc};
use ephemeron::prelude::*;
use ephemeron::{Collection, SubscriptionId, sync};

use crate::{Source, Token, entries, manual_heap, new_source, raise};

#[derive(Default)]
struct Meter(Cell<u32>);

impl Meter {
    fn add(&self, _: &Mutation<'_>, amount: &u32) {
        self.0.set(self.0.get() + amount);
    }
}

fn listen(source: &Source, meter: &Rc<Meter>) -> SubscriptionId {
    source.with(|mc, event| event.listen_rc(mc, meter, Meter::add))
}

#[test]
fn a_live_listener_survives_every_kind_of_collection() {
    let (heap, meter) = (manual_heap(), Rc::default());
    let source = new_source(&heap);
    listen(&source, &meter);
    for generation in [0, 1, 0, 2, 1, 2] {
        heap.collect_generation(generation);
        raise(&source, 1);
    }
    assert_eq!((meter.0.get(), Rc::strong_count(&meter)), (6, 1));
}

#[test]
fn calls_stop_with_the_last_strong_reference_even_mid_delivery() {
    let (heap, first) = (manual_heap(), Rc::new(RefCell::new(Some(Rc::new(())))));
    let source = new_source(&heap);
    source.with(|mc, event| {
        event.listen_rc(mc, &first, |second, _, _| drop(second.take()));
        event.listen_rc(mc, first.borrow().as_ref().unwrap(), |_, _, _| panic!("it was dropped"));
    });
    raise(&source, 1);
    raise(&source, 2);
    assert!(first.borrow().is_none());
}

#[test]
fn the_entry_and_its_handler_go_in_one_collection_without_a_raise() {
    for generation in 0..=2 {
        let (heap, listener, token) = (manual_heap(), Rc::new(()), Token::default());
        let (source, held) = (new_source(&heap), token.clone());
        source.with(|mc, event| event.listen_rc(mc, &listener, move |_, _, _| _ = held.clones()));
        (0..generation).for_each(|younger| _ = heap.collect_generation(younger));
        drop(listener);
        heap.collect_generation(generation);
        assert_eq!((entries(&source), token.clones()), (0, 0), "generation {generation}");
    }
}

#[test]
fn short_lived_sources_leave_nothing_on_a_long_lived_listener() {
    let (heap, meter) = (manual_heap(), Rc::default());
    for _ in 0..2_000 {
        listen(&new_source(&heap), &meter);
    }
    heap.collect();
    assert_eq!(Rc::weak_count(&meter), 0);
    assert!(heap.stats().objects <= 1, "only the stand-in is left");
    heap.collect();
    assert_eq!(heap.stats().objects, 0);
}

#[test]
fn young_collections_ignore_old_listeners() {
    let steps = |old: usize| {
        let heap = manual_heap();
        let (source, meters) = (new_source(&heap), Vec::from_iter((0..old).map(|_| Rc::default())));
        meters.iter().for_each(|meter| _ = listen(&source, meter));
        (0..3).for_each(|_| _ = heap.collect());
        (0..10).for_each(|_| _ = listen(&source, &Rc::default()));
        let before = heap.stats().collector_steps;
        heap.collect_generation(0);
        assert_eq!(entries(&source), old);
        heap.stats().collector_steps - before
    };
    let (few, many) = (steps(100), steps(20_000));
    assert!(many <= 2 * few, "{few} steps with 100 old listeners, {many} with 20,000");
}

#[test]
fn storage_stays_bounded_on_an_event_that_is_never_raised() {
    let heap = Heap::new();
    let source = new_source(&heap);
    let most = (0..300_000).map(|_| (listen(&source, &Rc::default()), entries(&source)).1).max();
    assert!(most < Some(100_000), "{most:?} entries at once");
}

#[test]
fn unsubscribe_ends_one_subscription_and_disconnect_ends_all() {
    let (heap, meter, other) = (manual_heap(), Rc::default(), Rc::default());
    let (first, second) = (new_source(&heap), new_source(&heap));
    let id = listen(&first, &meter);
    listen(&first, &meter);
    listen(&second, &meter);
    heap.mutate(|mc| disconnect_rc(mc, &other));
    listen(&second, &other);
    assert!(first.with(|mc, event| event.unsubscribe(mc, id)));
    heap.collect();
    raise(&first, 1);
    heap.mutate(|mc| disconnect_rc(mc, &meter));
    raise(&first, 10);
    raise(&second, 10);
    assert_eq!((meter.0.get(), other.0.get()), (1, 10));

    listen(&first, &meter);
    heap.collect();
    heap.collect();
    raise(&first, 100);
    assert_eq!(meter.0.get(), 101);
}

#[test]
fn a_manager_detaches_its_proxy_when_the_listener_goes() {
    #[derive(Trace, Default)]
    struct Timer<'gc>(GcCell<'gc, Option<Delegate<'gc, u32>>>);

    let (heap, meter) = (manual_heap(), Rc::new(Meter::default()));
    let timer = heap.mutate(|mc| {
        let ticks = WeakEventManager::<Timer, u32>::new(
            mc,
            |timer, mc, proxy| timer.0.set(mc, Some(proxy)),
            |timer, mc, _| timer.0.set(mc, None),
        );
        let timer = mc.alloc(Timer::default());
        ticks.on(timer).listen_rc(mc, &meter, Meter::add);
        timer.0.get().unwrap().invoke(mc, &4);
        mc.root(timer)
    });
    assert_eq!(meter.0.get(), 4);
    drop(meter);
    heap.collect();
    assert!(timer.with(|_, timer| timer.0.get().is_none()));
}

#[test]
fn a_trait_object_listens_and_is_released_with_the_heap() {
    let (heap, heard) = (manual_heap(), Rc::new(Cell::new(0)));
    let (source, sink) = (new_source(&heap), heard.clone());
    let listener: Rc<dyn Fn(u32)> = Rc::new(move |value| sink.set(value));
    source.with(|mc, event| event.listen_rc(mc, &listener, |listener, _, value| listener(*value)));
    raise(&source, 7);
    drop(heap);
    assert_eq!((heard.get(), Rc::weak_count(&listener)), (7, 0));
}

#[test]
fn listeners_come_and_go_between_the_slices_of_collections() {
    let (heap, mut random) = (manual_heap(), fastrand::Rng::with_seed(6));
    let (source, mut live) = (new_source(&heap), Vec::<(Rc<Meter>, Vec<SubscriptionId>)>::new());
    let mut finished = 0;
    for _ in 0..20_000 {
        let pick = random.usize(..live.len().max(1));
        match (random.u8(..6), live.get_mut(pick)) {
            (0, _) | (_, None) => live.push((Rc::default(), Vec::new())),
            (1, Some((meter, ids))) => ids.push(listen(&source, meter)),
            (2, Some((_, ids))) => {
                assert!(ids.pop().is_none_or(|id| source.with(|mc, e| e.unsubscribe(mc, id))));
            }
            (3, _) => drop(live.swap_remove(pick)),
            _ => {
                let progress = heap.collect_slice(random.usize(..3), random.usize(1..40));
                finished += usize::from(progress == Collection::Done);
            }
        }
        raise(&source, 1);
        live.iter().for_each(|(meter, ids)| assert_eq!(meter.0.take() as usize, ids.len()));
    }
    heap.collect();
    assert!(finished > 100);
    assert_eq!(entries(&source), live.iter().map(|(_, ids)| ids.len()).sum::<usize>());
}

#[test]
fn threads_share_one_arc_listener() {
    let (heap, total, start) = (sync::Heap::shared(), Arc::new(AtomicU32::new(0)), Barrier::new(3));
    let source = heap.mutate(|mc| mc.root(mc.alloc(sync::Event::<u32>::new())));
    let add = |total: &AtomicU32, _: &sync::Mutation<'_>, n: &u32| _ = total.fetch_add(*n, Relaxed);
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                start.wait();
                for round in 0..200 {
                    source.with(|mc, event| {
                        event.listen_arc(mc, &total, add);
                        event.listen_arc(mc, &Arc::default(), add);
                    });
                    heap.collect_generation(round % 3);
                }
            });
        }
    });
    heap.collect();
    source.with(|mc, event| {
        event.raise(mc, &1);
        assert_eq!((event.weak_count(mc), total.load(Relaxed)), (600, 600));
        disconnect_arc(mc, &total);
        assert!(event.is_empty(mc));
    });
}
