//! Our own subject: the public API, with default settings.

mod events;
mod heap;
#[cfg(feature = "queue")]
mod queue;
#[cfg(feature = "set")]
mod set;
mod tables;

use suite::workloads::Scale;

pub fn run(workload: &str, scale: Scale) -> Option<f64> {
    let families = [
        heap::run,
        tables::run,
        events::run,
        #[cfg(feature = "queue")]
        queue::run,
        #[cfg(feature = "set")]
        set::run,
    ];
    families.iter().find_map(|run| run(workload, scale))
}
