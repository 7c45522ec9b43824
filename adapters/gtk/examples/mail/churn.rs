//! Opens a message in each round, and in turn a reply, a dialog, a window of its own and a search.

use ephemeron_gtk::prelude::*;

use crate::common::census::{Census, KINDS, Report};
use crate::move_dialog::MoveDialog;
use crate::window::{MainWindow, dismiss};

pub fn run<'gc>(
    mc: &Mutation<'gc>,
    main: Gc<'gc, MainWindow<'gc>>,
    rounds: u32,
) -> impl Future<Output = Report> + use<> {
    let (census, main) = (Census::new(mc, &main.window), mc.root(main));
    census.run(rounds, async move |census, round| {
        let pages = main.with(|mc, main| open(census, mc, main, round));
        census.look().await;
        main.with(|mc, main| {
            batch(mc, || (main.mailbox.query.set(mc, String::new()), main.mailbox.order.set(mc, 0)))
        });
        pages.iter().for_each(dismiss);
    })
}

/// Returns the widgets of the views that it has opened.
fn open<'gc>(
    census: &Census,
    mc: &Mutation<'gc>,
    main: Gc<'gc, MainWindow<'gc>>,
    round: u32,
) -> Vec<gtk::Widget> {
    let shown = main.mailbox.shown;
    let mail = shown.get(mc, round as usize % shown.len(mc)).expect("the inbox is not empty");
    let was_unread = mail.unread.get(mc);
    let reader = MainWindow::open_reader(main, mc, mail);
    // Each unread message takes objects to count, and the rounds must leave that number alone.
    mail.unread.set(mc, was_unread);
    let mut views = vec![Gc::erase(reader)];
    match round % KINDS {
        0 => views.push(Gc::erase(main.add_draft(mc))),
        1 => views.push(Gc::erase(MoveDialog::open(mc, &main.window, mail))),
        2 => widget_of(mc, reader).activate_action("reader.pop-out", None).expect("it has that"),
        _ => batch(mc, || {
            main.mailbox.query.set(mc, mail.letter.name.to_string());
            main.mailbox.order.set(mc, 1);
        }),
    }
    views.iter().for_each(|&view| census.follow(mc, view));
    Vec::from_iter(views.into_iter().map(|view| widget_of(mc, view)))
}

#[cfg(test)]
mod tests {
    use ephemeron::testing::LeakWatcher;

    use super::*;
    use crate::mailbox::Mailbox;
    use crate::{leak, server};

    /// The report on eight rounds, and the types that the leak watcher names.
    fn churn_with(
        plant: impl for<'gc> FnOnce(&Mutation<'gc>, Gc<'gc, MainWindow<'gc>>),
    ) -> (Report, Vec<String>) {
        let heap = ephemeron_gtk::heap();
        let watcher = LeakWatcher::start(&heap, |_| {});
        let (window, churn) = heap.mutate(|mc| {
            let main = MainWindow::open(mc, Mailbox::new(mc, server::archive(20)));
            plant(mc, main);
            (main.window.clone(), run(mc, main, 8))
        });
        let report = glib::MainContext::default().block_on(churn);
        window.destroy();
        (report, Vec::from_iter(watcher.leaks().iter().map(|leak| leak.type_name().to_string())))
    }

    #[gtk::test]
    fn closed_views_leave_nothing() {
        let (report, leaks) = churn_with(|_, _| {});
        let counts = (report.views_alive, report.widgets_alive, report.calls_after_close);
        assert_eq!((counts, report.objects_added, leaks), ((0, 0, 0), 0, vec![]));
    }

    #[gtk::test]
    fn a_root_in_a_widgets_closure_is_counted_and_reported() {
        let (report, leaks) = churn_with(leak::plant);
        assert_eq!((report.views_alive, leaks), (8, vec!["Reader".to_owned()]));
        assert!(report.widgets_alive >= 8, "{report}");
    }

    #[gtk::test]
    fn a_leak_of_objects_that_are_not_views_is_counted() {
        let (report, _) = churn_with(|mc, main| {
            main.opened.listen(mc, main, |_, mc, _| std::mem::forget(mc.root(mc.alloc(0))));
        });
        assert_eq!((report.views_alive, report.objects_added), (0, 4));
    }

    #[gtk::test]
    fn calls_to_a_tab_that_never_closes_are_counted() {
        let (report, _) = churn_with(|mc, main| {
            main.opened.listen(mc, main, |_, mc, &reader| {
                std::mem::forget(ephemeron_gtk::keep_open(mc, reader));
            });
        });
        assert_eq!(report.calls_after_close, 2 * (1..=8).sum::<usize>());
    }
}
