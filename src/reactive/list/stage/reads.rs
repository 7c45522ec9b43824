//! What each row's call of a view's function read.
//!
//! A source that few rows read, such as an item's own property, has a link for each of them. A source
//! that many rows read, such as a query, is *shared*: it has one link, and each row has a bit that says
//! whether it read that source. Either way, a change calls the function for exactly the rows that read
//! what changed.
//!
//! A computed source is evaluated to see whether it has changed, so it may be asked only if the row
//! would still read it. A row therefore asks its plain sources first, and then its computed ones in the
//! order in which it read them. To keep that order, a row uses a shared link for a computed source only
//! while each computed source before it had a shared link with a lower number.

use std::cell::{Cell, RefCell};
use std::iter::successors;

use crate::{GcCell, GcVec, Mutation, Trace};
use ephemeron_gc::internal::{catch, resume};
use rustc_hash::FxHashSet;

use crate::reactive::graph::{self, ACTIVE, CHECK, DIRTY, Link, Node, Read, Readers};
use crate::reactive::list::rows::{CAME, Column, LEFT, Row, RowSet, STALE, SUSPECT, Table, select};

/// A bit for each shared link.
type Mask = u8;
const SHARED: usize = Mask::BITS as usize;

/// The tag of the links that comparisons make. Those below it are of the shared links, and then of rows.
const EVERY_ROW: u32 = Link::UNTAGGED - 1;
const FIRST_SHARED: u32 = EVERY_ROW - SHARED as u32;

/// A source is shared once this many rows have read it, and one more for every `SCAN` rows in the view.
/// So those rows pay for the scan of all rows that finds them after a change.
const POPULAR: usize = 16;
const SCAN: usize = 512;
const CANDIDATES: usize = 16;

/// A listener's view lives while its list or a shared source does, or a source of one of this many rows.
/// Counting every row's would cost memory for each, and matter only once the list itself is dead.
pub(super) const LIFE_GIVING_ROWS: Row = 1024;

#[derive(Trace, Default)]
pub(super) struct Sources<'gc> {
    /// The first of each row's own links.
    own: Column<'gc, Link<'gc>>,
    shared: [GcCell<'gc, Option<Link<'gc>>>; SHARED],
    /// The links that no row accounts for. See [`Reads::of_pair`].
    common: GcVec<'gc, Link<'gc>>,
    state: RefCell<State>,
    /// The shared links that have been notified.
    suspects: Cell<Mask>,
    is_common_stale: Cell<bool>,
    /// The sources of the rows below this keep the view alive for a listener.
    life_giving: Row,
    /// How many more of those may be added before the ones that are no longer read are weeded out.
    until_weeding: Cell<usize>,
}

#[derive(Trace, Default)]
struct State {
    masks: Table<Mask>,
    /// The shared links that exist, and for each the address of its source and the version seen.
    used: Mask,
    keys: [(usize, u64); SHARED],
    /// The number of rows that use each shared link.
    users: [u32; SHARED],
    /// By a hash of its address, a source and how far it is ahead of the others with that hash.
    candidates: [(u32, u32); CANDIDATES],
    /// The addresses of the sources in `common`.
    common: FxHashSet<usize>,
}

/// The sources of a stage, during one of its updates.
pub(crate) struct Reads<'a, 'gc> {
    sources: &'a Sources<'gc>,
    inbox: &'a RefCell<RowSet>,
    node: Node<'gc>,
    /// How many rows have to read a source for it to be shared.
    popular: u32,
    /// The last row of the batch that is being evaluated.
    pub(super) last: Cell<Row>,
    /// It is borrowed while reads are being captured.
    buffer: RefCell<Vec<Read<'gc>>>,
}

fn chain<'gc>(first: Option<Link<'gc>>) -> impl Iterator<Item = Link<'gc>> {
    successors(first, |link| link.next_source())
}

fn slots(mask: Mask) -> impl Iterator<Item = usize> {
    let rest = successors(Some(mask), |mask| Some(mask & mask.wrapping_sub(1)));
    rest.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as usize)
}

