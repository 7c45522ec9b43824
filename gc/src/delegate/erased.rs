//! Delegates whose signature is checked at run time.

#![forbid(unsafe_code)]

use std::fmt;

use crate::{AnyGc, CastError, Delegate, Gc, MethodKind, Mode, Mutation, Rootable, Trace};

/// A delegate of any signature: .NET's `System.Delegate`. [`Delegate::erase`] makes one.
///
/// ```
/// use ephemeron::{Action, Predicate, prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let any = Predicate::from_fn(mc, |_, number: &u32| *number > 2).erase(mc);
///     assert!(any.downcast::<Predicate<u32>>(mc).unwrap().invoke(mc, &3));
///     let error = any.downcast::<Action<str>>(mc).unwrap_err();
///     assert!(error.found().contains("u32, bool") && error.wanted().contains("str"));
/// });
/// ```
#[derive(Clone, Copy, Trace)]
#[trace(crate = crate)]
pub struct AnyDelegate<'gc> {
    /// An object that holds the typed delegate.
    #[trace(flatten)]
    boxed: AnyGc<'gc>,
    target: Option<AnyGc<'gc>>,
    method_name: &'static str,
    #[trace(skip)]
    method_kind: MethodKind,
}

impl<'gc, A: ?Sized, R, M: Mode> Delegate<'gc, A, R, M> {
    /// Forgets the signature, until [`downcast`](AnyDelegate::downcast) asks for it back.
    #[track_caller]
    pub fn erase(self, mc: &Mutation<'gc, M>) -> AnyDelegate<'gc>
    where
        Self: Rootable<'gc>,
    {
        AnyDelegate {
            boxed: Gc::erase(self.boxed(mc)),
            target: self.target(),
            method_name: self.method_name(),
            method_kind: self.method_kind(),
        }
    }
}

impl<'gc> AnyDelegate<'gc> {
    /// Whether it is a `D`, such as `Action<u32>`.
    pub fn is<D: Rootable<'gc>>(self) -> bool {
        self.boxed.is::<D>()
    }

    /// The delegate as a `D`, such as `Action<u32>`.
    ///
    /// # Errors
    ///
    /// If it has another signature. The error names both types.
    pub fn downcast<D: Rootable<'gc> + Copy>(
        self,
        mc: &Mutation<'gc, impl Mode>,
    ) -> Result<D, CastError> {
        self.boxed.downcast::<D>(mc).map(|delegate| *delegate)
    }

    /// The name of the delegate's type, for messages.
    pub fn type_name(self) -> &'static str {
        self.boxed.type_name()
    }

    /// As [`Delegate::target`].
    pub fn target(self) -> Option<AnyGc<'gc>> {
        self.target
    }

    /// As [`Delegate::method_name`].
    pub fn method_name(self) -> &'static str {
        self.method_name
    }

    /// As [`Delegate::method_kind`].
    pub fn method_kind(self) -> MethodKind {
        self.method_kind
    }
}

impl fmt::Debug for AnyDelegate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyDelegate")
            .field("type_name", &self.type_name())
            .field("method_name", &self.method_name)
            .field("target", &self.target)
            .finish()
    }
}
