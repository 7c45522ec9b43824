//! Random writes to containers of every shape, between the slices of collections of every kind.
//!
//! Each element points to an object that nothing else does. The verifier finds one that was missed,
//! and the numbers in them are held against a model. The heap is shared, so that the same programs
//! can run beside the marker.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use ephemeron::sync::prelude::*;
use ephemeron::sync::{AtomicGc, GcMap, GcVec, ObservableList};
use ephemeron::{Finalize, HeapBuilder, Pacing, Shared};
use ephemeron_gc::test_hooks::mark_concurrently;
use fastrand::Rng;

const LEN: usize = 400;

type Number<'gc> = Gc<'gc, u32>;

#[derive(Trace)]
enum Slot<'gc> {
    Plain(Number<'gc>),
    Cell(GcCell<'gc, Number<'gc>>),
    Atomic(AtomicGc<'gc, u32>),
    Boxed(Box<GcCell<'gc, Number<'gc>>>),
    /// Its number is in the middle.
    Long(GcVec<'gc, Number<'gc>>),
}

impl<'gc> Slot<'gc> {
    /// `kinds` says how many of the variants may be chosen.
    fn new(mc: &Mutation<'gc>, kinds: u32, n: u32) -> Self {
        match n % kinds {
            _ if kinds > 2 && n.is_multiple_of(199) => {
                Self::Long((0..301).map(|_| mc.alloc(n)).collect())
            }
            0 => Self::Plain(mc.alloc(n)),
            1 => Self::Cell(GcCell::new(mc.alloc(n))),
            2 => Self::Atomic(AtomicGc::new(Some(mc.alloc(n)))),
            _ => Self::Boxed(Box::new(GcCell::new(mc.alloc(n)))),
        }
    }

    fn get(&self) -> u32 {
        *match self {
            Self::Plain(number) => *number,
            Self::Cell(cell) => cell.get(),
            Self::Atomic(cell) => cell.load().unwrap(),
            Self::Boxed(cell) => cell.get(),
            Self::Long(list) => list.get(150).unwrap(),
        }
    }

    /// Writes without telling the container, and says whether it could.
    fn set(&self, mc: &Mutation<'gc>, n: u32) -> bool {
        match self {
            Self::Plain(_) => return false,
            Self::Cell(cell) => cell.set(mc, mc.alloc(n)),
            Self::Atomic(cell) => cell.store(mc, Some(mc.alloc(n))),
            Self::Boxed(cell) => cell.set(mc, mc.alloc(n)),
            Self::Long(list) => _ = list.replace(mc, 150, mc.alloc(n)),
        }
        true
    }
}

type List<'gc> = GcVec<'gc, Slot<'gc>>;
type Holder<'gc> = GcRefCell<'gc, List<'gc>>;

#[derive(Trace)]
struct World<'gc> {
    direct: [List<'gc>; 3],
    /// Lists that move from owner to owner.
    held: [GcCell<'gc, Gc<'gc, Holder<'gc>>>; 2],
    short_slice: Gc<'gc, [List<'gc>]>,
    long_slice: Gc<'gc, [List<'gc>]>,
    map: GcMap<'gc, Number<'gc>, Slot<'gc>>,
    observable: ObservableList<'gc, Number<'gc>>,
    /// Makes a rescan too costly to repeat for every write.
    ballast: Vec<Number<'gc>>,
}

struct Model {
    random: Rng,
    kinds: u32,
    lists: [Vec<u32>; 7],
    map: HashMap<u32, u32>,
    observable: Vec<u32>,
}

impl<'gc> World<'gc> {
    fn new(mc: &Mutation<'gc>, ballast: u32) -> Self {
        Self {
            direct: Default::default(),
            held: [(); 2].map(|()| GcCell::new(mc.alloc(Holder::default()))),
            short_slice: mc.alloc_slice((0..3).map(|_| List::new())),
            long_slice: mc.alloc_slice((0..300).map(|_| List::new())),
            map: GcMap::new(),
            observable: ObservableList::new(),
            ballast: (0..ballast).map(|n| mc.alloc(n)).collect(),
        }
    }

