//! Listeners in a gc-arena.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use ephemeron::bridge::arena::{self, ArenaListeners};
use ephemeron::bridge::{Callback, NextRaise, RaiseStream};
use ephemeron::{
    Heap, HeapRef, MemoryPressure, Root, Subscription, SubscriptionId, WeakRoot, sync,
};
use gc_arena::arena::CollectionPhase;
use gc_arena::{Arena, Collect, Gc, GcWeak, Mutation, Rootable, Static};

use crate::{Source, Token, entries, manual_heap, new_source, raise};

type Log = Rc<RefCell<Vec<(usize, u32)>>>;
type Object<'vm> = Gc<'vm, (usize, Static<Token>)>;
type Vm = Arena<Rootable![Globals<'_>]>;

#[derive(Collect)]
#[collect(no_drop)]
struct Globals<'vm> {
    listeners: ArenaListeners<'vm>,
    objects: Vec<Object<'vm>>,
}

/// An arena of `count` numbered objects, which hold clones of the token.
fn new_vm(count: usize) -> (Vm, Token) {
    let token = Token::default();
    let vm = Vm::new(|vm| Globals {
        listeners: ArenaListeners::new(vm),
        objects: (0..count).map(|number| Gc::new(vm, (number, Static(token.clone())))).collect(),
    });
    (vm, token)
}

/// Subscribes `target` with a handler that owns `captures` and logs its calls.
fn listen<'vm>(
    (vm, root): (&Mutation<'vm>, &Globals<'vm>),
    source: &Source,
    target: usize,
    captures: impl Collect<'vm> + 'vm,
    log: &Log,
) -> SubscriptionId {
    let (log, target) = (log.clone(), root.objects[target]);
    source.with(|mc, event| {
        root.listeners.listen_with(vm, mc, &*event, target, captures, move |target, _, _, value| {
            log.borrow_mut().push((target.0, *value));
        })
    })
}

fn pump(vm: &Vm) -> usize {
    vm.mutate(|vm, root| root.listeners.pump(vm))
}

fn collect(vm: &mut Vm) {
    arena::finish_cycle(vm, |root| root.listeners);
}

#[test]
fn a_handler_that_captures_its_target_lives_exactly_as_long_as_it() {
    let (heap, log, (mut vm, token)) = (manual_heap(), Log::default(), new_vm(2));
    let source = new_source(&heap);
    vm.mutate_root(|vm, root| {
        let only_captured = root.objects.pop();
        listen((vm, root), &source, 0, (root.objects[0], only_captured), &log);
    });
    (0..3).for_each(|_| (collect(&mut vm), heap.collect()).0);
    raise(&source, 7);
    assert_eq!((pump(&vm), log.take(), token.clones()), (1, vec![(0, 7)], 2));

    raise(&source, 8);
    vm.mutate_root(|_, root| root.objects.clear());
    collect(&mut vm);
    assert_eq!((token.clones(), entries(&source), Rc::strong_count(&log)), (0, 0, 1));
    assert_eq!(pump(&vm), 0, "the queued raise has no target");
}

#[test]
fn the_arenas_own_collection_loses_no_handler_and_ends_what_it_can() {
    let (heap, log, (mut vm, token)) = (manual_heap(), Log::default(), new_vm(3));
    let source = new_source(&heap);
    vm.mutate_root(|vm, root| {
        listen((vm, root), &source, 0, root.objects[1], &log);
        listen((vm, root), &source, 2, (), &log);
        root.objects.truncate(1);
    });
    vm.finish_cycle();
    assert_eq!((pump(&vm), token.clones(), entries(&source)), (0, 2, 1));
    raise(&source, 1);
    assert_eq!(pump(&vm), 1);
}

