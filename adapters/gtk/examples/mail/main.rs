//! A mail client with 100,000 messages.
//!
//! | Option | Does |
//! |---|---|
//! | `--churn N` | Opens and closes N tabs, with dialogs, windows and searches, prints what is left as JSON, and quits. |
//! | `--plant-leak` | Leaks each message's tab, for the leak watcher of a debug build to report. |

mod churn;
#[path = "../common/mod.rs"]
mod common;
mod compose;
mod folders;
mod leak;
mod mailbox;
mod messages;
mod move_dialog;
mod reader;
mod server;
mod widgets;
mod window;

use std::cell::OnceCell;

use ephemeron::testing::LeakWatcher;
use ephemeron_gtk::prelude::*;

use mailbox::Mailbox;
use window::MainWindow;

const MESSAGES: usize = 100_000;

fn main() -> glib::ExitCode {
    let app = gtk::Application::new(Some("org.example.Mail"), gio::ApplicationFlags::NON_UNIQUE);
    let (options, watcher) = (common::read_options(&app), OnceCell::new());
    ephemeron_gtk::run(&app, move |mc, app| {
        if cfg!(debug_assertions) {
            watcher.get_or_init(|| LeakWatcher::start(&mc.heap(), |leak| eprintln!("{leak}")));
        }
        widgets::load_style(include_str!("style.css"));
        let mailbox = Mailbox::new(mc, server::archive(MESSAGES));
        let main = MainWindow::open(mc, mailbox);
        app.add_window(&main.window);

        if options.get().plant_leak {
            leak::plant(mc, main);
        }
        if let Some(rounds) = options.get().churn {
            common::print_and_quit(app, churn::run(mc, main, rounds));
        } else {
            let receive = Delegate::new(mc, mailbox, Mailbox::receive);
            server::deliver_to(ephemeron_gtk::dispatcher(mc).delegate_port(mc, mailbox, receive));
        }
    })
}
