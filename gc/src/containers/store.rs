//! A `Vec` in a cell, which can be changed only in ways that keep its backlog true.

use std::fmt;
use std::ops::{Bound, Deref, Range, RangeBounds};

use crate::collector::trace::Meter;
use crate::collector::{Backlog, Splice};
use crate::{GcRef, GcRefCell, GcRefMut, Mode, Mutation, Trace, Tracer};

/// `X` is what a container keeps beside its elements, and holds no pointer.
pub(super) struct Store<'gc, T, X, M: Mode>(GcRefCell<'gc, Contents<T, X>, M>);

pub(super) struct Contents<T, X> {
    pub(super) items: Vec<T>,
    pub(super) extra: X,
    backlog: Backlog,
}

/// How a kind of container looks to the collector.
pub(super) trait Kind<'gc, T>: 'static {
    /// Passes on every part of `item`.
    fn show(tracer: &mut impl Tracer<'gc>, index: usize, item: &T);

    fn measure(&self, _: &mut Meter) {}
}

/// A mutable borrow of a container.
pub struct Editor<'a, T, M: Mode, X = ()>(GcRefMut<'a, Contents<T, X>, M>);

impl<'gc, T, X, M: Mode> Store<'gc, T, X, M> {
    pub(super) fn new(items: Vec<T>, extra: X) -> Self {
        Self(GcRefCell::new(Contents { items, extra, backlog: Backlog::default() }))
    }

    #[inline]
    #[track_caller]
    pub(super) fn read(&self) -> GcRef<'_, Contents<T, X>, M> {
        self.0.borrow()
    }

    #[inline]
    #[track_caller]
    pub(super) fn items(&self) -> GcRef<'_, Vec<T>, M> {
        GcRef::map(self.read(), |contents| &contents.items)
    }

    /// What `copy` makes of each element. The container is borrowed meanwhile.
    #[track_caller]
    pub(super) fn copies<U>(
        &self,
        copy: fn(&T) -> U,
    ) -> impl DoubleEndedIterator<Item = U> + ExactSizeIterator {
        let items = self.items();
        (0..items.len()).map(move |index| copy(&items[index]))
    }

    #[inline]
    #[track_caller]
    pub(super) fn edit(&self, mc: &Mutation<'gc, M>) -> Editor<'_, T, M, X> {
        Editor(self.0.borrow_mut(mc))
    }

    pub(super) fn into_items(self) -> Vec<T> {
        self.0.into_inner().items
    }

    pub(super) fn debug(
        &self,
        f: &mut fmt::Formatter<'_>,
        show: impl FnOnce(&[T], &mut fmt::Formatter<'_>) -> fmt::Result,
    ) -> fmt::Result {
        match self.0.try_borrow() {
            Ok(contents) => show(&contents.items, f),
            Err(_) => f.write_str("<borrowed>"),
        }
    }
}

// SAFETY: I2, I4. It reports its cell and every element. They change only through an `Editor`, which
// has passed the barrier, and notes each position that it changes before other code can run.
unsafe impl<'gc, T: Trace<'gc>, X: Kind<'gc, T>, M: Mode> Trace<'gc> for Store<'gc, T, X, M> {
    const NEEDS_TRACE: bool = T::NEEDS_TRACE;
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        if T::NEEDS_TRACE {
            self.0.trace_with(tracer, |tracer, barrier, Contents { items, backlog, .. }| {
                tracer.long_cell(barrier, backlog, items, X::show);
            });
        }
    }

    fn __measure(&self, meter: &mut Meter) {
        meter.note_cell();
        let is_free = self.0.peek(|contents| {
            meter.measure(&contents.items);
            contents.extra.measure(meter);
        });
        if !is_free {
            meter.note_lent_value();
        }
    }
}

/// Each method does what `Vec`'s of that name does, and panics where that would.
#[expect(missing_docs, reason = "they are `Vec`'s")]
impl<'a, T, M: Mode, X> Editor<'a, T, M, X> {
    #[inline]
    pub fn push(&mut self, item: T) {
        if self.0.items.len() == self.0.items.capacity() {
            self.0.grow();
        }
        // The backlog takes what is appended in place for written.
        self.0.items.push(item);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let Contents { items, backlog, .. } = &mut *self.0;
        backlog.note_shorter(items.len().checked_sub(1)?);
        items.pop()
    }

    pub fn append(&mut self, mut added: Vec<T>) {
        self.change(self.len()..self.len(), |items| items.append(&mut added));
    }

    #[track_caller]
    pub fn insert(&mut self, index: usize, item: T) {
        let len = self.len();
        assert!(index <= len, "insertion index (is {index}) should be <= len (is {len})");
        self.change(index..index, |items| items.insert(index, item));
    }