#[test]
fn incremental_collection_by_either_driver_keeps_every_live_handler() {
    let (heap, log, (mut vm, token)) = (manual_heap(), Log::default(), new_vm(0));
    let (source, mut random) = (new_source(&heap), fastrand::Rng::with_seed(3));
    let mut phases = std::collections::BTreeSet::new();
    for step in 0..3_000 {
        let live = vm.mutate_root(|vm, root| {
            let [target, extra] = [0; 2].map(|_| Gc::new(vm, (step, Static(token.clone()))));
            root.objects.push(target);
            listen((vm, root), &source, root.objects.len() - 1, (target, extra), &log);
            if root.objects.len() > 20 {
                root.objects.swap_remove(random.usize(..20));
            }
            Vec::from_iter(root.objects.iter().map(|object| object.0))
        });
        match random.u8(..10) {
            0 if step < 1_000 => vm.collect_debt(),
            _ => arena::collect_debt(&mut vm, |root| root.listeners),
        }
        phases.insert(vm.collection_phase());
        raise(&source, 0);
        pump(&vm);
        let called = log.take();
        assert!(live.iter().all(|&number| called.contains(&(number, 0))), "step {step}");
    }
    assert!(
        phases.contains(&CollectionPhase::Marking) && phases.contains(&CollectionPhase::Sweeping)
    );
    assert!(entries(&source) < 1_000, "dead targets were collected along the way");
    (0..2).for_each(|_| collect(&mut vm));
    assert_eq!((entries(&source), token.clones()), (20, 40));
}

#[test]
fn a_chain_of_handlers_lives_and_dies_with_its_head() {
    for is_direct in [true, false] {
        let (heap, log, (mut vm, token)) = (manual_heap(), Log::default(), new_vm(200));
        let (source, lookups) = (new_source(&heap), Cell::new(0));
        vm.mutate_root(|vm, root| {
            for target in 0..200 {
                let next = root.objects[(target + 1) % 200];
                let captures = if is_direct { Ok(next) } else { Err(Gc::new(vm, next)) };
                listen((vm, root), &source, target, captures, &log);
            }
            root.objects.truncate(1);
        });
        arena::finish_cycle(&mut vm, |root| (lookups.set(lookups.get() + 1), root.listeners).1);
        assert_eq!((token.clones(), entries(&source)), (200, 200));
        assert!(!is_direct || lookups.get() < 10, "direct captures need no round each");
        vm.mutate_root(|_, root| root.objects.clear());
        collect(&mut vm);
        assert_eq!((token.clones(), entries(&source)), (0, 0));
    }
}

#[test]
fn raises_of_several_events_arrive_in_order() {
    let (heap, log, (vm, _)) = (manual_heap(), Log::default(), new_vm(2));
    let sources = [new_source(&heap), new_source(&heap)];
    vm.mutate(|vm, root| [0, 1].map(|n| listen((vm, root), &sources[n], n, (), &log)));
    let raises = [(1, 10), (0, 20), (0, 30), (1, 40)];
    raises.iter().for_each(|&(source, value)| raise(&sources[source], value));
    assert_eq!(vm.mutate(|_, root| root.listeners.pending()), 4);
    assert_eq!((pump(&vm), log.take()), (4, raises.to_vec()));
}

#[test]
fn a_dead_source_delivers_what_it_raised_and_frees_the_handler() {
    let (heap, log, (mut vm, token)) = (manual_heap(), Log::default(), new_vm(2));
    let source = new_source(&heap);
    vm.mutate_root(|vm, root| {
        let captured = root.objects.pop();
        listen((vm, root), &source, 0, captured, &log)
    });
    raise(&source, 1);
    drop(source);
    heap.collect();
    assert_eq!(pump(&vm), 1);
    collect(&mut vm);
    assert_eq!((vm.mutate(|_, root| root.listeners.len()), token.clones()), (0, 1));
}

