//! Plain GTK: shorthand for layout, and text for people.

use gtk::prelude::*;
use gtk::{Align, Orientation, gdk, glib, pango};

pub fn load_style() {
    let style = gtk::CssProvider::new();
    style.load_from_data(include_str!("style.css"));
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

pub fn icon_button(icon: &str, tooltip: &str, action: &str) -> gtk::Button {
    let button = gtk::Button::builder().icon_name(icon).tooltip_text(tooltip).action_name(action);
    styled("flat", button.valign(Align::Center).build())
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

pub fn avatar() -> gtk::Label {
    gtk::Label::builder().valign(Align::Center).build()
}

/// Shows a person's initials, on a colour of their own.
pub fn show_person(avatar: &gtk::Label, name: &str) {
    avatar.set_label(&String::from_iter(name.split(' ').filter_map(|word| word.chars().next())));
    let hue = name.bytes().map(usize::from).sum::<usize>() % 6;
    avatar.set_css_classes(&["avatar", &format!("hue{hue}")]);
}

pub fn date(time: i64, format: &str) -> String {
    let date = glib::DateTime::from_unix_local(time).and_then(|date| date.format(format));
    date.map(String::from).unwrap_or_default()
}

/// With commas between the thousands.
pub fn number(n: usize) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", number(n / 1000), n % 1000) }
}
