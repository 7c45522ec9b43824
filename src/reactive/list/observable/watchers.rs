//! The library's own listeners to a list, which reports and counts of handlers leave out.

use crate::{Gc, Mode, Mutation, Rootable, Trace};
use ephemeron_gc::internal::{
    self, Admitted, Callee, EphemeronArray, Identity, LazyArray, Retention,
};

/// Callees that each last as long as an owner.
#[derive(Trace)]
pub(crate) struct Watchers<'gc, A: 'gc, M: Mode>(
    LazyArray<'gc, Identity, Callee<'gc, A, (), M>, M>,
);

impl<'gc, A, M: Mode> Watchers<'gc, A, M> {
    pub(crate) fn new() -> Self {
        Self(LazyArray::default())
    }

    #[inline]
    pub(crate) fn is_empty(&self, mc: &Mutation<'gc, M>) -> bool {
        self.0.get(mc).is_none_or(|array| array.len(mc) == 0)
    }

    #[track_caller]
    pub(crate) fn add<T>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        callee: Callee<'gc, A, (), M>,
    ) {
        // An owner that a finalizer revives must still be told.
        let make = || EphemeronArray::new(mc, Retention::UntilFreed, Admitted::thread_safe(), None);
        let owner = Some(internal::identity(owner));
        self.0.get_or_init(mc, make).write(mc, |entries| entries.push(owner, callee));
    }

    /// The callees' targets that are a `T`.
    pub(crate) fn targets<T: Rootable<'gc>>(
        &self,
        mc: &Mutation<'gc, M>,
    ) -> impl Iterator<Item = Gc<'gc, T>> {
        self.0.snapshot(mc).filter_map(|(item, _)| item.value.target()?.downcast(mc).ok())
    }

    #[inline(never)]
    pub(crate) fn tell(&self, mc: &Mutation<'gc, M>, news: &A, panic: &mut internal::FirstPanic) {
        for (item, _) in self.0.snapshot(mc) {
            panic.catch(|| item.value.call(mc, news));
        }
    }
}
