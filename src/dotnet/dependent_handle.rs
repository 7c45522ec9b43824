//! One ephemeron, held from outside any scope.

use std::fmt;

use crate::{Fits, Gc, Local, Mode, Mutation, Rebrand, Root, Trace};
use ephemeron_gc::internal::{self, Admitted};

use crate::ConditionalWeakTable;

/// Keeps a value alive for as long as a key lives, and does not keep the key alive.
///
/// It is one entry of a [`ConditionalWeakTable`], held from outside any scope, so the value may
/// point back at the key. Both are cleared together when the key is freed, which is after its
/// finalizer. Dropping the handle releases the value.
///
/// As in a [`Root`], `K` and `V` are named under the brand `'static`.
///
/// ```
/// use ephemeron::{DependentHandle, prelude::*};
///
/// let heap = Heap::new();
/// let (button, tooltip) = heap.mutate(|mc| {
///     let button = mc.alloc(String::from("save"));
///     (mc.root(button), DependentHandle::new(mc, button, mc.alloc_str("Writes the file")))
/// });
/// heap.collect();
/// heap.mutate(|mc| assert_eq!(&*tooltip.value(mc).unwrap(), "Writes the file"));
/// drop(button);
/// heap.collect();
/// assert!(heap.mutate(|mc| tooltip.get(mc).is_none()));
/// ```
///
/// # Panics
///
/// Each method panics if `mc` belongs to another heap.
#[derive(Trace)]
pub struct DependentHandle<K: ?Sized + 'static, V: 'static, M: Mode = Local>(
    Root<ConditionalWeakTable<'static, K, V, M>, M>,
);

impl<K: ?Sized, V, M: Mode> DependentHandle<K, V, M> {
    /// Ties `value` to `key`. It is `Copy`: a pointer, a delegate or plain data.
    #[track_caller]
    pub fn new<'gc, Key, Value>(mc: &Mutation<'gc, M>, key: Gc<'gc, Key>, value: Value) -> Self
    where
        Key: Rebrand<'static, At = K> + ?Sized,
        Value: Rebrand<'static, At = V> + Trace<'gc> + Copy + Fits<M>,
        K: Rebrand<'gc, At = Key>,
        V: Rebrand<'gc, At = Value>,
    {
        let table = ConditionalWeakTable::<Key, Value, M>::new();
        table.add_or_update(mc, key, value);
        Self(mc.root(internal::alloc(mc, table, Admitted::thread_safe())))
    }

    /// The key and the value, unless the handle has been cleared.
    #[track_caller]
    pub fn get<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<(Gc<'gc, K::At>, V::At)>
    where
        K: Rebrand<'gc>,
        V: Rebrand<'gc, At: Trace<'gc> + Copy>,
    {
        self.0.get(mc).iter(mc).next()
    }

    /// The key, unless the handle has been cleared.
    #[track_caller]
    pub fn key<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<Gc<'gc, K::At>>
    where
        K: Rebrand<'gc>,
        V: Rebrand<'gc, At: Trace<'gc> + Copy>,
    {
        self.get(mc).map(|(key, _)| key)
    }

    /// The value, unless the handle has been cleared.
    #[track_caller]
    pub fn value<'gc>(&self, mc: &Mutation<'gc, M>) -> Option<V::At>
    where
        K: Rebrand<'gc>,
        V: Rebrand<'gc, At: Trace<'gc> + Copy>,
    {
        self.get(mc).map(|(_, value)| value)
    }

    /// Replaces the value and returns the old one. A cleared handle stays so, and returns `None`.
    #[track_caller]
    pub fn set_value<'gc>(&self, mc: &Mutation<'gc, M>, value: V::At) -> Option<V::At>
    where
        K: Rebrand<'gc>,
        V: Rebrand<'gc, At: Trace<'gc> + Copy + Fits<M>>,
    {
        self.0.get(mc).add_or_update(mc, self.key(mc)?, value)
    }
}

impl<K: ?Sized, V, M: Mode> fmt::Debug for DependentHandle<K, V, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DependentHandle").finish_non_exhaustive()
    }
}
