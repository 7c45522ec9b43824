//! A view that is made from another by a function of each item.
//!
//! An update first *evaluates* the rows in the inbox. That stores their keys and items, and notes as
//! *touched* those whose place may differ. It then *places* the touched rows, all at once. User code
//! can panic in either part, so the inbox and the touched rows are kept in the view, and the next
//! update goes on where this one stopped. Until it has ended, nothing can read the view.

use std::cell::{Cell, RefCell};

use crate::{Func, Gc, GcCell, Mutation, Predicate, Trace};

use super::ListView;
use super::contents::{Column, Contents};
use super::inbox::{CHANGED, FAILED, Inbox, MOVED, Reasons, RowReader, STALE};
use super::placement::place;
use super::sequence::Row;
use super::steps::Steps;
use crate::reactive::MAX_EFFECT_RERUNS;
use crate::reactive::graph::{self, Behavior, Description, Kind, Node};
use ephemeron_gc::internal::MadeAt;

/// What a kind of view makes of one item of its source.
pub(super) trait Rule<'gc, T>: Trace<'gc> {
    type Key: Trace<'gc> + Ord;
    type Item: Trace<'gc> + Clone;

    /// What messages call the view, and the user's function.
    const NAMES: (&'static str, &'static str);
    /// Whether each evaluation makes a new item, rather than passing the source's on.
    const MAKES_ITEMS: bool = false;

    /// The key that orders the item, and the item to show, unless it is left out.
    fn apply(&self, mc: &Mutation<'gc>, item: T) -> Option<(Self::Key, Self::Item)>;
}

#[derive(Trace)]
pub(super) struct Filter<'gc, T: 'gc>(pub(super) Predicate<'gc, T>);

#[derive(Trace)]
pub(super) struct Sort<'gc, T: 'gc, K: 'gc>(pub(super) Func<'gc, T, K>);

#[derive(Trace)]
pub(super) struct Map<'gc, T: 'gc, U: 'gc>(pub(super) Func<'gc, T, U>);

impl<'gc, T: Trace<'gc> + Clone> Rule<'gc, T> for Filter<'gc, T> {
    type Key = ();
    type Item = T;
    const NAMES: (&'static str, &'static str) = ("filtered view", "predicate of the view");

    fn apply(&self, mc: &Mutation<'gc>, item: T) -> Option<((), T)> {
        self.0.invoke(mc, &item).then_some(((), item))
    }
}

impl<'gc, T: Trace<'gc> + Clone, K: Trace<'gc> + Ord> Rule<'gc, T> for Sort<'gc, T, K> {
    type Key = K;
    type Item = T;
    const NAMES: (&'static str, &'static str) = ("sorted view", "sort key of the view");

    fn apply(&self, mc: &Mutation<'gc>, item: T) -> Option<(K, T)> {
        Some((self.0.invoke(mc, &item), item))
    }
}

impl<'gc, T: 'gc, U: Trace<'gc> + Clone> Rule<'gc, T> for Map<'gc, T, U> {
    type Key = ();
    type Item = U;
    const NAMES: (&'static str, &'static str) = ("mapped view", "mapping of the view");
    const MAKES_ITEMS: bool = true;

    fn apply(&self, mc: &Mutation<'gc>, item: T) -> Option<((), U)> {
        Some(((), self.0.invoke(mc, &item)))
    }
}

type Reader<'gc> = Gc<'gc, Node<'gc, RowReader<'gc>>>;

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
struct Derived<'gc, T, R, K, U> {
    source: Gc<'gc, Contents<'gc, T>>,
    #[trace(flatten)]
    shown: Gc<'gc, Contents<'gc, U>>,
    function: R,
    inbox: Gc<'gc, Inbox<'gc>>,
    /// Of the rows that are to be shown.
    keys: Column<'gc, K>,
    /// Of the rows whose evaluation read anything.
    readers: Column<'gc, Reader<'gc>>,
    /// One whose row read nothing.
    spare_reader: GcCell<'gc, Option<Reader<'gc>>>,
    /// The items that listeners know, of touched rows that now have another or none.
    outgoing: Column<'gc, U>,
    touched: RefCell<Touched>,
    made_at: MadeAt,
}

#[derive(Default)]
struct Touched {
    rows: Vec<Row>,
    /// By row.
    is_listed: Vec<bool>,
}

/// A view of `source` under `rule`, which has evaluated nothing yet.
#[track_caller]
pub(super) fn derive<'gc, T: Trace<'gc> + Clone, R: Rule<'gc, T>>(
    mc: &Mutation<'gc>,
    ListView(source): ListView<'gc, T>,
    rule: R,
) -> ListView<'gc, R::Item> {
    let made_at = MadeAt::caller();
    let (shown, inbox) = (Contents::new(mc), mc.alloc(Inbox::new(R::NAMES.1, made_at.0)));
    let body = Derived {
        source,
        shown,
        function: rule,
        inbox,
        keys: Column::new(),
        readers: Column::new(),
        spare_reader: GcCell::new(None),
        outgoing: Column::new(),
        touched: RefCell::default(),
        made_at,
    };
    let node = Node::erase(Node::new_in(mc, source.node().graph, Kind::Derived, body));
    shown.node.set(mc, Some(node));
    inbox.view.set(mc, Some(node));
    source.add_follower(mc, inbox);
    inbox.add(source.order.borrow().rows(), CHANGED);
    ListView(shown)
}

