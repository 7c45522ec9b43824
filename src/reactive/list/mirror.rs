//! The first view of an `ObservableList`: a copy that numbers its items.
//!
//! A list is usually a field of something, so no pointer can lead to it, and a view cannot go and
//! read it. The list tells the mirror of each change instead, for as long as any view holds it.

use std::cell::RefCell;

use crate::{Gc, Mutation, Rootable, Trace};
use ephemeron_gc::internal::Callee;

use super::ListView;
use super::contents::Contents;
use super::inbox::{CHANGED, MOVED};
use super::observed::Observed;
use super::sequence::{Place, Row};
use crate::{ListChange, ListSpan, ObservableList};

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
pub(super) struct Mirror<'gc, T> {
    #[trace(flatten)]
    shown: Gc<'gc, Contents<'gc, T>>,
    /// The rows below the limit that hold no item.
    free: RefCell<Vec<Row>>,
}

impl<'gc, T: Trace<'gc> + Clone> Mirror<'gc, T> {
    /// The view of all of `list`, which is made if there is none.
    #[track_caller]
    pub(super) fn of(mc: &Mutation<'gc>, list: &ObservableList<'gc, T>) -> ListView<'gc, T>
    where
        Self: Rootable<'gc>,
    {
        let mut mirrors = list.mirror.targets::<Self>(mc);
        if let Some(mirror) = mirrors.find(|mirror| !mirror.shown.is_out_of_step.get()) {
            return ListView(mirror.shown);
        }
        let shown = Contents::new(mc);
        shown.node.set(mc, Some(Observed::node(mc, &list.graph, "`ObservableList`")));
        let mirror = mc.alloc(Self { shown, free: RefCell::default() });
        mirror.splice(mc, 0, 0, list.borrow().clone());
        list.mirror.add(mc, shown, Callee::method(mc, mirror, Self::follow));
        ListView(shown)
    }

    fn follow(&self, mc: &Mutation<'gc>, change: &ListChange<T>) {
        if self.shown.is_out_of_step.replace(true) {
            return;
        }
        let added = change.added().to_vec();
        if let Some(announcer) = self.shown.changed.get() {
            announcer.body.post(mc, [change.clone()]);
        }
        self.shown.is_out_of_step.set(false);
        match *change {
            ListChange::Moved { from, to, .. } => {
                let row = self.shown.order.borrow().at(from);
                self.shift(mc, &[Place { index: from, row }], &[Place { index: to, row }]);
            }
            ListChange::Reordered { index, ref from } => {
                let leaving = self.places(index, from.len());
                let arriving =
                    (index..).zip(from).map(|(index, &at)| Place { index, ..leaving[at] });
                self.shift(mc, &leaving, &Vec::from_iter(arriving));
            }
            _ => {
                let ListSpan { index, removed, .. } = change.span();
                self.splice(mc, index, removed, added);
            }
        }
    }

    fn places(&self, index: usize, count: usize) -> Vec<Place> {
        let order = self.shown.order.borrow();
        (index..index + count).map(|index| Place { index, row: order.at(index) }).collect()
    }

    fn shift(&self, mc: &Mutation<'gc>, leaving: &[Place], arriving: &[Place]) {
        self.shown.order.borrow_mut().rearrange(leaving, arriving);
        self.shown.tell_followers(mc, arriving.iter().map(|place| place.row), MOVED);
    }

    fn splice(&self, mc: &Mutation<'gc>, index: usize, removed: usize, added: Vec<T>) {
        let (items, mut free) = (&self.shown.items, self.free.borrow_mut());
        let leaving = self.places(index, removed);
        let gone = Vec::from_iter(leaving.iter().map(|place| items.replace(mc, place.row, None)));
        free.extend(leaving.iter().rev().map(|place| place.row));
        let arriving = Vec::from_iter((index..).zip(added).map(|(index, item)| {
            let next = || Row::try_from(items.0.len()).expect("a view has under 2^32 items");
            let row = free.pop().unwrap_or_else(next);
            items.replace(mc, row, Some(item));
            Place { index, row }
        }));
        self.shown.order.borrow_mut().rearrange(&leaving, &arriving);
        self.shown.tell_followers(mc, arriving.iter().chain(&leaving).map(|it| it.row), CHANGED);
        drop((free, gone));
    }
}
