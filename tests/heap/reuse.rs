//! Memory that objects have left is used again, whatever their sizes were.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ephemeron::prelude::*;
use ephemeron::{Finalize, GcVec, HeapBuilder, Pacing};

use crate::support::{Ledger, Token, manual, verified};

type Words<'gc> = Gc<'gc, [u64]>;

fn is_whole(words: &[u64]) -> bool {
    words.iter().copied().eq(0..words.len() as u64)
}

#[test]
fn the_holes_between_survivors_hold_objects_of_other_sizes() {
    const PHASE_BYTES: usize = 4 << 20;
    for phases in [[1, 3, 7, 12, 30, 60], [60, 30, 12, 7, 3, 1]] {
        let (heap, mut random) = (manual(), fastrand::Rng::with_seed(1));
        let kept: Root<GcVec<Words>> = heap.mutate(|mc| mc.root(mc.alloc(GcVec::<Words>::new())));
        for words in phases {
            kept.with(|mc, kept| {
                let all =
                    (0..PHASE_BYTES / (8 * words + 16)).map(|_| mc.alloc_slice(0..words as u64));
                kept.extend(mc, all.filter(|_| random.u8(..50) == 0));
            });
            heap.collect();
        }
        kept.with(|_, kept| assert!(kept.iter().all(|words| is_whole(&words))));
        assert!(heap.stats().reserved_memory < PHASE_BYTES * 5 / 2, "{:?}", heap.stats());
    }
}

#[derive(Trace)]
#[repr(align(64))]
struct Aligned(Token);

#[derive(Trace, Clone, Copy)]
enum Any<'gc> {
    Words(Words<'gc>),
    Tokens(Gc<'gc, [Token]>),
    Aligned(Gc<'gc, Aligned>),
    Links(Gc<'gc, [Words<'gc>]>),
}

impl Any<'_> {
    /// Checks it, and counts its tokens.
    fn tokens(self) -> usize {
        match self {
            Self::Words(words) => assert!(is_whole(&words)),
            Self::Links(links) => assert!(links.iter().all(|words| is_whole(words))),
            Self::Tokens(tokens) => return tokens.iter().filter(|it| it.is_live()).count(),
            Self::Aligned(it) => return usize::from(it.0.is_live() && Gc::as_ptr(it).is_aligned()),
        }
        0
    }
}

#[test]
fn objects_of_every_size_and_kind_share_blocks_and_stay_whole() {
    for seed in 0..8 {
        let (heap, ledger, mut random) =
            (verified(), Ledger::default(), fastrand::Rng::with_seed(seed));
        let kept: Root<GcVec<Any>> = heap.mutate(|mc| mc.root(mc.alloc(GcVec::<Any>::new())));
        for _ in 0..40 {
            let longest = random.choice([1, 4, 20, 200]).unwrap();
            kept.with(|mc, kept| {
                kept.retain(mc, |_| random.u8(..4) > 0);
                for _ in 0..300 {
                    let len = random.u64(..=longest);
                    let object = match random.u8(..4) {
                        0 => Any::Words(mc.alloc_slice(0..len)),
                        1 => Any::Tokens(mc.alloc_slice((0..len).map(|_| ledger.token()))),
                        2 => Any::Aligned(mc.alloc(Aligned(ledger.token()))),
                        _ => Any::Links(mc.alloc_slice((0..len % 9).map(|n| mc.alloc_slice(0..n)))),
                    };
                    kept.extend(mc, (random.u8(..10) == 0).then_some(object));
                }
            });
            let generation = random.usize(..=2);
            heap.collect_generation(generation);
            let tokens = kept.with(|_, kept| kept.iter().map(Any::tokens).sum::<usize>());
            assert!(if generation == 2 {
                tokens == ledger.live()
            } else {
                tokens <= ledger.live()
            });
        }
        drop(kept);
        heap.collect();
        let stats = heap.stats();
        assert_eq!((stats.objects, stats.total_memory, stats.reserved_memory), (0, 0, 0));
    }
}

#[derive(Trace)]
struct Owner(Token, u64);

impl<'gc> Finalize<'gc> for Owner {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        mc.singleton::<GcVec<u64>>().push(mc, this.1);
    }
}

