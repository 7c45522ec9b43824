//! The view model, which knows nothing of GTK.

use std::iter::successors;

use ephemeron::ObservableList;
use ephemeron::reactive::prelude::*;

#[derive(Trace)]
pub struct Project<'gc> {
    pub name: String,
    pub parent: Option<Gc<'gc, Project<'gc>>>,
    pub children: ObservableList<'gc, Gc<'gc, Project<'gc>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Trace)]
pub enum Status {
    Planned,
    Started,
    Blocked,
    Done,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Planned, Self::Started, Self::Blocked, Self::Done];

    pub fn name(self) -> &'static str {
        ["Planned", "Started", "Blocked", "Done"][self as usize]
    }
}

#[derive(Trace)]
pub struct Task<'gc> {
    pub number: u32,
    pub project: Gc<'gc, Project<'gc>>,
    pub title: Property<'gc, String>,
    pub hours: Property<'gc, u32>,
    pub status: Property<'gc, Status>,
}

pub type Tasks<'gc> = ListView<'gc, Gc<'gc, Task<'gc>>>;

#[derive(Trace)]
pub struct Plan<'gc> {
    pub projects: ObservableList<'gc, Gc<'gc, Project<'gc>>>,
    pub tasks: ObservableList<'gc, Gc<'gc, Task<'gc>>>,
    /// The project whose tasks are shown, with those of the projects below it. `None` shows all.
    pub project: Property<'gc, Option<Gc<'gc, Project<'gc>>>>,
    pub query: Property<'gc, String>,
    pub selected: Property<'gc, Vec<Gc<'gc, Task<'gc>>>>,
}

impl<'gc> Plan<'gc> {
    pub fn in_project(&self, mc: &Mutation<'gc>, tasks: Tasks<'gc>) -> Tasks<'gc> {
        tasks.filter_with(mc, self.project, |project, mc, task| {
            let mut around = successors(Some(task.project), |project| project.parent);
            project.get(mc).is_none_or(|project| around.any(|it| Gc::ptr_eq(it, project)))
        })
    }

    pub fn found(&self, mc: &Mutation<'gc>, tasks: Tasks<'gc>) -> Tasks<'gc> {
        tasks.filter_with(mc, self.query, |query, mc, task| {
            query.with(mc, |query| task.title.with(mc, |title| matches(title, query)))
        })
    }

    pub fn finish_selected(&self, mc: &Mutation<'gc>) {
        self.selected.get(mc).iter().for_each(|task| _ = task.status.set(mc, Status::Done));
    }

    pub fn delete_selected(&self, mc: &Mutation<'gc>) {
        let mut doomed = Vec::from_iter(self.selected.get(mc).iter().map(|task| task.number));
        doomed.sort_unstable();
        self.tasks.retain(mc, |task| doomed.binary_search(&task.number).is_err());
    }
}

/// Whether `title` contains `query`, in either case of ASCII letters.
pub fn matches(title: &str, query: &str) -> bool {
    let is_query = |part: &[u8]| part.eq_ignore_ascii_case(query.as_bytes());
    query.is_empty() || title.as_bytes().windows(query.len()).any(is_query)
}
