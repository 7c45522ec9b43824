//! The lock-free structures, with their nodes reclaimed by crossbeam-epoch.

mod queue;
mod set;

use suite::workloads::Scale;

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    queue::run(workload, scale).or_else(|| set::run(workload, scale))
}
