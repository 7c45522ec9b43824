//! Checking a concurrent collection against a sequential one: generating scenarios, judging each run's
//! results, and shrinking the first scenario that fails.

mod history;
mod scenario;

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use history::Call;
use scenario::Scenario;

use super::explore::{Failure, Plan, Run, Schedule, Search, lock, refuse, steering, table};
use super::{Checker, Report, thread};
use crate::sync::{Heap, Mutation};

/// A scenario with one preemption and no collector takes a small fraction of the runs, and shows most
/// bugs. So this many times more scenarios are tried in that way first.
const QUICK_SCENARIOS: usize = 20;

/// The arguments of [`Checker::check_linearizable`].
pub(super) struct Subject<O, C, S, R> {
    pub(super) operations: Vec<O>,
    pub(super) new: Box<dyn Fn(&Mutation<'_>) -> C + Send + Sync>,
    #[expect(clippy::type_complexity, reason = "it is the user's closure")]
    pub(super) apply: Box<dyn Fn(&C, &Mutation<'_>, &O) -> R + Send + Sync>,
    pub(super) sequential: S,
    #[expect(clippy::type_complexity, reason = "it is the user's closure")]
    pub(super) apply_sequentially: Box<dyn Fn(&mut S, &O) -> R + Send + Sync>,
}

/// What the threads of one run share.
struct Race<O, C, S, R> {
    subject: Arc<Subject<O, C, S, R>>,
    collection: C,
    heap: Arc<Heap>,
    clock: AtomicUsize,
    calls: Mutex<Vec<Call<R>>>,
}

impl<O: Debug, C, S: Clone, R: PartialEq + Debug> Race<O, C, S, R> {
    fn call_all(&self, thread: usize, operations: &[usize], has_scope_each: bool) {
        for batch in operations.chunks(if has_scope_each { 1 } else { usize::MAX }) {
            self.heap.mutate(|mc| batch.iter().for_each(|&it| self.call(mc, thread, it)));
        }
    }

    fn call(&self, mc: &Mutation<'_>, thread: usize, operation: usize) {
        let asked = &self.subject.operations[operation];
        // Otherwise a call would always start as soon as the thread's last one returned.
        steering::step();
        steering::note(format!("{asked:?}"));
        let start = self.clock.fetch_add(1, Relaxed);
        let result = (self.subject.apply)(&self.collection, mc, asked);
        let time = start..self.clock.fetch_add(1, Relaxed);
        steering::note(format!("{asked:?} returns {result:?}"));
        lock(&self.calls).push(Call { operation, thread, time, result });
    }

    fn judge(&self, threads: usize) {
        let (subject, calls) = (&*self.subject, std::mem::take(&mut *lock(&self.calls)));
        let apply =
            |state: &mut S, it| (subject.apply_sequentially)(state, &subject.operations[it]);
        if history::is_linearizable(&Vec::from_iter(&calls), &subject.sequential, &apply) {
            return;
        }
        // A call that no other thread's start or return interrupts takes one row.
        let mut rows = Vec::new();
        for Call { operation, thread, time, result } in &calls {
            let asked = &subject.operations[*operation];
            if time.len() > 1 {
                rows.push((time.start, *thread, format!("{asked:?} starts")));
            }
            rows.push((time.end, *thread, format!("{asked:?} returns {result:?}")));
        }
        rows.sort();
        panic!("{}", describe(rows, threads));
    }
}

fn describe(rows: Vec<(usize, usize, String)>, threads: usize) -> String {
    let heading = |it| if it == 0 { "main".to_owned() } else { format!("thread {it}") };
    let mut cells = vec![Vec::from_iter((0..threads).map(heading))];
    for (_, thread, text) in rows {
        let mut row = vec![String::new(); threads];
        row[thread] = text;
        cells.push(row);
    }
    let table = table::draw(&cells);
    format!("not linearizable: no order of these calls gives these results\n\n{}", table.trim_end())
}

type Model = Arc<dyn Fn(&Scenario, &mut Run<'_>) + Send + Sync>;

#[track_caller]
pub(super) fn check<O, C, S, R>(checker: &Checker, subject: Subject<O, C, S, R>) -> Report
where
    O: Debug + Send + Sync + 'static,
    C: Send + Sync + 'static,
    S: Clone + Send + Sync + 'static,
    R: PartialEq + Debug + Send + 'static,
{
    let (operations, subject) = (subject.operations.len(), Arc::new(subject));
    let model = move |scenario: &Scenario, run: &mut Run<'_>| {
        let race = Arc::new(Race {
            subject: subject.clone(),
            collection: run.heap.mutate(|mc| (subject.new)(mc)),
            heap: run.heap.clone(),
            clock: AtomicUsize::new(0),
            calls: Mutex::default(),
        });
        let &Scenario { ref threads, has_scope_each, .. } = scenario;
        race.call_all(0, &scenario.before, false);
        if scenario.has_collector {
            run.start_collector();
        }
        let others = Vec::from_iter((1..threads.len()).map(|thread| {
            let (race, operations) = (race.clone(), threads[thread].clone());
            thread::spawn(move || race.call_all(thread, &operations, has_scope_each))
        }));
        race.call_all(0, threads.first().map_or(&[], |it| it), has_scope_each);
        others.into_iter().for_each(|it| it.join().expect("loom passes a panic on by itself"));
        run.join_collector();
        race.call_all(0, &scenario.after, false);
        race.judge(threads.len().max(1));
    };
    Scenarios { checker, model: Arc::new(model) }.check(operations)
}

struct Scenarios<'a> {
    checker: &'a Checker,
    model: Model,
}

impl Scenarios<'_> {
    #[track_caller]
    fn check(&self, operations: usize) -> Report {
        assert!(operations > 0, "a check of linearizability needs at least one operation");
        let (checker, mut report) = (self.checker, Report::empty());
        if let Some(text) = &checker.replay {
            let parse = |(scenario, schedule)| {
                Scenario::parse(scenario, operations).zip(Schedule::parse(schedule))
            };
            let (scenario, schedule) =
                text.split_once('@').and_then(parse).unwrap_or_else(|| refuse(text));
            let search = self.search(&scenario, Plan::Replay(schedule));
            return match search.run() {
                Ok(report) => report,
                Err(failure) => search.fail(failure, "", &format!("{scenario}@")),
            };
        }
        let scenarios = || {
            let mut random = fastrand::Rng::with_seed(checker.seed);
            let (threads, each) = (checker.threads, checker.operations_per_thread);
            std::iter::repeat_with(move || Scenario::random(&mut random, operations, threads, each))
        };
        let plan = Plan::of(checker);
        if let Plan::Exhaustive { preemptions: 1.. } = plan {
            for scenario in scenarios().take(checker.scenarios.saturating_mul(QUICK_SCENARIOS)) {
                let scenario = Scenario { has_collector: false, ..scenario };
                report.add(&self.expect_pass(scenario, Plan::Exhaustive { preemptions: 1 }));
            }
        }
        for (number, scenario) in scenarios().take(checker.scenarios).enumerate() {
            let plan = match plan {
                Plan::Random { seed, runs } => Plan::Random { seed: seed ^ number as u64, runs },
                _ => plan.clone(),
            };
            report.add(&self.expect_pass(scenario, plan));
        }
        report.is_exhaustive = matches!(plan, Plan::Exhaustive { .. });
        println!("{report}");
        report
    }

