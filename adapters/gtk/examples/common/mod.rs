//! What the examples share: layout, options, and the count of what a churn leaves.

pub mod census;
pub mod widgets;

use std::cell::Cell;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::rc::Rc;

use gtk::glib::{self, OptionArg, OptionFlags};
use gtk::prelude::*;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub churn: Option<u32>,
    pub plant_leak: bool,
}

/// The options, which are filled in before `app` is activated.
pub fn read_options(app: &gtk::Application) -> Rc<Cell<Options>> {
    let add = |name, arg, help, value| {
        app.add_main_option(name, 0.into(), OptionFlags::NONE, arg, help, value);
    };
    add(
        "churn",
        OptionArg::Int,
        "Open and close views for N rounds, and print what is left",
        Some("N"),
    );
    add("plant-leak", OptionArg::None, "Leak on purpose", None);

    let options = Rc::new(Cell::default());
    let read = Rc::clone(&options);
    app.connect_handle_local_options(move |_, given| {
        let churn = given.lookup::<i32>("churn").ok().flatten();
        let Ok(churn) = churn.map(u32::try_from).transpose() else {
            eprintln!("--churn needs a number of rounds, which cannot be negative");
            return ControlFlow::Break(glib::ExitCode::FAILURE);
        };
        read.set(Options { churn, plant_leak: given.contains("plant-leak") });
        ControlFlow::Continue(())
    });
    options
}

pub fn print_and_quit(app: &gtk::Application, report: impl Future<Output: Display> + 'static) {
    let (app, running) = (app.clone(), app.hold());
    glib::spawn_future_local(async move {
        println!("{}", report.await);
        app.quit();
        drop(running);
    });
}
