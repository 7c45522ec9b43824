//! An object as a bare identity.

use crate::{Gc, Trace};

/// An object seen only as an identity: a one-word key for any pointer.
#[derive(Debug, Trace)]
#[trace(crate = crate)]
#[non_exhaustive]
pub struct Identity;

/// The identity of `gc`.
#[inline]
pub fn identity<'gc, T: ?Sized>(gc: Gc<'gc, T>) -> Gc<'gc, Identity> {
    // SAFETY: I1. An `Identity` has no size, so any payload is a valid one.
    unsafe { Gc::from_pointer(gc.pointer().cast()) }
}
