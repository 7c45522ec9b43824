//! What the layers above put into a node.

#![forbid(unsafe_code)]

use super::Value;
use super::node::{Node, Notice, Title};
use crate::heap::Identity;
use crate::{AnyGc, Gc, Mutation, Trace};

/// What gives a node its purpose.
pub trait Body<'gc>: Trace<'gc> + Sized {
    /// What the node holds for its readers.
    type Value: Trace<'gc>;
    /// How a handle sees the body: usually as a trait object.
    type Interface: Interface<'gc> + ?Sized;

    /// The body as its interface.
    fn interface(&self) -> &Self::Interface;

    /// What messages call the node.
    fn title(&self) -> Title;

    /// Brings the node up to date.
    fn run(&self, _mc: &Mutation<'gc>, _node: Value<'gc, Self::Value, Self::Interface>) {}

    /// Hears `notice`, and returns the node that the graph should go on with.
    fn notice(
        &self,
        _mc: &Mutation<'gc>,
        _node: Value<'gc, Self::Value, Self::Interface>,
        _notice: Notice<'gc>,
    ) -> Option<Node<'gc>> {
        None
    }

    /// Hears that its run is making something for `owner`, or for the run itself. If that thing
    /// should end with the run, returns the [`Endings`](crate::internal::Endings) to put it in.
    fn endings(
        &self,
        _mc: &Mutation<'gc>,
        _node: Value<'gc, Self::Value, Self::Interface>,
        _owner: Option<Gc<'gc, Identity>>,
    ) -> Option<AnyGc<'gc>> {
        None
    }
}

/// The side of a [`Body`] that handles see.
pub trait Interface<'gc>: 'gc {
    /// State that few nodes need, which is therefore allocated apart and on first use.
    type Annex: Trace<'gc> + Default;
}
