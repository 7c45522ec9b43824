//! A view as its listeners know it, from which their next changes are worked out.

use std::cell::RefCell;

use crate::{Gc, Mutation, Trace, unsize};

use super::Follower;
use crate::reactive::list::ListView;
use crate::reactive::list::observable::ListChange;
use crate::reactive::list::rows::{
    CAME, Column, Diff, LEFT, MOVED, News, Place, Row, RowSet, Sequence, is_bulk,
};

#[derive(Trace)]
#[trace(role = Storage("{announced rows}"))]
pub(crate) struct Announced<'gc, T> {
    order: RefCell<Sequence>,
    /// A row that leaves keeps its item here, until the listeners have been given it.
    #[trace(flatten)]
    items: Column<'gc, T>,
    inbox: RefCell<RowSet>,
}

impl<'gc, T> Follower<'gc> for Announced<'gc, T> {
    fn hear(&self, _: &Mutation<'gc>, news: &News) {
        let inbox = &mut *self.inbox.borrow_mut();
        inbox.add_all(&news.left, LEFT);
        inbox.add_all(&news.came, CAME);
        inbox.add_all(&news.moved, MOVED);
    }
}

impl<'gc, T: Trace<'gc> + Clone> Announced<'gc, T> {
    /// A copy of `view`, which is up to date.
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, view: ListView<'gc, T>) -> Gc<'gc, Self> {
        let (rows, mut order) = (view.rows().order.borrow().to_vec(), Sequence::default());
        order.rebuild(&rows);
        let items = view.items().only(|row| order.contains(row));
        let this = mc.alloc(Self { order: order.into(), items, inbox: RefCell::default() });
        view.rows().add_follower(mc, unsize!(this => dyn Follower<'gc> + 'gc));
        this
    }

    /// Becomes a copy of `view` again, which is up to date, and returns the changes that make it so.
    /// If cloning an item panics, it stays as it was.
    pub fn catch_up(&self, mc: &Mutation<'gc>, view: ListView<'gc, T>) -> Vec<ListChange<T>> {
        if self.inbox.borrow().is_empty() {
            return Vec::new();
        }
        let (diff, next) =
            compare(&self.order.borrow(), &view.rows().order.borrow(), &self.inbox.borrow());
        let added = Vec::from_iter(diff.added.iter().map(|it| (it.row, view.shown_item(it.row))));
        let removed = Vec::from_iter(diff.removed.iter().map(|place| place.row));
        let old = |row| self.items.get(row).expect("a row that was announced has an item");
        let changes = diff.describe(old, |row| view.shown_item(row));

        let _gone = Vec::from_iter(removed.into_iter().filter_map(|row| self.items.take(mc, row)));
        added.into_iter().for_each(|(row, item)| _ = self.items.set(mc, row, item));
        next.apply(&mut self.order.borrow_mut(), &mut self.inbox.borrow_mut());
        changes
    }
}

/// The new order.
enum Next {
    Whole(Vec<Row>),
    /// The places of the rows that were touched.
    Touched(Vec<Place>),
}

fn compare(old: &Sequence, new: &Sequence, touched: &RowSet) -> (Diff, Next) {
    let survives = |row| touched.flags(row) & (LEFT | CAME) == 0;
    if is_bulk(touched.rows().len(), old.len().max(new.len())) {
        let may_have_moved = touched.rows().iter().any(|&row| survives(row));
        let rows = new.to_vec();
        (Diff::whole(&old.to_vec(), &rows, survives, may_have_moved), Next::Whole(rows))
    } else {
        let places = new.places(touched.rows());
        (Diff::new(old.places(touched.rows()), places.clone(), survives), Next::Touched(places))
    }
}

impl Next {
    fn apply(self, order: &mut Sequence, touched: &mut RowSet) {
        match self {
            Self::Whole(rows) => order.rebuild(&rows),
            Self::Touched(places) => {
                touched.rows().iter().for_each(|&row| order.remove(row));
                places.iter().for_each(|place| order.insert(place.index as usize, place.row));
            }
        }
        touched.clear();
    }
}
