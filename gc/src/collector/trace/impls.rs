//! The two shapes of `Trace` impl that the library gives to other crates' types, as macros, and the
//! few impls that fit neither.

use std::cell::Cell;
use std::marker::PhantomData;

use super::measure::containers::{Container, cell, owners};
use super::measure::plan::Traced;
use super::{MadeAt, Meter, Rebrand, Trace, Tracer, visit};

/// Implements `Trace` and `Rebrand` for `'static` types. Generic ones are written `[params] Type`.
/// Braces before the list hold further items for each `Trace` impl.
macro_rules! leaves {
    (@one { $($items:tt)* } [$($params:tt)*] $ty:ty) => {
        // SAFETY: I2. A `'static` type has no brand, so it owns no pointer and no writable cell.
        unsafe impl<'gc, $($params)*> $crate::collector::trace::Trace<'gc> for $ty
        where
            Self: 'static,
        {
            const NEEDS_TRACE: bool = false;
            #[doc(hidden)]
            const __IS_BUILT_IN: bool = true;

            #[inline]
            fn trace<Tr: $crate::collector::trace::Tracer<'gc>>(&self, _: &mut Tr) {}

            $($items)*
        }

        impl<'g, $($params)*> $crate::collector::trace::Rebrand<'g> for $ty
        where
            Self: 'static,
        {
            type At = Self;
        }
    };
    (with $items:tt $([$($params:tt)*] $ty:ty),+ $(,)?) => {
        $($crate::collector::trace::leaves!(@one $items [$($params)*] $ty);)+
    };
    (with $items:tt $($ty:ty),+ $(,)?) => {
        $($crate::collector::trace::leaves!(@one $items [] $ty);)+
    };
    ($($types:tt)+) => { $crate::collector::trace::leaves!(with {} $($types)+); };
}
pub(crate) use leaves;

/// Implements both traits for types that are the only owner of their contents. An entry reads
/// `[traced params] [other params] Type => Rebranded, |value, tracer| body;`, for a [`Container`].
macro_rules! containers {
    (@one [$($T:ident),+] [$($params:tt)*] $ty:ty => $at:ty,
        |$value:ident, $tracer:ident| $trace:expr, |$meter:ident| $measure:expr
        $(, role = $role:expr)?
    ) => {
        // SAFETY: I2. The body reports all the contents, which cannot change through `&self`, and
        // the container's `Drop` runs no code of theirs but their own `Drop`.
        unsafe impl<'gc, $($T: Trace<'gc>,)+ $($params)*> Trace<'gc> for $ty {
            const NEEDS_TRACE: bool = $($T::NEEDS_TRACE)||+;
            #[doc(hidden)]
            const __IS_BUILT_IN: bool = true;
            $(
                #[doc(hidden)]
                const __ROLE: $crate::collector::trace::Role = $role;
            )?

            #[inline]
            fn trace<Tr: Tracer<'gc>>(&self, $tracer: &mut Tr) {
                if Self::NEEDS_TRACE {
                    let $value = self;
                    $trace;
                }
            }

            #[doc(hidden)]
            #[inline]
            fn __measure(&self, $meter: &mut $crate::collector::trace::Meter) {
                let $value = self;
                $measure;
            }
        }

        impl<'g, $($T: Rebrand<'g, At: Sized>,)+ $($params)*> Rebrand<'g> for $ty {
            type At = $at;
        }
    };
    ($($traced:tt $params:tt $ty:ty => $at:ty, |$value:ident, $tracer:ident| $trace:expr;)+) => {$(
        containers! {
            @one $traced $params $ty => $at, |$value, $tracer| $trace,
            |meter| $crate::collector::trace::impls::measure_traced($value, meter)
        }
    )+};
}
pub(super) use containers;

/// Measures a container whose parts implement `Trace`.
#[inline]
pub(super) fn measure_traced<'gc, C>(container: &C, meter: &mut Meter)
where
    C: Container<First: Trace<'gc>, Second: Trace<'gc>> + ?Sized,
{
    container.measure::<Traced<'gc>, Traced<'gc>>(meter);
}

// SAFETY: I2. A box is the only owner of its content, and reports it.
unsafe impl<'gc, T: Trace<'gc> + ?Sized> Trace<'gc> for Box<T> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        visit::nested::<V, T>(tracer, self);
    }

    #[doc(hidden)]
    #[inline]
    fn __measure(&self, meter: &mut Meter) {
        measure_traced(self, meter);
    }

    #[doc(hidden)]
    fn __as_key(&self) -> Option<visit::Key<'_>> {
        T::__as_key(self)
    }
}

