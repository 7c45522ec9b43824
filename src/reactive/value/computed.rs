//! A value that is worked out from others.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::changed::Changed;
use super::formula::{self, Capturing};
use super::{Comparable, Same, ValueNode, is_unavailable};
use crate::reactive::graph::{self, Node, Readers};
use crate::reactive::{Cycle, Identical};
use crate::{Delegate, Gc, Leaf, Mutation, Rootable, Trace};

/// Makes a [`Computed`](crate::reactive::Computed) from an expression and the heap pointers that it
/// captures, which are listed as for [`closure!`](crate::closure).
///
/// Results are compared as a [`Property`](crate::reactive::Property) compares its values, or with the
/// function given as `equal = ..`. Messages call the value by the text of its expression.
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
    ($mc:ident, [$($captures:tt)*], $value:expr $(, equal = $equal:expr)? $(,)?) => {
        $crate::__computed!(@with $mc, [$($captures)*], $value $(, $equal)?)
    };
    (@with $mc:ident, [$($captures:tt)*], $value:expr) => {
        $crate::__computed!(@call __computed, $mc, [$($captures)*], $value,)
    };
    (@with $mc:ident, [$($captures:tt)*], $value:expr, $equal:expr) => {
        $crate::__computed!(
            @call __computed_with, $mc, [$($captures)*], $value,
            move |old, new| $crate::reactive::__compare(old, new, $equal)
        )
    };
    (@call $function:ident, $mc:ident, [$($captures:tt)*], $value:expr, $($equal:expr)?) => {
        $crate::reactive::__capturing!(
            [$($captures)*],
            $crate::reactive::$function,
            ($mc),
            |$mc| $value,
            (|| ::core::option::Option::Some(::core::stringify!($value)) $(, $equal)?)
        )
    };
}

/// Part of `computed!`.
#[doc(hidden)]
#[inline(always)]
#[track_caller]
pub fn __computed<'gc, C: Trace<'gc> + Copy, T: Trace<'gc> + Comparable>(
    mc: &Mutation<'gc>,
    captures: C,
    closure: impl Fn(C, &Mutation<'gc>) -> T + 'static,
    name: impl Fn() -> Option<&'static str> + 'static,
) -> Computed<'gc, T> {
    formula::new(mc, Capturing { captures, closure: Leaf(closure), name: Leaf(name) }, Same, ())
}

/// Part of `computed!`.
#[doc(hidden)]
#[track_caller]
pub fn __computed_with<'gc, C: Trace<'gc> + Copy, T: Trace<'gc>>(
    mc: &Mutation<'gc>,
    captures: C,
    closure: impl Fn(C, &Mutation<'gc>) -> T + 'static,
    name: impl Fn() -> Option<&'static str> + 'static,
    equal: impl Fn(&T, &T) -> bool + 'static,
) -> Computed<'gc, T> {
    let function = Capturing { captures, closure: Leaf(closure), name: Leaf(name) };
    formula::new(mc, function, Leaf(equal), ())
}

/// Part of `computed!`. A closure around this is `'static`, as `PartialEq::eq` of a `Gc` is not.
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
/// holds it, it is collected. A [`Property`](crate::reactive::Property) converts to one, as a read-only view.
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
/// [`MAX_EVALUATION_DEPTH`](crate::reactive::MAX_EVALUATION_DEPTH). The message names the values
/// involved, and the next read tries again. [`try_get`](Self::try_get) returns a cycle as an error.
#[derive(Trace)]
pub struct Computed<'gc, T: 'gc>(#[trace(flatten)] pub(in crate::reactive) ValueNode<'gc, T>);

impl<'gc, T: Trace<'gc>> Computed<'gc, T> {
    /// The value of `function`, whose results are compared as a property's are. `computed!` is shorter.
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, function: Delegate<'gc, (), T>) -> Self
    where
        T: Comparable,
    {
        formula::new(mc, formula::single_callee(mc, function), Same, ())
    }

    /// The value of a closure that is given `target`, which it keeps alive.
    #[track_caller]
    pub fn bound<O: Rootable<'gc> + ?Sized>(
        mc: &Mutation<'gc>,
        target: Gc<'gc, O>,
        closure: impl Fn(Gc<'gc, O>, &Mutation<'gc>) -> T + 'static,
    ) -> Self
    where
        T: Comparable,
    {
        formula::new(mc, formula::bound(target, closure), Same, ())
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
        formula::new(mc, formula::single_callee(mc, function), Leaf(equal), ())
    }
}

