//! `Trace` and `Rebrand` for other crates' containers, each behind the feature of that name.
//!
//! As with the standard ones, iterating or dropping them never hashes or compares a key.

#[cfg(feature = "hashbrown")]
mod hashbrown {
    use hashbrown::{HashMap, HashSet, HashTable};

    use crate::collector::trace::impls::containers;
    use crate::collector::trace::measure::containers::{hash_table, owners, pairs, values};
    use crate::collector::trace::std_impls::{entries, members};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    containers! {
        [T] [] HashTable<T> => HashTable<T::At>, |table, tracer| members(table, tracer);
        [T] [S: 'static] HashSet<T, S> => HashSet<T::At, S>, |set, tracer| members(set, tracer);
        [K, V] [S: 'static] HashMap<K, V, S> => HashMap<K::At, V::At, S>,
            |map, tracer| entries(map, tracer);
    }

    owners! {
        [T] HashTable<T>: (T, ()), |table, meter| {
            hash_table::<T>(table.len(), table.capacity(), meter);
            values::<T, A>(table.iter(), meter);
        };
        [T, S] HashSet<T, S>: (T, ()), |set, meter| {
            hash_table::<T>(set.len(), set.capacity(), meter);
            values::<T, A>(set.iter(), meter);
        };
        [K, V, S] HashMap<K, V, S>: (K, V), |map, meter| {
            hash_table::<(K, V)>(map.len(), map.capacity(), meter);
            pairs::<K, V, A, B>(map.iter(), meter);
        };
    }
}

#[cfg(feature = "indexmap")]
mod indexmap {
    use indexmap::{IndexMap, IndexSet};

    use crate::collector::trace::impls::containers;
    use crate::collector::trace::measure::containers::{hash_table, owners, pairs, values};
    use crate::collector::trace::std_impls::{entries, members};
    use crate::collector::trace::{Rebrand, Trace, Tracer};

    containers! {
        [T] [S: 'static] IndexSet<T, S> => IndexSet<T::At, S>, |set, tracer| members(set, tracer);
        [K, V] [S: 'static] IndexMap<K, V, S> => IndexMap<K::At, V::At, S>,
            |map, tracer| entries(map, tracer);
    }

    // Each is a table of positions, and a vector of entries with their hashes.
    owners! {
        [T, S] IndexSet<T, S>: (T, ()), |set, meter| {
            hash_table::<usize>(set.len(), set.capacity(), meter);
            meter.add_slots::<(usize, T)>(set.len(), set.capacity());
            values::<T, A>(set.iter(), meter);
        };
        [K, V, S] IndexMap<K, V, S>: (K, V), |map, meter| {
            hash_table::<usize>(map.len(), map.capacity(), meter);
            meter.add_slots::<(usize, K, V)>(map.len(), map.capacity());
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
            meter.add_slots::<(V, u32)>(map.len(), map.capacity());
            values::<V, B>(map.values(), meter);
        };
        [K: Key, V] DenseSlotMap<K, V>: ((), V), |map, meter| {
            meter.add_slots::<(V, K, [u32; 2])>(map.len(), map.capacity());
            values::<V, B>(map.values(), meter);
        };
        [K: Key, V] SecondaryMap<K, V>: ((), V), |map, meter| {
            meter.add_slots::<(V, u32)>(map.len(), map.capacity());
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
            if list.spilled() {
                meter.add_slots::<I::Item>(list.len(), list.capacity());
            }
            slice::<I::Item, A>(list, meter);
        };
    }

    impl<'g, A: Array + Rebrand<'g, At: Array + Sized>> Rebrand<'g> for SmallVec<A> {
        type At = SmallVec<A::At>;
    }
}

/// So that a model can store loom's primitives where the program stores the standard ones. They are
/// never looked into, since every operation on one is a step of the model.
#[cfg(loom)]
mod loom {
    use loom::cell::{Cell, UnsafeCell};
    use loom::sync::{Arc, Condvar, Mutex, Notify, RwLock, atomic, mpsc};

    use crate::collector::trace::leaves;
    use crate::sys::sync::model::{self, Atomic, Word};

    leaves! {
        Condvar, Notify, atomic::AtomicBool, atomic::AtomicUsize, atomic::AtomicIsize,
        atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32, atomic::AtomicU64,
        atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32, atomic::AtomicI64,
    }
    leaves! {
        [T] atomic::AtomicPtr<T>, [T: ?Sized] Arc<T>, [T] Mutex<T>, [T] RwLock<T>,
        [T] mpsc::Sender<T>, [T] mpsc::Receiver<T>, [T] Cell<T>, [T] UnsafeCell<T>,
        [T: Word] Atomic<T, true>, [T] model::Mutex<T>, [T] model::RwLock<T>,
    }
}
