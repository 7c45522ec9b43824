//! Opens and closes 100,000 panels that listen to one long-lived theme, first with strong
//! subscriptions and then with weak ones. No panel ever unsubscribes.
//!
//! Run it with `cargo run --release --example panels`.

use std::cell::Cell;
use std::collections::VecDeque;
use std::process::ExitCode;
use std::rc::Rc;

use ephemeron::Stats;
use ephemeron::prelude::*;

const PANELS: u32 = 100_000;
const OPEN_AT_ONCE: usize = 10;
const PANELS_PER_THEME_CHANGE: u32 = 100;

#[derive(Trace, Default)]
struct Theme<'gc> {
    /// Raised with the new color.
    changed: Event<'gc, u32>,
}

#[derive(Trace)]
struct Panel {
    color: Cell<u32>,
    calls: Rc<Cell<u64>>,
}

impl Panel {
    fn on_theme(&self, _: &Mutation<'_>, color: &u32) {
        self.color.set(*color);
        self.calls.set(self.calls.get() + 1);
    }
}

#[derive(Clone, Copy)]
enum Hold {
    Strong,
    Weak,
}

struct Outcome {
    /// Taken with every panel closed, after a full collection.
    stats: Stats,
    calls: u64,
    /// Theme changes that an open panel did not hear.
    lost_calls: usize,
}

fn run(hold: Hold) -> Outcome {
    let heap = Heap::new();
    let theme = heap.mutate(|mc| mc.root(mc.alloc(Theme::default())));
    let (calls, mut lost_calls) = (Rc::new(Cell::new(0)), 0);
    let mut open = VecDeque::new();

    for number in 1..=PANELS {
        // The heap collects by itself between scopes such as this one.
        theme.with(|mc, theme| {
            let panel = mc.alloc(Panel { color: Cell::new(0), calls: calls.clone() });
            match hold {
                Hold::Strong => theme.changed.add_strong(mc, panel, Panel::on_theme),
                Hold::Weak => theme.changed.add_weak(mc, panel, Panel::on_theme),
            };

            // A root keeps a panel open. To close one, drop its root.
            open.push_back(mc.root(panel));
            if open.len() > OPEN_AT_ONCE {
                open.pop_front();
            }

            if number % PANELS_PER_THEME_CHANGE == 0 {
                theme.changed.raise(mc, &number);
                lost_calls +=
                    open.iter().filter(|panel| panel.get(mc).color.get() != number).count();
            }
        });
    }

    open.clear();
    heap.collect();
    Outcome { stats: heap.stats(), calls: calls.get(), lost_calls }
}

fn main() -> ExitCode {
    let (strong, weak) = (run(Hold::Strong), run(Hold::Weak));

    println!("{PANELS} panels opened and closed on one theme\n");
    println!("{:<20}{:>12}{:>12}", "", "strong", "weak");
    let row = |name: &str, value: fn(&Outcome) -> String| {
        println!("{name:<20}{:>12}{:>12}", value(&strong), value(&weak));
    };
    row("live objects", |run| run.stats.objects.to_string());
    row("live bytes", |run| run.stats.total_memory.to_string());
    row("handler calls", |run| run.calls.to_string());
    row("lost calls", |run| run.lost_calls.to_string());
    row("pauses", |run| run.stats.pauses.iter().map(|p| p.count).sum::<u64>().to_string());
    row("longest pause", |run| {
        let longest = run.stats.pauses.iter().map(|p| p.longest).max();
        format!("{:.1?}", longest.unwrap_or_default())
    });

    // Only the theme and its empty listener list should be left.
    let has_leaked = weak.stats.objects > 2 || weak.stats.total_memory > 1024;
    if has_leaked || weak.lost_calls > 0 {
        eprintln!("\nThe weak run leaked or lost a call.");
        return ExitCode::FAILURE;
    }
    println!("\nStrong subscriptions kept every closed panel. Weak ones kept none.");
    ExitCode::SUCCESS
}
