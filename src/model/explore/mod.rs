//! Running a model under loom: the search, and what is kept of a run that fails.
//!
//! What is counted here uses the standard library's primitives, which loom does not see. So watching
//! a run adds no ordering that could hide a bug, and no interleavings.

mod failure;
mod replay;
pub(super) mod steering;
pub(super) mod table;

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;
use std::{env, fs, panic};

use ephemeron_gc::internal::graph::{self, Probe, ScopeObserver};
use ephemeron_gc::internal::sync::thread_builder;
use loom::model::Builder;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::util::SubscriberInitExt;

pub(super) use failure::Failure;
pub(super) use replay::{Schedule, refuse};
use steering::Policy;

use super::thread::{self, JoinHandle};
use super::{Checker, Report};
use crate::sync::Heap;

/// loom's default of 1,000 is some twenty scopes. A model that spins for ever still reaches this.
const MAX_BRANCHES: usize = 30_000;

/// Which runs a search makes.
#[derive(Clone)]
pub(super) enum Plan {
    Exhaustive { preemptions: usize },
    Random { seed: u64, runs: usize },
    Replay(Schedule),
}

impl Plan {
    /// The plan that `checker` asks for, if it is not replaying.
    pub(super) fn of(checker: &Checker) -> Self {
        if let Some(runs) = checker.random_schedules {
            return Self::Random { seed: checker.seed, runs };
        }
        let preemptions = checker.preemptions.or(Builder::new().preemption_bound).unwrap_or(2);
        Self::Exhaustive { preemptions }
    }
}

/// The runs of one model.
#[derive(Clone)]
pub(super) struct Search {
    pub(super) checker: Checker,
    pub(super) plan: Plan,
    pub(super) model: Arc<dyn Fn(&mut Run<'_>) + Send + Sync>,
    pub(super) checkpoint: Option<PathBuf>,
    /// Whether a failure is kept from the panic hook, because a simpler one may take its place.
    pub(super) is_quiet: bool,
}

/// What a model is given.
pub(super) struct Run<'a> {
    pub(super) heap: Arc<Heap>,
    checker: &'a Checker,
    collector: Option<JoinHandle<()>>,
}

impl Run<'_> {
    pub(super) fn start_collector(&mut self) {
        self.collector = self.checker.collector.clone().map(|collect| {
            let heap = self.heap.clone();
            thread::spawn_as(Some("collector"), move || collect(&heap))
        });
    }

    pub(super) fn join_collector(&mut self) {
        if let Some(collector) = self.collector.take() {
            collector.join().expect("loom passes a panic on by itself");
        }
    }
}

#[track_caller]
pub(super) fn check<T: Ord + Send + 'static>(
    checker: &Checker,
    model: impl Fn(&Heap) -> T + Send + Sync + 'static,
) -> Report<T> {
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let seen = outcomes.clone();
    let model = move |run: &mut Run<'_>| {
        run.start_collector();
        let outcome = model(&run.heap);
        let mut seen = lock(&seen);
        if let Err(index) = seen.binary_search(&outcome) {
            seen.insert(index, outcome);
        }
    };
    let report = check_erased(checker, Arc::new(model));
    report.with_outcomes(std::mem::take(&mut lock(&outcomes)))
}