impl<'gc> Sources<'gc> {
    pub fn new(life_giving: Row) -> Self {
        Self { life_giving: life_giving.min(FIRST_SHARED), ..Self::default() }
    }

    /// Has the sources keep `node`, their reader, alive for a listener.
    pub fn give_life(&self, mc: &Mutation<'gc>, node: Node<'gc>) {
        let rows = self.own.borrow().len().min(self.life_giving as usize);
        let own = (0..rows as Row).flat_map(|row| chain(self.own.get(row)));
        let links = own.chain(self.shared.iter().filter_map(GcCell::get)).chain(self.common.iter());
        links.for_each(|link| graph::follow_tagged(mc, node, link.source()));
        self.until_weeding.set(1 + rows + self.common.len());
    }

    pub fn needs_weeding(&self) -> bool {
        self.until_weeding.get() == 0
    }

    /// Notes that the source of the link with this `tag` may have changed.
    pub fn suspect(&self, tag: u32, inbox: &mut RowSet) {
        match tag {
            EVERY_ROW => self.is_common_stale.set(true),
            FIRST_SHARED.. => self.suspects.set(self.suspects.get() | 1 << (tag - FIRST_SHARED)),
            row => inbox.add(row, SUSPECT),
        }
    }

    /// Whether a shared or common link has been notified.
    pub fn has_suspects(&self) -> bool {
        self.suspects.get() != 0 || self.is_common_stale.get()
    }

    pub fn forget(&self, mc: &Mutation<'gc>, rows: &[Row]) {
        for &row in rows {
            chain(self.own.take(mc, row)).for_each(Link::cancel);
            self.set_mask(mc, row, 0);
        }
        // So many are probably the properties of items, which must not outlast their rows.
        if !rows.is_empty() && self.common.len() > SHARED {
            self.is_common_stale.set(true);
            self.drop_common(mc);
        }
    }

    /// Whether one of the row's own sources is known to have changed.
    pub fn is_outdated(&self, row: Row) -> bool {
        chain(self.own.get(row)).any(Link::has_changed)
    }

    /// Whether one of the row's own sources has changed. Its shared ones have not.
    pub fn has_changed(&self, mc: &Mutation<'gc>, row: Row) -> bool {
        self.is_outdated(row) || chain(self.own.get(row)).any(|link| graph::has_changed(mc, link))
    }

    /// Marks as stale each row of `all` whose shared or common sources are known to have changed.
    pub fn mark_outdated(
        &self,
        mc: &Mutation<'gc>,
        inbox: &RefCell<RowSet>,
        all: impl FnOnce() -> Vec<Row>,
    ) {
        if self.is_common_stale.take() {
            self.drop_common(mc);
            inbox.borrow_mut().add_all(&all(), STALE);
        }
        for slot in slots(self.suspects.get()) {
            if self.shared[slot].get().is_some_and(Link::has_changed) {
                self.expire(mc, slot, inbox);
            }
        }
    }

    /// As [`mark_outdated`](Self::mark_outdated), for the shared sources that have to be evaluated.
    pub fn mark_changed(&self, mc: &Mutation<'gc>, inbox: &RefCell<RowSet>) {
        while let Some(slot) = slots(self.suspects.get()).next() {
            self.suspects.set(self.suspects.get() & !(1 << slot));
            let Some(link) = self.shared[slot].get() else { continue };
            let would_read = |(row, mask): (Row, Mask)| {
                mask & 1 << slot != 0
                    && inbox.borrow().flags(row) & (LEFT | CAME | STALE) == 0
                    && !self.is_outdated(row)
            };
            let is_needed = self.state.borrow().masks.iter().any(would_read);
            if !is_needed || graph::has_changed(mc, link) {
                self.expire(mc, slot, inbox);
            }
        }
    }

    /// Ends a shared link, and marks the rows that used it as stale.
    fn expire(&self, mc: &Mutation<'gc>, slot: usize, inbox: &RefCell<RowSet>) {
        let (state, inbox) = (&mut *self.state.borrow_mut(), &mut *inbox.borrow_mut());
        let rows = 0..state.masks.len() as Row;
        inbox.add_all(&select(rows, |row| state.masks.get(row) & 1 << slot != 0), STALE);
        state.masks.values_mut().iter_mut().for_each(|mask| *mask &= !(1 << slot));
        self.unshare(mc, state, slot);
    }

