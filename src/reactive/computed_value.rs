//! A value that is worked out from others.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{Delegate, Gc, Leaf, Local, Mutation, Rootable, Trace, closure};
use ephemeron_gc::internal::Callee;

use super::graph::{self, AnyNode, Behavior, Description, Kind};
use super::value::{self, State, Value, ValueNode};
use super::{Changed, Identical};

/// Makes a [`Computed`](crate::reactive::Computed) from an expression and the heap pointers that it
/// captures, which are listed as for [`closure!`](crate::closure).
///
/// Results are compared with `==`, or with the function given as `equal = ..`. Messages call the
/// value by the text of its expression.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let names = Property::new(mc, vec![mc.alloc("Ada"), mc.alloc("Ada")]);
///     let title = computed!(mc, [names], format!("{} people", names.with(mc, Vec::len)));
///     let last = computed!(mc, [names], names.get(mc).pop(), equal = Identical::is_identical);
///     assert_eq!(title.get(mc), "2 people");
///     assert!(Gc::ptr_eq(last.get(mc).unwrap(), names.get(mc)[1]));
/// });
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __computed {
    ($mc:ident, [$($captures:tt)*], $value:expr $(,)?) => {
        $crate::__computed!($mc, [$($captures)*], $value, equal = ::core::cmp::PartialEq::eq)
    };
    ($mc:ident, [$($captures:tt)*], $value:expr, equal = $equal:expr $(,)?) => {
        $crate::reactive::Computed::with_equality(
            $mc,
            $crate::reactive::__closure!($mc, [$($captures)*], |$mc, _: &()| {
                let _ = $mc;
                $value
            }),
            move |old, new| $crate::reactive::__compare(old, new, $equal),
        )
        .named(::core::stringify!($value))
    };
}

/// Part of `computed!`. A lambda around this is `'static`, as `PartialEq::eq` of a `Gc` is not.
#[doc(hidden)]
#[inline(always)]
pub fn __compare<T>(old: &T, new: &T, equal: impl FnOnce(&T, &T) -> bool) -> bool {
    equal(old, new)
}

/// A value that follows the properties and other computed values that its function reads.
///
/// It is evaluated when it is read, and again only if something that it read last time has changed.
/// It never sees some of those up to date and others not. A result equal to the last is no change,
/// and wakes nothing that depends on it.
///
/// The handle is `Copy`, and compares by identity. What it reads does not keep it alive: once nothing
/// holds it, it is collected. A [`Property`](super::Property) converts to one, as a read-only view.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (price, count) = (Property::new(mc, 4), Property::new(mc, 2));
///     let total = computed!(mc, [price, count], price.get(mc) * count.get(mc));
///     let is_free = total.map(mc, |&total| total == 0);
///     count.set(mc, 3);
///     assert_eq!((total.get(mc), is_free.get(mc)), (12, false));
/// });
/// ```
///
/// # Panics
///
/// Reading panics if the function does, if the value depends on itself, or past
/// [`MAX_EVALUATION_DEPTH`](super::MAX_EVALUATION_DEPTH). The message names the values involved, and
/// the next read tries again.
#[derive(Trace)]
pub struct Computed<'gc, T: 'gc>(pub(super) ValueNode<'gc, T>);

#[derive(Trace)]
#[trace(role = Named("Computed"))]
struct Formula<'gc, T, E: 'static> {
    #[trace(flatten)]
    state: State<'gc, T>,
    function: Callee<'gc, (), T, Local>,
    equal: Leaf<E>,
}

impl<'gc, T: Trace<'gc>> Computed<'gc, T> {
    /// The value of `function`, whose results are compared with `==`. `computed!`
    /// is shorter.
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, function: Delegate<'gc, (), T>) -> Self
    where
        T: PartialEq,
    {
        Self::with_equality(mc, function, |old, new| old == new)
    }

    /// The value of a lambda that is given `target`, which it keeps alive.
    #[track_caller]
    pub fn bound<O: Rootable<'gc> + ?Sized>(
        mc: &Mutation<'gc>,
        target: Gc<'gc, O>,
        lambda: impl Fn(Gc<'gc, O>, &Mutation<'gc>) -> T + 'static,
    ) -> Self
    where
        T: PartialEq,
    {
        let name = super::function_name(&lambda).unwrap_or(std::any::type_name::<T>());
        let function = Callee::bound(mc, target, move |target, mc, ()| lambda(target, mc));
        Self::from_callee(mc, function, |old, new| old == new).named(name)
    }

    /// Like [`new`](Self::new), with results that differ unless they are the same objects.
    #[track_caller]
    pub fn by_identity(mc: &Mutation<'gc>, function: Delegate<'gc, (), T>) -> Self
    where
        T: Identical,
    {
        Self::with_equality(mc, function, |old, new| old.is_identical(new))
    }

    /// Like [`new`](Self::new), with results that `equal` compares, old one first. Of two equal
    /// results, the old one is kept.
    #[track_caller]
    pub fn with_equality(
        mc: &Mutation<'gc>,
        function: Delegate<'gc, (), T>,
        equal: impl Fn(&T, &T) -> bool + 'static,
    ) -> Self {
        Self::from_callee(mc, super::single_callee(mc, function), equal)
    }

    #[track_caller]
    fn from_callee<E: Fn(&T, &T) -> bool + 'static>(
        mc: &Mutation<'gc>,
        function: Callee<'gc, (), T, Local>,
        equal: E,
    ) -> Self {
        let state = State::new(None, std::any::type_name::<T>());
        Self(value::new(mc, Kind::Derived, Formula { state, function, equal: Leaf(equal) }))
    }
}

