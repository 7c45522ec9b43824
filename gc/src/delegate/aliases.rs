//! .NET's names for the usual signatures.

#![forbid(unsafe_code)]

use crate::{Delegate, Local};

/// A delegate that returns nothing. Several arguments are a tuple.
pub type Action<'gc, A = (), M = Local> = Delegate<'gc, A, (), M>;

/// A delegate that returns an `R`. With no arguments, `A` is `()`.
pub type Func<'gc, A, R, M = Local> = Delegate<'gc, A, R, M>;

/// A delegate that tests an `A`.
pub type Predicate<'gc, A, M = Local> = Delegate<'gc, A, bool, M>;

/// A handler of an event. It reads its sender from [`Mutation::sender`](crate::Mutation::sender).
pub type EventHandler<'gc, A = (), M = Local> = Delegate<'gc, A, (), M>;
