//! Programs whose shapes are hard on the collector. Each checks its own result.
//!
//! `shapes ephemeron NAME SCALE` runs one, and prints lines of `NAME.FIGURE VALUE UNIT`. A size
//! marked † is multiplied by the scale, which is rounded up. A figure that starts with `rc_` is from
//! the same program written with `Rc` and `Weak`.

#![deny(unsafe_code)]

mod app;
mod budget;
mod concurrent;
mod lingering;
mod measure;
mod memory;
mod removal;
mod writes;

use std::process::ExitCode;

const SHAPES: &[(&str, measure::Shape)] = &[
    ("big_vec", writes::big_vec),
    ("big_map", writes::big_map),
    ("big_gc_vec", writes::big_gc_vec),
    ("big_gc_map", writes::big_gc_map),
    ("observable_load", writes::observable_load),
    ("buffers", memory::buffers),
    ("give_back", memory::give_back),
    ("slow_scope", memory::slow_scope),
    ("closed_page", lingering::closed_page),
    ("dead_listeners", lingering::dead_listeners),
    ("budget_finalizers", budget::finalizers),
    ("budget_images", budget::images),
    ("budget_roots", budget::roots),
    ("budget_table", budget::table),
    ("budget_one_event", budget::one_event),
    ("budget_many_events", budget::many_events),
    #[cfg(feature = "dead-owners")]
    ("budget_children", budget::children),
    #[cfg(feature = "dead-owners")]
    ("budget_effects", budget::effects),
    ("budget_guards", budget::guards),
    ("concurrent_rewire", concurrent::rewire),
    ("concurrent_replace", concurrent::replace),
    ("concurrent_renew", concurrent::renew),
    ("first_close", removal::first_close),
    ("first_disconnect", removal::first_disconnect),
    ("delegate_remove", removal::delegate_remove),
];

#[global_allocator]
static ALLOCATOR: support::counting::Counting = support::counting::Counting;

fn main() -> ExitCode {
    support::main(|subject, workload, scale| {
        let (name, shape) =
            SHAPES.iter().find(|(name, _)| subject == "ephemeron" && *name == workload)?;
        let report = measure::Report::new(name);
        shape(&report, scale.ceil() as usize);
        Some(report.into_text())
    })
}