    fn unshare(&self, mc: &Mutation<'gc>, state: &mut State, slot: usize) {
        (state.users[slot], state.used) = (0, state.used & !(1 << slot));
        self.shared[slot].take(mc).into_iter().for_each(Link::cancel);
        self.suspects.set(self.suspects.get() & !(1 << slot));
    }

    fn drop_common(&self, mc: &Mutation<'gc>) {
        self.common.drain(mc, ..).into_iter().for_each(Link::cancel);
        self.state.borrow_mut().common = FxHashSet::default();
    }

    #[inline]
    fn set_mask(&self, mc: &Mutation<'gc>, row: Row, mask: Mask) {
        let state = &mut *self.state.borrow_mut();
        let old = state.masks.get(row);
        if old != mask {
            state.masks.set(row, mask);
            slots(mask & !old).for_each(|slot| state.users[slot] += 1);
            for slot in slots(old & !mask) {
                state.users[slot] -= 1;
                if state.users[slot] == 0 {
                    self.unshare(mc, state, slot);
                }
            }
        }
    }
}

impl<'a, 'gc> Reads<'a, 'gc> {
    /// For an update of `node`, whose source has `len` rows.
    pub(super) fn new(
        sources: &'a Sources<'gc>,
        inbox: &'a RefCell<RowSet>,
        node: Node<'gc>,
        len: usize,
    ) -> Self {
        Self {
            sources,
            inbox,
            node,
            popular: (POPULAR + len / SCAN) as u32,
            last: Cell::new(0),
            buffer: RefCell::default(),
        }
    }

    /// Calls `body`, and makes what it reads the sources of `row`, even if it panics.
    #[inline]
    pub(super) fn of_row(&self, mc: &Mutation<'gc>, row: Row, body: impl FnOnce()) {
        self.capture(mc, body, |reads| {
            let mut mask = 0;
            if !reads.is_empty() {
                mask = self.take_shared(mc, reads);
            }
            self.sources.set_mask(mc, row, mask);
            self.link(mc, row, reads);
        });
    }

    /// Calls `body`, a comparison of two rows. If it reads something that is a source of neither, a
    /// change to that has every row compared again: rows that it never saw may be in order because of it.
    #[inline]
    pub fn of_pair<R>(&self, mc: &Mutation<'gc>, rows: [Row; 2], body: impl FnOnce() -> R) -> R {
        self.capture(mc, body, |reads| {
            if !reads.is_empty() {
                self.link_common(mc, &rows, reads);
            }
        })
    }

