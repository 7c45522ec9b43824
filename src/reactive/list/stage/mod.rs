//! The mechanism that every view is made of.
//!
//! A *stage* follows one view, and has an [`Operator`] turn it into something else. It is a node of the
//! graph, and like a computed value it does nothing until it is read. Meanwhile its inbox collects the
//! rows that have come to its source or moved there, and those for which its function read something
//! that has changed since (`reads.rs`). An update *evaluates* just those rows, has the operator
//! *arrange* the results, and tells the followers (`rows.rs`).
//!
//! Rows that leave do not wait for an update. Forgetting a row needs none of the user's functions, so
//! it is passed down the whole chain at once, and a view that nobody reads keeps no removed item.
//!
//! User code may panic anywhere in an update. A row leaves the inbox only when it has been evaluated,
//! and stays touched until it has been placed, so the next update goes on where this one stopped.

mod announced;
mod function;
mod mirror;
mod node;
mod owned;
mod reads;
mod rows;

use std::cell::{Cell, RefCell};

use crate::{Gc, Mutation, Trace, unsize};
use ephemeron_gc::internal::{catch, resume};

use super::ListView;
use super::rows::{CAME, Flags, LEFT, MOVED, News, Row, RowSet, STALE, SUSPECT};
use crate::reactive::MAX_EFFECT_RERUNS;
use crate::reactive::graph::{self, Node};
pub(super) use announced::Announced;
pub(super) use function::Function;
pub(super) use mirror::Mirror;
use node::StageBody;
pub(super) use node::part;
pub(super) use owned::{Owned, close_retired};
pub(super) use reads::Reads;
use reads::{LIFE_GIVING_ROWS, Sources};
use rows::AnyFollower;
pub(super) use rows::{Follower, Rows};

/// What a kind of view does with the rows of its source.
pub(super) trait Operator<'gc> {
    /// Prepares for `count` rows, up to `last`, so that its arrays grow once and no more than needed.
    fn reserve(&self, _: &Mutation<'gc>, _last: Row, _count: usize) {}

    /// Looks at a row that is new or stale. What it reads becomes the sources of that row.
    fn evaluate(&self, mc: &Mutation<'gc>, row: Row);

    /// Drops whatever it has for `rows`, and has its own followers do the same.
    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]);

    /// Notes that `row` may have moved in the source.
    fn moved(&self, row: Row);

    /// Ends an update, and says whether the result differs.
    fn arrange(&self, mc: &Mutation<'gc>, reads: &Reads<'_, 'gc>) -> bool;

    /// Whether evaluating a row again always replaces its result, which need not be kept until then.
    fn replaces_results(&self) -> bool {
        false
    }

    /// Whether each row reads a whole list, which may well outlive the source.
    fn rows_read_lists(&self) -> bool {
        false
    }

    /// What its rows own, if they can own anything.
    fn owned(&self) -> Option<Gc<'gc, Owned<'gc>>> {
        None
    }
}

#[derive(Trace)]
#[trace(role = Storage("{list view}"))]
pub(super) struct Stage<'gc, O: ?Sized> {
    source: Gc<'gc, Rows<'gc>>,
    kind: &'static str,
    /// It begins to follow its source when it is first read.
    is_following: Cell<bool>,
    /// The operator is at work, so rows that leave have to wait in the inbox.
    is_busy: Cell<bool>,
    /// It has forgotten rows since its last update, whose items its readers may still hold.
    has_forgotten: Cell<bool>,
    inbox: RefCell<RowSet>,
    sources: Sources<'gc>,
    #[trace(flatten)]
    operator: O,
}

type AnyStage<'gc> = Stage<'gc, dyn Operator<'gc> + 'gc>;

impl<'gc, O: Operator<'gc> + Trace<'gc>> Stage<'gc, O> {
    /// The node of a new stage, which messages call "the `kind`".
    #[track_caller]
    pub fn node<T>(
        mc: &Mutation<'gc>,
        kind: &'static str,
        source: ListView<'gc, T>,
        operator: O,
    ) -> Node<'gc> {
        let (is_following, is_busy, has_forgotten, inbox) = Default::default();
        let sources =
            Sources::new(if operator.rows_read_lists() { Row::MAX } else { LIFE_GIVING_ROWS });
        let source = source.0.rows;
        let stage = mc.alloc(Self {
            source,
            kind,
            is_following,
            is_busy,
            has_forgotten,
            inbox,
            sources,
            operator,
        });
        let follower = unsize!(stage => dyn Follower<'gc> + 'gc);
        graph::derived(mc, StageBody { stage: unsize!(stage => AnyStage<'gc>), follower }).node()
    }
}

impl<'gc, O: Operator<'gc> + 'gc> Follower<'gc> for Stage<'gc, O> {
    fn hear(&self, mc: &Mutation<'gc>, news: &News) {
        AnyStage::take_news(self, mc, news);
    }
}

impl<'gc> AnyStage<'gc> {
    fn take_news(&self, mc: &Mutation<'gc>, news: &News) {
        self.inbox.borrow_mut().add_all(&news.came, CAME);
        self.inbox.borrow_mut().add_all(&news.moved, MOVED);
        if self.is_busy.get() {
            self.inbox.borrow_mut().add_all(&news.left, LEFT);
        } else if !news.left.is_empty()
            && let Err(panic) = self.busy(|| self.forget(mc, &news.left))
        {
            self.inbox.borrow_mut().add_all(&news.left, LEFT);
            resume(panic);
        }
    }

    fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        self.has_forgotten.set(true);
        self.sources.forget(mc, rows);
        self.operator.forget(mc, rows);
    }

    fn busy<R>(&self, work: impl FnOnce() -> R) -> std::thread::Result<R> {
        let was_busy = self.is_busy.replace(true);
        let outcome = catch(work);
        self.is_busy.set(was_busy);
        outcome
    }

    fn has_work(&self) -> bool {
        !self.inbox.borrow().is_empty() || self.sources.has_suspects()
    }

    /// Says whether the view changed.
    fn update(&self, mc: &Mutation<'gc>, node: Node<'gc>, this: AnyFollower<'gc>) -> bool {
        let (mut has_changed, mut is_arranged) = (false, false);
        // It takes more rounds only if the user's function writes to what the view reads.
        for _ in 0..MAX_EFFECT_RERUNS {
            self.source.read(mc);
            if !self.is_following.get() {
                self.source.introduce(mc, this);
                self.is_following.set(true);
            }
            let reads = Reads::new(&self.sources, &self.inbox, node, self.source.len());
            let round = || {
                if self.has_work() {
                    is_arranged = false;
                    self.evaluate_inbox(mc, &reads);
                } else {
                    has_changed |= self.operator.arrange(mc, &reads);
                    is_arranged = true;
                }
            };
            self.busy(round).unwrap_or_else(|panic| resume(panic));
            if is_arranged && !self.has_work() {
                return has_changed;
            }
        }
        panic!(
            "the {} never settles: its function keeps changing the list, or something that it reads",
            self.kind,
        )
    }

    fn evaluate_inbox(&self, mc: &Mutation<'gc>, reads: &Reads<'_, 'gc>) {
        self.sources.mark_outdated(mc, &self.inbox, || self.source.order.borrow().to_vec());
        self.sources.mark_changed(mc, &self.inbox);
        let mut inbox = self.inbox.borrow_mut();
        inbox.drop_popped();
        inbox.sort_if_many();
        let (count, last) = (inbox.rows().len(), inbox.rows().iter().copied().max().unwrap_or(0));
        drop(inbox);
        self.operator.reserve(mc, last, count);
        reads.last.set(last);
        for _ in 0..count {
            let Some((row, flags)) = self.inbox.borrow_mut().pop() else { break };
            if let Err(panic) = catch(|| self.evaluate_row(mc, reads, row, flags)) {
                self.inbox.borrow_mut().add(row, flags | STALE);
                resume(panic);
            }
        }
    }

    #[inline]
    fn evaluate_row(&self, mc: &Mutation<'gc>, reads: &Reads<'_, 'gc>, row: Row, flags: Flags) {
        if flags & LEFT != 0 {
            self.forget(mc, &[row]);
        }
        if flags & MOVED != 0 {
            self.operator.moved(row);
        }
        let is_due = || {
            flags & (CAME | STALE) != 0
                || (flags & SUSPECT != 0 && self.sources.has_changed(mc, row))
        };
        if self.source.has(row) && is_due() {
            reads.of_row(mc, row, || self.operator.evaluate(mc, row));
        }
    }

    /// Forgets the results that are certain to be replaced, since they may hold what a source has lost.
    fn drop_outdated(&self, mc: &Mutation<'gc>) {
        self.sources.mark_outdated(mc, &self.inbox, Vec::new);
        let inbox = self.inbox.borrow();
        let is_outdated =
            |&row: &Row| inbox.flags(row) & STALE != 0 || self.sources.is_outdated(row);
        let rows = Vec::from_iter(inbox.rows().iter().copied().filter(is_outdated));
        drop(inbox);
        self.take_news(mc, &News { left: rows.clone(), came: rows, moved: Vec::new() });
    }
}
