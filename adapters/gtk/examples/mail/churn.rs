//! Opens and closes tabs, and counts what is left. It never asks for a collection.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::iter::successors;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ephemeron::HeapRef;
use ephemeron_gtk::prelude::*;

use crate::reader::Reader;
use crate::window::MainWindow;

/// Caches of glyphs, icons and styles fill during these.
const WARM_UP: u32 = 100;
/// How long GTK gets to let go of its own references, once the heap has no garbage.
const QUIET: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Debug)]
pub struct Report {
    opened: usize,
    views_alive: usize,
    widgets_alive: usize,
    calls_after_close: usize,
    /// `None` where there is no `/proc`.
    rss_growth_mb: Option<f64>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { opened, views_alive, widgets_alive, calls_after_close, .. } = self;
        let growth = self.rss_growth_mb.map_or("null".into(), |growth| format!("{growth:.1}"));
        write!(
            f,
            "{{\"opened\": {opened}, \"views_alive\": {views_alive}, \"widgets_alive\": \
             {widgets_alive}, \"calls_after_close\": {calls_after_close}, \"rss_growth_mb\": \
             {growth}}}"
        )
    }
}

#[derive(Default)]
struct Census {
    opened: Cell<usize>,
    views: RefCell<Vec<WeakRoot<Reader<'static>>>>,
    widgets: RefCell<Vec<glib::WeakRef<gtk::Widget>>>,
    calls: Cell<usize>,
}

impl Census {
    fn add_widgets(&self, widget: gtk::Widget) {
        self.widgets.borrow_mut().push(widget.downgrade());
        successors(widget.first_child(), |it| it.next_sibling())
            .for_each(|it| self.add_widgets(it));
    }

    /// The views and the widgets that are alive.
    fn survivors(&self) -> (usize, usize) {
        let (mut views, mut widgets) = (self.views.borrow_mut(), self.widgets.borrow_mut());
        views.retain(WeakRoot::is_alive);
        widgets.retain(|widget| widget.upgrade().is_some());
        (views.len(), widgets.len())
    }
}

/// Waits until the loop has freed all it can. Garbage left at the first reading would hide growth.
async fn wait_for_idle(heap: &HeapRef) {
    let (started, mut last_work) = (Instant::now(), Instant::now());
    while last_work.elapsed() < QUIET && started.elapsed() < PATIENCE {
        glib::timeout_future_with_priority(glib::Priority::LOW, Duration::from_millis(20)).await;
        if heap.may_have_garbage() {
            last_work = Instant::now();
        }
    }
}

pub fn run<'gc>(
    mc: &Mutation<'gc>,
    main: Gc<'gc, MainWindow<'gc>>,
    tabs: u32,
) -> impl Future<Output = Report> + use<> {
    // Each tab also listens to a signal and a property that outlive it.
    let (census, signal) = (Rc::new(Census::default()), gio::SimpleAction::new("probe", None));
    let property = mc.alloc(Property::with_equality(mc, (), |(), ()| false));
    let (seen, probe) = (Rc::clone(&census), signal.clone());
    let enrol = closure!(mc, [main, property], |mc, &reader: &Gc<Reader>| {
        let page = widget_of(mc, reader);
        seen.opened.update(|opened| opened + 1);
        seen.views.borrow_mut().push(mc.weak_root(reader));
        main.tabs.tab_label(&page).into_iter().chain([page]).for_each(|it| seen.add_widgets(it));
        let seen = Rc::clone(&seen);
        let count = closure!(mc, [], |_, ()| seen.calls.update(|calls| calls + 1));
        probe.on_delegate(mc, reader, "activate", count);
        effect!(mc, reader, [property, count], count.invoke(mc, &property.get(mc)));
    });
    main.opened.add_while(mc, main, enrol);

    let (main, property, heap) = (mc.root(main), mc.root(property), mc.heap());
    let window = main.with(|_, main| main.window.clone());
    churn(census, tabs, heap, window, main, move || {
        signal.activate(None);
        property.with(|mc, property| _ = property.set(mc, ()));
    })
}

