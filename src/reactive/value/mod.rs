//! Values: properties, computed values, paths and their change events.
//!
//! All are one kind of node, so that a property is also a `Computed`. This file has what their bodies
//! share: how values are compared, and how a new one is stored.

pub(crate) mod announcer;
pub(super) mod async_computed;
pub(super) mod changed;
pub(super) mod computed;
pub(super) mod formula;
pub(super) mod identical;
pub(super) mod path;
pub(super) mod property;

use std::mem::needs_drop;

use ephemeron_gc::internal::detached;

use super::graph::{self, HAS_EARLIER, Interface, Node, Readers, Unavailable, Value};
use crate::{Leaf, Mutation, Trace};
use changed::Change;

pub(super) type ValueNode<'gc, T> = Value<'gc, T, dyn Holder<'gc, T> + 'gc>;

/// The body of a value, as its handle sees it.
pub(super) trait Holder<'gc, T: 'gc> {
    fn equal(&self, old: &T, new: &T) -> bool;

    /// `Property::set`.
    #[track_caller]
    fn set(&self, _: &Mutation<'gc>, _: ValueNode<'gc, T>, _: T) -> bool {
        unreachable!("only a property can be set")
    }

    /// `Property::update`. It calls `change` once.
    #[track_caller]
    fn modify(&self, _: &Mutation<'gc>, _: ValueNode<'gc, T>, _change: &mut dyn FnMut(&mut T)) {
        unreachable!("only a property can be updated")
    }

    /// `Property::target`.
    fn target(&self, _: &Mutation<'gc>, node: ValueNode<'gc, T>) -> Option<ValueNode<'gc, T>> {
        Some(node)
    }

    /// Has a path lead `to` another end, or else undoes the last such call. Says whether that is a change.
    fn divert(&self, _: &Mutation<'gc>, _to: Option<path::End<'gc, T>>) -> bool {
        false
    }

    /// Whether a `set` always leaves it holding what it was given, or an equal value.
    fn stores_what_is_set(&self) -> bool {
        false
    }
}

impl<'gc, T: 'gc> Interface<'gc> for dyn Holder<'gc, T> + 'gc {
    type Annex = announcer::Slot<'gc, Change<T>>;
}

/// `PartialEq`, under a name whose error says how else values can be compared.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `PartialEq`, so a change to it cannot be recognised",
    note = "for a `Gc`, or an `Option` or `Vec` of them, use `by_identity`, which compares addresses",
    note = "otherwise derive `PartialEq`, or use `with_equality` or `computed!(.., equal = f)`"
)]
pub trait Comparable: PartialEq {}

#[diagnostic::do_not_recommend]
impl<T: PartialEq> Comparable for T {}

/// A way to tell whether a new value is a change.
pub(super) trait Equality<'gc, T>: Trace<'gc> {
    fn equal(&self, old: &T, new: &T) -> bool;
}

/// The default: values are the same if they hold the same pointers and are `==`.
#[derive(Trace)]
pub(super) struct Same;

impl<'gc, T: Trace<'gc> + PartialEq> Equality<'gc, T> for Same {
    #[inline(always)]
    fn equal(&self, old: &T, new: &T) -> bool {
        graph::is_same(old, new)
    }
}

impl<T, F: Fn(&T, &T) -> bool + 'static> Equality<'_, T> for Leaf<F> {
    #[inline(always)]
    fn equal(&self, old: &T, new: &T) -> bool {
        self.0(old, new)
    }
}

/// Stores `value` and gives `node` its version, unless it equals the present one. Returns `None` if it
/// does, and otherwise what is left to [`discard`], which runs user code and so comes last.
///
/// `may_go_back` says that the update could still set the old value again before readers see this one.
#[inline(always)]
fn store<'gc, T: Trace<'gc>>(
    mc: &Mutation<'gc>,
    node: ValueNode<'gc, T>,
    value: T,
    equal: impl Fn(&T, &T) -> bool,
    may_go_back: bool,
) -> Option<Option<T>> {
    if node.with(|old| equal(old, &value)) == Ok(true) {
        discard(mc, value);
        return None;
    }
    if T::NEEDS_TRACE {
        graph::note_removal(mc, node.node());
    }
    if may_go_back || node.node().has(HAS_EARLIER) {
        return Some(store_revocably(mc, node, value, &equal));
    }
    let old = replace(mc, node, value);
    graph::advance(mc, node.node());
    Some(old)
}

/// The rest of `store`. Going back to the value from before the update restores its version, so readers
/// that saw neither change have no reason to run.
#[inline(never)]
fn store_revocably<'gc, T: Trace<'gc>>(
    mc: &Mutation<'gc>,
    node: ValueNode<'gc, T>,
    value: T,
    equal: &dyn Fn(&T, &T) -> bool,
) -> Option<T> {
    let (workspace, head) = (mc.graph(), node.node());
    let is_restored = |earlier: &T| equal(earlier, &value);
    let restored = head.has(HAS_EARLIER).then(|| workspace.earlier_version(node, is_restored));
    let old = replace(mc, node, value);
    let version = head.version.replace(restored.flatten().unwrap_or_else(|| workspace.tick()));
    if restored.is_some() || Readers::new(mc).first(head).is_none() {
        return old;
    }
    workspace.keep_earlier(node, old?, version);
    workspace.is_unsettled.set(true);
    head.set(HAS_EARLIER);
    None
}

#[inline(always)]
fn replace<'gc, T: Trace<'gc>>(mc: &Mutation<'gc>, node: ValueNode<'gc, T>, value: T) -> Option<T> {
    node.replace(mc, Some(value)).unwrap_or_else(|_| is_lent(node.node()))
}

/// Drops a user's value, whose destructor is no part of the run in progress.
#[inline(always)]
fn discard<T>(mc: &Mutation<'_>, value: T) {
    if needs_drop::<T>() {
        detached(mc, || drop(value));
    }
}

/// Drops the value of a stale node if it holds pointers. Returns the node if it did.
fn forget<'gc, T: Trace<'gc>>(mc: &Mutation<'gc>, node: ValueNode<'gc, T>) -> Option<Node<'gc>> {
    T::NEEDS_TRACE.then(|| node.replace(mc, None).ok()?)?.map(|_| node.node())
}

fn has_value<T>(node: ValueNode<'_, T>) -> bool {
    node.with(|_| ()) != Err(Unavailable::Empty)
}

#[cold]
fn is_lent(node: Node<'_>) -> ! {
    panic!(
        "{} cannot be changed while it is borrowed, as by its `with`: do that afterwards",
        graph::describe(node),
    )
}

#[cold]
#[track_caller]
fn is_unavailable(node: Node<'_>, reason: Unavailable) -> ! {
    assert_eq!(reason, Unavailable::Borrowed, "a value is evaluated before it is read");
    panic!(
        "{} cannot be used while it is borrowed, as by its `update`: do that afterwards",
        graph::describe(node),
    )
}
