//! The settings of a check.

use std::fmt;
use std::sync::Arc;

use ephemeron_gc::internal::mark_concurrently;

use super::Report;
use crate::sync::Heap;
use crate::{HeapBuilder, MAX_GENERATION, Pacing};

/// Runs `model` on a new shared heap, beside a thread that collects it, in every interleaving of up
/// to two preemptions. See the [module](super) for an example, and [`Checker`] for other settings.
///
/// What `model` returns is its run's [outcome](Report::outcomes). It may start two threads, and must
/// do the same thing whenever it is scheduled in the same way.
///
/// # Panics
///
/// With the model's own message, if any run panics, deadlocks or reads a freed object. Also if the
/// crate was built without `--cfg loom`, since nothing could then be checked.
#[track_caller]
pub fn check<T>(model: impl Fn(&Heap) -> T + Send + Sync + 'static) -> Report<T>
where
    T: Ord + Send + 'static,
{
    Checker::new().check(model)
}

/// [`check`] with other settings.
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
}

type Collector = Arc<dyn Fn(&Heap) + Send + Sync>;

impl Checker {
    /// The settings of [`check`].
    pub fn new() -> Self {
        let heap = HeapBuilder::new().pacing(Pacing::Manual).verify(true);
        Self {
            heap,
            marks_concurrently: false,
            preemptions: None,
            collector: Some(Arc::new(|heap| _ = heap.collect())),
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
        return super::explore::explore(self.clone(), model);
        #[cfg(not(loom))]
        {
            drop(model);
            panic!(
                "a model can be checked only in a loom build: test with `RUSTFLAGS=\"--cfg loom\"`, \
                 and mark the test `#[cfg(loom)]`"
            )
        }
    }
}

impl Default for Checker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Checker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker")
            .field("heap", &self.heap)
            .field("preemptions", &self.preemptions)
            .finish_non_exhaustive()
    }
}
