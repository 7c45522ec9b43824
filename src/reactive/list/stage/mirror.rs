//! The first view of an `ObservableList`: a copy that numbers its items.
//!
//! A list is usually a field of something, so no pointer can lead to it, and a view cannot go and
//! read it. The list tells the mirror of each change instead, for as long as any view holds it.

use crate::{Mutation, Rootable, Trace};
use ephemeron_gc::internal::Callee;

use crate::reactive::graph::{Node, Observable};
use crate::reactive::list::ListView;
use crate::reactive::list::observable::{ListChange, ObservableList};
use crate::reactive::list::rows::Replica;

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
pub(crate) struct Mirror<'gc, T> {
    #[trace(flatten)]
    shown: ListView<'gc, T>,
    #[trace(flatten)]
    replica: Replica<'gc, T>,
}

impl<'gc, T: Trace<'gc> + Clone> Mirror<'gc, T> {
    /// The view of all of `list`, which is made if there is none.
    #[track_caller]
    pub fn of(mc: &Mutation<'gc>, list: &ObservableList<'gc, T>) -> ListView<'gc, T>
    where
        Self: Rootable<'gc>,
    {
        let mut mirrors = list.mirror.targets::<Self>(mc);
        if let Some(mirror) = mirrors.find(|mirror| !mirror.shown.rows().is_out_of_step.get()) {
            return mirror.shown;
        }
        let items = list.peek().clone();
        let mirror = mc.alloc(Self::new(mc, items, list.node(mc)));
        list.mirror.add(mc, mirror.shown.0, Callee::method(mc, mirror, Self::follow));
        mirror.shown
    }

    /// A view of `items`, which never change.
    #[track_caller]
    pub fn constant(mc: &Mutation<'gc>, items: Vec<T>) -> ListView<'gc, T> {
        Self::new(mc, items, Observable::<crate::Local>::default().node(mc, "constant list")).shown
    }

    #[track_caller]
    fn new(mc: &Mutation<'gc>, items: Vec<T>, node: Node<'gc>) -> Self {
        let replica = Replica::new(mc, items);
        Self { shown: ListView::new(mc, replica.order, replica.items).part_of(mc, node), replica }
    }

    fn follow(&self, mc: &Mutation<'gc>, change: &ListChange<T>) {
        let rows = self.shown.rows();
        if !rows.is_out_of_step.replace(true) {
            let (news, _gone) = self.replica.apply(mc, change);
            rows.is_out_of_step.set(false);
            rows.has_changed.set(true);
            rows.tell(mc, &news);
        }
    }
}
