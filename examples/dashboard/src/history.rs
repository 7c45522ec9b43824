//! The heap's statistics over time, newest first.

use std::collections::VecDeque;

use ephemeron::{MAX_GENERATION, Stats};

/// Enough for the widest terminal.
const LENGTH: usize = 512;

/// The batches of the feed for each point of a chart.
const BATCHES_PER_POINT: usize = 8;

#[derive(Default)]
pub struct History {
    pub now: Stats,
    pub objects: VecDeque<u64>,
    pub bytes: VecDeque<u64>,
    /// Nanoseconds, by generation. Pauses between two records show as their mean.
    pub pauses: [VecDeque<u64>; MAX_GENERATION + 1],
    batches: usize,
}

impl History {
    /// Takes the statistics after `batches` more batches. The newest point is always the present.
    pub fn record(&mut self, stats: Stats, batches: usize) {
        self.batches += batches;
        if self.batches < BATCHES_PER_POINT {
            self.objects.pop_front();
            self.bytes.pop_front();
        }
        self.batches %= BATCHES_PER_POINT;
        push(&mut self.objects, stats.objects as u64);
        push(&mut self.bytes, stats.total_memory as u64);

        for (generation, series) in self.pauses.iter_mut().enumerate() {
            let (before, after) = (self.now.pauses[generation], stats.pauses[generation]);
            let nanos = (after.total - before.total).as_nanos() as u64;
            if let Some(mean) = nanos.checked_div(after.count - before.count) {
                push(series, mean);
            }
        }
        self.now = stats;
    }
}

fn push(series: &mut VecDeque<u64>, value: u64) {
    series.push_front(value);
    series.truncate(LENGTH);
}
