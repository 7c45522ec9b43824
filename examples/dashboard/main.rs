//! A terminal dashboard that shows what weak and strong subscriptions do to memory.
//!
//! Run it with `cargo run --release --example dashboard`. Open some panels, close them and collect.
//! Then press `s`, do the same, and press `w` to see what holds them.
//!
//! Start reading at `desk.rs`, which has the objects and their events, and then `app.rs`.

pub(crate) mod app;
pub(crate) mod desk;
pub(crate) mod history;
pub(crate) mod view;
pub(crate) mod worker;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event;

use app::App;

/// Runs the dashboard until the user quits.
pub(crate) fn main() -> ExitCode {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        eprintln!("dashboard: needs a terminal: run it in one, with no pipe or redirection");
        return ExitCode::FAILURE;
    }
    // This also installs a panic hook that restores the terminal.
    let outcome = ratatui::try_init().and_then(run);
    ratatui::restore();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("dashboard: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut terminal: DefaultTerminal) -> io::Result<()> {
    let (mut app, feed) = App::new();
    let worker = worker::spawn(feed);
    while !app.has_quit {
        if worker.is_finished() {
            return Err(io::Error::other("the feed's thread stopped"));
        }
        app.update();
        terminal.draw(|frame| view::draw(frame, &app))?;
        if event::poll(worker::INTERVAL)?
            && let Some(key) = event::read()?.as_key_press_event()
        {
            app.on_key(key);
        }
    }
    Ok(())
}
