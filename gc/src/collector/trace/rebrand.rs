//! Naming one type under two brands, which is what lets a handle outlive a scope.

#![forbid(unsafe_code)]

use super::Trace;

/// Names this type with its brand replaced by `'g`. `#[derive(Trace)]` implements it, and
/// [`rootable_dyn!`](crate::rootable_dyn) does for a trait object.
///
/// The trait is safe: nothing trusts an impl until it has passed [`Rootable`]'s round trip.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot outlive a scope, because it does not implement `Rebrand`",
    note = "add `#[derive(Trace)]`, or `rootable_dyn!(YourTrait)` for a trait object"
)]
pub trait Rebrand<'g> {
    /// The same type under the brand `'g`.
    type At: ?Sized + 'g;

    // `dyn Rebrand<At = ..>` would be an impl whose `At` the compiler never checked.
    #[doc(hidden)]
    const NOT_DYN_COMPATIBLE: () = ();
}

/// A type that can be rooted or erased: the one bound that generic code needs for either.
///
/// To root a type that is built from a `T`, such as `Vec<T>`, ask for [`Storable`].
///
/// It holds when going to the `'static` brand and back gives the same type. [`Self::Static`] cannot
/// mention `'gc`, so every `'gc` in `Self` is then one that [`Rebrand`] replaces.
pub trait Rootable<'gc>: round_trip::Sealed<'gc> + 'gc {
    /// The name of the type outside any scope, as in `Root<Theme<'static>>`.
    type Static: Rebrand<'gc, At = Self> + ?Sized + 'static;
}

impl<'gc, T> Rootable<'gc> for T
where
    T: Rebrand<'static> + ?Sized + 'gc,
    T::At: Rebrand<'gc, At = T>,
{
    type Static = T::At;
}

/// A type that generic code can store, wrap in other types, and root: every sized type that derives
/// `Trace`, and every standard one that has it.
///
/// [`Rootable`] is enough to root a `T` itself. This bound also tells the compiler how `T` rebrands,
/// so that `Vec<T>`, `Gc<T>` and your own `Wrapper<T>` are `Rootable` too.
///
/// ```
/// use ephemeron::{Storable, prelude::*};
///
/// fn keep_twice<'gc, T>(mc: &Mutation<'gc>, value: T) -> Root<Vec<T::Static>>
/// where
///     T: Storable<'gc> + Clone,
/// {
///     mc.root(mc.alloc(vec![value; 2]))
/// }
///
/// let heap = Heap::new();
/// let sevens = heap.mutate(|mc| keep_twice(mc, mc.alloc(7_u32)));
/// assert_eq!(sevens.with(|_, sevens| *sevens[0] + *sevens[1]), 14);
/// ```
// These cannot be supertraits of `Rootable`: beside a user's own `Rebrand` bound they are ambiguous.
pub trait Storable<'gc>:
    Sized
    + Trace<'gc>
    + Rootable<'gc, Static: Sized>
    + Rebrand<'static, At = <Self as Rootable<'gc>>::Static>
{
}

impl<'gc, T> Storable<'gc> for T where
    T: Trace<'gc> + Rebrand<'static, At: Rebrand<'gc, At = T> + Sized>
{
}

mod round_trip {
    pub trait Sealed<'gc> {}
    impl<T: super::Rebrand<'static> + ?Sized> Sealed<'_> for T {}
}

/// Lets `Gc<dyn Trait>` be rooted, and be a field of a rooted generic type.
///
/// ```
/// use ephemeron::{prelude::*, rootable_dyn, unsize};
///
/// trait Shape { fn sides(&self) -> u32; }
/// trait Widget<'gc> {}
/// rootable_dyn!(Shape);
/// rootable_dyn!(Widget<'gc>);
///
/// #[derive(Trace)]
/// struct Square;
/// impl Shape for Square { fn sides(&self) -> u32 { 4 } }
///
/// let heap = Heap::new();
/// let shape = heap.mutate(|mc| mc.root(unsize!(mc.alloc(Square) => dyn Shape)));
/// assert_eq!(shape.with(|_, shape| shape.sides()), 4);
/// ```
#[macro_export]
macro_rules! rootable_dyn {
    ($($name:ident)::+ $(<$gc:lifetime $(, $argument:ty)*>)? $(+ $auto:ident)*) => {
        impl<'__new, $($gc)?> $crate::Rebrand<'__new>
            for dyn $($name)::+ $(<$gc $(, $argument)*>)? $(+ $auto)* + '_
        {
            type At = dyn $($name)::+ $(<'__new $(, $argument)*>)? $(+ $auto)* + '__new;
        }
    };
}
