//! Ending the subscriptions of an `Rc` or `Arc`.

use std::rc::Rc;
use std::sync::Arc;

use ephemeron_gc::internal::bridge::counted_owner;

use crate::{Mode, Mutation, disconnect};

/// Ends every subscription that `listener` made with [`listen_rc`](super::SubscribeExt::listen_rc)
/// in this heap, at once, as [`disconnect`] does. Returns their number.
pub fn disconnect_rc<T: ?Sized + 'static>(mc: &Mutation<'_, impl Mode>, listener: &Rc<T>) -> usize {
    counted_owner(mc, &Rc::downgrade(listener)).map_or(0, |owner| disconnect(mc, owner))
}

/// Like [`disconnect_rc`], for [`listen_arc`](super::SubscribeExt::listen_arc).
pub fn disconnect_arc<T: ?Sized + 'static>(
    mc: &Mutation<'_, impl Mode>,
    listener: &Arc<T>,
) -> usize {
    counted_owner(mc, &Arc::downgrade(listener)).map_or(0, |owner| disconnect(mc, owner))
}
