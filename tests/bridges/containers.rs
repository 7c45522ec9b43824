//! `Trace` for the containers of other crates.

use std::hash::RandomState;

use ephemeron::prelude::*;

use crate::{Token, manual_heap};

type Item<'gc> = Gc<'gc, (usize, Token)>;

/// An old, rooted container keeps the young objects put in it, and a dead one lets them go.
macro_rules! containers {
    ($($test:ident: $type:ty, |$it:ident, $item:ident| $insert:expr, $items:expr;)+) => {$(
        #[test]
        fn $test() {
            #[derive(Trace, Default)]
            struct Holder<'gc>(GcRefCell<'gc, $type>);

            let (heap, token) = (manual_heap(), Token::default());
            let holder = heap.mutate(|mc| mc.root(mc.alloc(Holder::default())));
            heap.collect();
            for number in 0..10 {
                holder.with(|mc, holder| {
                    let ($it, $item) = (&mut *holder.0.borrow_mut(mc), mc.alloc((number, token.clone())));
                    $insert;
                });
                heap.collect_generation(number % 3);
                assert_eq!(token.clones(), number + 1);
            }
            holder.with(|mc, holder| {
                let $it = &*holder.0.borrow_mut(mc);
                assert_eq!($items.map(|item| item.0).sum::<usize>(), 45);
            });
            drop(holder);
            heap.collect();
            assert_eq!(token.clones(), 0);
        }
    )+};
}

fn key(item: Item<'_>) -> slotmap::DefaultKey {
    slotmap::KeyData::from_ffi(item.0 as u64 + 1).into()
}

containers! {
    smallvec_inline_and_spilled: smallvec::SmallVec<[Item<'gc>; 4]>,
        |it, item| it.push(item), it.iter();
    indexmap_keys: indexmap::IndexMap<Item<'gc>, ()>, |it, item| it.insert(item, ()), it.keys();
    indexmap_values: indexmap::IndexMap<usize, Item<'gc>>,
        |it, item| it.insert(item.0, item), it.values();
    indexmap_set: indexmap::IndexSet<Item<'gc>>, |it, item| it.insert(item), it.iter();
    hashbrown_keys: hashbrown::HashMap<Item<'gc>, (), RandomState>,
        |it, item| it.insert(item, ()), it.keys();
    hashbrown_values: hashbrown::HashMap<usize, Item<'gc>, RandomState>,
        |it, item| it.insert(item.0, item), it.values();
    hashbrown_set: hashbrown::HashSet<Item<'gc>, RandomState>, |it, item| it.insert(item), it.iter();
    hashbrown_table: hashbrown::HashTable<Item<'gc>>,
        |it, item| it.insert_unique(item.0 as u64, item, |item| item.0 as u64), it.iter();
    slotmap_basic: slotmap::SlotMap<slotmap::DefaultKey, Item<'gc>>,
        |it, item| it.insert(item), it.values();
    slotmap_dense: slotmap::DenseSlotMap<slotmap::DefaultKey, Item<'gc>>,
        |it, item| it.insert(item), it.values();
    slotmap_secondary: slotmap::SecondaryMap<slotmap::DefaultKey, Item<'gc>>,
        |it, item| it.insert(key(item), item), it.values();
}
