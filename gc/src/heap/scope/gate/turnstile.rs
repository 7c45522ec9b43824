//! Holds new scopes back while a pause is overdue, for a bounded share of the time.
//!
//! It closes for 1 ms at first, and doubles that while scopes outlast it. After each time it stays open
//! for ten times as long, so a pause that is merely due costs the threads a tenth of their time at
//! most. An urgent pause closes it at once, unless that failed last time too: some scope is then
//! blocked, and holding the others back would not help.

#![forbid(unsafe_code)]

use std::time::Duration;

use crate::sys::sync::{Deadline, Instant};

const SHORTEST_HOLD: Duration = Duration::from_millis(1);
/// Collection makes progress whenever scopes are shorter than this.
const LONGEST_HOLD: Duration = Duration::from_millis(50);
/// It stays open for this many times as long as it was closed.
const OPEN_FOR: u32 = 10;

pub(super) struct Turnstile {
    closed: Option<(Instant, Deadline)>,
    open_until: Option<Deadline>,
    hold: Duration,
    /// Whether the longest hold has failed since the last pause.
    is_blocked: bool,
    /// How often it reopened with scopes still in the way.
    pub(super) stalls: u64,
}

impl Turnstile {
    pub(super) fn new() -> Self {
        Self { closed: None, open_until: None, hold: SHORTEST_HOLD, is_blocked: false, stalls: 0 }
    }

    #[inline]
    pub(super) fn closed_until(&self) -> Option<Deadline> {
        self.closed.map(|(_, deadline)| deadline)
    }

    /// Closes, unless it was closed too recently.
    pub(super) fn close(&mut self) {
        self.give_up_if_late();
        if self.closed.is_none() && self.open_until.is_none_or(Deadline::has_passed) {
            self.closed = Some((Instant::now(), Deadline::after(self.hold)));
        }
    }

    /// Closes for the longest hold, unless that has failed.
    pub(super) fn close_urgently(&mut self) {
        self.give_up_if_late();
        if !self.is_blocked && (self.closed.is_none() || self.hold < LONGEST_HOLD) {
            self.hold = LONGEST_HOLD;
            self.closed = Some((Instant::now(), Deadline::after(self.hold)));
        }
    }

    pub(super) fn give_up_if_late(&mut self) {
        if self.closed_until().is_some_and(Deadline::has_passed) {
            self.stalls += 1;
            self.open();
            self.is_blocked = self.hold == LONGEST_HOLD;
            self.hold = (self.hold * 2).min(LONGEST_HOLD);
        }
    }

    /// Opens because a pause has begun.
    pub(super) fn succeed(&mut self) {
        self.is_blocked = false;
        if self.closed.is_some() {
            self.open();
            self.hold = (self.hold * 3 / 4).max(SHORTEST_HOLD);
        }
    }

    #[cfg(test)]
    pub(super) fn stay_open_for_ever(&mut self) {
        self.open_until = Some(Deadline::after(Duration::MAX));
    }

    fn open(&mut self) {
        let open_for = |(since, _): (Instant, _)| since.elapsed().min(self.hold) * OPEN_FOR;
        self.open_until = self.closed.take().map(open_for).map(Deadline::after);
    }
}
