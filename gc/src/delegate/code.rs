//! The static half of a delegate entry: one record for each method.

use std::any::TypeId;
use std::mem::{needs_drop, offset_of};
use std::ptr::{self, NonNull};

use super::{Callee, MethodKind};
use crate::array::{Entry, Hook, Numbered, Snapshot, Unchanged};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::{AnyGc, Mode, Mutation};

pub(super) type Receiver = Option<ObjectPtr>;

type Listener<'gc, C, M> = Entry<'gc, Identity, Numbered<C>, M>;

/// Each function takes the receiver that the record was made for.
pub(super) struct Code<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) calls: Calls<'gc, A, R, M>,
    pub(super) target: unsafe fn(ObjectPtr) -> AnyGc<'gc>,
    pub(super) id: fn() -> TypeId,
    pub(super) name: fn() -> &'static str,
    pub(super) kind: MethodKind,
    pub(super) told_apart_by: ToldApartBy,
}

/// What has to be the same for two entries with one method to be equal.
#[derive(Clone, Copy)]
pub(super) enum ToldApartBy {
    /// It is the target, or has state of its own.
    Receiver,
    /// The receiver only holds a wide pointer to the target.
    Target,
    /// The receiver only holds a native function.
    Function,
}

pub(super) struct Calls<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) one: unsafe fn(Receiver, &Mutation<'gc, M>, &A) -> R,
    /// Calls the first callee of a [`Stretch`] and, while nothing ends, the next ones that have the same
    /// method. Neighbours usually do, and one loop with the method inlined beats an indirect call for
    /// each. It returns the first that it did not call. The stretch comes in pieces, which fit in registers.
    run: Run<'gc, A, R, M>,
}

type Run<'gc, A, R, M> = unsafe fn(
    *const Callee<'gc, A, R, M>,
    *const Callee<'gc, A, R, M>,
    usize,
    Unchanged,
    &Mutation<'gc, M>,
    &A,
) -> *const Callee<'gc, A, R, M>;

impl<'gc, A: ?Sized, R, M: Mode> Calls<'gc, A, R, M> {
    pub(super) const fn of<F: Fn(Receiver, &Mutation<'gc, M>, &A) -> R + Copy>(_: F) -> Self {
        assert!(is_stateless::<F>());
        Self {
            // SAFETY: I12. It is stateless, as asserted.
            one: |receiver, mc, args| (unsafe { conjure::<F>() })(receiver, mc, args),
            // SAFETY: I12, I13. As above. The caller gives a stretch that is not empty, and whose first
            // callee has this code.
            run: |mut next, end, stride, unchanged, mc, args| unsafe {
                let (code, endings) = ((*next).code, &mc.core().endings);
                loop {
                    drop(conjure::<F>()((*next).receiver, mc, args));
                    next = next.wrapping_byte_add(stride);
                    if next == end || !unchanged.holds::<M>(endings) || !ptr::eq((*next).code, code)
                    {
                        return next;
                    }
                }
            },
        }
    }
}

/// Callees at equal distances: those of a delegate, or those of neighbouring entries of a list.
struct Stretch<'a, T, C> {
    items: &'a [T],
    first: *const C,
}

impl<'a, 'gc, T, A: ?Sized, R, M: Mode> Stretch<'a, T, Callee<'gc, A, R, M>> {
    /// # Safety
    ///
    /// Each of `items` has such a callee at `offset`.
    #[inline(always)]
    unsafe fn new(items: &'a [T], offset: usize) -> Self {
        Self { items, first: items.as_ptr().wrapping_byte_add(offset).cast() }
    }

    /// Calls them in order while `unchanged` holds, and drops what they return. Counts those it called.
    #[inline(always)]
    fn call_while(self, unchanged: Unchanged, mc: &Mutation<'gc, M>, args: &A) -> usize {
        let (stride, endings) = (size_of::<T>(), &mc.core().endings);
        let (mut next, end) = (self.first, self.first.wrapping_byte_add(size_of_val(self.items)));
        while next != end {
            if !unchanged.holds::<M>(endings) {
                return (next.addr() - self.first.addr()) / stride;
            }
            // SAFETY: I12, I13. Only callees before the end are read, and `run` is that of the next.
            unsafe {
                let code = |ahead| ptr::from_ref((*next.byte_add(ahead * stride)).code).addr();
                // With two samples and one branch, a list of mixed methods hardly ever starts a run.
                if end.addr() - next.addr() > 3 * stride
                    && (code(0) ^ code(1)) | (code(0) ^ code(3)) == 0
                {
                    next = ((*next).code.calls.run)(next, end, stride, unchanged, mc, args);
                } else {
                    drop((*next).call(mc, args));
                    next = next.wrapping_byte_add(stride);
                }
            }
        }
        self.items.len()
    }
}

impl<'gc, A: ?Sized, R, M: Mode> Callee<'gc, A, R, M> {
    /// Calls each of `callees`, and drops what they return.
    #[inline]
    pub(super) fn call_each(mut callees: &[Self], mc: &Mutation<'gc, M>, args: &A) {
        while !callees.is_empty() {
            // SAFETY: I12. Each item is a callee.
            let stretch: Stretch<'_, _, Self> = unsafe { Stretch::new(callees, 0) };
            callees =
                &callees[stretch.call_while(Unchanged::now::<M>(&mc.core().endings), mc, args)..];
        }
    }
}

impl<'gc, A: ?Sized, M: Mode> Callee<'gc, A, (), M> {
    /// Takes `listeners` in order and calls them, until something ends. Those that are then left need a
    /// closer look.
    #[inline(always)]
    pub fn call_until_change(
        listeners: &mut Snapshot<'_, 'gc, Identity, Numbered<Self>, M>,
        mc: &Mutation<'gc, M>,
        args: &A,
    ) {
        let offset = offset_of!(Listener<'gc, Self, M>, value.value);
        loop {
            let count = listeners.next_stretch();
            // SAFETY: I8, I12. The offset is that of an entry's callee, and the test is the snapshot's.
            let stretch: Stretch<'_, _, Self> =
                unsafe { Stretch::new(&listeners.entries[..count], offset) };
            let called = stretch.call_while(listeners.unchanged, mc, args);
            if called == listeners.entries.len() {
                listeners.entries = &[];
                return;
            }
            listeners.entries = &listeners.entries[called..];
            if called < count {
                return;
            }
        }
    }
}

impl<'gc, M: Mode> Callee<'gc, (), (), M> {
    pub(super) fn into_hook(self) -> Hook<'gc, M> {
        // SAFETY: I12. The code and the receiver were made for each other.
        unsafe { Hook::new(self.receiver, self.code.calls.one, self.code.name) }
    }
}

pub(super) const fn is_stateless<F>() -> bool {
    size_of::<F>() == 0 && !needs_drop::<F>()
}

/// # Safety
///
/// `F` is stateless, and a value of it has been given up.
#[inline(always)]
pub(super) unsafe fn conjure<'a, F>() -> &'a F {
    // SAFETY: I12. All values of a zero-sized type are alike, and any aligned address holds one.
    unsafe { NonNull::dangling().as_ref() }
}
