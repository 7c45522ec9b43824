//! The methods that can be the action of a command.

use crate::{Gc, Local, Method, Mutation, Rootable};
use ephemeron_gc::internal::Callee;

/// A named function that a [`Command`](crate::reactive::Command) can call on its owner.
///
/// It is any [`Method`], or for a command with no argument, `fn(&self, mc)` or `fn(this: Gc<Self>, mc)`.
/// The compiler infers `Shape`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a method of `{T}` that a command can call",
    note = "a method looks like `fn(&self, mc: &Mutation<'gc>)`, with a last `args: &A` if it needs one",
    note = "for a closure, use `Command::from_delegate` with `closure!`"
)]
pub trait CommandMethod<'gc, T: ?Sized + 'gc, A: ?Sized + 'gc, Shape>:
    sealed::Bind<'gc, T, A, Shape>
{
}

impl<'gc, T: ?Sized + 'gc, A: ?Sized + 'gc, Shape, F: sealed::Bind<'gc, T, A, Shape>>
    CommandMethod<'gc, T, A, Shape> for F
{
}

mod sealed {
    use super::{Callee, Gc, Local, Mutation};

    #[derive(Debug)]
    pub struct WithArgument<Receiver>(Receiver);
    #[derive(Debug)]
    pub enum ByReference {}
    #[derive(Debug)]
    pub enum ByPointer {}

    pub trait Bind<'gc, T: ?Sized + 'gc, A: ?Sized + 'gc, Shape> {
        fn bind(self, mc: &Mutation<'gc>, owner: Gc<'gc, T>) -> Callee<'gc, A, (), Local>;
    }
}

use sealed::{Bind, ByPointer, ByReference, WithArgument};

impl<'gc, T: Rootable<'gc> + ?Sized, A: ?Sized + 'gc, Receiver, F>
    Bind<'gc, T, A, WithArgument<Receiver>> for F
where
    F: Method<'gc, T, A, (), Local, Receiver>,
{
    fn bind(self, mc: &Mutation<'gc>, owner: Gc<'gc, T>) -> Callee<'gc, A, (), Local> {
        Callee::method(mc, owner, self)
    }
}

impl<'gc, T: Rootable<'gc> + ?Sized, F> Bind<'gc, T, (), ByReference> for F
where
    F: Fn(&T, &Mutation<'gc>) + Copy + 'gc,
{
    fn bind(self, mc: &Mutation<'gc>, owner: Gc<'gc, T>) -> Callee<'gc, (), (), Local> {
        Callee::method(mc, owner, move |this: &T, mc: &Mutation<'gc>, (): &()| self(this, mc))
    }
}

impl<'gc, T: Rootable<'gc> + ?Sized, F> Bind<'gc, T, (), ByPointer> for F
where
    F: Fn(Gc<'gc, T>, &Mutation<'gc>) + Copy + 'gc,
{
    fn bind(self, mc: &Mutation<'gc>, owner: Gc<'gc, T>) -> Callee<'gc, (), (), Local> {
        Callee::method(mc, owner, move |this: Gc<'gc, T>, mc: &Mutation<'gc>, (): &()| {
            self(this, mc)
        })
    }
}
