//! A mail client with 100,000 messages.
//!
//! | Option | Does |
//! |---|---|
//! | `--churn N` | Opens and closes N tabs, prints what is left of them as JSON, and quits. |
//! | `--plant-leak` | Leaks each message's tab, for the leak watcher of a debug build to report. |

mod churn;
mod compose;
mod folders;
mod leak;
mod mailbox;
mod messages;
mod reader;
mod server;
mod widgets;
mod window;

use std::cell::{Cell, OnceCell};
use std::ops::ControlFlow;
use std::rc::Rc;

use ephemeron::testing::LeakWatcher;
use ephemeron_gtk::prelude::*;
use glib::{OptionArg, OptionFlags};

use mailbox::Mailbox;
use window::MainWindow;

const MESSAGES: usize = 100_000;

#[derive(Clone, Copy, Default)]
struct Options {
    churn: Option<u32>,
    plant_leak: bool,
}

fn main() -> glib::ExitCode {
    let app = gtk::Application::new(Some("org.example.Mail"), gio::ApplicationFlags::NON_UNIQUE);
    let (options, watcher) = (read_options(&app), OnceCell::new());
    ephemeron_gtk::run(&app, move |mc, app| {
        if cfg!(debug_assertions) {
            watcher.get_or_init(|| LeakWatcher::start(&mc.heap(), |leak| eprintln!("{leak}")));
        }
        widgets::load_style();
        let mailbox = Mailbox::new(mc, server::archive(MESSAGES));
        let main = MainWindow::open(mc, mailbox);
        app.add_window(&main.window);

        if options.get().plant_leak {
            leak::plant(mc, main);
        }
        if let Some(tabs) = options.get().churn {
            let (churn, app) = (churn::run(mc, main, tabs), app.clone());
            glib::spawn_future_local(async move {
                let report = churn.await;
                app.quit();
                println!("{report}");
            });
        } else {
            let receive = Delegate::new(mc, mailbox, Mailbox::receive);
            server::deliver_to(ephemeron_gtk::dispatcher(mc).delegate_port(mc, mailbox, receive));
        }
    })
}

/// The options, which are filled in before `app` is activated.
fn read_options(app: &gtk::Application) -> Rc<Cell<Options>> {
    let add = |name, arg, help, value| {
        app.add_main_option(name, 0.into(), OptionFlags::NONE, arg, help, value);
    };
    add("churn", OptionArg::Int, "Open and close N tabs, and print what is left", Some("N"));
    add("plant-leak", OptionArg::None, "Leak every message's tab", None);

    let options = Rc::new(Cell::default());
    let read = Rc::clone(&options);
    app.connect_handle_local_options(move |_, given| {
        let churn = given.lookup::<i32>("churn").ok().flatten();
        let Ok(churn) = churn.map(u32::try_from).transpose() else {
            eprintln!("--churn needs a number of tabs, which cannot be negative");
            return ControlFlow::Break(glib::ExitCode::FAILURE);
        };
        read.set(Options { churn, plant_leak: given.contains("plant-leak") });
        ControlFlow::Continue(())
    });
    options
}
