//! The list of messages, with its search field and its order.

use ephemeron_gtk::prelude::*;

use crate::mailbox::{Mail, Mailbox, ORDERS};
use crate::server::now;
use crate::widgets::{
    avatar, date, hbox, label, line, number, scrolled, show_person, styled, vbox,
};

#[derive(Trace)]
pub struct Messages<'gc> {
    pub activated: Event<'gc, Gc<'gc, Mail<'gc>>>,
    #[trace(skip)]
    pub search: gtk::SearchEntry,
}

impl<'gc> Messages<'gc> {
    pub fn new(mc: &Mutation<'gc>, mailbox: Gc<'gc, Mailbox<'gc>>) -> Gc<'gc, Self> {
        let search = gtk::SearchEntry::builder().placeholder_text("Search").hexpand(true).build();
        let (order, list) = (gtk::DropDown::from_strings(&ORDERS), gtk::ListView::default());
        let status = styled("status", label("quiet", ""));
        let (tools, scroller) = (styled("tools", hbox(6, &[&search, &order])), scrolled(&list));
        let pane = vbox(0, &[&tools, &scroller, &gtk::Separator::default(), &status]);
        pane.add_css_class("messages");
        pane.set_width_request(390);
        pane.set_hexpand(false);
        let this = view(mc, &pane, Self { activated: Event::new(), search });

        this.search.bind_two_way(mc, this, "text", mailbox.query);
        order.bind_two_way(mc, this, "selected", mailbox.order);
        let summary = computed!(mc, [mailbox], {
            let (shown, all) = (mailbox.shown.len(mc), mailbox.all.view(mc).len(mc));
            format!("{} of {} messages", number(shown), number(all))
        });
        status.bind_one_way(mc, this, "label", summary);

        let model = ListModel::new(mc, this, &mailbox.shown);
        list.set_model(Some(&model.selection(mc, this, mailbox.selected)));
        list.set_factory(Some(&model.factory(mc, this, |_, mc, row| message_row(mc, row))));
        connect!(mc, this, [model], list, connect_activate, |_, position| {
            model.get(position).inspect(|mail| this.activated.raise(mc, mail));
        });

        // GTK keeps the visible rows still, which would hide new mail above them.
        connect!(mc, this, model.model(), connect_items_changed, |_, at, _, added| {
            if at == 0 && added > 0 && scroller.vadjustment().value() < 1.0 {
                _ = list.activate_action("list.scroll-to-item", Some(&at.to_variant()));
            }
        });
        this
    }
}

fn message_row<'gc>(mc: &Mutation<'gc>, row: Gc<'gc, Row<'gc, Gc<'gc, Mail<'gc>>>>) -> gtk::Box {
    let (sender, time) = (line("sender", ""), label("quiet", ""));
    let (subject, preview, avatar) = (line("subject", ""), line("quiet", ""), avatar());
    let dot = styled("dot", gtk::Box::builder().valign(gtk::Align::Center).build());
    let text = vbox(1, &[&hbox(6, &[&sender, &time]), &subject, &preview]);
    let widget = hbox(10, &[&hbox(5, &[&dot, &avatar]), &text]);

    effect(mc, row, move |row, mc| {
        let letter = &row.item().get(mc).letter;
        let is_recent = now() - letter.time < 12 * 60 * 60;
        show_person(&avatar, &letter.name);
        sender.set_label(&letter.name);
        time.set_label(&date(letter.time, if is_recent { "%H:%M" } else { "%-d %b %Y" }));
        subject.set_label(&letter.subject);
        preview.set_label(letter.body.lines().next().unwrap_or_default());
    });
    let classes = computed!(mc, [row], {
        Vec::from_iter(row.item().get(mc).unread.get(mc).then(|| String::from("unread")))
    });
    widget.bind_one_way(mc, row, "css-classes", classes);
    widget
}
