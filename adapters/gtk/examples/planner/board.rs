//! The second window: the open project's tasks, in a lane for each status.

use ephemeron::reactive::Group;
use ephemeron_gtk::prelude::*;

use crate::common::widgets::{label, line, number, scrolled, styled, vbox};
use crate::editor::Editor;
use crate::plan::{Plan, Status, Task};

type Lane<'gc> = Group<'gc, Status, Gc<'gc, Task<'gc>>>;

#[derive(Trace)]
pub struct Board<'gc> {
    plan: Gc<'gc, Plan<'gc>>,
}

impl<'gc> Board<'gc> {
    pub fn open(
        mc: &Mutation<'gc>,
        parent: &gtk::Window,
        plan: Gc<'gc, Plan<'gc>>,
    ) -> Gc<'gc, Self> {
        let lanes = gtk::ListView::builder().orientation(gtk::Orientation::Horizontal).build();
        let window = gtk::Window::builder().title("Board").titlebar(&gtk::HeaderBar::new());
        let window = window.transient_for(parent).destroy_with_parent(true).default_height(520);
        let window = window.child(&styled("board", lanes.clone())).build();
        let this = view(mc, &window, Self { plan });

        let tasks = plan.in_project(mc, plan.tasks.view(mc));
        let model =
            ListModel::new(mc, this, &tasks.group_by(mc, (), |(), mc, task| task.status.get(mc)));
        lanes.set_model(Some(&gtk::NoSelection::new(Some(model.model()))));
        lanes.set_factory(Some(&model.factory(mc, this, Self::lane)));
        window.present();
        this
    }

    fn lane(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        lane: Gc<'gc, Row<'gc, Lane<'gc>>>,
    ) -> gtk::Box {
        let (heading, cards) = (label("lane-heading", ""), gtk::ListView::default());
        let tasks = ListView::follow(mc, lane.item());
        let title = computed!(mc, [lane, tasks], {
            format!("{}  ·  {}", lane.item().get(mc).key.name(), number(tasks.len(mc)))
        });
        heading.bind_one_way(mc, lane, "label", title);

        // The table and all the lanes share one selection.
        let model = ListModel::new(mc, lane, &tasks);
        cards.set_model(Some(&model.multi_selection(mc, lane, this.plan.selected)));
        cards.set_factory(Some(&model.factory(mc, lane, |_, mc, row| {
            let card = line("card", "");
            let title = row.item().then(mc, |task: Gc<Task>| task.title).or(mc, String::new());
            card.bind_one_way(mc, row, "label", title);
            card
        })));
        connect!(mc, lane, [model], cards, connect_activate, |cards, position| {
            if let Some((window, task)) = cards.root().and_downcast().zip(model.get(position)) {
                Editor::open(mc, &window, task);
            }
        });
        let widget = vbox(6, &[&heading, &scrolled(&cards)]);
        widget.set_width_request(250);
        widget
    }
}
