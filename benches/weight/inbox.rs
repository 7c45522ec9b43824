//! The second program of the release's README. It must stay as it is, for figures to be comparable.

use ephemeron::{prelude::*, reactive::prelude::*};

fn main() {
    Heap::new().mutate(|mc| {
        let (view, unread) = (mc.alloc("a view"), Property::new(mc, 0));
        let title = computed!(mc, [unread], format!("Inbox ({})", unread.get(mc)));
        effect!(mc, view, [title], println!("{}", title.get(mc)));

        unread.set(mc, 3); // prints "Inbox (3)"
        ephemeron::close(mc, view);
        unread.set(mc, 4); // prints nothing
    });
}
