//! Threads that mutate while another marks, with the verifier on.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use ephemeron::sync::{AtomicGc, DependentHandle, prelude::*};
use ephemeron::{Finalize, GcWeak, HeapBuilder, Pacing, Rebrand, Shared, Tracer, close};
use ephemeron_gc::test_hooks::mark_concurrently;
use fastrand::Rng;

use crate::{Count, Mortal, collect, litter, until};

const THREADS: u64 = 2;
const SLOTS: usize = 200;

pub fn heap() -> Heap {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).concurrent_marking(true).build_shared()
}

/// Runs collections of each generation with as short pauses as it can, and has threads run `step`
/// between any two pauses, while this one marks.
pub fn beside_the_marker(heap: &Heap, step: impl Sync + Fn(&Mutation<'_>, &mut Rng)) {
    let (mut seeds, mut long_markings) = (Rng::with_seed(1), 0);
    for generation in [2, 0, 1, 1, 0].repeat(3) {
        let mut budget = 8;
        while heap.collect_slice(generation, budget) != Collection::Done {
            let (is_marking, (start, started)) = (AtomicBool::new(true), mpsc::channel());
            let mutate = |mut rng: Rng, start: mpsc::Sender<()>| {
                heap.mutate(|mc| {
                    (0..8).for_each(|_| step(mc, &mut rng));
                    _ = start.send(());
                    (0..64)
                        .take_while(|_| is_marking.load(Relaxed))
                        .for_each(|_| step(mc, &mut rng));
                });
            };
            thread::scope(|threads| {
                for start in vec![start; THREADS as usize] {
                    let rng = seeds.fork();
                    threads.spawn(move || mutate(rng, start));
                }
                _ = started.recv();
                let pieces =
                    (0..seeds.u32(1..64)).take_while(|_| mark_concurrently(heap.as_ref(), 16));
                long_markings += usize::from(pieces.count() > 0);
                is_marking.store(false, Relaxed);
            });
            budget *= 2;
        }
    }
    assert!(long_markings >= 3, "the marker had little to do beside the scopes");
}

/// Counts the items that are made and dropped.
#[derive(Clone, Default)]
pub struct Census {
    made: Count,
    dropped: Count,
}

/// An object that can tell whether it, or its part, has been freed or replaced.
#[derive(Trace)]
pub struct Item<'gc> {
    number: u64,
    copy: Gc<'gc, u64>,
    _mortal: Mortal,
}

impl Census {
    pub fn item<'gc>(&self, mc: &Mutation<'gc>) -> Gc<'gc, Item<'gc>> {
        let number = self.made.0.fetch_add(1, SeqCst) as u64;
        mc.alloc(Item { number, copy: mc.alloc(number), _mortal: self.dropped.mortal() })
    }

    #[track_caller]
    pub fn assert_left(&self, heap: &Heap, items: usize) {
        collect(heap);
        assert_eq!(self.made.get() - self.dropped.get(), items);
    }
}

impl Item<'_> {
    #[track_caller]
    pub fn check(&self) -> u64 {
        assert_eq!(self.number, *self.copy, "an item was freed while it was reachable");
        self.number
    }
}

type Pointer<'gc> = Option<Gc<'gc, Item<'gc>>>;

/// Each way to hold a pointer.
#[derive(Trace)]
enum Slot<'gc> {
    Copied(GcCell<'gc, Pointer<'gc>>),
    Borrowed(GcRefCell<'gc, Vec<Pointer<'gc>>>),
    Atomic(AtomicGc<'gc, Item<'gc>>),
    Nested(GcRefCell<'gc, Box<Slot<'gc>>>),
    Apart(GcCell<'gc, Gc<'gc, Slot<'gc>>>),
}

impl<'gc> Slot<'gc> {
    fn new(mc: &Mutation<'gc>, rng: &mut Rng, item: Pointer<'gc>) -> Self {
        match rng.u8(..5) {
            0 => Self::Copied(GcCell::new(item)),
            1 => Self::Borrowed(GcRefCell::new(vec![item])),
            2 => Self::Atomic(AtomicGc::new(item)),
            3 => Self::Nested(GcRefCell::new(Box::new(Self::new(mc, rng, item)))),
            _ => Self::Apart(GcCell::new(mc.alloc(Self::new(mc, rng, item)))),
        }
    }

