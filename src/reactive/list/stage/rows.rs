//! The part of a view that does not depend on the type of its items.

use std::cell::{Cell, RefCell};

use crate::{Gc, GcCell, Local, Mutation, Trace};
use ephemeron_gc::internal::{Admitted, EphemeronArray, FirstPanic, LazyArray, Retention};

use crate::reactive::graph::{self, Node};
use crate::reactive::list::rows::{
    CAME, CommonOrder, LEFT, MOVED, News, Numbers, Order, Row, RowSet, place, select,
};

/// Something that is kept in step with a view.
pub(crate) trait Follower<'gc> {
    /// Lets go of the rows that left, and notes the others for its next update. It may be called in
    /// the middle of any update, and runs no user code but destructors.
    fn hear(&self, mc: &Mutation<'gc>, news: &News);
}

pub(crate) type AnyFollower<'gc> = Gc<'gc, dyn Follower<'gc> + 'gc>;

/// Which rows a view shows, and who follows it.
#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
pub(crate) struct Rows<'gc> {
    pub order: CommonOrder<'gc>,
    /// The node that keeps the view up to date. It is set just after both are made.
    #[trace(flatten)]
    pub node: GcCell<'gc, Option<Node<'gc>>>,
    /// For a mirror or a group, the node of the list or stage that changes it.
    pub whole: GcCell<'gc, Option<Node<'gc>>>,
    /// Whether it has published anything since its part last ran.
    pub has_changed: Cell<bool>,
    /// This is a mirror, and has missed a change.
    pub is_out_of_step: Cell<bool>,
    /// For a view that gives out its own rows.
    pub numbers: RefCell<Numbers>,
    /// What has happened since it last published.
    touched: RefCell<RowSet>,
    /// The rows that have left, of which the followers have yet to hear.
    left: RefCell<Vec<Row>>,
    followers: LazyArray<'gc, dyn Follower<'gc> + 'gc, (), Local>,
}

impl<'gc> Rows<'gc> {
    pub fn new(order: CommonOrder<'gc>) -> Self {
        let (node, whole, has_changed, is_out_of_step, numbers, touched, left, followers) =
            Default::default();
        Self { order, node, whole, has_changed, is_out_of_step, numbers, touched, left, followers }
    }

    pub fn node(&self) -> Node<'gc> {
        self.node.get().expect("a view is made with its node")
    }

    /// Brings the view up to date, and makes it a source of the run in progress.
    #[track_caller]
    pub fn read(&self, mc: &Mutation<'gc>) {
        assert!(
            !self.is_out_of_step.get(),
            "this view missed a change to its list, because cloning an item panicked: make the \
             list's views again",
        );
        graph::read(mc, self.node());
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.order.borrow().len()
    }

    /// Whether it shows `row`. One that has left stays in the order until the next update.
    #[inline]
    pub fn has(&self, row: Row) -> bool {
        self.order.borrow().contains(row) && self.touched.borrow().flags(row) & LEFT == 0
    }

    #[inline]
    pub fn come(&self, row: Row) {
        self.touched.borrow_mut().add(row, CAME);
    }

    #[inline]
    pub fn leave(&self, row: Row) {
        self.touched.borrow_mut().add(row, LEFT);
        self.left.borrow_mut().push(row);
    }

    /// Notes that `row` may belong somewhere else.
    #[inline]
    pub fn shift(&self, row: Row) {
        self.touched.borrow_mut().add(row, MOVED);
    }

    pub fn is_touched(&self, row: Row) -> bool {
        self.touched.borrow().flags(row) != 0
    }

    /// The number of rows that have been touched.
    pub fn touched(&self) -> usize {
        self.touched.borrow().rows().len()
    }

    /// Puts the touched rows in `order`, and returns what to [`publish`](Self::publish).
    pub fn place(&self, order: &dyn Order) -> Option<News> {
        let touched = self.touched.borrow();
        (!touched.is_empty()).then(|| place(&mut self.order.borrow_mut(), &touched, order))?
    }

    /// As [`place`](Self::place), for a view whose order is right already.
    pub fn already_placed(&self) -> Option<News> {
        let (touched, order) = (self.touched.borrow(), self.order.borrow());
        let rows = || select(touched.rows().iter().copied(), |row| order.contains(row));
        (!touched.is_empty()).then(|| News::of(rows(), &touched))
    }

    /// Makes room for touching `count` rows, up to `last`.
    pub fn reserve(&self, last: Row, count: usize) {
        self.touched.borrow_mut().reserve(last, count);
    }

    /// Ends an update, and says whether it changed the view.
    pub fn publish(&self, mc: &Mutation<'gc>, news: Option<News>) -> bool {
        self.touched.borrow_mut().clear();
        let Some(news) = news else { return false };
        self.has_changed.set(true);
        self.tell(mc, &News { left: self.left.take(), ..news });
        true
    }

    /// Has the followers let go of the rows that have left, without waiting for an update.
    pub fn tell_departures(&self, mc: &Mutation<'gc>) {
        let left = self.left.take();
        if !left.is_empty() {
            self.tell(mc, &News { left, ..News::default() });
        }
    }

    pub fn tell(&self, mc: &Mutation<'gc>, news: &News) {
        let mut panic = FirstPanic::default();
        for follower in self.followers.snapshot(mc).filter_map(|(entry, _)| entry.key) {
            panic.catch(|| follower.hear(mc, news));
        }
        panic.resume();
    }

    /// Tells `follower` that every row has come, and then of each change.
    #[track_caller]
    pub fn introduce(&self, mc: &Mutation<'gc>, follower: AnyFollower<'gc>) {
        self.add_follower(mc, follower);
        let came = self.order.borrow().to_vec();
        follower.hear(mc, &News { came, ..News::default() });
    }

    /// The view does not keep `follower` alive.
    #[track_caller]
    pub fn add_follower(&self, mc: &Mutation<'gc>, follower: AnyFollower<'gc>) {
        // A view that a finalizer revives must still follow.
        let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::checked(), None);
        self.followers.get_or_init(mc, make).write(mc, |all| all.push(Some(follower), ()));
    }

    pub fn remove_follower(&self, mc: &Mutation<'gc>, follower: AnyFollower<'gc>) {
        if let Some(followers) = self.followers.get(mc) {
            followers.write(mc, |all| all.remove_newest(follower));
        }
    }
}