#[track_caller]
fn check_erased(checker: &Checker, model: Arc<dyn Fn(&mut Run<'_>) + Send + Sync>) -> Report {
    let plan = match checker.replay.as_deref() {
        None => Plan::of(checker),
        Some(text) => Plan::Replay(Schedule::parse(text).unwrap_or_else(|| refuse(text))),
    };
    let checkpoint = Builder::new().checkpoint_file;
    let search = Search { checker: checker.clone(), plan, model, checkpoint, is_quiet: false };
    match search.run() {
        Ok(report) => {
            println!("{report}");
            report
        }
        Err(failure) => search.fail(failure, "", ""),
    }
}

impl Search {
    /// Makes the runs, up to the first that fails.
    ///
    /// # Panics
    ///
    /// If one of loom's limits ends the search before that.
    #[track_caller]
    pub(super) fn run(&self) -> Result<Report, Box<Failure>> {
        let report = Arc::new(Mutex::new(Report::empty()));
        let is_resumed = self.checkpoint.as_ref().is_some_and(|file| file.exists());
        let limits = Builder::new();
        let (search, tally, started) = (self.clone(), report.clone(), Instant::now());
        let cut = Arc::new(Mutex::new(None));
        let cause = cut.clone();
        let outcome = failure::contain(self.is_quiet, move || {
            let _log = env::var_os("LOOM_LOG").map(|_| {
                let log =
                    tracing_subscriber::fmt().with_env_filter(EnvFilter::from_env("LOOM_LOG"));
                log.with_test_writer().without_time().finish().set_default()
            });
            let (max_runs, max_time) = (limits.max_permutations, limits.max_duration);
            search.make_runs(&tally, move |runs| {
                if max_runs.is_some_and(|most| runs >= most) {
                    *lock(&cause) = Some("LOOM_MAX_PERMUTATIONS");
                } else if max_time.is_some_and(|most| started.elapsed() >= most) {
                    *lock(&cause) = Some("LOOM_MAX_DURATION");
                } else {
                    return;
                }
                // loom has no other way to stop that can be told from the end of its search.
                panic::resume_unwind(Box::new(()));
            });
        });
        let mut report = lock(&report).clone();
        if let Some(limit) = *lock(&cut) {
            panic!(
                "the check is incomplete: {limit} stopped it after {} runs. Raise the limit, make the \
                 model smaller, or ask for a sample with `Checker::random_schedules`",
                report.runs()
            );
        }
        report.is_exhaustive = matches!(self.plan, Plan::Exhaustive { .. }) && !is_resumed;
        match outcome {
            Ok(()) => Ok(report),
            Err(failure) => Err(Box::new(Failure { runs_before: report.runs(), ..*failure })),
        }
    }

    /// `before_run` is told how many runs have passed.
    fn make_runs(
        &self,
        tally: &Arc<Mutex<Report>>,
        before_run: impl Fn(usize) + Send + Sync + 'static,
    ) {
        let before_run = Arc::new(before_run);
        let explore = |builder: Builder, policy: Policy| {
            let (tally, before_run, body) = (tally.clone(), before_run.clone(), self.body(tally));
            builder.check(move || {
                let runs = lock(&tally).runs();
                before_run(runs);
                body(policy.clone());
            });
        };
        match &self.plan {
            &Plan::Exhaustive { preemptions } => {
                let mut builder = builder(preemptions);
                builder.checkpoint_file.clone_from(&self.checkpoint);
                explore(builder, Policy::exhaustive(preemptions));
            }
            &Plan::Random { seed, runs } => {
                for seed in random_seeds(seed).take(runs) {
                    explore(stopping_before(2, builder(0)), Policy::random(seed));
                }
            }
            &Plan::Replay(Schedule::Random { seed }) => {
                explore(stopping_before(2, builder(0)), Policy::random(seed));
            }
            Plan::Replay(Schedule::Path { preemptions, branches, landmarks }) => {
                let (_folder, file) = scratch_file();
                fs::write(&file, replay::to_checkpoint(branches)).expect(SCRATCH);
                let mut builder = stopping_before(2, builder(*preemptions));
                builder.checkpoint_file = Some(file);
                explore(builder, Policy::replay(*preemptions, landmarks.clone()));
            }
        }
    }

    /// One run, as loom's first thread makes it.
    fn body(&self, tally: &Arc<Mutex<Report>>) -> impl Fn(Policy) + Send + Sync + 'static {
        let shared = Arc::new((self.checker.clone(), self.model.clone()));
        let tally = tally.clone();
        move |policy| {
            failure::begin_run();
            steering::begin_run(policy);
            let shared = shared.clone();
            let main = move || steering::as_thread(0, || run_once(&shared.0, &*shared.1));
            steering::add_thread(Some("main"));
            // loom's first thread has a small stack, which cannot be changed.
            let main = thread_builder().spawn(main).expect("loom starts a thread or panics");
            let has_collected = main.join().expect("loom passes a panic on by itself");
            lock(&tally).add_run(has_collected);
        }
    }

    /// Panics with the failed run and its replay string, which begins with `scenario`.
    #[track_caller]
    pub(super) fn fail(&self, failure: Box<Failure>, heading: &str, scenario: &str) -> ! {
        let advice = match self.schedule_of(&failure) {
            Some(schedule) => {
                format!("To make only this run: Checker::replay(\"{scenario}{schedule}\")")
            }
            None => {
                "The run cannot be replayed, because the model did not do the same twice.".into()
            }
        };
        if let Plan::Replay(Schedule::Path { landmarks, .. }) = &self.plan
            && *landmarks != failure.landmarks
        {
            panic!("{}", replay::MISFIT);
        }
        let details = format!("The run that failed:\n\n{}\n{advice}", failure.trace);
        if failure.messages.is_empty()
            && let Some(payload) = failure.payload
        {
            println!("{heading}{details}");
            panic::resume_unwind(payload);
        }
        panic!("{heading}{}\n\n{details}", failure.messages.join("\nand then: "));
    }

    fn schedule_of(&self, failure: &Failure) -> Option<Schedule> {
        match self.plan {
            Plan::Replay(ref schedule) => Some(schedule.clone()),
            Plan::Random { seed, .. } => {
                random_seeds(seed).nth(failure.runs_before).map(|seed| Schedule::Random { seed })
            }
            Plan::Exhaustive { preemptions } => {
                let branches = replay::from_checkpoint(&self.checkpoint_of(failure, preemptions)?)?;
                Some(Schedule::Path { preemptions, branches, landmarks: failure.landmarks.clone() })
            }
        }
    }

    /// Searches again, and has loom write its checkpoint just before the run that failed. Writing one
    /// before every run would slow down the searches that pass.
    fn checkpoint_of(&self, failure: &Failure, preemptions: usize) -> Option<String> {
        let (_folder, file) = scratch_file();
        let (builder, mut run) = (builder(preemptions), failure.runs_before + 1);
        if let Some(latest) = self.checkpoint.as_ref().filter(|it| it.exists()) {
            fs::copy(latest, &file).expect(SCRATCH);
            if run >= builder.checkpoint_interval {
                run = run % builder.checkpoint_interval + 1;
            }
        }
        let mut builder = stopping_before(run, builder);
        builder.checkpoint_file = Some(file.clone());
        let body = self.body(&Arc::new(Mutex::new(Report::empty())));
        let search = move || builder.check(move || body(Policy::exhaustive(preemptions)));
        failure::contain(true, search).ok()?;
        fs::read_to_string(file).ok()
    }
}