#[test]
fn unsubscribing_disconnecting_and_dropping_the_arena_act_at_once() {
    let (heap, log, (vm, _)) = (manual_heap(), Log::default(), new_vm(3));
    let source = new_source(&heap);
    let ids = vm.mutate(|vm, root| [0, 1, 1, 2].map(|n| listen((vm, root), &source, n, (), &log)));
    raise(&source, 5);
    vm.mutate(|vm, root| {
        assert!(root.listeners.unsubscribe(vm, ids[0]) && !root.listeners.unsubscribe(vm, ids[0]));
        assert_eq!(root.listeners.disconnect(vm, root.objects[1]), 2);
    });
    assert_eq!((pump(&vm), log.take(), entries(&source)), (1, vec![(2, 5)], 1));
    drop(vm);
    assert_eq!(entries(&source), 0);
}

#[test]
fn a_pump_leaves_for_the_next_what_its_handlers_raise_or_a_panic_cuts_off() {
    let (heap, (vm, _)) = (manual_heap(), new_vm(1));
    let source = new_source(&heap);
    vm.mutate(|vm, root| {
        source.with(|mc, event| {
            let (target, again) = (root.objects[0], source.clone());
            root.listeners.listen_with(vm, mc, &*event, target, again, |_, again, _, value| {
                raise(again, value.checked_sub(1).expect("zero"));
            })
        })
    });
    raise(&source, 0);
    raise(&source, 9);
    assert!(catch_unwind(AssertUnwindSafe(|| pump(&vm))).is_err());
    assert_eq!((pump(&vm), pump(&vm)), (1, 1));
}

#[test]
fn a_finalizer_sees_as_alive_what_only_a_live_handler_holds() {
    type Watched<'vm> = (Globals<'vm>, Vec<GcWeak<'vm, (usize, Static<Token>)>>);
    let (heap, log) = (manual_heap(), Log::default());
    let source = new_source(&heap);
    let mut vm = new_vm(3).0.map_root::<Rootable![Watched<'_>]>(|vm, mut root| {
        listen((vm, &root), &source, 0, root.objects[1], &log);
        listen((vm, &root), &source, 2, root.objects[2], &log);
        let watched = root.objects.drain(1..).map(Gc::downgrade).collect();
        (root, watched)
    });
    let marked = arena::finish_marking(&mut vm, |root| root.0.listeners).unwrap();
    let dead = marked.finalize(|vm, root| Vec::from_iter(root.1.iter().map(|it| it.is_dead(vm))));
    assert_eq!(dead, [false, true]);
}

#[test]
fn other_threads_raise_on_a_shared_heap() {
    let (heap, total, (vm, _)) = (sync::Heap::shared(), Rc::new(Cell::new(0)), new_vm(1));
    let source = heap.mutate(|mc| mc.root(mc.alloc(sync::Event::<str>::new())));
    let sum = total.clone();
    vm.mutate(|vm, root| {
        source.with(|mc, event| {
            let count = move |_, _, text: &String| sum.set(sum.get() + text.len());
            root.listeners.listen(vm, mc, &*event, root.objects[0], count)
        })
    });
    std::thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| (0..500).for_each(|_| source.with(|mc, event| event.raise(mc, "ab"))));
        }
        (0..500).for_each(|_| _ = pump(&vm));
    });
    pump(&vm);
    assert_eq!(total.get(), 2_000);
}

#[test]
fn an_arena_holds_handles_and_releases_them_when_it_collects() {
    #[derive(Collect)]
    #[collect(no_drop)]
    struct Handles {
        root: Root<Token>,
        guard: Option<(Subscription, SubscriptionId, MemoryPressure)>,
        heaps: Option<(Heap, HeapRef, WeakRoot<str>)>,
        bridges: Option<(Callback<str>, NextRaise<u8>, RaiseStream<u8>)>,
    }

    let (heap, token, (mut vm, _)) = (manual_heap(), Token::default(), new_vm(0));
    let root = heap.mutate(|mc| mc.root(mc.alloc(token.clone())));
    vm.mutate(|vm, _| _ = Gc::new(vm, Handles { root, guard: None, heaps: None, bridges: None }));
    heap.collect();
    assert_eq!(token.clones(), 1);
    vm.finish_cycle();
    heap.collect();
    assert_eq!(token.clones(), 0);
}
