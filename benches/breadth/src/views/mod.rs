//! Views with 10 subscriptions, 5 effects and 3 bindings, on sources that have 10,000 others each.
//! Each step opens a view, closes the one before, and raises some of the events.

pub mod guarded;
mod ours;
mod peers;

use crate::Workloads;
use crate::measure::Run;

const EVENTS: usize = 10;
const EFFECTS: usize = 5;
const BINDINGS: usize = 3;

pub const ALL: Workloads = &[
    ("view_life", |run| compare(run, 0)),
    ("view_raise", |run| compare(run, 1)),
    ("close_frame", close_frame),
];

fn compare(run: &Run, raises: usize) {
    let others = 10_000 * run.scale;
    run.figure("ephemeron", || ours::churn(others, raises, true));
    run.figure("rc", || peers::churn::<peers::ByHand>(others, raises));
    run.figure("rc_alien", || peers::churn::<peers::Alien>(others, raises));
    run.figure("rc_sycamore", || peers::churn::<peers::Sycamore>(others, raises));
}

/// Raises all the events in each frame. For each listener called.
fn close_frame(run: &Run) {
    let others = 10_000 * run.scale;
    let calls = (others * EVENTS) as f64;
    run.figure("ephemeron", || ours::churn(others, EVENTS, true) / calls);
    run.figure("no_close", || ours::churn(others, EVENTS, false) / calls);
    run.figure("rc", || peers::churn::<peers::ByHand>(others, EVENTS) / calls);
}
