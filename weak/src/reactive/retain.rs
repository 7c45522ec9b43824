//! Keeping a node alive for its listeners.

use ephemeron::{Local, Mutation, internal};

use super::graph::AnyNode;
use crate::SubscriptionId;
use crate::roster::Roster;

/// Keeps `node` alive for as long as the subscription `id` of `roster` and its owner last.
pub(crate) fn while_subscribed<'gc, A: ?Sized>(
    mc: &Mutation<'gc>,
    roster: Roster<'gc, A, Local>,
    id: SubscriptionId,
    node: AnyNode<'gc>,
) {
    roster.keep_alive(mc, id, internal::identity(node));
}
