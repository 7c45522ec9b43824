//! The dialog that edits a task. It works on copies, so Cancel has nothing to undo.

use ephemeron_gtk::prelude::*;

use crate::common::widgets::{dialog, label};
use crate::plan::{Status, Task};

#[derive(Trace)]
pub struct Editor<'gc> {
    task: Gc<'gc, Task<'gc>>,
    title: Property<'gc, String>,
    hours: Property<'gc, u32>,
    status: Property<'gc, u32>,
}

impl<'gc> Editor<'gc> {
    pub fn open(
        mc: &Mutation<'gc>,
        parent: &gtk::Window,
        task: Gc<'gc, Task<'gc>>,
    ) -> Gc<'gc, Self> {
        let entry = || gtk::Entry::builder().activates_default(true).hexpand(true).build();
        let (title, hours, problem) = (entry(), entry(), label("problem", ""));
        let status = gtk::DropDown::from_strings(&Status::ALL.map(Status::name));
        let form = gtk::Grid::builder().row_spacing(8).column_spacing(12).build();
        let fields: [&gtk::Widget; 4] =
            [title.as_ref(), status.as_ref(), hours.as_ref(), problem.as_ref()];
        for (row, (name, field)) in
            (0..).zip(["Title", "Status", "Hours", ""].into_iter().zip(fields))
        {
            form.attach(&label("quiet", name), 0, row, 1, 1);
            form.attach(field, 1, row, 1, 1);
        }
        let window = dialog(parent, &format!("Task {}", task.number), &form);

        let copy = Self {
            task,
            title: Property::new(mc, task.title.get(mc)),
            hours: Property::new(mc, task.hours.get(mc)),
            status: Property::new(mc, task.status.get(mc) as u32),
        };
        let (this, typed) = (view(mc, &window, copy), Property::new(mc, String::new()));
        title.bind_two_way(mc, this, "text", this.title);
        status.bind_two_way(mc, this, "selected", this.status);
        let parse = |text: &String| text.parse().or(Err("Give a whole number of hours"));
        let error = bind_converted(mc, this, this.hours, typed, u32::to_string, parse).error();
        hours.bind_two_way(mc, this, "text", typed);
        problem.bind_one_way(mc, this, "label", error.map(mc, |it| it.clone().unwrap_or_default()));

        let is_valid = computed!(mc, [this, error], {
            error.get(mc).is_none() && !this.title.get(mc).trim().is_empty()
        });
        let ok = Command::new(mc, this, Self::ok).enabled_when(mc, is_valid);
        insert_commands(mc, this, &window, "dialog", [("ok", ok)]);
        window.present();
        this
    }

    fn ok(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        this.task.title.set(mc, this.title.get(mc));
        this.task.hours.set(mc, this.hours.get(mc));
        this.task.status.set(mc, Status::ALL[this.status.get(mc) as usize]);
        _ = widget_of(mc, this).activate_action("window.close", None);
    }
}
