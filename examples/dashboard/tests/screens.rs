//! The dashboard, on ratatui's test backend.

use std::process::Command;
use std::time::Duration;

use dashboard::app::App;
use dashboard::desk::BARS;
use dashboard::worker::{self, Batch, CHANNELS, FULL_SCALE};
use ephemeron::threads::Port;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Color;

struct Session {
    app: App,
    feed: Port<Batch>,
}

impl Session {
    fn after(keys: &str) -> Self {
        let (app, feed) = App::new();
        let mut session = Self { app, feed };
        session.press(keys);
        session
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.app.on_key(KeyCode::Char(key).into());
            self.app.update();
        }
        self
    }

    fn post(&mut self, batches: u64) -> &mut Self {
        for number in 1..=batches {
            self.feed.post(Batch { number, readings: [FULL_SCALE; CHANNELS] }).unwrap();
            self.app.update();
        }
        self
    }

    fn idle(&mut self) -> &mut Self {
        (0..1000).for_each(|_| self.app.idle());
        self.app.update();
        self
    }

    fn buffer(&self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| dashboard::view::draw(frame, &self.app)).unwrap();
        terminal.backend().buffer().clone()
    }

    /// The screen's words, without borders or line breaks.
    fn words(&self, width: u16, height: u16) -> String {
        let buffer = self.buffer(width, height);
        let rows = buffer.content.chunks(width.max(1).into());
        let text: String =
            rows.flat_map(|row| row.iter().map(|cell| cell.symbol()).chain([" "])).collect();
        text.replace('│', " ").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn shows(&mut self, expected: &str) -> &mut Self {
        let words = self.words(80, 24);
        assert!(words.contains(expected), "{expected:?} is not in {words}");
        self
    }

    fn objects(&self) -> usize {
        self.app.history.now.objects
    }
}

#[test]
fn the_first_screen_has_every_key_and_chart() {
    Session::after("")
        .shows("o open c close f forget s weak/strong i idle g collect w why")
        .shows("a close forgotten t theme q quit")
        .shows("Live objects")
        .shows("Memory")
        .shows("Pauses by generation");
}

#[test]
fn o_opens_and_f_removes_the_newest() {
    let mut session = Session::after("oo");
    session.shows("#1 weak").shows("#2 weak").press("f").shows("#1 weak");
    assert!(!session.words(80, 24).contains("#2"));
    session.press("ff").shows("No panel is open.").shows("weak 2 removed");
}

#[test]
fn s_switches_only_new_subscriptions() {
    let mut session = Session::after("os");
    session.shows("new: strong").press("oso").shows("new: weak");
    session.shows("#1 weak").shows("#2 strong").shows("#3 weak").shows("2 weak + 1 strong");
}

#[test]
fn g_frees_weak_panels_and_not_strong_ones() {
    let mut session = Session::after("oosoffff");
    session.post(3).shows("weak 2 removed 0 freed 2 to be collected 6 wasted calls");
    session.press("g").post(2).shows("weak 2 removed 2 freed 0 alive 0 wasted calls");
    session.shows("strong 1 removed 0 freed 1 LEAKED 5 wasted calls").shows("0 weak + 1 strong");
}

#[test]
fn c_silences_a_panel_and_its_plot_at_once() {
    let mut session = Session::after("osocc");
    session.post(3).shows("0 weak + 0 strong");
    session.shows("weak 1 removed 0 freed 1 to be collected 0 wasted calls");
    session.shows("strong 1 removed 0 freed 1 to be collected 0 wasted calls");
    session.press("g").shows("strong 1 removed 1 freed");
}

#[test]
fn idle_time_frees_old_panels_unless_i_has_turned_that_off() {
    let mut session = Session::after("osoggcfi");
    session.idle().shows("idle: off").shows("weak 1 removed 0 freed");
    session.press("i").idle().shows("weak 1 removed 1 freed").shows("strong 1 removed 1 freed");
    let steps = session.app.history.now.collector_steps;
    assert_eq!(session.idle().app.history.now.collector_steps, steps);
}

