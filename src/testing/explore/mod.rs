//! Running one test under many collection schedules.

mod schedule;

use std::error::Error;
use std::fmt::{self, Debug};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ephemeron_gc::internal::catch;
use ephemeron_gc::internal::graph::{self, Probe, ScopeObserver};

use super::graph::names::{Plain, counted};
use crate::{HandlerPanic, Heap, HeapBuilder, MAX_GENERATION, Mode, Pacing};
pub use schedule::{ParseScheduleError, Schedule};

const GENERATIONS: usize = MAX_GENERATION + 1;

/// Finds out whether a test's outcome depends on when the heap collects.
///
/// It runs the test on a new heap that never collects by itself, and then again under
/// [`Schedule`]s that collect as outermost scopes end. It tries all schedules of one collection,
/// then of two, and so on while [`max_runs`](Self::max_runs) allows. It spends the rest on seeded
/// random ones, and shrinks the first that changes the outcome.
///
/// The test must do the same each time, so it should open its scopes in a fixed order.
///
/// ```
/// use ephemeron::{prelude::*, testing::Explorer};
///
/// // Nothing keeps the listener.
/// let test = |heap: &Heap| {
///     let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
///     tick.with(|mc, tick| tick.listen(mc, mc.alloc("page"), |_, _, _| {}));
///     tick.with(|mc, tick| tick.weak_count(mc))
/// };
/// let found = Explorer::new().explore(test).unwrap_err();
/// assert_eq!(found.schedule().to_string(), "2:0");
/// assert_eq!(Explorer::new().replay(found.schedule(), test), 0);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Explorer {
    heap: HeapBuilder,
    max_runs: usize,
    seed: u64,
}

impl Explorer {
    /// An explorer with 4,096 runs, which cover every schedule of six scopes, and the seed 0.
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn new() -> Self {
        Self { heap: HeapBuilder::new(), max_runs: 4096, seed: 0 }
    }

    /// Sets how many schedules it tries, `never` included. Shrinking takes further runs.
    pub fn max_runs(self, max_runs: usize) -> Self {
        Self { max_runs, ..self }
    }

    /// Sets the seed of the random schedules.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how each run's heap is built. Its pacing is always [`Pacing::Manual`].
    pub fn heap(self, heap: HeapBuilder) -> Self {
        Self { heap, ..self }
    }

    /// Runs `test` once, under `schedule`.
    pub fn replay<M: Mode, T>(&self, schedule: &Schedule, test: impl FnOnce(&Heap<M>) -> T) -> T {
        self.run(schedule, test).0
    }

    /// Looks for a schedule under which `test` panics, or returns something else than it does
    /// with no collections.
    ///
    /// # Errors
    ///
    /// With the smallest such schedule that it found.
    ///
    /// # Panics
    ///
    /// If `test` panics with no collections, or does not do the same in two such runs.
    #[track_caller]
    pub fn explore<M: Mode, T: PartialEq + Debug>(
        &self,
        mut test: impl FnMut(&Heap<M>) -> T,
    ) -> Result<Exploration, Divergence<T>> {
        let (first, second) =
            (self.run(&Schedule::default(), &mut test), self.run(&Schedule::default(), &mut test));
        assert!(
            first == second,
            "the test cannot be explored, because it gave {:?} in {} and then {:?} in {} under the \
             same schedule: make all of its state anew in each run",
            first.0,
            counted(first.1, "scope"),
            second.0,
            counted(second.1, "scope"),
        );
        let (expected, scopes) = first;
        let mut attempt = |schedule: Schedule| {
            let outcome = match catch(|| self.replay(&schedule, &mut test)) {
                Ok(value) if value == expected => return None,
                Ok(value) => Outcome::Returned(value),
                Err(payload) => {
                    let panic = HandlerPanic::new("", payload);
                    Outcome::Panicked(panic.message().unwrap_or_default().to_owned())
                }
            };
            Some((schedule, outcome))
        };

        let (sizes, complete_runs) = self.complete_sizes(scopes);
        let is_exhaustive = sizes == scopes;
        let runs = if is_exhaustive { complete_runs } else { self.max_runs.max(1) };
        let of_size = |size| std::iter::successors(Some(Schedule::first(size)), |s| s.next(scopes));
        let found = (1..=sizes).flat_map(of_size).find_map(&mut attempt).or_else(|| {
            let mut random = (complete_runs..runs).map(|run| self.random(run, scopes));
            random.find_map(&mut attempt).map(|found| shrink(found, &mut attempt))
        });
        match found {
            None => Ok(Exploration { scopes, runs, is_exhaustive }),
            Some((schedule, outcome)) => Err(Divergence { schedule, expected, outcome }),
        }
    }

