//! What properties and computed values have in common: a node that holds a value.

use std::cell::Cell;

use crate::{Gc, GcCell, GcRef, GcRefCell, GcRefMut, Mutation, Trace, unsize};
use ephemeron_gc::internal::MadeAt;

use super::announcer::Seat;
use super::changed::Announcer;
use super::graph::{AnyNode, Behavior, Description, Kind, Node};

/// The one kind of pointer behind both handles, so that a property is also a `Computed`.
pub(super) type ValueNode<'gc, T> = Gc<'gc, Node<'gc, dyn Value<'gc, T> + 'gc>>;

pub(super) trait Value<'gc, T: 'gc>: Behavior<'gc> {
    fn state(&self) -> &State<'gc, T>;

    fn equal(&self, old: &T, new: &T) -> bool;

    /// `Property::set`.
    #[track_caller]
    fn set(&self, _: &Mutation<'gc>, _: AnyNode<'gc>, _: T) -> bool {
        unreachable!("only a property can be set")
    }

    /// `Property::update`. It calls `change` once.
    #[track_caller]
    fn modify(&self, _: &Mutation<'gc>, _: AnyNode<'gc>, _change: &mut dyn FnMut(&mut T)) {
        unreachable!("only a property can be updated")
    }

    /// The node that keeps the value: its own `node`, or the end of the path that it stands for. The
    /// running effect comes to depend on the way there.
    fn storage(&self, _: &Mutation<'gc>, node: AnyNode<'gc>) -> Option<AnyNode<'gc>> {
        Some(node)
    }
}

#[track_caller]
pub(super) fn new<'gc, T: 'gc>(
    mc: &Mutation<'gc>,
    kind: Kind,
    body: impl Value<'gc, T> + Trace<'gc>,
) -> ValueNode<'gc, T> {
    unsize!(Node::new(mc, kind, body) => Node<'gc, dyn Value<'gc, T> + 'gc>)
}

#[inline]
pub(super) fn erase<'gc, T: 'gc>(node: ValueNode<'gc, T>) -> AnyNode<'gc> {
    unsize!(node => Node<'gc, dyn Behavior<'gc> + 'gc>)
}

#[derive(Trace)]
pub(super) struct State<'gc, T> {
    #[trace(flatten)]
    slot: GcRefCell<'gc, Slot<T>>,
    pub(super) changed: Seat<'gc, Announcer<'gc, T>>,
    pub(super) name: Cell<&'static str>,
    made_at: MadeAt,
}

#[derive(Trace)]
struct Slot<T> {
    /// A computed value has none until it is first read.
    value: Option<T>,
    /// The value and version from before this update. Going back to the one restores the other, so
    /// readers that saw neither change have no reason to run.
    before: Option<(T, u64)>,
}

impl<'gc, T> State<'gc, T> {
    #[track_caller]
    pub(super) fn new(value: Option<T>, name: &'static str) -> Self {
        Self {
            slot: GcRefCell::new(Slot { value, before: None }),
            changed: GcCell::new(None),
            name: Cell::new(name),
            made_at: MadeAt::caller(),
        }
    }

    pub(super) fn describe(&self, kind: &'static str) -> Description {
        Description::new(kind, self.made_at.0).named(self.name.get())
    }

    /// Passes `read` the value of `node`, which is up to date.
    #[inline]
    #[track_caller]
    pub(super) fn with<R>(&self, node: AnyNode<'gc>, read: impl FnOnce(&T) -> R) -> R {
        read(self.borrow(node).value.as_ref().expect("it has been evaluated"))
    }

    /// Passes `change` the value of a property.
    #[track_caller]
    pub(super) fn with_mut<R>(
        &self,
        mc: &Mutation<'gc>,
        node: AnyNode<'gc>,
        change: impl FnOnce(&mut T) -> R,
    ) -> R {
        change(self.borrow_mut(mc, node).value.as_mut().expect("a property has a value"))
    }

    /// Stores `value` and gives `node` its version, unless it equals the present one. Returns `None`
    /// if it does, and otherwise what is left to drop, which is user code and so comes last.
    #[inline]
    #[track_caller]
    pub(super) fn store(
        &self,
        mc: &Mutation<'gc>,
        node: AnyNode<'gc>,
        value: T,
        equal: impl Fn(&T, &T) -> bool,
        may_go_back: bool,
    ) -> Option<Option<T>> {
        let slot = self.borrow(node);
        if slot.value.as_ref().is_some_and(|old| equal(old, &value)) {
            return None;
        }
        let is_plain = !may_go_back && slot.before.is_none();
        drop(slot);
        if !is_plain {
            return Some(self.store_revocably(mc, node, value, equal, may_go_back));
        }
        let old = self.borrow_mut(mc, node).value.replace(value);
        node.advance();
        Some(old)
    }

    /// The rest of `store`, in an update that may set the value back, or is doing so now.
    #[inline(never)]
    #[track_caller]
    fn store_revocably(
        &self,
        mc: &Mutation<'gc>,
        node: AnyNode<'gc>,
        value: T,
        equal: impl Fn(&T, &T) -> bool,
        may_go_back: bool,
    ) -> Option<T> {
        let restored = match &self.borrow(node).before {
            Some((old, version)) if equal(old, &value) => Some(*version),
            _ => None,
        };
        let mut slot = self.borrow_mut(mc, node);
        let (old, version) = (slot.value.replace(value), node.version.get());
        match restored {
            Some(version) => node.version.set(version),
            None => node.advance(),
        }
        if may_go_back && slot.before.is_none() && old.is_some() {
            slot.before = old.map(|old| (old, version));
            node.graph.settle_later(mc, node);
            return None;
        }
        old
    }

    /// Whether it has been changed earlier in this update.
    pub(super) fn has_changed_already(&self) -> bool {
        self.slot.try_borrow().is_ok_and(|slot| slot.before.is_some())
    }

    /// Lets go of the value from before the update, unless the slot is borrowed. Says whether it did.
    pub(super) fn settle(&self, mc: &Mutation<'gc>) -> bool {
        let before = self.slot.try_borrow_mut(mc).map(|mut slot| slot.before.take());
        before.is_ok()
    }

    #[inline]
    #[track_caller]
    fn borrow(&self, node: AnyNode<'gc>) -> GcRef<'_, Slot<T>> {
        let Ok(slot) = self.slot.try_borrow() else { borrowed(node, "used", "update") };
        slot
    }

    #[inline]
    #[track_caller]
    fn borrow_mut(&self, mc: &Mutation<'gc>, node: AnyNode<'gc>) -> GcRefMut<'_, Slot<T>> {
        let Ok(slot) = self.slot.try_borrow_mut(mc) else { borrowed(node, "changed", "with") };
        slot
    }
}

#[cold]
#[track_caller]
fn borrowed(node: AnyNode<'_>, action: &str, call: &str) -> ! {
    panic!(
        "{} cannot be {action} while it is borrowed, as by its `{call}`: do that afterwards",
        node.body.describe(),
    )
}