#[test]
fn a_survivor_stays_closed_old_and_finalizable_when_its_block_takes_other_sizes() {
    let (heap, ledger) = (verified(), Ledger::default());
    let all = heap.mutate(|mc| {
        let owners = (0..300).map(|n| mc.alloc(Owner(ledger.token(), n)));
        Vec::from_iter(owners.map(|owner| mc.root(owner)))
    });
    heap.collect();
    let kept = Vec::from_iter(all.into_iter().step_by(30));
    for owner in &kept {
        owner.with(|mc, owner| {
            mc.register_for_finalize(owner);
            if owner.1 % 60 == 0 {
                ephemeron::close(mc, owner);
            }
        });
    }
    heap.collect();
    for owner in &kept {
        owner.with(|mc, owner| {
            assert_eq!(
                (ephemeron::is_closed(mc, owner), mc.generation_of(owner)),
                (owner.1 % 60 == 0, 2)
            );
            if owner.1 > 30 {
                mc.suppress_finalize(owner);
            }
        });
    }
    drop(kept);
    heap.collect();
    let mut finalized = heap.mutate(|mc| mc.singleton::<GcVec<u64>>().to_vec());
    finalized.sort_unstable();
    assert_eq!(finalized, [0, 30]);
}

#[test]
fn short_lived_large_objects_take_turns_in_the_same_memory_until_a_collection_is_asked_for() {
    for words in [2_000, 130_000] {
        let heap = Heap::new();
        let make = || heap.mutate(|mc| Gc::as_ptr(mc.alloc_slice(0..words)).addr());
        let addresses = std::collections::BTreeSet::from_iter((0..300).map(|_| make()));
        assert!(addresses.len() < 60, "{} addresses", addresses.len());
        heap.collect_generation(0);
        assert!(heap.stats().reserved_memory > heap.stats().total_memory);
        heap.collect();
        assert_eq!(heap.stats().reserved_memory, 0);
    }
}

/// Claims to have `.1` items.
struct Claiming<I>(I, usize);

impl<I: Iterator> Iterator for Claiming<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.1, Some(self.1))
    }
}

#[test]
fn a_large_slice_has_the_items_that_its_iterator_gave_and_not_those_that_it_promised() {
    let (heap, ledger) = (verified(), Ledger::default());
    for len in [0, 3, 999, 1000, 1001, 3000] {
        heap.mutate(|mc| {
            let slice = mc.alloc_slice(Claiming((0..len).map(|n| (n, ledger.token())), 1000));
            assert!(slice.iter().map(|(n, _)| *n).eq(0..len) && ledger.live() == len);
        });
        heap.collect();
    }
    assert_eq!(ledger.live(), 0);
}

#[test]
fn a_large_slice_whose_iterator_panics_drops_the_items_so_far() {
    let (heap, ledger) = (verified(), Ledger::default());
    let item = |n| if n < 700 { ledger.token() } else { panic!("no more") };
    let make = || heap.mutate(|mc| _ = mc.alloc_slice((0..1000).map(item)));
    assert!(catch_unwind(AssertUnwindSafe(make)).is_err());
    assert_eq!((ledger.live(), heap.stats().reserved_memory), (0, 0));
}

#[test]
fn a_large_slice_is_refused_if_its_items_have_taken_its_room() {
    let (heap, ledger) =
        (HeapBuilder::new().pacing(Pacing::Manual).limit(200_000).build(), Ledger::default());
    heap.mutate(|mc| {
        let items = (0..5000).map(|_| (ledger.token(), mc.alloc([0_u64; 3])));
        assert!(mc.try_alloc_slice(items).is_err());
    });
    assert_eq!(ledger.live(), 0);
}

#[test]
fn what_is_pushed_into_the_room_that_a_long_list_has_popped_is_kept() {
    let (heap, ledger) = (verified(), Ledger::default());
    let list: Root<GcVec<Gc<Token>>> = heap.mutate(|mc| {
        mc.root(mc.alloc(GcVec::from_iter((0..5000).map(|_| mc.alloc(ledger.token())))))
    });
    crate::support::age(&heap);
    list.with(|mc, list| {
        (0..10).for_each(|_| _ = list.pop(mc));
        (0..10).for_each(|_| list.push(mc, mc.alloc(ledger.token())));
    });
    heap.collect_generation(0);
    assert_eq!(ledger.live(), 5010);
}
