//! Following a chain of objects, any of which may be replaced or absent.

use std::cell::Cell;
use std::fmt;

use super::computed::__computed;
use super::{Holder, ValueNode, discard, has_value, replace, store};
use crate::reactive::graph::{self, Body, DIRTY, Interface, Node, Notice, Title, Value};
use crate::reactive::{Computed, Property};
use crate::{Gc, GcCell, GcRefCell, Mutation, Trace};

/// The way to a [`Property`] or [`Computed`] through other objects, as in `order.customer.name`.
///
/// It follows whichever objects are there now, and lets go of one that has been replaced when it is
/// next read, which under a binding is at once. [`Computed::then`] starts one, and
/// [`or`](Self::or) turns it into a value that can be bound.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// #[derive(Trace)]
/// struct Customer<'gc> { name: Property<'gc, &'static str> }
/// #[derive(Trace)]
/// struct Order<'gc> { customer: Property<'gc, Option<Gc<'gc, Customer<'gc>>>> }
///
/// Heap::new().mutate(|mc| {
///     let order = mc.alloc(Order { customer: Property::by_identity(mc, None) });
///     let selected = Property::by_identity(mc, order);
///     let name = selected.then(mc, |order| order.customer).then(mc, |customer| customer.name);
///     let shown = name.or(mc, "nobody");
///     assert_eq!((name.get(mc), shown.get(mc)), (None, "nobody"));
///
///     let ada = mc.alloc(Customer { name: Property::new(mc, "Ada") });
///     order.customer.set(mc, Some(ada));
///     shown.set(mc, "Ada King");
///     assert_eq!(ada.name.get(mc), "Ada King");
/// });
/// ```
#[derive(Trace)]
pub struct Path<'gc, P: 'gc>(Computed<'gc, Option<P>>);

impl<'gc, T> Computed<'gc, T> {
    /// Starts a [`Path`] at this value, which is a `Gc` or an `Option` of one. `step` picks a property
    /// or computed value of the object.
    #[track_caller]
    pub fn then<O: ?Sized + 'gc, P: Trace<'gc> + PartialEq + Copy>(
        &self,
        mc: &Mutation<'gc>,
        step: impl Fn(Gc<'gc, O>) -> P + 'static,
    ) -> Path<'gc, P>
    where
        T: Into<Option<Gc<'gc, O>>> + Copy,
    {
        let end = move |start: Self, mc: &Mutation<'gc>| start.get(mc).into().map(&step);
        Path(__computed(mc, *self, end, || Some("path")))
    }
}

impl<'gc, P: Copy> Path<'gc, P> {
    /// Goes one step further, from a value that is a `Gc` or an `Option` of one.
    #[track_caller]
    pub fn then<T, O: ?Sized + 'gc, Q: Trace<'gc> + PartialEq + Copy>(
        &self,
        mc: &Mutation<'gc>,
        step: impl Fn(Gc<'gc, O>) -> Q + 'static,
    ) -> Path<'gc, Q>
    where
        P: Into<Computed<'gc, T>>,
        T: Into<Option<Gc<'gc, O>>> + Copy + 'gc,
    {
        let end = move |way, mc: &Mutation<'gc>| Self(way).get(mc).and_then(T::into).map(&step);
        Path(__computed(mc, self.0, end, || Some("path")))
    }

    /// A clone of the value at the end, unless an object on the way is absent. The running computed
    /// value or effect depends on every step.
    #[track_caller]
    pub fn get<T: Clone + 'gc>(&self, mc: &Mutation<'gc>) -> Option<T>
    where
        P: Into<Computed<'gc, T>>,
    {
        Some(self.0.get(mc)?.into().get(mc))
    }

    #[track_caller]
    fn forward<T: Trace<'gc> + Clone>(self, mc: &Mutation<'gc>, fallback: T) -> Computed<'gc, T>
    where
        P: Trace<'gc> + Into<Computed<'gc, T>>,
    {
        let (end, seen, bookmark, detours) = Default::default();
        let body = Forward { path: self, end, seen, bookmark, detours, fallback };
        Computed(Value::new(mc, DIRTY, None, body))
    }
}

impl<'gc, T: Trace<'gc> + Clone> Path<'gc, Property<'gc, T>> {
    /// A property that stands for the one at the end. While an object on the way is absent it holds
    /// `fallback`, and setting it does nothing.
    #[track_caller]
    pub fn or(&self, mc: &Mutation<'gc>, fallback: T) -> Property<'gc, T> {
        Property(self.forward(mc, fallback))
    }
}

impl<'gc, T: Trace<'gc> + Clone> Path<'gc, Computed<'gc, T>> {
    /// The value at the end, or `fallback` while an object on the way is absent.
    #[track_caller]
    pub fn or(&self, mc: &Mutation<'gc>, fallback: T) -> Computed<'gc, T> {
        self.forward(mc, fallback)
    }
}

/// Where a path leads, if anywhere.
pub(super) type End<'gc, T> = Option<Computed<'gc, T>>;

/// A value that stands for the end of a path.
#[derive(Trace)]
#[trace(role = Named("Path"))]
struct Forward<'gc, T, P: 'gc> {
    path: Path<'gc, P>,
    /// Where the path last led. That value's equality is this one's too.
    end: GcCell<'gc, Option<Computed<'gc, T>>>,
    /// The version that `end` had then.
    seen: Cell<u64>,
    /// The [`Bookmark`] for `end`, if one has been asked for.
    bookmark: GcCell<'gc, Option<Node<'gc>>>,
    /// For each bookmark that is being revisited, where it leads instead, unless that is where `path` does.
    detours: GcRefCell<'gc, Vec<Option<End<'gc, T>>>>,
    fallback: T,
}

/// Where a path once led. With it, a binding has a setter write to the object that was shown.
#[derive(Trace)]
#[trace(role = Storage("{path}"))]
struct Bookmark<'gc, T: 'gc> {
    path: Computed<'gc, T>,
    end: End<'gc, T>,
}

impl<'gc, T> Interface<'gc> for Bookmark<'gc, T> {
    type Annex = ();
}

impl<'gc, T: Trace<'gc>> Body<'gc> for Bookmark<'gc, T> {
    type Value = ();
    type Interface = Self;

    fn interface(&self) -> &Self {
        self
    }

    fn title(&self) -> Title {
        self.path.node().title()
    }

    fn notice(
        &self,
        mc: &Mutation<'gc>,
        _: Value<'gc, (), Self>,
        notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        if let Notice::Revisit(begins) = notice
            && self.path.0.body().divert(mc, begins.then_some(self.end))
        {
            graph::force(mc, self.path.node());
        }
        None
    }
}

impl<'gc, T: Clone, P: Into<Computed<'gc, T>> + Copy> Forward<'gc, T, P> {
    /// The run in progress depends on the way there.
    fn read_end(&self, mc: &Mutation<'gc>) -> End<'gc, T> {
        let end = self.path.0.get(mc).map(P::into);
        self.detour().unwrap_or(end)
    }

    fn detour(&self) -> Option<End<'gc, T>> {
        *self.detours.borrow().last()?
    }

    fn current_end(&self, mc: &Mutation<'gc>) -> Option<ValueNode<'gc, T>> {
        graph::untracked(mc, || self.read_end(mc)).map(|end| end.0)
    }
}

impl<'gc, T, P> Body<'gc> for Forward<'gc, T, P>
where
    T: Trace<'gc> + Clone,
    P: Trace<'gc> + Into<Computed<'gc, T>> + Copy,
{
    type Value = T;
    type Interface = dyn Holder<'gc, T> + 'gc;

    fn interface(&self) -> &Self::Interface {
        self
    }

    fn title(&self) -> Title {
        Title { name: Some("path"), ..Title::of("value") }
    }

    fn run(&self, mc: &Mutation<'gc>, node: ValueNode<'gc, T>) {
        let end = self.read_end(mc);
        let read = || end.map_or_else(|| self.fallback.clone(), |end| end.get(mc));
        let value = read();
        let version = end.map_or(0, |end| end.node().version.get());
        let (old_end, old_version) = (self.end.get(), self.seen.replace(version));
        if end != old_end {
            self.end.set(mc, end);
            self.bookmark.set(mc, None);
        }
        let judge = end.or(old_end);
        let equal = |old: &T, new: &T| judge.is_none_or(|judge| judge.0.body().equal(old, new));
        let old = store(mc, node, value, equal, mc.graph().holds.get() > 0).unwrap_or_else(|| {
            // An equal value need not be the same one, and an `update` is a change regardless.
            if end == old_end && version != old_version {
                graph::advance(mc, node.node());
            }
            replace(mc, node, read())
        });
        discard(mc, old);
    }

    fn notice(
        &self,
        mc: &Mutation<'gc>,
        node: ValueNode<'gc, T>,
        notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        match notice {
            Notice::Removed => {
                let had_end = self.end.take(mc).is_some();
                self.bookmark.set(mc, None);
                let had_value = node.replace(mc, None).is_ok_and(|it| it.is_some());
                (had_end || had_value).then(|| node.node())
            }
            Notice::HoldsObjects => {
                let has_route = self.end.get().is_some() || self.bookmark.get().is_some();
                (has_route || has_value(node)).then(|| node.node())
            }
            Notice::Bookmark => {
                // The binding has to hear of a move to an equal value too.
                let end = self.read_end(mc);
                if self.bookmark.get().is_none() {
                    let body = Bookmark { path: Computed(node), end };
                    self.bookmark.set(mc, Some(Value::new(mc, 0, Some(()), body).node()));
                }
                self.bookmark.get()
            }
            _ => None,
        }
    }
}

impl<'gc, T: Clone, P: Into<Computed<'gc, T>> + Copy> Holder<'gc, T> for Forward<'gc, T, P> {
    fn equal(&self, old: &T, new: &T) -> bool {
        self.end.get().is_some_and(|end| end.0.body().equal(old, new))
    }

    fn set(&self, mc: &Mutation<'gc>, _: ValueNode<'gc, T>, value: T) -> bool {
        self.current_end(mc).is_some_and(|end| end.body().set(mc, end, value))
    }

    fn modify(&self, mc: &Mutation<'gc>, _: ValueNode<'gc, T>, change: &mut dyn FnMut(&mut T)) {
        match self.current_end(mc) {
            Some(end) => end.body().modify(mc, end, change),
            None => change(&mut self.fallback.clone()),
        }
    }

    fn target(&self, mc: &Mutation<'gc>, _: ValueNode<'gc, T>) -> Option<ValueNode<'gc, T>> {
        let end = self.read_end(mc)?.0;
        end.body().target(mc, end)
    }

    fn divert(&self, mc: &Mutation<'gc>, to: Option<End<'gc, T>>) -> bool {
        let before = self.detour();
        if let Some(to) = to {
            let is_detour = to != self.path.0.peek(mc).map(P::into);
            self.detours.borrow_mut(mc).push(is_detour.then_some(to));
        } else {
            self.detours.borrow_mut(mc).pop();
        }
        self.detour() != before
    }
}

impl<P> Clone for Path<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Path<'_, P> {}

impl<P> fmt::Debug for Path<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Path").field(&self.0).finish()
    }
}
