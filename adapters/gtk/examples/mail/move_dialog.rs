//! The dialog that asks which folder a message should go to.

use ephemeron_gtk::prelude::*;

use crate::mailbox::{Folder, Mail};
use crate::widgets::dialog;

#[derive(Trace)]
pub struct MoveDialog<'gc> {
    mail: Gc<'gc, Mail<'gc>>,
    chosen: Property<'gc, u32>,
}

impl<'gc> MoveDialog<'gc> {
    pub fn open(
        mc: &Mutation<'gc>,
        parent: &gtk::Window,
        mail: Gc<'gc, Mail<'gc>>,
    ) -> Gc<'gc, Self> {
        let folders = gtk::DropDown::from_strings(&Folder::ALL.map(Folder::name));
        let window = dialog(parent, "Move to a folder", &folders);
        let chosen = Property::new(mc, mail.folder.get(mc) as u32);
        let this = view(mc, &window, Self { mail, chosen });
        folders.bind_two_way(mc, this, "selected", chosen);
        insert_commands(mc, this, &window, "dialog", [("ok", Command::new(mc, this, Self::ok))]);
        window.present();
        this
    }

    fn ok(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        this.mail.folder.set(mc, Folder::ALL[this.chosen.get(mc) as usize]);
        _ = widget_of(mc, this).activate_action("window.close", None);
    }
}
