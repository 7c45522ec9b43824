//! The checks on a stretch of code, and their options.

use std::any::type_name;
use std::path::PathBuf;
use std::rc::Rc;

use super::error::{LifetimeError, or_fail};
use super::graph::allowed::{Allowed, AllowedObject};
use super::growth;
use super::leaks::Checkpoint;
use super::live::ZombieDetector;
use crate::{Gc, Heap, HeapBuilder, HeapRef, Mode, Pacing, Rebrand, WeakRoot};

/// Runs `body`, and panics with a [`LeakReport`](crate::testing::LeakReport) if it leaked.
///
/// It has leaked if an object that it allocated is still alive, or if one of its lines has added two
/// or more subscriptions or handles for the same old objects. A clean-up, handler, effect or task
/// that only replaces an earlier one is no leak. What `body` returns is alive during the check,
/// so a returned `Root` of a new object counts. For code that fills a cache, or that
/// grows by less, see [`assert_steady`].
///
/// ```
/// use ephemeron::{prelude::*, testing::assert_no_leaks};
///
/// let heap = Heap::new();
/// let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
/// assert_no_leaks(&heap, || {
///     tick.with(|mc, tick| tick.listen(mc, mc.alloc("page"), |_, _, _| {}));
/// });
/// ```
///
/// # Panics
///
/// If [`check_no_leaks`] fails.
#[track_caller]
pub fn assert_no_leaks<M: Mode, R>(heap: &impl AsRef<HeapRef<M>>, body: impl FnOnce() -> R) -> R {
    or_fail(check_no_leaks(heap, body))
}

/// [`assert_no_leaks`] as a `Result`.
///
/// # Errors
///
/// [`LifetimeError::Leaked`], or why the heap could not be checked.
pub fn check_no_leaks<M: Mode, R>(
    heap: &impl AsRef<HeapRef<M>>,
    body: impl FnOnce() -> R,
) -> Result<R, LifetimeError> {
    LeakCheck::new().check_no_leaks(heap, body)
}

/// Duplicates `action`, and panics with a [`LeakReport`](crate::testing::LeakReport) if anything keeps
/// growing: objects, subscriptions, handles, table entries, queued posts or owned bytes.
///
/// What is filled on first use passes, and so does a cache that is full within 128 repeats. The
/// action runs 17 times if nothing grows after its first run, and at most 257. What it returns is
/// dropped at once.
///
/// ```should_panic
/// use ephemeron::{prelude::*, testing::assert_steady};
///
/// let heap = Heap::new();
/// let tick: Root<Event<()>> = heap.mutate(|mc| mc.root(mc.alloc(Event::new())));
/// let page = heap.mutate(|mc| mc.root(mc.alloc("page")));
/// // "1 subscription each repeat"
/// assert_steady(&heap, || tick.with(|mc, tick| tick.listen(mc, page.get(mc), |_, _, _| {})));
/// ```
///
/// # Panics
///
/// If [`check_steady`] fails.
#[track_caller]
pub fn assert_steady<M: Mode, R>(heap: &impl AsRef<HeapRef<M>>, action: impl FnMut() -> R) {
    or_fail(check_steady(heap, action));
}

/// [`assert_steady`] as a `Result`.
///
/// # Errors
///
/// [`LifetimeError::Growing`], or why the heap could not be checked.
pub fn check_steady<M: Mode, R>(
    heap: &impl AsRef<HeapRef<M>>,
    action: impl FnMut() -> R,
) -> Result<(), LifetimeError> {
    LeakCheck::new().check_steady(heap, action)
}

/// Runs a whole test on a new heap, with every check on.
///
/// The heap has [`Pacing::Stress`], a [`ZombieDetector`] watches it, and once `test` has returned
/// nothing may be left alive but singletons and what their own fields hold.
///
/// ```
/// use ephemeron::{prelude::*, testing::with_checked_heap};
///
/// with_checked_heap(|heap: &Heap| {
///     let name = heap.mutate(|mc| mc.root(mc.alloc(String::from("main"))));
///     assert_eq!(name.with(|_, name| name.len()), 4);
/// });
/// ```
///
/// # Panics
///
/// If `test` does, if a handler or an effect ran for an unreachable owner, or if anything leaked.
#[track_caller]
pub fn with_checked_heap<M: Mode, R>(test: impl FnOnce(&Heap<M>) -> R) -> R {
    LeakCheck::new().with_checked_heap(test)
}