    #[track_caller]
    pub fn remove(&mut self, index: usize) -> T {
        let len = self.len();
        assert!(index < len, "removal index (is {index}) should be < len (is {len})");
        self.change(index..index + 1, |items| items.remove(index))
    }

    #[inline]
    #[track_caller]
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.item_mut(index);
        let Contents { items, backlog, .. } = &mut *self.0;
        backlog.note_shorter(items.len() - 1);
        items.swap_remove(index)
    }

    #[track_caller]
    pub fn swap(&mut self, a: usize, b: usize) {
        self.item_mut(a);
        self.item_mut(b);
        self.0.items.swap(a, b);
    }

    /// The positions that `range` names.
    #[track_caller]
    pub fn range(&self, range: &impl RangeBounds<usize>) -> Range<usize> {
        let len = self[(range.start_bound().cloned(), range.end_bound().cloned())].len();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before + 1,
            Bound::Unbounded => 0,
        };
        start..start + len
    }

    #[track_caller]
    pub fn splice(&mut self, range: Range<usize>, added: Vec<T>) -> Vec<T> {
        let _in_bounds = &self[range.clone()];
        self.change(range.clone(), |items| items.splice(range, added).collect())
    }

    /// The elements from `at` on, if there are any. From zero, it takes the buffer too.
    pub fn split_off(&mut self, at: usize) -> Vec<T> {
        let at = at.min(self.len());
        let split =
            |items: &mut Vec<T>| if at == 0 { std::mem::take(items) } else { items.split_off(at) };
        self.change(at..self.len(), split)
    }

    #[inline]
    #[track_caller]
    pub fn item_mut(&mut self, index: usize) -> &mut T {
        let _in_bounds = &self[index];
        &mut self.slice_mut(index..index + 1)[0]
    }

    #[inline]
    #[track_caller]
    pub fn slice_mut(&mut self, range: Range<usize>) -> &mut [T] {
        let _in_bounds = &self[range.clone()];
        self.0.backlog.note_overwritten(range.clone());
        &mut self.0.items[range]
    }

    /// Takes out each run of elements whose verdict is `false`, and gives it to `removed` with the
    /// index that it has by then.
    pub fn retain_by(&mut self, verdicts: &[bool], mut removed: impl FnMut(usize, Vec<T>)) {
        let first = verdicts.iter().take_while(|&&is_kept| is_kept).count();
        if verdicts[first..].is_sorted() {
            // One run at most, so the others only shift.
            let len = verdicts[first..].iter().take_while(|&&is_kept| !is_kept).count();
            if len > 0 {
                removed(first, self.splice(first..first + len, Vec::new()));
            }
            return;
        }
        let mut rest = self.split_off(first).into_iter();
        for run in verdicts[first..].chunk_by(bool::eq) {
            let items = rest.by_ref().take(run.len());
            if run[0] {
                items.for_each(|item| self.push(item));
            } else {
                removed(self.len(), items.collect());
            }
        }
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.change(0..0, |items| items.reserve(additional));
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.change(0..0, Vec::shrink_to_fit);
    }

    pub(super) fn into_item(mut self, index: usize) -> GcRefMut<'a, T, M> {
        self.item_mut(index);
        GcRefMut::map(self.0, |contents| &mut contents.items[index])
    }

    pub(super) fn contents(&self) -> &Contents<T, X> {
        &self.0
    }

    pub(super) fn extra_mut(&mut self) -> &mut X {
        &mut self.0.extra
    }

    #[inline]
    fn change<R>(&mut self, removed: Range<usize>, edit: impl FnOnce(&mut Vec<T>) -> R) -> R {
        self.0.change(removed, edit)
    }
}

impl<T, X> Contents<T, X> {
    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        self.change(0..0, |items| items.reserve(1));
    }

    /// `edit` replaces the elements at `removed` and no others, and can panic only before it has.
    #[inline]
    fn change<R>(&mut self, removed: Range<usize>, edit: impl FnOnce(&mut Vec<T>) -> R) -> R {
        let Self { items, backlog, .. } = self;
        let (kept, buffer) = (items.len() - removed.len(), items.as_ptr());
        let result = edit(items);
        let (len, has_reallocated) = (items.len(), items.as_ptr() != buffer);
        backlog.note(Splice { removed, added: len - kept, len, has_reallocated });
        result
    }
}

impl<T, M: Mode, X> Deref for Editor<'_, T, M, X> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0.items
    }
}

impl<T, M: Mode, X> fmt::Debug for Editor<'_, T, M, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Editor").finish_non_exhaustive()
    }
}
