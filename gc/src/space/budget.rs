//! How much a pause may do. One step is about the cost of marking one object.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Budget {
    /// The most that may be spent with a step still left. No count is over `usize::MAX`.
    last: usize,
    spent: usize,
}

impl Budget {
    pub(crate) fn of(limit: usize) -> Self {
        Self { last: limit.saturating_sub(usize::from(limit < usize::MAX)), spent: 0 }
    }

    pub(crate) fn unlimited() -> Self {
        Self::of(usize::MAX)
    }

    pub(crate) fn is_unlimited(&self) -> bool {
        self.last == usize::MAX
    }

    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) {
        self.spent = self.spent.wrapping_add(steps);
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.spent > self.last
    }

    #[inline]
    pub(crate) fn spent(&self) -> usize {
        self.spent
    }

    /// The steps taken since [`Self::spent`] was `before`.
    #[inline]
    pub(crate) fn spent_since(&self, before: usize) -> usize {
        self.spent.wrapping_sub(before)
    }

    /// Adds `steps` to the limit, to cover what is not charged to this pause.
    pub(crate) fn extend(&mut self, steps: usize) {
        self.last = self.last.saturating_add(steps);
    }
}
