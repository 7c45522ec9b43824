//! Ending the subscriptions of an `Rc` or `Arc`.

use std::rc::Rc;
use std::sync::Arc;

use ephemeron_gc::internal::bridge::counted_owner;

use crate::{Mode, Mutation, disconnect};

/// Ends every subscription that `listener` made with [`listen_rc`](super::SubscribeExt::listen_rc)
/// in this heap, at once, as [`disconnect`] does.
pub fn disconnect_rc<T: ?Sized + 'static>(mc: &Mutation<'_, impl Mode>, listener: &Rc<T>) {
    counted_owner(mc, &Rc::downgrade(listener)).inspect(|&owner| disconnect(mc, owner));
}

/// Like [`disconnect_rc`], for [`listen_arc`](super::SubscribeExt::listen_arc).
pub fn disconnect_arc<T: ?Sized + 'static>(mc: &Mutation<'_, impl Mode>, listener: &Arc<T>) {
    counted_owner(mc, &Arc::downgrade(listener)).inspect(|&owner| disconnect(mc, owner));
}
