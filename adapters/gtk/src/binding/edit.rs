//! Text fields whose edits reach the model once, when they are finished.

use std::cell::RefCell;
use std::fmt::Display;
use std::iter::successors;
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use ephemeron::reactive::{Effect, Property, batch, untracked};
use ephemeron::{Gc, GcCell, Mutation, Trace, adapter, adopt, closure, on_close};
use gtk::glib::subclass::SignalId;
use gtk::prelude::*;
use gtk::{gdk, glib};

use super::Binding;
use crate::signal::connection;
use crate::watcher::Watcher;
use crate::{attached, update_queue};

/// Binds the text of an `Entry`, an `EditableLabel` or any other editable widget.
pub trait Edits: IsA<gtk::Editable> + IsA<gtk::Widget> {
    /// Shows `model` as text, and sets it once for each edit: on Enter, when the focus leaves, or when
    /// `owner` is closed. Escape discards the edit.
    ///
    /// Text that does not parse stays in the field, which gets the style class `error`, and
    /// [`Binding::error`] says why. A change to `model` does not replace text that is being typed. If
    /// `model` is a path and that moves, the edit goes to the object that was shown.
    #[track_caller]
    fn bind_edit<'gc, O: ?Sized, T>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        model: Property<'gc, T>,
    ) -> Binding<'gc>
    where
        T: Trace<'gc> + Display + FromStr<Err: Display>,
    {
        Edit::bind(mc, owner, self.upcast_ref(), model)
    }
}

impl<W: IsA<gtk::Editable> + IsA<gtk::Widget>> Edits for W {}

#[derive(Trace)]
struct Edit<'gc, T> {
    watcher: Gc<'gc, Watcher>,
    model: Property<'gc, T>,
    /// The property whose value the field shows, which a path can replace.
    target: GcCell<'gc, Option<Property<'gc, T>>>,
    /// What has been typed since the last commit.
    draft: RefCell<Option<String>>,
    error: Property<'gc, Option<String>>,
}

