//! Keeping two values in step.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt::Display;

use ephemeron_gc::internal::{detached, finally};

use super::reaction::{self, Action, Timing};
use super::side::{Side, Stamp, revisiting};
use crate::reactive::graph::{self, EDITABLE, HEARS_EDITS, Node};
use crate::reactive::{Computed, Effect, Property};
use crate::{Gc, GcCell, Leaf, Mutation, Trace};

/// How often in one update the model is shown in place of what an effect wrote to the view. An effect
/// that insists for longer is correcting the value, and has its way.
const MOST_OVERRULINGS: u32 = 8;

/// Sets `target` to the value of `source`, now and after each change, for as long as `owner` lives.
///
/// To convert on the way, bind to [`source.map(..)`](Computed::map).
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (unread, label) = (Property::new(mc, 0), mc.alloc(Property::new(mc, String::new())));
///     bind(mc, label, unread.map(mc, |count| format!("{count} unread")), *label);
///     unread.set(mc, 3);
///     assert_eq!(label.get(mc), "3 unread");
/// });
/// ```
#[track_caller]
pub fn bind<'gc, O: ?Sized, T: Clone + 'gc>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    source: impl Into<Computed<'gc, T>>,
    target: Property<'gc, T>,
) -> Effect<'gc> {
    reaction::start(mc, owner, OneWay { source: source.into(), target }, Timing::Immediate)
}

/// Sets `view` to the value of `model`, and from then on each to the other's when it changes, for as
/// long as `owner` lives.
///
/// A write to `view` is stored at once, in the object that was being shown, even in a batch that goes
/// on to close `owner` or to move the [`Path`](crate::reactive::Path) that `model` stands for. If that
/// path leads nowhere, `view` is set back. If `model` has just changed and an effect of the same update
/// writes `view`, as a drop-down does when it is given new items, `model` wins.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (is_muted, checkbox) = (Property::new(mc, true), mc.alloc(Property::new(mc, false)));
///     bind_two_way(mc, checkbox, is_muted, *checkbox);
///     assert!(checkbox.get(mc));
///     checkbox.set(mc, false);
///     assert!(!is_muted.get(mc));
/// });
/// ```
#[track_caller]
pub fn bind_two_way<'gc, O: ?Sized, T: Clone + 'gc>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    model: Property<'gc, T>,
    view: Property<'gc, T>,
) -> Effect<'gc> {
    let to_model = |value: &T| Ok::<_, Infallible>(value.clone());
    TwoWay::start(mc, owner, model, view, None, (|value: &T| value.clone(), to_model))
}

/// Like [`bind_two_way`], between values of different types, with a conversion that may refuse.
///
/// When `to_model` fails, `model` keeps its value, `view` keeps what was entered, and the message is
/// in [`Binding::error`] until a conversion succeeds or `model` changes. A value that came from `view`
/// is not converted back, so text is not reformatted under the hands of whoever types it.
///
/// ```
/// use ephemeron::{prelude::*, reactive::prelude::*};
///
/// Heap::new().mutate(|mc| {
///     let (age, field) = (Property::new(mc, 36_u8), mc.alloc(Property::new(mc, String::new())));
///     let binding = bind_converted(mc, field, age, *field, u8::to_string, |text| text.parse());
///     field.set(mc, "old".into());
///     assert_eq!(binding.error().get(mc).unwrap(), "invalid digit found in string");
///     field.set(mc, "037".into());
///     assert_eq!((age.get(mc), binding.error().get(mc)), (37, None));
///     assert_eq!(field.get(mc), "037");
/// });
/// ```
#[track_caller]
pub fn bind_converted<'gc, O: ?Sized, T: 'gc, U: 'gc, E: Display>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    model: Property<'gc, T>,
    view: Property<'gc, U>,
    to_view: impl Fn(&T) -> U + 'static,
    to_model: impl Fn(&U) -> Result<T, E> + 'static,
) -> Binding<'gc> {
    let error = Property::new(mc, None);
    let effect = TwoWay::start(mc, owner, model, view, Some(error), (to_view, to_model));
    Binding { effect, error }
}

/// The handle of a binding from [`bind_converted`]. It keeps neither end alive, nor the owner.
#[derive(Clone, Copy, Debug, Trace)]
pub struct Binding<'gc> {
    effect: Effect<'gc>,
    error: Property<'gc, Option<String>>,
}

