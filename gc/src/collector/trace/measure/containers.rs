//! What the standard containers own. Buffers count by capacity, without the allocator's overhead.

#![forbid(unsafe_code)]

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::mem::needs_drop;
use std::num::{Saturating, Wrapping};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, RwLock, TryLockError, TryLockResult};

use super::Meter;
use super::plan::Plan;
use crate::collector::trace::Leaf;

/// A type whose buffers can be measured whatever they hold. Users cannot name the trait, so
/// `measure` is never their code.
pub trait Container {
    /// What it holds, in the order of its type parameters. An absent part is `()`.
    type First: ?Sized;
    type Second: ?Sized;

    fn measure<A: Plan<Self::First>, B: Plan<Self::Second>>(&self, meter: &mut Meter);
}

/// Implements [`Container`]. An entry reads `[params] Type: (First, Second), |value, meter| body;`,
/// and the body has the parts' plans as `A` and `B`.
macro_rules! owners {
    ($(
        [$($params:tt)*] $ty:ty: ($first:ty, $second:ty), |$value:ident, $meter:ident| $body:expr;
    )+) => {$(
        impl<$($params)*> $crate::collector::trace::measure::containers::Container for $ty {
            type First = $first;
            type Second = $second;

            #[inline]
            fn measure<A, B>(&self, $meter: &mut $crate::collector::trace::measure::Meter)
            where
                A: $crate::collector::trace::measure::plan::Plan<$first>,
                B: $crate::collector::trace::measure::plan::Plan<$second>,
            {
                let $value = self;
                $body;
            }
        }
    )+};
}
pub(crate) use owners;

owners! {
    [T] Option<T>: (T, ()), |option, meter| if let Some(value) = option {
        A::measure(value, meter);
    };
    [T, E] Result<T, E>: (T, E), |result, meter| match result {
        Ok(value) => A::measure(value, meter),
        Err(error) => B::measure(error, meter),
    };
    [T, U] (T, U): (T, U), |pair, meter| {
        A::measure(&pair.0, meter);
        B::measure(&pair.1, meter);
    };
    [T] Reverse<T>: (T, ()), |wrapper, meter| A::measure(&wrapper.0, meter);
    [T] Wrapping<T>: (T, ()), |wrapper, meter| A::measure(&wrapper.0, meter);
    [T] Saturating<T>: (T, ()), |wrapper, meter| A::measure(&wrapper.0, meter);
    [T: ?Sized] Leaf<T>: (T, ()), |wrapper, meter| A::measure(&wrapper.0, meter);
    [T: ToOwned + ?Sized] Cow<'_, T>: (T::Owned, ()), |cow, meter| if let Cow::Owned(value) = cow {
        A::measure(value, meter);
    };

    [T: ?Sized] Box<T>: (T, ()), |boxed, meter| pointee::<T, A>(boxed, 1, meter);
    [T: ?Sized] Pin<Box<T>>: (T, ()), |boxed, meter| pointee::<T, A>(boxed, 1, meter);
    [T: ?Sized] Rc<T>: (T, ()), |rc, meter| if !meter.is_beside_scopes {
        pointee::<T, A>(rc, Rc::strong_count(rc), meter);
    };
    [T: ?Sized] Arc<T>: (T, ()), |arc, meter| {
        // Another owner may be a thread whose own `try_lock` must not fail.
        let (owners, was_beside_scopes) = (Arc::strong_count(arc), meter.is_beside_scopes);
        meter.is_beside_scopes |= owners > 1 && !meter.is_exact();
        pointee::<T, A>(arc, owners, meter);
        meter.is_beside_scopes = was_beside_scopes;
    };

    [T] [T]: (T, ()), |items, meter| slice::<T, A>(items, meter);
    [T, const N: usize] [T; N]: (T, ()), |items, meter| slice::<T, A>(items, meter);
    [T] Vec<T>: (T, ()), |list, meter| {
        meter.add_slots::<T>(list.len(), list.capacity());
        slice::<T, A>(list, meter);
    };
    [T] BinaryHeap<T>: (T, ()), |queue, meter| {
        meter.add_slots::<T>(queue.len(), queue.capacity());
        slice::<T, A>(queue.as_slice(), meter);
    };
    [T] VecDeque<T>: (T, ()), |list, meter| {
        meter.add_slots::<T>(list.len(), list.capacity());
        if needs_drop::<T>() {
            meter.indexed(list.len(), |index, meter| A::measure(&list[index], meter));
        }
    };
    [T] LinkedList<T>: (T, ()), |list, meter| {
        meter.add_buffer::<(T, [usize; 2])>(list.len());
        values::<T, A>(list.iter(), meter);
    };
    [T] BTreeSet<T>: (T, ()), |set, meter| {
        meter.add_buffer::<T>(tree_slots(set.len()));
        values::<T, A>(set.iter(), meter);
    };
    [K, V] BTreeMap<K, V>: (K, V), |map, meter| {
        meter.add_buffer::<(K, V)>(tree_slots(map.len()));
        pairs::<K, V, A, B>(map.iter(), meter);
    };
    [T, S] HashSet<T, S>: (T, ()), |set, meter| {
        hash_table::<T>(set.len(), set.capacity(), meter);
        values::<T, A>(set.iter(), meter);
    };
    [K, V, S] HashMap<K, V, S>: (K, V), |map, meter| {
        hash_table::<(K, V)>(map.len(), map.capacity(), meter);
        pairs::<K, V, A, B>(map.iter(), meter);
    };

    [T: ?Sized] RefCell<T>: (T, ()), |it, meter| if !meter.is_beside_scopes {
        lending_cell::<T, A>(it.try_borrow().ok().as_deref(), meter);
    };
    [T] OnceCell<T>: (T, ()), |it, meter| if !meter.is_beside_scopes {
        cell::<T, A>(it.get(), meter);
    };
    [T] OnceLock<T>: (T, ()), |it, meter| cell::<T, A>(it.get(), meter);
    [T: ?Sized] Mutex<T>: (T, ()), |it, meter| if needs_drop::<T>() && !meter.is_beside_scopes {
        lending_cell::<T, A>(guard(it.try_lock()).as_deref(), meter);
    };
    [T: ?Sized] RwLock<T>: (T, ()), |it, meter| if needs_drop::<T>() && !meter.is_beside_scopes {
        lending_cell::<T, A>(guard(it.try_read()).as_deref(), meter);
    };
}

