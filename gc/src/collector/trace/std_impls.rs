//! `Trace` and `Rebrand` for the standard library.
//!
//! Iterating or dropping these containers never calls a key's `Hash`, `Eq` or `Ord`, which could
//! follow a pointer to a freed object. Hashers are `'static`, so they hold none.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::{self, Reverse};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::convert::Infallible;
use std::error::Error;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::marker::{PhantomData, PhantomPinned};
use std::num::{self, Saturating, Wrapping};
use std::path::{Path, PathBuf};
use std::sync::{self, Arc, Condvar, Mutex, OnceLock, RwLock, atomic, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{net, ops, rc, thread};

use super::leaf::leaves;
use super::{Rebrand, Trace, Tracer};

leaves! { (), bool, char, f32, f64, Infallible, PhantomPinned, TypeId, cmp::Ordering }
leaves! { u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize }
leaves! { str, String, Path, PathBuf, OsStr, OsString, CStr, CString }
leaves! { Duration, Instant, SystemTime, Condvar, thread::ThreadId, ops::RangeFull }
leaves! {
    num::NonZeroU8, num::NonZeroU16, num::NonZeroU32, num::NonZeroU64, num::NonZeroU128,
    num::NonZeroI8, num::NonZeroI16, num::NonZeroI32, num::NonZeroI64, num::NonZeroI128,
    num::NonZeroUsize, num::NonZeroIsize,
    atomic::AtomicBool, atomic::AtomicUsize, atomic::AtomicIsize,
    atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32,
    atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32,
    net::IpAddr, net::Ipv4Addr, net::Ipv6Addr, net::SocketAddr, net::SocketAddrV4, net::SocketAddrV6,
    dyn Any, dyn Any + Send, dyn Any + Send + Sync,
    dyn Error, dyn Error + Send, dyn Error + Send + Sync,
}
#[cfg(target_has_atomic = "64")]
leaves! { atomic::AtomicU64, atomic::AtomicI64 }
leaves! {
    [T: ?Sized] &'static T, [T: ToOwned + ?Sized] Cow<'static, T>,
    [T] ops::Range<T>, [T] ops::RangeInclusive<T>, [T] ops::RangeFrom<T>,
    [T] ops::RangeTo<T>, [T] ops::RangeToInclusive<T>, [T] ops::Bound<T>,
}

// These share their contents or change them behind the write barrier's back, so they must not hold
// a heap pointer.
leaves! {
    [T: ?Sized] rc::Rc<T>, [T: ?Sized] rc::Weak<T>, [T: ?Sized] Arc<T>, [T: ?Sized] sync::Weak<T>,
    [T: ?Sized] Cell<T>, [T: ?Sized] RefCell<T>, [T: ?Sized] Mutex<T>, [T: ?Sized] RwLock<T>,
    [T] OnceCell<T>, [T] OnceLock<T>, [T] atomic::AtomicPtr<T>,
    [T] mpsc::Sender<T>, [T] mpsc::SyncSender<T>, [T] mpsc::Receiver<T>,
}

/// Signatures that borrow, such as `fn(&A)`, are left to `Leaf`: whether their impls overlap with
/// these may change in a later compiler.
macro_rules! functions {
    ($(($($A:ident),*))+) => {$(
        leaves!([R, $($A),*] fn($($A),*) -> R);
        functions!(@dyn [R, $($A),*] Fn($($A),*));
        functions!(@dyn [R, $($A),*] FnMut($($A),*));
        functions!(@dyn [R, $($A),*] FnOnce($($A),*));
    )+};
    (@dyn $params:tt $Fn:ident $arguments:tt) => {
        leaves! {
            $params dyn $Fn $arguments -> R,
            $params dyn $Fn $arguments -> R + Send,
            $params dyn $Fn $arguments -> R + Send + Sync,
        }
    };
}

functions! { () (A) (A, B) (A, B, C) (A, B, C, D) }

/// Implements both traits for types that are the only owner of their contents. An entry reads
/// `[traced params] [other params] Type => Rebranded, |value, tracer| body;`.
macro_rules! containers {
    ($(
        [$($T:ident),+] [$($params:tt)*] $ty:ty => $at:ty, |$value:ident, $tracer:ident| $body:expr;
    )+) => {$(
        // SAFETY: I2. The body reports all the contents, which cannot change through `&self`, and
        // the container's `Drop` runs no code of theirs but their own `Drop`.
        unsafe impl<'gc, $($T: Trace<'gc>,)+ $($params)*> Trace<'gc> for $ty {
            const NEEDS_TRACE: bool = $($T::NEEDS_TRACE)||+;

            #[inline]
            fn trace<Tr: Tracer<'gc>>(&self, $tracer: &mut Tr) {
                if Self::NEEDS_TRACE {
                    let $value = self;
                    $body;
                }
            }
        }

        impl<'g, $($T: Rebrand<'g, At: Sized>,)+ $($params)*> Rebrand<'g> for $ty {
            type At = $at;
        }
    )+};
}
#[cfg(any(feature = "hashbrown", feature = "indexmap", feature = "slotmap"))]
pub(super) use containers;

