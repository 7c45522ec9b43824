use std::time::{Duration, Instant};

use ephemeron::task;
use ephemeron_gtk::prelude::*;
use seven_guis::timer::Timer;

use crate::widgets::{hbox, vbox};
use crate::{button, slider, text};

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let this = view(mc, window, Timer::new(mc, 15.0));
    let (gauge, elapsed) = (gtk::ProgressBar::new(), text(""));
    gauge.bind_one_way(mc, this, "fraction", this.progress);
    elapsed.bind_one_way(mc, this, "label", this.elapsed.map(mc, |it| format!("{it:.1} s")));
    insert_commands(mc, this, window, "timer", [("reset", this.reset)]);

    // The task belongs to the view, so closing the window cancels it.
    task::spawn(mc, this, |this| tick(move |passed| _ = this.with(|mc, it| it.tick(mc, passed))));

    let duration = hbox(8, &[&text("Duration"), &slider(mc, this, (0.0, 30.0), this.duration)]);
    window.set_default_width(320);
    vbox(8, &[&gauge, &elapsed, &duration, &button("Reset", "timer.reset")])
}

async fn tick(report: impl Fn(Duration)) {
    let mut last = Instant::now();
    loop {
        glib::timeout_future(Duration::from_millis(50)).await;
        let passed = last.elapsed();
        last += passed;
        report(passed);
    }
}