impl<'gc> Binding<'gc> {
    /// Why the view's value was refused, if it was.
    pub fn error(self) -> Computed<'gc, Option<String>> {
        self.error.into()
    }

    /// The effect that does the binding's work, to stop it or to ask why it ran.
    pub fn effect(self) -> Effect<'gc> {
        self.effect
    }
}

#[derive(Trace)]
struct OneWay<'gc, T: 'gc> {
    source: Computed<'gc, T>,
    target: Property<'gc, T>,
}

impl<'gc, T: Clone> Action<'gc> for OneWay<'gc, T>
where
    Self: Trace<'gc>,
{
    const KIND: &'static str = "binding";

    fn run(&self, mc: &Mutation<'gc>) {
        // A target that is a path is set again when it comes to lead elsewhere.
        if let Some(target) = self.target.target(mc) {
            target.set(mc, self.source.get(mc));
        }
    }
}

/// A two-way binding. Edits reach the model as they are made, and its runs show the model. It tells
/// others' writes from its own by versions, so it needs no round trip that comes back unchanged.
#[derive(Trace)]
struct TwoWay<'gc, T: 'gc, U: 'gc, C: 'static> {
    model: Property<'gc, T>,
    view: Property<'gc, U>,
    error: Option<Property<'gc, Option<String>>>,
    /// The property whose value the view was last given.
    shown: GcCell<'gc, Option<Property<'gc, T>>>,
    /// Its [bookmarks](Side::bookmarks) then, if it had any.
    route: GcCell<'gc, Option<Gc<'gc, Route<'gc>>>>,
    /// The stamps of the model and the view when they last agreed.
    agreed: Cell<Option<(Stamp, Stamp)>>,
    /// Whether the view has to be given the model's value, even if that has not changed.
    must_show: Cell<bool>,
    is_writing: Cell<bool>,
    /// The latest update in which the model changed, and how often it has been shown in that one.
    model_changes: Cell<(u64, u32)>,
    conversions: Leaf<C>,
}

#[derive(Trace)]
#[trace(role = Storage("{path}"))]
struct Route<'gc>(#[trace(flatten)] Vec<Node<'gc>>);

impl<'gc, T, U, E: Display, V, M> TwoWay<'gc, T, U, (V, M)>
where
    V: Fn(&T) -> U,
    M: Fn(&U) -> Result<T, E>,
    Self: Trace<'gc>,
{
    #[track_caller]
    fn start<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        model: Property<'gc, T>,
        view: Property<'gc, U>,
        error: Option<Property<'gc, Option<String>>>,
        conversions: (V, M),
    ) -> Effect<'gc> {
        let (shown, route, agreed, must_show, is_writing, model_changes) = Default::default();
        let conversions = Leaf(conversions);
        let binding = Self {
            model,
            view,
            error,
            shown,
            route,
            agreed,
            must_show,
            is_writing,
            model_changes,
            conversions,
        };
        reaction::start(mc, owner, binding, Timing::Immediate)
    }

    /// Gives the view the value of the model.
    fn show(&self, mc: &Mutation<'gc>, model: Side<'gc, T>, view: &Side<'gc, U>) {
        let (stamp, Side { end, bookmarks }) = (model.stamp(), model);
        if self.shown.get() != end {
            self.shown.set(mc, end);
        }
        if self.bookmarks() != bookmarks {
            self.route.set(mc, Some(mc.alloc(Route(bookmarks))));
        }
        self.must_show.set(false);
        let value = end.unwrap_or(self.model).with(mc, &self.conversions.0.0);
        self.write(mc, None, || _ = view.end.map(|view| view.set(mc, value)));
        view.end.inspect(|view| graph::refresh(mc, view.node()));
        self.agreed.set(Some((stamp, view.stamp())));
    }

    fn bookmarks(&self) -> &'gc [Node<'gc>] {
        self.route.get().map_or(&[], |route| &Gc::get_ref(route).0)
    }

    /// Stores the value of `view` in the property that was shown. The two had these stamps then.
    fn store_edit(&self, mc: &Mutation<'gc>, view: Property<'gc, U>, agreed: (Stamp, Stamp)) {
        let Some(shown) = self.shown.get() else { return self.must_show.set(true) };
        let (edit, convert) =
            (agreed.1.renewed(view.node()), || view.with(mc, &self.conversions.0.1));
        self.must_show.set(false);
        match convert() {
            Ok(value) => revisiting(mc, self.bookmarks(), || {
                self.write(mc, None, || {
                    // It may be another binding's view, for which this is the latest change even so.
                    if !shown.set(mc, value) {
                        graph::note_edit(mc, shown.node());
                    }
                });
                // A computed value's setter may have made something else of it.
                let body = shown.0.0.body();
                let is_kept = |value: T| shown.with(mc, |now| body.equal(now, &value));
                self.must_show.set(!(body.stores_what_is_set() || convert().is_ok_and(is_kept)));
            }),
            Err(refusal) => self.write(mc, Some(refusal.to_string()), || {}),
        }
        self.agreed.set(Some((agreed.0.renewed(shown.node()), edit)));
    }

    /// Runs `write`, whose echoes are no edits, and sets the error to `refusal`.
    fn write(&self, mc: &Mutation<'gc>, refusal: Option<String>, write: impl FnOnce()) {
        self.is_writing.set(true);
        finally(write, || self.is_writing.set(false));
        self.error.inspect(|error| _ = error.set(mc, refusal));
    }

    /// Whether an edit made now is an effect's answer to a change of the model.
    fn is_overruled(&self, mc: &Mutation<'gc>, agreed: Stamp) -> bool {
        let (update, (latest, shows)) = (mc.graph().queue_began.get(), self.model_changes.get());
        match update {
            0 => false,
            _ if update == latest => shows <= MOST_OVERRULINGS,
            _ => Side::read(mc, self.model).stamp() != agreed,
        }
    }
}

