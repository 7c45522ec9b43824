//! The objects that the rows of a mapped view own.
//!
//! Closing runs the user's clean-ups, which may read the view. So the objects of a row that leaves are
//! only set aside, and are closed once no value or view is being evaluated: when the read or the change
//! of a list ends, or else by the view's *closer*. That is an effect which keeps the view up to date once
//! a row owns something. It is older than the effects of the rows, so it runs before them.

use std::cell::Cell;
use std::iter::successors;

use crate::{Gc, GcCell, GcRefCell, Mutation, Trace, close, is_closed};
use ephemeron_gc::internal::{
    Callee, FirstPanic, Identity, Moment, catch, detached, identity, is_allocated_since, resume,
    with_moment,
};
use ephemeron_weak::internal::CleanUp;

use super::node::{Handle, Opaque};
use crate::reactive::graph::{self, Body, Node, Title};
use crate::reactive::list::rows::{Column, Row};

type Owners<'gc> = Vec<Gc<'gc, Identity>>;

thread_local! {
    /// Whether a heap of this thread may have objects to close. It spares most reads a lookup, and if
    /// another heap clears it, a closer still does the work.
    static HAS_RETIRED: Cell<bool> = const { Cell::new(false) };
}

/// The objects that are waiting to be closed.
#[derive(Trace, Default)]
#[trace(role = Service("{removed rows}"))]
struct Retired<'gc>(GcRefCell<'gc, Owners<'gc>>);

impl<'gc> Retired<'gc> {
    fn of(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        mc.singleton()
    }

    fn add(mc: &Mutation<'gc>, mut owners: Owners<'gc>) {
        if !owners.is_empty() {
            Self::of(mc).0.borrow_mut(mc).append(&mut owners);
            HAS_RETIRED.set(true);
        }
    }

    fn close_all(mc: &Mutation<'gc>) -> bool {
        let (this, mut panic, mut has_closed) = (Self::of(mc), FirstPanic::default(), false);
        while !this.0.borrow().is_empty() {
            has_closed = true;
            // No row's effect runs because of another row's clean-up.
            let close_each = || {
                for owner in this.0.replace(mc, Vec::new()) {
                    panic.catch(|| close(mc, owner));
                }
            };
            let outcome = catch(|| graph::batch(mc, close_each));
            panic.keep(outcome);
        }
        HAS_RETIRED.set(false);
        panic.resume();
        has_closed
    }
}

/// Closes the objects of the rows that have left, if that is safe now. Says whether there were any.
#[inline]
pub(crate) fn close_retired(mc: &Mutation<'_>) -> bool {
    HAS_RETIRED.get() && !graph::is_evaluating(mc) && Retired::close_all(mc)
}

#[derive(Trace, Default)]
#[trace(role = Storage("{rows}"))]
pub(crate) struct Owned<'gc> {
    /// The node of the mapped view.
    pub view: GcCell<'gc, Option<Node<'gc>>>,
    closer: GcCell<'gc, Option<Node<'gc>>>,
    /// Those of the view whose row made this one. Closing that row closes all of these.
    maker: GcCell<'gc, Option<Gc<'gc, Self>>>,
    has_owned: Cell<bool>,
    has_closer: Cell<bool>,
    by_row: Column<'gc, Owners<'gc>>,
    /// When the call in progress began, and what it has made so far.
    #[trace(skip)]
    call: Cell<Option<Moment>>,
    made: GcRefCell<'gc, Owners<'gc>>,
}

impl<'gc> Owned<'gc> {
    #[track_caller]
    pub fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let this = mc.alloc(Self::default());
        this.closer.set(mc, Some(graph::reaction(mc, Closer(this)).node()));
        let maker = mc.graph().running().and_then(|node| node.endings(mc, None));
        if let Some(maker) = maker.and_then(|maker| maker.downcast::<Self>(mc).ok()) {
            maker.add(mc, identity(this));
            this.maker.set(mc, Some(maker));
        }
        this
    }

    /// Calls `function`, and has `row` own what that makes in the place of what it owned before.
    #[inline]
    pub fn make<R>(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        row: Row,
        function: impl FnOnce() -> R,
    ) -> R {
        let outcome = with_moment(mc, |moment| {
            this.call.set(Some(moment));
            catch(function)
        });
        this.call.set(None);
        if this.has_owned.get() {
            this.file(mc, row, outcome.is_ok() && !is_closed(mc, this));
        }
        outcome.unwrap_or_else(|panic| resume(panic))
    }

    /// Notes that the call in progress has given `owner` something that has to end.
    pub fn note(this: Gc<'gc, Self>, mc: &Mutation<'gc>, owner: Gc<'gc, Identity>) {
        if !this.call.get().is_some_and(|moment| is_allocated_since(mc, owner, moment)) {
            return;
        }
        this.add(mc, owner);
        let views = successors(Some(this), |owned| owned.maker.get());
        for owned in views.take_while(|owned| !owned.has_closer.replace(true)) {
            owned.closer.get().into_iter().for_each(|closer| graph::force(mc, closer));
            if owned.maker.get().is_some() || is_closed(mc, owned) {
                let hook = Callee::opaque::<(), _, _>(owned, |owned, mc, ()| owned.end(mc));
                detached(mc, || CleanUp::register(mc, owned, hook));
            }
        }
    }

    fn add(&self, mc: &Mutation<'gc>, owner: Gc<'gc, Identity>) {
        self.has_owned.set(true);
        if !self.made.borrow().last().is_some_and(|&last| Gc::ptr_eq(last, owner)) {
            self.made.borrow_mut(mc).push(owner);
        }
    }

    /// The row that made this view has been closed, so all of its own rows are set aside.
    fn end(&self, mc: &Mutation<'gc>) {
        self.maker.set(mc, None);
        self.closer.take(mc).into_iter().for_each(|closer| graph::release(mc, closer));
        let rows = 0..self.by_row.borrow().len() as Row;
        self.retire(mc, &Vec::from_iter(rows));
    }

    /// Sets aside what `rows` own.
    pub fn retire(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        if self.has_owned.get() {
            Retired::add(
                mc,
                rows.iter().filter_map(|&row| self.by_row.take(mc, row)).flatten().collect(),
            );
        }
    }

    fn file(&self, mc: &Mutation<'gc>, row: Row, is_wanted: bool) {
        let mut made = self.made.replace(mc, Vec::new());
        if !is_wanted {
            return Retired::add(mc, made);
        }
        self.retire(mc, &[row]);
        if !made.is_empty() {
            made.shrink_to_fit();
            self.by_row.set(mc, row, made);
        }
    }
}

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
struct Closer<'gc>(#[trace(flatten)] Gc<'gc, Owned<'gc>>);

impl<'gc> Body<'gc> for Closer<'gc> {
    type Value = ();
    type Interface = Opaque;

    fn interface(&self) -> &Opaque {
        &Opaque
    }

    fn title(&self) -> Title {
        Title::of("mapped view")
    }

    fn run(&self, mc: &Mutation<'gc>, _: Handle<'gc>) {
        let mut panic = FirstPanic::default();
        panic.catch(|| self.0.view.get().into_iter().for_each(|view| graph::read(mc, view)));
        panic.catch(|| Retired::close_all(mc));
        panic.resume();
    }
}
