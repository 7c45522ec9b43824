//! The tree of projects.

use ephemeron_gtk::prelude::*;

use crate::common::widgets::{line, scrolled, styled};
use crate::plan::{Plan, Project};

#[derive(Trace)]
pub struct Projects<'gc> {
    pub model: ListModel<'gc, Gc<'gc, Project<'gc>>>,
}

impl<'gc> Projects<'gc> {
    pub fn new(mc: &Mutation<'gc>, plan: Gc<'gc, Plan<'gc>>) -> Gc<'gc, Self> {
        let list = styled("projects", gtk::ListView::default());
        let pane = scrolled(&list);
        pane.set_width_request(230);
        pane.set_hexpand(false);
        let this = view_with(mc, &pane, |owner| {
            let children = closure!(mc, [], |mc, project: &Gc<Project>| project.children.view(mc));
            Self { model: ListModel::tree(mc, owner, &plan.projects, children) }
        });
        list.set_model(Some(&this.model.selection(mc, this, plan.project)));
        list.set_factory(Some(&this.model.factory(mc, this, |_, mc, row| {
            let name = line("project", "");
            name.bind_one_way(mc, row, "label", row.item().map(mc, |project| project.name.clone()));
            Row::expander(row, mc, &name)
        })));
        this
    }
}
