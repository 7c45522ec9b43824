//! Idle collection, on a clock that only reading it advances.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ephemeron::Collection;

use super::World;
use super::api::*;
use super::model::Verdict;

const TICK: Duration = Duration::from_micros(10);

thread_local! {
    pub static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn clock() -> Duration {
    NOW.replace(NOW.get() + TICK)
}

impl World {
    pub fn collect_idle(&self, heap: &Heap) {
        if !self.may_have_garbage.load(Relaxed) {
            self.assert_no_garbage("`on_garbage` has been silent");
        }
        let time = TICK * self.one_of(&[0, 3, 1000]);
        for _ in 0..self.one_of(&[1, 2, 100]) {
            let answer = heap.collect_idle(time);
            self.may_have_garbage.store(answer != Collection::Done, Relaxed);
            if answer == Collection::InProgress {
                // Its time may have run out among the destructors and finalizers.
                self.run_finalizers(heap);
            }
            self.audit(heap);
            match answer {
                Collection::Done => {
                    self.tally.borrow_mut().idle_heaps += 1;
                    return self.assert_no_garbage("`collect_idle` is done");
                }
                Collection::Resting(wait) => NOW.set(NOW.get() + wait),
                _ => {}
            }
        }
    }

    #[track_caller]
    fn assert_no_garbage(&self, claim: &str) {
        let garbage = self.model.borrow().predict(self.root_ids());
        assert_eq!(garbage, Verdict::default(), "{claim}, and there is garbage");
    }
}
