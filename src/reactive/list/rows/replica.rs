//! A copy of a list, kept by applying its changes.

use std::cell::RefCell;

use crate::{Gc, Mutation, Trace};

use super::{Column, Common, CommonOrder, News, Numbers, Sequence};
use crate::reactive::list::observable::{ListChange, ListSpan};

/// A change to one item takes it logarithmic time, wherever the item is.
#[derive(Trace)]
pub(crate) struct Replica<'gc, T> {
    pub(in crate::reactive::list) order: CommonOrder<'gc>,
    #[trace(flatten)]
    pub(in crate::reactive::list) items: Gc<'gc, Column<'gc, T>>,
    numbers: RefCell<Numbers>,
}

impl<'gc, T: Trace<'gc> + Clone> Replica<'gc, T> {
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>, items: Vec<T>) -> Self {
        let (mut order, mut numbers) = (Sequence::default(), Numbers::default());
        order.rebuild(&Vec::from_iter(items.iter().map(|_| numbers.take())));
        let (order, items) = (mc.alloc(Common(order.into())), mc.alloc(Column::from_iter(items)));
        Self { order, items, numbers: numbers.into() }
    }

    pub fn len(&self) -> usize {
        self.order.borrow().len()
    }

    pub fn get(&self, index: usize) -> Option<T> {
        self.items.get(self.order.borrow().get(index)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        let rows = self.order.borrow().to_vec();
        rows.into_iter().filter_map(|row| self.items.get(row))
    }

    /// Also returns the items that it let go of. If cloning an item panics, nothing has changed.
    pub fn apply(&self, mc: &Mutation<'gc>, change: &ListChange<T>) -> (News, Vec<T>) {
        let moved = match *change {
            ListChange::Moved { from, to, .. } => {
                let order = &mut *self.order.borrow_mut();
                let row = order.splice(from..from + 1, &[]);
                order.splice(to..to, &row);
                row
            }
            ListChange::Reordered { index, ref from } => {
                let (order, run) = (&mut *self.order.borrow_mut(), index..index + from.len());
                let old = order.slice(run.clone());
                let new = Vec::from_iter(from.iter().map(|&at| old[at]));
                order.splice(run, &new);
                new
            }
            _ => {
                let ListSpan { index, removed, .. } = change.span();
                return self.splice(mc, index, removed, change.added().to_vec());
            }
        };
        (News { moved, ..News::default() }, Vec::new())
    }

    fn splice(
        &self,
        mc: &Mutation<'gc>,
        index: usize,
        removed: usize,
        added: Vec<T>,
    ) -> (News, Vec<T>) {
        let (order, numbers) = (&mut *self.order.borrow_mut(), &mut *self.numbers.borrow_mut());
        let left = order.slice(index..index + removed);
        let gone = left.iter().filter_map(|&row| self.items.take(mc, row)).collect();
        left.iter().rev().for_each(|&row| numbers.give_back(row));
        let came = Vec::from_iter(added.into_iter().map(|item| {
            let row = numbers.take();
            self.items.set(mc, row, item);
            row
        }));
        order.splice(index..index + removed, &came);
        (News { left, came, moved: Vec::new() }, gone)
    }
}
