//! A value that announces when it changes.
//!
//! The invariant is that once all is quiet, the last value that each listener heard is the
//! property's. One call at a time is the *announcer*. A set made while it is announcing stores its
//! value and leaves the announcer to start again, with whatever the value is by then. Handlers are
//! therefore never re-entered, and never hear values out of order.
//!
//! A set by a handler also ends the pass over the handlers that is in progress. Were later handlers
//! told the value that it has just corrected, one that corrects too would undo its work, for ever. A
//! set by another thread lets the pass finish, so that a busy writer cannot starve the last handlers.
//!
//! A value that is unequal to itself, such as NaN, looks like a change each time it comes back through
//! a two-way binding. It may be one, as from `(NaN, 1)` to `(NaN, 2)`, so the first is announced, and
//! later ones in the same announcement are only stored.

use std::cell::Cell;
use std::fmt;
use std::mem::{needs_drop, replace};
// Not loom's: the lock of the value orders them.
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize};

use ephemeron_gc::internal::sync::thread_token;
use ephemeron_gc::internal::{FirstPanic, deliver, detached, finally, has_same_pointers};
use ephemeron_weak::internal::{for_each_handler, sole_handler};

use crate::reactive::graph::Observable;
use crate::task::{self, Waiters};
use crate::{
    AnyGc, Event, EventView, Gc, GcRef, GcRefCell, GcRefMut, Local, Mode, Mutation,
    PropertyChangedEvent, Rootable, Trace,
};

/// What messages about view models call it.
const KIND: &str = "`ObservableProperty`";

/// How often handlers may make one announcement start again.
const MAX_RESTARTS: u16 = 10_000;

/// A value whose event is raised when it is set to an unequal one, so two-way bindings settle.
///
/// Handlers run after the value is stored, with nothing borrowed, and the last value that each hears
/// is the property's. One may set it again: the value is stored at once, and announced when that
/// handler returns, in place of the old one. A set from another thread during an announcement is
/// left to the thread that is announcing. To announce the change by name too, set it through
/// [`PropertyChangedEvent::set_property`].
///
/// ```
/// use ephemeron::{ObservableProperty, prelude::*};
/// use std::cell::RefCell;
///
/// Heap::new().mutate(|mc| {
///     let (volume, seen) = (ObservableProperty::new(3), mc.alloc(RefCell::new(Vec::new())));
///     volume.changed().listen(mc, seen, |seen, _, level: &u8| seen.borrow_mut().push(*level));
///     assert!(volume.set(mc, 4));
///     assert!(!volume.set(mc, 4));
///     assert_eq!(*seen.borrow(), [4]);
/// });
/// ```
#[derive(Trace)]
pub struct ObservableProperty<'gc, T, M: Mode = Local> {
    #[trace(flatten)]
    value: GcRefCell<'gc, T, M>,
    #[trace(skip)]
    announcement: Announcement,
    changed: Event<'gc, T, M>,
    #[trace(flatten)]
    graph: Observable<'gc, M>,
}

/// The announcement in progress. It changes only while the value is borrowed.
#[derive(Default)]
struct Announcement {
    is_in_progress: AtomicBool,
    /// The value has changed since the handlers were last called.
    is_behind: AtomicBool,
    /// A handler changed it.
    is_cut_short: AtomicBool,
    /// A handler has replaced one value that is unequal to itself with another.
    has_repeated: AtomicBool,
    /// A raiser is gathering the handlers of a value that it has left to the announcer.
    is_awaited: AtomicBool,
    restarts: AtomicU16,
    /// The announcer's thread, on a shared heap.
    thread: AtomicUsize,
}

impl<'gc, T, M: Mode> ObservableProperty<'gc, T, M> {
    /// A property that holds `value`.
    pub fn new(value: T) -> Self {
        let (changed, graph) = (Event::new(), Observable::default());
        Self { value: value.into(), announcement: Announcement::default(), changed, graph }
    }

    /// The event that carries each new value.
    pub fn changed(&self) -> &EventView<'gc, T, M> {
        self.changed.view()
    }

    /// A clone of the value, on which the running effect or computed value then depends.
    #[track_caller]
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.borrow().clone()
    }

    /// Borrows the value, as [`GcRefCell::borrow`] does. End the borrow before the next set.
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, T, M> {
        self.graph.track(KIND);
        self.value.borrow()
    }

    /// Stores `value` and raises the event, unless it equals the current one. Says whether it did.
    ///
    /// Equal values are `==` and hold the same pointers. Between values that are
    /// unequal to themselves, such as NaN, a handler's set is announced once and from then on stored
    /// in silence, so that bindings settle.
    ///
    /// # Panics
    ///
    /// If handlers have changed the value 10,000 times in a row, each in answer to the last. A
    /// handler's panic is passed on once the others have heard the value.
    #[inline]
    #[track_caller]
    pub fn set(&self, mc: &Mutation<'gc, M>, value: T) -> bool
    where
        T: Trace<'gc> + Clone + PartialEq,
    {
        self.set_from(mc, None, value, None)
    }
}