/// The options of a leak check: what it allows, and how often it repeats.
///
/// To allow something also allows the new objects that nothing else keeps alive.
///
/// ```
/// use ephemeron::{prelude::*, testing::LeakCheck};
///
/// #[derive(Trace, Default)]
/// struct History<'gc> { edits: GcRefCell<'gc, Vec<Gc<'gc, str>>> }
///
/// let heap = Heap::new();
/// let history = heap.mutate(|mc| mc.root(mc.alloc(History::default())));
/// let edit = || history.with(|mc, it| it.edits.borrow_mut(mc).push(mc.alloc_str("typed")));
/// assert!(LeakCheck::new().check_steady(&heap, edit).is_err());
/// LeakCheck::new().allow_type::<History>().assert_steady(&heap, edit);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LeakCheck {
    allowed: Allowed,
    repeats: usize,
}

impl LeakCheck {
    /// A check that allows nothing, and repeats up to 256 times.
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn new() -> Self {
        Self { allowed: Allowed::default(), repeats: 256 }
    }

    /// Allows objects of type `T` to be left alive, to multiply and to grow.
    pub fn allow_type<T: ?Sized>(mut self) -> Self {
        self.allowed.types.push(type_name::<T>());
        self
    }

    /// Allows this object to be left alive and to grow. The check does not keep it alive.
    pub fn allow_object<T, M: Mode>(mut self, object: &WeakRoot<T, M>) -> Self
    where
        T: for<'gc> Rebrand<'gc> + ?Sized,
    {
        if let Some(address) = object.with(|_, object| Gc::as_ptr(object).addr()) {
            let object = object.clone();
            let is_alive = Rc::new(move || object.is_alive());
            self.allowed.objects.push(AllowedObject { address, is_alive });
        }
        self
    }

    /// Allows the subscriptions, handles, effects, tasks, table entries and posts that this line
    /// makes. `file` is the end of its path, such as `"tabs.rs"` or `file!()`.
    pub fn allow_line(mut self, file: impl Into<PathBuf>, line: u32) -> Self {
        self.allowed.lines.push((file.into(), line));
        self
    }

    /// Sets the most repeats of a [steady check](assert_steady). A cache passes if it is full within
    /// half of them, and a leak is found if it adds something in every sixteenth of them.
    ///
    /// # Panics
    ///
    /// If `repeats` is under 16.
    #[track_caller]
    pub fn repeats(self, repeats: usize) -> Self {
        let fewest = growth::FEWEST_REPEATS;
        assert!(repeats >= fewest, "a steady check needs at least {fewest} repeats, not {repeats}");
        Self { repeats, ..self }
    }

    /// As [`assert_no_leaks`].
    ///
    /// # Panics
    ///
    /// If [`check_no_leaks`](Self::check_no_leaks) fails.
    #[track_caller]
    pub fn assert_no_leaks<M: Mode, R>(
        &self,
        heap: &impl AsRef<HeapRef<M>>,
        body: impl FnOnce() -> R,
    ) -> R {
        or_fail(self.check_no_leaks(heap, body))
    }

    /// As [`check_no_leaks`].
    ///
    /// # Errors
    ///
    /// [`LifetimeError::Leaked`], or why the heap could not be checked.
    pub fn check_no_leaks<M: Mode, R>(
        &self,
        heap: &impl AsRef<HeapRef<M>>,
        body: impl FnOnce() -> R,
    ) -> Result<R, LifetimeError> {
        let before = Checkpoint::take(heap)?;
        let result = body();
        before.check(&self.allowed).map(|()| result)
    }

    /// As [`assert_steady`].
    ///
    /// # Panics
    ///
    /// If [`check_steady`](Self::check_steady) fails.
    #[track_caller]
    pub fn assert_steady<M: Mode, R>(
        &self,
        heap: &impl AsRef<HeapRef<M>>,
        action: impl FnMut() -> R,
    ) {
        or_fail(self.check_steady(heap, action));
    }

    /// As [`check_steady`].
    ///
    /// # Errors
    ///
    /// [`LifetimeError::Growing`], or why the heap could not be checked.
    pub fn check_steady<M: Mode, R>(
        &self,
        heap: &impl AsRef<HeapRef<M>>,
        mut action: impl FnMut() -> R,
    ) -> Result<(), LifetimeError> {
        growth::check(heap.as_ref(), &self.allowed, self.repeats, &mut || drop(action()))
    }

    /// As [`with_checked_heap`].
    ///
    /// # Panics
    ///
    /// If `test` does, if a handler or an effect ran for an unreachable owner, or if anything leaked.
    #[track_caller]
    pub fn with_checked_heap<M: Mode, R>(&self, test: impl FnOnce(&Heap<M>) -> R) -> R {
        let heap = HeapBuilder::new().pacing(Pacing::Stress).build_in();
        let (before, detector) = (or_fail(Checkpoint::take(&heap)), ZombieDetector::start(&heap));
        let result = test(&heap);
        detector.assert_none();
        let allowed = Allowed { singletons: true, ..self.allowed.clone() };
        or_fail(before.check(&allowed));
        result
    }
}

impl Default for LeakCheck {
    #[cfg_attr(not(debug_assertions), inline)]
    fn default() -> Self {
        Self::new()
    }
}
