//! The sidebar.

use ephemeron_gtk::prelude::*;

use crate::mailbox::{Folder, Mailbox};
use crate::widgets::{hbox, label, line, number, styled, vbox};

const ICONS: [&str; 6] = [
    "mail-unread-symbolic",
    "folder-symbolic",
    "application-rss+xml-symbolic",
    "mail-send-symbolic",
    "folder-download-symbolic",
    "user-trash-symbolic",
];

#[derive(Trace)]
pub struct Folders<'gc> {
    mailbox: Gc<'gc, Mailbox<'gc>>,
}

impl<'gc> Folders<'gc> {
    pub fn new(mc: &Mutation<'gc>, mailbox: Gc<'gc, Mailbox<'gc>>) -> Gc<'gc, Self> {
        let list = styled("navigation-sidebar", gtk::ListBox::new());
        let pane = styled("sidebar-pane", vbox(0, &[&list]));
        pane.set_hexpand(false);
        let this = view(mc, &pane, Self { mailbox });

        for (folder, icon) in Folder::ALL.into_iter().zip(ICONS) {
            let (badge, unread) = (label("badge", ""), mailbox.unread_in(mc, folder));
            badge.set_valign(gtk::Align::Center);
            badge.bind_one_way(mc, this, "label", unread.map(mc, |&n| number(n)));
            badge.bind_one_way(mc, this, "visible", unread.map(mc, |&n| n > 0));
            let icon = gtk::Image::from_icon_name(icon);
            list.append(&hbox(10, &[&icon, &line("folder", folder.name()), &badge]));
        }
        list.select_row(list.row_at_index(mailbox.folder.get(mc) as i32).as_ref());
        list.on(mc, this, "row-selected", Self::open);
        this
    }

    fn open(&self, mc: &Mutation<'gc>, (row,): &(Option<gtk::ListBoxRow>,)) {
        if let Some(row) = row {
            self.mailbox.folder.set(mc, Folder::ALL[row.index() as usize]);
        }
    }
}
