//! The main window and its tabs.

use ephemeron_gtk::prelude::*;

use crate::compose::Compose;
use crate::folders::Folders;
use crate::mailbox::{Mail, Mailbox};
use crate::messages::Messages;
use crate::reader::Reader;
use crate::widgets::{hbox, label, shortcuts, styled, vbox};

#[derive(Trace)]
pub struct MainWindow<'gc> {
    pub mailbox: Gc<'gc, Mailbox<'gc>>,
    pub opened: Event<'gc, Gc<'gc, Reader<'gc>>>,
    messages: Gc<'gc, Messages<'gc>>,
    #[trace(skip)]
    pub window: gtk::Window,
    #[trace(skip)]
    pub tabs: gtk::Notebook,
}

impl<'gc> MainWindow<'gc> {
    pub fn open(mc: &Mutation<'gc>, mailbox: Gc<'gc, Mailbox<'gc>>) -> Gc<'gc, Self> {
        let (folders, messages) = (Folders::new(mc, mailbox), Messages::new(mc, mailbox));
        let tabs =
            gtk::Notebook::builder().scrollable(true).show_border(false).hexpand(true).build();
        let (empty, rule) = (empty_state(), || gtk::Separator::new(gtk::Orientation::Vertical));
        let [folders, list] = [widget_of(mc, folders), widget_of(mc, messages)];
        let panes = hbox(0, &[&folders, &rule(), &list, &rule(), &tabs, &empty]);

        let (header, dark) = (gtk::HeaderBar::new(), gtk::Switch::new());
        let compose = gtk::Button::builder().label("Compose").action_name("mail.compose").build();
        dark.set_valign(gtk::Align::Center);
        dark.set_tooltip_text(Some("Dark theme"));
        header.pack_start(&styled("suggested-action", compose));
        header.pack_end(&hbox(
            8,
            &[&gtk::Image::from_icon_name("weather-clear-night-symbolic"), &dark],
        ));
        let window = gtk::Window::builder().default_width(1240).default_height(720);
        let window = window.titlebar(&header).child(&panes).build();

        let opened = Event::new();
        let this = view(mc, &window.clone(), Self { mailbox, opened, messages, window, tabs });
        let title = mailbox.folder.map(mc, |folder| format!("{} – Mail", folder.name()));
        this.window.bind_one_way(mc, this, "title", title);

        let (is_dark, settings) = (Property::new(mc, false), this.window.settings());
        dark.bind_two_way(mc, this, "active", is_dark);
        settings.bind_two_way(mc, this, "gtk-application-prefer-dark-theme", is_dark);

        let has_tabs = Property::new(mc, false);
        for signal in ["page-added", "page-removed"] {
            let count = closure!(mc, [this, has_tabs], |mc, ()| {
                has_tabs.set(mc, this.tabs.n_pages() > 0);
            });
            this.tabs.on_delegate(mc, this, signal, count);
        }
        this.tabs.bind_one_way(mc, this, "visible", has_tabs);
        empty.bind_one_way(mc, this, "visible", has_tabs.map(mc, |has_tabs| !has_tabs));
        messages
            .activated
            .listen(mc, this, |this, mc, &mail| _ = Self::open_reader(this, mc, mail));

        let commands = [
            ("compose", Command::new(mc, this, Self::compose)),
            ("search", Command::new(mc, this, Self::search)),
            ("close-tab", Command::new(mc, this, Self::close_tab).enabled_when(mc, has_tabs)),
        ];
        insert_commands(mc, this, &this.window, "mail", commands);
        this.window.add_controller(shortcuts(&[
            ("<Control>n", "mail.compose"),
            ("<Control>f", "mail.search"),
            ("<Control>w", "mail.close-tab"),
        ]));
        this.window.present();
        this
    }

    pub fn open_reader(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        mail: Gc<'gc, Mail<'gc>>,
    ) -> Gc<'gc, Reader<'gc>> {
        let reader = Reader::new(mc, mail);
        reader.reply_wanted.add_weak(mc, this, Self::reply);
        mail.unread.set(mc, false);
        this.add_tab(mc, Gc::erase(reader)).set_label(&mail.letter.subject);
        this.opened.raise(mc, &reader);
        reader
    }

    fn compose(&self, mc: &Mutation<'gc>) {
        self.add_draft(mc);
    }

    fn reply(&self, mc: &Mutation<'gc>, mail: &Gc<'gc, Mail<'gc>>) {
        let draft = self.add_draft(mc);
        draft.to.set(mc, mail.letter.address.to_string());
        draft.subject.set(mc, format!("Re: {}", mail.letter.subject));
    }

    fn search(&self, _: &Mutation<'gc>) {
        self.messages.search.grab_focus();
    }

    fn close_tab(&self, _: &Mutation<'gc>) {
        self.tabs.remove_page(self.tabs.current_page());
    }

    pub fn add_draft(&self, mc: &Mutation<'gc>) -> Gc<'gc, Compose<'gc>> {
        let draft = Compose::new(mc, self.mailbox);
        let title = draft.subject.map(mc, |it| if it.is_empty() { "Draft" } else { it }.to_owned());
        self.add_tab(mc, Gc::erase(draft)).bind_one_way(mc, draft, "label", title);
        widget_of(mc, draft).child_focus(gtk::DirectionType::TabForward);
        draft
    }

    /// Shows a view in a new tab, and returns the tab's title.
    fn add_tab(&self, mc: &Mutation<'gc>, tab: AnyGc<'gc>) -> gtk::Label {
        let title = gtk::Label::builder().ellipsize(gtk::pango::EllipsizeMode::End);
        let title = title.width_chars(16).max_width_chars(16).xalign(0.0).build();
        let cross = styled("flat", gtk::Button::from_icon_name("window-close-symbolic"));
        connect!(mc, tab, cross, connect_clicked, |_| dismiss(&widget_of(mc, tab)));
        let page = widget_of(mc, tab);
        // GTK 4.8 never frees a label that is passed to `append_page`.
        let position = self.tabs.append_page(&page, gtk::Widget::NONE);
        self.tabs.set_tab_label(&page, Some(&hbox(4, &[&title, &cross])));
        self.tabs.set_tab_reorderable(&page, true);
        self.tabs.set_current_page(Some(position));
        title
    }
}

/// Takes a page out of its notebook, or closes the window that it has to itself. Its view then closes.
pub fn dismiss(page: &gtk::Widget) {
    if let Some(tabs) = page.ancestor(gtk::Notebook::static_type()).and_downcast::<gtk::Notebook>()
    {
        tabs.detach_tab(page);
    } else if let Some(window) = page.root().and_downcast::<gtk::Window>() {
        window.destroy();
    }
}

fn empty_state() -> gtk::Box {
    let icon = gtk::Image::builder().icon_name("mail-read-symbolic").pixel_size(96).build();
    let advice = gtk::Label::new(Some("Double-click a message to open it in a tab."));
    let heading = label("heading-1", "Nothing open");
    heading.set_xalign(0.5);
    let state = styled("empty", vbox(10, &[&icon, &heading, &advice]));
    state.set_valign(gtk::Align::Center);
    state.set_hexpand(true);
    state
}
