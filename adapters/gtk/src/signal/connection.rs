//! A signal handler that lasts as long as both its owner and its object.
//!
//! The object's closure keeps the delegate, but only while the owner lives. The delegate in turn holds
//! a guard that disconnects the closure. So whichever side goes first, nothing is left on the other.

use std::cell::Cell;
use std::fmt;
use std::rc::{Rc, Weak};

use ephemeron::{Delegate, Gc, Mutation, Trace, adapter, closure};
use gtk::glib::subclass::SignalId;
use gtk::glib::{self, Value};
use gtk::prelude::*;

use super::destroy;

/// Takes a signal's values, of which the first is its object.
pub(crate) type Handler<'gc> = Delegate<'gc, [Value], Option<Value>>;

/// The handle of a signal handler. Ignore it unless the handler should end before its owner.
#[derive(Clone, Trace)]
pub struct Connection(Weak<Link>);

struct Link {
    object: glib::WeakRef<glib::Object>,
    id: Cell<Option<glib::SignalHandlerId>>,
    is_ended: Cell<bool>,
}

impl Connection {
    /// Removes the handler, unless it has gone already.
    pub fn disconnect(&self) {
        let Some(link) = self.0.upgrade() else { return };
        link.is_ended.set(true);
        if let (Some(object), Some(id)) = (link.object.upgrade(), link.id.take()) {
            object.disconnect(id);
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

#[derive(Trace)]
struct DisconnectOnDrop(Connection);

impl Drop for DisconnectOnDrop {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

pub(super) type Call<A, R> = Box<dyn Fn(&A) -> Option<R>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// It is disconnected the moment that its owner is closed, since even a default result could end
    /// an emission. If an effect of that owner made it, it is also disconnected before the next run.
    Handler,
    /// It has no result, runs after the handlers, and only falls silent when its owner is closed.
    Observer,
}

/// A handler that is about to be connected.
#[allow(missing_debug_implementations)]
pub struct Unconnected(Rc<Link>);

impl Unconnected {
    /// Also returns the closure for GTK to keep. It invokes `handler` while `owner` is open, and
    /// returns `None` after that, or after a panic.
    #[track_caller]
    pub(super) fn new<'gc, O: ?Sized, A: ?Sized + 'static, R: 'static>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        object: &glib::Object,
        kind: Kind,
        handler: Delegate<'gc, A, R>,
    ) -> (Self, Call<A, R>) {
        let is_ended = Cell::new(false);
        let link = Rc::new(Link { object: object.downgrade(), id: Cell::new(None), is_ended });
        let guard = mc.alloc(DisconnectOnDrop(Connection(Rc::downgrade(&link))));
        if kind == Kind::Handler {
            adapter::on_stop(mc, guard, |guard, _| guard.0.disconnect());
            adapter::adopt_part(mc, owner, guard);
        }
        let guarded = closure!(mc, [handler, guard], |mc, args: &A| handler.invoke(mc, args));
        let (call, kept) = (adapter::callback(mc, owner, guarded), Rc::clone(&link));
        let call = move |args: &A| {
            let _kept = &kept;
            call(args)
        };
        (Self(link), Box::new(call))
    }

    /// Takes charge of the handler that GTK has been given.
    pub fn connected(self, id: glib::SignalHandlerId) -> Connection {
        let connection = Connection(Rc::downgrade(&self.0));
        self.0.id.set(Some(id));
        if self.0.is_ended.get() {
            connection.disconnect();
        }
        connection
    }
}

/// Connects `handler` to a signal that is known to exist. If it panics, the signal gets the zero of its
/// return type.
#[track_caller]
pub(crate) fn connect<'gc, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    object: &glib::Object,
    signal: &str,
    handler: Handler<'gc>,
) -> Connection {
    connect_at(mc, owner, object, signal, Kind::Handler, handler)
}

/// Like [`connect`], for one of the adapter's own [observers](Kind::Observer).
#[track_caller]
pub(crate) fn observe<'gc, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    object: &glib::Object,
    signal: &str,
    handler: Handler<'gc>,
) -> Connection {
    connect_at(mc, owner, object, signal, Kind::Observer, handler)
}

#[track_caller]
fn connect_at<'gc, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    object: &glib::Object,
    signal: &str,
    kind: Kind,
    handler: Handler<'gc>,
) -> Connection {
    let (id, detail) = SignalId::parse_name(signal, object.type_(), true).expect("it was checked");
    let returns = Some(id.query().return_type().type_()).filter(|&it| it != glib::Type::UNIT);
    let (unconnected, call) = Unconnected::new(mc, owner, object, kind, handler);
    unconnected.connected(match object.downcast_ref::<gtk::Widget>() {
        Some(widget) if signal == "destroy" => {
            destroy::connect(widget, move |widget| _ = call(&[widget.to_value()]))
        }
        _ => object.connect_local_id(id, detail, kind == Kind::Observer, move |values| {
            call(values).flatten().or_else(|| returns.map(Value::from_type))
        }),
    })
}

/// The object that a signal's `values` come from.
pub(crate) fn emitter<T: IsA<glib::Object>>(values: &[Value]) -> T {
    let object = values[0].get::<glib::Object>().expect("a signal's first value is its object");
    object.dynamic_cast().expect("the handler was connected to this type")
}
