//! Goes in turn through a dialog, the board, a branch of the tree, and a search with a sort.

use ephemeron_gtk::prelude::*;

use crate::board::Board;
use crate::common::census::{Census, KINDS, Report};
use crate::editor::Editor;
use crate::window::MainWindow;

pub fn run<'gc>(
    mc: &Mutation<'gc>,
    main: Gc<'gc, MainWindow<'gc>>,
    rounds: u32,
    plants_leak: bool,
) -> impl Future<Output = Report> + use<> {
    let (census, main) = (Census::new(mc, &main.window), mc.root(main));
    census.run(rounds, async move |census, round| {
        let window = main.with(|mc, main| {
            let view = begin(mc, main, round)?;
            census.follow(mc, view);
            if plants_leak {
                std::mem::forget(mc.root(mc.alloc("a note on the task")));
            }
            Some(widget_of(mc, view))
        });
        census.look().await;
        if let Some(window) = window {
            let action = ["dialog.ok", "window.close"][(round % (2 * KINDS)).min(1) as usize];
            window.activate_action(action, None).expect("the window has this action");
        }
        main.with(|mc, main| {
            main.tasks.pane.table.sort_by_column(None, gtk::SortType::Ascending);
            main.projects.model.set_expanded(mc, 0, false);
            main.plan.query.set(mc, String::new());
            main.plan.selected.set(mc, Vec::new());
        });
    })
}

/// Returns the view that it has opened, if any.
fn begin<'gc>(
    mc: &Mutation<'gc>,
    main: Gc<'gc, MainWindow<'gc>>,
    round: u32,
) -> Option<AnyGc<'gc>> {
    let (plan, table) = (main.plan, &main.tasks.pane.table);
    let task = plan.tasks.get(round as usize % 20)?;
    plan.selected.set(mc, vec![task]);
    match round % KINDS {
        0 => return Some(Gc::erase(Editor::open(mc, &main.window, task))),
        1 => return Some(Gc::erase(Board::open(mc, &main.window, plan))),
        2 => {
            [0, 1].into_iter().for_each(|row| main.projects.model.set_expanded(mc, row, true));
            plan.project.set(mc, main.projects.model.get(2));
        }
        _ => {
            table.sort_by_column(
                table.columns().item(4).and_downcast_ref(),
                gtk::SortType::Descending,
            );
            plan.query.set(mc, "roof".into());
        }
    }
    None
}
