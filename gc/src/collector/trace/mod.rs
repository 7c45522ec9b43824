//! How the collector finds the pointers in a value.

mod drop_ban;
mod dynamic;
mod field;
mod foreign_impls;
mod impls;
mod leaf;
pub(crate) mod measure;
pub(crate) mod pointers;
mod rebrand;
mod role;
mod std_impls;
pub(crate) mod visit;

use drop_ban::{DropCouldFollowAFreedPointerSoMoveItToAStaticField, DropProbe};
pub use dynamic::DynTrace;
pub(crate) use impls::leaves;
pub use leaf::Leaf;
pub(crate) use measure::DESCRIPTOR_WEIGHT;
pub use measure::Measured;
pub(crate) use measure::Meter;
pub use rebrand::{Rebrand, Rootable, Storable};
pub(crate) use role::{MadeAt, Role};

/// A type whose heap pointers the collector can find. Write `#[derive(Trace)]`.
///
/// `'gc` is the brand of the scope that the pointers belong to. Pointers and cells implement the
/// trait for their own brand alone, so an object cannot point into another heap.
///
/// ```
/// use ephemeron::prelude::*;
///
/// #[derive(Trace)]
/// struct Window<'gc> {
///     title: String,
///     children: GcRefCell<'gc, Vec<Gc<'gc, Window<'gc>>>>,
/// }
///
/// Heap::new().mutate(|mc| {
///     let window = mc.alloc(Window { title: "main".into(), children: Default::default() });
///     window.children.borrow_mut(mc).push(window); // a cycle, and no leak
/// });
/// ```
///
/// # Safety
///
/// A hand-written impl promises that:
///
/// 1. `trace` passes on every pointer and cell that the value owns, and the value is their only
///    owner.
/// 2. They change only through [`GcCell`](crate::GcCell) or [`GcRefCell`](crate::GcRefCell).
/// 3. The type's `Drop` follows no heap pointer.
/// 4. `trace` uses no heap or handle. It may panic.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in the heap: derive `Trace` for it, or wrap it in `Leaf`",
    label = "the collector cannot see inside this type",
    note = "for a type of your own, add `#[derive(Trace)]`",
    note = "for a foreign `'static` type, mark the field `#[trace(skip)]` or wrap it in `Leaf`"
)]
pub unsafe trait Trace<'gc>: 'gc {
    /// False only if `trace` never does anything, which lets containers skip their elements.
    const NEEDS_TRACE: bool = true;

    /// Passes each part of the value to `tracer`.
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V);

    /// Whether the impl is derived or the library's, and so may run beside scopes. It says nothing
    /// of the value's parts.
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = false;

    /// What leak reports make of an object of this type.
    #[doc(hidden)]
    const __ROLE: Role = Role::User;

    /// Counts the bytes that the value owns outside the heap. It neither waits nor panics.
    #[doc(hidden)]
    #[inline]
    fn __measure(&self, meter: &mut Meter) {
        meter.note_opaque(self);
    }

    /// The value as a report shows it, when it is the key of a map.
    #[doc(hidden)]
    fn __as_key(&self) -> Option<visit::Key<'_>> {
        None
    }

    // The rest is for the derive, which trusts only the trait that it implements: any other name
    // might be the user's.

    #[doc(hidden)]
    #[inline]
    fn __trace_as<V: Tracer<'gc>>(&self, name: &'static str, tracer: &mut V) {
        tracer.field(name, self);
    }

    #[doc(hidden)]
    #[inline]
    fn __trace_or_skip<T: ?Sized, V: Tracer<'gc>, How: field::Treatment<'gc, T>>(
        value: &T,
        name: &'static str,
        tracer: &mut V,
        _choose: fn(field::Probe<T>) -> How,
    ) {
        How::trace(name, value, tracer);
    }

    #[doc(hidden)]
    #[inline]
    fn __trace_flattened<V: Tracer<'gc>>(&self, tracer: &mut V) {
        visit::nested(tracer, self);
    }

    #[doc(hidden)]
    #[inline]
    fn __skipped_field_must_be_static<T: ?Sized + 'static>(_: &T) {}

    #[doc(hidden)]
    #[inline]
    fn __refuse_drop<Verdict>(_: fn(DropProbe<Self>) -> Verdict)
    where
        Verdict: DropCouldFollowAFreedPointerSoMoveItToAStaticField<Self>,
    {
    }
}

/// Receives the parts of a value from [`Trace::trace`]. Names and indices appear in leak reports.
///
/// A wrapper that adds no name, such as `Box`, calls `trace` on its content directly.
pub trait Tracer<'gc>: visit::Visit + Sized {
    /// Traces a named part.
    #[inline]
    fn field<T: Trace<'gc> + ?Sized>(&mut self, name: &'static str, value: &T) {
        visit::labelled(self, visit::Label::Field(name), value);
    }

    /// Traces one element of a collection.
    #[inline]
    fn element<T: Trace<'gc> + ?Sized>(&mut self, index: usize, value: &T) {
        visit::labelled(self, visit::Label::Index(index), value);
    }
}

impl<V: visit::Visit> Tracer<'_> for V {}

/// What the derive and the sibling crates use.
pub(crate) mod internal {
    pub use super::dynamic::{measure_erased, trace_erased};
    pub use super::measure::Meter;
    pub use super::role::{MadeAt, Role};
}

/// Shows `visit` each aligned word of `value`, as a conservative collector reads them. A word may be
/// stale or meaningless.
///
/// Rust cannot do that: the bytes may be padding, or be written by another thread under a lock of the
/// value's own. To the processor they are only memory, so the load is one instruction of assembly.
/// On other processors nothing is read, and reports do not learn who holds a captured root.
#[cfg(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64",
    not(miri)
))]
fn for_each_word<T: ?Sized>(value: &T, visit: &mut dyn FnMut(u64)) {
    #[cfg(target_arch = "x86_64")]
    macro_rules! load {
        () => {
            "mov {word}, [{address}]"
        };
    }
    #[cfg(target_arch = "aarch64")]
    macro_rules! load {
        () => {
            "ldr {word}, [{address}]"
        };
    }

    if align_of_val(value) < align_of::<u64>() {
        return;
    }
    let start = std::ptr::from_ref(value).cast::<u64>();
    for index in 0..size_of_val(value) / size_of::<u64>() {
        let word;
        // SAFETY: I3. The word is aligned and lies inside a live value. The load writes nothing,
        // and to Rust it only picks some integer, of which any would do.
        unsafe {
            std::arch::asm!(
                load!(),
                word = lateout(reg) word,
                address = in(reg) start.wrapping_add(index),
                options(nostack, readonly, preserves_flags),
            );
        }
        visit(word);
    }
}

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64",
    not(miri)
)))]
fn for_each_word<T: ?Sized>(_: &T, _: &mut dyn FnMut(u64)) {}