/// Each of several owners gets an equal share of the allocation, and of what that owns.
#[inline]
fn pointee<T: ?Sized, A: Plan<T>>(value: &T, owners: usize, meter: &mut Meter) {
    let owners = owners.max(1);
    meter.add(size_of_val(value) / owners);
    if needs_drop::<T>() && owners == 1 {
        meter.descend(|meter| A::measure(value, meter));
    } else if needs_drop::<T>() && meter.is_exact() {
        meter.share(std::ptr::from_ref(value).addr(), owners, &|meter| A::measure(value, meter));
    } else if needs_drop::<T>() {
        meter.sample_share(owners, &|meter| A::measure(value, meter));
    }
}

#[inline]
pub(crate) fn slice<T, A: Plan<T>>(items: &[T], meter: &mut Meter) {
    if needs_drop::<T>() {
        meter.indexed(items.len(), |index, meter| A::measure(&items[index], meter));
    }
}

#[inline]
pub(crate) fn values<'a, T: 'a, A: Plan<T>>(
    items: impl ExactSizeIterator<Item = &'a T>,
    meter: &mut Meter,
) {
    if needs_drop::<T>() {
        meter.elements(items.len(), items, A::measure);
    }
}

#[inline]
pub(crate) fn pairs<'a, K: 'a, V: 'a, A: Plan<K>, B: Plan<V>>(
    items: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    meter: &mut Meter,
) {
    if needs_drop::<(K, V)>() {
        meter.elements(items.len(), items, |(key, value), meter| {
            A::measure(key, meter);
            B::measure(value, meter);
        });
    }
}

/// A Swiss table is at most seven eighths full, and has a control byte for each slot.
#[inline]
pub(crate) fn hash_table<T>(len: usize, capacity: usize, meter: &mut Meter) {
    let slots = capacity.saturating_add(capacity / 7);
    meter.add_slots::<T>(len, slots);
    meter.add_slots::<u8>(len, slots);
}

/// A B-tree does not tell its capacity. Its nodes are about two thirds full.
fn tree_slots(len: usize) -> usize {
    len.saturating_add(len / 2)
}

/// `contents` is `None` if the cell is in use.
#[inline]
fn lending_cell<T: ?Sized, A: Plan<T>>(contents: Option<&T>, meter: &mut Meter) {
    if contents.is_none() {
        meter.note_lent_value();
    }
    cell::<T, A>(contents, meter);
}

/// `contents` is `None` if the cell is empty or in use.
#[inline]
pub(crate) fn cell<T: ?Sized, A: Plan<T>>(contents: Option<&T>, meter: &mut Meter) {
    if needs_drop::<T>() {
        meter.note_cell();
        if let Some(contents) = contents {
            A::measure(contents, meter);
        }
    }
}

fn guard<G>(attempt: TryLockResult<G>) -> Option<G> {
    match attempt {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
