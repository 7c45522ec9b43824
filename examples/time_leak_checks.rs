//! Times the leak checks on a heap of a given size.
//!
//! `cargo run --release --example time_leak_checks -- [objects]`

use std::error::Error;
use std::time::Instant;

use ephemeron::testing::{self, LeakWatcher};
use ephemeron::{close, prelude::*};

#[derive(Trace)]
struct Row<'gc> {
    title: String,
    next: Option<Gc<'gc, Row<'gc>>>,
}

fn time(name: &str, check: impl FnOnce() -> bool) {
    let start = Instant::now();
    assert!(check(), "{name} gave the wrong answer");
    println!("{name:<24} {:.2} s", start.elapsed().as_secs_f64());
}

fn main() -> Result<(), Box<dyn Error>> {
    let objects: usize = std::env::args().nth(1).map_or(Ok(100_000), |count| count.parse())?;
    let heap = Heap::new();
    let (first, last) = heap.mutate(|mc| {
        let row = |next| mc.alloc(Row { title: "row".into(), next });
        let last = row(None);
        (mc.root((1..objects).fold(last, |next, _| row(Some(next)))), mc.weak_root(last))
    });

    time("retention_path", || testing::retention_path(&last).is_ok_and(|path| path.is_some()));
    time("check_no_leaks", || testing::check_no_leaks(&heap, || ()).is_ok());
    time("check_steady, passing", || testing::check_steady(&heap, || ()).is_ok());
    let mut roots = Vec::new();
    time("check_steady, failing", || {
        let result = testing::check_steady(&heap, || roots.push(first.clone()));
        matches!(result, Err(testing::LifetimeError::Growing(_)))
    });
    let watcher = LeakWatcher::start(&heap, |_| {});
    last.with(|mc, last| close(mc, last));
    time("LeakWatcher", || {
        heap.collect();
        watcher.leaks().len() == 1
    });
    Ok(())
}
