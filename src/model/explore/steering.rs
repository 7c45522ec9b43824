//! Following a run from thread to thread, and making loom try the runs that it would leave out.
//!
//! A *step* is an atomic operation of the code under test, its taking of a lock, or its opening of a
//! scope. The aim is to run
//! every order of steps that needs no more preemptions than the bound. loom alone misses some, for two reasons:
//!
//! - It reorders an access only with the last one that conflicts with it, which is too little once
//!   preemptions are bounded. So each step begins by touching one object, and all steps conflict.
//! - Once a run has used its preemptions, loom stops trying other threads, even where the running one
//!   has ended or blocked and the switch is free. So the thread that loom picks there is *offered* the
//!   choice to yield before its next operation, and loom tries both answers. Preemptions are counted here
//!   only to save offers. Counting too many repeats runs, and loses none.
//!
//! A random schedule is one run of loom, in which threads yield at random.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;

use ephemeron_gc::internal::sync::model::{self, Event, Observer, Point};
use fastrand::Rng;
use loom::sync::{Condvar, Notify};

use super::replay::MISFIT;
use super::table::{Entry, Trace};

pub(super) const TOO_MANY: &str = "the model starts too many threads: loom has room for two beside \
    the model's own and the collector's, or three with `Checker::without_collector`. Threads that have \
    ended still count, and so does each job of the default pool";

/// How a run is scheduled.
#[derive(Clone, Default)]
pub(super) struct Policy {
    preemptions: usize,
    /// The source of a random schedule, and the mean number of steps between two of its yields.
    random: Option<(Rng, u32)>,
    /// The landmarks of the run that is being replayed.
    expected: Option<Vec<u32>>,
}

impl Policy {
    pub(super) fn exhaustive(preemptions: usize) -> Self {
        Self { preemptions, ..Self::default() }
    }

    pub(super) fn replay(preemptions: usize, landmarks: Vec<u32>) -> Self {
        Self { preemptions, expected: Some(landmarks), random: None }
    }

    /// Some bugs need many switches and others a long stretch with none, so each run has its own rate.
    pub(super) fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let period = 1 << random.u32(1..=5);
        Self { preemptions: usize::MAX, random: Some((random, period)), expected: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Running,
    /// It has yielded, or waits for a signal.
    Waiting,
    /// It is answering an offer.
    Offered,
    Joining(usize),
    Finished,
}

#[derive(Default)]
struct Steering {
    policy: Policy,
    /// What every step touches.
    steps: Option<Rc<Condvar>>,
    threads: Vec<Status>,
    /// Includes the threads of the library that have not been seen yet.
    started: usize,
    current: usize,
    preemptions: usize,
    /// How many more threads may pass up the last free switch.
    offers: usize,
    operations: u32,
    /// The count of `operations` at the end of each thread, by which a replay knows that it fits.
    landmarks: Vec<u32>,
    trace: Trace,
}

thread_local! {
    static STEERING: RefCell<Steering> = RefCell::default();
    static TAKE_OVER: Cell<Option<fn() -> !>> = const { Cell::new(None) };
}

loom::thread_local! {
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro has no such form")]
    static THREAD: Cell<Option<usize>> = Cell::new(None);
}

impl Steering {
    fn add_thread(&mut self, name: Option<&'static str>) -> usize {
        self.threads.push(Status::Running);
        self.trace.add_column(name);
        self.threads.len() - 1
    }

    fn can_run(&self, thread: usize) -> bool {
        match self.threads[thread] {
            Status::Finished => false,
            Status::Joining(other) => self.threads[other] == Status::Finished,
            Status::Running | Status::Waiting | Status::Offered => true,
        }
    }

    fn switch_to(&mut self, thread: usize) {
        let earlier = std::mem::replace(&mut self.current, thread);
        let status = self.threads[earlier];
        if status != Status::Offered {
            // With no preemption left, the switch was a free one.
            let is_stuck = |&other: &usize| other == earlier || !self.can_run(other);
            let able = self.started - (0..self.threads.len()).filter(is_stuck).count();
            let is_spent = self.preemptions >= self.policy.preemptions;
            self.offers = if is_spent { able.saturating_sub(1) } else { 0 };
        }
        self.preemptions += usize::from(status == Status::Running);
    }
}

/// Notes which thread is running, and then runs `change`. Once a thread has lost its thread-locals, its
/// doings count as those of the last thread seen.
fn with<R>(change: impl FnOnce(&mut Steering) -> R) -> R {
    if let Some(take_over) = TAKE_OVER.get() {
        take_over();
    }
    STEERING.with_borrow_mut(|steering| {
        let _ = THREAD.try_with(|own| {
            let thread = own.get().unwrap_or_else(|| steering.add_thread(None));
            own.set(Some(thread));
            if thread != steering.current {
                steering.switch_to(thread);
            }
            if steering.threads[thread] != Status::Finished {
                steering.threads[thread] = Status::Running;
            }
        });
        change(steering)
    })
}

fn set_status(status: Status) {
    with(|steering| steering.threads[steering.current] = status);
}

struct Kit;

impl Observer for Kit {
    fn reach(&self, point: Point) {
        match point {
            Point::Spawn => {
                let started = STEERING.with_borrow_mut(|it| (it.started += 1, it.started).1);
                assert!(started < loom::MAX_THREADS, "{TOO_MANY}");
            }
            Point::Wait => set_status(Status::Waiting),
            Point::Step | Point::Scope | Point::Internal => before(point),
        }
    }

