//! The time, for budgets and for pacing by the clock.

use std::sync::LazyLock;
use std::time::Duration;

pub(crate) use web_time::Instant;

/// Tells the time since some fixed moment. Tests give a heap one that they control.
pub type Clock = fn() -> Duration;

pub(crate) fn system() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// When a piece of work should stop.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimit {
    clock: Clock,
    end: Duration,
}

impl TimeLimit {
    pub(crate) fn after(clock: Clock, time: Duration) -> Self {
        Self { clock, end: clock().saturating_add(time) }
    }

    pub(crate) fn remaining(self) -> Duration {
        self.end.saturating_sub((self.clock)())
    }

    pub(crate) fn is_up(self) -> bool {
        self.remaining().is_zero()
    }
}
