//! Times each key of a search until its frame has been drawn, here and with GTK's own models.
//!
//! Both sides show the same tasks, sorted by title, in the same pane. GTK's side has plain labels with
//! no bindings, and tells its filter when a search has only narrowed or widened.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use ephemeron_gtk::prelude::*;

use crate::common::widgets::number;
use crate::plan::{Plan, matches};
use crate::tasks::{COLUMNS, Pane, TaskTable};

/// Each is typed, and then erased, one key at a time.
const QUERIES: [&str; 3] = ["roof, e", "paint", "x 42"];

type Texts = [String; COLUMNS.len()];

pub fn run<'gc>(
    mc: &Mutation<'gc>,
    plan: Gc<'gc, Plan<'gc>>,
) -> impl Future<Output = String> + use<> {
    let ours = TaskTable::new(mc, plan).pane.clone();
    let by_title = ours.table.columns().item(1);
    ours.table.sort_by_column(by_title.and_downcast_ref(), gtk::SortType::Ascending);
    let theirs = with_gtks_models(plan.tasks.view(mc).to_vec(mc).into_iter().map(|task| {
        let (status, hours) = (task.status.get(mc).name(), task.hours.get(mc));
        [
            task.number.to_string(),
            task.title.get(mc),
            task.project.name.clone(),
            status.into(),
            hours.to_string(),
        ]
    }));
    async move {
        let [(ours, found), (theirs, expected)] = [time(ours).await, time(theirs).await];
        assert_eq!(found, expected, "the two searches found different numbers of tasks");
        let mut lines = vec!["ms a key      ours     GTK   ratio".to_owned()];
        let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
        let (median, worst) = (|it: &[f64]| it[it.len() / 2], |it: &[f64]| it[it.len() - 1]);
        for (name, of) in
            [("mean", mean as fn(&[f64]) -> f64), ("median", median), ("worst", worst)]
        {
            let (ours, theirs) = (of(&ours), of(&theirs));
            lines.push(format!("{name:<10}{ours:8.1}{theirs:8.1}{:8.2}", ours / theirs));
        }
        lines.join("\n")
    }
}

/// The milliseconds that the keys took, in rising order, and the number of rows after each key.
async fn time(pane: Pane) -> (Vec<f64>, Vec<u32>) {
    let window = gtk::Window::builder().default_width(890).default_height(700);
    let window = window.child(&pane.widget).visible(true).build();
    let painted = Rc::new(Cell::new(None));
    let (clock, mark) = (window.frame_clock().expect("it is shown"), Rc::clone(&painted));
    clock.connect_after_paint(move |_| mark.set(mark.get().or(Some(Instant::now()))));
    glib::timeout_future(Duration::from_secs(2)).await;

    let (mut times, mut counts) = (Vec::new(), Vec::new());
    let field = pane.search.delegate().expect("an entry has a text widget");
    let keys = |query: &'static str| query.chars().map(Some).chain(query.chars().map(|_| None));
    for key in QUERIES.into_iter().flat_map(keys) {
        painted.set(None);
        let pressed = Instant::now();
        // These are the signals that the keys are bound to.
        match key {
            Some(key) => field.emit_by_name::<()>("insert-at-cursor", &[&key.to_string()]),
            None => field.emit_by_name::<()>("backspace", &[]),
        }
        while painted.get().is_none() || pressed.elapsed() < Duration::from_millis(400) {
            glib::timeout_future(Duration::from_millis(50)).await;
        }
        times.extend(painted.get().map(|drawn| (drawn - pressed).as_secs_f64() * 1e3));
        counts.extend(pane.table.model().map(|model| model.n_items()));
    }
    window.destroy();
    times.sort_by(f64::total_cmp);
    (times, counts)
}

fn with_gtks_models(tasks: impl Iterator<Item = Texts>) -> Pane {
    let (pane, query) = (Pane::new(), Rc::new(RefCell::new(String::new())));
    let store = gio::ListStore::from_iter(tasks.map(glib::BoxedAnyObject::new));
    let by_title = gtk::CustomSorter::new(|a, b| texts(a)[1].cmp(&texts(b)[1]).into());
    let wanted = Rc::clone(&query);
    let filter = gtk::CustomFilter::new(move |task| matches(&texts(task)[1], &wanted.borrow()));
    let sorted = gtk::SortListModel::new(Some(store), Some(by_title));
    let found = gtk::FilterListModel::new(Some(sorted), Some(filter.clone()));
    pane.table.set_model(Some(&gtk::MultiSelection::new(Some(found.clone()))));

    for (index, (title, width)) in COLUMNS.into_iter().enumerate() {
        let factory = gtk::SignalListItemFactory::new();
        factory.connect_setup(|_, cell| {
            let label = gtk::Label::builder().xalign(0.0).ellipsize(gtk::pango::EllipsizeMode::End);
            cell.set_property("child", label.build());
        });
        factory.connect_bind(move |_, cell| {
            let cell = cell.downcast_ref::<gtk::ListItem>().expect("cells are list items");
            if let Some((label, task)) = cell.child().and_downcast::<gtk::Label>().zip(cell.item())
            {
                label.set_label(&texts(&task)[index]);
            }
        });
        let column = gtk::ColumnViewColumn::builder().title(title).factory(&factory);
        pane.table.append_column(&column.fixed_width(width).expand(index == 1).build());
    }

    let summary = pane.summary.clone();
    pane.search.connect_changed(move |search| {
        let (new, old) = (search.text(), query.replace(search.text().into()));
        filter.changed(match (new.contains(&old), old.contains(&*new)) {
            (true, _) => gtk::FilterChange::MoreStrict,
            (_, true) => gtk::FilterChange::LessStrict,
            _ => gtk::FilterChange::Different,
        });
        summary.set_label(&format!("{} tasks, 0 selected", number(found.n_items() as usize)));
    });
    pane
}

fn texts(task: &glib::Object) -> std::cell::Ref<'_, Texts> {
    task.downcast_ref::<glib::BoxedAnyObject>().expect("the store holds boxes").borrow()
}
