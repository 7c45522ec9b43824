//! Keeping two values in step.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt::Display;

use crate::{Gc, Mutation, Trace, closure};

use super::effects::Reaction;
use super::graph::{self, Kind};
use super::{Computed, Effect, Property};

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
    let source = source.into();
    let copy = closure!(mc, [source, target], |mc, ()| _ = target.set(mc, source.get(mc)));
    Reaction::new(mc, "binding", owner, copy).start(mc, Kind::Effect)
}

/// Sets `view` to the value of `model`, and from then on each to the other's when it changes, for as
/// long as `owner` lives.
///
/// If both change in one batch, the later change wins. If `model` is the end of a
/// [`Path`](super::Path) that has come to lead elsewhere, it wins, so an edit never lands in another
/// object than the one that was shown.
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
    Pair { model, view, error: None }.start(mc, owner, |value| value.clone(), to_model)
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
    let error = Property::new(mc, None).named("error");
    let effect = Pair { model, view, error: Some(error) }.start(mc, owner, to_view, to_model);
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

/// The ends of a two-way binding. One effect reads both, and tells the others' writes from its own by
/// their versions, so it needs no equality and no round trip that comes back unchanged.
#[derive(Trace)]
struct Pair<'gc, T: 'gc, U: 'gc> {
    model: Property<'gc, T>,
    view: Property<'gc, U>,
    error: Option<Property<'gc, Option<String>>>,
}

/// Where a property's value is kept, and when that last changed. Both are 0 for a path with no end.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Stamp {
    address: usize,
    version: u64,
}

impl Stamp {
    /// The running effect comes to depend on all that the stamp does.
    fn of<'gc, T>(mc: &Mutation<'gc>, property: Property<'gc, T>) -> Self {
        property.0.0.body.storage(mc, property.node()).map_or_else(Self::default, |node| {
            graph::track(mc, node);
            Self { address: Gc::as_ptr(node).addr(), version: node.version.get() }
        })
    }

    /// The stamp to remember, given the one `after` the binding's own write. That write may have
    /// made a path lead elsewhere, which is news.
    fn written(self, after: Self) -> Self {
        if after.address == self.address { after } else { self }
    }
}

impl<'gc, T, U> Pair<'gc, T, U> {
    #[track_caller]
    fn start<O: ?Sized, E: Display>(
        self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        to_view: impl Fn(&T) -> U + 'static,
        to_model: impl Fn(&U) -> Result<T, E> + 'static,
    ) -> Effect<'gc> {
        let (Self { model, view, error }, agreed) = (self, Cell::new(None));
        let synchronize = closure!(mc, [model, view, error], |mc, ()| {
            let stamps = || (Stamp::of(mc, model), Stamp::of(mc, view));
            let now = stamps();
            if agreed.get() == Some(now) {
                return;
            }
            model.0.0.graph.untracked(|| {
                let refusal = if agreed.get().is_some_and(|agreed| view_wins(agreed, now)) {
                    view.with(mc, &to_model).map(|value| model.set(mc, value)).err()
                } else {
                    view.set(mc, model.with(mc, &to_view));
                    None
                };
                if let Some(error) = error {
                    error.set(mc, refusal.map(|refusal| refusal.to_string()));
                }
                let (model, view) = stamps();
                agreed.set(Some((now.0.written(model), now.1.written(view))));
            });
        });
        Reaction::new(mc, "binding", owner, synchronize).start(mc, Kind::Effect)
    }
}

/// Whether the view was edited after the model last changed, with neither now leading elsewhere.
fn view_wins((old_model, old_view): (Stamp, Stamp), (model, view): (Stamp, Stamp)) -> bool {
    (old_model.address, old_view.address) == (model.address, view.address)
        && view != old_view
        && (model == old_model || view.version > model.version)
}
