//! Garbage that takes few bytes of the heap is found too, under default pacing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ephemeron::{HeapBuilder, Leaf};

use crate::support::in_both_modes;

/// A foreign type, which stands for a large buffer or a handle.
struct Resource(#[expect(dead_code, reason = "it is only counted")] Arc<()>);

/// A type that releases something by a `Drop` of its own.
#[derive(ephemeron::Trace)]
struct Lease(String, Arc<()>);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.clear();
    }
}

in_both_modes! {
    fn old_model(heap: &Heap, objects: u64) -> Root<[Gc<'static, u64>]> {
        let model = heap.mutate(|mc| mc.root(mc.alloc_slice((0..objects).map(|n| mc.alloc(n)))));
        (0..2).for_each(|_| _ = heap.collect());
        model
    }

    /// The most dead pages at once, when each holds a clone of the `Arc` and the last few are open.
    fn most_dead(
        model: u64,
        open_pages: usize,
        open: impl for<'gc> Fn(&Mutation<'gc>, Arc<()>) -> AnyGc<'gc>,
    ) -> usize {
        let (heap, count, mut pages) = (build(HeapBuilder::new()), Arc::new(()), VecDeque::new());
        let _model = old_model(&heap, model);
        let dead = (0..4000).map(|_| {
            let page: Root<AnyGc> = heap.mutate(|mc| mc.root(mc.alloc(open(mc, count.clone()))));
            pages.push_front(page);
            pages.truncate(open_pages);
            Arc::strong_count(&count) - 1 - pages.len()
        });
        dead.max().unwrap()
    }

    fn listening_page<'gc>(mc: &Mutation<'gc>, count: Arc<()>) -> AnyGc<'gc> {
        let page = mc.alloc(0_u8);
        mc.singleton::<Event<()>>().listen(mc, page, move |_, _, ()| _ = &count);
        Gc::erase(page)
    }

    #[test]
    fn pages_that_own_opaque_values_do_not_pile_up() {
        #[derive(Trace)]
        struct Skipping(#[trace(skip)] Option<Resource>);

        let counts = [
            most_dead(0, 0, listening_page),
            most_dead(0, 0, |mc, it| Gc::erase(mc.alloc(Leaf(Resource(it))))),
            most_dead(0, 0, |mc, it| Gc::erase(mc.alloc(Skipping(Some(Resource(it)))))),
            most_dead(0, 0, |mc, it| Gc::erase(mc.alloc(Lease(String::new(), it)))),
            most_dead(0, 0, |mc, it| Gc::erase(mc.alloc(Arc::new(Resource(it))))),
            most_dead(0, 0, |mc, it| {
                let page = mc.alloc(GcRefCell::new(None));
                *page.borrow_mut(mc) = Some(Leaf(Resource(it)));
                Gc::erase(page)
            }),
        ];
        assert!(counts.iter().all(|&most| most <= 64), "{counts:?}");
    }

    #[test]
    fn pages_that_grow_old_do_not_pile_up_either() {
        for (model, open_pages) in [(0, 10), (0, 200), (200_000, 10), (200_000, 200)] {
            let most = most_dead(model, open_pages, listening_page);
            assert!(most <= 250 + open_pages * 3 / 2, "{most} beside {model} objects, with {open_pages} open");
        }
    }

    #[test]
    fn pages_that_own_files_keep_few_descriptors_open() {
        #[derive(Trace)]
        struct Page(#[trace(skip)] std::fs::File, Arc<()>);

        let path = std::env::current_exe().unwrap();
        let most = most_dead(1_000_000, 20, |mc, count| {
            Gc::erase(mc.alloc(Page(std::fs::File::open(&path).unwrap(), count)))
        });
        assert!(most <= 150, "{most} files of closed pages");
    }

    #[test]
    fn descriptors_are_counted_apart_from_a_crowd_of_live_closures() {
        let (heap, count, mut pages) = (build(HeapBuilder::new()), Arc::new(()), VecDeque::new());
        let crowd = (0..30_000).map(|_| Leaf(Resource(Arc::new(()))));
        let _crowd = heap.mutate(|mc| mc.root(mc.alloc_slice(crowd)));
        (0..2).for_each(|_| _ = heap.collect());
        for _ in 0..2000 {
            let file = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
            pages.push_front(heap.mutate(|mc| mc.root(mc.alloc((Leaf(file), count.clone())))));
            pages.truncate(50);
            assert!(Arc::strong_count(&count) < 250);
        }
    }

    #[test]
    fn what_several_owners_share_does_not_pile_up() {
        #[derive(Trace)]
        struct Page<T: 'static>(#[trace(skip)] Arc<T>);
        #[derive(Trace)]
        struct Picture(Arc<(Vec<u8>, Arc<()>)>);

        let counts = [
            most_dead(0, 0, |mc, it| {
                let pixels = Arc::new((vec![0; 256 << 10], it));
                Gc::erase(mc.alloc(Picture(pixels.clone())))
            }),
            most_dead(0, 0, |mc, it| {
                let shared = Arc::new(std::sync::Mutex::new(Resource(it)));
                Gc::erase(mc.alloc([mc.alloc(Page(shared.clone())), mc.alloc(Page(shared))]))
            }),
        ];
        assert!(counts[0] <= 8 && counts[1] <= 64, "{counts:?}");
    }

    #[test]
    fn opaque_values_that_stay_alive_cost_a_few_markings_each() {
        const PAGES: usize = 20_000;
        let (heap, count) = (build(HeapBuilder::new()), Arc::new(()));
        let page = || heap.mutate(|mc| mc.root(mc.alloc(Leaf(Resource(count.clone())))));
        let _pages = Vec::from_iter((0..PAGES).map(|_| page().clone()));
        let steps = heap.stats().collector_steps;
        assert!(steps < 40 * PAGES as u64, "{steps} steps");
    }

    /// Drops a listener that has survived `collections`, and returns the raises that it still hears.
    fn raises_heard(heap: &Heap, event: &Root<Event<'static, ()>>, collections: usize) -> usize {
        let heard = Arc::new(AtomicUsize::new(0));
        let (count, page) = (heard.clone(), heap.mutate(|mc| mc.root(mc.alloc(0_u8))));
        event.with(|mc, event| {
            event.listen(mc, page.get(mc), move |_, _, ()| _ = count.fetch_add(1, Relaxed));
        });
        (0..collections).for_each(|_| _ = heap.collect());
        drop(page);
        while Arc::strong_count(&heard) > 1 && heard.load(Relaxed) < 1_000_000 {
            event.with(|mc, event| event.raise(mc, &()));
        }
        heard.load(Relaxed)
    }

    #[test]
    fn a_dropped_listener_of_any_age_stops_in_a_program_that_only_raises() {
        for (others, model) in [(0, 0), (3, 0), (0, 50_000)] {
            let heap = build(HeapBuilder::new());
            let model = old_model(&heap, 3 + model);
            let event = model.with(|mc, model| {
                let event = mc.alloc(Event::new());
                model[..others].iter().for_each(|&it| _ = event.listen(mc, it, |_, _, ()| {}));
                mc.root(event)
            });
            // Finding one dead listener keeps the next search from waiting longer.
            for collections in [0, 1, 2, 2, 2, 2, 2] {
                let heard = raises_heard(&heap, &event, collections);
                assert!(heard < 150_000, "{heard} raises after {collections} collections");
            }
        }
    }

    #[test]
    fn raises_stop_paying_for_searches_that_find_nothing() {
        let heap = build(HeapBuilder::new());
        let model = old_model(&heap, 1000);
        let event = model.with(|mc, model| {
            let event = mc.alloc(Event::new());
            model.iter().for_each(|&it| _ = event.listen(mc, it, |_, _, ()| {}));
            mc.root(event)
        });
        let full_collections = |frame: &dyn Fn()| {
            let before = heap.stats().collections[2];
            for _ in 0..5000 {
                frame();
                event.with(|mc, event| event.raise(mc, &()));
            }
            heap.stats().collections[2] - before
        };
        assert_eq!(full_collections(&|| {}), 0);
        assert_eq!(full_collections(&|| drop(model.clone())), 0);
        let disconnect = || heap.mutate(|mc| ephemeron::disconnect(mc, event.get(mc)));
        assert!((4..=10).contains(&full_collections(&disconnect)));
    }
}

#[test]
fn measuring_ends_in_a_cycle_of_shared_pointers() {
    use std::{cell::RefCell, rc::Rc};

    #[derive(ephemeron::Trace)]
    struct Outer(#[trace(skip)] Rc<ephemeron::GcCell<'static, Inner>>);
    #[derive(ephemeron::Trace)]
    struct Inner(Rc<RefCell<Option<Outer>>>);

    let back = Rc::new(RefCell::new(None));
    let cell = Rc::new(ephemeron::GcCell::new(Inner(back.clone())));
    back.replace(Some(Outer(cell.clone())));
    let heap = ephemeron::Heap::new();
    let _root = heap.mutate(|mc| mc.root(mc.alloc(Outer(cell))));
    heap.collect();
    assert!(back.take().is_some());
}