    fn swap(&self, mc: &Mutation<'gc>, rng: &mut Rng, new: Pointer<'gc>) -> Pointer<'gc> {
        match self {
            Self::Copied(cell) => cell.replace(mc, new),
            Self::Borrowed(cell) => cell.replace(mc, vec![new])[0],
            Self::Atomic(cell) => cell.swap(mc, new),
            Self::Nested(cell) if rng.bool() => cell.borrow().swap(mc, rng, new),
            Self::Nested(cell) => {
                let inner = Box::new(Self::new(mc, rng, new));
                cell.replace(mc, inner).swap(mc, rng, None)
            }
            Self::Apart(cell) => cell.get().swap(mc, rng, new),
        }
    }
}

type Slots = Root<[Slot<'static>]>;

fn slots(heap: &Heap, census: &Census, count: usize) -> Slots {
    let mut rng = Rng::with_seed(7);
    heap.mutate(|mc| {
        let slots =
            Vec::from_iter((0..count).map(|_| Slot::new(mc, &mut rng, Some(census.item(mc)))));
        mc.root(mc.alloc_slice(slots))
    })
}

/// Puts a new item in, passes the one that it displaces on, and so on. The last one is garbage.
fn rewire(mc: &Mutation<'_>, rng: &mut Rng, slots: &Slots, census: &Census) {
    let (slots, mut item) = (slots.get(mc), census.item(mc));
    for _ in 0..6 {
        item = slots[rng.usize(..slots.len())].swap(mc, rng, Some(item)).unwrap();
        item.check();
    }
}

#[test]
fn pointers_that_move_between_cells_of_every_kind_survive_and_the_rest_are_freed() {
    let (heap, census) = (heap(), Census::default());
    // Long enough to be traced in pieces.
    let slots = slots(&heap, &census, 3 * SLOTS);
    beside_the_marker(&heap, |mc, rng| rewire(mc, rng, &slots, &census));
    census.assert_left(&heap, 3 * SLOTS);
}

#[test]
fn the_background_thread_marks_old_generations_while_threads_rewire_them() {
    let heap = HeapBuilder::new().verify(true).concurrent_marking(true).build_shared();
    let (census, collector) = (Census::default(), heap.collect_in_background().unwrap());
    let (slots, steps_in_scopes) = (slots(&heap, &census, 5 * SLOTS), Count::default());
    let mutate = |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut scope = || {
            heap.mutate(|mc| {
                let before = heap.stats();
                (0..8).for_each(|_| rewire(mc, &mut rng, &slots, &census));
                mc.alloc_str(&"x".repeat(128 << 10));
                // On a busy machine, this is when the marker gets to run.
                thread::sleep(Duration::from_micros(200));
                if heap.stats().collector_steps > before.collector_steps {
                    steps_in_scopes.bump();
                }
                before.collections[1] >= 3 && steps_in_scopes.get() > 0
            })
        };
        // `until` yields, and on a busy machine that would leave no scope open to mark beside.
        until(|| (0..100).any(|_| scope()));
    };
    thread::scope(|threads| (0..THREADS).for_each(|it| _ = threads.spawn(move || mutate(it))));
    drop(collector);
    census.assert_left(&heap, 5 * SLOTS);
}

