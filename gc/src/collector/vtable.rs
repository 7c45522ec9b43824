//! What the collector knows about the type of an object, and the only calls through it.
//!
//! The marker and the walker are safe code. They hold only allocated objects (I1, I8), and reach
//! an object's type through its header, here.

use std::any::type_name;
use std::mem::needs_drop;
use std::ops::Range;
use std::ptr::{self, NonNull};

use super::trace::internal::{Meter, Role};
use super::trace::visit::nested;
use super::walker::Walker;
use super::{Clearing, Marker};
use crate::space::{Doomed, Kind, ObjectPtr};
use crate::sys::Allocation;
use crate::sys::has_skipped_destructors;
use crate::{Trace, Tracer};

/// Code to run on an object after a pause. Its second argument is a `&Mutation` of the heap.
pub(crate) type Callback = unsafe fn(ObjectPtr, NonNull<()>);

/// Proof that no scope of a heap is open, and that none will open while it exists (I3).
pub(crate) struct PauseToken(());

impl PauseToken {
    /// # Safety
    ///
    /// That holds for every heap that it is used with.
    pub(crate) unsafe fn new() -> Self {
        Self(())
    }
}

/// An object of the library's that speaks to the marker itself: to be traced in pieces, or to hold
/// others weakly. Like [`Trace`], an impl has to show every pointer that the object keeps.
pub(crate) trait Scan: Sized {
    const ROLE: Role;
    /// Whether `trace` and `resume` may run beside scopes. Otherwise all of this runs in a pause.
    const IS_CONCURRENT: bool = false;

    fn type_name() -> &'static str {
        type_name::<Self>()
    }

    /// Starts on the object, for [`Marker::reason`].
    fn trace(&self, marker: &mut Marker);

    /// Traces a piece of what was given to [`Marker::resume_later`], or an element that `locate`
    /// found, or goes on after [`Marker::defer`]. The object may have changed meanwhile.
    fn resume(&self, _range: Range<usize>, _marker: &mut Marker) {}

    /// The element that holds the cell at `address`, which was written. If there is none, `trace`
    /// runs again.
    fn locate(&self, _address: usize) -> Option<usize> {
        None
    }

    /// After [`Marker::hold`]: clears some references to the dead, and says whether that was the
    /// last. `None` means that marking was given up.
    fn settle(&self, _clearing: Option<&mut Clearing<'_>>) -> bool {
        true
    }

    fn walk(&self, walker: &mut Walker<'_>);

    /// Adds the bytes that it owns and that the heap does not count as external.
    fn measure(&self, _meter: &mut Meter) {}

    /// Gives up the buffer that the heap counts as external for it, just before it is dropped.
    fn take_external(&mut self) -> Option<Allocation> {
        None
    }
}

