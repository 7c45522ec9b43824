//! Values of every size, alignment and kind.

use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::{rootable_dyn, unsize};

use crate::support::*;

#[test]
fn large_objects_keep_their_contents_and_pointers() {
    let (heap, ledger) = (verified(), Ledger::default());
    let root = heap.mutate(|mc| {
        mc.alloc(([1_u8; 40_000], ledger.token()));
        mc.root(mc.alloc(([7_u8; 40_000], node(mc, &ledger, None))))
    });
    age(&heap);
    assert_eq!(ledger.live(), 1);
    root.with(|_, big| assert!(big.0 == [7; 40_000] && big.1.token.is_live()));
    drop(root);
    heap.collect();
    assert_eq!((ledger.live(), heap.stats().total_memory), (0, 0));
}

macro_rules! alignments {
    ($($name:ident $align:literal),*) => {$(
        #[test]
        fn $name() {
            #[derive(Trace)]
            #[repr(align($align))]
            struct Aligned<T>(T);

            fn is_aligned<T: ?Sized>(gc: Gc<'_, T>) -> bool {
                Gc::as_ptr(gc).addr().is_multiple_of($align)
            }

            let (heap, ledger) = (verified(), Ledger::default());
            let roots = heap.mutate(|mc| {
                Vec::from_iter((0..4).map(|length| {
                    let holder = || Aligned(GcCell::<Link>::default());
                    let (one, empty) = (mc.alloc(holder()), mc.alloc(Aligned(())));
                    let slice = mc.alloc_slice((0..length).map(|_| holder()));
                    assert!(is_aligned(one) && is_aligned(empty) && is_aligned(slice));
                    assert!(is_aligned(mc.alloc(Aligned(ledger.token()))));
                    mc.root(mc.alloc((one, slice, empty)))
                }))
            });
            age(&heap);
            assert_eq!(ledger.live(), 0);
            for root in &roots {
                root.with(|mc, parts| {
                    for holder in parts.1.iter().chain([&*parts.0]) {
                        holder.0.set(mc, Some(node(mc, &ledger, None)));
                    }
                });
            }
            heap.collect_generation(0);
            assert_eq!(ledger.live(), 4 + (1 + 2 + 3));
            drop(roots);
            heap.collect();
            assert_eq!((ledger.live(), heap.stats().reserved_memory), (0, 0));
        }
    )*};
}

alignments! {
    aligned_to_16 16, aligned_to_256 256, aligned_to_512 512, aligned_to_8_kib 8192,
    aligned_to_a_block 16384, aligned_beyond_a_block 32768
}

#[test]
fn zero_sized_objects_have_identities_and_destructors() {
    thread_local!(static DROPS: Cell<usize> = const { Cell::new(0) });
    #[derive(Trace)]
    struct Unit;
    impl Drop for Unit {
        fn drop(&mut self) {
            DROPS.set(DROPS.get() + 1);
        }
    }

    let heap = verified();
    let kept = heap.mutate(|mc| {
        let units = Vec::from_iter((0..3000).map(|_| mc.alloc(Unit)));
        assert!(units.windows(2).all(|pair| !Gc::ptr_eq(pair[0], pair[1])));
        assert_eq!(mc.alloc_slice((0..500).map(|_| Unit)).len(), 500);
        mc.root(units[1500])
    });
    heap.collect();
    assert_eq!((DROPS.get(), heap.stats().objects), (3499, 1));
    drop((kept, heap));
    assert_eq!(DROPS.get(), 3500);
}

#[test]
fn strings_of_every_size_class_survive_their_neighbours() {
    let heap = verified();
    let text = |length: usize| "é".repeat(length / 2) + &"x".repeat(length % 2);
    let lengths = || (0..600).chain((600..17_000).step_by(37));
    let roots = heap.mutate(|mc| {
        Vec::from_iter(lengths().map(|length| {
            mc.alloc_str(&"-".repeat(length));
            mc.root(mc.alloc_str(&text(length)))
        }))
    });
    heap.collect();
    heap.mutate(|mc| {
        lengths().for_each(|length| _ = mc.alloc_str(&"+".repeat(length)));
        for (length, root) in lengths().zip(&roots) {
            assert_eq!(*root.get(mc), text(length));
        }
    });
}

#[test]
fn slices_trace_and_drop_every_element() {
    for length in [0, 1, 2, 127, 128, 129, 5000] {
        let (heap, ledger) = (verified(), Ledger::default());
        let root = heap.mutate(|mc| {
            mc.root(mc.alloc_slice((0..length).map(|_| (ledger.token(), node(mc, &ledger, None)))))
        });
        heap.collect();
        assert_eq!(ledger.live(), 2 * length);
        drop(root);
        heap.collect();
        assert_eq!(ledger.live(), 0);
    }
}

#[test]
fn an_iterator_that_panics_leaves_no_half_made_slice() {
    let (heap, ledger) = (verified(), Ledger::default());
    let items = (0..9).map(|index| if index < 5 { ledger.token() } else { panic!("dry") });
    assert_eq!(panic_message(|| heap.mutate(|mc| _ = mc.alloc_slice(items))), "dry");
    heap.collect();
    assert_eq!((ledger.live(), heap.stats().objects), (0, 0));
}

trait Parent<'gc> {
    fn child(&self) -> Link<'gc>;
}
rootable_dyn!(Parent<'gc>);

impl<'gc> Parent<'gc> for Node<'gc> {
    fn child(&self) -> Link<'gc> {
        self.next.get()
    }
}

#[test]
fn trait_objects_are_traced_and_dropped_as_what_they_are() {
    let (heap, ledger) = (verified(), Ledger::default());
    let root = heap.mutate(|mc| mc.root(unsize!(chain(mc, &ledger, 2) => dyn Parent<'_>)));
    age(&heap);
    assert!(root.with(|_, parent| parent.child().unwrap().token.is_live()));
    drop(root);
    heap.collect();
    assert_eq!(ledger.live(), 0);
}

#[test]
fn empty_blocks_go_back_to_the_system() {
    let heap = manual();
    let kept = heap.mutate(|mc| mc.root(mc.alloc(0_u64)));
    heap.mutate(|mc| (0..1_000_000_u64).for_each(|number| _ = mc.alloc(number)));
    assert!(heap.stats().reserved_memory > 16_000_000);
    heap.collect();
    assert!(heap.stats().reserved_memory < 1 << 20);
    drop(kept);
    heap.collect();
    assert_eq!(heap.stats().reserved_memory, 0);
}

#[test]
fn a_five_million_long_list_is_marked_and_freed_on_a_small_stack() {
    #[derive(Trace)]
    struct Cons<'gc>(Option<Gc<'gc, Cons<'gc>>>, Option<Box<u8>>);

    let run = || {
        let heap = manual();
        let head = heap.mutate(|mc| {
            let last = mc.alloc(Cons(None, None));
            mc.root((1..5_000_000).fold(last, |next, _| mc.alloc(Cons(Some(next), None))))
        });
        heap.collect();
        assert_eq!(heap.stats().objects, 5_000_000);
        drop(head);
        heap.collect();
        assert_eq!(heap.stats().objects, 0);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}