#[test]
fn the_object_count_grows_only_with_strong_panels() {
    let mut session = Session::after("ofg");
    let baseline = session.objects();
    assert_eq!(session.press(&"of".repeat(50)).press("g").objects(), baseline);
    let leaked = session.press("s").press(&"of".repeat(50)).press("g").objects();
    assert!(leaked > baseline + 50 * BARS);
    session.shows(&format!("Live objects {leaked} "));
}

#[test]
fn w_names_the_strong_subscription_and_its_cure() {
    let mut session = Session::after("sofw");
    session.shows("Panel 1 (strong) is removed, and survived").shows("Panel::on_");
    session.shows("desk.rs:").shows("help:").shows("add_weak");
    session.app.on_key(KeyCode::Esc.into());
    session.shows("1 LEAKED");
}

#[test]
fn w_says_when_there_is_nothing_to_explain() {
    let mut session = Session::after("w");
    session.shows("No panel has been removed yet");
    session.press("ofw").shows("Nothing kept Panel 1 (weak) alive");
    session.press("w").shows("Panel 1 (weak) is not alive");
}

#[test]
fn a_silences_forgotten_panels_and_lets_them_go() {
    let mut session = Session::after("soofa");
    session.post(2).shows("0 weak + 1 strong");
    session.shows("strong 1 removed 0 freed 1 to be collected 0 wasted calls");
    session.press("g").shows("strong 1 removed 1 freed 0 alive");
}

#[test]
fn the_feed_and_the_theme_reach_panels_of_both_kinds() {
    let mut session = Session::after("osogt");
    let buffer = session.post(1).buffer(80, 24);
    for column in [38, 78] {
        let bar = &buffer[(column, 3)];
        assert_eq!((bar.symbol(), bar.fg), ("█", Color::Magenta));
    }
}

#[test]
fn q_and_control_c_quit() {
    assert!(Session::after("q").app.has_quit);
    let mut session = Session::after("ofsgwatx");
    assert!(!session.app.has_quit);
    session.app.on_key(KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL));
    assert!(session.app.has_quit);
}

#[test]
fn the_feed_alone_brings_collections_that_free_weak_panels() {
    let mut session = Session::after("of");
    session.post(200).shows("weak 1 removed 1 freed").shows("batch 200");
    let [pauses, _, full] = session.app.history.now.pauses.map(|pauses| pauses.count);
    assert!(pauses > 0);
    assert_eq!(session.app.history.pauses[0].len() as u64, pauses);
    session.shows(&format!("gen 0 ×{pauses}")).press("g");
    session.shows(&format!("gen 2 ×{}", full + 1));
}

#[test]
fn hundreds_of_panels_show_the_newest() {
    Session::after(&"o".repeat(500)).post(2).shows("Open panels: 500 (492 older").shows("#500");
}

#[test]
fn every_size_draws_and_small_ones_keep_the_keys() {
    for keys in ["", "oooooooooosooof", "sofw"] {
        let session = Session::after(keys);
        for width in [0, 1, 2, 5, 20, 40, 79, 200] {
            for height in [0, 1, 2, 3, 6, 8, 12, 20, 60] {
                let words = session.words(width, height);
                let has_room = width >= 20 && height >= 8;
                let way_out = if keys.ends_with('w') { "Esc hides this" } else { "q quit" };
                assert!(!has_room || words.contains(way_out), "{width}x{height}: {words}");
            }
        }
    }
}

#[test]
fn a_narrow_screen_still_shows_the_leak_and_its_cure() {
    let mut session = Session::after("sofg");
    assert!(session.words(40, 16).contains("strong 0 freed 1 LEAKED"));
    assert!(session.press("w").words(60, 16).contains("add_weak"));
}

#[test]
fn the_worker_feeds_panels_and_stops_with_the_application() {
    let Session { mut app, feed } = Session::after("o");
    let worker = worker::spawn(feed);
    while app.desk.with(|_, desk| desk.panels.borrow()[0].calls()) == 0 {
        assert!(!worker.is_finished());
        std::thread::sleep(Duration::from_millis(1));
        app.update();
    }
    drop(app);
    worker.join().unwrap();
}

#[test]
fn it_refuses_to_run_without_a_terminal() {
    let output = Command::new(env!("CARGO_BIN_EXE_dashboard")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("dashboard: needs a terminal"));
    assert!(output.stdout.is_empty());
}
