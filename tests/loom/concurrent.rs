//! Marking beside the scopes. Most of these have three threads: the marker and two that mutate.

use std::sync::Arc;

use ephemeron::model::Checker;
use ephemeron::model::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use ephemeron::sync::{AtomicGc, prelude::*};
use ephemeron::{Finalize, GcWeak, HeapBuilder, Pacing, Rebrand, Shared, Tracer};
use ephemeron_gc::test_hooks::mark_concurrently;

use crate::cells::Witness;
use crate::closing::close_against_a_raise;
use crate::tripwire::{Tripwire, mark_up_to};
use crate::{BOTH, Count, Life, Mortal, spawn};

fn settings() -> HeapBuilder {
    HeapBuilder::new().pacing(Pacing::Manual).verify(true).concurrent_marking(true)
}

/// The outcomes of a model that starts its own marker. It gets a heap that it can share.
fn outcomes<T: Clone + Ord + Send + 'static>(
    model: impl Fn(&Arc<Heap>) -> T + Send + Sync + 'static,
) -> Vec<T> {
    crate::outcomes(move |_| model(&Arc::new(settings().build_shared())))
}

fn mark(heap: &Heap) {
    assert!(!mark_concurrently(heap.as_ref(), usize::MAX));
}

fn finish(heap: &Heap) {
    if heap.stats().collecting.is_some() {
        assert_eq!(heap.collect_slice(2, usize::MAX), Collection::Done);
    }
}

/// Where the marker was when something happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum When {
    Before,
    During,
    After,
}

const ANY_TIME: [When; 3] = [When::Before, When::During, When::After];

/// Marks all that it can on another thread. The closure tells how far that is.
fn mark_elsewhere(heap: &Arc<Heap>) -> (impl FnOnce() + use<>, impl Fn() -> When + use<>) {
    // loom tries each order of these steps, and they order nothing else.
    let (theirs, progress) = (heap.clone(), Arc::new(AtomicUsize::new(0)));
    let counted = progress.clone();
    let marker = spawn(move || {
        counted.fetch_add(1, Relaxed);
        mark(&theirs);
        counted.fetch_add(1, Relaxed);
    });
    (|| marker.join().unwrap(), move || ANY_TIME[progress.fetch_add(0, Relaxed)])
}

type Pointer<'gc> = Option<Gc<'gc, Mortal>>;

/// A cell of any kind.
#[derive(Trace)]
enum Slot<'gc> {
    Copied(GcCell<'gc, Pointer<'gc>>),
    Borrowed(GcRefCell<'gc, Pointer<'gc>>),
    Atomic(AtomicGc<'gc, Mortal>),
}

impl<'gc> Slot<'gc> {
    fn swap(&self, mc: &Mutation<'gc>, new: Pointer<'gc>) -> Pointer<'gc> {
        match self {
            Self::Copied(cell) => cell.replace(mc, new),
            Self::Borrowed(cell) => cell.replace(mc, new),
            Self::Atomic(cell) => cell.swap(mc, new),
        }
    }
}

/// Two threads pass a pointer from the last of three cells to the first, against the marker's way.
fn pass_a_pointer(slot: for<'gc> fn(Pointer<'gc>) -> Slot<'gc>) {
    let seen = outcomes(move |heap| {
        let (life, trips) = (Life::default(), Count::default());
        let scene = heap.mutate(|mc| {
            let slots = [None, None, Some(mc.alloc(life.mortal()))].map(slot);
            mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(slots))))
        });
        mark_up_to(heap, &trips);
        let pass = |scene: &Root<Tripwire<'static, [Slot<'static>; 3]>>, to: usize| {
            scene.with(|mc, it| {
                it.1[to + 1].swap(mc, None).map(|p| it.1[to].swap(mc, Some(p))).is_some()
            })
        };
        let ((join, progress), theirs) = (mark_elsewhere(heap), scene.clone());
        let second = spawn(move || pass(&theirs, 0));
        pass(&scene, 1);
        let (when, went_all_the_way) = (progress(), second.join().unwrap());
        join();
        finish(heap);
        assert_eq!(life.drops(), 0, "a reachable object was freed");
        (when, went_all_the_way)
    });
    assert_eq!(seen, ANY_TIME.map(|when| BOTH.map(|it| (when, it))).concat());
}

