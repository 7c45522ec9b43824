//! What a check covered.

use std::fmt;

/// What the runs of a model did. A model can pass by never meeting its race, so assert on this too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report<T = ()> {
    runs: usize,
    collected_between_steps: usize,
    pub(super) is_exhaustive: bool,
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

    /// Whether every interleaving within the bound on preemptions was run. It is `false` for random
    /// schedules, for a replay, and for a check that began from `LOOM_CHECKPOINT_FILE`.
    pub fn is_exhaustive(&self) -> bool {
        self.is_exhaustive
    }

    /// The different values that the model returned, in order.
    pub fn outcomes(&self) -> &[T] {
        &self.outcomes
    }
}

#[cfg(loom)]
impl Report {
    pub(super) fn empty() -> Self {
        Self { runs: 0, collected_between_steps: 0, is_exhaustive: false, outcomes: Vec::new() }
    }

    pub(super) fn add_run(&mut self, has_collected_between_steps: bool) {
        self.runs += 1;
        self.collected_between_steps += usize::from(has_collected_between_steps);
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.collected_between_steps += other.collected_between_steps;
    }

    pub(super) fn with_outcomes<T>(self, outcomes: Vec<T>) -> Report<T> {
        let Self { runs, collected_between_steps, is_exhaustive, .. } = self;
        Report { runs, collected_between_steps, is_exhaustive, outcomes }
    }
}

impl<T> fmt::Display for Report<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, collected_between_steps, .. } = self;
        write!(
            f,
            "{runs} runs, of which {collected_between_steps} collected between the model's steps"
        )?;
        if self.is_exhaustive { Ok(()) } else { f.write_str("; other interleavings were not run") }
    }
}
