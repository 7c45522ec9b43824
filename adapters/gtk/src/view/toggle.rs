//! A reference to a widget that says when it has become the only one. gtk-rs has no safe form of it.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::rc::{Rc, Weak};

use gtk::glib::ffi::{GFALSE, gboolean, gpointer};
use gtk::glib::gobject_ffi::{GObject, g_object_add_toggle_ref, g_object_remove_toggle_ref};
use gtk::glib::translate::from_glib_full;
use gtk::prelude::*;

use crate::attached;

/// Invariant: the field stands for one toggle reference, made with [`toggled`] and no data. It keeps
/// the widget alive until `drop` removes it, and is never released as an ordinary reference.
pub(crate) struct ToggleRef(ManuallyDrop<gtk::Widget>);

#[derive(Default)]
struct OnAlone(RefCell<Option<Rc<dyn Fn()>>>);

impl ToggleRef {
    /// A widget's views, open and closed, share one, since GObject notifies neither of two.
    ///
    /// `on_alone` is called from inside an unref, so it should only queue work.
    pub(super) fn of(widget: &gtk::Widget, on_alone: impl Fn() + 'static) -> Rc<Self> {
        attached::to::<OnAlone>(widget).0.replace(Some(Rc::new(on_alone)));
        let shared = attached::to::<RefCell<Weak<Self>>>(widget);
        let this = shared.take().upgrade().unwrap_or_else(|| Rc::new(Self::new(widget)));
        shared.replace(Rc::downgrade(&this));
        this
    }

    fn new(widget: &gtk::Widget) -> Self {
        // SAFETY: `widget` is alive, and the wrapper stands for the reference that the first call
        // takes, which establishes the invariant.
        Self(ManuallyDrop::new(unsafe {
            g_object_add_toggle_ref(widget.as_ptr().cast(), Some(toggled), null_mut());
            from_glib_full(widget.as_ptr())
        }))
    }

    pub(super) fn widget(&self) -> &gtk::Widget {
        &self.0
    }
}

impl Drop for ToggleRef {
    fn drop(&mut self) {
        // SAFETY: By the invariant the widget is alive and has this toggle reference. The field is not
        // used again.
        unsafe { g_object_remove_toggle_ref(self.0.as_ptr().cast(), Some(toggled), null_mut()) }
    }
}

/// Reads neither pointer. If GLib calls it on another thread, it finds nothing attached there.
extern "C" fn toggled(_: gpointer, object: *mut GObject, is_last: gboolean) {
    if is_last != GFALSE
        && let Some(attached) = attached::find_at::<OnAlone>(object.addr())
        && let Some(on_alone) = attached.0.borrow().clone()
    {
        on_alone();
    }
}
