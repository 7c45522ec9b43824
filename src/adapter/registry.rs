//! The open views of a heap, and the review that decides which of them live.
//!
//! A view holds its widget, and the widget's closures hold the view weakly, so something else must
//! hold the view. That is a root in its entry here. A widget that moves between windows is in none for
//! a moment, so nothing is decided until the loop is idle. The review then gives a [`Fate`] to each
//! view whose widget is in no window. The outermost view around a widget decides for all inside it.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::hash::Hash;
use std::iter::successors;
use std::panic::Location;
use std::rc::{Rc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use super::event_loop::{Attachment, Job, When};
use crate::task::Reporter;
use crate::{AnyGc, ConditionalWeakTable, Gc, GcRefCell, HeapRef, Leaf, Mutation, Object};
use crate::{Root, Trace, WeakRoot, close};

/// A counted reference to one of a toolkit's widgets, which compares by identity.
pub trait Widget: Clone + Eq + Hash + 'static {
    /// The widget that it is in, or that keeps it aside to show later, as a folded expander does.
    fn parent(&self) -> Option<Self>;

    /// Whether it is a window that has not been destroyed, or is inside one. It need not be visible.
    fn is_in_window(&self) -> bool;

    /// Whether anything but its view could still put this widget, which has no parent, in a window.
    ///
    /// A toolkit that cannot tell keeps the default. A view that is never shown then lives until it
    /// is closed.
    fn is_held(&self) -> bool {
        true
    }

    /// Called with the widgets of the views that are in no window, before their
    /// [parents](Self::parent) are asked for. It suits a toolkit that has to search for those.
    fn find_parents(_outside: &[Self]) {}

    /// Called when the widget has gone for good, while its view and those around it are still open.
    fn will_close(&self) {}
}

/// The part of the registry that is in the heap.
#[derive(Trace)]
pub(super) struct Stored<'gc, W: 'static> {
    /// Outlasts closing, so that a widget is only ever dropped with the destructors.
    pub(super) widgets: ConditionalWeakTable<'gc, Object, Gc<'gc, Leaf<W>>>,
    /// For each view without a root, the views inside its widget.
    parts: ConditionalWeakTable<'gc, Object, Gc<'gc, GcRefCell<'gc, Vec<AnyGc<'gc>>>>>,
    #[trace(skip)]
    registry: OnceCell<Rc<Registry<W>>>,
}

/// A view, and another that lies inside it.
type Part<W> = (Rc<Entry<W>>, Rc<Entry<W>>);

impl<W> Default for Stored<'_, W> {
    fn default() -> Self {
        Self { widgets: Default::default(), parts: Default::default(), registry: OnceCell::new() }
    }
}

pub(super) struct Registry<W> {
    pub(super) open: RefCell<FxHashMap<W, Rc<Entry<W>>>>,
    /// The widgets of open views that may be in no window.
    pub(super) outside: RefCell<FxHashSet<W>>,
    /// The widgets of views that were closed since the last review.
    ended: RefCell<FxHashSet<W>>,
    pub(super) has_lost_window: Cell<bool>,
    /// A review handles widgets, which a toolkit may report as references that come and go.
    pub(super) is_reviewing: Cell<bool>,
    pub(super) review: Rc<Job>,
    added: Cell<u64>,
    heap: HeapRef,
    reporter: Reporter,
}

pub(super) struct Entry<W> {
    pub(super) widget: W,
    view: WeakRoot<Object>,
    root: RefCell<Option<Root<Object>>>,
    serial: u64,
    pub(super) site: &'static Location<'static>,
    pub(super) was_shown: Cell<bool>,
    pub(super) guards: Rc<Cell<usize>>,
}

enum Fate<W> {
    /// The widget can still be shown.
    Keep,
    /// It is part of this view, which has never been shown and alone holds its own widget. They all
    /// lose their roots, and live for as long as the program can reach this view and so show it.
    Unroot(Rc<Entry<W>>),
    /// It has left for good.
    Close,
}

/// Removes an entry when it is dropped, which happens when its view is closed or collected.
pub(super) struct Registration<W: Widget>(Weak<Registry<W>>, Rc<Entry<W>>);

impl<W: Widget> Drop for Registration<W> {
    fn drop(&mut self) {
        let Self(registry, entry) = self;
        entry.root.take();
        if let Some(registry) = registry.upgrade() {
            registry.open.borrow_mut().remove(&entry.widget);
            registry.outside.borrow_mut().remove(&entry.widget);
            registry.ended.borrow_mut().insert(entry.widget.clone());
            registry.review.request(When::Idle);
        }
    }
}

