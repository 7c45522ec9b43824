//! `run` reads the process's arguments and needs its main thread, so this has no test harness.

use std::cell::RefCell;
use std::rc::Rc;

use ephemeron_gtk::prelude::*;

/// Quitting commits the text that is being typed, and then runs the clean-up that saves it.
fn main() {
    let app = gtk::Application::builder().flags(gio::ApplicationFlags::NON_UNIQUE).build();
    if std::env::args().len() > 1 {
        // The test runner is listing or filtering, with options that GLib would refuse.
        return;
    }
    let saved = Rc::new(RefCell::new(None));
    let file = Rc::clone(&saved);
    ephemeron_gtk::run(&app, move |mc, app| {
        let (entry, file) = (gtk::Entry::new(), Rc::clone(&file));
        let window = gtk::ApplicationWindow::builder().application(app).child(&entry).build();
        let text = view(mc, &window, Property::new(mc, String::new()));
        entry.bind_edit(mc, text, *text);
        ephemeron::on_close(mc, text, move |text, mc| _ = file.replace(Some(text.get(mc))));
        entry.set_text("unfinished");
        app.quit();
    });
    assert_eq!(saved.take().as_deref(), Some("unfinished"));
}