    fn with_list<R>(&self, which: usize, body: impl FnOnce(&List<'gc>) -> R) -> R {
        match which {
            0..3 => body(&self.direct[which]),
            3..5 => body(&self.held[which - 3].get().borrow()),
            5 => body(&self.short_slice[1]),
            _ => body(&self.long_slice[280]),
        }
    }

    fn change(&self, mc: &Mutation<'gc>, model: &mut Model) {
        let Model { random, kinds, lists, .. } = model;
        match random.usize(..40) {
            which @ 0..28 => {
                // The first list never holds a cell.
                let (which, kinds) = (which % 7, if which % 7 == 0 { 1 } else { *kinds });
                self.with_list(which, |list| edit_list(mc, random, kinds, list, &mut lists[which]));
            }
            28 => {
                let [a, b] = self.held.each_ref().map(GcCell::get);
                std::mem::swap(&mut *a.borrow_mut(mc), &mut *b.borrow_mut(mc));
                lists.swap(3, 4);
            }
            29 => {
                let list = self.held[0].get().replace(mc, List::new());
                self.held[0].set(mc, mc.alloc(Holder::new(list)));
            }
            30..36 => self.edit_map(mc, model),
            _ => self.edit_observable(mc, model),
        }
    }

    fn edit_map(&self, mc: &Mutation<'gc>, Model { random, kinds, map, .. }: &mut Model) {
        for _ in 0..if map.len() < LEN / 2 { LEN } else { 3 } {
            let (key, n) = (random.u32(..2 * LEN as u32), random.u32(..));
            if n % 7 < 2 {
                assert_eq!(self.map.remove(mc, &key).map(|slot| slot.get()), map.remove(&key));
                continue;
            }
            if !self.map.get_ref(&key).is_some_and(|slot| slot.set(mc, n)) {
                self.map.insert(mc, mc.alloc(key), Slot::new(mc, *kinds, n));
            }
            map.insert(key, n);
        }
    }

    fn edit_observable(&self, mc: &Mutation<'gc>, Model { random, observable, .. }: &mut Model) {
        let (list, n) = (&self.observable, random.u32(..));
        let (a, b) = (random.usize(..observable.len().max(1)), random.usize(..LEN / 2));
        match if observable.len() < LEN { 0 } else { random.u8(1..7) } {
            0 => {
                list.extend(mc, (0..2 * LEN as u32).map(|n| mc.alloc(n)));
                observable.extend(0..2 * LEN as u32);
            }
            1 => (list.insert(mc, a, mc.alloc(n)), observable.insert(a, n)).0,
            2 => (_ = list.replace(mc, a, mc.alloc(n)), observable[a] = n).0,
            3 => assert_eq!(*list.remove(mc, a), observable.remove(a)),
            4 => (list.swap(mc, a, b), observable.swap(a, b)).0,
            5 => (list.reverse(mc), observable.reverse()).0,
            _ => {
                list.move_item(mc, a, b);
                let item = observable.remove(a);
                observable.insert(b, item);
            }
        }
    }

    fn check(&self, model: &Model) {
        for (which, expected) in model.lists.iter().enumerate() {
            let numbers =
                |list: &List<'gc>| Vec::from_iter(list.borrow().iter().map(|it| it.get()));
            assert!(self.with_list(which, numbers) == *expected, "list {which}");
        }
        let entries = self.map.borrow();
        assert!(model.map == entries.iter().map(|(key, slot)| (**key, slot.get())).collect());
        assert!(self.observable.borrow().iter().map(|n| &**n).eq(&model.observable));
    }
}

fn edit_list<'gc>(
    mc: &Mutation<'gc>,
    random: &mut Rng,
    kinds: u32,
    list: &List<'gc>,
    model: &mut Vec<u32>,
) {
    let (len, n) = (model.len(), random.u32(..u32::MAX / 2));
    let (a, b) = (random.usize(..len.max(1)), random.usize(..len.max(1)));
    let slot = |n| Slot::new(mc, kinds, n);
    match if len < 40 { 0 } else { random.u8(..100) } {
        0 => (list.extend(mc, (n..n + LEN as u32).map(slot)), model.extend(n..n + LEN as u32)).0,
        1 => (list.truncate(mc, a), model.truncate(a)).0,
        2 => (list.sort_by_key(mc, |slot| slot.get()), model.sort()).0,
        3 => (list.retain(mc, |slot| slot.get() % 9 != 0), model.retain(|n| n % 9 != 0)).0,
        4..8 => list.shrink_to_fit(mc),
        8..16 => {
            let (range, added): (_, Range<u32>) = (a..len.min(a + b % 90), n..n + n % 90);
            list.splice(mc, range.clone(), added.clone().map(slot));
            model.splice(range, added);
        }
        16..26 => (list.insert(mc, a, slot(n)), model.insert(a, n)).0,
        26..36 => assert_eq!(list.remove(mc, a).get(), model.remove(a)),
        36..42 => assert_eq!(list.swap_remove(mc, a).get(), model.swap_remove(a)),
        42..48 => (list.swap(mc, a, b), model.swap(a, b)).0,
        48..54 => (list.push(mc, slot(n)), model.push(n)).0,
        54..58 => assert_eq!(list.pop(mc).map(|slot| slot.get()), model.pop()),
        _ => {
            let long = list.borrow().iter().position(|slot| matches!(slot, Slot::Long(_)));
            let at = long.filter(|_| n % 4 == 0).unwrap_or(a);
            if !list.borrow()[at].set(mc, n) {
                *list.get_mut(mc, at).unwrap() = slot(n);
            }
            model[at] = n;
        }
    }
}