#[test]
fn an_ephemerons_value_lives_exactly_as_long_as_its_key() {
    type Table<'gc> = ConditionalWeakTable<'gc, Item<'gc>, Gc<'gc, Item<'gc>>>;
    let (heap, census) = (heap(), Census::default());
    let table: Root<Table<'static>> = heap.mutate(|mc| mc.root(mc.alloc(Table::new())));
    // Each key leads through the table to a second key, and that to a value.
    fn chain<'gc>(mc: &Mutation<'gc>, table: &Table<'gc>, census: &Census) -> Pointer<'gc> {
        let [key, middle, end] = [(); 3].map(|()| census.item(mc));
        assert!(table.try_add(mc, middle, end) && table.try_add(mc, key, middle));
        Some(key)
    }
    let keys = table.with(|mc, table| {
        let keys = Vec::from_iter((0..SLOTS).map(|_| AtomicGc::new(chain(mc, &table, &census))));
        mc.root(mc.alloc_slice(keys))
    });
    beside_the_marker(&heap, |mc, rng| {
        let (table, keys) = (table.get(mc), keys.get(mc));
        let mut key = chain(mc, &table, &census);
        for _ in 0..4 {
            key = keys[rng.usize(..SLOTS)].swap(mc, key);
            let middle = table.get(mc, key.unwrap()).unwrap();
            assert!(middle.check() < table.get(mc, middle).unwrap().check());
        }
    });
    census.assert_left(&heap, 3 * SLOTS);
    assert_eq!(table.with(|mc, table| table.len(mc)), 2 * SLOTS);
}

#[test]
fn a_weak_reference_gives_a_whole_object_or_nothing_and_all_to_one_object_agree() {
    type Handles = (WeakRoot<Item<'static>>, DependentHandle<Item<'static>, Gc<'static, u64>>);
    #[derive(Trace, Default)]
    struct Entry<'gc> {
        weak: GcRefCell<'gc, Option<(GcWeak<'gc, Item<'gc>>, ephemeron::Leaf<Handles>)>>,
        strong: AtomicGc<'gc, Item<'gc>>,
    }
    let (heap, census, answers) = (heap(), Census::default(), [(); 2].map(|()| Count::default()));
    let entries = heap.mutate(|mc| mc.root(mc.alloc_slice((0..SLOTS).map(|_| Entry::default()))));
    beside_the_marker(&heap, |mc, rng| {
        let entries = entries.get(mc);
        let mut entry = entries[rng.usize(..SLOTS)].weak.borrow_mut(mc);
        let item = entry.as_ref().and_then(|(weak, ephemeron::Leaf((handle, dependent)))| {
            let numbers = [weak.upgrade(mc), handle.get(mc)].map(|it| it.map(|it| it.check()));
            assert_eq!(numbers, [dependent.value(mc).map(|number| *number); 2]);
            answers[usize::from(numbers[0].is_some())].bump();
            weak.upgrade(mc)
        });
        // A few are saved, for a while.
        entries[rng.usize(..SLOTS / 8)].strong.store(mc, item);
        if item.is_none() {
            let item = census.item(mc);
            let handles =
                (mc.weak_root(item), DependentHandle::new(mc, item, mc.alloc(item.number)));
            *entry = Some((mc.downgrade(item), ephemeron::Leaf(handles)));
        }
    });
    assert!(answers.iter().all(|answer| answer.get() > 0));
    entries.with(|mc, entries| entries.iter().for_each(|entry| entry.strong.store(mc, None)));
    census.assert_left(&heap, 0);
}

#[test]
fn each_finalizer_runs_once_on_a_whole_object_and_only_after_its_removal() {
    #[derive(Trace)]
    struct File<'gc> {
        item: Gc<'gc, Item<'gc>>,
        is_removed: AtomicBool,
        runs: Count,
        /// Where its finalizer resurrects it.
        limbo: Gc<'gc, AtomicGc<'gc, File<'gc>>>,
    }
    impl<'gc> Finalize<'gc, Shared> for File<'gc> {
        fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
            assert!(this.is_removed.swap(false, SeqCst), "it was in use, or finalized twice");
            this.item.check();
            this.runs.bump();
            this.limbo.store(mc, Some(this));
        }
    }
    let (heap, census, runs) = (heap(), Census::default(), Count::default());
    let (files, limbo) = heap.mutate(|mc| {
        let files = mc.alloc_slice((0..SLOTS).map(|_| AtomicGc::<File>::default()));
        (mc.root(files), mc.root(mc.alloc(AtomicGc::<File>::default())))
    });
    let remove = |file: Option<Gc<'_, File<'_>>>| {
        file.iter().for_each(|it| it.is_removed.store(true, SeqCst))
    };
    beside_the_marker(&heap, |mc, rng| {
        let (files, limbo, runs) = (files.get(mc), limbo.get(mc), runs.clone());
        limbo.load().inspect(|file| _ = file.item.check());
        let new = File { item: census.item(mc), is_removed: false.into(), runs, limbo };
        let mut file = Some(mc.alloc_finalized(new));
        (0..4).for_each(|_| file = files[rng.usize(..SLOTS)].swap(mc, file));
        remove(file);
    });
    assert!(runs.get() > 0);
    files.with(|mc, files| files.iter().for_each(|file| remove(file.swap(mc, None))));
    collect(&heap);
    assert_eq!(runs.get(), census.made.get());
    census.assert_left(&heap, 1);
}

