//! What a check says when it fails or stops early, and how its run is made again.

use std::process::Command;
use std::sync::Arc;

use ephemeron::model::sync::Mutex;
use ephemeron::model::sync::atomic::{AtomicU32, Ordering::*};
use ephemeron::model::{self, Checker};
use ephemeron::sync::{AtomicGc, Tagged, prelude::*};

use crate::kit::{failure, replay_string};
use crate::{Count, spawn};

#[derive(Trace, Default)]
struct Counter(AtomicU32);

const BUMP_LINE: u32 = line!() + 2;
fn bump(counter: &Root<Counter>) {
    counter.with(|_, it| it.0.store(it.0.load(SeqCst) + 1, SeqCst));
}

fn lose_an_update(heap: &Heap) {
    let counter = heap.mutate(|mc| mc.root(mc.alloc(Counter::default())));
    let theirs = counter.clone();
    let other = spawn(move || bump(&theirs));
    bump(&counter);
    other.join().unwrap();
    assert!(counter.with(|_, it| it.0.load(SeqCst)) == 2, "an update was lost");
}

fn read_too_early(_: &Heap) {
    let post = Arc::new([0, 0].map(AtomicU32::new));
    let theirs = post.clone();
    let reader = spawn(move || theirs[1].load(Relaxed) <= theirs[0].load(Relaxed));
    post.iter().for_each(|it| it.store(1, Relaxed));
    assert!(reader.join().unwrap(), "the post was not ready");
}

fn deadlock(_: &Heap) {
    let locks = Arc::new([(), ()].map(Mutex::new));
    let theirs = locks.clone();
    let other = spawn(move || drop((theirs[1].lock(), theirs[0].lock())));
    drop((locks[0].lock(), locks[1].lock()));
    other.join().unwrap();
}

/// The heading of the column, the text and the source of each row of the run's table.
fn rows(message: &str) -> Vec<[&str; 3]> {
    let table = message.split("The run that failed:").nth(1).unwrap().lines();
    let mut table = table.filter(|it| it.starts_with('|')).map(|it| it.split('|').map(str::trim));
    let headings = Vec::from_iter(table.next().unwrap());
    let rows = table.skip(1).map(|row| {
        let row = Vec::from_iter(row);
        let column = row.iter().position(|cell| !cell.is_empty()).unwrap();
        [headings[column], row[column], row[row.len() - 2]]
    });
    rows.collect()
}

#[test]
fn the_table_has_each_operation_in_its_threads_column_with_its_value_and_line() {
    let message = failure(|| model::check(lose_an_update));
    let source = format!("{}:{BUMP_LINE}", file!());
    let of_bumps = rows(&message).into_iter().filter(|row| row[2] == source);
    let (atomics, scopes): (Vec<_>, Vec<_>) = of_bumps.partition(|row| row[1].contains('#'));
    let (load, store) = ("Counter#1.load() -> 0", "Counter#1.store(1)");
    assert_eq!(Vec::from_iter(atomics.iter().map(|row| row[1])), [load, load, store, store]);
    for thread in ["main", "thread 1"] {
        let own = |rows: &[[&str; 3]]| {
            Vec::from_iter(rows.iter().filter(|it| it[0] == thread).map(|it| it[1].to_owned()))
        };
        assert_eq!(own(&atomics), [load, store], "{message}");
        assert_eq!(own(&scopes), ["scope opens", "scope ends"], "{message}");
    }
}

#[test]
fn the_table_names_objects_tags_and_collections() {
    #[derive(Trace, Default)]
    struct Pair<'gc>(AtomicGc<'gc, u8>, AtomicGc<'gc, u8>);

    let first_line = line!();
    let message = failure(|| {
        Checker::new().without_collector().check(|heap| {
            heap.collect_generation(1);
            heap.mutate(|mc| {
                let pair = mc.alloc(Pair::default());
                pair.0.store_tagged(mc, Tagged::new(Some(mc.alloc(7)), 5));
                _ = pair.0.compare_exchange(mc, None, pair.1.load());
            });
            panic!("look");
        })
    });
    let expected = [
        ("collects generation 1", 3),
        ("scope opens", 4),
        ("Pair#1[0].store(u8#1+5)", 6),
        ("Pair#1[1].load() -> None", 7),
        ("Pair#1[0].compare_exchange(None, None) -> Err(u8#1+5)", 7),
        ("scope ends", 4),
    ];
    let expected = expected.map(|(text, line)| format!("{text} {}:{}", file!(), first_line + line));
    assert_eq!(Vec::from_iter(rows(&message).iter().map(|row| row[1..].join(" "))), expected);
}

