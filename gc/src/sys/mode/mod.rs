//! The two kinds of heap. All other code is written once, over the primitives chosen here.

mod local;
mod lock;
pub(crate) mod primitives;
mod shared;
mod shared_borrows;

use std::fmt::{self, Debug};
use std::marker::PhantomData;

pub(crate) use lock::{Guard, Lock};

/// The kind of a heap: [`Local`] or [`Shared`].
pub trait Mode: primitives::Primitives + Copy + Debug + Send + Sync + 'static {}

/// The mode of a heap that stays on one thread. It takes any value and uses no atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Local {}

/// The mode of a heap that threads use in parallel. It takes only `Send + Sync` values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shared {}

impl Mode for Local {}
impl Mode for Shared {}

/// A type that a heap of mode `M` may hold: any for [`Local`], `Send + Sync` for [`Shared`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` may not be stored in a heap of mode `{M}`",
    note = "a shared heap takes only `Send + Sync` values",
    note = "in code that is generic over the mode, add the bound `{Self}: Fits<{M}>`"
)]
pub trait Fits<M: Mode>: sealed::Fits<M> {}

impl<T: ?Sized> Fits<Local> for T {}
impl<T: ?Sized + Send + Sync> Fits<Shared> for T {}

mod sealed {
    use super::{Admitted, Holds, Local, Shared};

    pub trait Fits<M> {
        fn admit_holder<H: Holds<Self>>() -> Admitted<H, M>;
    }

    impl<T: ?Sized> Fits<Local> for T {
        fn admit_holder<H: Holds<T>>() -> Admitted<H, Local> {
            Admitted::checked()
        }
    }

    impl<T: ?Sized + Send + Sync> Fits<Shared> for T {
        fn admit_holder<H: Holds<T>>() -> Admitted<H, Shared> {
            H::admit()
        }
    }
}

/// A type that is `Send + Sync` if `T` is, and so fits each mode that `T` fits.
pub trait Holds<T: ?Sized> {
    /// The proof, which is always `Admitted::checked()`.
    fn admit() -> Admitted<Self, Shared>
    where
        T: Send + Sync;
}

/// A type that has a mode among its parameters.
pub trait HasMode {
    /// The same type, for mode `M`.
    type In<M: Mode>;
}

/// Proof that `T` fits mode `M`, for code that is generic over the mode and cannot name the bound.
pub struct Admitted<T: ?Sized, M>(crate::Invariant<T>, PhantomData<M>);

impl<T: ?Sized, M: Mode> Admitted<T, M> {
    /// For a user's type, whose bound the user proves.
    pub const fn checked() -> Self
    where
        T: Fits<M>,
    {
        Self(PhantomData, PhantomData)
    }

    /// For a type of the library's that holds a user's `U`.
    pub fn holding<U: Fits<M> + ?Sized>() -> Self
    where
        T: Holds<U> + Sized,
    {
        U::admit_holder()
    }

    /// For a type with cells of its heap's mode, which make it thread-safe on a shared heap.
    pub const fn by_mode() -> Self
    where
        T: HasMode<In<M> = T> + Sized,
        T::In<Shared>: Send + Sync,
    {
        Self(PhantomData, PhantomData)
    }

    /// For a pair.
    pub const fn and<U>(self, _: Admitted<U, M>) -> Admitted<(T, U), M>
    where
        T: Sized,
    {
        Admitted(PhantomData, PhantomData)
    }

    /// For a type that fits every mode.
    pub const fn thread_safe() -> Self
    where
        T: Send + Sync,
    {
        Self(PhantomData, PhantomData)
    }
}

impl<T: ?Sized, M> Clone for Admitted<T, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized, M> Copy for Admitted<T, M> {}

impl<T: ?Sized, M> Debug for Admitted<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Admitted")
    }
}
