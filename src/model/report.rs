//! What a check covered.

use std::fmt;

/// What the runs of a model did. A model can pass by never meeting its race, so assert on this too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report<T = ()> {
    runs: usize,
    collected_between_steps: usize,
    outcomes: Vec<T>,
}

impl<T> Report<T> {
    /// How many interleavings were run.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// In how many runs a collection came after one of the model's scopes and before another.
    pub fn collected_between_steps(&self) -> usize {
        self.collected_between_steps
    }

    /// The different values that the model returned, in order.
    pub fn outcomes(&self) -> &[T] {
        &self.outcomes
    }
}

#[cfg(loom)]
impl<T: Ord> Report<T> {
    pub(super) fn empty() -> Self {
        Self { runs: 0, collected_between_steps: 0, outcomes: Vec::new() }
    }

    pub(super) fn add_run(&mut self, outcome: T, has_collected_between_steps: bool) {
        self.runs += 1;
        self.collected_between_steps += usize::from(has_collected_between_steps);
        if let Err(index) = self.outcomes.binary_search(&outcome) {
            self.outcomes.insert(index, outcome);
        }
    }
}

impl<T> fmt::Display for Report<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, collected_between_steps, .. } = self;
        write!(
            f,
            "{runs} runs, of which {collected_between_steps} collected between the model's steps"
        )
    }
}