impl<'gc, T> Computed<'gc, T> {
    /// Gives it a name for messages.
    pub fn named(self, name: &'static str) -> Self {
        self.0.body.state().name.set(name);
        self
    }

    /// A clone of the value. The computed value or effect that is running now depends on it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn get(&self, mc: &Mutation<'gc>) -> T
    where
        T: Clone,
    {
        self.with(mc, T::clone)
    }

    /// Like [`get`](Self::get), but lends the value to `read`, which must not change it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn with<R>(&self, mc: &Mutation<'gc>, read: impl FnOnce(&T) -> R) -> R {
        graph::read(mc, self.node());
        self.0.body.state().with(self.node(), read)
    }

    /// A clone of the value, on which nothing comes to depend. See also
    /// [`untracked`](super::untracked).
    #[track_caller]
    pub fn peek(&self, mc: &Mutation<'gc>) -> T
    where
        T: Clone,
    {
        self.0.graph.untracked(|| self.get(mc))
    }

    /// A value that is always `convert` of this one.
    ///
    /// If the value holds a `Gc`, write a lambda: a path such as `Option::is_some` is not `'static`.
    #[track_caller]
    pub fn map<U: Trace<'gc> + PartialEq>(
        &self,
        mc: &Mutation<'gc>,
        convert: impl Fn(&T) -> U + 'static,
    ) -> Computed<'gc, U> {
        let source = *self;
        Computed::new(mc, closure!(mc, [source], |mc, ()| source.with(mc, &convert)))
    }

    /// The event that carries the old and the new value of each change.
    pub fn changed(&self) -> Changed<'gc, T>
    where
        T: Trace<'gc> + Clone,
    {
        Changed(*self)
    }

    /// The number of computed values and effects that read it when they last ran. One that is
    /// unreachable counts until it is collected, and the listeners of [`changed`](Self::changed)
    /// count as one.
    pub fn reader_count(&self, mc: &Mutation<'gc>) -> usize {
        self.0.reader_count(mc)
    }

    #[inline]
    pub(super) fn node(&self) -> AnyNode<'gc> {
        value::erase(self.0)
    }
}

impl<'gc, T, E: Fn(&T, &T) -> bool> Behavior<'gc> for Formula<'gc, T, E> {
    fn describe(&self) -> Description {
        self.state.describe("computed value")
    }

    fn run(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) {
        let value = self.function.call(mc, &());
        // Only a read inside a batch can see a value that its effects never will.
        self.state.store(mc, node, value, &*self.equal, node.graph.is_held());
    }

    fn settle(&self, mc: &Mutation<'gc>) -> bool {
        self.state.settle(mc)
    }
}

impl<'gc, T, E: Fn(&T, &T) -> bool> Value<'gc, T> for Formula<'gc, T, E> {
    fn state(&self) -> &State<'gc, T> {
        &self.state
    }

    fn equal(&self, old: &T, new: &T) -> bool {
        (self.equal)(old, new)
    }
}

impl<T> Clone for Computed<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Computed<'_, T> {}

impl<T> PartialEq for Computed<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        Gc::ptr_eq(self.0, other.0)
    }
}

impl<T> Eq for Computed<'_, T> {}

impl<T> Hash for Computed<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Gc::as_ptr(self.0).addr().hash(state);
    }
}

impl<T> fmt::Debug for Computed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Computed").field(&format_args!("{}", self.0.body.describe())).finish()
    }
}
