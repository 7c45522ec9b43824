//! GTK 4 for [`ephemeron`]: views that live while they can be shown, with signals, bindings, list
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
//!     connect!(mc, clicks, button, connect_clicked, |_| clicks.update(mc, |n| *n += 1));
//!     window.present();
//! });
//! ```
//!
//! | To | Use |
//! |---|---|
//! | get a heap that the main loop looks after | [`run`], [`heap`], [`attach`] |
//! | make a view | [`view`](fn@view), [`view_with`], [`widget_of`], [`keep_open`] |
//! | handle a signal | [`connect!`], [`Signals`], [`callback`] |
//! | bind a property | [`Bindings`], [`Edits`] |
//! | show a list, a tree or a table | [`ListModel`], [`Table`] |
//! | offer a command | [`action`](fn@action), [`insert_commands`] |
//! | hear from another thread | [`dispatcher`] |
//! | hear of a handler's panic | [`on_failure`] |

mod action;
mod attached;
mod binding;
mod executor;
mod list;
mod main_loop;
mod property;
mod signal;
mod update_queue;
mod view;
mod watcher;

pub use action::{action, insert_commands};
pub use binding::{Binding, Bindings, Edits};
pub use ephemeron::adapter::{Failure, KeepOpen, callback, dispatcher, on_failure};
pub use gtk;
pub use list::{ListModel, Row, Table};
pub use main_loop::{attach, heap, run};
pub use property::PropertyValue;
pub use signal::{Connection, SignalArgs, SignalMethod, SignalReturn, Signals};
pub use view::{keep_open, view, view_with, widget_of};

/// What [`connect!`] expands to.
#[doc(hidden)]
pub mod __private {
    pub use crate::signal::destroy::connect as connect_destroy;
    pub use crate::signal::typed::{Emitter, prepare};
}

/// What a view needs, with the preludes of `ephemeron`, its view models and GTK.
pub mod prelude {
    pub use ephemeron::reactive::prelude::*;
    pub use gtk::prelude::*;
    pub use gtk::{self, gdk, gio, glib};

    pub use crate::{Bindings, Edits, ListModel, Row, Signals, Table};
    pub use crate::{action, connect, insert_commands, view, view_with, widget_of};
}

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/gtk.md")]
mod manual {}