impl<'gc, T: Trace<'gc> + Clone, R: Rule<'gc, T>> Behavior<'gc>
    for Derived<'gc, T, R, R::Key, R::Item>
{
    fn describe(&self) -> Description {
        Description::new(R::NAMES.0, self.made_at.0)
    }

    fn update(&self, mc: &Mutation<'gc>) -> bool {
        // It takes more than one round only if the user's function writes to what the view reads.
        for _ in 0..MAX_EFFECT_RERUNS {
            self.source.read(mc);
            if self.inbox.len() == 0 {
                return self.place_touched(mc);
            }
            for _ in 0..self.inbox.len() {
                let Some((row, reasons)) = self.inbox.take() else { break };
                let retry = Retry { inbox: &self.inbox, row, reasons };
                self.evaluate(mc, row, reasons);
                std::mem::forget(retry);
            }
        }
        panic!(
            "{} never settles: its function keeps changing the list, or something that it reads",
            self.describe(),
        )
    }
}

/// Puts a row back in the inbox if its evaluation panics.
struct Retry<'a, 'gc> {
    inbox: &'a Inbox<'gc>,
    row: Row,
    reasons: Reasons,
}

impl Drop for Retry<'_, '_> {
    fn drop(&mut self) {
        self.inbox.add([self.row], self.reasons | FAILED);
    }
}

impl<'gc, T: Trace<'gc> + Clone, R: Rule<'gc, T>> Derived<'gc, T, R, R::Key, R::Item> {
    fn evaluate(&self, mc: &Mutation<'gc>, row: Row, reasons: Reasons) {
        if reasons & MOVED != 0 && self.keys.has(row) {
            self.touch(row);
        }
        let reader = self.readers.get(row);
        let must_run = reasons & (CHANGED | FAILED) != 0
            || (reasons & STALE != 0
                && reader.is_some_and(|reader| graph::has_changed(mc, Node::erase(reader))));
        if !must_run {
            return;
        }
        let (key, item) = match self.source.items.get(row) {
            Some(item) => self.apply_rule(mc, row, reader, item).unzip(),
            None => {
                if let Some(reader) = self.readers.replace(mc, row, None) {
                    graph::release(mc, Node::erase(reader));
                }
                (None, None)
            }
        };
        let had_key = self.keys.has(row);
        let has_other_item =
            had_key != key.is_some() || (had_key && (R::MAKES_ITEMS || reasons & CHANGED != 0));
        let has_other_key = || had_key && self.keys.0.borrow()[row as usize] != key;
        if !has_other_item && !has_other_key() {
            return;
        }
        self.touch(row);
        let _old_key = self.keys.replace(mc, row, key);
        if has_other_item {
            let old = self.shown.items.replace(mc, row, item);
            if self.shown.order.borrow().contains(row) && !self.outgoing.has(row) {
                self.outgoing.replace(mc, row, old);
            }
        }
    }

    fn apply_rule(
        &self,
        mc: &Mutation<'gc>,
        row: Row,
        reader: Option<Reader<'gc>>,
        item: T,
    ) -> Option<(R::Key, R::Item)> {
        let run =
            |reader| graph::observe(mc, Node::erase(reader), || self.function.apply(mc, item));
        if let Some(reader) = reader {
            return run(reader);
        }
        let reader = self.spare_reader.take(mc).unwrap_or_else(|| {
            let body = RowReader { inbox: self.inbox, row: Cell::new(row) };
            Node::new_in(mc, self.shown.node().graph, Kind::Observer, body)
        });
        reader.body.row.set(row);
        // It is stored first, since a run that panics must hear when the cause has gone.
        self.readers.replace(mc, row, Some(reader));
        let result = run(reader);
        if reader.sources().is_empty() {
            self.spare_reader.set(mc, self.readers.replace(mc, row, None));
        }
        result
    }

    fn touch(&self, row: Row) {
        let touched = &mut *self.touched.borrow_mut();
        if touched.is_listed.len() <= row as usize {
            touched.is_listed.resize(row as usize + 1, false);
        }
        if !std::mem::replace(&mut touched.is_listed[row as usize], true) {
            touched.rows.push(row);
        }
    }

    /// Says whether the view changed.
    fn place_touched(&self, mc: &Mutation<'gc>) -> bool {
        let (mut touched, mut order) = (self.touched.borrow_mut(), self.shown.order.borrow_mut());
        if touched.rows.is_empty() {
            return false;
        }
        let placement = place(
            &touched.rows,
            |row| touched.is_listed.get(row as usize) == Some(&true),
            &self.keys.0.borrow(),
            &order,
            &self.source.order.borrow(),
        );
        let steps = Steps::of(&placement, |row| order.contains(row) && !self.outgoing.has(row));
        if let Some(announcer) = self.shown.changed.get() {
            let old = |row| self.outgoing.get(row).expect("a row that is removed had an item");
            announcer.body.post(mc, steps.describe(old, |row| self.shown.item(row)));
        }

        // No user code runs from here until the view is whole again.
        if !steps.is_empty() {
            order.rearrange(&placement.leaving, &placement.arriving);
        }
        let Touched { rows, is_listed } = &mut *touched;
        std::mem::take(rows).into_iter().for_each(|row| is_listed[row as usize] = false);
        let changed = steps.removed.iter().chain(&steps.added).map(|place| place.row);
        self.shown.tell_followers(mc, changed, CHANGED);
        self.shown.tell_followers(mc, steps.moved.iter().map(|step| step.row), MOVED);
        let gone = steps.removed.iter().map(|place| self.outgoing.replace(mc, place.row, None));
        let gone = Vec::from_iter(gone);
        if !steps.is_empty() {
            // Not left to the graph, in case a destructor panics.
            self.shown.node().advance();
        }
        drop((touched, order, gone));
        !steps.is_empty()
    }
}