#[test]
fn a_hand_written_trace_runs_only_in_a_pause_wherever_it_is() {
    static STEPS_RUNNING: AtomicUsize = AtomicUsize::new(0);
    struct Manual<'gc>(Gc<'gc, Item<'gc>>);
    // SAFETY: It shows its one pointer.
    unsafe impl<'gc> Trace<'gc> for Manual<'gc> {
        fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
            assert_eq!(STEPS_RUNNING.load(SeqCst), 0, "it ran beside a scope");
            self.0.trace(tracer);
        }
    }
    impl<'g> Rebrand<'g> for Manual<'_> {
        type At = Manual<'g>;
    }
    #[derive(Trace)]
    struct Places<'gc> {
        field: Manual<'gc>,
        object: Gc<'gc, Manual<'gc>>,
        slice: Gc<'gc, [Manual<'gc>]>,
        cell: GcRefCell<'gc, Vec<Option<Box<Manual<'gc>>>>>,
    }
    fn places<'gc>(
        mc: &Mutation<'gc>,
        item: Gc<'gc, Item<'gc>>,
        census: &Census,
    ) -> Gc<'gc, Places<'gc>> {
        let new = || Manual(census.item(mc));
        let (object, slice) = (mc.alloc(new()), mc.alloc_slice([new()]));
        mc.alloc(Places {
            field: new(),
            object,
            slice,
            cell: vec![Some(Box::new(Manual(item)))].into(),
        })
    }
    let (heap, census) = (heap(), Census::default());
    let all = heap.mutate(|mc| {
        let all =
            Vec::from_iter((0..SLOTS).map(|_| GcCell::new(places(mc, census.item(mc), &census))));
        mc.root(mc.alloc_slice(all))
    });
    beside_the_marker(&heap, |mc, rng| {
        STEPS_RUNNING.fetch_add(1, SeqCst);
        let slot = &Gc::get_ref(all.get(mc))[rng.usize(..SLOTS)];
        let it = slot.get();
        [&it.field, &it.object, &it.slice[0]].iter().for_each(|it| _ = it.0.check());
        let old = it.cell.replace(mc, vec![Some(Box::new(Manual(census.item(mc))))]);
        if rng.u8(..8) == 0 {
            slot.set(mc, places(mc, old[0].as_ref().unwrap().0, &census));
        }
        STEPS_RUNNING.fetch_sub(1, SeqCst);
    });
    census.assert_left(&heap, 4 * SLOTS);
}

#[test]
fn what_is_behind_a_forgotten_guard_survives_and_holds_up_no_marking() {
    type Sealed<'gc> = GcRefCell<'gc, Pointer<'gc>>;
    let (heap, census, forgotten) = (heap(), Census::default(), Count::default());
    let slots = slots(&heap, &census, SLOTS);
    let cells = heap.mutate(|mc| {
        mc.root(mc.alloc_slice(Vec::from_iter((0..SLOTS).map(|_| mc.alloc(Sealed::new(None))))))
    });
    beside_the_marker(&heap, |mc, rng| {
        rewire(mc, rng, &slots, &census);
        let (cell, slots) = (cells.get(mc)[rng.usize(..SLOTS)], slots.get(mc));
        if rng.u8(..32) == 0
            && let Ok(mut guard) = cell.try_borrow_mut(mc)
        {
            *guard = slots[rng.usize(..SLOTS)].swap(mc, rng, Some(census.item(mc)));
            std::mem::forget(guard);
            forgotten.bump();
        }
    });
    assert!(forgotten.get() > 0);
    census.assert_left(&heap, SLOTS + forgotten.get());
}

