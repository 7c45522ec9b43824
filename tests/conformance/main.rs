//! Replays scenarios recorded from .NET and WPF. `FORMAT.md` describes them.
//!
//! `EPHEMERON_CONFORMANCE=<dir>` replays that folder's `*.jsonl` instead of `data/`.

#![cfg(not(loom))]
#![allow(clippy::duplicate_mod, reason = "the interpreter is compiled for each kind of heap")]

mod local;
mod scenario;
mod shared;

use std::path::{Path, PathBuf};

use scenario::{Collector, Events, Scenario};

/// The first failure of `scenario` in any of the ways to run it.
fn first_failure(scenario: &Scenario) -> Option<String> {
    let collectors = [Collector::Plain, Collector::Stress, Collector::Sliced];
    let collectors = &collectors[..if scenario.is_timed { 1 } else { 3 }];
    let events = [Events::BuiltIn, Events::Managed];
    let events = &events[..if scenario.uses("weak_add") { 2 } else { 1 }];
    for (heap, run) in [("local", local::run as fn(&_, _, _) -> _), ("shared", shared::run)] {
        for &collector in collectors {
            for &events in events {
                if let Err(failure) = run(scenario, collector, events) {
                    let name = scenario.name.escape_debug();
                    return Some(format!("{name} ({heap}, {collector:?}, {events:?}): {failure}"));
                }
            }
        }
    }
    None
}

#[test]
fn every_recording_is_reproduced() {
    let bundled = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/data");
    let folder = std::env::var_os("EPHEMERON_CONFORMANCE").map_or_else(bundled, PathBuf::from);
    let scenarios = scenario::read_folder(&folder);
    let failures = scenarios.iter().filter_map(first_failure);
    let failed = failures.inspect(|failure| println!("{failure}")).count();
    println!("\n{} scenarios, {failed} failed", scenarios.len());
    assert!(!scenarios.is_empty(), "{} has no scenarios in `*.jsonl` files", folder.display());
    assert_eq!(failed, 0);
}

fn failure_of(steps: &str) -> String {
    let scenario = Scenario::parse(&format!(r#"{{"name":"wrong","steps":[{steps}]}}"#)).unwrap();
    first_failure(&scenario).expect("the scenario is wrong")
}

#[test]
fn a_mismatch_names_the_scenario_the_step_and_both_values() {
    assert_eq!(
        failure_of(r#"{"op":"new","dst":0,"id":7},{"op":"read","src":0,"expect":8}"#),
        r#"wrong (local, Plain, BuiltIn): step 1 ("read"): expected 8, observed 7"#,
    );
}

#[test]
fn an_unknown_step_fails_and_is_not_skipped() {
    assert!(failure_of(r#"{"op":"teleport"}"#).contains("unknown op"));
}
