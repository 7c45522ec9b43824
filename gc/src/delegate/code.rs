//! The static half of a delegate entry: one record for each method.

use std::any::TypeId;
use std::mem::{needs_drop, offset_of};
use std::ops::Range;
use std::ptr::{self, NonNull};

use super::{Callee, MethodKind};
use crate::array::{Entry, Hook, Numbered, Snapshot, Unchanged};
use crate::heap::Identity;
use crate::space::ObjectPtr;
use crate::{AnyGc, Mode, Mutation};

pub(super) type Receiver = Option<ObjectPtr>;

/// The callees that follow one, in a delegate or among the entries of a listener list.
struct Later<'a, C, M: Mode> {
    next: *const C,
    end: *const C,
    stride: usize,
    unchanged: Unchanged<'a, M>,
}

impl<'a, C: Copy, M: Mode> Later<'a, C, M> {
    /// # Safety
    ///
    /// Each of `items` has a `C` at `offset`.
    #[inline(always)]
    unsafe fn new<T>(items: &'a [T], offset: usize, unchanged: Unchanged<'a, M>) -> Self {
        let Range { start, end } = items.as_ptr_range();
        let [next, end] = [start, end].map(|item| item.wrapping_byte_add(offset).cast());
        Self { next, end, stride: size_of::<T>(), unchanged }
    }

    /// Takes the next, if nothing has ended and `accept` takes it.
    #[inline(always)]
    fn next_if(&mut self, accept: impl FnOnce(&C) -> bool) -> Option<C> {
        // SAFETY: I13. Before the end, it points into an item, which is borrowed for `'a`.
        let next = (self.next != self.end).then(|| unsafe { &*self.next })?;
        (self.unchanged.holds() && accept(next)).then(|| {
            self.next = self.next.wrapping_byte_add(self.stride);
            *next
        })
    }

    #[inline(always)]
    fn bytes_left(&self) -> usize {
        self.end.addr() - self.next.addr()
    }
}

type Listener<'gc, C, M> = Entry<'gc, Identity, Numbered<C>, M>;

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
    /// Calls a callee and the next ones that have the same method, and returns the bytes that are
    /// left. Neighbours usually do, and one loop with the method inlined beats an indirect
    /// call for each.
    run: Run<'gc, A, R, M>,
}

type Run<'gc, A, R, M> = unsafe fn(
    Callee<'gc, A, R, M>,
    Later<'_, Callee<'gc, A, R, M>, M>,
    &Mutation<'gc, M>,
    &A,
) -> usize;

impl<'gc, A: ?Sized, R, M: Mode> Calls<'gc, A, R, M> {
    pub(super) const fn of<F: Fn(Receiver, &Mutation<'gc, M>, &A) -> R + Copy>(_: F) -> Self {
        assert!(is_stateless::<F>());
        Self {
            // SAFETY: I12. It is stateless, as asserted.
            one: |receiver, mc, args| (unsafe { conjure::<F>() })(receiver, mc, args),
            run: |Callee { code, mut receiver, .. }, mut later, mc, args| loop {
                // SAFETY: I12. As above.
                drop((unsafe { conjure::<F>() })(receiver, mc, args));
                match later.next_if(|next| ptr::eq(next.code, code)) {
                    Some(next) => receiver = next.receiver,
                    None => return later.bytes_left(),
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
                    // SAFETY: I12. It is this callee's code.
                    let left = unsafe {
                        let later = Later::new(callees, 0, Unchanged::now(mc));
                        (callee.code.calls.run)(callee, later, mc, args)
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
                let offset = offset_of!(Listener<'gc, Self, M>, value.value);
                // SAFETY: I8, I12. It is this entry's code, and the entries and test are one snapshot's.
                let left = unsafe {
                    (self.code.calls.run)(self, Later::new(run, offset, later.unchanged), mc, args)
                };
                later.entries =
                    &later.entries[run.len() - left / size_of::<Listener<'gc, Self, M>>()..];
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
