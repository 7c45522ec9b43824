//! Closure objects: traced captures beside a body that holds no heap pointer.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use super::code::{Calls, Code, ToldApartBy};
use super::{Callee, Delegate, MethodKind, NativeFn};
use crate::collector::VTable;
use crate::collector::trace::Role;
use crate::collector::trace::visit::nested;
use crate::heap::or_panic;
use crate::space::ObjectPtr;
use crate::{AnyGc, Fits, Gc, Leaf, Mode, Mutation, Trace, Tracer};

/// Makes a [`Delegate`] from a closure and the heap pointers that it captures, which are listed.
///
/// The listed variables are copied into a closure object, where the collector can see them, so a
/// cycle through the closure is collected. They must be `Copy`, as pointers and delegates are. To
/// use a `Gc` without listing it is a compile error; other values are moved in as usual.
///
/// A field is captured under its own name, so with `[self.count]` the closure says `count`. Any other
/// value is captured as `name = expression`. Both are evaluated once, when the closure is made.
///
/// ```
/// use ephemeron::prelude::*;
/// use std::cell::Cell;
///
/// Heap::new().mutate(|mc| {
///     let (total, step) = (mc.alloc(Cell::new(0)), 10);
///     let add = closure!(mc, [total], |_, times: &u32| total.set(total.get() + step * times));
///     add.invoke(mc, &3);
///     assert_eq!(total.get(), 30);
/// });
/// ```
#[macro_export]
macro_rules! closure {
    ($mc:expr, [$($captures:tt)*], move $($lambda:tt)+) => {
        $crate::closure!($mc, [$($captures)*], $($lambda)+)
    };
    ($mc:expr, [$($captures:tt)*], $lambda:expr $(,)?) => {
        $crate::__capturing!(
            [$($captures)*],
            $crate::internal::close_over,
            ($mc, ::core::marker::PhantomData),
            |mc, args| $crate::internal::apply(mc, args, $lambda),
            ()
        )
    };
}

/// Part of every macro that has a capture list. It calls `$function` with the arguments `$before`, a
/// struct of the captures, a closure that takes that struct first, and the arguments `$after`.
#[doc(hidden)]
#[macro_export]
macro_rules! __capturing {
    ([$($list:tt)*], $($call:tt)*) => { $crate::__capturing!(@list [] [$($list)*] { $($call)* }) };

    // These turn the list into pairs of a name and a value.
    (@list $done:tt [self $(, $($rest:tt)*)?] $call:tt) => {
        ::core::compile_error!(
            "`self` is a reference, which the closure would outlive: capture its fields, as in \
             `[self.count]`, or have the method take `this: Gc<'gc, Self>` and capture `[this]`"
        )
    };
    (@list [$($done:tt)*] [$name:ident $(, $($rest:tt)*)?] $call:tt) => {
        $crate::__capturing!(@list [$($done)* ($name, $name)] [$($($rest)*)?] $call)
    };
    (@list [$($done:tt)*] [$name:ident = $value:expr $(, $($rest:tt)*)?] $call:tt) => {
        $crate::__capturing!(@list [$($done)* ($name, $value)] [$($($rest)*)?] $call)
    };
    (@list $done:tt [$start:ident $(. $field:ident)+ $(, $($rest:tt)*)?] $call:tt) => {
        $crate::__capturing!(@field $done ($start $(. $field)+) [$($field)+] [$($($rest)*)?] $call)
    };
    (@field [$($done:tt)*] ($value:expr) [$last:ident] $rest:tt $call:tt) => {
        $crate::__capturing!(@list [$($done)* ($last, $value)] $rest $call)
    };
    (@field $done:tt $value:tt [$first:ident $($later:ident)+] $rest:tt $call:tt) => {
        $crate::__capturing!(@field $done $value [$($later)+] $rest $call)
    };

    (
        @list [$(($capture:ident, $value:expr))*] []
        { $function:path, ($($before:expr),*), |$($parameter:ident),*| $body:expr, ($($after:expr),*) }
    ) => {{
        #[derive($crate::Trace, ::core::clone::Clone, ::core::marker::Copy)]
        #[trace(crate = $crate)]
        #[allow(non_camel_case_types)]
        struct __Captures<$($capture),*> { $($capture: $capture),* }

        $function(
            $($before,)*
            __Captures { $($capture: $crate::internal::capture($value)),* },
            #[allow(unused_variables, reason = "a capture may be listed only to keep it alive")]
            move |__Captures { $($capture),* }, $($parameter),*| $body,
            $($after,)*
        )
    }};
    (@list $done:tt $rest:tt $call:tt) => {
        ::core::compile_error!("a capture is a name, a field such as `self.count`, or `name = value`")
    };
}