#[inline]
pub(super) fn elements<'a, 'gc, T: Trace<'gc> + 'a>(
    elements: impl IntoIterator<Item = &'a T>,
    tracer: &mut impl Tracer<'gc>,
) {
    for (index, element) in elements.into_iter().enumerate() {
        tracer.element(index, element);
    }
}

/// A key and its value share one index, their position in the iteration.
#[inline]
pub(super) fn entries<'a, 'gc, K: Trace<'gc> + 'a, V: Trace<'gc> + 'a>(
    entries: impl IntoIterator<Item = (&'a K, &'a V)>,
    tracer: &mut impl Tracer<'gc>,
) {
    for (index, (key, value)) in entries.into_iter().enumerate() {
        tracer.element(index, key);
        tracer.element(index, value);
    }
}

containers! {
    [T] [] Option<T> => Option<T::At>, |option, tracer| if let Some(value) = option {
        value.trace(tracer);
    };
    [T, E] [] Result<T, E> => Result<T::At, E::At>, |result, tracer| match result {
        Ok(value) => value.trace(tracer),
        Err(error) => error.trace(tracer),
    };
    [T] [] Reverse<T> => Reverse<T::At>, |wrapper, tracer| wrapper.0.trace(tracer);
    [T] [] Wrapping<T> => Wrapping<T::At>, |wrapper, tracer| wrapper.0.trace(tracer);
    [T] [] Saturating<T> => Saturating<T::At>, |wrapper, tracer| wrapper.0.trace(tracer);

    [T] [] [T] => [T::At], |slice, tracer| elements(slice, tracer);
    [T] [const N: usize] [T; N] => [T::At; N], |array, tracer| elements(array, tracer);
    [T] [] Vec<T> => Vec<T::At>, |list, tracer| elements(list, tracer);
    [T] [] VecDeque<T> => VecDeque<T::At>, |list, tracer| elements(list, tracer);
    [T] [] LinkedList<T> => LinkedList<T::At>, |list, tracer| elements(list, tracer);
    [T] [] BinaryHeap<T> => BinaryHeap<T::At>, |queue, tracer| elements(queue, tracer);
    [T] [] BTreeSet<T> => BTreeSet<T::At>, |set, tracer| elements(set, tracer);
    [T] [S: 'static] HashSet<T, S> => HashSet<T::At, S>, |set, tracer| elements(set, tracer);

    [K, V] [] BTreeMap<K, V> => BTreeMap<K::At, V::At>, |map, tracer| entries(map, tracer);
    [K, V] [S: 'static] HashMap<K, V, S> => HashMap<K::At, V::At, S>,
        |map, tracer| entries(map, tracer);
}

/// Covers every non-empty prefix of the second list.
macro_rules! tuples {
    ([$($done:tt)*] []) => {};
    ([$($T:ident $index:tt)*] [$Next:ident $next:tt $($rest:tt)*]) => {
        containers! {
            [$($T,)* $Next] [] ($($T,)* $Next,) => ($($T::At,)* $Next::At,), |tuple, tracer| {
                $(tracer.field(stringify!($index), &tuple.$index);)*
                tracer.field(stringify!($next), &tuple.$next);
            };
        }
        tuples!([$($T $index)* $Next $next] [$($rest)*]);
    };
}

tuples!([] [A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11]);

// SAFETY: I2. A box is the only owner of its content, and reports it.
unsafe impl<'gc, T: Trace<'gc> + ?Sized> Trace<'gc> for Box<T> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        T::trace(self, tracer);
    }
}

impl<'g, T: Rebrand<'g> + ?Sized> Rebrand<'g> for Box<T> {
    type At = Box<T::At>;
}

// SAFETY: I2. It owns nothing.
unsafe impl<'gc, T: ?Sized + 'gc> Trace<'gc> for PhantomData<T> {
    const NEEDS_TRACE: bool = false;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, _: &mut V) {}
}

impl<'g, T: Rebrand<'g> + ?Sized> Rebrand<'g> for PhantomData<T> {
    type At = PhantomData<T::At>;
}
