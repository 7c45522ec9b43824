//! A view of what a function makes of each item.

use crate::{Gc, Mutation, Trace};

use crate::reactive::list::ListView;
use crate::reactive::list::rows::Row;
use crate::reactive::list::stage::{Function, Operator, Owned, Reads, Stage};

#[derive(Trace)]
struct Map<'gc, T, U> {
    source: ListView<'gc, T>,
    #[trace(flatten)]
    shown: ListView<'gc, U>,
    function: Function<'gc, T, U>,
    #[trace(flatten)]
    owned: Gc<'gc, Owned<'gc>>,
}

#[track_caller]
pub(crate) fn map<'gc, T: Trace<'gc> + Clone, U: Trace<'gc> + Clone>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, T>,
    function: Function<'gc, T, U>,
) -> ListView<'gc, U> {
    let (shown, owned) = (source.with_own_items(mc), Owned::new(mc));
    let node = Stage::node(mc, "mapped view", source, Map { source, shown, function, owned });
    owned.view.set(mc, Some(node));
    shown.kept_by(mc, node)
}

impl<'gc, T: Trace<'gc> + Clone, U: Trace<'gc> + Clone> Operator<'gc> for Map<'gc, T, U> {
    fn reserve(&self, mc: &Mutation<'gc>, last: Row, count: usize) {
        self.shown.items().reserve(mc, last);
        self.shown.rows().reserve(last, count);
    }

    fn evaluate(&self, mc: &Mutation<'gc>, row: Row) {
        let Some(item) = self.source.item(row) else { return };
        let made = Owned::make(self.owned, mc, row, || self.function.call(mc, &item));
        self.shown.rows().come(row);
        if let Some(_old) = self.shown.items().set(mc, row, made) {
            self.shown.rows().leave(row);
        }
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        self.owned.retire(mc, rows);
        for &row in rows {
            if let Some(_old) = self.shown.items().take(mc, row) {
                self.shown.rows().leave(row);
            }
        }
        self.shown.rows().tell_departures(mc);
    }

    fn moved(&self, row: Row) {
        self.shown.rows().shift(row);
    }

    fn arrange(&self, mc: &Mutation<'gc>, _: &Reads<'_, 'gc>) -> bool {
        self.shown.rows().publish(mc, self.shown.rows().already_placed())
    }

    fn replaces_results(&self) -> bool {
        true
    }

    fn owned(&self) -> Option<Gc<'gc, Owned<'gc>>> {
        Some(self.owned)
    }
}