impl<'gc, T, U, E: Display, V, M> Action<'gc> for TwoWay<'gc, T, U, (V, M)>
where
    V: Fn(&T) -> U,
    M: Fn(&U) -> Result<T, E>,
    Self: Trace<'gc>,
{
    const KIND: &'static str = "binding";
    const FLAGS: u16 = HEARS_EDITS;

    fn run(&self, mc: &Mutation<'gc>) {
        let (model, view) = (Side::read(mc, self.model), Side::read(mc, self.view));
        view.end.inspect(|view| view.node().set(EDITABLE));
        detached(mc, || {
            let Some(agreed @ (old_model, old_view)) = self.agreed.get() else {
                return self.show(mc, model, &view);
            };
            let has_moved = !view.stamp().is_in_the_place_of(old_view);
            if model.stamp() == old_model && !has_moved && !self.must_show.get() {
                // A view that is computed also changes with no write to it, and so with no notice.
                let Some(edited) = view.end.filter(|_| view.stamp() != old_view) else { return };
                self.store_edit(mc, edited, agreed);
                if !self.must_show.get() {
                    return;
                }
            } else {
                let (update, (latest, shows)) =
                    (mc.graph().queue_began.get(), self.model_changes.get());
                self.model_changes.set((update, if update == latest { shows + 1 } else { 1 }));
            }
            self.show(mc, model, &view);
        });
    }

    fn edited(&self, mc: &Mutation<'gc>, source: Node<'gc>) {
        let Some((model, view)) = self.agreed.get() else { return };
        // What cannot be stored now is left to the binding's next run, which the edit has queued.
        let is_busy =
            self.is_writing.get() || self.shown.get().is_some_and(|it| it.0.0.is_borrowed());
        if is_busy || source.address() != view.address {
            return;
        }
        let now = Side::read(mc, self.view);
        // The view's own setter may have moved the paths under it, which is part of the edit.
        let Some(edited) = now.end.filter(|end| end.node() == source) else { return };
        let is_in_step = |shown: Property<'gc, T>| {
            graph::refresh(mc, shown.node());
            model.renewed(shown.node()) == model
        };
        if now.stamp() == view && self.shown.get().is_none_or(is_in_step) {
            // The model has the value already, but may be the view of another that has changed since.
            let is_accepted = self.error.is_none_or(|error| error.peek(mc).is_none());
            if let Some(shown) = self.shown.get().filter(|_| is_accepted) {
                self.write(mc, None, || graph::note_edit(mc, shown.node()));
            }
            return;
        }
        if self.is_overruled(mc, model) {
            self.must_show.set(true);
        } else {
            self.store_edit(mc, edited, (model, now.stamp()));
        }
    }
}