    fn search(&self, scenario: &Scenario, plan: Plan) -> Search {
        let (model, scenario) = (self.model.clone(), scenario.clone());
        let model = Arc::new(move |run: &mut Run<'_>| model(&scenario, run));
        // A checkpoint belongs to one model, and each scenario is another.
        Search { checker: self.checker.clone(), plan, model, checkpoint: None, is_quiet: true }
    }

    #[track_caller]
    fn expect_pass(&self, scenario: Scenario, plan: Plan) -> Report {
        let failure = match self.search(&scenario, plan.clone()).run() {
            Ok(report) => return report,
            Err(failure) => failure,
        };
        let from = scenario.len();
        let (scenario, failure) = self.shrink(scenario, failure, &plan);
        let heading =
            format!("a scenario of {} operations, shrunk from {from}, failed\n", scenario.len());
        self.search(&scenario, plan).fail(failure, &heading, &format!("{scenario}@"))
    }

    /// Ends with a scenario that passes without any one or two of its operations.
    #[track_caller]
    fn shrink(
        &self,
        mut scenario: Scenario,
        mut failure: Box<Failure>,
        plan: &Plan,
    ) -> (Scenario, Box<Failure>) {
        let mut tried = HashSet::new();
        loop {
            let mut untried = scenario.simpler().into_iter().filter(|it| tried.insert(it.clone()));
            let fails =
                |it| self.search(&it, plan.clone()).run().err().map(|failure| (it, failure));
            match untried.find_map(fails) {
                Some(simpler) => (scenario, failure) = simpler,
                None => return (scenario, failure),
            }
        }
    }
}