#[test]
fn a_listener_hears_every_raise_until_it_is_closed_and_is_then_freed() {
    #[derive(Trace)]
    struct Listener<'gc>(Gc<'gc, Item<'gc>>, AtomicUsize);
    let (heap, census) = (heap(), Census::default());
    let (events, listeners) = heap.mutate(|mc| {
        let events = mc.alloc_slice((0..SLOTS).map(|_| Event::<()>::new()));
        let listeners = mc.alloc_slice((0..SLOTS).map(|_| GcRefCell::new(None::<Gc<Listener>>)));
        (mc.root(events), mc.root(listeners))
    });
    beside_the_marker(&heap, |mc, rng| {
        let (events, listeners, index) = (events.get(mc), listeners.get(mc), rng.usize(..SLOTS));
        let mut slot = listeners[index].borrow_mut(mc);
        let new = mc.alloc(Listener(census.item(mc), 0.into()));
        events[index].listen(mc, new, |it, _, ()| _ = (it.0.check(), it.1.fetch_add(1, SeqCst)));
        let old = slot.replace(new);
        old.inspect(|&old| close(mc, old));
        events[index].raise(mc, &());
        assert!(old.into_iter().chain([new]).all(|it| it.1.load(SeqCst) == 1));
    });
    let left = listeners.with(|_, all| all.iter().filter(|it| it.borrow().is_some()).count());
    census.assert_left(&heap, left);
}

#[test]
fn the_marker_makes_no_attempt_to_lock_or_borrow_fail() {
    #[derive(Trace, Default)]
    struct Private<'gc>(Mutex<Vec<String>>, GcRefCell<'gc, Vec<Gc<'gc, u32>>>);
    let (heap, turn) = (heap(), Mutex::new(()));
    let all = heap.mutate(|mc| {
        let new =
            |_| mc.alloc(Private(vec![String::from("x"); 64].into(), vec![mc.alloc(0); 64].into()));
        mc.root(mc.alloc_slice(Vec::from_iter((0..SLOTS / 4).map(new))))
    });
    beside_the_marker(&heap, |mc, _| {
        let _alone = turn.lock().unwrap();
        for it in all.get(mc).iter() {
            assert!(it.0.try_lock().is_ok() && it.1.try_borrow_mut(mc).is_ok());
        }
    });
}

#[test]
fn memory_stays_bounded_when_the_marker_falls_behind() {
    struct Trap(Mutex<mpsc::Receiver<()>>, Count);
    impl Drop for Trap {
        fn drop(&mut self) {
            self.1.bump();
            _ = self.0.lock().unwrap().recv();
        }
    }
    let heap = HeapBuilder::new().concurrent_marking(true).build_shared();
    let _collector = heap.collect_in_background().unwrap();
    let ((_release, released), stuck) = (mpsc::channel(), Count::default());
    heap.mutate(|mc| {
        mc.alloc(ephemeron::Leaf(Trap(released.into(), stuck.clone())));
        (0..16).for_each(|_| litter(mc));
    });
    until(|| stuck.get() == 1);

    // 4 MB stay live, and each piece lives long enough to need an old collection.
    type Piece<'gc> = AtomicGc<'gc, [u64; 127]>;
    let ring = heap.mutate(|mc| mc.root(mc.alloc_slice((0..4096).map(|_| Piece::default()))));
    let mut peak = 0;
    for start in (0..300_000).step_by(64) {
        ring.with(|mc, ring| {
            (start..start + 64).for_each(|at| ring[at % 4096].store(mc, Some(mc.alloc([0; 127]))));
        });
        peak = peak.max(heap.stats().total_memory);
    }
    assert!(peak < 96 << 20, "{} MB for 4 MB live and 300 allocated", peak >> 20);
    assert!(heap.stats().collections[1] > 0);
}