/// Each function takes an allocated object that has this vtable.
#[repr(align(8))]
pub(crate) struct VTable {
    /// Given this vtable, it may go on with the marker's next objects while they have it too.
    trace: unsafe fn(ObjectPtr, &mut Marker, Option<&'static VTable>),
    parts: Option<&'static Parts>,
    walk: unsafe fn(ObjectPtr, &mut Walker<'_>),
    measure: Option<unsafe fn(ObjectPtr, &mut Meter)>,
    drop: Option<unsafe fn(ObjectPtr, &mut Freed)>,
    pub(crate) type_name: fn() -> &'static str,
    pub(crate) role: Role,
    pub(crate) kind: Kind,
}

/// The methods of [`Scan`] that a plain object has no use for.
struct Parts {
    resume: unsafe fn(ObjectPtr, Range<usize>, &mut Marker),
    locate: unsafe fn(ObjectPtr, usize, &mut Marker) -> Option<usize>,
    settle: unsafe fn(ObjectPtr, Option<&mut Clearing<'_>>) -> bool,
}

/// # Safety
///
/// The object is a `T`, which stays allocated for `'a`.
#[inline(always)]
unsafe fn value<'a, T>(object: ObjectPtr) -> &'a T {
    // SAFETY: I5. Passed on from the caller.
    unsafe { object.payload().as_ref() }
}

/// # Safety
///
/// The object is a `[T]`.
#[inline(always)]
unsafe fn elements<T>(object: ObjectPtr) -> NonNull<[T]> {
    // SAFETY: I5. Allocating a slice wrote its length.
    NonNull::slice_from_raw_parts(object.payload(), unsafe { object.length(None).read() })
}

/// What `value` owns outside the heap, from a sample if it is long.
#[inline(always)]
pub(crate) fn owned_bytes<'gc, T: Trace<'gc> + ?Sized>(value: &T) -> Meter {
    let mut meter = Meter::sampling();
    meter.measure(value);
    meter
}

const fn kind_of<T>(needs_trace: bool) -> Kind {
    match (needs_drop::<T>(), needs_trace) {
        (true, _) => Kind::Dropped,
        (false, true) => Kind::Traced,
        (false, false) => Kind::Leaf,
    }
}

impl VTable {
    pub(crate) const fn of<'gc, T: Trace<'gc>>() -> Self {
        // SAFETY: I5, I9. The object is a `T`, and is dropped once.
        unsafe {
            Self {
                trace: |mut object, marker, run| loop {
                    nested(marker, value::<T>(object));
                    if needs_drop::<T>() {
                        marker.count_owned();
                    }
                    let Some(next) = run.and_then(|vtable| marker.next_of(vtable)) else { return };
                    object = next;
                },
                parts: None,
                walk: |object, walker| value::<T>(object).trace(walker),
                measure: if needs_drop::<T>() {
                    Some(|object, meter| value::<T>(object).__measure(meter))
                } else {
                    None
                },
                drop: if needs_drop::<T>() {
                    Some(|object, _| object.payload::<T>().drop_in_place())
                } else {
                    None
                },
                type_name: type_name::<T>,
                role: T::__ROLE,
                kind: kind_of::<T>(T::NEEDS_TRACE),
            }
        }
    }

    pub(crate) const fn of_slice<'gc, T: Trace<'gc>>() -> Self {
        // SAFETY: I5, I9. The object is a `[T]`, and is dropped once.
        unsafe {
            Self {
                trace: |object, marker, _| {
                    let items = elements::<T>(object).as_ref();
                    if T::NEEDS_TRACE && items.len() > Marker::PIECE {
                        marker.resume_later(0..items.len());
                    } else if T::NEEDS_TRACE {
                        marker.trace_elements(items);
                    }
                    if needs_drop::<T>() {
                        marker.count_owned();
                    }
                },
                parts: Some(
                    const {
                        &Parts {
                            resume: |object, range, marker| {
                                marker.trace_elements(&elements::<T>(object).as_ref()[range]);
                            },
                            locate: |object, address, _| {
                                let offset = address.wrapping_sub(object.addr());
                                let index = offset.checked_div(size_of::<T>())?;
                                (index < elements::<T>(object).len()).then_some(index)
                            },
                            settle: |_, _| true,
                        }
                    },
                ),
                walk: |object, walker| {
                    let items = if T::NEEDS_TRACE { elements::<T>(object).as_ref() } else { &[] };
                    items.iter().enumerate().for_each(|(index, item)| walker.element(index, item));
                },
                measure: if needs_drop::<T>() {
                    Some(|object, meter| elements::<T>(object).as_ref().__measure(meter))
                } else {
                    None
                },
                drop: if needs_drop::<T>() {
                    Some(|object, _| elements::<T>(object).drop_in_place())
                } else {
                    None
                },
                type_name: type_name::<[T]>,
                role: <[T]>::__ROLE,
                kind: kind_of::<T>(T::NEEDS_TRACE),
            }
        }
    }

    pub(crate) const fn of_scanned<T: Scan>() -> Self {
        // SAFETY: I3, I5, I9. The object is a `T`, and is dropped once. The marker is in a pause
        // unless `T` needs none, and nothing else is called outside one.
        unsafe {
            Self {
                trace: |object, marker, _| {
                    if T::IS_CONCURRENT || marker.is_in_pause_or_postpone() {
                        value::<T>(object).trace(marker);
                        marker.count_owned();
                    }
                },
                parts: Some(
                    const {
                        &Parts {
                            resume: |object, range, marker| {
                                if T::IS_CONCURRENT || marker.is_in_pause_or_postpone() {
                                    value::<T>(object).resume(range, marker);
                                }
                            },
                            locate: |object, address, marker| {
                                let may_read = T::IS_CONCURRENT || marker.is_in_pause_or_postpone();
                                may_read.then(|| value::<T>(object).locate(address))?
                            },
                            settle: |object, clearing| value::<T>(object).settle(clearing),
                        }
                    },
                ),
                walk: |object, walker| value::<T>(object).walk(walker),
                measure: Some(|object, meter| value::<T>(object).measure(meter)),
                drop: if needs_drop::<T>() {
                    Some(|object, freed| {
                        freed.add(object.payload::<T>().as_mut().take_external());
                        object.payload::<T>().drop_in_place();
                    })
                } else {
                    None
                },
                type_name: T::type_name,
                role: T::ROLE,
                kind: kind_of::<T>(true),
            }
        }
    }

    /// The same, under another name in reports.
    pub(crate) const fn shown_as(self, type_name: fn() -> &'static str, role: Role) -> Self {
        Self { type_name, role, ..self }
    }

    /// Adds what `object` owns to `meter`.
    ///
    /// # Safety
    ///
    /// `object` is alive and has this vtable, which is not that of a [`Scan`] unless this is a pause.
    pub(crate) unsafe fn measure(&self, object: ObjectPtr, meter: &mut Meter) {
        // SAFETY: I5. Passed on from the caller.
        self.measure.inspect(|measure| unsafe { measure(object, meter) });
    }
}

/// An object with its vtable, which only its header can give.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub(super) object: ObjectPtr,
    pub(super) vtable: &'static VTable,
}

/// What a header holds. Scopes never read it, so it is the collector's to use (I3).
pub(super) enum Header {
    Typed(Typed),
    /// The newest of the values that wait for this key. See [`parking`](super::parking).
    Parked(usize),
}

impl Header {
    #[inline(always)]
    pub(super) fn is(object: ObjectPtr, vtable: &VTable) -> bool {
        // SAFETY: I3, I5. Allocation wrote the header.
        ptr::addr_eq(unsafe { object.header().read() }, vtable)
    }

    #[inline]
    pub(super) fn of(object: ObjectPtr) -> Self {
        // SAFETY: I3, I5. It is a vtable, which is aligned, unless `park` has put an odd word there.
        unsafe {
            let word = object.header().read();
            match word.addr() & 1 {
                0 => Self::Typed(Typed { object, vtable: &*word.cast() }),
                _ => Self::Parked(word.addr() >> 1),
            }
        }
    }
}

impl Typed {
    #[inline]
    pub(super) fn park(self, index: usize) {
        // SAFETY: I3. The header is the collector's.
        unsafe { self.object.header().write(ptr::without_provenance(index << 1 | 1)) };
    }

    #[inline]
    pub(super) fn restore_header(self) {
        // SAFETY: I3, I5. The header is the collector's, and this is what allocation wrote.
        unsafe { self.object.header().write(ptr::from_ref(self.vtable).cast()) };
    }

    #[inline(always)]
    pub(super) fn trace(self, marker: &mut Marker) {
        // SAFETY: I3, I5. It is the object's vtable. Only a collection has a marker.
        unsafe { (self.vtable.trace)(self.object, marker, None) }
    }

    /// Traces the object, and then those of its type that follow it, with no call for each.
    #[inline(always)]
    pub(super) fn trace_run(self, marker: &mut Marker) {
        // SAFETY: I3, I5. As in `trace`, and `next_of` gives only objects that have this vtable.
        unsafe { (self.vtable.trace)(self.object, marker, Some(self.vtable)) }
    }

    pub(super) fn resume(self, range: Range<usize>, marker: &mut Marker) {
        // SAFETY: I3, I5. As in `trace`.
        self.vtable.parts.inspect(|parts| unsafe { (parts.resume)(self.object, range, marker) });
    }

    #[inline]
    pub(super) fn locate(self, address: usize, marker: &mut Marker) -> Option<usize> {
        // SAFETY: I3, I5. It is the object's vtable.
        self.vtable.parts.and_then(|parts| unsafe { (parts.locate)(self.object, address, marker) })
    }

    pub(super) fn settle(self, clearing: Option<&mut Clearing<'_>>) -> bool {
        // SAFETY: I3, I5. It is the object's vtable, and clearing runs in a pause.
        self.vtable.parts.is_none_or(|parts| unsafe { (parts.settle)(self.object, clearing) })
    }

    pub(super) fn walk(self, walker: &mut Walker<'_>, _: &PauseToken) {
        // SAFETY: I3, I5. It is the object's vtable.
        unsafe { (self.vtable.walk)(self.object, walker) }
    }

    /// Only for an object that may be traced now.
    pub(super) fn measure(self, meter: &mut Meter) {
        // SAFETY: I3, I5. It is the object's vtable.
        unsafe { self.vtable.measure(self.object, meter) }
    }
}

/// The external buffers that destructors have given up.
#[derive(Default)]
pub(crate) struct Freed {
    pub(crate) bytes: usize,
    /// Those that take so long to free that it should be done in pieces.
    pub(crate) large: Vec<Allocation>,
}

impl Freed {
    const LARGE_BYTES: usize = 1 << 20;

    #[inline]
    fn add(&mut self, buffer: Option<Allocation>) {
        if let Some(buffer) = buffer {
            self.bytes = self.bytes.saturating_add(buffer.size());
            if buffer.size() > Self::LARGE_BYTES {
                self.large.push(buffer);
            }
        }
    }
}

/// Runs the next destructor of `doomed`, and says whether there was one.
#[inline]
pub(crate) fn destroy_next(doomed: &mut Doomed, freed: &mut Freed) -> bool {
    let Some(header) = doomed.next().map(Header::of) else { return false };
    let Header::Typed(Typed { object, vtable }) = header else {
        unreachable!("headers are restored before the sweep");
    };
    if has_skipped_destructors() {
        let mut meter = Meter::exact();
        // SAFETY: I5, I19. It is the object's vtable, and measuring follows no pointer of the heap's.
        unsafe { vtable.measure(object, &mut meter) };
        if meter.saw_lent_value() {
            return true;
        }
    }
    // SAFETY: I9. The object is dead, and the batch has given it up.
    vtable.drop.inspect(|drop| unsafe { drop(object, freed) });
    true
}