impl<'gc, T: Trace<'gc> + Clone + PartialEq, M: Mode> ObservableProperty<'gc, T, M> {
    /// Calls `raise_name` after the handlers and within the announcement, so that it cannot loop either.
    #[inline(always)]
    #[track_caller]
    fn set_from(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Option<AnyGc<'gc>>,
        value: T,
        raise_name: Option<&dyn Fn()>,
    ) -> bool {
        // Nesting too deeply is refused here, while nothing has changed.
        deliver(
            mc,
            sender,
            #[inline(always)]
            move || {
                let mut current = self.value.borrow_mut(mc);
                if has_same_pointers(&*current, &value) && *current == value {
                    return false;
                }
                if self.announcement.is_in_progress.load(Relaxed) {
                    return self.set_while_announcing(mc, current, value, raise_name);
                }
                let old = replace(&mut *current, value.clone());
                self.announcement.begin::<M>();
                drop(current);
                let mut panics = FirstPanic::default();
                let announce = || self.announce(mc, value, raise_name, &mut panics);
                self.graph.changing(mc, T::NEEDS_TRACE, announce);
                discard(mc, old);
                panics.resume();
                true
            },
        )
    }

    #[inline(always)]
    fn announce(
        &self,
        mc: &Mutation<'gc, M>,
        value: T,
        raise_name: Option<&dyn Fn()>,
        panics: &mut FirstPanic,
    ) {
        match sole_handler(mc, &self.changed) {
            Some(handler) => _ = panics.catch(|| handler.call(mc, &value)),
            None => self.call_handlers(mc, &value, panics),
        }
        if M::SHARED || raise_name.is_some() || self.announcement.is_behind.load(Relaxed) {
            self.catch_up(mc, raise_name, panics);
        } else {
            self.announcement.is_in_progress.store(false, Relaxed);
        }
        discard(mc, value);
    }

    #[inline(never)]
    fn call_handlers(&self, mc: &Mutation<'gc, M>, value: &T, panics: &mut FirstPanic) {
        for_each_handler(mc, &self.changed, |_, handler| {
            if !self.announcement.is_cut_short.load(Relaxed) {
                panics.catch(|| handler.call(mc, value));
            }
        });
    }

    /// Announces the values that were set meanwhile, raises the name, and ends the announcement.
    #[inline(never)]
    fn catch_up(
        &self,
        mc: &Mutation<'gc, M>,
        mut raise_name: Option<&dyn Fn()>,
        panics: &mut FirstPanic,
    ) {
        let (state, has_ended) = (&self.announcement, Cell::new(false));
        let announce_all = || {
            while !has_ended.get() {
                let current = self.value.borrow();
                if state.is_behind.load(Relaxed) {
                    state.restart();
                    let value = current.clone();
                    let waiters = state.take_waiters(mc);
                    drop(current);
                    waiters.gather(mc, &mut || self.call_handlers(mc, &value, panics));
                    discard(mc, value);
                } else if let Some(raise) = raise_name.take() {
                    drop(current);
                    panics.catch(raise);
                } else {
                    // Under the borrow, or another thread could leave a value that nobody announces.
                    state.end();
                    has_ended.set(true);
                }
            }
        };
        // A `clone` or a destructor may panic.
        finally(announce_all, || {
            if !has_ended.get() {
                let current = self.value.borrow();
                let _released = state.take_waiters(mc);
                state.end();
                drop(current);
            }
        });
    }

    /// Stores `value` for the announcer to find, and says whether it will be announced.
    #[inline(never)]
    #[track_caller]
    fn set_while_announcing(
        &self,
        mc: &Mutation<'gc, M>,
        mut current: GcRefMut<'_, T, M>,
        value: T,
        raise_name: Option<&dyn Fn()>,
    ) -> bool {
        let (state, mut is_echo) = (&self.announcement, false);
        #[expect(clippy::eq_op, reason = "it finds NaN")]
        if M::SHARED && state.thread.load(Relaxed) != thread_token() {
            state.forget_handlers();
        } else if *current != *current && value != value && state.has_repeated.swap(true, Relaxed) {
            is_echo = true;
        } else if !state.is_cut_short.load(Relaxed) {
            if state.restarts.load(Relaxed) == MAX_RESTARTS {
                drop(current);
                never_settles(std::any::type_name::<T>());
            }
            state.restarts.fetch_add(1, Relaxed);
            state.is_cut_short.store(true, Relaxed);
        }
        state.is_behind.fetch_or(!is_echo, Relaxed);
        state.is_awaited.fetch_or(!is_echo && task::wait_for_announcer(mc, state), Relaxed);
        let old = replace(&mut *current, value);
        drop(current);
        let raise = || raise_name.filter(|_| !is_echo).into_iter().for_each(|raise| raise());
        self.graph.changing(mc, T::NEEDS_TRACE, raise);
        discard(mc, old);
        !is_echo
    }
}

