//! Everything that lives in the heap: two long-lived event sources, and the panels that listen.

use std::cell::Cell;
use std::fmt;

use ephemeron::{adopt, prelude::*};
use ratatui::style::Color;

use crate::worker::{Batch, CHANNELS};

const ACCENTS: [Color; 3] = [Color::Cyan, Color::Magenta, Color::Blue];

/// The readings that a plot remembers.
pub const BARS: usize = 128;

/// How a panel subscribes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Weak,
    Strong,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Weak => "weak",
            Self::Strong => "strong",
        })
    }
}

/// The application's one root.
#[derive(Trace)]
pub struct Desk<'gc> {
    pub theme: Gc<'gc, Theme<'gc>>,
    pub feed: Gc<'gc, Feed<'gc>>,
    pub panels: GcRefCell<'gc, Vec<Gc<'gc, Panel<'gc>>>>,
}

impl<'gc> Desk<'gc> {
    pub fn new(mc: &Mutation<'gc>) -> Self {
        Self {
            theme: mc.alloc(Theme::default()),
            feed: mc.alloc(Feed::default()),
            panels: GcRefCell::default(),
        }
    }

    pub fn open(&self, mc: &Mutation<'gc>, number: usize, link: Link) {
        let panel = mc.alloc(Panel::new(mc, number, link, self.theme.accent()));
        // Closing the panel now ends its plot's subscription too.
        adopt(mc, panel, panel.plot);
        match link {
            Link::Weak => {
                self.theme.changed.add_weak(mc, panel, Panel::on_theme);
                self.feed.updated.add_weak(mc, panel.plot, Plot::on_batch);
            }
            Link::Strong => {
                self.theme.changed.add_strong(mc, panel, Panel::on_theme);
                self.feed.updated.add_strong(mc, panel.plot, Plot::on_batch);
            }
        }
        self.panels.borrow_mut(mc).push(panel);
    }

    /// Takes the newest panel off the screen. It goes on listening.
    pub fn remove(&self, mc: &Mutation<'gc>) -> Option<Gc<'gc, Panel<'gc>>> {
        let panel = self.panels.borrow_mut(mc).pop()?;
        Some(panel)
    }
}

#[derive(Trace, Default)]
pub struct Theme<'gc> {
    choice: Cell<usize>,
    changed: Event<'gc, Color>,
}

impl<'gc> Theme<'gc> {
    pub fn accent(&self) -> Color {
        ACCENTS[self.choice.get()]
    }

    pub fn advance(&self, mc: &Mutation<'gc>) {
        self.choice.set((self.choice.get() + 1) % ACCENTS.len());
        self.changed.raise(mc, &self.accent());
    }
}

#[derive(Trace, Default)]
pub struct Feed<'gc> {
    /// Each batch makes garbage of the one before, which is what drives the automatic collections.
    pub latest: GcCell<'gc, Option<Gc<'gc, Batch>>>,
    pub updated: Event<'gc, Batch>,
}

impl<'gc> Feed<'gc> {
    pub fn publish(&self, mc: &Mutation<'gc>, batch: &Batch) {
        self.latest.set(mc, Some(mc.alloc(batch.clone())));
        self.updated.raise(mc, batch);
    }
}

#[derive(Trace)]
pub struct Panel<'gc> {
    pub number: usize,
    #[trace(skip)]
    pub link: Link,
    pub accent: Cell<Color>,
    pub plot: Gc<'gc, Plot<'gc>>,
    calls: Cell<u64>,
}

impl<'gc> Panel<'gc> {
    fn new(mc: &Mutation<'gc>, number: usize, link: Link, accent: Color) -> Self {
        let plot = mc.alloc(Plot::new(mc, number % CHANNELS));
        Self { number, link, accent: Cell::new(accent), plot, calls: Cell::new(0) }
    }

    /// The events that it and its plot have heard.
    pub fn calls(&self) -> u64 {
        self.calls.get() + self.plot.calls.get()
    }

    fn on_theme(&self, _: &Mutation<'gc>, accent: &Color) {
        self.calls.set(self.calls.get() + 1);
        self.accent.set(*accent);
    }
}

/// A panel's child view, which follows one channel of the feed.
#[derive(Trace)]
pub struct Plot<'gc> {
    channel: usize,
    /// These stand for a real view's widgets, and leak with it.
    bars: Vec<Gc<'gc, Cell<u64>>>,
    newest: Cell<usize>,
    calls: Cell<u64>,
}

impl<'gc> Plot<'gc> {
    fn new(mc: &Mutation<'gc>, channel: usize) -> Self {
        let bars = (0..BARS).map(|_| mc.alloc(Cell::new(0))).collect();
        Self { channel, bars, newest: Cell::new(0), calls: Cell::new(0) }
    }

    /// The readings, newest first.
    pub fn readings(&self) -> impl Iterator<Item = u64> {
        (0..BARS).map(|age| self.bars[(self.newest.get() + BARS - age) % BARS].get())
    }

    fn on_batch(&self, _: &Mutation<'gc>, batch: &Batch) {
        self.calls.set(self.calls.get() + 1);
        self.newest.set((self.newest.get() + 1) % BARS);
        self.bars[self.newest.get()].set(batch.readings[self.channel]);
    }
}
