//! A pointer with a small number in its spare bits.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crate::collector::trace::visit::nested;
use crate::{Gc, Rebrand, Trace, Tracer};

/// An `Option<Gc<T>>` and a tag from 0 to 7, in one word, as an [`AtomicGc`](crate::AtomicGc) holds
/// them. Two are equal if they have the same tag and point to the same object.
///
/// ```
/// use ephemeron::sync::{AtomicGc, Tagged, prelude::*};
///
/// const REMOVED: usize = 1;
///
/// Heap::shared().mutate(|mc| {
///     let link = AtomicGc::from(mc.alloc("next"));
///     let before = link.fetch_or_tag(REMOVED);
///     assert_eq!(link.load_tagged(), before.with_tag(REMOVED));
///     assert!(link.compare_exchange_tagged(mc, before, Tagged::new(None, 0)).is_err());
/// });
/// ```
pub struct Tagged<'gc, T: 'gc> {
    /// Null or the payload of an object, plus the tag. A payload is aligned to 8 bytes.
    raw: *mut u8,
    target: PhantomData<Gc<'gc, T>>,
}

// SAFETY: I10. It is a `Gc` and a number.
unsafe impl<T: Send + Sync> Send for Tagged<'_, T> {}
// SAFETY: I10. As for `Send`.
unsafe impl<T: Send + Sync> Sync for Tagged<'_, T> {}

impl<'gc, T> Tagged<'gc, T> {
    /// The largest tag, whatever the type of the object.
    pub const MAX_TAG: usize = 0b111;

    /// `pointer` with `tag`.
    ///
    /// # Panics
    ///
    /// If `tag` is more than [`MAX_TAG`](Self::MAX_TAG).
    #[inline]
    #[track_caller]
    pub fn new(pointer: Option<Gc<'gc, T>>, tag: usize) -> Self {
        Self::from(pointer).with_tag(tag)
    }

    /// The pointer, without the tag.
    #[inline]
    pub fn pointer(self) -> Option<Gc<'gc, T>> {
        let payload = NonNull::new(self.raw.map_addr(|address| address & !Self::MAX_TAG));
        // SAFETY: I1. This is the `Gc` that went in, and tracing keeps its object alive.
        payload.map(|payload| unsafe { Gc::from_pointer(payload.cast()) })
    }

    /// The tag.
    #[inline]
    pub fn tag(self) -> usize {
        self.raw.addr() & Self::MAX_TAG
    }

    /// The same pointer with another tag.
    ///
    /// # Panics
    ///
    /// If `tag` is more than [`MAX_TAG`](Self::MAX_TAG).
    #[inline]
    #[must_use = "this returns a new value"]
    #[track_caller]
    pub fn with_tag(self, tag: usize) -> Self {
        assert!(
            tag <= Self::MAX_TAG,
            "a pointer has room for a tag from 0 to 7, and not for {tag}"
        );
        Self { raw: self.raw.map_addr(|address| address & !Self::MAX_TAG | tag), ..self }
    }

    #[inline]
    pub(crate) fn raw(self) -> *mut u8 {
        self.raw
    }

    /// # Safety
    ///
    /// `raw` came from [`Self::raw`] of this type, and its object has been traced since.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: *mut u8) -> Self {
        Self { raw, target: PhantomData }
    }
}

impl<'gc, T> From<Option<Gc<'gc, T>>> for Tagged<'gc, T> {
    #[inline]
    fn from(pointer: Option<Gc<'gc, T>>) -> Self {
        let raw = pointer.map_or(ptr::null_mut(), |gc| gc.pointer().as_ptr().cast::<u8>());
        debug_assert_eq!(raw.addr() & Self::MAX_TAG, 0);
        Self { raw, target: PhantomData }
    }
}

impl<'gc, T> From<Gc<'gc, T>> for Tagged<'gc, T> {
    #[inline]
    fn from(pointer: Gc<'gc, T>) -> Self {
        Some(pointer).into()
    }
}

// SAFETY: I2. It reports its one pointer.
unsafe impl<'gc, T> Trace<'gc> for Tagged<'gc, T> {
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        nested(tracer, &self.pointer());
    }
}

impl<'g, T: Rebrand<'g, At: Sized>> Rebrand<'g> for Tagged<'_, T> {
    type At = Tagged<'g, T::At>;
}

impl<T> Clone for Tagged<'_, T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Tagged<'_, T> {}

impl<T> Default for Tagged<'_, T> {
    #[inline]
    fn default() -> Self {
        None.into()
    }
}

impl<T> PartialEq for Tagged<'_, T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl<T> Eq for Tagged<'_, T> {}

impl<T> fmt::Debug for Tagged<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tagged").field(&self.with_tag(0).raw).field(&self.tag()).finish()
    }
}
