//! Runs its input as a program against the reachability model of `tests/model`.
//!
//! `RUSTC_BOOTSTRAP=1 cargo fuzz run model -- -max_len=2048 -len_control=0 -max_total_time=1200`

#![no_main]

#[path = "../../tests/model/modes.rs"]
mod modes;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match bytes {
    [0..192, program @ ..] => modes::local::program::run(program, &mut Default::default()),
    [_, program @ ..] => modes::shared::program::run(program, &mut Default::default()),
    [] => {}
});