/// `Copy`, under a name whose error says what to capture instead.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be captured, because it is not a `Copy` handle",
    label = "a capture list takes pointers, properties and other handles",
    note = "for a list, an event or a cell, capture the `Gc` of the object that holds it",
    note = "for a plain value such as a `String`, leave it out of the list: the closure takes it"
)]
pub trait Capture: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Capture for T {}

/// Part of a capture list.
#[inline(always)]
pub fn capture<T: Capture>(value: T) -> T {
    value
}

/// Part of [`closure!`]. `_signature` comes before `body` so that inference has seen it by then.
#[track_caller]
pub fn close_over<'gc, A: ?Sized, R, M: Mode, C, F>(
    mc: &Mutation<'gc, M>,
    _signature: PhantomData<fn(&A) -> R>,
    captures: C,
    body: F,
) -> Delegate<'gc, A, R, M>
where
    C: Trace<'gc> + Copy + Fits<M>,
    F: Fn(C, &Mutation<'gc, M>, &A) -> R + Fits<M> + 'static,
{
    // SAFETY: I2, I10. Being `'static`, the body holds no pointer. Both parts fit the mode.
    Delegate::from_callees(mc, &[unsafe { Callee::closure::<C, F, F>(mc, captures, body) }])
}

/// Part of [`closure!`]: gives the user's closure its parameter types.
#[inline(always)]
pub fn apply<'gc, A: ?Sized, R, M: Mode>(
    mc: &Mutation<'gc, M>,
    args: &A,
    lambda: impl FnOnce(&Mutation<'gc, M>, &A) -> R,
) -> R {
    lambda(mc, args)
}

/// The type that a closure object shows as a delegate's target. Nothing can be cast to it.
enum ClosureObject {}

pub(super) struct Closure<C, F> {
    pub(super) captures: C,
    pub(super) body: F,
}

// SAFETY: I2. `place` is the only way into the heap, and its caller vouches for the body.
unsafe impl<'gc, C: Trace<'gc>, F: 'gc> Trace<'gc> for Closure<C, F> {
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        nested(tracer, &self.captures);
    }
}

impl<'gc, C: Trace<'gc>, F: 'gc> Closure<C, F> {
    /// # Safety
    ///
    /// The body holds no heap pointer and follows none when dropped. Both parts fit the mode.
    #[track_caller]
    pub(super) unsafe fn place<M: Mode>(self, mc: &Mutation<'gc, M>) -> ObjectPtr {
        let vtable = const { &VTable::of::<Self>().shown_as(|| "{closure}", Role::Closure) };
        // SAFETY: I5, I10. It is this type's vtable, and the caller vouches for the rest.
        let closure = or_panic(unsafe { mc.place(self, vtable) });
        mc.count_owned(closure, vtable);
        closure.object()
    }

    /// # Safety
    ///
    /// `object` is a `Self` that lives for `'gc`.
    #[inline]
    pub(super) unsafe fn at(object: ObjectPtr) -> &'gc Self {
        // SAFETY: I12. Passed on from the caller.
        unsafe { object.payload().as_ref() }
    }
}

