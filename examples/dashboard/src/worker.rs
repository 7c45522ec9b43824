//! The thread behind the feed. It knows nothing of the heap but a `Port`.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use ephemeron::Trace;
use ephemeron::threads::Port;

pub const INTERVAL: Duration = Duration::from_millis(50);
pub const CHANNELS: usize = 1000;
pub const FULL_SCALE: u64 = 100;

/// One reading of every channel.
#[derive(Clone, Trace)]
pub struct Batch {
    pub number: u64,
    pub readings: [u64; CHANNELS],
}

/// Posts a random walk until nobody listens.
pub fn spawn(feed: Port<Batch>) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut readings = std::array::from_fn(|_| fastrand::u64(..=FULL_SCALE));
        for number in 1.. {
            for reading in &mut readings {
                *reading = (*reading + fastrand::u64(..=20)).saturating_sub(10).min(FULL_SCALE);
            }
            if feed.post(Batch { number, readings }).is_err() {
                break;
            }
            thread::sleep(INTERVAL);
        }
    })
}
