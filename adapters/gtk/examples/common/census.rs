//! Repeats a round of work, and counts what it leaves. It never asks for a collection.
//!
//! Following chosen views would miss a leak of anything else. So it also compares the number of all
//! the heap's objects after a warm-up with that at the end, and follows every widget that was ever in
//! a window.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::iter::successors;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ephemeron::{HeapRef, Object};
use ephemeron_gtk::prelude::*;

/// A round's number modulo this says what it does, so the counts are compared at multiples of it.
pub const KINDS: u32 = 4;
/// Caches of glyphs, icons and styles fill during these rounds.
const WARM_UP: u32 = 25 * KINDS;
/// How long GTK gets to let go of its own references, once the heap has no garbage.
const QUIET: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Debug)]
pub struct Report {
    pub opened: u32,
    pub views_alive: usize,
    /// Widgets that are alive and in no window.
    pub widgets_alive: usize,
    pub calls_after_close: usize,
    /// How many more objects the heap has than after the warm-up.
    pub objects_added: i64,
    /// `None` where there is no `/proc`.
    pub rss_growth_mb: Option<f64>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { opened, views_alive, widgets_alive, calls_after_close, objects_added, .. } =
            self;
        let growth = self.rss_growth_mb.map_or("null".into(), |growth| format!("{growth:.1}"));
        write!(
            f,
            "{{\"opened\": {opened}, \"views_alive\": {views_alive}, \"widgets_alive\": \
             {widgets_alive}, \"calls_after_close\": {calls_after_close}, \"objects_added\": \
             {objects_added}, \"rss_growth_mb\": {growth}}}"
        )
    }
}

pub struct Census {
    heap: HeapRef,
    window: gtk::Window,
    views: RefCell<Vec<WeakRoot<Object>>>,
    widgets: RefCell<HashMap<usize, glib::WeakRef<gtk::Widget>>>,
    /// A signal and a property that outlive every view, and the calls that they have caused.
    signal: gio::SimpleAction,
    property: Root<Property<'static, ()>>,
    calls: Rc<Cell<usize>>,
}

impl Census {
    pub fn new(mc: &Mutation<'_>, window: &gtk::Window) -> Self {
        Self {
            heap: mc.heap(),
            window: window.clone(),
            views: RefCell::default(),
            widgets: RefCell::default(),
            signal: gio::SimpleAction::new("probe", None),
            property: mc.root(mc.alloc(Property::with_equality(mc, (), |(), ()| false))),
            calls: Rc::default(),
        }
    }

    /// Expects `view` to be closed by the end of the round, and then freed.
    pub fn follow<'gc>(&self, mc: &Mutation<'gc>, view: AnyGc<'gc>) {
        self.views.borrow_mut().push(mc.weak_root(view));
        let (calls, property) = (Rc::clone(&self.calls), self.property.get(mc));
        let count = closure!(mc, [], |_, ()| calls.update(|calls| calls + 1));
        self.signal.on_delegate(mc, view, "activate", count);
        effect!(mc, view, [property, count], count.invoke(mc, &property.get(mc)));
    }

    /// Waits until the main window has been drawn again, and notes the widgets of every window.
    pub async fn look(&self) {
        let frame = || self.window.frame_clock().map(|clock| clock.frame_counter());
        let (before, started) = (frame(), Instant::now());
        while frame() == before && started.elapsed() < Duration::from_millis(100) {
            idle_for(Duration::from_millis(2)).await;
        }
        let (mut pending, mut seen) = (gtk::Window::list_toplevels(), self.widgets.borrow_mut());
        while let Some(widget) = pending.pop() {
            pending.extend(successors(widget.first_child(), |it| it.next_sibling()));
            seen.insert(widget.as_ptr().addr(), widget.downgrade());
        }
    }

    pub async fn run(self, rounds: u32, round: impl AsyncFn(&Self, u32)) -> Report {
        let warm_up = WARM_UP.min(rounds / 2 / KINDS * KINDS) + rounds % KINDS;
        let (mut calls_after_close, mut before) = (0, None);
        for number in 0..rounds {
            if number == warm_up {
                before = Some(self.sizes_when_idle().await);
            }
            round(&self, number).await;
            idle_for(Duration::ZERO).await;
            self.calls.set(0);
            self.signal.activate(None);
            self.property.with(|mc, property| _ = property.set(mc, ()));
            calls_after_close += self.calls.get();
            self.survivors();
        }
        let (objects, rss) = self.sizes_when_idle().await;
        let (objects_before, rss_before) = before.unwrap_or((objects, rss));
        let (views_alive, widgets_alive) = self.survivors();
        Report {
            opened: rounds,
            views_alive,
            widgets_alive,
            calls_after_close,
            objects_added: objects - objects_before,
            rss_growth_mb: rss.zip(rss_before).map(|(now, before)| now - before),
        }
    }

    /// The followed views that are alive, and the widgets that are alive outside every window.
    fn survivors(&self) -> (usize, usize) {
        let (mut views, mut widgets) = (self.views.borrow_mut(), self.widgets.borrow_mut());
        views.retain(WeakRoot::is_alive);
        widgets.retain(|_, widget| widget.upgrade().is_some());
        let windows = gtk::Window::list_toplevels();
        let is_outside =
            |it: &gtk::Widget| it.root().is_none_or(|it| !windows.contains(it.upcast_ref()));
        (
            views.len(),
            widgets.values().filter_map(glib::WeakRef::upgrade).filter(is_outside).count(),
        )
    }

    /// The heap's objects and the resident megabytes, once the loop has freed all that it can.
    async fn sizes_when_idle(&self) -> (i64, Option<f64>) {
        let (started, mut last_work) = (Instant::now(), Instant::now());
        while last_work.elapsed() < QUIET && started.elapsed() < PATIENCE {
            idle_for(Duration::from_millis(20)).await;
            if self.heap.may_have_garbage() {
                last_work = Instant::now();
            }
        }
        (self.heap.stats().objects as i64, rss_mb())
    }
}

async fn idle_for(time: Duration) {
    glib::timeout_future_with_priority(glib::Priority::LOW, time).await;
}

fn rss_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
