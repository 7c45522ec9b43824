//! What an adapter tells the library about its views.

use std::cell::Cell;
use std::fmt;
use std::rc::{Rc, Weak};

use super::event_loop::{Job, When};
use super::owner::on_stop;
use super::registry::{Entry, Registry, Stored, Widget};
use crate::{Gc, Leaf, Mutation, Rootable, Trace};

/// The views of an [attached](super::attach) heap: it keeps each alive while its widget can be shown,
/// and [closes](crate::close) it when the widget has left its window for good.
///
/// The handle holds nothing alive, so the toolkit's closures may keep it. The adapter calls
/// [`moved`](Self::moved) and [`window_closed`](Self::window_closed) from them.
pub struct Views<W>(Weak<Registry<W>>);

impl<W: Widget> Views<W> {
    /// The views of this heap.
    ///
    /// # Panics
    ///
    /// If the heap is not attached.
    #[track_caller]
    pub fn of(mc: &Mutation<'_>) -> Self {
        Self(Rc::downgrade(&Registry::of(mc)))
    }

    /// Makes `view` the owner of `widget`.
    ///
    /// # Panics
    ///
    /// If `view` has a widget already, or `widget` has a view that is open.
    #[track_caller]
    pub fn add<'gc, T: Rootable<'gc> + ?Sized>(
        mc: &Mutation<'gc>,
        view: Gc<'gc, T>,
        widget: W,
    ) -> Self {
        let (registry, view) = (Registry::of(mc), Gc::erase(view));
        if let Some(other) = registry.entry(&widget) {
            panic!("this widget has a view already, from {}: close that one first", other.site);
        }
        let widgets = &mc.singleton::<Stored<'_, W>>().widgets;
        let is_new = widgets.try_add(mc, view, mc.alloc(Leaf(widget.clone())));
        assert!(is_new, "this view has a widget already: put both in one container");

        let registration = registry.add(mc, view, widget);
        on_stop(mc, view, move |_, _| drop(registration));
        Self(Rc::downgrade(&registry))
    }

    /// The widget of `view`, open or closed, or `None` if it is not a view.
    pub fn widget<'gc, T: Rootable<'gc> + ?Sized>(
        mc: &Mutation<'gc>,
        view: Gc<'gc, T>,
    ) -> Option<W> {
        let widget = mc.singleton::<Stored<'_, W>>().widgets.get(mc, Gc::erase(view))?;
        // The caller may keep the widget and forget the view.
        Self::of(mc).with_entry(&widget.0, Registry::root);
        Some(widget.0.clone())
    }

    /// Says that a view's widget has entered or left a window. The report may come late: a widget
    /// that is in no window by now has still been in one.
    pub fn moved(&self, widget: &W) {
        self.with_entry(widget, |registry, entry| {
            entry.was_shown.set(true);
            registry.locate(entry);
        });
    }

    /// Says that a widget outside every window has another [parent](Widget::parent), or is no longer
    /// [held](Widget::is_held).
    pub fn changed_outside(&self) {
        if let Some(registry) = self.0.upgrade().filter(|it| !it.is_reviewing.get()) {
            registry.review.request(When::Idle);
        }
    }

    /// Says that a window has been destroyed, in a toolkit that does not tell the widgets in it.
    pub fn window_closed(&self) {
        if let Some(registry) = self.0.upgrade() {
            registry.has_lost_window.set(true);
            registry.review.request(When::Idle);
        }
    }

    /// Closes every view now, newest first, as when the application quits.
    pub fn close_all(&self) {
        if let Some(registry) = self.0.upgrade() {
            let views = Vec::from_iter(registry.open.borrow().values().cloned());
            registry.close(views, |_| true);
        }
    }

    /// Keeps the view of `widget`, and the views inside it, open while it is in no window.
    ///
    /// The guard does nothing if `widget` has no open view.
    pub fn keep_open(&self, widget: &W) -> KeepOpen {
        KeepOpen(self.with_entry(widget, |registry, entry| {
            registry.root(entry);
            entry.guards.set(entry.guards.get() + 1);
            (Rc::clone(&entry.guards), Rc::clone(&registry.review))
        }))
    }

    fn with_entry<R>(&self, widget: &W, f: impl FnOnce(&Registry<W>, &Entry<W>) -> R) -> Option<R> {
        let registry = self.0.upgrade()?;
        Some(f(&registry, &*registry.entry(widget)?))
    }
}

impl<W> Clone for Views<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<W> fmt::Debug for Views<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open = self.0.upgrade().map_or(0, |registry| registry.open.borrow().len());
        f.debug_struct("Views").field("open", &open).finish()
    }
}

/// Keeps a view open while its widget is in no window: a cached page, or a tab that is being dragged.
///
/// It does not stop [`close`](crate::close). Kept in another view's field, it ends when that view is
/// collected.
#[derive(Trace)]
#[must_use = "dropping the guard lets the view close"]
pub struct KeepOpen(Option<(Rc<Cell<usize>>, Rc<Job>)>);

impl Drop for KeepOpen {
    fn drop(&mut self) {
        if let Some((guards, review)) = &self.0 {
            guards.set(guards.get() - 1);
            review.request(When::Idle);
        }
    }
}

impl fmt::Debug for KeepOpen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeepOpen").finish_non_exhaustive()
    }
}