#[test]
fn the_string_replays_the_failure_in_one_run() {
    let random = Checker::new().random_schedules(500);
    type Model = fn(&Heap);
    let cases: [(Checker, Model); 6] = [
        (Checker::new(), lose_an_update),
        (Checker::new().preemptions(1).concurrent_marking(), lose_an_update),
        (Checker::new(), read_too_early),
        (Checker::new().without_collector(), deadlock),
        (random.clone(), lose_an_update),
        (random, read_too_early),
    ];
    for (checker, model) in cases {
        let (message, runs) = (failure(|| checker.check(model)), Count::default());
        let (replay, counted) = (checker.replay(replay_string(&message)), runs.clone());
        assert_eq!(failure(|| replay.check(move |heap| (counted.bump(), model(heap)))), message);
        assert_eq!(runs.get(), 1);
    }
}

#[test]
fn a_string_from_other_code_or_a_damaged_one_is_refused() {
    let message = failure(|| model::check(lose_an_update));
    let replay = Checker::new().replay(replay_string(&message));
    let others: [fn(&Heap); 3] = [read_too_early, deadlock, |_| ()];
    for other in others {
        let message = failure(|| replay.check(other));
        assert!(message.starts_with("the replay string does not fit"), "{message}");
    }
    for text in ["", "r", "2-5", "2-5-é", "2-5-s99999999999", "2--s"] {
        let message = failure(|| Checker::new().replay(text).check(lose_an_update));
        assert!(message.contains("is not a replay string"), "{message}");
    }
}

#[test]
fn one_thread_too_many_is_a_clear_error() {
    let start = |count| move |_: &Heap| (0..count).for_each(|_| spawn(|| ()).join().unwrap());
    model::check(start(2));
    Checker::new().without_collector().check(start(3));
    let through_loom = |_: &Heap| (0..3).for_each(|_| loom::thread::spawn(|| ()).join().unwrap());
    for message in [failure(|| model::check(start(3))), failure(|| model::check(through_loom))] {
        assert!(message.starts_with("the model starts too many threads"), "{message}");
    }
}

#[test]
fn a_model_that_spins_for_ever_fails_with_the_end_of_its_run() {
    let message = failure(|| {
        Checker::new().without_collector().check(|_| {
            let flag = AtomicU32::new(0);
            while flag.load(SeqCst) == 0 {
                model::thread::yield_now();
            }
        })
    });
    assert!(message.contains("earlier rows are left out") && message.len() < 30_000, "{message}");
}

#[test]
#[ignore = "the tests below run it, with loom's variables set"]
fn passing_child() {
    model::check(|heap| [heap.mutate(|_| ()); 2]);
}

#[test]
#[ignore = "the tests below run it, with loom's variables set"]
fn failing_child() {
    model::check(lose_an_update);
}

/// Whether the test passed, and what it printed.
fn child(name: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", name]).envs(variables.iter().copied());
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_check_that_a_limit_cuts_short_fails() {
    for limit in ["0", "2"]
        .map(|it| ("LOOM_MAX_PERMUTATIONS", it))
        .into_iter()
        .chain([("LOOM_MAX_DURATION", "0")])
    {
        let (has_passed, output) = child("passing_child", &[limit]);
        assert!(!has_passed && output.contains(&format!("incomplete: {}", limit.0)), "{output}");
    }
    let roomy = [("LOOM_MAX_PERMUTATIONS", "100000"), ("LOOM_MAX_DURATION", "1000")];
    assert!(child("passing_child", &roomy).0);
    assert!(failure(|| Checker::new().random_schedules(0)).contains("at least one run"));
}

#[test]
fn looms_log_is_printed_when_asked_for() {
    assert!(child("passing_child", &[("LOOM_LOG", "trace")]).1.contains("TRACE"));
    assert!(!child("passing_child", &[]).1.contains("TRACE"));
}

#[test]
fn a_checkpoint_resumes_a_check_and_its_report_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let twice = |name, interval| {
        let file = folder.path().join(format!("{name}-{interval}"));
        let variables = [
            ("LOOM_CHECKPOINT_FILE", file.to_str().unwrap()),
            ("LOOM_CHECKPOINT_INTERVAL", interval),
        ];
        [(); 2].map(|()| child(name, &variables))
    };
    let passes = twice("passing_child", "1");
    assert_eq!(
        passes.map(|it| (it.0, it.1.contains("were not run"))),
        [(true, false), (true, true)]
    );

    let (_, plain) = child("failing_child", &[]);
    for (has_passed, output) in ["1", "3"].into_iter().flat_map(|it| twice("failing_child", it)) {
        assert!(!has_passed && replay_string(&output) == replay_string(&plain), "{output}");
    }
}