/// Catches: `GcCell::replace` running its barrier before it takes the lock.
#[test]
fn a_pointer_passed_between_cells_survives() {
    pass_a_pointer(|pointer| Slot::Copied(GcCell::new(pointer)));
}

/// Catches: `GcRefCell` running its barrier before it takes the lock.
#[test]
fn a_pointer_passed_between_borrowed_cells_survives() {
    pass_a_pointer(|pointer| Slot::Borrowed(GcRefCell::new(pointer)));
}

/// Catches: the writer's fence left out; the marker's fence left out.
#[test]
fn a_pointer_passed_between_atomic_cells_survives() {
    pass_a_pointer(|pointer| Slot::Atomic(AtomicGc::new(pointer)));
}

/// Catches: a writer wiping the word that the marker has just armed for the cell's new owner.
#[test]
fn an_atomic_cell_that_has_moved_reports_to_its_new_owner() {
    let seen = outcomes(|heap| {
        let (life, trips) = (Life::default(), Count::default());
        let from = heap.mutate(|mc| mc.root(mc.alloc(GcCell::new(AtomicGc::<Mortal>::new(None)))));
        heap.collect();
        let to = from
            .with(|mc, from| mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(from.take(mc))))));
        mark_up_to(heap, &trips);
        let (join, progress) = mark_elsewhere(heap);
        let when = to.with(|mc, it| (it.1.store(mc, None), progress()).1);
        join();
        to.with(|mc, it| it.1.store(mc, Some(mc.alloc(life.mortal()))));
        finish(heap);
        assert_eq!(life.drops(), 0, "a reachable object was freed");
        when
    });
    assert_eq!(seen, ANY_TIME);
}

/// Catches: the marker not postponing a cell that a writer holds.
#[test]
fn a_cell_whose_guard_is_forgotten_is_traced_in_a_pause() {
    let seen = outcomes(|heap| {
        let (life, trips) = (Life::default(), Count::default());
        let scene = heap.mutate(|mc| {
            let cell = mc.alloc(GcRefCell::new(mc.alloc(life.mortal())));
            mc.root(mc.alloc(Tripwire::new(mc, &trips, cell)))
        });
        mark_up_to(heap, &trips);
        let (join, progress) = mark_elsewhere(heap);
        let when = scene.with(|mc, it| (std::mem::forget(it.1.borrow_mut(mc)), progress()).1);
        join();
        finish(heap);
        assert_eq!(life.drops(), 0, "a reachable object was freed");
        when
    });
    assert_eq!(seen, ANY_TIME);
}

/// Catches: a writer that would not wait failing because the marker is reading.
#[test]
fn the_marker_makes_no_attempt_to_borrow_fail() {
    let seen = outcomes(|heap| {
        let trips = Count::default();
        let scene = heap.mutate(|mc| {
            // The inner cell gives the other thread a turn while the marker is in the outer.
            let cell = GcRefCell::new((GcCell::new(mc.alloc(0)),));
            mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(cell))))
        });
        mark_up_to(heap, &trips);
        let (join, progress) = mark_elsewhere(heap);
        let when = scene.with(|mc, it| {
            let when = progress();
            drop(it.1.try_borrow().unwrap());
            it.1.try_borrow_mut(mc).unwrap().0 = GcCell::new(mc.alloc(1));
            when
        });
        join();
        finish(heap);
        assert_eq!(scene.with(|_, it| *it.1.borrow().0.get()), 1);
        when
    });
    assert_eq!(seen, ANY_TIME);
}

/// Catches: the marker running a hand-written `trace` beside the scopes.
#[test]
fn a_hand_written_trace_waits_for_a_pause() {
    struct Watched<'gc>(Witness, Gc<'gc, Mortal>);
    // SAFETY: It shows its one pointer.
    unsafe impl<'gc> Trace<'gc> for Watched<'gc> {
        fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
            self.0.0.get();
            self.1.trace(tracer);
        }
    }
    impl<'g> Rebrand<'g> for Watched<'_> {
        type At = Watched<'g>;
    }
    let seen = outcomes(|heap| {
        let (life, trips) = (Life::default(), Count::default());
        let scene = heap.mutate(|mc| {
            let watched =
                GcCell::new(mc.alloc(Watched(Witness::default(), mc.alloc(life.mortal()))));
            mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(watched))))
        });
        mark_up_to(heap, &trips);
        let (join, progress) = mark_elsewhere(heap);
        let when = scene.with(|_, it| (it.1.get().0.0.set(1), progress()).1);
        join();
        finish(heap);
        assert_eq!(life.drops(), 0, "a reachable object was freed");
        when
    });
    assert_eq!(seen, ANY_TIME);
}

