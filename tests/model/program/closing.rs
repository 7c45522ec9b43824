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
    }

    pub fn on_close<'gc>(&self, mc: &Mutation<'gc>, owner: Ref<'gc>, _: Ref<'gc>) {
        self.object(owner.id).clean_ups += 1;
        on_close(mc, owner, |owner, mc| {
            assert!(is_closed(mc, owner), "{} was cleaned up while open", owner.id);
            World::current().object(owner.id).clean_ups -= 1;
        });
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
        let is_ended = |owner: Option<Id>| owner.is_some_and(|owner| closed.contains(&owner));
        for (id, object) in &mut model.objects {
            let loses = |list: usize| object.lists[list].iter().any(|it| is_ended(it.owner));
            let (weak, managed) = (loses(WEAK), loses(MANAGED));
            object.has_dead_listeners |= weak;
            object.may_keep_proxy |= managed;
            object.is_closed |= closed.contains(id);
        }
        closed.retain(|id| model.objects.contains_key(id));
        drop(model);
        self.tally.borrow_mut().closed_listeners +=
            self.cancel(|listener| listener.owner.is_some_and(|owner| closed.contains(&owner)));
        close();
        for id in closed {
            assert!(is_closed(mc, self.node(mc, id)), "{id} is still open");
            assert_eq!(self.object(id).clean_ups, 0, "the clean-ups of {id}");
        }
    }
}