impl<'g, T: Rebrand<'g> + ?Sized> Rebrand<'g> for Box<T> {
    type At = Box<T::At>;
}

// SAFETY: I2. It owns nothing.
unsafe impl<'gc, T: ?Sized + 'gc> Trace<'gc> for PhantomData<T> {
    const NEEDS_TRACE: bool = false;
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, _: &mut V) {}
}

impl<'g, T: Rebrand<'g> + ?Sized> Rebrand<'g> for PhantomData<T> {
    type At = PhantomData<T::At>;
}

// SAFETY: I2. It owns nothing.
unsafe impl<'gc> Trace<'gc> for MadeAt {
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.made_at(self.0);
    }
}

impl Rebrand<'_> for MadeAt {
    type At = Self;
}

// SAFETY: I2. The vector is the only owner of its elements, and reports them all.
#[cfg(feature = "smallvec")]
unsafe impl<'gc, A: smallvec::Array<Item: Trace<'gc>> + 'gc> Trace<'gc> for smallvec::SmallVec<A> {
    const NEEDS_TRACE: bool = A::Item::NEEDS_TRACE;
    #[doc(hidden)]
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        visit::nested(tracer, self.as_slice());
    }

    #[doc(hidden)]
    #[inline]
    fn __measure(&self, meter: &mut Meter) {
        measure_traced(self, meter);
    }
}

owners! {
    [T: ?Sized] Cell<T>: (T, ()), |it, meter| if !meter.is_beside_scopes {
        // SAFETY: I3. No other thread's scope can use it now, and measuring runs no code that could.
        cell::<T, A>(Some(unsafe { &*it.as_ptr() }), meter);
    };
}

/// Implements [`Trace`] for a trait object, so that `Box<dyn Trait>` can be a field. The trait needs
/// the supertrait [`DynTrace`](crate::DynTrace).
///
/// ```
/// use ephemeron::{DynTrace, prelude::*, traceable_dyn};
///
/// trait Widget<'gc>: DynTrace<'gc> { fn text(&self) -> &str; }
/// traceable_dyn!(Widget<'gc>);
///
/// #[derive(Trace)]
/// struct Label<'gc>(Gc<'gc, str>);
/// impl<'gc> Widget<'gc> for Label<'gc> { fn text(&self) -> &str { &self.0 } }
///
/// #[derive(Trace)]
/// struct Window<'gc> { content: Box<dyn Widget<'gc>> }
///
/// let heap = Heap::new();
/// let window = heap.mutate(|mc| mc.root(mc.alloc(Window { content: Box::new(Label(mc.alloc_str("OK"))) })));
/// heap.collect();
/// window.with(|_, window| assert_eq!(window.content.text(), "OK"));
/// ```
#[macro_export]
macro_rules! traceable_dyn {
    // Anyone can call this rule, so it writes `dyn` itself: a sized type would meet the bound below
    // by this very impl.
    (
        @impl $gc:lifetime,
        $($name:ident)::+ $(<$own:lifetime $(, $argument:ty)*>)? $(+ $auto:ident)*; $bound:lifetime
    ) => {
        // SAFETY: I2. `DynTrace` is sealed, and goes on to the concrete type's impl for this brand.
        unsafe impl<$gc> $crate::Trace<$gc>
            for dyn $($name)::+ $(<$own $(, $argument)*>)? $(+ $auto)* + $bound
        {
            const __IS_BUILT_IN: bool = true;

            fn trace<__Tracer: $crate::Tracer<$gc>>(&self, tracer: &mut __Tracer) {
                $crate::internal::trace_erased::<Self, __Tracer>(self, tracer);
            }

            fn __measure(&self, meter: &mut $crate::internal::Meter) {
                $crate::internal::measure_erased::<Self>(self, meter);
            }
        }
    };
    ($($name:ident)::+ <$gc:lifetime $(, $argument:ty)*> $(+ $auto:ident)*) => {
        $crate::traceable_dyn!(@impl $gc, $($name)::+ <$gc $(, $argument)*> $(+ $auto)*; $gc);
    };
    ($($name:ident)::+ $(+ $auto:ident)*) => {
        $crate::traceable_dyn!(@impl '__gc, $($name)::+ $(+ $auto)*; 'static);
    };
}
