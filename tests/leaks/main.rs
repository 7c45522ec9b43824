//! The lifetime testing kit.

#![cfg(not(loom))]
#![expect(clippy::duplicate_mod, reason = "the same tests run on both kinds of heap")]

mod cells;
mod effects;
mod explanations;
mod features;
mod handler_names;
mod outsiders;
mod ports;
mod scale;
mod steady;
mod threads;
#[cfg(feature = "tracing")]
mod tracing;

#[path = "."]
mod local {
    use ephemeron::{Local as Mode, prelude};

    mod app;
    mod checkpoints;
    mod explorer;
    mod log;
    mod paths;
    mod pictures;
    mod queries;
    mod repeats;
    mod watcher;
    mod whole_test;
    mod zombies;
}

#[path = "."]
mod shared {
    use ephemeron::{Shared as Mode, sync::prelude};

    mod app;
    mod checkpoints;
    mod explorer;
    mod log;
    mod paths;
    mod pictures;
    mod queries;
    mod repeats;
    mod watcher;
    mod whole_test;
    mod zombies;
}

/// A report without what depends on the machine or on the layout of these files: places and sizes.
fn stable(report: impl ToString) -> String {
    let mut text = report.to_string();
    let directory = &file!()[..file!().len() - "main.rs".len()];
    while let Some(start) = text.find(directory) {
        let line = start + text[start..].find(".rs:").expect("a place has a line") + 4;
        let digits = text[line..].chars().take_while(char::is_ascii_digit).count();
        text.replace_range(start..line + digits, "FILE:LINE");
    }
    let parts = text.split_inclusive(" bytes").map(|part| match part.strip_suffix(" bytes") {
        Some(sized) => format!("{}N bytes", sized.trim_end_matches(|c: char| c.is_ascii_digit())),
        None => part.to_owned(),
    });
    parts.collect()
}

/// The message that `body` panics with.
fn panic_message(body: impl FnOnce()) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_err();
    *payload.downcast().expect("the message is formatted")
}
