//! A project planner with 100,000 tasks: a tree, a table, a board in a second window, and a dialog.
//!
//! | Option | Does |
//! |---|---|
//! | `--churn N` | Opens and closes views for N rounds, prints what is left as JSON, and quits. |
//! | `--plant-leak` | Leaks an object for each dialog, for the churn to count. |
//! | `--time-search` | Times keystrokes in the search, beside GTK's own models, and quits. |

mod board;
mod churn;
#[path = "../common/mod.rs"]
mod common;
mod editor;
mod plan;
mod projects;
mod sample;
mod tasks;
mod timing;
mod window;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;

use ephemeron_gtk::prelude::*;

use window::MainWindow;

const TASKS: u32 = 100_000;

fn main() -> glib::ExitCode {
    let app = gtk::Application::new(Some("org.example.Planner"), gio::ApplicationFlags::NON_UNIQUE);
    let (wants_timing, options) = (read_timing_option(&app), common::read_options(&app));
    ephemeron_gtk::run(&app, move |mc, app| {
        common::widgets::load_style(include_str!("style.css"));
        let plan = sample::plan(mc, TASKS);
        if wants_timing.get() {
            return common::print_and_quit(app, timing::run(mc, plan));
        }
        let main = MainWindow::open(mc, plan);
        app.add_window(&main.window);
        if let Some(rounds) = options.get().churn {
            common::print_and_quit(app, churn::run(mc, main, rounds, options.get().plant_leak));
        }
    })
}

fn read_timing_option(app: &gtk::Application) -> Rc<Cell<bool>> {
    let (flags, help) = (glib::OptionFlags::NONE, "Time the search beside GTK's own models");
    app.add_main_option("time-search", 0.into(), flags, glib::OptionArg::None, help, None);
    let is_given = Rc::new(Cell::new(false));
    let read = Rc::clone(&is_given);
    app.connect_handle_local_options(move |_, given| {
        read.set(given.contains("time-search"));
        ControlFlow::Continue(())
    });
    is_given
}