    /// Returns the test's result and its number of outermost scopes.
    fn run<M: Mode, T>(&self, schedule: &Schedule, test: impl FnOnce(&Heap<M>) -> T) -> (T, usize) {
        let heap = self.heap.clone().pacing(Pacing::Manual).build_in();
        let scopes = Arc::new(AtomicUsize::new(0));
        let (schedule, counter) = (schedule.clone(), Arc::clone(&scopes));
        let ask = move || schedule.generation_after(counter.fetch_add(1, Relaxed) + 1);
        let observer = Arc::new(ScopeObserver::CollectAfter(Box::new(ask)));
        let _attached = graph::attach(heap.as_ref(), Probe::Scopes, observer);
        (test(&heap), scopes.load(Relaxed))
    }

    /// The greatest size up to which all schedules can be tried, and how many those are.
    #[cfg_attr(not(debug_assertions), inline)]
    fn complete_sizes(&self, scopes: usize) -> (usize, usize) {
        let (mut of_size, mut total) = (1_u128, 1);
        for size in 1..=scopes {
            of_size = of_size.saturating_mul(((scopes + 1 - size) * GENERATIONS) as u128);
            of_size /= size as u128;
            if total as u128 + of_size > self.max_runs as u128 {
                return (size - 1, total);
            }
            total += of_size as usize;
        }
        (scopes, total)
    }

    /// Successive runs collect after every scope, every second one, every fourth, and so on.
    #[cfg_attr(not(debug_assertions), inline)]
    fn random(&self, run: usize, scopes: usize) -> Schedule {
        let rarity = 1 << (run as u32 % (scopes.ilog2() + 1));
        let collection = |scope: usize| {
            let hash = |word: u64| rustc_hash::FxBuildHasher.hash_one(word);
            // Hashing each input in turn mixes it with the earlier ones.
            let bits = hash(hash(hash(hash(hash(self.seed) ^ run as u64)) ^ scope as u64));
            (bits >> 32).is_multiple_of(rarity).then_some((scope, bits as usize % GENERATIONS))
        };
        Schedule((1..=scopes).filter_map(collection).collect())
    }
}

/// Drops collections, in ever smaller runs, and lowers generations, until neither is possible.
fn shrink<T>(
    mut best: (Schedule, Outcome<T>),
    attempt: &mut impl FnMut(Schedule) -> Option<(Schedule, Outcome<T>)>,
) -> (Schedule, Outcome<T>) {
    let mut chunk = best.0.0.len().div_ceil(2).max(1);
    loop {
        let collections = &best.0.0;
        let without = (0..collections.len()).step_by(chunk).map(|start| {
            let rest = collections.get(start + chunk..).unwrap_or_default();
            Schedule([&collections[..start], rest].concat())
        });
        let lowerable = if chunk == 1 { collections.len() } else { 0 };
        let lowered = (0..lowerable).flat_map(|at| {
            (0..collections[at].1).map(move |generation| {
                let mut lowered = collections.clone();
                lowered[at].1 = generation;
                Schedule(lowered)
            })
        });
        match without.chain(lowered).find_map(&mut *attempt) {
            Some(smaller) => best = smaller,
            None if chunk == 1 => return best,
            None => chunk = chunk.div_ceil(2),
        }
    }
}

impl Default for Explorer {
    #[cfg_attr(not(debug_assertions), inline)]
    fn default() -> Self {
        Self::new()
    }
}

/// What an [`Explorer`] tried, all with the same outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exploration {
    /// How many outermost scopes the test opens when nothing is collected.
    pub scopes: usize,
    /// How many schedules it ran under.
    pub runs: usize,
    /// Whether those were all the schedules of that many scopes.
    pub is_exhaustive: bool,
}

/// How one run of a test ended.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Outcome<T> {
    /// It returned this.
    Returned(T),
    /// It panicked with this message, which is empty if the payload was not text.
    Panicked(String),
}

/// A schedule that changes a test's outcome. `Debug` prints the same text as `Display`.
#[derive(Clone, PartialEq, Eq)]
pub struct Divergence<T> {
    schedule: Schedule,
    expected: T,
    outcome: Outcome<T>,
}

impl<T> Divergence<T> {
    /// The schedule. Dropping any one of its collections, or making it younger, restores the outcome.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }
}

impl<T: Debug> fmt::Display for Divergence<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "the outcome depends on when the heap collects")?;
        writeln!(f, "with no collections, the test returned {:?}", self.expected)?;
        for (scope, generation) in self.schedule.collections() {
            writeln!(f, "with generation {generation} collected after scope {scope},")?;
        }
        match &self.outcome {
            Outcome::Returned(value) => writeln!(f, "it returned {value:?}")?,
            Outcome::Panicked(message) => writeln!(f, "it panicked: {}", Plain(message))?,
        }
        write!(
            f,
            "help: pass `\"{}\".parse()` to `Explorer::replay` to see it again",
            self.schedule
        )
    }
}

impl<T: Debug> Debug for Divergence<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T: Debug> Error for Divergence<T> {}