    /// Calls `body`, which compares too many pairs to look at each one's reads. A source that some row
    /// has its own link to is taken to be that row's alone.
    pub fn of_all<R>(&self, mc: &Mutation<'gc>, body: impl FnOnce() -> R) -> R {
        let is_own = |link: Link<'gc>| link.reader() == self.node && link.tag.get() < FIRST_SHARED;
        self.capture(mc, body, |reads| {
            let is_popular = |read: &Read<'gc>| {
                let state = self.sources.state.borrow();
                slots(state.used).any(|slot| state.keys[slot].0 == read.source.address())
            };
            reads.retain(|read| is_popular(read) || !Readers::new(mc).of(read.source).any(is_own));
            self.link_common(mc, &[], reads);
        })
    }

    /// Inside another capture it only calls `body`, whose reads then go to that one.
    #[inline]
    fn capture<R>(
        &self,
        mc: &Mutation<'gc>,
        body: impl FnOnce() -> R,
        record: impl FnOnce(&mut Vec<Read<'gc>>),
    ) -> R {
        let Ok(mut reads) = self.buffer.try_borrow_mut() else { return body() };
        let outcome = graph::capture(mc, &mut reads, || catch(body));
        record(&mut reads);
        reads.clear();
        drop(reads);
        outcome.unwrap_or_else(|panic| resume(panic))
    }

    /// Takes out of `reads` those that shared links stand for.
    #[inline]
    fn take_shared(&self, mc: &Mutation<'gc>, reads: &mut Vec<Read<'gc>>) -> Mask {
        // The shared links that the next computed source may use.
        let (mut mask, mut open) = (0, Mask::MAX);
        let mut own = 0;
        for at in 0..reads.len() {
            let read = reads[at];
            let is_computed = read.source.first_source().is_some();
            let slot = self.share(mc, read, if is_computed { open } else { Mask::MAX });
            if is_computed {
                open = slot.map_or(0, |slot| (Mask::MAX - 1) << slot);
            }
            match slot {
                Some(slot) => mask |= 1 << slot,
                None => (reads[own], own) = (read, own + 1),
            }
        }
        reads.truncate(own);
        mask
    }

    /// The shared link for `read` among those `allowed`. It is made if the source is popular.
    #[inline(always)]
    fn share(&self, mc: &Mutation<'gc>, read: Read<'gc>, allowed: Mask) -> Option<usize> {
        let (mut state, key) =
            (self.sources.state.borrow_mut(), (read.source.address(), read.seen));
        if let Some(slot) = slots(state.used & allowed).find(|&slot| state.keys[slot] == key) {
            return Some(slot);
        }
        let hash = (key.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let (candidate, lead) = &mut state.candidates[hash as usize >> (32 - CANDIDATES.ilog2())];
        if *candidate != hash as u32 && *lead > 1 {
            *lead -= 1;
        } else if *candidate != hash as u32 {
            (*candidate, *lead) = (hash as u32, 1);
        } else if *lead < self.popular {
            *lead += 1;
        } else if let Some(slot) = slots(allowed & !state.used).next() {
            (state.keys[slot], state.used) = (key, state.used | 1 << slot);
            drop(state);
            let link = self.watch(mc, read, FIRST_SHARED + slot as u32, None);
            self.sources.shared[slot].set(mc, Some(link));
            return Some(slot);
        }
        None
    }

    /// Gives `row` a link of its own for each of `reads`, and no other.
    #[inline]
    fn link(&self, mc: &Mutation<'gc>, row: Row, reads: &[Read<'gc>]) {
        let old = self.sources.own.get(row);
        if old.is_none() && reads.is_empty() {
            return;
        }
        if chain(old).map(|link| link.source()).eq(reads.iter().map(|read| read.source)) {
            return chain(old).zip(reads).for_each(|(link, read)| link.seen.set(read.seen));
        }
        let new = reads.iter().rfold(None, |next, &read| Some(self.watch(mc, read, row, next)));
        match new {
            Some(first) => {
                self.sources.own.reserve(mc, self.last.get());
                self.sources.own.set(mc, row, first)
            }
            None => self.sources.own.take(mc, row),
        };
        chain(old).for_each(Link::cancel);
    }

    fn link_common(&self, mc: &Mutation<'gc>, rows: &[Row], reads: &[Read<'gc>]) {
        let sources = self.sources;
        for &read in reads {
            let (mut state, address) = (sources.state.borrow_mut(), read.source.address());
            let is_known = rows.iter().any(|&row| {
                slots(state.masks.get(row)).any(|slot| state.keys[slot].0 == address)
                    || chain(sources.own.get(row)).any(|link| link.source() == read.source)
            });
            if !is_known && state.common.insert(address) {
                sources.common.push(mc, self.watch(mc, read, EVERY_ROW, None));
            }
        }
    }

    #[inline]
    fn watch(
        &self,
        mc: &Mutation<'gc>,
        read: Read<'gc>,
        tag: u32,
        next: Option<Link<'gc>>,
    ) -> Link<'gc> {
        let link = graph::watch(mc, read, self.node, tag, next);
        if graph::is_listened(self.node) && !(self.sources.life_giving..FIRST_SHARED).contains(&tag)
        {
            graph::follow_tagged(mc, self.node, read.source);
            self.sources.until_weeding.update(|left| left.saturating_sub(1));
        }
        // The function may have written to the source after it read it.
        if link.has_changed() && !read.source.has(CHECK | DIRTY | ACTIVE) {
            self.sources.suspect(tag, &mut self.inbox.borrow_mut());
        }
        link
    }
}