#[derive(Trace)]
struct Cache<'gc> {
    /// Several, so that the pause that ends marking cannot clear them all.
    weak: [GcWeak<'gc, Mortal>; 4],
    kept: GcCell<'gc, Pointer<'gc>>,
}

/// One thread upgrades a weak pointer and one a weak handle, around the pause that ends marking.
///
/// Catches: `GcWeak::upgrade` not asking for its target's fate.
#[test]
fn an_upgrade_at_the_end_of_marking_gives_nothing_or_an_object_that_lives() {
    let seen = outcomes(|heap| {
        let (life, trips) = (Life::default(), Count::default());
        let (scene, handle) = heap.mutate(|mc| {
            let target = mc.alloc(life.mortal());
            let cache = Cache { weak: [(); 4].map(|()| mc.downgrade(target)), kept: None.into() };
            (mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(cache)))), mc.weak_root(target))
        });
        mark_up_to(heap, &trips);
        let theirs = heap.clone();
        let marker = spawn(move || (mark(&theirs), theirs.collect_slice(2, 1)).0);
        let upgrader = spawn(move || handle.upgrade());
        let was_kept = scene.with(|mc, it| {
            let targets = it.1.weak.map(|weak| weak.upgrade(mc));
            assert!(targets.iter().all(|it| it.is_some() == targets[0].is_some()), "they disagree");
            it.1.kept.set(mc, targets[0]);
            targets[0].is_some()
        });
        let (root, ()) = (upgrader.join().unwrap(), marker.join().unwrap());
        finish(heap);
        assert_eq!(life.drops(), u32::from(!was_kept && root.is_none()));
        (was_kept, root.is_some())
    });
    // Whoever is in time saves the object for the other, too.
    assert_eq!(seen, [(false, false), (true, true)]);
}

#[derive(Trace)]
struct Tables<'gc> {
    /// Two, so that marking can stop with one scanned.
    tables: [ConditionalWeakTable<'gc, Mortal, Tripwire<'gc, Mortal>>; 2],
    key: GcWeak<'gc, Mortal>,
    /// At some distance, so that a short pause leaves the key to the marker.
    published: AtomicGc<'gc, Gc<'gc, Gc<'gc, Gc<'gc, Mortal>>>>,
}

/// A value is waiting for its key. One thread then publishes the key, and one adds an entry that
/// hangs on the value.
///
/// Catches: the marker not releasing what waited for a key that it opens beside the scopes.
#[test]
fn an_ephemeron_whose_key_is_published_late_keeps_its_value() {
    let seen = outcomes(|heap| {
        let (life, trips, added) = (Life::default(), Count::default(), Life::default());
        let scene = heap.mutate(|mc| {
            let key = mc.alloc(life.mortal());
            let tables = [(); 2].map(|()| ConditionalWeakTable::new());
            for table in &tables {
                table.add(mc, key, Tripwire::new(mc, &trips, mc.alloc(life.mortal()))).unwrap();
            }
            mc.root(mc.alloc(Tables {
                tables,
                key: mc.downgrade(key),
                published: AtomicGc::default(),
            }))
        });
        mark_up_to(heap, &trips);
        let (theirs, shared, mortal) = (heap.clone(), scene.clone(), added.mortal());
        let marker = spawn(move || (theirs.collect_slice(2, 1), mark(&theirs)).1);
        let adder = spawn(move || {
            shared.with(|mc, it| {
                let Some(value) = it.key.upgrade(mc).and_then(|key| it.tables[0].get(mc, key))
                else {
                    return false;
                };
                it.tables[1].try_add(mc, value.1, Tripwire(value.0, mc.alloc(mortal)))
            })
        });
        let is_published = scene.with(|mc, it| {
            it.published.store(mc, it.key.upgrade(mc).map(|key| mc.alloc(mc.alloc(mc.alloc(key)))));
            it.published.load().is_some()
        });
        let (was_added, ()) = (adder.join().unwrap(), marker.join().unwrap());
        finish(heap);
        assert_eq!(life.drops(), if is_published { 0 } else { 3 });
        assert_eq!(added.drops(), u32::from(!(is_published && was_added)));
        is_published
    });
    assert_eq!(seen, BOTH);
}

