//! Objects that own a widget, and what GTK has to tell of that widget for them to be closed in time.

mod folded;
mod toggle;
mod widget;

use std::cell::{OnceCell, RefCell};

use ephemeron::adapter::{KeepOpen, Views};
use ephemeron::{ConditionalWeakTable, Gc, Mutation, Object, Rootable, Trace, adopt, closure};
use gtk::glib::{Value, WeakRef};
use gtk::prelude::*;

use crate::main_loop;
use crate::signal::connection::{self, Connection};
use widget::Widget;

/// Allocates `value` as the view that owns `widget`.
///
/// The view needs no `Root`. It lives while `widget` is in a window, which includes the child of a
/// folded expander. If `widget` has left its window when the main loop is next idle, or the window is
/// destroyed, the view is [closed](ephemeron::close). Until `widget` first enters a window, the view
/// lives for as long as the program holds either of them.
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
    let view = mc.alloc(value);
    register(mc, Gc::erase(view), widget.upcast_ref());
    view
}

/// Like [`view`], for a value with fields that need an owner, such as a [`ListModel`](crate::ListModel).
///
/// `build` is given an owner that lives, and is closed, with the view.
///
/// ```no_run
/// use ephemeron::ObservableList;
/// use ephemeron_gtk::prelude::*;
///
/// #[derive(Trace)]
/// struct Page<'gc> {
///     names: ObservableList<'gc, String>,
///     model: ListModel<'gc, String>,
/// }
///
/// fn page<'gc>(mc: &Mutation<'gc>, list: &gtk::ListView) -> Gc<'gc, Page<'gc>> {
///     view_with(mc, list, |owner| {
///         let names = ObservableList::new();
///         Page { model: ListModel::new(mc, owner, &names), names }
///     })
/// }
/// ```
#[track_caller]
pub fn view_with<'gc, T: Trace<'gc> + Rootable<'gc>>(
    mc: &Mutation<'gc>,
    widget: &impl IsA<gtk::Widget>,
    build: impl FnOnce(Gc<'gc, ()>) -> T,
) -> Gc<'gc, T> {
    let owner = mc.alloc(());
    let view = view(mc, widget, build(owner));
    mc.singleton::<Shared<'_>>().owners.try_add(mc, Gc::erase(view), owner);
    adopt(mc, view, owner);
    view
}

#[track_caller]
fn register<'gc>(mc: &Mutation<'gc>, view: Gc<'gc, Object>, widget: &gtk::Widget) {
    let views = Views::add(mc, view, Widget::owned(widget, views(mc)));
    watch_windows(mc, views.clone());
    let reparented = views.clone();
    let reparented = closure!(mc, [], |_, values: &[Value]| {
        if connection::emitter::<gtk::Widget>(values).root().is_none() {
            reparented.changed_outside();
        }
        None
    });
    let moved = closure!(mc, [], |_, values| {
        views.moved(&Widget::Other(connection::emitter(values)));
        None
    });
    connection::observe(mc, view, widget.upcast_ref(), "notify::parent", reparented);
    connection::observe(mc, view, widget.upcast_ref(), "notify::root", moved);
}

#[track_caller]
pub(crate) fn views(mc: &Mutation<'_>) -> Views<Widget> {
    Views::of(mc)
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
    let Some(widget) = Views::<Widget>::widget(mc, view) else {
        let name = std::any::type_name::<T>();
        panic!("this `{name}` is not a view: make it with `view`, in place of `alloc`")
    };
    widget.gtk().clone()
}

/// Keeps `view`, and the views inside its widget, open while they are in no window.
///
/// # Panics
///
/// If it was not made by [`view`].
#[track_caller]
pub fn keep_open<'gc, T: Rootable<'gc> + ?Sized>(mc: &Mutation<'gc>, view: Gc<'gc, T>) -> KeepOpen {
    views(mc).keep_open(&Widget::Other(widget_of(mc, view)))
}

/// What all the views of a heap share.
#[derive(Trace, Default)]
struct Shared<'gc> {
    /// The owner that [`view_with`] made for each view.
    owners: ConditionalWeakTable<'gc, Object, Gc<'gc, ()>>,
    windows: OnceCell<Connection>,
}

/// A window that is destroyed while a view holds it is not disposed, so it keeps its children and
/// emits no `destroy`. It only leaves the list of top-level windows.
fn watch_windows(mc: &Mutation<'_>, views: Views<Widget>) {
    let shared = mc.singleton::<Shared<'_>>();
    shared.windows.get_or_init(|| {
        let known = RefCell::new(windows());
        let changed = closure!(mc, [], |_, values: &[Value]| {
            let before = known.replace(windows());
            let [at, removed] =
                [1, 2].map(|index| values[index].get::<u32>().unwrap_or(0) as usize);
            if removed > 0 {
                let destroyed = before.iter().skip(at).take(removed).filter_map(WeakRef::upgrade);
                // GTK 4.8 leaves such a window pointing at its parent after that has been freed.
                for window in destroyed.filter(gtk::Window::must_destroy_with_parent) {
                    window.set_transient_for(gtk::Window::NONE);
                }
                // Destroying a window here would change the list inside its own signal.
                main_loop::idle(gtk::glib::Priority::DEFAULT, destroy_orphans);
                views.window_closed();
            }
            None
        });
        let windows = gtk::Window::toplevels();
        connection::connect(mc, shared, windows.upcast_ref(), "items-changed", changed)
    });
}

fn windows() -> Vec<WeakRef<gtk::Window>> {
    let windows = gtk::Window::toplevels().snapshot();
    Vec::from_iter(
        windows.iter().filter_map(|it| Some(it.downcast_ref::<gtk::Window>()?.downgrade())),
    )
}

/// Does for `destroy-with-parent` what the parent's `destroy` signal would have done.
fn destroy_orphans() {
    let windows = gtk::Window::list_toplevels();
    for window in windows.iter().filter_map(|window| window.downcast_ref::<gtk::Window>()) {
        let is_orphan = window.transient_for().is_some_and(|it| !windows.contains(it.upcast_ref()));
        if is_orphan && window.must_destroy_with_parent() {
            window.destroy();
        }
    }
}
