//! What the change events of values and of list views have in common.
//!
//! Each is an effect, the *announcer*, that reads its subject and calls the listeners. The subject
//! holds it from the first subscription until the last has ended, and is lazy again after that.

use crate::{Gc, GcCell, Local, Mutation, Trace};
use ephemeron_gc::internal::{self, Callee};

use super::graph::{self, AnyNode, Behavior, Kind, Node};
use crate::{ListenerList, SubscriptionId};
use ephemeron_weak::internal::SubscriberLists;
use ephemeron_weak::internal::Subscribers;
use ephemeron_weak::internal::subscribers_with_hook;

/// Where a subject keeps its announcer.
pub(super) type Seat<'gc, B> = GcCell<'gc, Option<Gc<'gc, Node<'gc, B>>>>;

/// The body of an announcer. Its [`Behavior::is_wanted`] is [`keep_if_heard`](Self::keep_if_heard).
pub(super) trait Announce<'gc>: Behavior<'gc> + Trace<'gc> + Sized {
    type Change: 'gc;

    fn listeners(&self) -> &ListenerList<'gc, Self::Change>;

    fn seat(&self) -> &Seat<'gc, Self>;

    /// Whether the subject can change while nothing holds it, so that its listeners have to.
    fn must_be_kept(&self) -> bool {
        true
    }

    /// Ends the announcer in the seat unless somebody listens, and says whether it goes on.
    fn keep_if_heard(&self, mc: &Mutation<'gc>) -> bool {
        let Some(current) = self.seat().get() else { return false };
        let is_heard = !current.body.listeners().is_empty(mc);
        if !is_heard {
            self.seat().set(mc, None);
            graph::release(mc, Node::erase(current));
        }
        is_heard
    }
}

/// The listeners of the announcer in `seat`.
pub(super) fn listeners<'gc, B: Announce<'gc>>(
    mc: &Mutation<'gc>,
    seat: &Seat<'gc, B>,
) -> Option<Subscribers<'gc, B::Change, Local>> {
    seat.get()?.body.listeners().weak(mc)
}

/// Has `add` subscribe to the announcer of `subject`, which is made of `body` if there is none.
pub(super) fn subscribe<'gc, B: Announce<'gc>>(
    mc: &Mutation<'gc>,
    subject: AnyNode<'gc>,
    seat: &Seat<'gc, B>,
    body: impl FnOnce() -> B,
    add: impl FnOnce(Subscribers<'gc, B::Change, Local>) -> SubscriptionId,
) -> SubscriptionId {
    let existing = seat.get();
    let this = existing.unwrap_or_else(|| Node::new_in(mc, subject.graph, Kind::Announcer, body()));
    let on_emptied = Callee::opaque::<(), _, _>(this, |this, mc, ()| {
        this.body.keep_if_heard(mc);
    });
    let subscribers = subscribers_with_hook(mc, this.body.listeners(), on_emptied);
    seat.set(mc, Some(this));
    let id = add(subscribers);
    if this.body.must_be_kept() {
        subscribers.keep_alive(mc, id, internal::identity(this));
    }
    // The owner may have been closed.
    if this.body.keep_if_heard(mc) && existing.is_none() {
        graph::refresh(mc, Node::erase(this));
    }
    id
}
