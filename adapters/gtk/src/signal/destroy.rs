//! Handlers of a widget's `destroy` signal.
//!
//! GTK emits it when the last reference goes. A view holds its widget, so that would be after the view
//! has been closed and collected. These handlers are therefore called once, by whichever comes first:
//! the signal, or the decision that the widget has gone for good.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gtk::glib::SignalHandlerId;
use gtk::prelude::*;

use crate::attached;

type Handler = Cell<Option<Box<dyn FnOnce(&gtk::Widget)>>>;

/// Attached to a widget. The signal's closures own the handlers, so disconnecting ends them.
#[derive(Default)]
struct Handlers(RefCell<Vec<Weak<Handler>>>);

/// Like `connect_destroy`, but the handler may be called before the signal.
pub fn connect<W: IsA<gtk::Widget>>(widget: &W, handler: impl Fn(&W) + 'static) -> SignalHandlerId {
    let handler: Rc<Handler> = Rc::new(Cell::new(Some(Box::new(move |widget| {
        handler(widget.dynamic_cast_ref().expect("it was connected to this widget"));
    }))));
    let handlers = attached::to::<Handlers>(widget.as_ref());
    handlers.0.borrow_mut().retain(|handler| handler.strong_count() > 0);
    handlers.0.borrow_mut().push(Rc::downgrade(&handler));
    widget.as_ref().connect_destroy(move |widget| call(&handler, widget))
}

pub(crate) fn call_handlers(widget: &gtk::Widget) {
    let handlers = attached::find::<Handlers>(widget).map(|it| it.0.take()).unwrap_or_default();
    handlers.iter().filter_map(Weak::upgrade).for_each(|handler| call(&handler, widget));
}

fn call(handler: &Handler, widget: &gtk::Widget) {
    handler.take().into_iter().for_each(|handler| handler(widget));
}
