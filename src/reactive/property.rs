//! A value that is set from outside the graph.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::panic::Location;

use crate::{Leaf, Mutation, Trace};

use super::graph::{AnyNode, Behavior, Description, Kind, Site};
use super::value::{self, State, Value};
use super::{Computed, Identical};

/// A value that can be set, and that computed values and effects follow.
///
/// The handle is `Copy`, and compares by identity. It dereferences to a [`Computed`], which has the
/// ways to read it, and converts to one for code that should only read.
///
/// | A set is no change if the values | Make it with |
/// |---|---|
/// | are `==`, which for a `Gc` compares the objects' contents | [`new`](Self::new) |
/// | are the same objects, as a selection needs | [`by_identity`](Self::by_identity) |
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
pub struct Property<'gc, T: 'gc>(pub(super) Computed<'gc, T>);

#[derive(Trace)]
#[trace(role = Named("Property"))]
struct Stored<'gc, T, E: 'static> {
    #[trace(flatten)]
    state: State<'gc, T>,
    written_at: Cell<Option<Site>>,
    equal: Leaf<E>,
}

impl<'gc, T: Trace<'gc>> Property<'gc, T> {
    /// A property that holds `value`, and compares values with `==`.
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, value: T) -> Self
    where
        T: PartialEq,
    {
        Self::with_equality(mc, value, |old, new| old == new)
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
        let state = State::new(Some(value), std::any::type_name::<T>());
        let stored = Stored { state, written_at: Cell::new(None), equal: Leaf(equal) };
        Self(Computed(value::new(mc, Kind::Source, stored)))
    }
}

impl<'gc, T> Property<'gc, T> {
    /// Gives it a name for messages.
    pub fn named(self, name: &'static str) -> Self {
        Self(self.0.named(name))
    }

    /// Stores `value` unless it equals the present one, and says whether it did.
    ///
    /// The effects that depend on it have run when this returns. Inside a [`batch`](super::batch), an
    /// effect or a computed value, they run when the outermost of those ends.
    ///
    /// # Panics
    ///
    /// If one of those effects panics or never settles, once the others have run.
    #[inline]
    #[track_caller]
    pub fn set(&self, mc: &Mutation<'gc>, value: T) -> bool {
        self.0.0.body.set(mc, self.node(), value)
    }

    /// Changes the value in place. With no old value to compare, that always counts as a change.
    ///
    /// # Panics
    ///
    /// If `change` uses this property, and as [`set`](Self::set) does.
    #[track_caller]
    pub fn update<R>(&self, mc: &Mutation<'gc>, change: impl FnOnce(&mut T) -> R) -> R {
        let (mut change, mut result) = (Some(change), None);
        self.0.0.body.modify(mc, self.node(), &mut |value| {
            result = change.take().map(|change| change(value));
        });
        result.expect("a property always has a value to change")
    }
}

impl<'gc, T, E> Behavior<'gc> for Stored<'gc, T, E> {
    fn describe(&self) -> Description {
        self.state.describe("property").written_at(self.written_at.get())
    }

    fn settle(&self, mc: &Mutation<'gc>) -> bool {
        self.state.settle(mc)
    }
}

impl<'gc, T, E: Fn(&T, &T) -> bool> Value<'gc, T> for Stored<'gc, T, E> {
    fn state(&self) -> &State<'gc, T> {
        &self.state
    }

    fn equal(&self, old: &T, new: &T) -> bool {
        (self.equal)(old, new)
    }

    fn set(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>, value: T) -> bool {
        let graph = node.graph;
        // Effects that copy a NaN back and forth would otherwise never settle.
        let is_unequal_to_itself = |value: &T| !self.equal(value, value);
        let is_echo = self.state.has_changed_already()
            && is_unequal_to_itself(&value)
            && self.state.with(node, is_unequal_to_itself)
            && graph.is_in_a_loop();
        let Some(old) = self.state.store(mc, node, value, &*self.equal, graph.is_updating()) else {
            return false;
        };
        self.written_at.set(Some(Location::caller()));
        if is_echo {
            graph.notify_silently(mc, node);
        } else {
            graph.notify_readers(mc, node);
        }
        graph.finish(mc);
        drop(old);
        true
    }

    fn modify(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>, change: &mut dyn FnMut(&mut T)) {
        let (graph, site) = (node.graph, Location::caller());
        graph.batch(mc, || {
            self.state.with_mut(mc, node, |value| {
                // Readers are told first, since `change` may panic halfway.
                self.written_at.set(Some(site));
                node.advance();
                graph.notify_readers(mc, node);
                change(value);
            });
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
        f.debug_tuple("Property").field(&format_args!("{}", self.0.0.body.describe())).finish()
    }
}
