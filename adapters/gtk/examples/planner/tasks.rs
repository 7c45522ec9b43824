//! The table of tasks, with its search field.

use ephemeron_gtk::prelude::*;

use crate::common::widgets::{label, number, scrolled, styled, vbox};
use crate::plan::{Plan, Task};

pub const COLUMNS: [(&str, i32); 5] =
    [("Number", 90), ("Title", 380), ("Project", 130), ("Status", 110), ("Hours", 80)];

/// The widgets, which know nothing of the tasks.
#[derive(Clone)]
pub struct Pane {
    pub widget: gtk::Box,
    pub search: gtk::SearchEntry,
    pub table: gtk::ColumnView,
    pub summary: gtk::Label,
}

impl Pane {
    pub fn new() -> Self {
        let search =
            styled("search", gtk::SearchEntry::builder().placeholder_text("Search").build());
        let (table, summary) =
            (gtk::ColumnView::builder().hexpand(true).build(), label("summary", ""));
        let widget = vbox(0, &[&search, &scrolled(&table), &gtk::Separator::default(), &summary]);
        Self { widget, search, table, summary }
    }
}

#[derive(Trace)]
pub struct TaskTable<'gc> {
    pub activated: Event<'gc, Gc<'gc, Task<'gc>>>,
    model: ListModel<'gc, Gc<'gc, Task<'gc>>>,
    #[trace(skip)]
    pub pane: Pane,
}

impl<'gc> TaskTable<'gc> {
    pub fn new(mc: &Mutation<'gc>, plan: Gc<'gc, Plan<'gc>>) -> Gc<'gc, Self> {
        let pane = Pane::new();
        let table = Table::<Gc<Task>>::new(mc, &pane.table);
        let shown = plan.found(mc, plan.in_project(mc, table.sorted(mc, &plan.tasks)));
        let this = view_with(mc, &pane.widget, |owner| Self {
            activated: Event::new(),
            model: ListModel::new(mc, owner, &shown),
            pane: pane.clone(),
        });

        let [serial, title, project, status, hours] = COLUMNS.map(|(title, _)| title);
        let columns = [
            table.text_column(mc, this, serial, |_, task| task.number),
            table.edit_column(mc, this, title, |task| task.title),
            table.text_column(mc, this, project, |_, task| task.project.name.clone()),
            table.text_column(mc, this, status, |mc, task| task.status.get(mc).name()),
            table.edit_column(mc, this, hours, |task| task.hours),
        ];
        columns.iter().zip(COLUMNS).for_each(|(column, (_, width))| column.set_fixed_width(width));
        columns[1].set_expand(true);
        table.sort_by(mc, &columns[3], |mc, task| task.status.get(mc));

        pane.table.set_model(Some(&this.model.multi_selection(mc, this, plan.selected)));
        connect!(mc, this, pane.table, connect_activate, |_, position| {
            this.model.get(position).inspect(|task| this.activated.raise(mc, task));
        });
        pane.search.bind_two_way(mc, this, "text", plan.query);
        let summary = computed!(mc, [plan, shown], {
            let (shown, selected) = (shown.len(mc), plan.selected.with(mc, Vec::len));
            format!("{} tasks, {} selected", number(shown), number(selected))
        });
        pane.summary.bind_one_way(mc, this, "label", summary);
        this
    }
}
