//! A value that is set from outside the graph.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;

use ephemeron_gc::internal::{Callee, Site, deliver, detached};

use super::formula::{self, Setter};
use super::{Comparable, Equality, Holder, Same, ValueNode, discard, is_lent, store};
use crate::reactive::graph::{self, Body, HAS_EARLIER, Node, Title, Value};
use crate::reactive::{Computed, Identical};
use crate::{Delegate, Leaf, Local, Mutation, Trace};

/// A value that can be set, and that computed values and effects follow.
///
/// The handle is `Copy`, and compares by identity. It dereferences to a [`Computed`], which has the
/// ways to read it, and converts to one for code that should only read.
///
/// | A set is no change if the values | Make it with |
/// |---|---|
/// | are `==`, and hold the same pointers | [`new`](Self::new) |
/// | are the same objects, which need no `PartialEq` | [`by_identity`](Self::by_identity) |
/// | pass a test of your own | [`with_equality`](Self::with_equality) |
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let query = Property::new(mc, String::new());
///     assert!(query.set(mc, "rust".into()));
///     assert!(!query.set(mc, "rust".into()));
///     query.update(mc, |query| query.push('y'));
///     assert_eq!(query.get(mc), "rusty");
/// });
/// ```
#[derive(Trace)]
pub struct Property<'gc, T: 'gc>(#[trace(flatten)] pub(in crate::reactive) Computed<'gc, T>);

#[derive(Trace)]
#[trace(role = Named("Property"))]
struct Stored<'gc, T: 'gc, E> {
    written_at: Cell<Option<Site>>,
    equality: E,
    value: PhantomData<Computed<'gc, T>>,
}

/// The setter of a [writable computed value](Property::computed).
#[derive(Trace)]
struct Writable<'gc, T: 'gc>(#[trace(flatten)] Callee<'gc, T, (), Local>);

impl<'gc, T: Trace<'gc>> Property<'gc, T> {
    /// A property that holds `value`, and for which an equal value with the same pointers is no change.
    #[inline]
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, value: T) -> Self
    where
        T: Comparable,
    {
        Self::holding(mc, value, Same)
    }

    /// A property whose values differ unless they are the same objects.
    #[track_caller]
    pub fn by_identity(mc: &Mutation<'gc>, value: T) -> Self
    where
        T: Identical,
    {
        Self::with_equality(mc, value, |old, new| old.is_identical(new))
    }

    /// A property whose values `equal` compares, old one first. With `|_, _| false`, every set is a
    /// change.
    #[track_caller]
    pub fn with_equality(
        mc: &Mutation<'gc>,
        value: T,
        equal: impl Fn(&T, &T) -> bool + 'static,
    ) -> Self {
        Self::holding(mc, value, Leaf(equal))
    }

    /// A computed value that can be set: reading it gives `value`, and setting it calls `set`, as one
    /// [`batch`](crate::reactive::batch). It can be bound both ways like any other property.
    ///
    /// ```
    /// use ephemeron::{prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let celsius = Property::new(mc, 100.0);
    ///     let fahrenheit = Property::computed(
    ///         mc,
    ///         celsius.map(mc, |c| c * 1.8 + 32.0),
    ///         closure!(mc, [celsius], |mc, f: &f64| _ = celsius.set(mc, (f - 32.0) / 1.8)),
    ///     );
    ///     assert_eq!(fahrenheit.get(mc), 212.0);
    ///     fahrenheit.set(mc, 32.0);
    ///     assert_eq!(celsius.get(mc), 0.0);
    /// });
    /// ```
    #[track_caller]
    pub fn computed(mc: &Mutation<'gc>, value: Computed<'gc, T>, set: Delegate<'gc, T>) -> Self
    where
        T: Clone + PartialEq,
    {
        let closure = Leaf(|value: Computed<'gc, T>, mc: &Mutation<'gc>| value.get(mc));
        let function = formula::Capturing { captures: value, closure, name: Leaf(|| None) };
        Self(formula::new(mc, function, Same, Writable(formula::single_callee(mc, set))))
    }

    #[inline(always)]
    #[track_caller]
    fn holding(mc: &Mutation<'gc>, value: T, equality: impl Equality<'gc, T>) -> Self {
        let body = Stored { written_at: Cell::new(None), equality, value: PhantomData };
        Self(Computed(Value::new(mc, 0, Some(value), body)))
    }
}

impl<'gc, T> Property<'gc, T> {
    /// Gives it a name for messages.
    pub fn named(self, name: &'static str) -> Self {
        Self(self.0.named(name))
    }

    /// Stores `value` unless it equals the present one, and says whether it did.
    ///
    /// The effects that depend on it have run when this returns. Inside a [`batch`](crate::reactive::batch), an
    /// effect or a computed value, they run when the outermost of those ends.
    ///
    /// # Panics
    ///
    /// If one of those effects panics or never settles, once the others have run.
    #[inline]
    #[track_caller]
    pub fn set(&self, mc: &Mutation<'gc>, value: T) -> bool {
        self.0.0.body().set(mc, self.0.0, value)
    }

    /// Changes the value in place. With no old value to compare, that always counts as a change.
    ///
    /// # Panics
    ///
    /// If `change` uses this property, and as [`set`](Self::set) does.
    #[track_caller]
    pub fn update<R>(&self, mc: &Mutation<'gc>, change: impl FnOnce(&mut T) -> R) -> R {
        let (mut change, mut result) = (Some(change), None);
        let mut change = |value: &mut T| result = change.take().map(|change| change(value));
        self.0.0.body().modify(mc, self.0.0, &mut change);
        result.expect("a property always has a value to change")
    }

    /// The property that a write would reach now: this one, or the one at the end of its
    /// [`Path`](crate::reactive::Path). The running effect depends on the way there.
    ///
    /// Keep it when an edit begins, and the edit reaches that object even if the path has moved on.
    #[track_caller]
    pub fn target(&self, mc: &Mutation<'gc>) -> Option<Self> {
        self.0.0.body().target(mc, self.0.0).map(|node| Self(Computed(node)))
    }
}

impl<'gc, T: Trace<'gc>, E: Equality<'gc, T>> Body<'gc> for Stored<'gc, T, E> {
    type Value = T;
    type Interface = dyn Holder<'gc, T> + 'gc;

    fn interface(&self) -> &Self::Interface {
        self
    }

    fn title(&self) -> Title {
        let name = Some(std::any::type_name::<T>());
        Title { name, written_at: self.written_at.get(), ..Title::of("property") }
    }
}

impl<'gc, T: Trace<'gc>, E: Equality<'gc, T>> Holder<'gc, T> for Stored<'gc, T, E> {
    #[inline(always)]
    fn equal(&self, old: &T, new: &T) -> bool {
        self.equality.equal(old, new)
    }

    fn set(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>, value: T) -> bool {
        // Effects that copy a NaN back and forth would otherwise never settle.
        let is_unequal_to_itself = |value: &T| !self.equal(value, value);
        let is_echo = node.node().has(HAS_EARLIER)
            && is_unequal_to_itself(&value)
            && node.with(is_unequal_to_itself) == Ok(true)
            && graph::is_in_a_loop(mc);
        let equal = |old: &T, new: &T| self.equal(old, new);
        let Some(old) = store(mc, node, value, equal, mc.graph().is_updating()) else {
            return false;
        };
        self.written_at.set(Some(Location::caller()));
        if is_echo {
            graph::notify_silently(mc, node.node());
        } else {
            graph::publish(mc, node.node());
        }
        discard(mc, old);
        true
    }

    fn modify(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>, change: &mut dyn FnMut(&mut T)) {
        if node.is_borrowed() {
            is_lent(node.node());
        }
        self.written_at.set(Some(Location::caller()));
        graph::edit_in_place(mc, node.node(), T::NEEDS_TRACE, &mut || {
            _ = node.with_mut(mc, &mut *change)
        });
    }

    fn stores_what_is_set(&self) -> bool {
        true
    }
}

