//! `Trace` and `Rebrand` for other crates' containers, each behind the feature of that name.
//!
//! As with the standard ones, iterating or dropping them never hashes or compares a key.

#[cfg(feature = "hashbrown")]
mod hashbrown {
    use hashbrown::{HashMap, HashSet, HashTable};

    use crate::collector::trace::impls::containers;
    use crate::collector::trace::measure::containers::{hash_table, owners, pairs, values};
    use crate::collector::trace::std_impls::{elements, entries};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    containers! {
        [T] [] HashTable<T> => HashTable<T::At>, |table, tracer| elements(table, tracer);
        [T] [S: 'static] HashSet<T, S> => HashSet<T::At, S>, |set, tracer| elements(set, tracer);
        [K, V] [S: 'static] HashMap<K, V, S> => HashMap<K::At, V::At, S>,
            |map, tracer| entries(map, tracer);
    }

    owners! {
        [T] HashTable<T>: (T, ()), |table, meter| {
            hash_table::<T>(table.capacity(), meter);
            values::<T, A>(table.iter(), meter);
        };
        [T, S] HashSet<T, S>: (T, ()), |set, meter| {
            hash_table::<T>(set.capacity(), meter);
            values::<T, A>(set.iter(), meter);
        };
        [K, V, S] HashMap<K, V, S>: (K, V), |map, meter| {
            hash_table::<(K, V)>(map.capacity(), meter);
            pairs::<K, V, A, B>(map.iter(), meter);
        };
    }
}

#[cfg(feature = "indexmap")]
mod indexmap {
    use indexmap::{IndexMap, IndexSet};

    use crate::collector::trace::impls::containers;
    use crate::collector::trace::measure::containers::{hash_table, owners, pairs, values};
    use crate::collector::trace::std_impls::{elements, entries};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    containers! {
        [T] [S: 'static] IndexSet<T, S> => IndexSet<T::At, S>, |set, tracer| elements(set, tracer);
        [K, V] [S: 'static] IndexMap<K, V, S> => IndexMap<K::At, V::At, S>,
            |map, tracer| entries(map, tracer);
    }

    // Each is a table of positions, and a vector of entries with their hashes.
    owners! {
        [T, S] IndexSet<T, S>: (T, ()), |set, meter| {
            hash_table::<usize>(set.capacity(), meter);
            meter.add_buffer::<(usize, T)>(set.capacity());
            values::<T, A>(set.iter(), meter);
        };
        [K, V, S] IndexMap<K, V, S>: (K, V), |map, meter| {
            hash_table::<usize>(map.capacity(), meter);
            meter.add_buffer::<(usize, K, V)>(map.capacity());
            pairs::<K, V, A, B>(map.iter(), meter);
        };
    }
}

#[cfg(feature = "slotmap")]
mod slotmap {
    use slotmap::{DefaultKey, DenseSlotMap, Key, KeyData, SecondaryMap, SlotMap};

    use crate::collector::trace::impls::{containers, leaves};
    use crate::collector::trace::measure::containers::{owners, values};
    use crate::collector::trace::std_impls::elements;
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

    // A slot has a version. A dense map also keeps each value's position and key.
    owners! {
        [K: Key, V] SlotMap<K, V>: ((), V), |map, meter| {
            meter.add_buffer::<(V, u32)>(map.capacity());
            values::<V, B>(map.values(), meter);
        };
        [K: Key, V] DenseSlotMap<K, V>: ((), V), |map, meter| {
            meter.add_buffer::<(V, K, [u32; 2])>(map.capacity());
            values::<V, B>(map.values(), meter);
        };
        [K: Key, V] SecondaryMap<K, V>: ((), V), |map, meter| {
            meter.add_buffer::<(V, u32)>(map.capacity());
            values::<V, B>(map.values(), meter);
        };
    }
}

#[cfg(feature = "smallvec")]
mod smallvec {
    use smallvec::{Array, SmallVec};

    use crate::collector::trace::Rebrand;
    use crate::collector::trace::measure::containers::{owners, slice};

    owners! {
        [I: Array] SmallVec<I>: (I::Item, ()), |list, meter| {
            meter.add_buffer::<I::Item>(if list.spilled() { list.capacity() } else { 0 });
            slice::<I::Item, A>(list, meter);
        };
    }

    impl<'g, A: Array + Rebrand<'g, At: Array + Sized>> Rebrand<'g> for SmallVec<A> {
        type At = SmallVec<A::At>;
    }
}
