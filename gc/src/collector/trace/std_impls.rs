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
use std::marker::PhantomPinned;
use std::num::{self, Saturating, Wrapping};
use std::path::{Path, PathBuf};
use std::sync::{self, Arc, Condvar, Mutex, OnceLock, RwLock, atomic, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{net, ops, rc, thread};

use super::impls::{containers, leaves, measure_traced};
use super::measure::containers::Container;
use super::measure::length::ByName;
use super::measure::plan::{Opaque, Plan};
use super::pointers::address_of;
use super::visit::{self, Key};
use super::{Leaf, Measured, Meter, Rebrand, Trace, Tracer};

leaves! { (), bool, f32, f64, Infallible, PhantomPinned, TypeId, cmp::Ordering }
leaves! { CStr }
leaves! { Duration, Instant, SystemTime, Condvar, thread::ThreadId, ops::RangeFull }
leaves! {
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
    [T] ops::Range<T>, [T] ops::RangeInclusive<T>, [T] ops::RangeFrom<T>,
    [T] ops::RangeTo<T>, [T] ops::RangeToInclusive<T>, [T] ops::Bound<T>,
}

// These share their contents or change them behind the write barrier's back, so they must not hold
// a heap pointer.
leaves! {
    [T] OnceCell<T>, [T] OnceLock<T>, [T] atomic::AtomicPtr<T>,
    [T] mpsc::Sender<T>, [T] mpsc::SyncSender<T>, [T] mpsc::Receiver<T>,
}
leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            ByName::measure(self, meter);
        }
    }
    [T: ?Sized] Cell<T>,
}

leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, _: &mut Meter) {}
    }
    [T: ?Sized] rc::Weak<T>, [T: ?Sized] sync::Weak<T>,
}
leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            meter.note_opaque(&self.0);
        }
    }
    [T: ?Sized] Leaf<T>,
}

/// Cells in which a collection can grow. Their contents are `'static` too, and implement `Trace`
/// only so that they can be measured.
macro_rules! measured_cells {
    ($($Cell:ident),+) => {$(
        // SAFETY: I2. A `'static` type has no brand, so it owns no pointer and no writable cell.
        unsafe impl<'gc, T: Trace<'gc> + ?Sized> Trace<'gc> for $Cell<T>
        where
            Self: 'static,
        {
            const NEEDS_TRACE: bool = false;
            #[doc(hidden)]
            const __IS_BUILT_IN: bool = true;
            #[doc(hidden)]
            const __ROLE: super::Role = T::__ROLE;

            #[inline]
            fn trace<Tr: Tracer<'gc>>(&self, _: &mut Tr) {}

            #[doc(hidden)]
            #[inline]
            fn __measure(&self, meter: &mut Meter) {
                measure_traced(self, meter);
            }
        }

        impl<T: ?Sized + 'static> Rebrand<'_> for $Cell<T> {
            type At = Self;
        }
    )+};
}

measured_cells!(RefCell, Mutex, RwLock);

// A bound on `T` would keep `Rc<Foreign>` out of every property and list.
leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            self.measure::<ByName, Opaque>(meter);
        }

        #[doc(hidden)]
        fn __as_key(&self) -> Option<Key<'_>> {
            shared_text(self)
        }
    }
    [T: ?Sized] rc::Rc<T>, [T: ?Sized] Arc<T>,
}

/// Leaves that reports show when they are the keys of a map.
macro_rules! keys {
    ($(|$value:ident| $key:expr => $($ty:ty),+;)+) => {$(
        leaves! {
            with {
                #[doc(hidden)]
                fn __as_key(&self) -> Option<Key<'_>> {
                    let $value = self;
                    Some($key)
                }
            }
            $($ty),+
        }
    )+};
}

keys! {
    |number| Key::Unsigned(*number as _) => u8, u16, u32, u64, u128, usize;
    |number| Key::Signed(*number as _) => i8, i16, i32, i64, i128, isize;
    |number| Key::Unsigned(number.get() as _) => num::NonZeroU8, num::NonZeroU16, num::NonZeroU32,
        num::NonZeroU64, num::NonZeroU128, num::NonZeroUsize;
    |number| Key::Signed(number.get() as _) => num::NonZeroI8, num::NonZeroI16, num::NonZeroI32,
        num::NonZeroI64, num::NonZeroI128, num::NonZeroIsize;
    |letter| Key::Char(*letter) => char;
    |text| Key::Text(OsStr::new(text)) => str, Path, OsStr;
}

leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            meter.add_slots::<u8>(AsRef::<OsStr>::as_ref(self).len(), self.capacity());
        }

        #[doc(hidden)]
        fn __as_key(&self) -> Option<Key<'_>> {
            Some(Key::Text(self.as_ref()))
        }
    }
    String, PathBuf, OsString
}
leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            if let Some(Cow::<str>::Owned(text)) = (self as &dyn Any).downcast_ref() {
                meter.add_slots::<u8>(text.len(), text.capacity());
            }
        }

        #[doc(hidden)]
        fn __as_key(&self) -> Option<Key<'_>> {
            shared_text(self)
        }
    }
    [T: ?Sized] &'static T, [T: ToOwned + ?Sized] Cow<'static, T>,
}
leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            meter.add(self.as_bytes_with_nul().len());
        }
    }
    CString
}
leaves! {
    with {
        #[doc(hidden)]
        #[inline]
        fn __measure(&self, meter: &mut Meter) {
            meter.add(Measured::bytes(self));
        }
    }
    [T] Measured<T>
}

