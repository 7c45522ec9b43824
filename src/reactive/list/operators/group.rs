//! A list of groups, each with a list of its members.
//!
//! One stage sorts the rows into groups and keeps every group's list. The list of groups and the
//! lists of members are each a *part* of that stage, so a reader of one runs again only if that one
//! has changed.

use std::cell::RefCell;

use crate::{Gc, Mutation, Trace};

use crate::reactive::list::ListView;
use crate::reactive::list::rows::{Column, MOVED, Order, Row, RowSet, Sequence, Table, is_bulk};
use crate::reactive::list::stage::{Function, Operator, Reads, Stage};

/// The items that have one key. [`group_by`](crate::reactive::LiveList::group_by) makes it.
///
/// Views can be made of it as of any list. Once its last item has left, it stays empty: a later item
/// with the same key starts another group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Trace)]
#[non_exhaustive]
pub struct Group<'gc, K, T> {
    /// The key that its items share.
    pub key: K,
    /// Its items, in the order of the list that was grouped.
    pub items: ListView<'gc, T>,
}

#[derive(Trace)]
#[trace(role = Storage("{group}"))]
struct Members<'gc, T> {
    #[trace(flatten)]
    shown: ListView<'gc, T>,
    /// The source's row for each row of `shown`.
    origins: RefCell<Table<Option<Row>>>,
}

#[derive(Trace)]
struct Grouping<'gc, T, K> {
    source: ListView<'gc, T>,
    function: Function<'gc, T, K>,
    /// In order of key. A group that has emptied stays until the update ends, in case it fills again.
    #[trace(flatten)]
    groups: ListView<'gc, Group<'gc, K, T>>,
    /// By the row of the group.
    members: Column<'gc, Gc<'gc, Members<'gc, T>>>,
    touched_groups: RefCell<RowSet>,
    /// For each row of the source, the row of its group and its row in that group.
    homes: RefCell<Table<Option<(Row, Row)>>>,
}

#[track_caller]
pub(crate) fn group<'gc, T: Trace<'gc> + Clone, K: Trace<'gc> + Clone + Ord>(
    mc: &Mutation<'gc>,
    source: ListView<'gc, T>,
    function: Function<'gc, T, K>,
) -> ListView<'gc, Group<'gc, K, T>> {
    let (groups, members) = (ListView::empty(mc), Column::default());
    let (touched_groups, homes) = Default::default();
    let grouping = Grouping { source, function, groups, members, touched_groups, homes };
    groups.part_of(mc, Stage::node(mc, "grouped view", source, grouping))
}

impl<'gc, T: Trace<'gc> + Clone, K: Trace<'gc> + Clone + Ord> Grouping<'gc, T, K> {
    /// The row of the group for `key`, which is made if there is none.
    fn find_or_add(&self, mc: &Mutation<'gc>, key: K) -> Row {
        let rows = self.groups.rows();
        let index = {
            let (order, groups) = (rows.order.borrow(), self.groups.items().borrow());
            let key_of = |row: Row| groups[row as usize].as_ref().map(|group| &group.key);
            let index = order.partition_point(&mut |row| key_of(row) < Some(&key));
            if let Some(row) = order.get(index).filter(|&row| key_of(row).cmp(&Some(&key)).is_eq())
            {
                return row;
            }
            index
        };
        let items =
            ListView::empty(mc).part_of(mc, rows.whole.get().expect("the groups are a part"));
        let members = mc.alloc(Members { shown: items, origins: RefCell::default() });
        let row = self.groups.add(mc, Group { key, items });
        rows.order.borrow_mut().insert(index, row);
        self.members.set(mc, row, members);
        row
    }

    fn touch(&self, group: Row) -> Gc<'gc, Members<'gc, T>> {
        self.touched_groups.borrow_mut().add(group, MOVED);
        self.members.get(group).expect("a group has members")
    }
}

impl<'gc, T: Trace<'gc> + Clone, K: Trace<'gc> + Clone + Ord> Operator<'gc>
    for Grouping<'gc, T, K>
{
    fn evaluate(&self, mc: &Mutation<'gc>, row: Row) {
        let Some(item) = self.source.item(row) else { return };
        let group = self.find_or_add(mc, self.function.call(mc, &item));
        if self.homes.borrow().get(row).is_none_or(|(old, _)| old != group) {
            let members = self.touch(group);
            self.forget(mc, &[row]);
            let member = members.shown.add(mc, item);
            members.origins.borrow_mut().set(member, Some(row));
            self.homes.borrow_mut().set(row, Some((group, member)));
        }
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        for &row in rows {
            let Some((group, member)) = self.homes.borrow_mut().replace(row, None) else {
                continue;
            };
            let members = self.touch(group);
            members.origins.borrow_mut().set(member, None);
            let _item = members.shown.remove(mc, member);
            members.shown.rows().tell_departures(mc);
        }
    }

    fn moved(&self, row: Row) {
        if let Some((group, member)) = self.homes.borrow().get(row) {
            self.touch(group).shown.rows().shift(member);
        }
    }

    fn arrange(&self, mc: &Mutation<'gc>, _: &Reads<'_, 'gc>) -> bool {
        let (source, groups) = (&self.source.rows().order, self.groups.rows());
        let touched = self.touched_groups.borrow().rows().to_vec();
        let members = |group| self.members.get(group).expect("a group has members");
        let changes = touched.iter().map(|&group| members(group).shown.rows().touched()).sum();
        let ranks = is_bulk(changes, source.borrow().len()).then(|| source.borrow().ranks());
        for &group in &touched {
            let members = members(group);
            let rows = members.shown.rows();
            let news = rows.place(&ByOrigin {
                source: &source.borrow(),
                ranks: ranks.as_ref(),
                origins: &members.origins.borrow(),
                size: rows.len(),
            });
            self.touched_groups.borrow_mut().pop();
            let mut _emptied = None;
            if rows.len() == 0 {
                self.members.take(mc, group);
                groups.order.borrow_mut().remove(group);
                _emptied = self.groups.remove(mc, group);
            }
            rows.publish(mc, news);
        }
        groups.publish(mc, groups.already_placed());
        // An attempt that panicked may have changed some groups already.
        true
    }
}

struct ByOrigin<'a> {
    source: &'a Sequence,
    /// The position of each row of the source, if enough rows were touched to pay for them.
    ranks: Option<&'a Table<u32>>,
    origins: &'a Table<Option<Row>>,
    size: usize,
}

impl Order for ByOrigin<'_> {
    fn size(&self) -> usize {
        self.size
    }

    fn includes(&self, row: Row) -> bool {
        self.origins.get(row).is_some()
    }

    fn precedes(&self, a: Row, b: Row) -> bool {
        let origins = self.origins.get(a).zip(self.origins.get(b));
        origins.is_some_and(|(a, b)| self.source.precedes(a, b))
    }

    fn all(&self, old: &[Row], touched: &RowSet) -> Vec<Row> {
        let rank = |origin| match self.ranks {
            Some(ranks) => ranks.get(origin),
            None => self.source.position(origin).unwrap_or_default() as u32,
        };
        let rows = old.iter().filter(|&&row| touched.flags(row) == 0).chain(touched.rows());
        let mut ranked =
            Vec::from_iter(rows.filter_map(|&row| Some((rank(self.origins.get(row)?), row))));
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, row)| row).collect()
    }
}
