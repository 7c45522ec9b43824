//! The body of a computed value, which holds its function and that function's captures.

use ephemeron_gc::internal::Callee;

use super::{Equality, Holder, ValueNode, discard, forget, has_value, store};
use crate::reactive::graph::{Body, DIRTY, Node, Notice, Title, Value};
use crate::reactive::{Computed, function_name};
use crate::{Delegate, Gc, Leaf, Local, Mutation, Trace};

/// Code that the graph calls with nothing but the scope.
pub(crate) trait Function<'gc, R>: Trace<'gc> {
    fn call(&self, mc: &Mutation<'gc>) -> R;

    /// What messages call it.
    fn name(&self) -> Option<&'static str> {
        None
    }
}

/// A closure beside the heap pointers that it is given, and a function that returns its name.
#[derive(Trace)]
pub(crate) struct Capturing<C, F: 'static, N: 'static> {
    #[trace(flatten)]
    pub(crate) captures: C,
    pub(crate) closure: Leaf<F>,
    pub(crate) name: Leaf<N>,
}

impl<'gc, R, C, F, N> Function<'gc, R> for Capturing<C, F, N>
where
    C: Trace<'gc> + Copy,
    F: Fn(C, &Mutation<'gc>) -> R,
    N: Fn() -> Option<&'static str>,
{
    #[inline(always)]
    fn call(&self, mc: &Mutation<'gc>) -> R {
        self.closure.0(self.captures, mc)
    }

    fn name(&self) -> Option<&'static str> {
        self.name.0()
    }
}

/// `closure`, called with `target`, under the closure's own name.
pub(crate) fn bound<'gc, O: ?Sized, R, F>(target: Gc<'gc, O>, closure: F) -> impl Function<'gc, R>
where
    F: Fn(Gc<'gc, O>, &Mutation<'gc>) -> R + 'static,
{
    Capturing { captures: target, closure: Leaf(closure), name: Leaf(function_name::<F>) }
}

/// A function that does what `delegate` does. Calling it skips the bookkeeping of an invocation, whose
/// limit on depth is not the graph's.
#[track_caller]
pub(crate) fn single_callee<'gc, A: ?Sized, R>(
    mc: &Mutation<'gc>,
    delegate: Delegate<'gc, A, R>,
) -> Callee<'gc, A, R, Local> {
    match delegate.callees(mc) {
        &[callee] => callee,
        _ => crate::closure!(mc, [delegate], |mc, args| delegate.invoke(mc, args)).callees(mc)[0],
    }
}

impl<'gc, R> Function<'gc, R> for Callee<'gc, (), R, Local> {
    #[inline(always)]
    fn call(&self, mc: &Mutation<'gc>) -> R {
        Callee::call(self, mc, &())
    }
}

/// What a computed value does with a value that it is set to.
pub(super) trait Setter<'gc, T>: Trace<'gc> {
    #[track_caller]
    fn set(&self, _: &Mutation<'gc>, _: ValueNode<'gc, T>, _: T) -> bool {
        unreachable!("only a property can be set")
    }

    #[track_caller]
    fn modify(&self, _: &Mutation<'gc>, _: ValueNode<'gc, T>, _change: &mut dyn FnMut(&mut T)) {
        unreachable!("only a property can be updated")
    }
}

impl<T> Setter<'_, T> for () {}

#[derive(Trace)]
#[trace(role = Named("Computed"))]
struct Formula<'gc, T: 'gc, F, E, S> {
    #[trace(flatten)]
    function: F,
    equality: E,
    setter: S,
    value: std::marker::PhantomData<Computed<'gc, T>>,
}

/// A computed value that has yet to be evaluated.
#[inline(always)]
#[track_caller]
pub(super) fn new<'gc, T: Trace<'gc>>(
    mc: &Mutation<'gc>,
    function: impl Function<'gc, T>,
    equality: impl Equality<'gc, T>,
    setter: impl Setter<'gc, T>,
) -> Computed<'gc, T> {
    let formula = Formula { function, equality, setter, value: std::marker::PhantomData };
    Computed(Value::new(mc, DIRTY, None, formula))
}

impl<'gc, T: Trace<'gc>, F, E, S> Body<'gc> for Formula<'gc, T, F, E, S>
where
    F: Function<'gc, T>,
    E: Equality<'gc, T>,
    S: Setter<'gc, T>,
{
    type Value = T;
    type Interface = dyn Holder<'gc, T> + 'gc;

    fn interface(&self) -> &Self::Interface {
        self
    }

    fn title(&self) -> Title {
        let name = self.function.name().or(Some(std::any::type_name::<T>()));
        Title { name, ..Title::of("computed value") }
    }

    #[inline(always)]
    fn run(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>) {
        let (value, equal) = (self.function.call(mc), |a: &T, b: &T| self.equality.equal(a, b));
        // Only a read inside a batch can see a value that its effects never will.
        discard(mc, store(mc, node, value, equal, mc.graph().holds.get() > 0));
    }

    fn notice(
        &self,
        mc: &Mutation<'gc>,
        node: ValueNode<'gc, T>,
        notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        match notice {
            Notice::Removed => forget(mc, node),
            Notice::HoldsObjects => (T::NEEDS_TRACE && has_value(node)).then(|| node.node()),
            _ => None,
        }
    }
}

impl<'gc, T, F, E: Equality<'gc, T>, S: Setter<'gc, T>> Holder<'gc, T>
    for Formula<'gc, T, F, E, S>
{
    fn equal(&self, old: &T, new: &T) -> bool {
        self.equality.equal(old, new)
    }

    fn set(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>, value: T) -> bool {
        self.setter.set(mc, node, value)
    }

    fn modify(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>, change: &mut dyn FnMut(&mut T)) {
        self.setter.modify(mc, node, change);
    }
}
