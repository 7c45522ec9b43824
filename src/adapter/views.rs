//! Who keeps a view alive.
//!
//! A view holds its widget, and the widget's closures hold the view weakly, so something else must
//! hold the view: a root, from when it is added until it is closed. It is closed when the loop is idle
//! and finds that its widget has been in a window and is in none. A widget that moves between windows
//! is in none for a moment, which is why the decision waits.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::hash::Hash;
use std::iter::successors;
use std::panic::Location;
use std::rc::{Rc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use super::event_loop::{Attachment, Chore, When};
use super::failure::Reporter;
use crate::{ConditionalWeakTable, Gc, Leaf, Mutation, Object, Root, Rootable, Trace};
use crate::{close, on_close};

/// A counted reference to one of a toolkit's widgets, which compares by identity.
pub trait Widget: Clone + Eq + Hash + 'static {
    /// The widget that it is in.
    fn parent(&self) -> Option<Self>;

    /// Whether it is a window that has not been destroyed, or is inside one. It need not be visible.
    fn is_in_window(&self) -> bool;
}

/// The views of an [attached](super::attach) heap: it keeps each alive while its widget is in a
/// window, and [closes](close) it when that has left for good.
///
/// The handle holds nothing alive, so the toolkit's closures may keep it. The adapter calls
/// [`moved`](Self::moved) and [`window_closed`](Self::window_closed) from them.
pub struct Views<W>(Weak<Registry<W>>);

#[derive(Trace)]
struct Stored<'gc, W: 'static> {
    /// Outlasts closing, so that a widget is only ever dropped with the destructors.
    widgets: ConditionalWeakTable<'gc, Object, Gc<'gc, Leaf<W>>>,
    #[trace(skip)]
    registry: OnceCell<Rc<Registry<W>>>,
}

impl<W> Default for Stored<'_, W> {
    fn default() -> Self {
        Self { widgets: ConditionalWeakTable::default(), registry: OnceCell::new() }
    }
}

struct Registry<W> {
    open: RefCell<FxHashMap<W, Rc<Entry>>>,
    /// The widgets of open views that may be in no window.
    outside: RefCell<FxHashSet<W>>,
    /// The widgets of views that were closed since the last review.
    ended: RefCell<FxHashSet<W>>,
    has_lost_window: Cell<bool>,
    added: Cell<u64>,
    review: Rc<Chore>,
    reporter: Reporter,
}

struct Entry {
    view: Root<Object>,
    serial: u64,
    site: &'static Location<'static>,
    was_shown: Cell<bool>,
    guards: Cell<usize>,
}

impl<W: Widget> Views<W> {
    /// The views of this heap.
    ///
    /// # Panics
    ///
    /// If the heap is not attached.
    #[track_caller]
    pub fn of(mc: &Mutation<'_>) -> Self {
        let event_loop = Attachment::event_loop(mc);
        let new = |this: &Weak<Registry<W>>| {
            let this = this.clone();
            Registry {
                open: RefCell::default(),
                outside: RefCell::default(),
                ended: RefCell::default(),
                has_lost_window: Cell::new(false),
                added: Cell::new(0),
                review: Chore::new(event_loop, move |_| _ = this.upgrade().map(|it| it.review())),
                reporter: Reporter::of(mc),
            }
        };
        let stored = mc.singleton::<Stored<'_, W>>();
        Self(Rc::downgrade(stored.registry.get_or_init(|| Rc::new_cyclic(new))))
    }

    /// Makes `view` the owner of `widget`. It stays alive until it is closed.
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
        let (this, view, site) = (Self::of(mc), Gc::erase(view), Location::caller());
        let registry = this.0.upgrade().expect("a heap keeps its registry");
        if let Some(other) = registry.entry(&widget) {
            panic!("this widget has a view already, from {}: close that one first", other.site);
        }
        let widgets = &mc.singleton::<Stored<'_, W>>().widgets;
        let is_new = widgets.try_add(mc, view, mc.alloc(Leaf(widget.clone())));
        assert!(is_new, "this view has a widget already: put both in one container");