impl<'gc, T: Trace<'gc> + Clone + PartialEq> Setter<'gc, T> for Writable<'gc, T> {
    fn set(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>, value: T) -> bool {
        let is_same = || Computed(node).with(mc, |old| graph::is_same(old, &value));
        let is_change = !graph::untracked(mc, is_same);
        if is_change {
            self.call(mc, node.node(), &value);
        }
        is_change
    }

    fn modify(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>, change: &mut dyn FnMut(&mut T)) {
        let mut value = Computed(node).peek(mc);
        change(&mut value);
        self.call(mc, node.node(), &value);
    }
}

impl<'gc, T> Writable<'gc, T> {
    #[track_caller]
    fn call(&self, mc: &Mutation<'gc>, node: Node<'gc>, value: &T) {
        graph::batch(mc, || {
            detached(mc, || deliver(mc, None, || self.0.call(mc, value)));
            graph::note_edit(mc, node);
        });
    }
}

impl<'gc, T> Deref for Property<'gc, T> {
    type Target = Computed<'gc, T>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'gc, T> From<Property<'gc, T>> for Computed<'gc, T> {
    fn from(property: Property<'gc, T>) -> Self {
        property.0
    }
}

impl<T> Clone for Property<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Property<'_, T> {}

impl<T> PartialEq for Property<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Property<'_, T> {}

impl<T> Hash for Property<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Property<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Property").field(&format_args!("{}", graph::describe(self.node()))).finish()
    }
}
