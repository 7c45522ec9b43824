//! Finds three leaks and fixes them: a page that is never freed, a subscription that is made again on
//! every visit, and a closed page that a running program still holds.
//!
//! `cargo run --example find_leak -- <dir>` also draws the first, as `leak.heapsnapshot` and
//! `leak.dot` in `<dir>`. To compare with that snapshot, it saves the heap before the leak as
//! `before.heapsnapshot`, and after another visit as `later.heapsnapshot`.

use std::cell::RefCell;
use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ephemeron::testing::{self, Checkpoint, HeapSnapshot, LeakWatcher};
use ephemeron::{close, prelude::*};

#[derive(Trace)]
struct App<'gc> {
    theme: Gc<'gc, Theme<'gc>>,
    status_bar: Gc<'gc, StatusBar>,
    pages: GcRefCell<'gc, Vec<Gc<'gc, Page<'gc>>>>,
    tooltips: ConditionalWeakTable<'gc, Button, Gc<'gc, Tooltip>>,
}

#[derive(Trace, Default)]
struct Theme<'gc> {
    changed: Event<'gc, str>,
}

#[derive(Trace, Default)]
struct StatusBar {
    color: RefCell<String>,
}

#[derive(Trace)]
struct Page<'gc> {
    color: RefCell<String>,
    buttons: Vec<Gc<'gc, Button>>,
}

#[derive(Trace)]
struct Button;

#[derive(Trace)]
struct Tooltip;

impl StatusBar {
    fn on_theme(&self, _: &Mutation<'_>, color: &str) {
        self.color.replace(color.into());
    }
}

impl<'gc> Page<'gc> {
    fn on_theme(&self, _: &Mutation<'gc>, color: &str) {
        self.color.replace(color.into());
    }
}

#[derive(Clone, Copy)]
enum Version {
    Leaky,
    Fixed,
}

fn start(heap: &Heap) -> Root<App<'static>> {
    heap.mutate(|mc| {
        let (theme, status_bar) = (mc.alloc(Theme::default()), mc.alloc(StatusBar::default()));
        theme.changed.add_weak(mc, status_bar, StatusBar::on_theme);
        let (pages, tooltips) = Default::default();
        mc.root(mc.alloc(App { theme, status_bar, pages, tooltips }))
    })
}

/// Opens a page and closes it again, after which nothing of it should be left.
fn visit_page(app: &Root<App<'static>>, version: Version) -> WeakRoot<Page<'static>> {
    let page = app.with(|mc, app| {
        let (save, cancel) = (mc.alloc(Button), mc.alloc(Button));
        app.tooltips.add_or_update(mc, save, mc.alloc(Tooltip));
        let page = mc.alloc(Page { color: RefCell::default(), buttons: vec![save, cancel] });
        match version {
            Version::Leaky => app.theme.changed.add_strong(mc, page, Page::on_theme),
            Version::Fixed => app.theme.changed.add_weak(mc, page, Page::on_theme),
        };
        app.pages.borrow_mut(mc).push(page);
        mc.weak_root(page)
    });
    app.with(|mc, app| {
        app.theme.changed.raise(mc, "dark");
        app.pages.borrow_mut(mc).clear();
    });
    page
}

/// Shows the status bar, which lives as long as the program.
fn show_status_bar(app: &Root<App<'static>>, version: Version) {
    app.with(|mc, app| {
        if let Version::Fixed = version {
            app.theme.changed.remove_weak(mc, app.status_bar, StatusBar::on_theme);
        }
        app.theme.changed.add_weak(mc, app.status_bar, StatusBar::on_theme);
    });
}

/// Opens a page and closes it, as a program does that has no test around it.
fn browse(app: &Root<App<'static>>, version: Version) {
    app.with(|mc, app| {
        let page = mc.alloc(Page { color: RefCell::default(), buttons: Vec::new() });
        app.pages.borrow_mut(mc).push(page);
        close(mc, page);
        if let Version::Fixed = version {
            app.pages.borrow_mut(mc).pop();
        }
    });
}

/// Saves the heap as `name.heapsnapshot` and `name.dot`, if there is a directory for them.
fn draw(heap: &Heap, dir: Option<&Path>, name: &str) -> Result<(), Box<dyn Error>> {
    let Some(dir) = dir else { return Ok(()) };
    let (snapshot, path) = (HeapSnapshot::take(heap)?, dir.join(name));
    let write = || {
        fs::create_dir_all(dir)?;
        snapshot.write_heapsnapshot(File::create(path.with_extension("heapsnapshot"))?)?;
        fs::write(path.with_extension("dot"), snapshot.to_dot())
    };
    write().map_err(|error| format!("cannot write to {}: {error}", dir.display()))?;
    println!("Wrote {0}.heapsnapshot and {0}.dot\n", path.display());
    Ok(())
}

fn leaked_page(dir: Option<&Path>) -> Result<(), Box<dyn Error>> {
    println!("== A page that is never freed ==\n");
    let heap = Heap::new();
    let app = start(&heap);
    // This page is freed during the visit, which a comparison of snapshots has to see through.
    browse(&app, Version::Leaky);
    draw(&heap, dir, "before")?;
    let before = Checkpoint::take(&heap)?;
    let page = visit_page(&app, Version::Leaky);

    let path = testing::retention_path(&page)?.ok_or("the planted leak did not leak")?;
    println!("{path}\n\n{}\n", before.leaks()?);
    draw(&heap, dir, "leak")?;
    visit_page(&app, Version::Leaky);
    draw(&heap, dir, "later")?;

    let heap = Heap::new();
    let app = start(&heap);
    let page = testing::check_no_leaks(&heap, || visit_page(&app, Version::Fixed))?;
    testing::check_collected(&page)?;
    println!("With `add_weak` in place of `add_strong`, the page is collected and nothing leaks.");
    Ok(())
}

fn repeated_subscription() -> Result<(), Box<dyn Error>> {
    println!("\n== A subscription that is made again on every visit ==\n");
    let heap = Heap::new();
    let app = start(&heap);
    let growth = testing::check_steady(&heap, || show_status_bar(&app, Version::Leaky));
    println!("{}\n", growth.err().ok_or("the planted subscription did not pile up")?);

    testing::check_steady(&heap, || show_status_bar(&app, Version::Fixed))?;
    println!("With `remove_weak` first, nothing grows.");
    Ok(())
}

fn watched_leak() -> Result<(), Box<dyn Error>> {
    println!("\n== A closed page that a running program still holds ==\n");
    for (version, leaks) in [(Version::Leaky, 1), (Version::Fixed, 0)] {
        let heap = Heap::new();
        let watcher = LeakWatcher::start(&heap, |leak| println!("{leak}\n"));
        let app = start(&heap);
        (0..3).for_each(|_| browse(&app, version));
        heap.collect();
        if watcher.leaks().len() != leaks {
            return Err("the watcher did not report the planted leak alone".into());
        }
    }
    println!("With the page taken out of `App.pages`, the watcher stays silent.");
    Ok(())
}

fn run(dir: Option<&Path>) -> Result<(), Box<dyn Error>> {
    leaked_page(dir)?;
    repeated_subscription()?;
    watched_leak()
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let result = match &arguments[..] {
        [] => run(None),
        [dir] if !dir.to_string_lossy().starts_with('-') => run(Some(dir)),
        _ => Err("usage: find_leak [dir], where dir is to get the pictures".into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