impl<'gc, T> Computed<'gc, T> {
    /// Gives it a name for messages.
    pub fn named(self, name: &'static str) -> Self {
        self.0.set_name(name);
        self
    }

    /// A clone of the value. The computed value or effect that is running now depends on it.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, mc: &Mutation<'gc>) -> T
    where
        T: Clone,
    {
        self.with(mc, T::clone)
    }

    /// Like [`get`](Self::get), but lends the value to `read`, which must not change it.
    #[inline(always)]
    #[track_caller]
    pub fn with<R>(&self, mc: &Mutation<'gc>, read: impl FnOnce(&T) -> R) -> R {
        graph::read(mc, self.node());
        self.stored(read)
    }

    /// Like [`get`](Self::get), but a cycle is an error that the reader can make part of its result.
    ///
    /// ```
    /// use ephemeron::{prelude::*, reactive::{Cycle, prelude::*}};
    ///
    /// type Cell<'gc> = Computed<'gc, Result<u32, Cycle>>;
    ///
    /// Heap::new().mutate(|mc| {
    ///     let input = Property::new(mc, None::<Cell>);
    ///     let cell: Cell = computed!(mc, [input], match input.get(mc) {
    ///         Some(other) => Ok(other.try_get(mc)?? + 1),
    ///         None => Ok(0),
    ///     });
    ///     input.set(mc, Some(cell));
    ///     assert!(cell.get(mc).unwrap_err().to_string().contains("depends on itself"));
    ///     input.set(mc, None);
    ///     assert_eq!(cell.get(mc), Ok(0));
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// If the value depends on itself. The reader runs again when that may have changed.
    #[track_caller]
    pub fn try_get(&self, mc: &Mutation<'gc>) -> Result<T, Cycle>
    where
        T: Clone,
    {
        graph::try_read(mc, self.node())?;
        Ok(self.stored(T::clone))
    }

    /// A clone of the value, on which nothing comes to depend. See also
    /// [`untracked`](crate::reactive::untracked).
    #[track_caller]
    pub fn peek(&self, mc: &Mutation<'gc>) -> T
    where
        T: Clone,
    {
        if graph::is_evaluating(mc) { graph::untracked(mc, || self.get(mc)) } else { self.get(mc) }
    }

    /// A value that is always `convert` of this one.
    ///
    /// If the value holds a `Gc`, write a closure: a path such as `Option::is_some` is not `'static`.
    #[track_caller]
    pub fn map<U: Trace<'gc> + Comparable>(
        &self,
        mc: &Mutation<'gc>,
        convert: impl Fn(&T) -> U + 'static,
    ) -> Computed<'gc, U> {
        let closure = move |source: Self, mc: &Mutation<'gc>| source.with(mc, &convert);
        __computed(mc, *self, closure, || None)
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
        Readers::new(mc).of(self.node()).count()
    }

    #[inline(always)]
    pub(in crate::reactive) fn node(&self) -> Node<'gc> {
        self.0.node()
    }

    /// Lends `read` the value as it is, which must have been evaluated.
    #[inline(always)]
    #[track_caller]
    pub(in crate::reactive) fn stored<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        match self.0.with(read) {
            Ok(result) => result,
            Err(reason) => is_unavailable(self.node(), reason),
        }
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
        self.node() == other.node()
    }
}

impl<T> Eq for Computed<'_, T> {}

impl<T> Hash for Computed<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.node().hash(state);
    }
}

impl<T> fmt::Debug for Computed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Computed").field(&format_args!("{}", graph::describe(self.node()))).finish()
    }
}
