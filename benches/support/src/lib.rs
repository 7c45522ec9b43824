//! What the benchmark programs have in common: the command line that `benches/compare` runs them
//! with, and the ways to read processor time and memory.

pub mod counting;

use std::process::ExitCode;

/// Tells `benches/compare` that the subject has no form of the workload.
const UNSUPPORTED: u8 = 3;

/// Reads `SUBJECT WORKLOAD [SCALE]` from the command line, and prints what `run` returns for them.
pub fn main<T: std::fmt::Display>(run: impl FnOnce(&str, &str, f64) -> Option<T>) -> ExitCode {
    let args = Vec::from_iter(std::env::args().skip(1));
    let scale = args.get(2).map_or(Ok(1.0), |scale| scale.parse());
    let ([subject, workload] | [subject, workload, _], Ok(scale @ f64::MIN_POSITIVE..)) =
        (&args[..], scale)
    else {
        eprintln!("arguments: SUBJECT WORKLOAD [SCALE], with names from benches/targets.txt");
        return ExitCode::from(2);
    };
    let Some(result) = run(subject, workload, scale) else {
        eprintln!("no workload {workload} for subject {subject}");
        return ExitCode::from(UNSUPPORTED);
    };
    println!("{result}");
    ExitCode::SUCCESS
}

/// The nanoseconds of processor time that this thread has used.
pub fn thread_nanos() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// A size from /proc/self/status, such as `VmRSS:`.
pub fn status_bytes(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("this workload needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}
