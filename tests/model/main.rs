//! Random programs, checked against a reachability model and against gc-arena.

#![cfg(not(loom))]

mod differential;
mod modes;
mod nested_values;
mod regressions;
mod seeds;

macro_rules! agrees_with_the_model {
    ($($name:ident: $mode:ident, $seeds:literal programs of $bytes:literal bytes;)*) => {$(
        #[test]
        fn $name() {
            use modes::$mode::program::{Tally, run};

            let mut tally = Tally::default();
            let ran_all = seeds::for_each_seed($seeds, |rng| {
                run(&Vec::from_iter((0..$bytes).map(|_| rng.u8(..))), &mut tally);
            });
            println!("{tally:?}");
            let Tally { unfinished_slices, freed, finalized, calls, trace_panics, .. } = tally;
            let mut counts = vec![unfinished_slices, freed, finalized, calls, trace_panics];
            counts.extend([tally.closed_listeners, tally.idle_heaps]);
            counts.extend(modes::$mode::program::CAN_MARK_CONCURRENTLY.then_some(tally.concurrent_slices));
            let is_thorough = counts.iter().chain(&tally.exact_collections).all(|&n| n >= 20);
            assert!(is_thorough || !ran_all, "the programs did too little");
        }
    )*};
}

agrees_with_the_model! {
    short_programs_on_a_local_heap: local, 800 programs of 1500 bytes;
    long_programs_on_a_local_heap: local, 150 programs of 8000 bytes;
    programs_on_a_shared_heap: shared, 400 programs of 3000 bytes;
}
