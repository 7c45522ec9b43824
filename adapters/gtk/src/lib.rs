//! GTK 4 for [`ephemeron`]: views that live while they are in a window, with signals, bindings, list
//! models and actions that need no weak references and no disposal.
//!
//! ```no_run
//! use ephemeron_gtk::prelude::*;
//!
//! let app = gtk::Application::builder().application_id("org.example.Counter").build();
//! ephemeron_gtk::run(&app, |mc, app| {
//!     let button = gtk::Button::new();
//!     let window = gtk::ApplicationWindow::builder().application(app).child(&button).build();
//!     let clicks = view(mc, &window, Property::new(mc, 0));
//!     button.bind_one_way(mc, clicks, "label", clicks.map(mc, |n| format!("{n} clicks")));
//!     button.listen(mc, clicks, "clicked", |clicks, mc, ()| clicks.update(mc, |n| *n += 1));
//!     window.present();
//! });
//! ```
//!
//! | To | Use |
//! |---|---|
//! | get a heap that the main loop looks after | [`run`], [`heap`], [`attach`] |
//! | make a view | [`view`](fn@view), [`widget_of`], [`keep_open`] |
//! | handle a signal | [`Signals`], [`callback`] |
//! | bind a property | [`Bindings`] |
//! | show a list | [`ListModel`] |
//! | offer a command | [`action`](fn@action), [`insert_commands`] |
//! | hear from another thread | [`dispatcher`] |
//! | hear of a handler's panic | [`on_failure`] |

#![forbid(unsafe_code)]

mod action;
mod binding;
mod connection;
mod list;
mod main_loop;
mod signal;
mod view;

pub use action::{action, insert_commands};
pub use binding::{Binding, Bindings, PropertyValue};
pub use connection::Connection;
pub use ephemeron::adapter::{Failure, KeepOpen, callback, dispatcher, on_failure};
pub use gtk;
pub use list::{ListModel, Row};
pub use main_loop::{attach, heap, run};
pub use signal::{SignalArgs, SignalMethod, SignalReturn, Signals};
pub use view::{keep_open, view, widget_of};

/// What a view needs, with the preludes of `ephemeron`, its view models and GTK.
pub mod prelude {
    pub use ephemeron::prelude::*;
    pub use ephemeron::reactive::LiveList;
    pub use ephemeron::reactive::prelude::*;
    pub use gtk::prelude::*;
    pub use gtk::{self, gdk, gio, glib};

    pub use crate::{Bindings, ListModel, Row, Signals, action, insert_commands, view, widget_of};
}

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/gtk.md")]
mod manual {}
