//! A value that announces when it changes.
//!
//! The invariant is that once all is quiet, the last value that each listener heard is the
//! property's. One call at a time has the *turn*, in which it announces in *rounds*. A set made
//! during a turn stores its value and asks for another round, which announces whatever the value is
//! by then. Handlers are therefore never re-entered, and never hear values out of order.
//!
//! A set by a handler also ends the round in progress. Were later handlers told the value that it
//! has just corrected, one that corrects too would undo its work, for ever. A set by another thread
//! lets the round finish, so that a busy writer cannot starve the last handlers.
//!
//! A value that is unequal to itself, such as NaN, looks like a change each time it comes back round
//! a two-way binding. It may be one, as from `(NaN, 1)` to `(NaN, 2)`, so the first in a turn is
//! announced, and later ones are only stored.

use std::fmt;

use crate::{AnyGc, Gc, GcRef, GcRefCell, Local, Mode, Mutation, Rootable, Trace};
use ephemeron_gc::internal::sync::thread_token;
use ephemeron_gc::internal::{FirstPanic, deliver, has_same_pointers};
use ephemeron_weak::internal::for_each_handler;

use crate::reactive::graph::Observable;
use crate::{Event, EventView, PropertyChangedEvent};

/// What messages about view models call it.
const KIND: &str = "`ObservableProperty`";

/// The rounds that handlers may cut short in one turn.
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
    /// It is locked after `value`.
    #[trace(flatten)]
    turn: GcRefCell<'gc, Option<Turn>, M>,
    changed: Event<'gc, T, M>,
    #[trace(flatten)]
    graph: Observable<'gc, M>,
}

#[derive(Trace, Default)]
struct Turn {
    thread: usize,
    /// The value has changed since the last round began.
    is_behind: bool,
    /// A handler changed it.
    is_cut_short: bool,
    /// A handler has replaced one value that is unequal to itself with another.
    has_repeated: bool,
    restarts: u16,
}

/// Gives up the turn if a `clone` or a destructor panics.
struct HeldTurn<'a, 'gc, T: 'gc, M: Mode> {
    property: &'a ObservableProperty<'gc, T, M>,
    mc: &'a Mutation<'gc, M>,
}

/// Who announces a value that has been stored.
enum Announcer<'a, 'gc, T: 'gc, M: Mode> {
    Caller(HeldTurn<'a, 'gc, T, M>),
    TurnInProgress,
    Nobody,
}

impl<'gc, T, M: Mode> ObservableProperty<'gc, T, M> {
    /// A property that holds `value`.
    pub fn new(value: T) -> Self {
        let (changed, graph) = (Event::new(), Observable::default());
        Self { value: value.into(), turn: None.into(), changed, graph }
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
    #[track_caller]
    pub fn set(&self, mc: &Mutation<'gc, M>, value: T) -> bool
    where
        T: Trace<'gc> + Clone + PartialEq,
    {
        self.set_from(mc, None, value, None)
    }
}

impl<'gc, T: Trace<'gc> + Clone + PartialEq, M: Mode> ObservableProperty<'gc, T, M> {
    /// Calls `raise_name` after the handlers and within the turn, so that it cannot loop either.
    #[track_caller]
    fn set_from(
        &self,
        mc: &Mutation<'gc, M>,
        sender: Option<AnyGc<'gc>>,
        value: T,
        raise_name: Option<&dyn Fn()>,
    ) -> bool {
        let mut current = self.value.borrow_mut(mc);
        if has_same_pointers(&*current, &value) && *current == value {
            return false;
        }
        // Nesting too deeply is refused here, while nothing has changed.
        deliver(mc, sender, move || {
            #[expect(clippy::eq_op, reason = "it finds NaN")]
            let may_be_echo = || *current != *current && value != value;
            let stored = value.clone();
            let announcer = self.find_announcer(mc, may_be_echo);
            // It is dropped last, with nothing borrowed.
            let _old = std::mem::replace(&mut *current, stored);
            drop(current);
            let is_announced = !matches!(announcer, Announcer::Nobody);
            let mut panic = FirstPanic::default();
            self.graph.changing(mc, T::NEEDS_TRACE, || match announcer {
                Announcer::Caller(turn) => turn.announce(value, raise_name, &mut panic),
                Announcer::TurnInProgress => raise_name.into_iter().for_each(|raise| raise()),
                Announcer::Nobody => {}
            });
            panic.resume();
            is_announced
        })
    }

    fn find_announcer<'a>(
        &'a self,
        mc: &'a Mutation<'gc, M>,
        may_be_echo: impl FnOnce() -> bool,
    ) -> Announcer<'a, 'gc, T, M> {
        let (mut slot, thread) = (self.turn.borrow_mut(mc), thread_token());
        let Some(turn) = &mut *slot else {
            *slot = Some(Turn { thread, ..Turn::default() });
            return Announcer::Caller(HeldTurn { property: self, mc });
        };
        if turn.thread != thread {
            (turn.restarts, turn.has_repeated) = (0, false);
        } else if may_be_echo() && std::mem::replace(&mut turn.has_repeated, true) {
            return Announcer::Nobody;
        } else if !turn.is_cut_short {
            assert!(
                turn.restarts < MAX_RESTARTS,
                "the handlers of an `ObservableProperty<{}>` keep setting it to different values, \
                 and it never settles: make them agree on one",
                std::any::type_name::<T>(),
            );
            (turn.restarts, turn.is_cut_short) = (turn.restarts + 1, true);
        }
        turn.is_behind = true;
        Announcer::TurnInProgress
    }
}

impl<T: Clone, M: Mode> HeldTurn<'_, '_, T, M> {
    fn announce(self, first: T, mut raise_name: Option<&dyn Fn()>, panic: &mut FirstPanic) {
        let Self { property, mc } = self;
        let mut next = Some(first);
        loop {
            if let Some(value) = next.take() {
                self.round(&value, panic);
            }
            let (value, mut slot) = (property.value.borrow(), property.turn.borrow_mut(mc));
            if let Some(turn) = slot.as_mut().filter(|turn| turn.is_behind) {
                (turn.is_behind, turn.is_cut_short) = (false, false);
                drop(slot);
                next = Some(value.clone());
            } else if let Some(raise) = raise_name.take() {
                drop((value, slot));
                panic.catch(raise);
            } else {
                // Under the same lock, or another thread could leave a value that nobody announces.
                *slot = None;
                return std::mem::forget(self);
            }
        }
    }

    fn round(&self, value: &T, panic: &mut FirstPanic) {
        let Self { property, mc } = *self;
        for_each_handler(mc, &property.changed, |_, handler| {
            if !property.turn.borrow().as_ref().is_some_and(|turn| turn.is_cut_short) {
                panic.catch(|| handler.call(mc, value));
            }
        });
    }
}

impl<T, M: Mode> Drop for HeldTurn<'_, '_, T, M> {
    fn drop(&mut self) {
        *self.property.turn.borrow_mut(self.mc) = None;
    }
}

impl<'gc, M: Mode> PropertyChangedEvent<'gc, M> {
    /// [Sets](ObservableProperty::set) `property`, and if that changed it, raises `name` too. Both
    /// events have `sender` as their sender.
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
        let raise_name = || self.raise_from(mc, sender, name);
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
