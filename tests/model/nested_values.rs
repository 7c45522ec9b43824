//! The [nested](crate::modes::local::nested) programs, on each kind of heap and from several threads.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use ephemeron::Pacing;
use ephemeron_gc::test_hooks::mark_concurrently;
use fastrand::Rng;

use crate::modes::shared::nested::{Run, generation};
use crate::modes::{local, shared};
use crate::seeds::for_each_seed;

const SCOPES: usize = 2400;
const THREADS: usize = 3;

fn for_seeds(count: u64, run: impl Fn(&mut Rng) -> u64) {
    let mut collections = 0;
    let ran_all = for_each_seed(count, |random| collections += run(random));
    assert!(collections >= 2 * count || !ran_all, "only {collections} collections finished");
}

#[test]
fn edits_between_the_slices_of_a_local_heap() {
    for_seeds(8, |random| local::nested::run_between_slices(SCOPES, random));
}

#[test]
fn edits_between_the_slices_of_a_shared_heap() {
    for_seeds(8, |random| shared::nested::run_between_slices(SCOPES, random));
}

/// Has several threads edit, each running a slice after every `period` of its scopes.
fn edit_on_threads(run: &Run, period: usize, random: &mut Rng) -> thread::Result<()> {
    let edit = |mut random: Rng| {
        for scope in 0..SCOPES / THREADS {
            run.edit(&mut random);
            if scope % period == 0 {
                let generation = generation(&mut random).max(random.usize(..2));
                run.heap.collect_slice(generation, random.usize(1..600));
            }
            if scope % 100 == 0 {
                run.audit();
            }
        }
    };
    thread::scope(|threads| {
        let editors = [(); THREADS].map(|()| random.fork()).map(|it| threads.spawn(|| edit(it)));
        editors.map(|editor| editor.join()).into_iter().collect()
    })
}

#[test]
fn edits_beside_a_thread_that_marks() {
    for_seeds(3, |random| {
        let (run, is_done) = (Run::new(Pacing::Manual, SCOPES, random), AtomicBool::new(false));
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_done.load(SeqCst) {
                    if !mark_concurrently(run.heap.as_ref(), 40) {
                        thread::yield_now();
                    }
                }
            });
            let outcome = edit_on_threads(&run, 4, random);
            is_done.store(true, SeqCst);
            outcome.unwrap();
        });
        run.finish()
    });
}

#[test]
fn edits_beside_the_background_collector() {
    for_seeds(3, |random| {
        let run = Run::new(Pacing::Automatic, SCOPES, random);
        let collector = run.heap.collect_in_background().unwrap();
        edit_on_threads(&run, 64, random).unwrap();
        drop(collector);
        run.finish()
    });
}
