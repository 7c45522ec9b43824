//! Collecting by the clock, for a bounded share of the time. Times are since any fixed moment.

#![forbid(unsafe_code)]

use std::time::Duration;

/// The time that idle collection may take: a tenth of all time, and some of it at once.
///
/// Each piece of work books ten times its length. A collection may start unless more than `ADVANCE`
/// is booked ahead. The same goes for joining one that a scope's exit began, and either then runs to
/// its end.
///
/// What follows a pause books no further ahead than `MOST_FOR_CLEANUP`. Resting saves no destructor:
/// they pile up, and if they were paid for in full, each rest could be longer than the last.
#[derive(Default)]
pub(crate) struct IdleShare {
    booked_until: Duration,
    /// The time in pauses that has not been booked.
    in_pauses: Duration,
    /// Whether it has worked on the latest collection.
    has_joined: bool,
}

impl IdleShare {
    const RATIO: u32 = 10;
    const ADVANCE: Duration = Duration::from_millis(200);
    const MOST_FOR_CLEANUP: Duration = Duration::from_secs(1);

    /// How long to wait before starting a collection.
    pub(crate) fn wait(&self, now: Duration) -> Option<Duration> {
        let ahead = self.booked_until.saturating_sub(now);
        // Waiting for half the advance too lets several short collections share a wake-up.
        (ahead > Self::ADVANCE).then(|| ahead - Self::ADVANCE / 2)
    }

    /// How long to wait before working on the collection in progress.
    pub(crate) fn join(&mut self, now: Duration) -> Option<Duration> {
        let wait = self.wait(now).filter(|_| !self.has_joined);
        self.has_joined = wait.is_none();
        wait
    }

    /// Notes the start of a collection, whoever asked for it.
    pub(crate) fn began(&mut self) {
        self.has_joined = false;
    }

    pub(crate) fn paused(&mut self, from: Duration, to: Duration) {
        self.in_pauses = self.in_pauses.saturating_add(to.saturating_sub(from));
    }

    /// Ends a call that only found out how long to wait. Were that booked, a loop that asks early and
    /// often would keep putting its own collection off.
    pub(crate) fn only_asked(&mut self) {
        self.in_pauses = Duration::ZERO;
    }

    /// Books a whole call, with the pauses in it.
    pub(crate) fn worked(&mut self, from: Duration, to: Duration) {
        let start = self.booked_until.max(from);
        let book = |length: Duration| start.saturating_add(length.saturating_mul(Self::RATIO));
        let with_cleanup = book(to.saturating_sub(from));
        self.booked_until = book(std::mem::take(&mut self.in_pauses))
            .max(with_cleanup.min(to.saturating_add(Self::MOST_FOR_CLEANUP)));
    }
}

/// When [`Pacing::Responsive`](crate::collector::Pacing::Responsive) works.
///
/// Collections start half a second apart, or twenty times what the last one took. Each is done soon
/// after its start, so that what dies just after that waits for little more than one period.
#[derive(Default)]
pub(crate) struct ResponsiveSchedule {
    started: Duration,
    cost: Duration,
    last_slice: Duration,
}

impl ResponsiveSchedule {
    const PERIOD: Duration = Duration::from_millis(500);
    const RATIO: u32 = 20;
    const SHORTEST_GAP: Duration = Duration::from_millis(1);
    const LONGEST_SLICE: Duration = Duration::from_millis(4);

    pub(crate) fn next_slice(&self, is_collecting: bool) -> Duration {
        if is_collecting {
            self.last_slice.saturating_add(Self::SHORTEST_GAP)
        } else {
            self.started.saturating_add(self.cost.saturating_mul(Self::RATIO).max(Self::PERIOD))
        }
    }

    /// Begins a slice, and returns its length: a quarter of the time since the last.
    pub(crate) fn begin_slice(&mut self, now: Duration, is_collecting: bool) -> Duration {
        if !is_collecting {
            (self.started, self.cost) = (now, Duration::ZERO);
        }
        (now.saturating_sub(self.last_slice) / 4).min(Self::LONGEST_SLICE)
    }

    pub(crate) fn worked(&mut self, from: Duration, to: Duration) {
        self.cost += to.saturating_sub(from);
        self.last_slice = to;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn idle_work_that_is_always_wanted_takes_a_tenth_of_the_time() {
        for cost in [MS / 10, 3 * MS, 500 * MS] {
            let (mut share, mut now, mut worked) =
                (IdleShare::default(), Duration::ZERO, Duration::ZERO);
            while now < 100_000 * MS {
                now += share.wait(now).unwrap_or_default();
                share.paused(now, now + cost);
                share.worked(now, now + cost);
                (now, worked) = (now + cost, worked + cost);
            }
            assert!((9_900 * MS..=10_600 * MS).contains(&worked), "{worked:?} for {cost:?}");
        }
    }

    #[test]
    fn cleanup_is_booked_like_a_pause_but_only_a_second_ahead() {
        for (cleanup, wait) in [(50, 350), (5000, 900)] {
            let mut share = IdleShare::default();
            share.worked(Duration::ZERO, cleanup * MS);
            assert_eq!(share.wait(cleanup * MS), Some(wait * MS));
        }
    }

    #[test]
    fn responsive_collections_start_twenty_times_their_cost_apart_and_at_least_a_period() {
        let mut schedule = ResponsiveSchedule::default();
        for (start, cost, next) in [(500, 1, 1000), (1000, 100, 3000)] {
            assert_eq!(schedule.next_slice(false), start * MS);
            assert_eq!(schedule.begin_slice(start * MS, false), 4 * MS);
            schedule.worked(start * MS, (start + cost) * MS);
            assert_eq!(schedule.next_slice(false), next * MS);
        }
    }
}
