//! What the collector knows about the type of an object.

use std::any::type_name;
use std::mem::needs_drop;
use std::ptr::NonNull;

use super::ObjectPtr;
use crate::collector::{Marker, Task};
use crate::inspect::Walker;
use crate::{Trace, Tracer};

/// Each function takes an allocated object that has this vtable. All but `drop` need a pause.
#[repr(align(8))]
pub(crate) struct VTable {
    pub(crate) trace: unsafe fn(ObjectPtr, &mut Marker),
    /// Traces only the part around a written address, if the type can. Says whether it did.
    pub(crate) trace_around: unsafe fn(ObjectPtr, usize, &mut Marker) -> bool,
    pub(crate) walk: unsafe fn(ObjectPtr, &mut Walker<'_>),
    /// Returns the bytes outside the heap that it freed and that the heap was counting.
    pub(crate) drop: Option<unsafe fn(ObjectPtr) -> usize>,
    pub(crate) type_name: fn() -> &'static str,
}

/// Slices are traced this many elements at a time, so that a pause can end inside one.
const CHUNK: usize = if cfg!(miri) { 4 } else { 256 };

impl VTable {
    pub(crate) const fn of<'gc, T: Trace<'gc>>() -> Self {
        Self {
            // SAFETY: I5. The object is a `T`.
            trace: |object, marker| unsafe { object.payload::<T>().as_ref() }.trace(marker),
            trace_around: |_, _, _| false,
            // SAFETY: I5. The object is a `T`.
            walk: |object, walker| unsafe { object.payload::<T>().as_ref() }.trace(walker),
            drop: if needs_drop::<T>() {
                Some(|object| {
                    // SAFETY: I9. The object is a `T`, and is dropped once.
                    unsafe { object.payload::<T>().drop_in_place() };
                    0
                })
            } else {
                None
            },
            type_name: type_name::<T>,
        }
    }

    pub(crate) const fn of_slice<'gc, T: Trace<'gc>>() -> Self {
        Self {
            // SAFETY: I5. The object is a `[T]`.
            trace: |object, marker| unsafe { trace_from::<T>(object, 0, marker) },
            trace_around: |object, address, marker| {
                // SAFETY: I5. The object is a `[T]`.
                let items = unsafe { elements::<T>(object).as_ref() };
                let index = address.wrapping_sub(object.addr()).checked_div(size_of::<T>());
                index.and_then(|index| items.get(index)).map(|item| item.trace(marker)).is_some()
            },
            walk: |object, walker| {
                // SAFETY: I5. The object is a `[T]`.
                let items = unsafe { elements::<T>(object).as_ref() };
                if T::NEEDS_TRACE {
                    items.iter().enumerate().for_each(|(index, item)| walker.element(index, item));
                }
            },
            drop: if needs_drop::<T>() {
                Some(|object| {
                    // SAFETY: I9. The object is a `[T]`, and is dropped once.
                    unsafe { elements::<T>(object).drop_in_place() };
                    0
                })
            } else {
                None
            },
            type_name: type_name::<[T]>,
        }
    }
}

/// # Safety
///
/// The object is a `[T]`.
unsafe fn elements<T>(object: ObjectPtr) -> NonNull<[T]> {
    // SAFETY: I5. Allocating a slice wrote its length.
    NonNull::slice_from_raw_parts(object.payload(), unsafe { object.length().read() })
}

/// # Safety
///
/// The object is a `[T]` of at least `start` elements.
unsafe fn trace_from<'gc, T: Trace<'gc>>(object: ObjectPtr, start: usize, marker: &mut Marker) {
    if !T::NEEDS_TRACE {
        return;
    }
    // SAFETY: I5. Passed on from the caller.
    let rest = &unsafe { elements::<T>(object).as_ref() }[start..];
    let chunk = &rest[..rest.len().min(CHUNK)];
    if chunk.len() < rest.len() {
        marker.resume_later(Task { run: trace_from::<T>, object, index: start + CHUNK });
    }
    marker.spend(chunk.len());
    chunk.iter().for_each(|item| item.trace(marker));
}
