//! Made-up projects and tasks, which are the same each time.

use ephemeron::ObservableList;
use ephemeron::reactive::prelude::*;

use crate::plan::{Plan, Project, Status, Task};

const LEVELS: [&[&str]; 3] = [
    &["Harbour bridge", "City library", "Tram depot", "North school"],
    &["Design", "Permits", "Building"],
    &["Stage 1", "Stage 2", "Stage 3"],
];
const VERBS: [&str; 8] =
    ["Review", "Order", "Inspect", "Draw", "Repair", "Measure", "Price", "Paint"];
const THINGS: [&str; 10] = [
    "roof", "stairs", "windows", "drains", "lighting", "railings", "doors", "lifts", "signs",
    "floor",
];
const PLACES: [&str; 6] = ["east wing", "west wing", "main hall", "basement", "yard", "annex"];

pub fn plan<'gc>(mc: &Mutation<'gc>, tasks: u32) -> Gc<'gc, Plan<'gc>> {
    let (mut leaves, mut random) = (Vec::new(), fastrand::Rng::with_seed(7));
    let projects = ObservableList::from(projects(mc, None, &LEVELS, &mut leaves));
    let task = |number| {
        let [verb, thing, place] =
            [&VERBS[..], &THINGS, &PLACES].map(|it| it[random.usize(..it.len())]);
        mc.alloc(Task {
            number,
            project: leaves[random.usize(..leaves.len())],
            title: Property::new(mc, format!("{verb} the {thing}, {place} {}", random.u32(1..100))),
            hours: Property::new(mc, random.u32(1..40)),
            status: Property::new(mc, Status::ALL[random.usize(..4)]),
        })
    };
    mc.alloc(Plan {
        projects,
        tasks: (1..=tasks).map(task).collect(),
        project: Property::by_identity(mc, None),
        query: Property::new(mc, String::new()),
        selected: Property::by_identity(mc, Vec::new()),
    })
}

fn projects<'gc>(
    mc: &Mutation<'gc>,
    parent: Option<Gc<'gc, Project<'gc>>>,
    levels: &[&[&str]],
    leaves: &mut Vec<Gc<'gc, Project<'gc>>>,
) -> Vec<Gc<'gc, Project<'gc>>> {
    let Some((names, deeper)) = levels.split_first() else {
        leaves.extend(parent);
        return Vec::new();
    };
    let project = |name: &&str| {
        let project =
            mc.alloc(Project { name: name.to_string(), parent, children: ObservableList::new() });
        project.children.extend(mc, projects(mc, Some(project), deeper, leaves));
        project
    };
    names.iter().map(project).collect()
}