impl<'gc, A: ?Sized, R, M: Mode> Callee<'gc, A, R, M> {
    /// An entry whose target is a new closure object, with the name of the type `Named`.
    ///
    /// # Safety
    ///
    /// As for [`Closure::place`].
    #[track_caller]
    pub(super) unsafe fn closure<C, F, Named>(mc: &Mutation<'gc, M>, captures: C, body: F) -> Self
    where
        C: Trace<'gc> + Copy,
        F: Fn(C, &Mutation<'gc, M>, &A) -> R + 'gc,
    {
        let code = const {
            &Code {
                calls: Calls::of(|receiver, mc, args| {
                    // SAFETY: I12. The receiver is the closure object made below.
                    let closure = unsafe { Closure::<C, F>::at(receiver.unwrap_unchecked()) };
                    (closure.body)(closure.captures, mc, args)
                }),
                // SAFETY: I7. The receiver is alive, and `ClosureObject` has no rebrand.
                target: |receiver| unsafe { AnyGc::tagged::<ClosureObject>(receiver) },
                id: typeid::of::<Named>,
                name: type_name::<Named>,
                kind: MethodKind::Closure,
                told_apart_by: ToldApartBy::Receiver,
            }
        };
        // SAFETY: I12. The code takes this closure object, for which the caller vouches.
        unsafe { Self::from_parts(code, Some(Closure { captures, body }.place(mc))) }
    }

    /// `body`, called on `target` the first time that the entry is, and never again.
    #[track_caller]
    pub fn once<T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, body: F) -> Self
    where
        T: ?Sized,
        F: FnOnce(Gc<'gc, T>, &Mutation<'gc, M>) + Fits<M> + 'static,
        R: Default,
    {
        let body = std::sync::Mutex::new(Some(body));
        let call = move |target, mc: &Mutation<'gc, M>, _: &A| {
            let body = body.lock().ok().and_then(|mut body| body.take());
            body.into_iter().for_each(|body| body(target, mc));
            R::default()
        };
        // SAFETY: I2, I10. `body` is `'static` and fits the mode, and `target` is in this heap.
        unsafe { Self::closure::<_, _, F>(mc, target, call) }
    }

    /// `body`, called with a value of the user's.
    #[track_caller]
    pub fn with_value<S, F>(mc: &Mutation<'gc, M>, value: S, body: F) -> Self
    where
        S: Fits<M> + 'static,
        F: Fn(&S, &Mutation<'gc, M>, &A) -> R + Send + Sync + 'static,
    {
        // SAFETY: I2, I10. Both parts are `'static` and fit the mode.
        unsafe { Self::closure::<_, _, S>(mc, (), move |(), mc, args| body(&value, mc, args)) }
    }

    /// `body`, called with a function item of the user's, which need not be `'static`.
    #[track_caller]
    pub fn with_item<S, F>(mc: &Mutation<'gc, M>, item: S, body: F) -> Self
    where
        S: Copy + Fits<M> + 'gc,
        F: Fn(S, &Mutation<'gc, M>, &A) -> R + Send + Sync + 'static,
    {
        const { assert!(size_of::<S>() == 0, "a method must be a function item") };
        // SAFETY: I2, I10. `item` has no pointer or destructor, `body` is `'static`, and both fit.
        unsafe { Self::closure::<_, _, S>(mc, (), move |(), mc, args| body(item, mc, args)) }
    }
}

impl<'gc, A, R, M: Mode> Callee<'gc, A, R, M> {
    /// An entry whose receiver holds a C function's pointer and nothing else.
    #[track_caller]
    pub(super) fn native<F: NativeFn<A, R>>(mc: &Mutation<'gc, M>, function: F) -> Self {
        const { assert!(size_of::<Closure<(), F>>() == size_of::<*const ()>()) };
        let code = const {
            &Code {
                calls: Calls::of(|receiver, _, args| {
                    // SAFETY: I12. The receiver is the object made below.
                    let holder = unsafe { Closure::<(), F>::at(receiver.unwrap_unchecked()) };
                    holder.body.call_with(args)
                }),
                target: |_| unreachable!("a native function has no target"),
                id: TypeId::of::<F>,
                name: type_name::<F>,
                kind: MethodKind::Native,
                told_apart_by: ToldApartBy::Function,
            }
        };
        // SAFETY: I10, I12. A function pointer fits every mode, and the code takes its holder.
        unsafe { Self::from_parts(code, Some(Closure { captures: (), body: function }.place(mc))) }
    }
}

/// A handler that owns `state`, which is dropped when it is collected. It has the name of `Named`.
///
/// # Safety
///
/// `state` fits the mode.
#[track_caller]
pub(crate) unsafe fn handler_owning<'gc, Named, S: 'static, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    state: S,
    call: impl Fn(Gc<'gc, Leaf<S>>, &Mutation<'gc, M>, &A) + Copy + Send + Sync + 'gc,
) -> Delegate<'gc, A, (), M> {
    let vtable = const { &VTable::of::<Leaf<S>>().shown_as(|| "{closure}", Role::Closure) };
    // SAFETY: I5, I10. It is this type's vtable, and the caller vouches for the mode.
    let state = or_panic(unsafe { mc.place(Leaf(state), vtable) });
    mc.count_owned(state, vtable);
    Delegate::from_callees(mc, &[Callee::opaque_wrapping::<Named, S, _, _>(state, call)])
}
