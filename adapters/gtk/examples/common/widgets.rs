//! Plain GTK: shorthand for layout.

use gtk::prelude::*;
use gtk::{Orientation, gdk, pango};

pub fn load_style(css: &str) {
    let style = gtk::CssProvider::new();
    style.load_from_data(css);
    let display = gdk::Display::default().expect("GTK has been started");
    let priority = gtk::STYLE_PROVIDER_PRIORITY_APPLICATION;
    gtk::style_context_add_provider_for_display(&display, &style, priority);
}

pub fn hbox(spacing: i32, children: &[&dyn AsRef<gtk::Widget>]) -> gtk::Box {
    let container = gtk::Box::new(Orientation::Horizontal, spacing);
    children.iter().for_each(|child| container.append(child.as_ref()));
    container
}

pub fn vbox(spacing: i32, children: &[&dyn AsRef<gtk::Widget>]) -> gtk::Box {
    let container = hbox(spacing, children);
    container.set_orientation(Orientation::Vertical);
    container
}

pub fn styled<W: IsA<gtk::Widget>>(class: &str, widget: W) -> W {
    widget.add_css_class(class);
    widget
}

pub fn label(class: &str, text: &str) -> gtk::Label {
    styled(class, gtk::Label::builder().label(text).xalign(0.0).build())
}

/// A label that takes the spare width, and is cut short if it needs more.
pub fn line(class: &str, text: &str) -> gtk::Label {
    let line = label(class, text);
    line.set_hexpand(true);
    line.set_ellipsize(pango::EllipsizeMode::End);
    line
}

pub fn scrolled(child: &impl IsA<gtk::Widget>) -> gtk::ScrolledWindow {
    let window = gtk::ScrolledWindow::builder().hscrollbar_policy(gtk::PolicyType::Never);
    window.vexpand(true).child(child).build()
}

pub fn shortcuts(keys_and_actions: &[(&str, &str)]) -> gtk::ShortcutController {
    let controller = gtk::ShortcutController::new();
    controller.set_propagation_phase(gtk::PropagationPhase::Capture);
    for &(keys, action) in keys_and_actions {
        let keys = gtk::ShortcutTrigger::parse_string(keys);
        controller.add_shortcut(gtk::Shortcut::new(keys, Some(gtk::NamedAction::new(action))));
    }
    controller
}

/// With commas between the thousands.
pub fn number(n: usize) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", number(n / 1000), n % 1000) }
}

/// A modal window with `content` above the buttons Cancel and OK. OK is the action `dialog.ok`.
pub fn dialog(parent: &gtk::Window, title: &str, content: &impl IsA<gtk::Widget>) -> gtk::Window {
    let button = |label, action| gtk::Button::builder().label(label).action_name(action).build();
    let ok = styled("suggested-action", button("OK", "dialog.ok"));
    let buttons = hbox(8, &[&button("Cancel", "window.close"), &ok]);
    buttons.set_halign(gtk::Align::End);
    buttons.set_homogeneous(true);
    let page = styled("page", vbox(14, &[content.upcast_ref::<gtk::Widget>(), &buttons]));
    let dialog = gtk::Window::builder().title(title).titlebar(&gtk::HeaderBar::new()).child(&page);
    let dialog = dialog.transient_for(parent).destroy_with_parent(true).modal(true);
    let dialog = dialog.default_widget(&ok).default_width(420).build();
    dialog.add_controller(shortcuts(&[("Escape", "window.close")]));
    dialog
}
