//! The settings of a check.

use std::fmt;
use std::sync::Arc;

use ephemeron_gc::internal::mark_concurrently;

use super::Report;
use crate::sync::{Heap, Mutation};
use crate::{HeapBuilder, MAX_GENERATION, Pacing};

/// Runs `model` on a new shared heap, beside a thread that collects it, in every interleaving of up
/// to two preemptions. See the [module](super) for an example, and [`Checker`] for other settings.
///
/// What `model` returns is its run's [outcome](Report::outcomes). It may start two threads, and must
/// do the same thing whenever it is scheduled in the same way.
///
/// # Panics
///
/// If any run panics, deadlocks or reads a freed object: with the model's own message, the run as a
/// table, and a string for [`Checker::replay`]. Also if one of loom's limits cuts the check short, or
/// if the crate was built without `--cfg loom`, since nothing could then be checked.
#[track_caller]
pub fn check<T>(model: impl Fn(&Heap) -> T + Send + Sync + 'static) -> Report<T>
where
    T: Ord + Send + 'static,
{
    Checker::new().check(model)
}

/// Checks that a concurrent collection is linearizable: that each call seems to happen at one instant
/// between its start and its return, with the result that the `sequential` collection gives.
///
/// It draws scenarios from `operations`: a few calls that set the collection up, two threads that race
/// with two calls each, and a few that look at what is left. Each scenario is checked as by [`check`],
/// on a collection from `new`. Give few operations on few keys, so that calls meet.
///
/// ```no_run
/// use ephemeron::model;
/// use ephemeron::sync::AtomicGc;
///
/// model::check_linearizable(
///     [1, 2, 3],
///     |mc| mc.root(mc.alloc(AtomicGc::<u32>::default())),
///     |slot, mc, &new| slot.get(mc).swap(mc, Some(mc.alloc(new))).map(|old| *old),
///     None,
///     |slot, &new| slot.replace(new),
/// );
/// ```
///
/// # Panics
///
/// As [`check`] does, or if no order of a run's calls explains their results. The scenario is first
/// shrunk, until it passes without any one or two of its calls. Also if `operations` is empty.
#[track_caller]
pub fn check_linearizable<O, C, S, R>(
    operations: impl IntoIterator<Item = O>,
    new: impl Fn(&Mutation<'_>) -> C + Send + Sync + 'static,
    apply: impl Fn(&C, &Mutation<'_>, &O) -> R + Send + Sync + 'static,
    sequential: S,
    apply_sequentially: impl Fn(&mut S, &O) -> R + Send + Sync + 'static,
) -> Report
where
    O: fmt::Debug + Send + Sync + 'static,
    C: Send + Sync + 'static,
    S: Clone + Send + Sync + 'static,
    R: PartialEq + fmt::Debug + Send + 'static,
{
    Checker::new().check_linearizable(operations, new, apply, sequential, apply_sequentially)
}

/// [`check`] and [`check_linearizable`] with other settings.
///
/// ```no_run
/// use ephemeron::model::Checker;
///
/// Checker::new()
///     .preemptions(3)
///     .collector(|heap| _ = heap.collect_generation(0))
///     .check(|heap| heap.mutate(|mc| _ = mc.alloc(0)));
/// ```
#[derive(Clone)]
#[must_use = "call `check`"]
#[cfg_attr(not(loom), allow(dead_code, reason = "only a loom build can check"))]
pub struct Checker {
    pub(super) heap: HeapBuilder,
    pub(super) marks_concurrently: bool,
    pub(super) preemptions: Option<usize>,
    pub(super) collector: Option<Collector>,
    pub(super) random_schedules: Option<usize>,
    pub(super) seed: u64,
    pub(super) replay: Option<String>,
    pub(super) scenarios: usize,
    pub(super) threads: usize,
    pub(super) operations_per_thread: usize,
}

type Collector = Arc<dyn Fn(&Heap) + Send + Sync>;

impl Checker {
    /// The settings of [`check`].
    #[inline] // So that only a program that checks models compiles the racing collector.
    pub fn new() -> Self {
        let heap = HeapBuilder::new().pacing(Pacing::Manual).verify(true);
        Self {
            heap,
            marks_concurrently: false,
            preemptions: None,
            collector: Some(Arc::new(|heap| _ = heap.collect())),
            random_schedules: None,
            seed: 0,
            replay: None,
            scenarios: 5,
            threads: 2,
            operations_per_thread: 2,
        }
    }

    /// Builds each run's heap from `settings`. The default has manual pacing, and verifies itself.
    pub fn heap(self, settings: HeapBuilder) -> Self {
        Self { heap: settings, ..self }
    }

    /// Lets a run interrupt a thread that could go on `bound` times. The default is what the variable
    /// `LOOM_MAX_PREEMPTIONS` says, or else 2. Each one more multiplies the runs.
    pub fn preemptions(self, bound: usize) -> Self {
        Self { preemptions: Some(bound), ..self }
    }

    /// Has the racing thread run `collect`. The default is one [`Heap::collect`](crate::Heap::collect).
    pub fn collector(self, collect: impl Fn(&Heap) + Send + Sync + 'static) -> Self {
        Self { collector: Some(Arc::new(collect)), ..self }
    }

    /// Has the racing thread [mark](HeapBuilder::concurrent_marking) while the model's scopes are
    /// open, between three short pauses. That takes several times as many runs.
    #[inline]
    pub fn concurrent_marking(self) -> Self {
        Self { marks_concurrently: true, ..self }.collector(|heap| {
            // The first round resets the marks, and the second starts from the roots.
            for _ in 0..2 {
                heap.collect_slice(MAX_GENERATION, 1);
                mark_concurrently(heap.as_ref(), usize::MAX);
            }
            heap.collect_slice(MAX_GENERATION, usize::MAX);
        })
    }

    /// Starts no racing thread, for a model that collects by itself. It may then start three.
    pub fn without_collector(self) -> Self {
        Self { collector: None, ..self }
    }

    /// Makes `runs` runs with random schedules, for a model that has too many interleavings to run them
    /// all. They have any number of preemptions, and are the same for the same [`seed`](Self::seed).
    ///
    /// # Panics
    ///
    /// If `runs` is 0.
    #[track_caller]
    pub fn random_schedules(self, runs: usize) -> Self {
        assert!(runs > 0, "a check needs at least one run");
        Self { random_schedules: Some(runs), ..self }
    }

    /// Chooses other scenarios and random schedules. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Makes only the run whose failure printed `run`. The model and its other settings must be the
    /// ones that failed, or the check panics and says so.
    pub fn replay(self, run: &str) -> Self {
        Self { replay: Some(run.trim().to_owned()), ..self }
    }

    /// Has [`check_linearizable`] check `count` scenarios. The default is 5. Unless its schedules are
    /// random, it first tries twenty times as many with one preemption and no collector.
    ///
    /// # Panics
    ///
    /// If `count` is 0.
    #[track_caller]
    pub fn scenarios(self, count: usize) -> Self {
        assert!(count > 0, "a check needs at least one scenario");
        Self { scenarios: count, ..self }
    }

    /// Has `threads` threads race in each scenario of [`check_linearizable`], with `operations` calls
    /// each. The default is 2 and 2.
    ///
    /// # Panics
    ///
    /// Unless there are 2 or 3 threads, and from 1 to 8 operations.
    #[track_caller]
    pub fn scenario_size(self, threads: usize, operations: usize) -> Self {
        assert!(matches!(threads, 2 | 3), "a scenario has 2 or 3 threads, and not {threads}");
        assert!(
            matches!(operations, 1..=8),
            "a scenario has from 1 to 8 operations on each thread, and not {operations}"
        );
        Self { threads, operations_per_thread: operations, ..self }
    }

    /// Runs `model` as [`check`] does.
    ///
    /// # Panics
    ///
    /// As [`check`] does.
    #[track_caller]
    pub fn check<T>(&self, model: impl Fn(&Heap) -> T + Send + Sync + 'static) -> Report<T>
    where
        T: Ord + Send + 'static,
    {
        #[cfg(loom)]
        return super::explore::check(self, model);
        #[cfg(not(loom))]
        {
            drop(model);
            needs_loom()
        }
    }

    /// Checks a collection as [`check_linearizable`] does.
    ///
    /// # Panics
    ///
    /// As [`check_linearizable`] does.
    #[track_caller]
    pub fn check_linearizable<O, C, S, R>(
        &self,
        operations: impl IntoIterator<Item = O>,
        new: impl Fn(&Mutation<'_>) -> C + Send + Sync + 'static,
        apply: impl Fn(&C, &Mutation<'_>, &O) -> R + Send + Sync + 'static,
        sequential: S,
        apply_sequentially: impl Fn(&mut S, &O) -> R + Send + Sync + 'static,
    ) -> Report
    where
        O: fmt::Debug + Send + Sync + 'static,
        C: Send + Sync + 'static,
        S: Clone + Send + Sync + 'static,
        R: PartialEq + fmt::Debug + Send + 'static,
    {
        #[cfg(loom)]
        return super::linearize::check(
            self,
            super::linearize::Subject {
                operations: operations.into_iter().collect(),
                new: Box::new(new),
                apply: Box::new(apply),
                sequential,
                apply_sequentially: Box::new(apply_sequentially),
            },
        );
        #[cfg(not(loom))]
        {
            drop((operations, new, apply, sequential, apply_sequentially));
            needs_loom()
        }
    }
}

#[cfg(not(loom))]
#[track_caller]
fn needs_loom() -> ! {
    panic!(
        "a model can be checked only in a loom build: test with `RUSTFLAGS=\"--cfg loom\"`, and mark \
         the test `#[cfg(loom)]`"
    )
}

impl Default for Checker {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Checker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker")
            .field("heap", &self.heap)
            .field("preemptions", &self.preemptions)
            .field("random_schedules", &self.random_schedules)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
