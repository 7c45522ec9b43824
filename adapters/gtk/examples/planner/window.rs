//! The main window.

use ephemeron_gtk::prelude::*;

use crate::board::Board;
use crate::common::widgets::{hbox, shortcuts};
use crate::editor::Editor;
use crate::plan::Plan;
use crate::projects::Projects;
use crate::tasks::TaskTable;

#[derive(Trace)]
pub struct MainWindow<'gc> {
    pub plan: Gc<'gc, Plan<'gc>>,
    pub projects: Gc<'gc, Projects<'gc>>,
    pub tasks: Gc<'gc, TaskTable<'gc>>,
    #[trace(skip)]
    pub window: gtk::Window,
}

impl<'gc> MainWindow<'gc> {
    pub fn open(mc: &Mutation<'gc>, plan: Gc<'gc, Plan<'gc>>) -> Gc<'gc, Self> {
        let (projects, tasks) = (Projects::new(mc, plan), TaskTable::new(mc, plan));
        let rule = gtk::Separator::new(gtk::Orientation::Vertical);
        let panes = hbox(0, &[&widget_of(mc, projects), &rule, &widget_of(mc, tasks)]);
        let header = gtk::HeaderBar::new();
        let button =
            |label, action| gtk::Button::builder().label(label).action_name(action).build();
        header.pack_start(&button("All projects", "plan.show-all"));
        header.pack_start(&button("Board", "plan.board"));
        header.pack_end(&button("Delete", "plan.delete"));
        header.pack_end(&button("Finish", "plan.finish"));
        header.pack_end(&button("Edit", "plan.edit"));
        let window = gtk::Window::builder().default_width(1120).default_height(700);
        let window = window.titlebar(&header).child(&panes).build();

        let this = view(mc, &window, Self { plan, projects, tasks, window: window.clone() });
        let title = plan.project.map(mc, |it| it.map_or("Planner".into(), |it| it.name.clone()));
        window.bind_one_way(mc, this, "title", title);
        tasks
            .activated
            .listen(mc, this, |this, mc, &task| _ = Editor::open(mc, &this.window, task));

        let has_project = plan.project.map(mc, |project| project.is_some());
        let has_one = plan.selected.map(mc, |tasks| tasks.len() == 1);
        let has_any = plan.selected.map(mc, |tasks| !tasks.is_empty());
        let commands = [
            ("show-all", Command::new(mc, this, Self::show_all).enabled_when(mc, has_project)),
            ("board", Command::new(mc, this, Self::board)),
            ("search", Command::new(mc, this, Self::search)),
            ("edit", Command::new(mc, this, Self::edit).enabled_when(mc, has_one)),
            ("finish", Command::new(mc, plan, Plan::finish_selected).enabled_when(mc, has_any)),
            ("delete", Command::new(mc, plan, Plan::delete_selected).enabled_when(mc, has_any)),
        ];
        insert_commands(mc, this, &window, "plan", commands);
        window.add_controller(shortcuts(&[
            ("<Control>b", "plan.board"),
            ("<Control>e", "plan.edit"),
            ("<Control>f", "plan.search"),
        ]));
        window.present();
        this
    }

    fn show_all(&self, mc: &Mutation<'gc>) {
        self.plan.project.set(mc, None);
    }

    fn board(&self, mc: &Mutation<'gc>) {
        Board::open(mc, &self.window, self.plan);
    }

    fn search(&self, _: &Mutation<'gc>) {
        self.tasks.pane.search.grab_focus();
    }

    fn edit(&self, mc: &Mutation<'gc>) {
        Editor::open(mc, &self.window, self.plan.selected.get(mc)[0]);
    }
}
