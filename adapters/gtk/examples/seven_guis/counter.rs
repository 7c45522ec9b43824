use ephemeron_gtk::prelude::*;
use seven_guis::counter::Counter;

use crate::button;
use crate::widgets::hbox;

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let (this, count) =
        (view(mc, window, Counter::new(mc)), gtk::Label::builder().hexpand(true).build());
    count.bind_one_way(mc, this, "label", this.count.map(mc, u64::to_string));
    insert_commands(mc, this, window, "counter", [("increment", this.increment)]);
    hbox(8, &[&count, &button("Count", "counter.increment")])
}
