//! C#'s operators on a delegate that may be null.

#![forbid(unsafe_code)]

use crate::{Delegate, Mode, Mutation};

/// [`Delegate`]'s methods on an `Option<Delegate>`, where `None` is the empty list.
///
/// ```
/// use ephemeron::{Func, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let double = Func::from_fn(mc, |_, number: &u32| 2 * number);
///     let mut chain = None;
///     chain = chain.combine(mc, double);
///     assert_eq!(chain.invoke(mc, &4), Some(8));
///     chain = chain.remove(mc, double);
///     assert_eq!(chain.invoke(mc, &4), None);
/// });
/// ```
pub trait OptionalDelegate<'gc, A: ?Sized, R, M: Mode>: sealed::Sealed + Sized {
    /// As [`Delegate::combine`]: C#'s `+`.
    #[must_use = "a delegate is immutable: this returns a new one"]
    fn combine(self, mc: &Mutation<'gc, M>, other: impl Into<Self>) -> Self;

    /// As [`Delegate::remove`]: C#'s `-`.
    #[must_use = "a delegate is immutable: this returns a new one"]
    fn remove(self, mc: &Mutation<'gc, M>, other: impl Into<Self>) -> Self;

    /// As [`Delegate::remove_all`].
    #[must_use = "a delegate is immutable: this returns a new one"]
    fn remove_all(self, mc: &Mutation<'gc, M>, other: impl Into<Self>) -> Self;

    /// As [`Delegate::invoke`], if there is a delegate: C#'s `?.Invoke`.
    fn invoke(self, mc: &Mutation<'gc, M>, args: &A) -> Option<R>;
}

mod sealed {
    pub trait Sealed {}
    impl<A: ?Sized, R, M: crate::Mode> Sealed for Option<crate::Delegate<'_, A, R, M>> {}
}

impl<'gc, A: ?Sized, R, M: Mode> OptionalDelegate<'gc, A, R, M> for Option<Delegate<'gc, A, R, M>> {
    #[track_caller]
    fn combine(self, mc: &Mutation<'gc, M>, other: impl Into<Self>) -> Self {
        let Some(first) = self else { return other.into() };
        Some(first.combine(mc, other))
    }

    #[track_caller]
    fn remove(self, mc: &Mutation<'gc, M>, other: impl Into<Self>) -> Self {
        self?.remove(mc, other)
    }

    #[track_caller]
    fn remove_all(self, mc: &Mutation<'gc, M>, other: impl Into<Self>) -> Self {
        self?.remove_all(mc, other)
    }

    #[track_caller]
    fn invoke(self, mc: &Mutation<'gc, M>, args: &A) -> Option<R> {
        Some(self?.invoke(mc, args))
    }
}
