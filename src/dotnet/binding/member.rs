//! What a table records about a method or event.

use std::any::{TypeId, type_name};
use std::fmt;

use crate::{Delegate, MethodKind, Mode, Rootable};

/// A type, and its name for messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) id: TypeId,
    pub(super) name: &'static str,
}

impl Type {
    pub(super) fn of<'gc, T: Rootable<'gc> + ?Sized>() -> Self {
        Self { id: TypeId::of::<T::Static>(), name: type_name::<T::Static>() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Signature {
    pub(super) id: TypeId,
    argument: &'static str,
    result: &'static str,
}

impl Signature {
    pub(super) fn of<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode>() -> Self
    where
        Delegate<'gc, A, R, M>: Rootable<'gc>,
    {
        let id = Type::of::<Delegate<'gc, A, R, M>>().id;
        Self { id, argument: type_name::<A>(), result: type_name::<R>() }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fn(&{}) -> {}", self.argument, self.result)
    }
}

/// A method or event in a [`MethodTable`](super::MethodTable). It displays with its name escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub(super) name: String,
    pub(super) kind: Option<MethodKind>,
    pub(super) signature: Signature,
    pub(super) receiver: Option<Type>,
}

impl Member {
    /// The name that it was registered under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kind of method, or `None` for an event.
    pub fn method_kind(&self) -> Option<MethodKind> {
        self.kind
    }

    /// The name of the argument's type, for messages.
    pub fn argument_type(&self) -> &'static str {
        self.signature.argument
    }

    /// The name of the result's type, for messages.
    pub fn result_type(&self) -> &'static str {
        self.signature.result
    }

    /// The name of the type of object that it must be given, if it needs one.
    pub fn receiver_type(&self) -> Option<&'static str> {
        self.receiver.map(|receiver| receiver.name)
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.name, self.signature)?;
        if let Some(receiver) = self.receiver {
            write!(f, " on {}", receiver.name)?;
        }
        self.kind.map_or(Ok(()), |kind| write!(f, " ({kind:?})"))
    }
}