/// Calls `collect` after each scope of random changes.
fn run(
    seed: u64,
    builder: HeapBuilder,
    scopes: usize,
    collect: impl Fn(&Heap, &Root<World<'static>>, &mut Rng),
) {
    let heap = builder.verify(true).build_shared();
    let (random, kinds) = (Rng::with_seed(seed), [1, 3, 4][seed as usize % 3]);
    let mut model = Model {
        random,
        kinds,
        lists: Default::default(),
        map: HashMap::new(),
        observable: Vec::new(),
    };
    let world = heap.mutate(|mc| mc.root(mc.alloc(World::new(mc, seed as u32 % 2 * 100))));
    for _ in 0..scopes {
        world.with(|mc, world| {
            (0..model.random.u8(1..16)).for_each(|_| world.change(mc, &mut model))
        });
        collect(&heap, &world, &mut model.random);
    }
    heap.collect();
    world.with(|_, world| world.check(&model));
}

fn manual() -> HeapBuilder {
    HeapBuilder::new().pacing(Pacing::Manual)
}

#[test]
fn young_collections_miss_nothing() {
    for seed in 0..6 {
        run(seed, manual(), 40, |heap, _, random| {
            _ = heap.collect_generation(random.usize(..4) / 3)
        });
    }
}

#[test]
fn sliced_and_abandoned_collections_miss_nothing() {
    for seed in 0..6 {
        run(seed, manual(), 250, |heap, _, random| match random.u8(..50) {
            0 => _ = heap.collect_generation(random.usize(..3)),
            _ => _ = heap.collect_slice(random.usize(..3), random.usize(..1_200)),
        });
    }
}

#[test]
fn marking_beside_a_writer_misses_nothing() {
    for seed in 0..6 {
        run(seed, manual().concurrent_marking(true), 200, |heap, world, random| {
            heap.collect_slice(random.usize(1..3), random.usize(..600));
            world.with(|mc, world| {
                // The marker has to leave these for a pause.
                let list = &world.direct[random.usize(..3)];
                let _list = random.bool().then(|| list.get_mut(mc, 0));
                let entries = world.map.borrow();
                let _inner = entries.iter().find_map(|(_, slot)| match slot {
                    Slot::Long(inner) if random.bool() => inner.get_mut(mc, 0),
                    _ => None,
                });
                mark_concurrently(heap.as_ref(), random.usize(..3_000));
            });
        });
    }
}

#[test]
fn stress_misses_nothing() {
    (0..3).for_each(|seed| run(seed, HeapBuilder::new().pacing(Pacing::Stress), 25, |_, _, _| ()));
}

#[test]
fn a_boxed_cell_is_found_in_a_list_that_grew_inside_a_slice() {
    let heap = manual().verify(true).build_shared();
    let lists = heap.mutate(|mc| mc.root(mc.alloc_slice([List::new()])));
    (0..3).for_each(|_| _ = heap.collect());
    lists.with(|mc, lists| lists[0].extend(mc, (0..70).map(|_| Slot::new(mc, 4, 3))));
    heap.collect_generation(0);
    lists.with(|mc, lists| lists[0].borrow()[5].set(mc, 99));
    heap.collect_generation(0);
    assert_eq!(lists.with(|_, lists| lists[0].borrow()[5].get()), 99);
}

#[test]
fn a_finalizer_finds_a_long_list_whole_and_may_revive_it() {
    static REVIVED: Mutex<Option<Root<Doomed<'static>>>> = Mutex::new(None);
    #[derive(Trace)]
    struct Doomed<'gc>(GcVec<'gc, Number<'gc>>);
    impl<'gc> Finalize<'gc, Shared> for Doomed<'gc> {
        fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
            *REVIVED.lock().unwrap() = Some(mc.root(this));
        }
    }
    // With a long weak root, the program takes the list back at each point of its revival.
    for taken_at in 0..25 {
        let heap = manual().verify(true).build_shared();
        let (doomed, items) = heap.mutate(|mc| {
            let doomed = mc.alloc(Doomed((0..2_000).map(|n| mc.alloc(n)).collect()));
            mc.register_for_finalize(doomed);
            (mc.weak_root_long(doomed), Vec::from_iter(doomed.0.iter().map(|it| mc.weak_root(it))))
        });
        let (mut slices, mut taken) = (0, None);
        while heap.collect_slice(2, 500) != Collection::Done {
            slices += 1;
            taken = taken.or_else(|| doomed.upgrade().filter(|_| slices == taken_at));
        }
        heap.run_finalizers();
        let finalized = REVIVED.lock().unwrap().take();
        assert!(items.iter().all(|item| item.is_alive() == finalized.is_none()));
        let list = finalized.or(taken).unwrap();
        assert!(list.with(|_, list| list.0.iter().map(|n| *n).eq(0..2_000)));
    }
}