/// The text behind a pointer whose impl knows nothing of its target.
fn shared_text(pointer: &dyn Any) -> Option<Key<'_>> {
    fn text<P: ops::Deref<Target: AsRef<OsStr>> + 'static>(pointer: &dyn Any) -> Option<Key<'_>> {
        pointer.downcast_ref::<P>().map(|pointer| Key::Text((**pointer).as_ref()))
    }
    let kinds = [
        text::<&str>,
        text::<Cow<'_, str>>,
        text::<rc::Rc<str>>,
        text::<Arc<str>>,
        text::<rc::Rc<String>>,
        text::<Arc<String>>,
    ];
    kinds.iter().find_map(|text| text(pointer))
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

#[inline]
pub(super) fn elements<'a, 'gc, T: Trace<'gc> + 'a>(
    elements: impl IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
    tracer: &mut impl Tracer<'gc>,
) {
    let elements = elements.into_iter();
    tracer.work(elements.len());
    for (index, element) in elements.enumerate() {
        tracer.element(index, element);
    }
}

/// The elements of a set whose order means nothing.
#[inline]
pub(super) fn members<'a, 'gc, T: Trace<'gc> + 'a>(
    members: impl IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
    tracer: &mut impl Tracer<'gc>,
) {
    entries(members.into_iter().map(|member| (member, &())), tracer);
}

/// A key and its value share one index, their position in the iteration.
#[inline]
pub(super) fn entries<'a, 'gc, K: Trace<'gc> + 'a, V: Trace<'gc> + 'a, Tr: Tracer<'gc>>(
    entries: impl IntoIterator<Item = (&'a K, &'a V), IntoIter: ExactSizeIterator>,
    tracer: &mut Tr,
) {
    let entries = entries.into_iter();
    tracer.work(entries.len());
    for (index, (key, value)) in entries.enumerate() {
        let index = if const { Tr::LABELS_KEYS_BY_ADDRESS && K::NEEDS_TRACE } {
            address_of(key).unwrap_or(index)
        } else {
            index
        };
        tracer.element(index, key);
        visit::keyed(tracer, index, key, value);
    }
}

containers! {
    [T] [] Option<T> => Option<T::At>, |option, tracer| if let Some(value) = option {
        visit::nested(tracer, value);
    };
    [T, E] [] Result<T, E> => Result<T::At, E::At>, |result, tracer| match result {
        Ok(value) => visit::nested(tracer, value),
        Err(error) => visit::nested(tracer, error),
    };
    [T] [] Reverse<T> => Reverse<T::At>, |wrapper, tracer| visit::nested(tracer, &wrapper.0);
    [T] [] Wrapping<T> => Wrapping<T::At>, |wrapper, tracer| visit::nested(tracer, &wrapper.0);
    [T] [] Saturating<T> => Saturating<T::At>, |wrapper, tracer| visit::nested(tracer, &wrapper.0);

    [T] [const N: usize] [T; N] => [T::At; N], |array, tracer| elements(array, tracer);
    [T] [] Vec<T> => Vec<T::At>, |list, tracer| elements(list, tracer);
    [T] [] VecDeque<T> => VecDeque<T::At>, |list, tracer| elements(list, tracer);
    [T] [] LinkedList<T> => LinkedList<T::At>, |list, tracer| elements(list, tracer);
    [T] [] BinaryHeap<T> => BinaryHeap<T::At>, |queue, tracer| elements(queue, tracer);
    [T] [] BTreeSet<T> => BTreeSet<T::At>, |set, tracer| elements(set, tracer);
    [T] [S: 'static] HashSet<T, S> => HashSet<T::At, S>, |set, tracer| members(set, tracer);

    [K, V] [] BTreeMap<K, V> => BTreeMap<K::At, V::At>, |map, tracer| entries(map, tracer);
    [K, V] [S: 'static] HashMap<K, V, S> => HashMap<K::At, V::At, S>,
        |map, tracer| entries(map, tracer);
}

// A slice of one of the library's own types must not show that type's name either.
containers! {
    @one [T] [] [T] => [T::At], |slice, tracer| elements(slice, tracer),
    |meter| measure_traced(slice, meter), role = T::__ROLE
}

/// Covers every non-empty prefix of the second list.
macro_rules! tuples {
    ([$($done:tt)*] []) => {};
    ([$($T:ident $index:tt)*] [$Next:ident $next:tt $($rest:tt)*]) => {
        containers! {
            @one [$($T,)* $Next] [] ($($T,)* $Next,) => ($($T::At,)* $Next::At,), |tuple, tracer| {
                $(tracer.field(stringify!($index), &tuple.$index);)*
                tracer.field(stringify!($next), &tuple.$next);
            }, |meter| {
                $(meter.measure::<$T>(&tuple.$index);)*
                meter.measure::<$Next>(&tuple.$next);
            }
        }
        tuples!([$($T $index)* $Next $next] [$($rest)*]);
    };
}

tuples!([] [A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11]);
