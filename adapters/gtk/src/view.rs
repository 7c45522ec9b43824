//! Objects that own a widget.

use std::cell::OnceCell;

use ephemeron::adapter::{self, KeepOpen, Views};
use ephemeron::{Gc, Mutation, Rootable, Trace, closure};
use gtk::prelude::*;

use crate::connection::{self, Connection};

/// Allocates `value` as the view that owns `widget`.
///
/// The view needs no `Root`. It lives until `widget` has been put in a window, and then while it is in
/// one. If it is in none when the main loop is next idle, the view is [closed](ephemeron::close). A
/// window's own view is closed when the window is destroyed.
///
/// # Panics
///
/// If `widget` has a view that is open, or the heap is not [attached](crate::heap).
#[track_caller]
pub fn view<'gc, T: Trace<'gc> + Rootable<'gc>>(
    mc: &Mutation<'gc>,
    widget: &impl IsA<gtk::Widget>,
    value: T,
) -> Gc<'gc, T> {
    let (view, widget) = (mc.alloc(value), widget.upcast_ref::<gtk::Widget>());
    let views = Views::add(mc, view, Widget(widget.clone()));
    for signal in ["notify::root", "notify::parent"] {
        let views = views.clone();
        let moved = closure!(mc, [], |_, values| {
            views.moved(&Widget(connection::emitter(values)));
            None
        });
        connection::connect(mc, view, widget.upcast_ref(), signal, moved);
    }
    Windows::watch(mc, views);
    view
}

/// The widget that `view` was made with.
///
/// # Panics
///
/// If it was not made by [`view`].
#[track_caller]
pub fn widget_of<'gc, T: Rootable<'gc> + ?Sized>(
    mc: &Mutation<'gc>,
    view: Gc<'gc, T>,
) -> gtk::Widget {
    let Some(Widget(widget)) = Views::widget(mc, view) else {
        let name = std::any::type_name::<T>();
        panic!("this `{name}` is not a view: make it with `view`, in place of `alloc`")
    };
    widget
}

/// Keeps `view`, and the views inside its widget, open while they are in no window.
///
/// # Panics
///
/// If it was not made by [`view`].
#[track_caller]
pub fn keep_open<'gc, T: Rootable<'gc> + ?Sized>(mc: &Mutation<'gc>, view: Gc<'gc, T>) -> KeepOpen {
    Views::of(mc).keep_open(&Widget(widget_of(mc, view)))
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Widget(gtk::Widget);

impl adapter::Widget for Widget {
    fn parent(&self) -> Option<Self> {
        self.0.parent().map(Self)
    }

    fn is_in_window(&self) -> bool {
        // The other kind of root is the icon of a drag.
        self.0.root().is_some_and(|root| {
            !root.is::<gtk::Window>() || gtk::Window::list_toplevels().contains(root.upcast_ref())
        })
    }
}

/// A window that is destroyed while a view holds it keeps its children, and emits no `destroy`. It only
/// leaves the list of top-level windows.
#[derive(Trace, Default)]
struct Windows(OnceCell<Connection>);

impl Windows {
    fn watch(mc: &Mutation<'_>, views: Views<Widget>) {
        let this = mc.singleton::<Self>();
        this.0.get_or_init(|| {
            let changed = closure!(mc, [], |_, values: &[gtk::glib::Value]| {
                let has_removed = values[2].get::<u32>().is_ok_and(|removed| removed > 0);
                has_removed.then(|| views.window_closed());
                None
            });
            let windows = gtk::Window::toplevels();
            connection::connect(mc, this, windows.upcast_ref(), "items-changed", changed)
        });
    }
}
