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

/// The handle of a signal handler. Ignore it unless the handler should end before its owner.
#[derive(Clone, Trace)]
pub struct Connection(Weak<Link>);

struct Link {
    object: glib::WeakRef<glib::Object>,
    id: Cell<Option<glib::SignalHandlerId>>,
}

impl Connection {
    /// Removes the handler, unless it has gone already.
    pub fn disconnect(&self) {
        if let Some(link) = self.0.upgrade()
            && let (Some(object), Some(id)) = (link.object.upgrade(), link.id.take())
        {
            object.disconnect(id);
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

struct DisconnectOnDrop(Connection);

impl Drop for DisconnectOnDrop {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

/// Connects `handler` to a signal that is known to exist. If it is not called, or panics, the signal
/// gets the zero of its return type.
#[track_caller]
pub(crate) fn connect<'gc, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    object: &glib::Object,
    signal: &str,
    handler: Delegate<'gc, [Value], Option<Value>>,
) -> Connection {
    let (id, detail) = SignalId::parse_name(signal, object.type_(), true).expect("it was checked");
    let returns = id.query().return_type().type_();
    let link = Rc::new(Link { object: object.downgrade(), id: Cell::new(None) });
    let guard = DisconnectOnDrop(Connection(Rc::downgrade(&link)));
    let guarded = closure!(mc, [handler], |mc, values: &[Value]| {
        let _kept = &guard;
        handler.invoke(mc, values)
    });
    let (call, kept) = (adapter::callback(mc, owner, guarded), Rc::clone(&link));
    link.id.set(Some(object.connect_local_id(id, detail, false, move |values| {
        let _kept = &kept;
        let zero = || (returns != glib::Type::UNIT).then(|| Value::from_type(returns));
        call(values).flatten().or_else(zero)
    })));
    Connection(Rc::downgrade(&link))
}

/// The object that a signal's `values` come from.
pub(crate) fn emitter<T: IsA<glib::Object>>(values: &[Value]) -> T {
    let object = values[0].get::<glib::Object>().expect("a signal's first value is its object");
    object.dynamic_cast().expect("the handler was connected to this type")
}
