//! The static half of a delegate entry: one record for each method.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{needs_drop, offset_of};
use std::ops::Range;
use std::ptr::{self, NonNull};

use super::{Callee, MethodKind};
use crate::array::{Entry, Hook, Numbered, Snapshot, Unchanged};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::{AnyGc, Mode, Mutation};

pub(super) type Receiver = Option<ObjectPtr>;

/// Callees at even distances in memory, as in a delegate or among the entries of a listener list.
struct Strided<'a, C> {
    next: *const C,
    end: *const C,
    stride: usize,
    items: PhantomData<&'a C>,
}

impl<'a, C> Strided<'a, C> {
    /// The `C` that is `offset` bytes into each of `items`.
    ///
    /// # Safety
    ///
    /// A `T` has a `C` at that offset, which nothing changes.
    #[inline(always)]
    unsafe fn of<T>(items: &'a [T], offset: usize) -> Self {
        let Range { start, end } = items.as_ptr_range();
        let [next, end] = [start, end].map(|item| item.wrapping_byte_add(offset).cast());
        Self { next, end, stride: size_of::<T>(), items: PhantomData }
    }

    #[inline(always)]
    fn next_if(&mut self, accept: impl FnOnce(&C) -> bool) -> Option<&'a C> {
        // SAFETY: I13. It is inside one of the items.
        let item =
            (self.next != self.end).then(|| unsafe { &*self.next }).filter(|it| accept(it))?;
        self.next = self.next.wrapping_byte_add(self.stride);
        Some(item)
    }
}

/// Each function takes the receiver that the record was made for.
pub(super) struct Code<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) calls: Calls<'gc, A, R, M>,
    pub(super) target: unsafe fn(ObjectPtr) -> AnyGc<'gc>,
    pub(super) id: fn() -> TypeId,
    pub(super) name: fn() -> &'static str,
    pub(super) kind: MethodKind,
    /// Whether two entries with the same method and target can still behave differently.
    pub(super) has_state: bool,
}

pub(super) struct Calls<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) one: unsafe fn(Receiver, &Mutation<'gc, M>, &A) -> R,
    /// Calls a callee and the next ones that have the same method, and returns the bytes of the items
    /// that are left. Neighbours usually do, and one loop with the method inlined beats an indirect
    /// call for each.
    run: Run<'gc, A, R, M>,
}

type Run<'gc, A, R, M> = unsafe fn(
    Callee<'gc, A, R, M>,
    Strided<'_, Callee<'gc, A, R, M>>,
    Unchanged<'_, M>,
    &Mutation<'gc, M>,
    &A,
) -> usize;

impl<'gc, A: ?Sized, R, M: Mode> Calls<'gc, A, R, M> {
    pub(super) const fn of<F: Fn(Receiver, &Mutation<'gc, M>, &A) -> R + Copy>(_: F) -> Self {
        assert!(is_stateless::<F>());
        Self {
            // SAFETY: I12. It is stateless, as asserted.
            one: |receiver, mc, args| (unsafe { conjure::<F>() })(receiver, mc, args),
            run: |Callee { code, mut receiver, .. }, mut later, unchanged, mc, args| loop {
                // SAFETY: I12. As above.
                drop((unsafe { conjure::<F>() })(receiver, mc, args));
                match later.next_if(|next| unchanged.holds() && ptr::eq(next.code, code)) {
                    Some(next) => receiver = next.receiver,
                    None => return later.end.addr() - later.next.addr(),
                }
            },
        }
    }
}

impl<'gc, A: ?Sized, R, M: Mode> Callee<'gc, A, R, M> {
    /// Whether two later callees have its method. With two samples and one branch, a list of mixed
    /// methods hardly ever starts a run.
    #[inline(always)]
    fn starts_run(self, samples: [Self; 2]) -> bool {
        let [a, b] =
            samples.map(|it| ptr::from_ref(it.code).addr() ^ ptr::from_ref(self.code).addr());
        a | b == 0
    }

    /// Calls each of `callees`, and drops what they return.
    #[inline]
    pub(super) fn call_each(mut callees: &[Self], mc: &Mutation<'gc, M>, args: &A) {
        while let Some(&callee) = callees.split_off_first() {
            match *callees {
                [first, _, third, ..] if callee.starts_run([first, third]) => {
                    // SAFETY: I12. It is this callee's code, and a delegate's callees never change.
                    let left = unsafe {
                        let later = Strided::of(callees, 0);
                        (callee.code.calls.run)(callee, later, Unchanged::now(mc), mc, args)
                    };
                    callees = &callees[callees.len() - left / size_of::<Self>()..];
                }
                _ => drop(callee.call(mc, args)),
            }
        }
    }
}

impl<'gc, A: ?Sized, M: Mode> Callee<'gc, A, (), M> {
    /// As [`call`](Self::call). It may go on to take from `later`, and call, listeners that have the
    /// same method and are certainly present.
    #[inline(always)]
    pub fn call_run(
        self,
        later: &mut Snapshot<'_, 'gc, Identity, Numbered<Self>, M>,
        mc: &Mutation<'gc, M>,
        args: &A,
    ) {
        match later.entries {
            [first, _, third, ..] if self.starts_run([first.value.value, third.value.value]) => {
                let run = later.without_gaps(|next| ptr::eq(next.value.code, self.code));
                let offset = offset_of!(Entry<'gc, Identity, Numbered<Self>, M>, value.value);
                // SAFETY: I8, I12. It is this entry's code, and the entries and test are one snapshot's.
                let left = unsafe {
                    (self.code.calls.run)(self, Strided::of(run, offset), later.unchanged, mc, args)
                };
                let called = (size_of_val(run) - left) / size_of_val(first);
                later.entries = &later.entries[called..];
            }
            _ => self.call(mc, args),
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
