//! How much a pause may do. One unit is about the cost of marking one object.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    limit: usize,
    spent: usize,
}

impl Budget {
    pub(crate) fn of(limit: usize) -> Self {
        Self { limit, spent: 0 }
    }

    pub(crate) fn unlimited() -> Self {
        Self::of(usize::MAX)
    }

    #[inline]
    pub(crate) fn spend(&mut self, work: usize) {
        self.spent += work;
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.spent >= self.limit
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent
    }

    /// Adds `work` to the limit, to cover what had to be done whatever the budget.
    pub(crate) fn extend(&mut self, work: usize) {
        self.limit = self.limit.saturating_add(work);
    }
}