    fn record(&self, event: Event, site: &'static Location<'static>) {
        with(|steering| steering.trace.push(steering.current, Entry::Event(event, site)));
    }

    fn wants_latest(&self) -> bool {
        // Left alone, the one run of a random schedule would always load the oldest value.
        STEERING.with_borrow_mut(|it| it.policy.random.as_mut().is_some_and(|it| it.0.u8(..4) > 0))
    }
}

fn before(point: Point) {
    let (steps, yields) = with(|steering| {
        steering.operations += 1;
        let steps = steering.steps.clone().filter(|_| point != Point::Internal);
        let Some((random, period)) = &mut steering.policy.random else { return (steps, 0) };
        let period = if point == Point::Internal { *period * 8 } else { *period };
        // loom picks who goes next. A second yield passes over that thread's choice of this one.
        (steps, if random.u32(..period) == 0 { random.u32(1..=2) } else { 0 })
    });
    (0..yields).for_each(|_| loom::thread::yield_now());
    if let Some(steps) = steps {
        steps.notify_one();
    }
    offer();
}

/// Has loom try both that this thread takes a free switch and that it passes it on.
fn offer() {
    // The bound keeps two threads from passing a switch back and forth for ever.
    for _ in 1..loom::MAX_THREADS {
        let is_offered = with(|steering| {
            let is_offered = steering.offers > 0;
            if is_offered {
                steering.offers -= 1;
                steering.threads[steering.current] = Status::Offered;
            }
            is_offered
        });
        if !is_offered {
            return;
        }
        // loom runs a wait twice: once as usual, and once as a spurious wake-up, which yields.
        let (choice, own) = (Notify::new(), STEERING.with_borrow(|it| it.current));
        choice.notify();
        choice.wait();
        STEERING.with_borrow_mut(|it| it.offers = if it.current == own { 0 } else { it.offers });
    }
}

pub(super) fn begin_run(policy: Policy) {
    STEERING.set(Steering { policy, steps: Some(Rc::default()), ..Steering::default() });
    model::observe(Some(&Kit));
}

pub(super) fn stop() {
    model::observe(None);
}

/// Has `take_over` called in place of the run's next operation.
pub(super) fn on_next_operation(take_over: fn() -> !) {
    TAKE_OVER.set(Some(take_over));
}

/// What the run has done, and its landmarks with the present as the last. A panic hook may call this.
pub(super) fn so_far() -> (Trace, Vec<u32>) {
    STEERING.with(|steering| {
        let Ok(steering) = steering.try_borrow() else { return Default::default() };
        (steering.trace.clone(), [&steering.landmarks[..], &[steering.operations]].concat())
    })
}

/// Whether the model runs under the kit, and not under plain `loom::model`.
fn is_on() -> bool {
    STEERING.with_borrow(|steering| steering.steps.is_some())
}

/// Numbers a thread that is about to start.
pub(in crate::model) fn add_thread(name: Option<&'static str>) -> usize {
    STEERING.with_borrow_mut(|it| if it.steps.is_some() { it.add_thread(name) } else { 0 })
}

/// Runs the whole `body` of the thread with the number `thread`.
pub(in crate::model) fn as_thread<R>(thread: usize, body: impl FnOnce() -> R) -> R {
    begin_thread(thread);
    let result = body();
    end_thread();
    result
}

fn begin_thread(thread: usize) {
    if is_on() {
        THREAD.with(|own| own.set(Some(thread)));
        offer();
    }
}

fn end_thread() {
    if !is_on() {
        return;
    }
    let fits = with(|steering| {
        steering.threads[steering.current] = Status::Finished;
        steering.landmarks.push(steering.operations);
        let Some([ends @ .., failure]) = steering.policy.expected.as_deref() else { return true };
        let end = ends.get(steering.landmarks.len() - 1);
        end.map_or(steering.operations >= *failure, |&end| end == steering.operations)
    });
    // loom would spin for ever if the path went on to name this thread.
    assert!(fits, "{MISFIT}");
}

/// Goes before a wait for the end of `thread`, or before a yield.
pub(in crate::model) fn before_wait(thread: Option<usize>) {
    if is_on() {
        set_status(thread.map_or(Status::Waiting, Status::Joining));
    }
}

/// Goes after such a wait.
pub(in crate::model) fn after_wait() {
    if is_on() {
        with(|_| ());
    }
}

/// A step that does nothing, so that what follows it is ordered with the other threads' steps.
pub(in crate::model) fn step() {
    before(Point::Step);
}

/// Adds `text` to the running thread's column.
pub(in crate::model) fn note(text: String) {
    with(|steering| steering.trace.push(steering.current, Entry::Note(text)));
}
