//! The view model, which knows nothing of GTK.

use std::cmp::Reverse;
use std::sync::Arc;

use ephemeron::ObservableList;
use ephemeron::reactive::prelude::*;
use ephemeron::reactive::{ListView, LiveList};

/// A message as the server has it.
#[derive(Clone, Trace)]
pub struct Letter {
    pub name: Arc<str>,
    pub address: Arc<str>,
    pub subject: Arc<str>,
    pub body: Arc<str>,
    /// Seconds since 1970.
    pub time: i64,
    pub folder: Folder,
    pub is_unread: bool,
}

#[derive(Clone, Copy, PartialEq, Trace)]
pub enum Folder {
    Inbox,
    Projects,
    Newsletters,
    Sent,
    Archive,
    Trash,
}

impl Folder {
    pub const ALL: [Self; 6] =
        [Self::Inbox, Self::Projects, Self::Newsletters, Self::Sent, Self::Archive, Self::Trash];

    pub fn name(self) -> &'static str {
        ["Inbox", "Projects", "Newsletters", "Sent", "Archive", "Trash"][self as usize]
    }
}

/// The values of [`Mailbox::order`].
pub const ORDERS: [&str; 4] = ["Newest", "Oldest", "Sender", "Subject"];

#[derive(PartialEq, Eq, PartialOrd, Ord, Trace)]
enum SortKey {
    Time(i64),
    Text(Arc<str>, Reverse<i64>),
}

#[derive(Trace)]
pub struct Mail<'gc> {
    pub letter: Letter,
    pub folder: Property<'gc, Folder>,
    pub unread: Property<'gc, bool>,
    searched_text: String,
}

impl<'gc> Mail<'gc> {
    fn new(mc: &Mutation<'gc>, letter: Letter) -> Gc<'gc, Self> {
        mc.alloc(Self {
            folder: Property::new(mc, letter.folder),
            unread: Property::new(mc, letter.is_unread),
            searched_text: format!("{} {}", letter.name, letter.subject).to_lowercase(),
            letter,
        })
    }

    fn matches(&self, words: &[String]) -> bool {
        words.iter().all(|word| self.searched_text.contains(word))
    }

    fn sort_key(&self, order: u32) -> SortKey {
        let Letter { name, subject, time, .. } = &self.letter;
        match order {
            0 => SortKey::Time(-time),
            1 => SortKey::Time(*time),
            2 => SortKey::Text(name.clone(), Reverse(*time)),
            _ => SortKey::Text(subject.clone(), Reverse(*time)),
        }
    }
}

#[derive(Trace)]
pub struct Mailbox<'gc> {
    pub all: ObservableList<'gc, Gc<'gc, Mail<'gc>>>,
    unread: ListView<'gc, Gc<'gc, Mail<'gc>>>,
    /// The open folder's messages that match the query, in order.
    pub shown: ListView<'gc, Gc<'gc, Mail<'gc>>>,
    pub folder: Property<'gc, Folder>,
    pub query: Property<'gc, String>,
    pub order: Property<'gc, u32>,
    pub selected: Property<'gc, Option<Gc<'gc, Mail<'gc>>>>,
}

impl<'gc> Mailbox<'gc> {
    pub fn new(mc: &Mutation<'gc>, letters: impl Iterator<Item = Letter>) -> Gc<'gc, Self> {
        let all = ObservableList::from(Vec::from_iter(letters.map(|it| Mail::new(mc, it))));
        let (folder, order) = (Property::new(mc, Folder::Inbox), Property::new(mc, 0));
        let query = Property::new(mc, String::new());
        let words =
            query.map(mc, |it| Vec::from_iter(it.split_whitespace().map(str::to_lowercase)));

        let unread = all.filter_with(mc, (), |(), mc, mail| mail.unread.get(mc));
        let shown = all
            .filter_with(mc, folder, |folder, mc, mail| mail.folder.get(mc) == folder.get(mc))
            .sort_by_key_with(mc, order, |order, mc, mail| mail.sort_key(order.get(mc)))
            .filter_with(mc, words, |words, mc, mail| words.with(mc, |it| mail.matches(it)));
        let selected = Property::by_identity(mc, None);
        mc.alloc(Self { all, unread, shown, folder, query, order, selected })
    }

    pub fn unread_in(&self, mc: &Mutation<'gc>, folder: Folder) -> Computed<'gc, usize> {
        self.unread.filter_with(mc, (), move |(), mc, mail| mail.folder.get(mc) == folder).count(mc)
    }

    pub fn receive(&self, mc: &Mutation<'gc>, letter: &Letter) {
        self.all.push(mc, Mail::new(mc, letter.clone()));
    }
}
