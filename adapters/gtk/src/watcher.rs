//! The heap's side of a binding to one GObject.

use std::cell::Cell;
use std::panic::Location;

use ephemeron::{Delegate, Gc, Mutation, Trace, adapter, closure};
use gtk::glib::{self, Value};
use gtk::prelude::*;

use crate::signal::connection;

/// The owner of a binding's effects and handlers. The object keeps it alive, but only while the
/// binding's owner lives, and it is closed with that owner.
#[derive(Trace)]
pub(crate) struct Watcher {
    object: glib::WeakRef<glib::Object>,
    is_writing: Cell<bool>,
    pub(crate) site: &'static Location<'static>,
}

impl Watcher {
    #[track_caller]
    pub(crate) fn new<'gc, O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        object: &glib::Object,
    ) -> Gc<'gc, Self> {
        let (is_writing, site) = (Cell::new(false), Location::caller());
        let this = mc.alloc(Self { object: object.downgrade(), is_writing, site });
        // No property has this name, so the handler is never called. It is there to be held.
        let keep = closure!(mc, [this], |_, _: &[Value]| None);
        let kept = connection::observe(mc, owner, object, "notify::ephemeron-binding", keep);
        adapter::on_stop(mc, this, move |_, _| kept.disconnect());
        adapter::adopt_part(mc, owner, this);
        this
    }

    /// Has the object's `signal` invoke `handler`, after other handlers, unless it is the doing of
    /// [`write`](Self::write).
    #[track_caller]
    pub(crate) fn listen<'gc>(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        signal: &str,
        handler: Delegate<'gc, glib::Object>,
    ) {
        if let Some(object) = this.object() {
            Self::listen_to(this, mc, &object, signal, handler);
        }
    }

    /// Like [`listen`](Self::listen), for a signal of another object. `handler` is still given the
    /// bound object.
    #[track_caller]
    pub(crate) fn listen_to<'gc>(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        source: &glib::Object,
        signal: &str,
        handler: Delegate<'gc, glib::Object>,
    ) -> connection::Connection {
        let call = closure!(mc, [this, handler], |mc, _: &[Value]| {
            handler.invoke(mc, &this.object().filter(|_| !this.is_writing.get())?);
            None
        });
        connection::observe(mc, this, source, signal, call)
    }

    pub(crate) fn object(&self) -> Option<glib::Object> {
        self.object.upgrade()
    }

    /// Calls `write` with the object, unless that has gone. A panic is reported.
    pub(crate) fn write<R>(
        &self,
        mc: &Mutation<'_>,
        write: impl FnOnce(&glib::Object) -> R,
    ) -> Option<R> {
        let object = self.object()?;
        let was_writing = self.is_writing.replace(true);
        let result = adapter::isolate(mc, "a binding", self.site, || write(&object));
        self.is_writing.set(was_writing);
        result
    }
}
