//! Delegates as C callbacks.

use std::ffi::c_void;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::native::for_each_arity;
use crate::collector::VTable;
use crate::heap::or_panic;
use crate::{Delegate, HandlerPanic, Local, Mode, Mutation, Root, Trace};

/// A delegate as a C function pointer and its user data. The delegate is rooted while this lives.
///
/// Each call opens a scope. A panic never unwinds into C: that call returns the fallback value, as
/// do later ones, without running, until [`take_panic`](Self::take_panic). A call after the heap
/// was dropped counts as a panic.
///
/// The function is `unsafe` to call. It must be given this handle's [user data](Self::user_data),
/// while the handle lives, and on the heap's thread unless the handle is `Sync`.
///
/// ```
/// use ephemeron::{NativeCallback, prelude::*};
/// use std::ffi::c_void;
///
/// let heap = Heap::new();
/// let add = heap.mutate(|mc| {
///     NativeCallback::new(mc, Delegate::from_fn(mc, |_, (a, b): &(i32, i32)| a + b), -1)
/// });
/// let function: unsafe extern "C" fn(i32, i32, *mut c_void) -> i32 = add.function();
/// // SAFETY: It is the handle's own user data, on the heap's thread.
/// assert_eq!(unsafe { function(2, 3, add.user_data()) }, 5);
/// assert!(add.take_panic().is_none());
/// ```
#[derive(Trace)]
#[trace(crate = crate)]
pub struct NativeCallback<A: 'static, R: 'static, M: Mode = Local>(Arc<Context<A, R, M>>);

/// What the user data points to.
struct Context<A: 'static, R: 'static, M: Mode> {
    delegate: Root<Held<'static, A, R, M>, M>,
    method_name: &'static str,
    fallback: R,
    panic: Mutex<Option<HandlerPanic>>,
}

/// Lets a delegate be rooted whatever its `'static` arguments are, raw pointers included.
#[derive(Trace)]
#[trace(crate = crate, role = Named("NativeCallback"))]
struct Held<'gc, A: 'static, R: 'static, M: Mode>(Delegate<'gc, A, R, M>);

/// Says that a [`CallbackFn`] takes the user data after its other parameters.
#[derive(Debug)]
pub enum UserDataLast {}

/// Says that a [`CallbackFn`] takes the user data before its other parameters.
#[derive(Debug)]
pub enum UserDataFirst {}

/// An `unsafe extern "C" fn` pointer that takes a `*mut c_void` of user data and up to eight other
/// parameters, which make up `A` as for a [`NativeFn`](crate::NativeFn).
pub trait CallbackFn<A, R, Position>: sealed::Trampoline<A, R, Position> {}

mod sealed {
    pub trait Trampoline<A, R, Position> {
        fn trampoline<M: crate::Mode>() -> Self;
    }
}

macro_rules! callback_fn {
    ($($arg:ident: $T:ident),*) => {
        callback_fn!(@ UserDataLast, data, [$($arg: $T),*], [$($arg: $T,)* data: *mut c_void]);
        callback_fn!(@ UserDataFirst, data, [$($arg: $T),*], [data: *mut c_void $(, $arg: $T)*]);
    };
    (@ $Position:ty, $data:ident, [$($arg:ident: $T:ident),*], [$($param:ident: $P:ty),*]) => {
        #[allow(unused_parens, reason = "one parameter is not a tuple")]
        impl<$($T: 'static,)* R: Copy + 'static> CallbackFn<($($T),*), R, $Position>
            for unsafe extern "C" fn($($P),*) -> R {}

        #[allow(unused_parens, reason = "one parameter is not a tuple")]
        impl<$($T: 'static,)* R: Copy + 'static> sealed::Trampoline<($($T),*), R, $Position>
            for unsafe extern "C" fn($($P),*) -> R
        {
            fn trampoline<M: Mode>() -> Self {
                unsafe extern "C" fn call<$($T: 'static,)* R: Copy + 'static, M: Mode>(
                    $($param: $P),*
                ) -> R {
                    // SAFETY: I14. The caller passes the user data of a live handle of this type.
                    unsafe { Context::<_, R, M>::call($data, ($($arg),*)) }
                }
                call::<$($T,)* R, M>
            }
        }
    };
}

for_each_arity!(callback_fn);

impl<A, R: Copy, M: Mode> NativeCallback<A, R, M> {
    /// Roots `delegate`. C is given `fallback` in place of the result of a call that panics.
    #[track_caller]
    pub fn new<'gc>(mc: &Mutation<'gc, M>, delegate: Delegate<'gc, A, R, M>, fallback: R) -> Self {
        let vtable = const { &VTable::of::<Held<'gc, A, R, M>>() };
        // SAFETY: I5, I10. It is the vtable of a `Held`, which only points into this heap.
        let held = or_panic(unsafe { mc.place(Held(delegate), vtable) });
        let (method_name, panic) = (delegate.method_name(), Mutex::new(None));
        Self(Arc::new(Context { delegate: mc.root(held), method_name, fallback, panic }))
    }

    /// The function pointer, for C code that passes the user data last.
    pub fn function<F: CallbackFn<A, R, UserDataLast>>(&self) -> F {
        F::trampoline::<M>()
    }

    /// The function pointer, for C code that passes the user data first.
    pub fn function_with_data_first<F: CallbackFn<A, R, UserDataFirst>>(&self) -> F {
        F::trampoline::<M>()
    }

    /// What C must pass to the function. It stays the same when the handle moves.
    pub fn user_data(&self) -> *mut c_void {
        Arc::as_ptr(&self.0).cast_mut().cast()
    }

    /// The panic that stopped the calls, if one did. Calls reach the delegate again after this.
    #[must_use = "this is the panic: `resume` it or report it"]
    pub fn take_panic(&self) -> Option<HandlerPanic> {
        self.0.panic().take()
    }
}

impl<A, R: Copy, M: Mode> Context<A, R, M> {
    /// # Safety
    ///
    /// `data` is the user data of a live handle of this type, which this thread may use.
    unsafe fn call(data: *mut c_void, args: A) -> R {
        // SAFETY: I14. It came from `Arc::as_ptr`. The new count lets the delegate drop the handle.
        let this = unsafe {
            Arc::increment_strong_count(data.cast::<Self>());
            Arc::from_raw(data.cast::<Self>())
        };
        if this.panic().is_some() {
            return this.fallback;
        }
        let invoke = || this.delegate.with(|mc, held| held.0.invoke(mc, &args));
        catch_unwind(AssertUnwindSafe(invoke)).unwrap_or_else(|payload| {
            this.panic().get_or_insert(HandlerPanic::new(this.method_name, payload));
            this.fallback
        })
    }

    fn panic(&self) -> MutexGuard<'_, Option<HandlerPanic>> {
        self.panic.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<A, R, M: Mode> fmt::Debug for NativeCallback<A, R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NativeCallback").field(&self.0.method_name).finish()
    }
}
