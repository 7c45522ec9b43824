//! The cells of a table. An editable one is a plain label until it is edited, since a table has
//! hundreds of cells and an entry costs many times as much to build and to lay out.

use std::fmt::Display;
use std::rc::Rc;
use std::str::FromStr;

use ephemeron::reactive::{Computed, Property, effect};
use ephemeron::{Gc, GcCell, Mutation, Trace, adopt, close, closure, on_close};
use gtk::glib::Value;
use gtk::prelude::*;
use gtk::{gdk, pango};

use crate::signal::connection::{connect, emitter, observe};
use crate::{Binding, Edits, update_queue};

pub(super) fn label() -> gtk::Label {
    gtk::Label::builder().xalign(0.0).hexpand(true).ellipsize(pango::EllipsizeMode::End).build()
}

#[derive(Trace)]
struct Cell<'gc, V> {
    field: Computed<'gc, Property<'gc, V>>,
    /// The owner of the entry's binding and handlers, while there is an entry.
    editor: GcCell<'gc, Option<Gc<'gc, ()>>>,
}

/// Shows the property that `field` holds. A double click, Enter or F2 starts an edit.
pub(super) fn editable<'gc, O: ?Sized, V: Trace<'gc> + Display + FromStr<Err: Display>>(
    mc: &Mutation<'gc>,
    row: Gc<'gc, O>,
    field: Computed<'gc, Property<'gc, V>>,
) -> gtk::Box {
    let (widget, label) = (gtk::Box::builder().focusable(true).build(), label());
    widget.append(&label);
    let this = mc.alloc(Cell { field, editor: GcCell::new(None) });
    adopt(mc, row, this);
    effect!(mc, row, [field], label.set_label(&field.get(mc).with(mc, V::to_string)));
    effect!(mc, row, [this, field], {
        field.get(mc);
        this.stop(mc);
    });

    let (click, keys) = (gtk::GestureClick::new(), gtk::EventControllerKey::new());
    let clicked = closure!(mc, [this], |mc, values: &[Value]| {
        let click: gtk::GestureClick = emitter(values);
        if values[1].get() == Ok(2) && Cell::start(this, mc, &click.widget()?) {
            click.set_state(gtk::EventSequenceState::Claimed);
        }
        None
    });
    let pressed = closure!(mc, [this], |mc, values: &[Value]| {
        let starts = [gdk::Key::Return, gdk::Key::KP_Enter, gdk::Key::F2];
        let widget = emitter::<gtk::EventController>(values).widget()?;
        Some((starts.contains(&values[1].get().ok()?) && Cell::start(this, mc, &widget)).to_value())
    });
    connect(mc, row, click.upcast_ref(), "pressed", clicked);
    connect(mc, row, keys.upcast_ref(), "key-pressed", pressed);
    widget.add_controller(click);
    widget.add_controller(keys);
    widget
}

impl<'gc, V: Trace<'gc> + Display + FromStr<Err: Display>> Cell<'gc, V> {
    /// Puts an entry in place of the label, and says whether there was none yet.
    fn start(this: Gc<'gc, Self>, mc: &Mutation<'gc>, widget: &gtk::Widget) -> bool {
        let (None, Some(label)) = (this.editor.get(), widget.first_child()) else { return false };
        let editor = mc.alloc(());
        this.editor.set(mc, Some(editor));
        let entry = gtk::Entry::builder().hexpand(true).width_chars(1).build();
        let edit: Binding<'gc> = entry.bind_edit(mc, editor, this.field.peek(mc));

        let finish = closure!(mc, [this, error = edit.error(mc)], |mc, _| {
            if error.peek(mc).is_none() {
                this.stop(mc);
            }
            None
        });
        let (focus, keys) = (gtk::EventControllerFocus::new(), gtk::EventControllerKey::new());
        let escape = closure!(mc, [this], |mc, values: &[Value]| {
            let is_escape = values[1].get() == Ok(gdk::Key::Escape);
            is_escape.then(|| this.stop(mc));
            Some(is_escape.to_value())
        });
        observe(mc, editor, entry.upcast_ref(), "activate", finish);
        connect(mc, editor, keys.upcast_ref(), "key-pressed", escape);
        let finish = ephemeron::adapter::callback(mc, editor, finish);
        let finish = Rc::new(finish);
        focus.connect_leave(move |focus| {
            let (finish, field) = (Rc::clone(&finish), focus.widget());
            // A widget cannot be removed while the focus is leaving it.
            update_queue::hold(|| {
                update_queue::run(move || {
                    if field.is_none_or(|field| field.focus_child().is_none()) {
                        finish(&[]);
                    }
                });
            });
        });
        entry.add_controller(focus);
        entry.add_controller(keys);

        label.set_visible(false);
        entry.insert_after(widget, Some(&label));
        entry.grab_focus();
        on_close(mc, editor, move |_, _| {
            label.set_visible(true);
            if entry.focus_child().is_some() {
                entry.parent().map(|cell| cell.grab_focus());
            }
            entry.unparent();
        });
        adopt(mc, this, editor);
        true
    }

    fn stop(&self, mc: &Mutation<'gc>) {
        if let Some(editor) = self.editor.replace(mc, None) {
            close(mc, editor);
        }
    }
}
