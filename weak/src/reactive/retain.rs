//! Keeping a node alive for an owner.

use ephemeron::internal::{self, Callee, Identity};
use ephemeron::{Delegate, Gc, Local, Mutation, Trace};

use super::graph::AnyNode;
use crate::roster::Roster;
use crate::{ListenerList, Subscribe, SubscriptionId};

#[derive(Trace, Default)]
struct Kept<'gc>(ListenerList<'gc, ()>);

fn kept<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Kept<'gc>> {
    internal::hidden_singleton(mc, 1, Kept::default)
}

pub(super) fn until_closed<'gc>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, Identity>,
    hook: Callee<'gc, (), (), Local>,
) -> Option<SubscriptionId> {
    Some(kept(mc).0.add_while(mc, owner, Delegate::from_callees(mc, &[hook])))
}

pub(super) fn withdraw<'gc>(mc: &Mutation<'gc>, _: Gc<'gc, Identity>, id: SubscriptionId) {
    kept(mc).0.unsubscribe(mc, id);
}

pub(super) fn is_closed<'gc>(_: &Mutation<'gc>, _: Gc<'gc, Identity>) -> bool {
    false
}

/// Keeps `node` alive for as long as the subscription `id` of `roster` and its owner last.
pub(crate) fn while_subscribed<'gc, A: ?Sized>(
    mc: &Mutation<'gc>,
    roster: Roster<'gc, A, Local>,
    id: SubscriptionId,
    node: AnyNode<'gc>,
) {
    for serial in id.serials(mc) {
        let item = roster.0.write(mc, |entries| entries.get(entries.find_serial(serial)?));
        if let Some(owner) = item.and_then(|item| item.key) {
            kept(mc).0.add_while(mc, owner, ephemeron::closure!(mc, [node], |_, ()| {}));
        }
    }
}
