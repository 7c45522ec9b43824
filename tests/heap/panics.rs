//! A panic at the n-th call into user code, for every n.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::{Finalize, Rebrand, Tracer};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Site {
    Trace,
    Drop,
    Finalizer,
    Handler,
    Factory,
    StartHook,
    StopHook,
}

struct Planted;

thread_local! {
    /// Where to panic, and after how many calls.
    static FUSE: Cell<Option<(Site, usize)>> = const { Cell::new(None) };
    static CAUGHT: Cell<usize> = const { Cell::new(0) };
}

fn pass(site: Site) {
    if let Some((_, left)) = FUSE.get().filter(|fuse| fuse.0 == site) {
        FUSE.set(left.checked_sub(1).map(|left| (site, left)));
        if left == 0 {
            resume_unwind(Box::new(Planted));
        }
    }
}

/// Runs `step` again if the planted panic stopped it.
fn retrying<R>(mut step: impl FnMut() -> R) -> R {
    match catch_unwind(AssertUnwindSafe(&mut step)) {
        Ok(result) => result,
        Err(payload) if payload.is::<Planted>() => {
            CAUGHT.set(CAUGHT.get() + 1);
            step()
        }
        Err(payload) => resume_unwind(payload),
    }
}

struct Tripwire;

// SAFETY: I2. It owns nothing.
unsafe impl<'gc> Trace<'gc> for Tripwire {
    fn trace<V: Tracer<'gc>>(&self, _: &mut V) {
        pass(Site::Trace);
    }
}

impl Rebrand<'_> for Tripwire {
    type At = Self;
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        pass(Site::Drop);
    }
}

#[derive(Trace)]
struct Widget<'gc> {
    before: GcCell<'gc, Link<'gc>>,
    wire: Tripwire,
    after: GcCell<'gc, Link<'gc>>,
    calls: Cell<u32>,
    finalized: Rc<Cell<usize>>,
    clicked: Event<'gc, ()>,
}

impl<'gc> Widget<'gc> {
    fn on_event(&self, _: &Mutation<'gc>, (): &()) {
        pass(Site::Handler);
        self.calls.set(self.calls.get() + 1);
    }

    fn is_whole(&self) -> bool {
        [&self.before, &self.after].iter().all(|cell| cell.get().unwrap().token.is_live())
    }
}

impl<'gc> Finalize<'gc> for Widget<'gc> {
    fn finalize(this: Gc<'gc, Self>, _: &Mutation<'gc>) {
        assert!(this.is_whole());
        this.finalized.set(this.finalized.get() + 1);
        pass(Site::Finalizer);
    }
}

#[derive(Trace)]
struct World<'gc> {
    widgets: GcRefCell<'gc, Vec<Gc<'gc, Widget<'gc>>>>,
    table: ConditionalWeakTable<'gc, Widget<'gc>, Gc<'gc, Widget<'gc>>>,
    manager: WeakEventManager<'gc, Widget<'gc>, ()>,
}

fn world<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, World<'gc>> {
    let manager = WeakEventManager::<Widget, ()>::new(
        mc,
        |source, mc, proxy| {
            pass(Site::StartHook);
            source.clicked.add(mc, proxy);
        },
        |source, mc, proxy| {
            pass(Site::StopHook);
            source.clicked.remove(mc, proxy);
        },
    );
    mc.alloc(World { widgets: Default::default(), table: Default::default(), manager })
}

/// Builds, changes and drops a heap, checking it all the way.
fn scenario(collect: fn(&Heap)) {
    let (heap, ledger, finalized) = (verified(), Ledger::default(), Rc::new(Cell::new(0)));
    let world = heap.mutate(|mc| mc.root(world(mc)));
    for round in 1..=3 {
        world.with(|mc, world| {
            let leaf = || Some(node(mc, &ledger, None));
            let widget = || {
                mc.alloc(Widget {
                    before: GcCell::new(leaf()),
                    wire: Tripwire,
                    after: GcCell::new(leaf()),
                    calls: Cell::new(0),
                    finalized: finalized.clone(),
                    clicked: Event::new(),
                })
            };
            let (kept, lost) = (widget(), widget());
            mc.register_for_finalize(lost);
            for key in [kept, lost] {
                let make = || {
                    pass(Site::Factory);
                    widget()
                };
                retrying(|| world.table.get_or_insert_with(mc, key, make));
            }
            for (source, listener) in [(kept, lost), (lost, kept)] {
                retrying(|| world.manager.on(source).add_weak(mc, listener, Widget::on_event));
                retrying(|| source.clicked.raise(mc, &()));
                assert_eq!(listener.calls.get(), 1);
            }
            // Old objects gain young children, which an abandoned marking must not forget.
            for old in world.widgets.borrow().iter() {
                old.before.set(mc, leaf());
                old.after.set(mc, leaf());
            }
            world.widgets.borrow_mut(mc).push(kept);
        });
        retrying(|| collect(&heap));
        retrying(|| heap.collect_generation(0));
        world.with(|mc, world| {
            for &widget in world.widgets.borrow().iter() {
                assert!(widget.is_whole() && world.table.get(mc, widget).unwrap().is_whole());
                assert_eq!(world.manager.on(widget).weak_count(mc), 0);
            }
        });
        assert_eq!(finalized.get(), round);
    }
    retrying(|| heap.collect());
    assert_eq!(ledger.live(), 3 * 4);
    let mut heap = Some(heap);
    retrying(|| drop(heap.take()));
    assert_eq!(ledger.live(), 0);
}

fn panic_at_every(site: Site) {
    let ways: [fn(&Heap); 4] = [
        |heap| _ = heap.collect_generation(0),
        |heap| _ = heap.collect_generation(1),
        |heap| _ = heap.collect(),
        |heap| finish_in_slices(heap, 1),
    ];
    for collect in ways {
        for n in 0.. {
            FUSE.set(Some((site, n)));
            scenario(collect);
            if FUSE.take().is_some() {
                assert!(n >= 3, "{site:?} was reached only {n} times");
                break;
            }
            assert_eq!(CAUGHT.take(), 1, "panic {n} in {site:?} reaches the caller");
        }
    }
}

macro_rules! sites {
    ($($name:ident $site:ident),*) => {$(
        #[test]
        fn $name() {
            panic_at_every(Site::$site);
        }
    )*};
}

sites! {
    the_heap_survives_a_panic_in_any_trace Trace,
    the_heap_survives_a_panic_in_any_destructor Drop,
    the_heap_survives_a_panic_in_any_finalizer Finalizer,
    the_heap_survives_a_panic_in_any_handler Handler,
    the_heap_survives_a_panic_in_any_table_factory Factory,
    the_heap_survives_a_panic_in_any_start_hook StartHook,
    the_heap_survives_a_panic_in_any_stop_hook StopHook
}

#[test]
fn every_destructor_runs_though_all_of_them_panic() {
    let (heap, ledger) = (verified(), Ledger::default());
    heap.mutate(|mc| {
        (0..5).for_each(|_| _ = mc.alloc((on_drop(|| panic!("boom")), ledger.token())))
    });
    assert_eq!(panic_message(|| heap.collect()), "boom");
    assert_eq!((ledger.live(), heap.stats().objects), (0, 0));
}

#[test]
fn a_destructor_that_panics_during_unwinding_does_not_abort() {
    let ledger = Ledger::default();
    let message = panic_message(|| {
        let heap = verified();
        heap.mutate(|mc| {
            mc.alloc((on_drop(|| panic!("second")), ledger.token()));
            heap.collect();
            panic!("first");
        })
    });
    assert_eq!((message.as_str(), ledger.live()), ("first", 0));
}