/// loom's settings, with no limit but `preemptions`.
fn builder(preemptions: usize) -> Builder {
    let mut builder = Builder::new();
    // loom counts preemptions in a byte.
    builder.preemption_bound = Some(preemptions).filter(|&bound| bound < u8::MAX.into());
    builder.max_branches = builder.max_branches.max(MAX_BRANCHES);
    (builder.max_permutations, builder.max_duration, builder.checkpoint_file) = (None, None, None);
    builder
}

/// Has loom write its checkpoint and stop, when `run` is next. The first run is 1.
fn stopping_before(run: usize, mut builder: Builder) -> Builder {
    (builder.checkpoint_interval, builder.max_permutations) = (run, Some(run));
    builder
}

fn random_seeds(seed: u64) -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(move || random.u64(..))
}

const SCRATCH: &str = "replaying a run needs a temporary file";

/// A file that does not exist yet, and the folder that takes it away when dropped.
fn scratch_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().expect(SCRATCH);
    let file = folder.path().join("checkpoint.json");
    (folder, file)
}

/// Returns whether the heap collected between two of the model's scopes.
fn run_once(checker: &Checker, model: &dyn Fn(&mut Run<'_>)) -> bool {
    let mut settings = checker.heap.clone();
    if checker.marks_concurrently {
        settings = settings.concurrent_marking(true);
    }
    // A run that fails leaves these behind, since loom may be unable to run their destructors.
    let heap = ManuallyDrop::new(Arc::new(settings.build_shared()));
    let epochs = Arc::new(Mutex::new(Vec::new()));
    let seen = epochs.clone();
    let observer = ScopeObserver::Opened(Box::new(move |epoch| lock(&seen).push(epoch)));
    let attached =
        ManuallyDrop::new(graph::attach((**heap).as_ref(), Probe::Scopes, Arc::new(observer)));

    let mut run = Run { heap: Arc::clone(&heap), checker, collector: None };
    model(&mut run);
    run.join_collector();
    drop((run, ManuallyDrop::into_inner(attached), ManuallyDrop::into_inner(heap)));
    let epochs = lock(&epochs);
    epochs.first() != epochs.last()
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
