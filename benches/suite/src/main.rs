//! `suite <subject> <workload> [scale]` prints one value, in nanoseconds or bytes.
#![deny(unsafe_code)]

mod subjects {
    pub mod arc_swap;
    pub mod boa_gc;
    #[allow(unsafe_code)]
    pub mod crossbeam_epoch;
    pub mod dumpster;
    pub mod ephemeron;
    pub mod gc_arena;
    pub mod hand_rolled;
    pub mod rc;
}

use std::process::ExitCode;

use suite::workloads::Scale;

/// Runs a workload at a scale, or returns `None` if the subject has no form of it.
type Run = fn(&str, Scale) -> Option<f64>;

/// One line registers a subject.
const SUBJECTS: &[(&str, Run)] = &[
    ("ephemeron", subjects::ephemeron::run),
    ("gc-arena", subjects::gc_arena::run),
    ("boa_gc", subjects::boa_gc::run),
    ("dumpster", subjects::dumpster::run),
    ("rc", subjects::rc::run),
    ("vec-weak", subjects::hand_rolled::vec_weak),
    ("vec-box-fn", subjects::hand_rolled::vec_box_fn),
    ("fxhashmap", subjects::hand_rolled::fxhashmap),
    ("arc-mutex", subjects::hand_rolled::arc_mutex),
    ("arc-swap", subjects::arc_swap::strong),
    ("arc-swap-weak", subjects::arc_swap::weak),
    ("crossbeam-epoch", subjects::crossbeam_epoch::run),
];

#[global_allocator]
static ALLOCATOR: support::counting::Counting = support::counting::Counting;

fn main() -> ExitCode {
    support::main(|subject, workload, scale| {
        settle_malloc();
        let (_, run) = SUBJECTS.iter().find(|(name, _)| *name == subject)?;
        run(workload, Scale(scale))
    })
}

/// glibc returns freed memory to the kernel eagerly until it has seen one large block freed, as it
/// has in any long-running program. Without this, short samples mostly time page faults.
fn settle_malloc() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
}
