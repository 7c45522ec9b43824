//! Plain GTK: this example's own small widgets, and dates for people.

use gtk::prelude::*;
use gtk::{Align, glib};

pub use crate::common::widgets::*;

pub fn icon_button(icon: &str, tooltip: &str, action: &str) -> gtk::Button {
    let button = gtk::Button::builder().icon_name(icon).tooltip_text(tooltip).action_name(action);
    styled("flat", button.valign(Align::Center).build())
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
