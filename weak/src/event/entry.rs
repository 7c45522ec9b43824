//! How a subscription is stored.
//!
//! It is an entry of an ephemeron array whose key is the subscription's owner, so a weak one keeps
//! its handler alive exactly as long as that owner.

use std::panic::Location;

use ephemeron_gc::internal::{self, Callee, EphemeronArray, Identity, LazyArray, Numbered, Writer};
use ephemeron_gc::{Gc, Mode};

/// What a subscription calls.
pub type Handler<'gc, A, M> = Callee<'gc, A, (), M>;
pub type Owner<'gc> = Option<Gc<'gc, Identity>>;
pub type Entry<'gc, A, M> = Numbered<Handler<'gc, A, M>>;
/// A list of subscriptions that is allocated on first use.
pub type LazyList<'gc, A, M> = LazyArray<'gc, Identity, Entry<'gc, A, M>, M>;
/// The storage of a list of subscriptions.
pub type Array<'gc, A, M> = EphemeronArray<'gc, Identity, Entry<'gc, A, M>, M>;
pub type Entries<'a, 'gc, A, M> = Writer<'a, 'gc, Identity, Entry<'gc, A, M>, M>;
pub type Site = &'static Location<'static>;

/// A handler's own target, as the owner of its subscription.
#[inline]
pub fn target_of<'gc, A: ?Sized, M: Mode>(handler: &Handler<'gc, A, M>) -> Owner<'gc> {
    handler.target().map(internal::identity)
}

/// An array's tag is the serial of the list's first entry in its current use, above these flags.
pub(crate) const FLAG_BITS: u32 = 3;
pub(crate) const FLAG_MASK: u64 = (1 << FLAG_BITS) - 1;
pub(crate) const STATE_MASK: u64 = 3;
pub(crate) const KEEPS_ALIVE: u64 = 4;
