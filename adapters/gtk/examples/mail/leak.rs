//! A leak on purpose.

use ephemeron_gtk::prelude::*;

use crate::window::MainWindow;

/// Makes the classic mistake in every tab: the view holds its widget, whose closure holds a `Root` of
/// the view. Neither memory manager can see the whole cycle.
pub fn plant<'gc>(mc: &Mutation<'gc>, main: Gc<'gc, MainWindow<'gc>>) {
    main.opened.listen(mc, main, |_, mc, &reader| {
        let root = mc.root(reader);
        widget_of(mc, reader).connect_map(move |_| {
            root.with(|mc, reader| _ = reader.mail.unread.set(mc, false));
        });
    });
}
