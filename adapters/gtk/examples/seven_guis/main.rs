//! Windows for the seven tasks of the 7GUIs benchmark, whose view models are in the package
//! `seven-guis`. The first window has a button for each task.

mod cells;
mod circles;
mod counter;
mod crud;
mod flight;
mod temperature;
mod timer;
#[expect(dead_code, reason = "the other examples use the rest")]
#[path = "../common/widgets.rs"]
mod widgets;

use ephemeron_gtk::prelude::*;

use widgets::{load_style, styled, vbox};

/// Makes a task's view model and widgets, as a view of the window.
type Build = fn(&Mutation<'_>, &gtk::Window) -> gtk::Box;

const TASKS: [(&str, Build); 7] = [
    ("Counter", counter::build),
    ("Temperature converter", temperature::build),
    ("Flight booker", flight::build),
    ("Timer", timer::build),
    ("CRUD", crud::build),
    ("Circle drawer", circles::build),
    ("Cells", cells::build),
];

fn main() -> glib::ExitCode {
    let app =
        gtk::Application::new(Some("org.example.SevenGuis"), gio::ApplicationFlags::NON_UNIQUE);
    ephemeron_gtk::run(&app, |mc, app| {
        load_style(include_str!("style.css"));
        let buttons = vbox(6, &[]);
        let launcher = view(mc, &buttons, ());
        for (title, build) in TASKS {
            let (open, app) = (gtk::Button::with_label(title), app.clone());
            connect!(mc, launcher, open, connect_clicked, |_| {
                present(&app, title, |window| build(mc, window));
            });
            buttons.append(&open);
        }
        present(app, "7GUIs", |_| buttons);
    })
}

fn present(app: &gtk::Application, title: &str, build: impl FnOnce(&gtk::Window) -> gtk::Box) {
    let window = gtk::Window::builder().application(app).title(title).build();
    window.set_titlebar(Some(&gtk::HeaderBar::new()));
    window.set_child(Some(&styled("page", build(&window))));
    window.present();
}

fn button(label: &str, action: &str) -> gtk::Button {
    gtk::Button::builder().label(label).action_name(action).build()
}

fn entry<'gc, O>(mc: &Mutation<'gc>, owner: Gc<'gc, O>, text: Property<'gc, String>) -> gtk::Entry {
    let entry = gtk::Entry::new();
    entry.bind_two_way(mc, owner, "text", text);
    entry
}

fn slider<'gc, O>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    (min, max): (f64, f64),
    value: Property<'gc, f64>,
) -> gtk::Scale {
    let slider = gtk::Scale::with_range(gtk::Orientation::Horizontal, min, max, 1.0);
    slider.set_hexpand(true);
    slider.adjustment().bind_two_way(mc, owner, "value", value);
    slider
}

fn text(text: &str) -> gtk::Label {
    gtk::Label::builder().label(text).xalign(0.0).build()
}