        let serial = registry.added.replace(registry.added.get() + 1);
        let (was_shown, guards) = (Cell::new(false), Cell::new(0));
        let entry = Entry { view: mc.root(view), serial, site, was_shown, guards };
        registry.open.borrow_mut().insert(widget.clone(), Rc::new(entry));
        this.moved(&widget);
        on_close(mc, view, move |_, _| {
            registry.open.borrow_mut().remove(&widget);
            registry.outside.borrow_mut().remove(&widget);
            registry.ended.borrow_mut().insert(widget);
            registry.review.request(When::Idle);
        });
        this
    }

    /// The widget of `view`, open or closed, or `None` if it is not a view.
    pub fn widget<'gc, T: Rootable<'gc> + ?Sized>(
        mc: &Mutation<'gc>,
        view: Gc<'gc, T>,
    ) -> Option<W> {
        let widget = mc.singleton::<Stored<'_, W>>().widgets.get(mc, Gc::erase(view))?;
        Some(widget.0.clone())
    }

    /// Says that a view's widget may have entered or left a window, or has another parent.
    pub fn moved(&self, widget: &W) {
        let Some(registry) = self.0.upgrade() else { return };
        let Some(entry) = registry.entry(widget) else { return };
        if widget.is_in_window() {
            entry.was_shown.set(true);
            registry.outside.borrow_mut().remove(widget);
        } else {
            registry.outside.borrow_mut().insert(widget.clone());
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

    /// Keeps the view of `widget`, and the views inside it, open while it is in no window.
    ///
    /// The guard does nothing if `widget` has no open view.
    pub fn keep_open(&self, widget: &W) -> KeepOpen {
        KeepOpen(self.0.upgrade().and_then(|registry| {
            let entry = registry.entry(widget)?;
            entry.guards.set(entry.guards.get() + 1);
            Some((Rc::downgrade(&entry), Rc::clone(&registry.review)))
        }))
    }
}

impl<W: Widget> Registry<W> {
    fn entry(&self, widget: &W) -> Option<Rc<Entry>> {
        self.open.borrow().get(widget).cloned()
    }

    /// Closes the views that have left for good, newest first.
    fn review(&self) {
        if self.has_lost_window.take() {
            self.outside.borrow_mut().extend(self.open.borrow().keys().cloned());
        }
        self.outside.borrow_mut().retain(|widget| !widget.is_in_window());
        let ended = self.ended.take();
        let with_serial = |widget: &W| Some((widget.clone(), self.entry(widget)?.serial));
        let mut outside: Vec<_> = self.outside.borrow().iter().filter_map(with_serial).collect();
        outside.sort_unstable_by_key(|&(_, serial)| serial);
        for (widget, serial) in outside.into_iter().rev() {
            // An earlier clean-up may have closed it, or put it back.
            if let Some(entry) = self.entry(&widget).filter(|entry| entry.serial == serial)
                && !widget.is_in_window()
                && !self.is_awaited(widget, &ended)
            {
                self.close(entry);
            }
        }
    }

    /// The entry goes inside the scope, or its root would outlast a collection at that scope's end.
    fn close(&self, entry: Rc<Entry>) {
        let (heap, site) = (entry.view.heap().clone(), entry.site);
        let close = || heap.try_mutate(move |mc| close(mc, entry.view.get(mc)));
        self.reporter.isolate("closing a view", site, close);
    }

    /// Whether a widget outside any window is under a guard, or part of a view yet to be shown.
    fn is_awaited(&self, widget: W, ended: &FxHashSet<W>) -> bool {
        let mut outermost_is_new = false;
        for widget in successors(Some(widget), W::parent) {
            match self.entry(&widget) {
                Some(entry) if entry.guards.get() > 0 => return true,
                Some(entry) => outermost_is_new = !entry.was_shown.get(),
                None if ended.contains(&widget) || self.ended.borrow().contains(&widget) => {
                    outermost_is_new = false;
                }
                None => {}
            }
        }
        outermost_is_new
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
/// It does not stop [`close`]. Kept in another view's field, it ends when that view is collected.
#[derive(Trace)]
#[must_use = "dropping the guard lets the view close"]
pub struct KeepOpen(Option<(Weak<Entry>, Rc<Chore>)>);

impl Drop for KeepOpen {
    fn drop(&mut self) {
        if let Some((entry, review)) = &self.0
            && let Some(entry) = entry.upgrade()
        {
            entry.guards.set(entry.guards.get() - 1);
            review.request(When::Idle);
        }
    }
}

impl fmt::Debug for KeepOpen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeepOpen").finish_non_exhaustive()
    }
}
