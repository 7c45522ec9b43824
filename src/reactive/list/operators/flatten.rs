//! The items of several lists, end to end.
//!
//! Each row of the source has a *section*, which follows that row's list and copies its items into
//! the flattened view. The row reads its list, so it is evaluated again whenever that list changes.

use std::cell::RefCell;

use crate::{Gc, Mutation, Trace, unsize};

use crate::reactive::list::ListView;
use crate::reactive::list::rows::{CAME, Column, Common, MOVED, News, Order, Row, RowSet, Table};
use crate::reactive::list::stage::{Follower, Function, Operator, Reads, Stage};

/// For each row of the flattened view, the row of its section and its row in that section's list.
type Origins = Common<RefCell<Table<Option<(Row, Row)>>>>;

#[derive(Trace)]
struct Flatten<'gc, L, T> {
    source: ListView<'gc, L>,
    function: Function<'gc, L, ListView<'gc, T>>,
    #[trace(flatten)]
    shown: ListView<'gc, T>,
    origins: Gc<'gc, Origins>,
    sections: Column<'gc, Gc<'gc, Section<'gc, T>>>,
}

#[derive(Trace)]
#[trace(role = Storage("{section}"))]
struct Section<'gc, T> {
    list: ListView<'gc, T>,
    shown: ListView<'gc, T>,
    origins: Gc<'gc, Origins>,
    /// The row of the flattened view for each row of `list`.
    copies: RefCell<Table<Option<Row>>>,
    inbox: RefCell<RowSet>,
}

/// `function` gives the list of an item. It is cheap, and gives the same view each time.
#[track_caller]
pub(crate) fn flatten<'gc, L: Trace<'gc> + Clone, T: Trace<'gc> + Clone>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, L>,
    function: Function<'gc, L, ListView<'gc, T>>,
) -> ListView<'gc, T> {
    let (shown, origins) = (ListView::empty(mc), mc.alloc(Origins::default()));
    let flatten = Flatten { source, function, shown, origins, sections: Column::default() };
    shown.kept_by(mc, Stage::node(mc, "flattened view", source, flatten))
}

impl<'gc, T: Trace<'gc> + Clone> Section<'gc, T> {
    fn forget(&self, mc: &Mutation<'gc>, rows: impl Iterator<Item = Row>) {
        let gone = Vec::from_iter(rows.filter_map(|row| {
            let copy = self.copies.borrow_mut().replace(row, None)?;
            self.origins.borrow_mut().set(copy, None);
            self.shown.remove(mc, copy)
        }));
        self.shown.rows().tell_departures(mc);
        drop(gone);
    }

    fn catch_up(&self, mc: &Mutation<'gc>, section: Row) {
        // A row stays in the inbox until its item has been cloned, which may panic.
        while let Some(row) = { self.inbox.borrow().rows().first().copied() } {
            let copy = self.copies.borrow().get(row);
            if let Some(copy) = copy {
                self.shown.rows().shift(copy);
            } else if self.list.rows().has(row)
                && let Some(item) = self.list.item(row)
            {
                let copy = self.shown.add(mc, item);
                self.copies.borrow_mut().set(row, Some(copy));
                self.origins.borrow_mut().set(copy, Some((section, row)));
            }
            self.inbox.borrow_mut().pop();
        }
    }

    fn copies(&self) -> impl Iterator<Item = Row> {
        let (rows, copies) = (self.list.rows().order.borrow().to_vec(), self.copies.borrow());
        rows.into_iter().filter_map(move |row| copies.get(row))
    }
}

impl<'gc, T: Trace<'gc> + Clone> Follower<'gc> for Section<'gc, T> {
    fn hear(&self, mc: &Mutation<'gc>, news: &News) {
        self.inbox.borrow_mut().add_all(&news.came, CAME);
        self.inbox.borrow_mut().add_all(&news.moved, MOVED);
        self.forget(mc, news.left.iter().copied());
    }
}

impl<'gc, L: Trace<'gc> + Clone, T: Trace<'gc> + Clone> Operator<'gc> for Flatten<'gc, L, T> {
    fn evaluate(&self, mc: &Mutation<'gc>, row: Row) {
        let Some(item) = self.source.item(row) else { return };
        let list = self.function.call(mc, &item);
        list.rows().read(mc);
        let section = self.sections.get(row).filter(|section| section.list == list);
        let section = section.unwrap_or_else(|| {
            self.forget(mc, &[row]);
            let (&Self { shown, origins, .. }, (copies, inbox)) = (self, Default::default());
            let section = mc.alloc(Section { list, shown, origins, copies, inbox });
            list.rows().introduce(mc, unsize!(section => dyn Follower<'gc> + 'gc));
            self.sections.set(mc, row, section);
            section
        });
        section.catch_up(mc, row);
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        for section in rows.iter().filter_map(|&row| self.sections.take(mc, row)) {
            section.list.rows().remove_follower(mc, unsize!(section => dyn Follower<'gc> + 'gc));
            let limit = section.copies.borrow().len();
            section.forget(mc, 0..limit as Row);
        }
    }

    fn moved(&self, row: Row) {
        if let Some(section) = self.sections.get(row) {
            section.copies().for_each(|copy| self.shown.rows().shift(copy));
        }
    }

    fn arrange(&self, mc: &Mutation<'gc>, _: &Reads<'_, 'gc>) -> bool {
        self.shown.rows().publish(mc, self.shown.rows().place(self))
    }

    fn rows_read_lists(&self) -> bool {
        true
    }
}

impl<'gc, L: Trace<'gc> + Clone, T: Trace<'gc> + Clone> Order for Flatten<'gc, L, T> {
    fn size(&self) -> usize {
        self.source.rows().len() + self.origins.borrow().len()
    }

    fn includes(&self, row: Row) -> bool {
        self.origins.borrow().get(row).is_some()
    }

    fn precedes(&self, a: Row, b: Row) -> bool {
        let origins = self.origins.borrow();
        let Some((a, b)) = origins.get(a).zip(origins.get(b)) else { return false };
        match self.sections.get(a.0).filter(|_| a.0 == b.0) {
            Some(section) => section.list.rows().order.borrow().precedes(a.1, b.1),
            None => self.source.rows().order.borrow().precedes(a.0, b.0),
        }
    }

    fn all(&self, old: &[Row], _: &RowSet) -> Vec<Row> {
        let (sections, mut rows) =
            (self.source.rows().order.borrow().to_vec(), Vec::with_capacity(old.len()));
        let sections = sections.into_iter().filter_map(|row| self.sections.get(row));
        sections.for_each(|section| rows.extend(section.copies()));
        rows
    }
}