async fn churn(
    census: Rc<Census>,
    tabs: u32,
    heap: HeapRef,
    window: gtk::Window,
    main: Root<MainWindow<'static>>,
    probe: impl Fn(),
) -> Report {
    let idle = || glib::timeout_future_with_priority(glib::Priority::LOW, Duration::ZERO);
    let (mut calls_after_close, mut rss_before) = (0, None);
    for tab in 1..=tabs {
        main.with(|mc, main| {
            let mail = main.mailbox.shown.get(mc, tab as usize % main.mailbox.shown.len(mc));
            MainWindow::read(main, mc, &mail.expect("the inbox is not empty"));
        });
        next_frame(&window).await;
        window.activate_action("mail.close-tab", None).expect("the window has this action");
        idle().await;

        census.calls.set(0);
        probe();
        calls_after_close += census.calls.get();
        census.survivors();
        if tab == WARM_UP.min(tabs) {
            wait_for_idle(&heap).await;
            rss_before = rss_mb();
        }
    }
    wait_for_idle(&heap).await;
    let (views_alive, widgets_alive) = census.survivors();
    let rss_growth_mb = rss_mb().map(|now| now - rss_before.unwrap_or(now));
    let opened = census.opened.get();
    Report { opened, views_alive, widgets_alive, calls_after_close, rss_growth_mb }
}

/// Waits until the window has been drawn again, unless it is hidden.
async fn next_frame(window: &gtk::Window) {
    let frame = || window.frame_clock().map(|clock| clock.frame_counter());
    let (before, started) = (frame(), Instant::now());
    while frame() == before && started.elapsed() < Duration::from_millis(100) {
        glib::timeout_future_with_priority(glib::Priority::LOW, Duration::from_millis(2)).await;
    }
}

fn rss_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

#[cfg(test)]
mod tests {
    use ephemeron::testing::LeakWatcher;

    use super::*;
    use crate::mailbox::Mailbox;
    use crate::{leak, server};

    /// The report on five tabs, and the types that the leak watcher names.
    fn churn_with(
        plant: impl for<'gc> FnOnce(&Mutation<'gc>, Gc<'gc, MainWindow<'gc>>),
    ) -> (Report, Vec<String>) {
        let heap = ephemeron_gtk::heap();
        let watcher = LeakWatcher::start(&heap, |_| {});
        let (window, churn) = heap.mutate(|mc| {
            let main = MainWindow::open(mc, Mailbox::new(mc, server::archive(20)));
            plant(mc, main);
            (main.window.clone(), run(mc, main, 5))
        });
        let report = glib::MainContext::default().block_on(churn);
        window.destroy();
        (report, Vec::from_iter(watcher.leaks().iter().map(|leak| leak.type_name().to_string())))
    }

    #[gtk::test]
    fn closed_tabs_leave_nothing() {
        let (report, leaks) = churn_with(|_, _| {});
        let counts = (report.views_alive, report.widgets_alive, report.calls_after_close);
        assert_eq!((report.opened, counts, leaks), (5, (0, 0, 0), vec![]));
    }

    #[gtk::test]
    fn a_root_in_a_widgets_closure_is_counted_and_reported() {
        let (report, leaks) = churn_with(leak::plant);
        assert_eq!((report.views_alive, leaks), (5, vec!["Reader".to_owned()]));
        assert!(report.widgets_alive >= 5, "{report}");
    }

    #[gtk::test]
    fn calls_to_a_tab_that_never_closes_are_counted() {
        let (report, _) = churn_with(|mc, main| {
            main.opened.listen(mc, main, |_, mc, &reader| {
                std::mem::forget(ephemeron_gtk::keep_open(mc, reader));
            });
        });
        assert_eq!(report.calls_after_close, 2 * (1 + 2 + 3 + 4 + 5));
    }
}