impl Announcement {
    #[inline(always)]
    fn begin<M: Mode>(&self) {
        self.is_in_progress.store(true, Relaxed);
        if M::SHARED {
            self.thread.store(thread_token(), Relaxed);
        }
    }

    fn restart(&self) {
        self.is_behind.store(false, Relaxed);
        self.is_cut_short.store(false, Relaxed);
    }

    /// What handlers have done so far no longer counts towards an endless exchange.
    fn forget_handlers(&self) {
        self.restarts.store(0, Relaxed);
        self.has_repeated.store(false, Relaxed);
    }

    fn take_waiters(&self, mc: &Mutation<'_, impl Mode>) -> Waiters {
        let is_awaited = self.is_awaited.swap(false, Relaxed);
        if is_awaited { Waiters::take(mc, self, usize::MAX) } else { Waiters::default() }
    }

    fn end(&self) {
        self.restart();
        self.forget_handlers();
        self.is_in_progress.store(false, Relaxed);
    }
}

/// Drops `value`. The running effect does not depend on what its destructor reads.
#[inline(always)]
fn discard<T>(mc: &Mutation<'_, impl Mode>, value: T) {
    if needs_drop::<T>() {
        detached(mc, || drop(value));
    }
}

#[cold]
#[track_caller]
fn never_settles(type_name: &str) -> ! {
    panic!(
        "the handlers of an `ObservableProperty<{type_name}>` keep setting it to different values, \
         and it never settles: make them agree on one"
    )
}

impl<'gc, M: Mode> PropertyChangedEvent<'gc, M> {
    /// [Sets](ObservableProperty::set) `property`, and if that changed it, raises `name` too. Both
    /// events have `sender` as their sender. A handler's panic is passed on once the others have heard.
    ///
    /// ```
    /// use ephemeron::{ObservableProperty, PropertyChangedEvent, prelude::*};
    ///
    /// #[derive(Trace, Default)]
    /// struct Song<'gc> { title: ObservableProperty<'gc, String>, changed: PropertyChangedEvent<'gc> }
    ///
    /// Heap::new().mutate(|mc| {
    ///     let song = mc.alloc(Song::default());
    ///     song.changed.all().listen(mc, song, |_, _, name| assert_eq!(name, "title"));
    ///     assert!(song.changed.set_property(mc, song, "title", &song.title, "Blue".into()));
    /// });
    /// ```
    #[track_caller]
    pub fn set_property<S: Rootable<'gc> + ?Sized, T: Trace<'gc> + Clone + PartialEq>(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Gc<'gc, S>,
        name: &str,
        property: &ObservableProperty<'gc, T, M>,
        value: T,
    ) -> bool {
        let raise_name = || self.announce(mc, Gc::erase(sender), name);
        property.set_from(mc, Some(Gc::erase(sender)), value, Some(&raise_name))
    }
}

impl<'gc, T> ObservableProperty<'gc, T> {
    /// Makes the running effect or computed value depend on this property.
    #[track_caller]
    pub fn track(&self, _: &Mutation<'gc>) {
        self.graph.track(KIND);
    }

    /// The same as [`get`](Self::get). Effects run after the property's own handlers.
    ///
    /// ```
    /// use ephemeron::{ObservableProperty, prelude::*, reactive::prelude::*};
    ///
    /// Heap::new().mutate(|mc| {
    ///     let side = mc.alloc(ObservableProperty::new(2));
    ///     let area = computed!(mc, [side], side.read(mc) * side.read(mc));
    ///     assert_eq!(area.get(mc), 4);
    ///     side.set(mc, 3);
    ///     assert_eq!(area.get(mc), 9);
    /// });
    /// ```
    #[track_caller]
    pub fn read(&self, _: &Mutation<'gc>) -> T
    where
        T: Clone,
    {
        self.get()
    }
}

impl<T: Default, M: Mode> Default for ObservableProperty<'_, T, M> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, M: Mode> From<T> for ObservableProperty<'_, T, M> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug, M: Mode> fmt::Debug for ObservableProperty<'_, T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ObservableProperty").field(&self.value).finish()
    }
}
