//! The terminal and the frame loop.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{panic, thread};

use dashboard::app::App;
use dashboard::{view, worker};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event;

/// Runs the dashboard until the user quits.
fn main() -> ExitCode {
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
    let panics = forward_panics();
    worker::spawn(feed);
    while !app.has_quit {
        if let Ok(report) = panics.try_recv() {
            return Err(io::Error::other(format!("the feed's thread {report}")));
        }
        app.update();
        // A burst of keys is drawn once.
        if !event::poll(Duration::ZERO)? {
            terminal.draw(|frame| view::draw(frame, &app))?;
            app.idle();
        }
        if event::poll(worker::INTERVAL)?
            && let Some(key) = event::read()?.as_key_press_event()
        {
            app.on_key(key);
        }
    }
    Ok(())
}

/// Brings other threads' panics to this one, which would otherwise draw over their messages.
fn forward_panics() -> Receiver<String> {
    let (sender, reports) = mpsc::channel();
    let (restore_and_print, ui_thread) = (panic::take_hook(), thread::current().id());
    panic::set_hook(Box::new(move |info| {
        if thread::current().id() == ui_thread || sender.send(info.to_string()).is_err() {
            restore_and_print(info);
        }
    }));
    reports
}
