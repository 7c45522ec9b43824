//! Closing owners, and which close with which.

use std::collections::BTreeSet;

use ephemeron::{adopt, close, is_closed, on_close};

use super::World;
use super::api::*;
use super::model::{Id, MANAGED, WEAK};
use super::node::Ref;

impl World {
    pub fn close<'gc>(&self, mc: &Mutation<'gc>, source: Ref<'gc>, other: Ref<'gc>) {
        let owner = self.any_owner(mc, source).filter(|_| self.one_in(2)).unwrap_or(other);
        self.expect_closing(mc, owner.id, || close(mc, owner));
    }

    pub fn adopt<'gc>(&self, mc: &Mutation<'gc>, parent: Ref<'gc>, other: Ref<'gc>) {
        let child = self.any_owner(mc, parent).filter(|_| self.one_in(2)).unwrap_or(other);
        if self.is_closed(parent.id) || self.is_closed(child.id) {
            return self.expect_closing(mc, child.id, || adopt(mc, parent, child));
        }
        adopt(mc, parent, child);
        self.model.borrow_mut().parents.insert(child.id, parent.id);
        self.object(child.id).was_found_dead = false;
    }

    pub fn on_close<'gc>(&self, mc: &Mutation<'gc>, owner: Ref<'gc>, _: Ref<'gc>) {
        self.object(owner.id).clean_ups += 1;
        on_close(mc, owner, |owner, mc| {
            assert!(is_closed(mc, owner), "{} was cleaned up while open", owner.id);
            World::current().clean_up(mc, owner.id);
        });
    }

    fn clean_up(&self, mc: &Mutation<'_>, id: Id) {
        if !self.is_closed(id) && !self.is_dropping_heap.get() {
            self.observe(mc);
            assert!(self.object(id).is_dying, "{id} was cleaned up while alive");
            let model = self.model.borrow();
            let plain = model.select(|it| it.was_found_dead && it.clean_ups == 0 && !it.is_closed);
            let children = plain.filter(|id| model.parents.contains_key(id));
            let mut dead = BTreeSet::from_iter(model.select(|it| it.is_dying).chain(children));
            drop(model);
            dead.retain(|&id| is_closed(mc, self.node(mc, id)));
            self.mark_closed(&mut dead);
            dead.into_iter().for_each(|id| self.object(id).was_dying = false);
        }
        self.object(id).clean_ups -= 1;
    }

    pub fn is_closed(&self, id: Id) -> bool {
        self.object(id).is_closed
    }

    /// Follows `close`, which closes `top` and what is under it, through freed objects too.
    fn expect_closing(&self, mc: &Mutation<'_>, top: Id, close: impl FnOnce()) {
        let (mut closed, mut stack) = (BTreeSet::new(), vec![top]);
        let mut model = self.model.borrow_mut();
        while let Some(id) = stack.pop() {
            let children = model.parents.iter().filter(|&(_, &parent)| parent == id);
            stack.extend(children.map(|(&child, _)| child));
            model.parents.retain(|_, parent| *parent != id);
            closed.insert(id);
        }
        drop(model);
        self.mark_closed(&mut closed);
        close();
        for id in closed {
            assert!(is_closed(mc, self.node(mc, id)), "{id} is still open");
            assert_eq!(self.object(id).clean_ups, 0, "the clean-ups of {id}");
        }
    }

    /// Marks `closed` as such, and leaves in it only those that have not been freed.
    fn mark_closed(&self, closed: &mut BTreeSet<Id>) {
        closed.retain(|id| self.model.borrow().objects.contains_key(id));
        for &id in &*closed {
            let mut object = self.object(id);
            (object.is_closed, object.is_dying) = (true, false);
        }
        let count = self.end_subscriptions(closed);
        self.tally.borrow_mut().closed_listeners += count;
    }

    /// Follows the closing or disconnecting of `owners`, which lists find out for themselves.
    pub fn end_subscriptions(&self, owners: &BTreeSet<Id>) -> usize {
        let is_ended = |owner: Option<Id>| owner.is_some_and(|owner| owners.contains(&owner));
        for object in self.model.borrow_mut().objects.values_mut() {
            let loses = |list: usize| object.lists[list].iter().any(|it| is_ended(it.owner));
            let (weak, managed) = (loses(WEAK), loses(MANAGED));
            object.has_dead_listeners |= weak;
            object.may_keep_proxy |= managed;
        }
        self.cancel(|listener| is_ended(listener.owner))
    }
}