impl<'gc, T: Trace<'gc> + Display + FromStr<Err: Display>> Edit<'gc, T> {
    #[track_caller]
    fn bind<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        field: &gtk::Widget,
        model: Property<'gc, T>,
    ) -> Binding<'gc> {
        let (watcher, error) =
            (Watcher::new(mc, owner, field.upcast_ref()), Property::new(mc, None));
        let (target, draft) = (GcCell::new(None), RefCell::new(None));
        let this = mc.alloc(Self { watcher, model, target, draft, error });
        let follow = closure!(mc, [this], |mc, ()| this.follow(mc));
        Effect::new(mc, watcher, follow).named(mc, "edit");

        let typed = closure!(mc, [this], |_, field: &glib::Object| {
            this.draft.replace(Some(field.property("text")));
        });
        Watcher::listen(watcher, mc, "changed", typed);
        let commit = closure!(mc, [this], |mc, _: &glib::Object| this.commit(mc));
        if field.is::<gtk::EditableLabel>() {
            Watcher::listen(watcher, mc, "notify::editing", commit);
            outlive_focus(field);
        } else if let Some(text) = activated_by_enter(field) {
            // Before the program's own handlers, which expect the model to have the text.
            let activate = closure!(mc, [this], |mc, _| {
                this.commit(mc);
                None
            });
            connection::connect(mc, watcher, text.upcast_ref(), "activate", activate);
        }
        let commit = closure!(mc, [this], |mc, ()| this.commit(mc));
        attached::to::<Commit>(field)
            .0
            .replace(Some(adapter::callback(mc, watcher, commit).into()));

        let (focus, keys) = (gtk::EventControllerFocus::new(), gtk::EventControllerKey::new());
        // The focus also leaves a row while GTK is removing it, when no list may change.
        let left = closure!(mc, [this], |mc, _| update_queue::hold(|| this.commit(mc)));
        Watcher::listen_to(watcher, mc, focus.upcast_ref(), "leave", left);
        let pressed = closure!(mc, [this], |mc, values: &[glib::Value]| {
            let is_escape = values[1].get() == Ok(gdk::Key::Escape);
            if is_escape && this.draft.take().is_some() {
                this.show(mc);
            }
            None
        });
        keys.set_propagation_phase(gtk::PropagationPhase::Capture);
        connection::connect(mc, watcher, keys.upcast_ref(), "key-pressed", pressed);

        let controllers = [focus.upcast::<gtk::EventController>(), keys.upcast()].map(|it| {
            field.add_controller(it.clone());
            it.downgrade()
        });
        on_close(mc, this, move |this, mc| {
            this.commit(mc);
            for controller in controllers.iter().filter_map(glib::WeakRef::upgrade) {
                controller.widget().inspect(|field| field.remove_controller(&controller));
            }
        });
        adopt(mc, watcher, this);
        Binding { watcher: mc.downgrade(watcher), error: Some(error) }
    }

    fn follow(&self, mc: &Mutation<'gc>) {
        let target = self.model.target(mc);
        self.model.with(mc, |_| {});
        untracked(mc, || {
            if target != self.target.get() {
                self.commit(mc);
                self.draft.take();
                self.target.set(mc, target);
            }
            if self.draft.borrow().is_none() {
                self.show(mc);
            }
        });
    }

    fn commit(&self, mc: &Mutation<'gc>) {
        let Some(text) = self.draft.take() else { return };
        // Spaces are part of a string, but do not spoil a number.
        match text.parse::<T>().or_else(|_| text.trim().parse()) {
            Ok(value) => batch(mc, || {
                self.target.get().map(|target| target.set(mc, value));
                self.show(mc);
            }),
            Err(error) => {
                self.draft.replace(Some(text));
                self.set_error(mc, Some(error.to_string()));
            }
        }
    }

    fn show(&self, mc: &Mutation<'gc>) {
        let text = untracked(mc, || self.model.with(mc, T::to_string));
        self.watcher.write(mc, |field| {
            if field.property::<String>("text") != text {
                field.set_property("text", text);
                // Its arrows step from its value, which it would otherwise take for the text.
                field.downcast_ref().inspect(|spin| gtk::SpinButton::update(spin));
            }
        });
        self.set_error(mc, None);
    }

    fn set_error(&self, mc: &Mutation<'gc>, error: Option<String>) {
        let has_error = error.is_some();
        if self.error.set(mc, error)
            && let Some(field) = self.watcher.object().and_downcast::<gtk::Widget>()
        {
            if has_error { field.add_css_class("error") } else { field.remove_css_class("error") }
        }
    }
}

/// Attached to a field: what commits its edit.
#[derive(Default)]
struct Commit(RefCell<Option<Rc<Action>>>);

type Action = dyn Fn(&()) -> Option<()>;

/// Commits what has been typed into `field`, while its view's effects and handlers can still hear of it.
pub(crate) fn commit_draft(field: &gtk::Widget) {
    attached::find::<Commit>(field).and_then(|it| it.0.borrow().clone()).map(|commit| commit(&()));
}

/// The field, or else the part of it that has the text, as in a spin button.
fn activated_by_enter(field: &gtk::Widget) -> Option<gtk::Editable> {
    let mut parts = successors(field.clone().dynamic_cast().ok(), gtk::Editable::delegate);
    parts.find(|part| SignalId::lookup("activate", part.type_()).is_some())
}

/// In GTK 4.8 an editable label uses itself 100 ms after it loses the focus, even if it has been freed
/// by then, as happens when its view is closed in the middle of an edit.
fn outlive_focus(label: &gtk::Widget) {
    let focus = gtk::EventControllerFocus::new();
    focus.connect_leave(|focus| {
        let label = focus.widget();
        // The low priority keeps this behind GTK's timer even if both are overdue.
        glib::timeout_add_local_full(Duration::from_millis(150), glib::Priority::LOW, move || {
            let _held = &label;
            glib::ControlFlow::Break
        });
    });
    label.add_controller(focus);
}
