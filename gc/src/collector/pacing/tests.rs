use super::*;

const MIB: usize = 1 << 20;
const SUSPICIOUS: Situation = Situation { may_have_old_garbage: true, heavy_steps: 0 };

/// A heap of `live` bytes, in which all that is new dies.
struct Program(Pacer, Totals);

impl Program {
    fn new(live: usize) -> Self {
        let now = Totals { in_use: live, limited: live, ..Totals::default() };
        let mut program = Self(Pacer::new(Pacing::Automatic, usize::MAX, false), now);
        program.collect(MAX_GENERATION);
        program
    }

    fn collect(&mut self, generation: usize) {
        let Self(pacer, now) = self;
        pacer.began(generation, *now, false);
        now.steps += now.in_use as u64 / 24;
        pacer.marked(*now);
        pacer.collected(generation, *now, 0);
        pacer.paused(*now);
    }

    /// Allocates until a pause is due, and returns the generation that it collects.
    fn pause(&mut self, situation: Situation) -> Option<usize> {
        let Self(pacer, now) = self;
        now.allocated = pacer.due_at(false).0;
        let in_use = now.in_use.saturating_add(pacer.new_bytes(*now));
        pacer.choose(Totals { in_use, ..*now }, situation).inspect(|&it| self.collect(it))
    }

    /// The heaps' worth of allocation until the next full collection.
    fn until_full(&mut self, situation: Situation) -> Option<u64> {
        let start = self.1.allocated;
        (0..100_000).find(|_| self.pause(situation) == Some(MAX_GENERATION))?;
        Some((self.1.allocated - start) / self.1.in_use as u64)
    }
}

#[test]
fn a_guess_needs_a_reason_and_waits_twice_as_long_after_each_failure() {
    assert_eq!(Program::new(16 * MIB).until_full(Situation::default()), None);
    let mut program = Program::new(16 * MIB);
    assert_eq!([(); 6].map(|()| program.until_full(SUSPICIOUS).unwrap()), [6, 12, 24, 48, 96, 96]);
}

#[test]
fn the_nursery_grows_with_a_heavy_rescan_but_not_past_the_live_size() {
    for (heavy_steps, nursery) in [(100_000, 6_400_000), (usize::MAX, 16 * MIB as u64)] {
        let (mut program, situation) =
            (Program::new(16 * MIB), Situation { heavy_steps, ..Situation::default() });
        assert_eq!([program.pause(situation), program.pause(situation)], [None, Some(0)]);
        assert_eq!(program.1.allocated, nursery);
    }
}

#[test]
fn a_slice_covers_the_whole_heap_before_that_is_two_and_a_half_times_its_live_size() {
    let Program(mut pacer, now) = Program::new(64 * MIB);
    let at = |mib: usize| Totals { in_use: mib * MIB, allocated: ((mib - 64) * MIB) as u64, ..now };
    pacer.began(MAX_GENERATION, at(96), false);
    assert_eq!(pacer.late_steps(at(128), true), 0);
    assert!(pacer.late_steps(at(160), true) >= 128 * MIB / progress::HEAP_BYTES_PER_STEP);
}

#[test]
fn a_heap_that_fills_most_of_the_address_space_overflows_nothing() {
    let live = usize::MAX / 8 * 5;
    let Program(mut pacer, now) = Program::new(live);
    assert!(pacer.full_threshold() > live && pacer.reserve(now) > live / 2);
    pacer.began(MAX_GENERATION, now, true);
    let later = Totals { in_use: usize::MAX, allocated: u64::MAX / 4, ..now };
    assert!(pacer.progress.steps_paid_for(now, later) > 0);
}
