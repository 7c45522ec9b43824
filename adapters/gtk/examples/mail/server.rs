//! A stand-in for a mail server, with invented people and messages.

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, SystemTime};

use ephemeron::threads::Port;
use fastrand::Rng;

use crate::mailbox::{Folder, Letter};

const FIRST_NAMES: &str = "Amara Bruno Chiara Dmitri Elif Farid Greta Hana Ingrid Jonas Keiko \
                           Leila Mateo Nadia Oskar Priya Rafael Sofia Tomas Yara";
const LAST_NAMES: &str = "Okafor Lindqvist Moreau Tanaka Haddad Novak Silva Brennan Kaya Rossi";
const PROJECTS: [&str; 7] =
    ["Atlas", "Harbour", "Juniper", "Lantern", "Meridian", "Orchard", "Tern"];

/// Subjects and bodies, in which `#` stands for a project.
const TOPICS: [(&str, &str); 9] = [
    (
        "Notes from the # design review",
        "Thanks for making time this morning. We agreed to keep the sidebar, drop the second \
         toolbar, and try search as you type with the full archive.\n\nStill open:\n\n  •  \
         whether tabs should come back after a restart\n  •  what the empty state should \
         say\n  •  who writes the release notes\n\nI will send new sketches of # on Thursday. \
         Tell me before then if I have missed anything.",
    ),
    (
        "# is ready to ship",
        "The last blocker was closed an hour ago, and the build is green on every \
         platform.\n\nUnless somebody objects, I will tag # after lunch and post the announcement \
         tomorrow morning.",
    ),
    (
        "Lunch on Friday?",
        "A few of us from # are trying the new place by the canal. They have a terrace, and the \
         forecast is good.\n\nShall I book for one more?",
    ),
    (
        "Budget for #, second draft",
        "I have moved the hardware to next quarter, which brings # under the limit with a little to \
         spare.\n\nCould you look over the travel figures? They seem low to me.",
    ),
    (
        "Memory graphs after the # upgrade",
        "Good news: the line is flat. We left # running all weekend, opening and closing windows, \
         and it ended where it began.\n\nI will take the nightly restart out of the runbook.",
    ),
    (
        "Can you review my # patch?",
        "It is smaller than it looks, since most of it deletes clean-up code that # no longer \
         needs.\n\nNo hurry. Any time this week is fine.",
    ),
    (
        "Photos from the # workshop",
        "I have put them all in the shared folder, including the whiteboard before it was \
         wiped.\n\nThe one of the whole # team on the stairs came out well.",
    ),
    (
        "# roadmap for the spring",
        "Here is what I think we can promise: offline mode first, then shared labels, then the new \
         importer.\n\nEverything else for # waits until we have heard from customers.",
    ),
    (
        "Welcome to the # team",
        "We are glad to have you. Your accounts are ready, and there is a desk by the \
         window.\n\nThe # stand-up is at half past nine, and rarely takes ten minutes.",
    ),
];

type Texts = Vec<(Arc<str>, Arc<str>)>;

static PEOPLE: LazyLock<Texts> = LazyLock::new(|| {
    let person = |first: &str, last: &str| {
        let address = format!("{first}.{last}@example.org").to_lowercase();
        (format!("{first} {last}").into(), address.into())
    };
    let family = |last| FIRST_NAMES.split(' ').map(move |first| person(first, last));
    LAST_NAMES.split(' ').flat_map(family).collect()
});

static MESSAGES: LazyLock<Texts> = LazyLock::new(|| {
    let fill = |text: &str, project| Arc::from(text.replace('#', project));
    let about =
        |project| TOPICS.map(|(subject, body)| (fill(subject, project), fill(body, project)));
    PROJECTS.into_iter().flat_map(about).collect()
});

pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64)
}

/// The messages that are there at the start, newest first.
pub fn archive(count: usize) -> impl Iterator<Item = Letter> {
    let (mut random, mut time) = (Rng::with_seed(7), now());
    (0..count).map(move |age| {
        time -= random.i64(60..3000);
        let folder = match random.u8(..100) {
            0..80 => Folder::Inbox,
            80..88 => Folder::Projects,
            88..94 => Folder::Newsletters,
            _ => Folder::Archive,
        };
        let is_unread = age < 150 && folder != Folder::Archive && random.u8(..3) == 0;
        Letter { folder, is_unread, ..invent(&mut random, time) }
    })
}

/// Starts a thread that posts a new message now and then, for as long as anyone listens.
pub fn deliver_to(port: Port<Letter>) {
    thread::spawn(move || {
        let mut random = Rng::with_seed(11);
        loop {
            thread::sleep(Duration::from_secs(random.u64(8..20)));
            if port.post(invent(&mut random, now())).is_err() {
                break;
            }
        }
    });
}

fn invent(random: &mut Rng, time: i64) -> Letter {
    let (name, address) = PEOPLE[random.usize(..PEOPLE.len())].clone();
    let (subject, body) = MESSAGES[random.usize(..MESSAGES.len())].clone();
    Letter { name, address, subject, body, time, folder: Folder::Inbox, is_unread: true }
}
