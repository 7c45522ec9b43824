//! `Trace` and `Rebrand` for other crates' containers, each behind the feature of that name.
//!
//! As with the standard ones, iterating or dropping them never hashes or compares a key.

#[cfg(feature = "hashbrown")]
mod hashbrown {
    use hashbrown::{HashMap, HashSet, HashTable};

    use crate::collector::trace::std_impls::{containers, elements, entries};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    containers! {
        [T] [] HashTable<T> => HashTable<T::At>, |table, tracer| elements(table, tracer);
        [T] [S: 'static] HashSet<T, S> => HashSet<T::At, S>, |set, tracer| elements(set, tracer);
        [K, V] [S: 'static] HashMap<K, V, S> => HashMap<K::At, V::At, S>,
            |map, tracer| entries(map, tracer);
    }
}

#[cfg(feature = "indexmap")]
mod indexmap {
    use indexmap::{IndexMap, IndexSet};

    use crate::collector::trace::std_impls::{containers, elements, entries};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    containers! {
        [T] [S: 'static] IndexSet<T, S> => IndexSet<T::At, S>, |set, tracer| elements(set, tracer);
        [K, V] [S: 'static] IndexMap<K, V, S> => IndexMap<K::At, V::At, S>,
            |map, tracer| entries(map, tracer);
    }
}

#[cfg(feature = "slotmap")]
mod slotmap {
    use slotmap::{DefaultKey, DenseSlotMap, Key, KeyData, SecondaryMap, SlotMap};

    use crate::collector::trace::leaf::leaves;
    use crate::collector::trace::std_impls::{containers, elements};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    leaves! { DefaultKey, KeyData }

    // Iterating builds keys, but `Key` is an unsafe trait whose impls must act as plain `KeyData`.
    containers! {
        [V] [K: Key + 'static] SlotMap<K, V> => SlotMap<K, V::At>,
            |map, tracer| elements(map.values(), tracer);
        [V] [K: Key + 'static] DenseSlotMap<K, V> => DenseSlotMap<K, V::At>,
            |map, tracer| elements(map.values(), tracer);
        [V] [K: Key + 'static] SecondaryMap<K, V> => SecondaryMap<K, V::At>,
            |map, tracer| elements(map.values(), tracer);
    }
}

#[cfg(feature = "smallvec")]
mod smallvec {
    use smallvec::{Array, SmallVec};

    use crate::collector::trace::{Rebrand, Trace, Tracer};

    // SAFETY: I2. The vector is the only owner of its elements, and reports them all.
    unsafe impl<'gc, A: Array<Item: Trace<'gc>> + 'gc> Trace<'gc> for SmallVec<A> {
        const NEEDS_TRACE: bool = A::Item::NEEDS_TRACE;

        #[inline]
        fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
            self.as_slice().trace(tracer);
        }
    }

    impl<'g, A: Array + Rebrand<'g, At: Array + Sized>> Rebrand<'g> for SmallVec<A> {
        type At = SmallVec<A::At>;
    }
}
