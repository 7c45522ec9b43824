//! How long garbage lasts under default pacing, and what looking for it costs.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use ephemeron::{HeapBuilder, Measured};

use crate::support::in_both_modes;

const MIB: usize = 1 << 20;

in_both_modes! {
    type Kibibyte = [u64; 127];

    fn old_document(heap: &Heap, mebibytes: usize) -> Root<[Gc<'static, Kibibyte>]> {
        let document = heap.mutate(|mc| {
            mc.root(mc.alloc_slice((0..mebibytes * 1024).map(|_| mc.alloc([0; 127]))))
        });
        (0..2).for_each(|_| _ = heap.collect());
        document
    }

    /// Makes that much brief garbage, and returns the full collections that it took.
    fn litter(heap: &Heap, mebibytes: usize) -> u64 {
        let before = heap.stats().collections[2];
        for _ in 0..mebibytes * 16 {
            heap.mutate(|mc| (0..64).for_each(|_| _ = mc.alloc::<Kibibyte>([0; 127])));
        }
        heap.stats().collections[2] - before
    }

    #[test]
    fn old_garbage_goes_within_eight_heaps_of_allocation() {
        let heap = build(HeapBuilder::new());
        let _kept = old_document(&heap, 2);
        let live = heap.stats().total_memory;
        drop(old_document(&heap, 6));
        litter(&heap, 8 * 8);
        assert!(heap.stats().total_memory <= live * 5 / 2, "{:?}", heap.stats());
    }

    #[test]
    fn a_program_that_drops_nothing_old_never_looks_for_it() {
        let heap = build(HeapBuilder::new());
        let _kept = old_document(&heap, 1);
        assert_eq!(litter(&heap, 100), 0);
    }

    #[test]
    fn looking_in_vain_gets_rarer() {
        let heap = build(HeapBuilder::new());
        let kept = old_document(&heap, 1);
        let tick = |_| {
            #[expect(clippy::redundant_closure, reason = "the function is not general enough")]
            kept.with(|mc, it| ephemeron::disconnect(mc, it));
            litter(&heap, 1)
        };
        let spell = || (0..50).map(tick).sum::<u64>();
        assert!(spell() >= 3);
        assert!(spell() <= 1);
    }

    #[test]
    fn a_source_that_is_raised_pays_for_finding_its_dead_listeners() {
        type Calls = std::cell::Cell<usize>;
        let heap = build(HeapBuilder::new());
        let _kept = old_document(&heap, 16);
        let event = heap.mutate(|mc| mc.root(mc.alloc(Event::<Calls>::new())));
        let (mut rows, mut most) = (VecDeque::new(), 0);
        for frame in 0..2000 {
            event.with(|mc, event| {
                for _ in 0..5 {
                    let row = mc.alloc(frame);
                    event.listen(mc, row, |_, _, calls| calls.update(|calls| calls + 1));
                    rows.push_front(mc.root(row));
                }
                rows.truncate(500);
                (0..32).for_each(|_| _ = mc.alloc::<Kibibyte>([0; 127]));
                if frame % 20 == 0 {
                    let calls = Calls::new(0);
                    event.raise(mc, &calls);
                    most = most.max(calls.get());
                    // The rows grow old, so that no young collection finds them.
                    if heap.stats().collecting.is_none() {
                        heap.collect_generation(1);
                    }
                }
            });
        }
        assert!((500..=5000).contains(&most), "{most} calls for 500 rows");
    }

    /// The most pages alive at once, when each owns a mebibyte and the last ten are kept.
    fn most_pages(open: impl for<'gc> Fn(&Mutation<'gc>, Arc<()>) -> AnyGc<'gc>) -> usize {
        let (heap, count, mut kept) = (build(HeapBuilder::new()), Arc::new(()), VecDeque::new());
        let counts = (0..150).map(|_| {
            kept.truncate(9);
            let page: Root<AnyGc> = heap.mutate(|mc| mc.root(mc.alloc(open(mc, count.clone()))));
            kept.push_front(page);
            Arc::strong_count(&count) - 1
        });
        let most = counts.max().unwrap();
        heap.collect();
        let stats = heap.stats();
        assert!((10 * MIB..13 * MIB).contains(&stats.owned_memory), "{stats:?}");
        assert!(stats.total_memory < MIB, "{stats:?}");
        most
    }

    #[test]
    fn what_objects_own_keeps_closed_pages_within_three_times_the_open() {
        #[derive(Trace)]
        struct Locked(Mutex<Vec<u8>>, Arc<()>);
        struct Texture;

        let counts = [
            most_pages(|mc, count| Gc::erase(mc.alloc((vec![0_u8; MIB], count)))),
            most_pages(|mc, count| Gc::erase(mc.alloc((String::with_capacity(MIB), count)))),
            most_pages(|mc, count| {
                let map: HashMap<_, _> = (0..16).map(|n| (n, vec![0_u8; MIB / 16])).collect();
                Gc::erase(mc.alloc((Box::new(map), count)))
            }),
            most_pages(|mc, count| Gc::erase(mc.alloc(Locked(Mutex::new(vec![0; MIB]), count)))),
            most_pages(|mc, count| Gc::erase(mc.alloc((Measured::new(Texture, MIB), count)))),
            most_pages(|mc, count| {
                let page = mc.alloc((GcRefCell::new(Vec::<u8>::new()), count));
                *page.0.borrow_mut(mc) = vec![0; MIB];
                Gc::erase(page)
            }),
        ];
        assert!(counts.iter().all(|&most| most <= 30), "{counts:?}");
    }

    #[test]
    fn what_objects_own_does_not_count_against_the_limit() {
        let heap = build(HeapBuilder::new().limit(MIB));
        let _kept = [(); 4].map(|()| heap.mutate(|mc| mc.root(mc.alloc(vec![0_u8; 4 * MIB]))));
        assert!(heap.stats().owned_memory >= 16 * MIB);
    }
}
