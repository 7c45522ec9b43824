//! An open message.

use ephemeron_gtk::prelude::*;

use crate::mailbox::{Folder, Mail};
use crate::move_dialog::MoveDialog;
use crate::widgets::{
    avatar, date, hbox, icon_button, label, line, scrolled, show_person, styled, vbox,
};
use crate::window::dismiss;

#[derive(Trace)]
pub struct Reader<'gc> {
    pub mail: Gc<'gc, Mail<'gc>>,
    pub reply_wanted: Event<'gc, Gc<'gc, Mail<'gc>>>,
    is_in_own_window: Property<'gc, bool>,
}

impl<'gc> Reader<'gc> {
    pub fn new(mc: &Mutation<'gc>, mail: Gc<'gc, Mail<'gc>>) -> Gc<'gc, Self> {
        let letter = &mail.letter;
        let (folder, avatar) = (label("badge", ""), avatar());
        let (subject, body) = (label("heading-1", &letter.subject), label("letter", &letter.body));
        for text in [&subject, &body] {
            text.set_wrap(true);
            text.set_hexpand(true);
        }
        body.set_yalign(0.0);
        folder.set_valign(gtk::Align::Center);
        show_person(&avatar, &letter.name);
        let details = format!("{}  ·  {}", letter.address, date(letter.time, "%-d %B, %H:%M"));
        let sender = vbox(2, &[&line("sender", &letter.name), &line("quiet", &details)]);
        sender.set_valign(gtk::Align::Center);
        let buttons = hbox(
            0,
            &[
                &icon_button("mail-reply-sender-symbolic", "Reply", "reader.reply"),
                &icon_button("mail-unread-symbolic", "Mark as unread", "reader.mark-unread"),
                &icon_button("folder-symbolic", "Move to a folder", "reader.move"),
                &icon_button("user-trash-symbolic", "Move to Trash", "reader.delete"),
                &icon_button("window-new-symbolic", "Move to a new window", "reader.pop-out"),
            ],
        );
        let (title, from) =
            (hbox(12, &[&subject, &folder]), hbox(12, &[&avatar, &sender, &buttons]));
        let page = vbox(18, &[&title, &from, &gtk::Separator::default(), &scrolled(&body)]);

        let is_in_own_window = Property::new(mc, false);
        let this = Self { mail, reply_wanted: Event::new(), is_in_own_window };
        let this = view(mc, &styled("page", page.clone()), this);
        folder.bind_one_way(mc, this, "label", mail.folder.map(mc, |folder| folder.name()));

        let is_read = mail.unread.map(mc, |unread| !unread);
        let is_kept = mail.folder.map(mc, |&folder| folder != Folder::Trash);
        let is_tab = is_in_own_window.map(mc, |is_in_own_window| !is_in_own_window);
        let commands = [
            ("reply", Command::new(mc, this, Self::reply)),
            ("mark-unread", Command::new(mc, this, Self::mark_unread).enabled_when(mc, is_read)),
            ("move", Command::new(mc, this, Self::ask_for_folder)),
            ("delete", Command::new(mc, this, Self::delete).enabled_when(mc, is_kept)),
            ("pop-out", Command::new(mc, this, Self::pop_out).enabled_when(mc, is_tab)),
        ];
        insert_commands(mc, this, &page, "reader", commands);
        this
    }

    fn reply(&self, mc: &Mutation<'gc>) {
        self.reply_wanted.raise(mc, &self.mail);
    }

    fn mark_unread(&self, mc: &Mutation<'gc>) {
        self.mail.unread.set(mc, true);
    }

    fn ask_for_folder(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        if let Some(window) = widget_of(mc, this).root().and_downcast() {
            MoveDialog::open(mc, &window, this.mail);
        }
    }

    fn delete(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        this.mail.folder.set(mc, Folder::Trash);
        dismiss(&widget_of(mc, this));
    }

    /// The view stays open, since its widget is in a window again before the loop is idle.
    fn pop_out(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        let page = widget_of(mc, this);
        dismiss(&page);
        let window = gtk::Window::builder().title(&*this.mail.letter.subject).child(&page);
        window
            .titlebar(&gtk::HeaderBar::new())
            .default_width(620)
            .default_height(480)
            .build()
            .present();
        this.is_in_own_window.set(mc, true);
    }
}
