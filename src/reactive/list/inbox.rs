//! The rows that a view has yet to look at. Each is listed once, so a view that nobody reads takes
//! no more memory however much its source changes.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::{Gc, GcCell, Mutation, Trace};

use super::sequence::Row;
use crate::reactive::graph::{AnyNode, Behavior, Description, Site};

/// Why a row is due: a set of the flags below.
pub(super) type Reasons = u8;

/// The source has another item there, or none.
pub(super) const CHANGED: Reasons = 1;
/// The source has moved it.
pub(super) const MOVED: Reasons = 1 << 1;
/// Something that its evaluation read may have changed.
pub(super) const STALE: Reasons = 1 << 2;
/// Its evaluation was cut short by a panic.
pub(super) const FAILED: Reasons = 1 << 3;

#[derive(Trace)]
#[trace(role = Storage("{rows}"))]
pub(super) struct Inbox<'gc> {
    due: RefCell<Due>,
    pub(super) view: GcCell<'gc, Option<AnyNode<'gc>>>,
    #[trace(skip)]
    pub(super) description: (&'static str, Site),
}

#[derive(Default)]
struct Due {
    rows: VecDeque<Row>,
    /// By row.
    reasons: Vec<Reasons>,
}

impl Inbox<'_> {
    /// `function` is what messages call the user's function.
    pub(super) fn new(function: &'static str, site: Site) -> Self {
        Self { due: RefCell::default(), view: GcCell::new(None), description: (function, site) }
    }

    pub(super) fn len(&self) -> usize {
        self.due.borrow().rows.len()
    }

    pub(super) fn add(&self, rows: impl IntoIterator<Item = Row>, reasons: Reasons) {
        let due = &mut *self.due.borrow_mut();
        for row in rows {
            if due.reasons.len() <= row as usize {
                due.reasons.resize(row as usize + 1, 0);
            }
            if due.reasons[row as usize] == 0 {
                due.rows.push_back(row);
            }
            due.reasons[row as usize] |= reasons;
        }
    }

    pub(super) fn take(&self) -> Option<(Row, Reasons)> {
        let due = &mut *self.due.borrow_mut();
        let row = due.rows.pop_front()?;
        Some((row, std::mem::take(&mut due.reasons[row as usize])))
    }
}

/// The body of the node that keeps what one row's evaluation read.
#[derive(Trace)]
#[trace(role = Storage("{row}"))]
pub(super) struct RowReader<'gc> {
    pub(super) inbox: Gc<'gc, Inbox<'gc>>,
    pub(super) row: Cell<Row>,
}

impl<'gc> Behavior<'gc> for RowReader<'gc> {
    fn describe(&self) -> Description {
        Description::new(self.inbox.description.0, self.inbox.description.1)
    }

    fn on_stale(&self, _: &Mutation<'gc>) -> Option<AnyNode<'gc>> {
        self.inbox.add([self.row.get()], STALE);
        self.inbox.view.get()
    }
}
