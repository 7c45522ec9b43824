use ephemeron_gtk::prelude::*;
use seven_guis::flight::Flight;

use crate::widgets::vbox;
use crate::{button, entry, text};

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let today = glib::DateTime::now_local().and_then(|now| now.format("%d.%m.%Y"));
    let this = view(mc, window, Flight::new(mc, &today.unwrap_or_default()));

    let kind = gtk::DropDown::from_strings(&["one-way flight", "return flight"]);
    connect!(mc, this, kind, connect_selected_notify, |kind| {
        this.is_return.set(mc, kind.selected() == 1);
    });
    let dates = [(this.start, this.is_start_bad), (this.end, this.is_end_bad)];
    let [start, end] = dates.map(|(date, is_bad)| {
        let field = entry(mc, this, date);
        let marked = field.clone();
        effect!(
            mc,
            this,
            [is_bad],
            match is_bad.get(mc) {
                true => marked.add_css_class("error"),
                false => marked.remove_css_class("error"),
            }
        );
        field
    });
    end.bind_one_way(mc, this, "sensitive", this.is_return);

    let message = text("");
    message.set_wrap(true);
    message.bind_one_way(mc, this, "label", this.message);
    insert_commands(mc, this, window, "flight", [("book", this.book)]);
    window.set_default_width(320);
    vbox(8, &[&kind, &start, &end, &button("Book", "flight.book"), &message])
}