impl<W: Widget> Registry<W> {
    #[track_caller]
    pub(super) fn of(mc: &Mutation<'_>) -> Rc<Self> {
        let event_loop = Attachment::event_loop(mc);
        let new = |this: &Weak<Self>| {
            let this = this.clone();
            Self {
                open: RefCell::default(),
                outside: RefCell::default(),
                ended: RefCell::default(),
                has_lost_window: Cell::new(false),
                is_reviewing: Cell::new(false),
                review: Job::new(event_loop, move |_| _ = this.upgrade().map(|it| it.review())),
                added: Cell::new(0),
                heap: mc.heap(),
                reporter: Reporter::of(mc),
            }
        };
        Rc::clone(mc.singleton::<Stored<'_, W>>().registry.get_or_init(|| Rc::new_cyclic(new)))
    }

    #[track_caller]
    pub(super) fn add<'gc>(
        self: &Rc<Self>,
        mc: &Mutation<'gc>,
        view: AnyGc<'gc>,
        widget: W,
    ) -> Registration<W> {
        let entry = Rc::new(Entry {
            widget: widget.clone(),
            view: mc.weak_root(view),
            root: RefCell::new(Some(mc.root(view))),
            serial: self.added.replace(self.added.get() + 1),
            site: Location::caller(),
            was_shown: Cell::new(widget.is_in_window()),
            guards: Rc::default(),
        });
        self.open.borrow_mut().insert(widget, Rc::clone(&entry));
        self.locate(&entry);
        Registration(Rc::downgrade(self), entry)
    }

    pub(super) fn entry(&self, widget: &W) -> Option<Rc<Entry<W>>> {
        self.open.borrow().get(widget).cloned()
    }

    /// Notes where the entry's widget is, and has it reviewed if that is outside every window.
    pub(super) fn locate(&self, entry: &Entry<W>) {
        self.root(entry);
        if entry.widget.is_in_window() {
            self.outside.borrow_mut().remove(&entry.widget);
        } else {
            self.outside.borrow_mut().insert(entry.widget.clone());
            self.review.request(When::Idle);
        }
    }

    /// Gives a view its root back, at least until the next review.
    pub(super) fn root(&self, entry: &Entry<W>) {
        if entry.root.borrow().is_none() {
            entry.root.replace(entry.view.upgrade());
            self.review.request(When::Idle);
        }
    }

    fn review(&self) {
        if self.has_lost_window.take() {
            self.outside.borrow_mut().extend(self.open.borrow().keys().cloned());
        }
        let (was_reviewing, ended) = (self.is_reviewing.replace(true), self.ended.take());
        self.outside.borrow_mut().retain(|widget| !widget.is_in_window());
        let outside = Vec::from_iter(self.outside.borrow().iter().cloned());
        W::find_parents(&outside);

        let (mut unrooted, mut gone) = (Vec::new(), Vec::new());
        for entry in outside.iter().filter_map(|widget| self.entry(widget)) {
            match self.fate(&entry, &ended) {
                Fate::Keep => self.root(&entry),
                Fate::Unroot(whole) => unrooted.push((whole, entry)),
                Fate::Close => gone.push(entry),
            }
        }
        self.is_reviewing.set(was_reviewing);
        self.unroot(&unrooted);
        // An earlier clean-up may have put a widget back.
        self.close(gone, |entry| matches!(self.fate(entry, &ended), Fate::Close));
    }

    fn fate(&self, entry: &Entry<W>, ended: &FxHashSet<W>) -> Fate<W> {
        let (mut top, mut never_shown) = (entry.widget.clone(), None);
        for widget in successors(Some(top.clone()), W::parent) {
            let around = self.entry(&widget);
            top = around.as_ref().map_or(widget, |around| around.widget.clone());
            match around {
                // A widget whose view has been collected is about to let go of its children.
                Some(it) if it.guards.get() > 0 || !it.view.is_alive() => return Fate::Keep,
                Some(it) => never_shown = Some(it).filter(|it| !it.was_shown.get()),
                None if ended.contains(&top) || self.ended.borrow().contains(&top) => {
                    never_shown = None;
                }
                None => {}
            }
        }
        if top.is_in_window() {
            entry.was_shown.set(true);
            return Fate::Keep;
        }
        match never_shown {
            Some(_) if top.is_held() => Fate::Keep,
            Some(whole) if whole.widget == top => Fate::Unroot(whole),
            _ => Fate::Close,
        }
    }

    /// Has each second view kept alive by the first, in place of its root.
    fn unroot(&self, views: &[Part<W>]) {
        _ = self.heap.try_mutate(|mc| {
            let parts = &mc.singleton::<Stored<'_, W>>().parts;
            if !parts.is_empty(mc) {
                parts.clear(mc);
            }
            for (whole, entry) in views {
                if let (Some(whole), Some(part)) = (whole.view.get(mc), entry.view.get(mc)) {
                    let kept = parts.get_or_insert_with(mc, whole, || mc.alloc(Default::default()));
                    kept.borrow_mut(mc).push(part);
                    entry.root.take();
                }
            }
        });
    }

    /// Closes those of `views` that are still gone when their turn comes, newest first.
    pub(super) fn close(&self, mut views: Vec<Rc<Entry<W>>>, is_gone: impl Fn(&Entry<W>) -> bool) {
        views.sort_unstable_by_key(|entry| Reverse(entry.serial));
        views.iter().for_each(|entry| entry.widget.will_close());
        for entry in views.iter().filter(|entry| is_gone(entry)) {
            let close = || entry.view.with(|mc, view| close(mc, view));
            self.reporter.isolate("closing a view", entry.site, close);
        }
    }
}