#[derive(Trace)]
struct Finalized<'gc>(Count, Gc<'gc, Mortal>);

impl<'gc> Finalize<'gc, Shared> for Finalized<'gc> {
    fn finalize(this: Gc<'gc, Self>, _: &Mutation<'gc>) {
        assert_eq!(this.1.0.get(), 0, "a finalizer found a part of its object freed");
        this.0.bump();
    }
}

/// Catches: a root made during marking not being shaded.
#[test]
fn an_object_is_finalized_unless_it_is_rooted_before_marking_ends() {
    let seen = outcomes(|heap| {
        let (life, trips, runs) = (Life::default(), Count::default(), Count::default());
        let (_scene, weak) = heap.mutate(|mc| {
            let object = mc.alloc_finalized(Finalized(runs.clone(), mc.alloc(life.mortal())));
            (mc.root(mc.alloc(Tripwire::new(mc, &trips, mc.alloc(0)))), mc.weak_root(object))
        });
        mark_up_to(heap, &trips);
        let theirs = heap.clone();
        let marker = spawn(move || {
            // The object is revived by the first, and its part by the second.
            for _ in 0..2 {
                mark(&theirs);
                theirs.collect_slice(2, 1);
            }
            finish(&theirs);
        });
        let root = weak.upgrade();
        marker.join().unwrap();
        assert_eq!((runs.get(), life.drops()), (u32::from(root.is_none()), 0));
        root.is_some()
    });
    assert_eq!(seen, BOTH);
}

/// Catches: `Storage::item` handing out the entry of a closed owner.
#[test]
fn a_raise_beside_the_marker_skips_an_owner_once_close_has_returned() {
    let report = Checker::new().concurrent_marking().check(close_against_a_raise);
    assert_eq!(report.outcomes(), [(0, 0), (0, 1), (1, 0)]);
    assert!(report.collected_between_steps() > 0);
}

/// Catches: `tear_down` leaving the marker its work.
#[test]
fn a_heap_can_be_dropped_under_its_marker() {
    let seen = crate::outcomes(|_| {
        let (heap, life, trips) = (settings().build_shared(), Life::default(), Count::default());
        let watched = life.clone();
        let _scene = heap.mutate(|mc| {
            let cell = mc.alloc(GcCell::new(mc.alloc(life.mortal())));
            mc.root(mc.alloc(Tripwire::new(mc, &trips, cell)))
        });
        mark_up_to(&heap, &trips);
        let theirs = heap.downgrade();
        let marker = spawn(move || {
            let before = theirs.stats().collector_steps;
            mark_concurrently(&theirs, usize::MAX);
            theirs.stats().collector_steps > before
        });
        drop(heap);
        assert_eq!(watched.drops(), 1);
        marker.join().unwrap()
    });
    assert_eq!(seen, BOTH);
}

/// The shipped thread, summoned while a collection is marking.
///
/// Catches: `Gate::remove_helper` not waking the thread.
#[test]
fn the_background_marker_ends_wherever_it_is_dismissed() {
    let seen = crate::outcomes(|_| {
        let heap = settings().pacing(Pacing::Automatic).build_shared();
        let (life, trips) = (Life::default(), Count::default());
        let _scene = heap.mutate(|mc| {
            let cell = mc.alloc(GcCell::new(mc.alloc(life.mortal())));
            mc.root(mc.alloc(Tripwire::new(mc, &trips, cell)))
        });
        mark_up_to(&heap, &trips);
        let collector = heap.collect_in_background().unwrap();
        heap.mutate(|mc| _ = mc.alloc_str(&"x".repeat(400 << 10)));
        drop(collector);
        let was_finished = heap.stats().collecting.is_none();
        finish(&heap);
        assert_eq!(life.drops(), 0);
        was_finished
    });
    assert_eq!(seen, BOTH);
}
