//! Runs any bytes as a program on a heap and on a plain model, and panics if they disagree.
//!
//! Two weak handles watch each node. They tell the model what a collection decided, which it checks
//! exactly for a whole collection, and for safety when slices or pacing leave room for floating
//! garbage. They also let a program use any node that has not been freed, reachable or not.
//!
//! The module that includes this one supplies `api`: a prelude, its `Mode`, and concurrent marking.

mod audit;
mod choices;
mod closing;
mod collect;
mod events;
mod idle;
mod model;
mod mutate;
mod node;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use ephemeron::{HeapBuilder, Pacing};
use ephemeron_gc::test_hooks;

pub use super::api::CAN_MARK_CONCURRENTLY;
use super::api::{self, *};
use choices::Choices;
use model::{Id, Model, Object, Verdict, Weak};
use node::{Node, Planned, Ref};

type Manager<'gc> = WeakEventManager<'gc, Node<'gc>, ()>;
type Handle = WeakRoot<Node<'static>>;

/// How much of the interesting work a program did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub exact_collections: [usize; 3],
    pub unfinished_slices: usize,
    pub freed: usize,
    pub finalized: usize,
    pub calls: usize,
    pub trace_panics: usize,
    pub closed_listeners: usize,
    pub idle_heaps: usize,
    pub concurrent_slices: usize,
}

/// A running program. Handlers and finalizers find it through [`World::current`].
struct World {
    is_manual: bool,
    defers_finalizers: bool,
    marks_concurrently: bool,
    /// Set by `on_garbage`, and cleared when `collect_idle` is done.
    may_have_garbage: Arc<AtomicBool>,
    choices: RefCell<Choices>,
    /// This program's operations. Leaving some out and repeating others makes programs differ more.
    menu: Vec<mutate::Operation>,
    manager: Root<Manager<'static>>,
    model: RefCell<Model>,
    roots: RefCell<Vec<(Id, Root<Node<'static>>)>>,
    weak_roots: RefCell<Vec<(Weak, Handle)>>,
    /// A short and a long handle for each object of the model.
    watches: RefCell<BTreeMap<Id, (Handle, Handle)>>,
    drops: RefCell<Vec<(Id, Arc<AtomicU32>)>>,
    guards: RefCell<Vec<Subscription>>,
    deliveries: RefCell<Vec<events::Delivery>>,
    /// The generation that the open scope has asked to collect.
    requested: Cell<Option<usize>>,
    prediction: RefCell<Option<Verdict>>,
    /// After a `trace` panics, the next collection may be older than the one asked for.
    is_collection_owed: Cell<bool>,
    is_dropping_heap: Cell<bool>,
    next_number: Cell<u32>,
    nesting: Cell<u32>,
    tally: RefCell<Tally>,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

/// Runs the program that `bytes` spell, and adds its work to `tally`.
pub fn run(bytes: &[u8], tally: &mut Tally) {
    let mut choices = Choices::new(bytes);
    let (is_manual, defers_finalizers) = (choices.below(8) < 7, choices.below(3) == 2);
    let slices_finalizing = choices.below(2) == 1;
    let marks_concurrently = CAN_MARK_CONCURRENTLY && choices.below(4) > 0;
    idle::NOW.take();
    let builder = test_hooks::with_clock(HeapBuilder::new(), idle::clock);
    let builder =
        if slices_finalizing { test_hooks::with_sliced_finalizing(builder) } else { builder };
    let heap: Heap = builder
        .concurrent_marking(marks_concurrently)
        .pacing(if is_manual { Pacing::Manual } else { Pacing::Automatic })
        .verify(choices.below(4) < 3)
        .defer_finalizers(defers_finalizers)
        .build_in();
    let manager = heap.mutate(|mc| {
        mc.root(mc.alloc(Manager::new(
            mc,
            |source, mc, proxy| _ = source.managed.add(mc, proxy),
            |source, mc, proxy| assert!(source.managed.remove(mc, proxy)),
        )))
    });
    let may_have_garbage = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&may_have_garbage);
    heap.on_garbage(move || flag.store(true, Relaxed));
    let objects_at_start = heap.stats().objects;
    let world = Rc::new(World {
        is_manual,
        defers_finalizers,
        marks_concurrently,
        may_have_garbage,
        menu: mutate::menu(&mut choices),
        choices: RefCell::new(choices),
        manager,
        model: RefCell::default(),
        roots: RefCell::default(),
        weak_roots: RefCell::default(),
        watches: RefCell::default(),
        drops: RefCell::default(),
        guards: RefCell::default(),
        deliveries: RefCell::default(),
        requested: Cell::default(),
        prediction: RefCell::default(),
        is_collection_owed: Cell::default(),
        is_dropping_heap: Cell::default(),
        next_number: Cell::default(),
        nesting: Cell::new(0),
        tally: RefCell::new(*tally),
    });
    CURRENT.set(Some(world.clone()));
    node::FUSE.set(None);

    let (ends_empty, style) = (world.one_in(2), collect::Style::choose(&world));
    while !world.choices.borrow().is_spent() {
        world.step(&heap, style);
    }
    if ends_empty {
        world.roots.take();
        for _ in 0..3 {
            world.run_finalizers(&heap);
            world.collect(&heap, 2);
        }
        // The manager makes its table on first use.
        assert!(heap.stats().objects <= objects_at_start + 1, "objects are left with no roots");
    }
    world.is_dropping_heap.set(true);
    drop(heap);
    let unfinished = world.model.borrow().select(|object| object.clean_ups > 0).next();
    assert_eq!(unfinished, None, "a clean-up is left, with the heap gone");
    for (id, drops) in world.drops.take() {
        assert_eq!(drops.load(Relaxed), 1, "drops of {id}, with the heap gone");
    }
    *tally = world.tally.take();
    CURRENT.take();
}

impl World {
    fn current() -> Rc<Self> {
        CURRENT.with_borrow(Clone::clone).expect("a program is running")
    }

    fn below(&self, bound: usize) -> usize {
        self.choices.borrow_mut().below(bound)
    }

    fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    fn one_of<T: Copy>(&self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn index(&self, len: usize) -> Option<usize> {
        (len > 0).then(|| self.below(len))
    }

    fn take_any<T>(&self, items: &RefCell<Vec<T>>) -> Option<T> {
        let mut items = items.borrow_mut();
        self.index(items.len()).map(|index| items.swap_remove(index))
    }

    fn number(&self) -> u32 {
        self.next_number.replace(self.next_number.get() + 1)
    }

    fn object(&self, id: Id) -> RefMut<'_, Object> {
        RefMut::map(self.model.borrow_mut(), |model| model.objects.get_mut(&id).unwrap())
    }

    fn node<'gc>(&self, mc: &Mutation<'gc>, id: Id) -> Ref<'gc> {
        let node = self.watches.borrow()[&id].1.get(mc).expect("the model has it");
        assert_eq!(node.id, id, "a handle leads to another object");
        node
    }

    fn root_ids(&self) -> impl Iterator<Item = Id> + use<> {
        Vec::from_iter(self.roots.borrow().iter().map(|&(id, _)| id)).into_iter()
    }
}

/// Runs `body`, and says whether it ended in a planned panic. Failed checks go on unwinding.
fn panics(body: impl FnOnce()) -> bool {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(()) => false,
        Err(payload) if payload.is::<Planned>() => true,
        Err(payload) => resume_unwind(payload),
    }
}
