//! The form for a new message.

use std::time::Duration;

use ephemeron_gtk::prelude::*;

use crate::mailbox::{Folder, Letter, Mailbox};
use crate::server::now;
use crate::widgets::{hbox, label, line, scrolled, shortcuts, styled, vbox};
use crate::window::dismiss;

#[derive(Trace)]
pub struct Compose<'gc> {
    mailbox: Gc<'gc, Mailbox<'gc>>,
    pub to: Property<'gc, String>,
    pub subject: Property<'gc, String>,
    body: Property<'gc, String>,
}

impl<'gc> Compose<'gc> {
    pub fn new(mc: &Mutation<'gc>, mailbox: Gc<'gc, Mailbox<'gc>>) -> Gc<'gc, Self> {
        let entry = |hint| gtk::Entry::builder().placeholder_text(hint).build();
        let (to_entry, subject_entry, hint) = (entry("To"), entry("Subject"), line("quiet", ""));
        let editor = gtk::TextView::builder().wrap_mode(gtk::WrapMode::WordChar).build();
        let button = gtk::Button::builder().label("Send").action_name("compose.send").build();
        let (spinner, complaint) = (gtk::Spinner::new(), label("problem", ""));
        let page = vbox(
            10,
            &[
                &label("heading-1", "New message"),
                &to_entry,
                &complaint,
                &subject_entry,
                &styled("editor", scrolled(&editor)),
                &hbox(10, &[&hint, &spinner, &styled("suggested-action", button)]),
            ],
        );
        page.add_controller(shortcuts(&[("<Control>Return", "compose.send")]));

        let [to, subject, body] = [(); 3].map(|()| Property::new(mc, String::new()));
        let this = view(mc, &styled("page", page.clone()), Self { mailbox, to, subject, body });
        to_entry.bind_two_way(mc, this, "text", to);
        subject_entry.bind_two_way(mc, this, "text", subject);
        editor.buffer().bind_two_way(mc, this, "text", body);

        let is_wrong = to.map(mc, |to| !to.is_empty() && !is_address(to));
        let wording = to.map(mc, |to| format!("“{to}” is not an address like name@example.org"));
        complaint.set_ellipsize(gtk::pango::EllipsizeMode::Middle);
        complaint.bind_one_way(mc, this, "label", wording);
        complaint.bind_one_way(mc, this, "visible", is_wrong);
        let missing = Computed::bound(mc, this, |this, mc| this.missing(mc));
        hint.bind_one_way(mc, this, "label", missing.map(mc, |it| it.unwrap_or("Ready to send")));

        let send = Command::new_async(mc, this, |this, ()| async move {
            glib::timeout_future(Duration::from_millis(600)).await; // the server's answer
            this.with(|mc, this| Compose::file_as_sent(this, mc))
        });
        let send = send.enabled_when(mc, missing.map(mc, Option::is_none));
        spinner.bind_one_way(mc, this, "spinning", send.running(mc));
        page.bind_one_way(mc, this, "sensitive", send.running(mc).map(mc, |running| !running));
        insert_commands(mc, this, &page, "compose", [("send", send)]);
        this
    }

    fn missing(&self, mc: &Mutation<'gc>) -> Option<&'static str> {
        if !self.to.with(mc, |to| is_address(to)) {
            Some("Say who it is for")
        } else if self.subject.with(mc, |subject| subject.trim().is_empty()) {
            Some("Give it a subject")
        } else {
            None
        }
    }

    fn file_as_sent(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        let [to, subject, body] = [this.to, this.subject, this.body].map(|it| it.get(mc));
        let letter = Letter {
            name: to.trim().into(),
            address: to.trim().into(),
            subject: subject.into(),
            body: body.into(),
            time: now(),
            folder: Folder::Sent,
            is_unread: false,
        };
        this.mailbox.receive(mc, &letter);
        dismiss(&widget_of(mc, this));
    }
}

fn is_address(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && !word.contains([' ', '@']);
    text.trim().split_once('@').is_some_and(|(name, domain)| {
        is_word(name) && domain.contains('.') && domain.split('.').all(is_word)
    })
}
