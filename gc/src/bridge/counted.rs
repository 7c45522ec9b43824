//! Listeners in an `Rc` or `Arc`.
//!
//! A subscription's owner must be an object, so each such listener has one stand-in. That is a
//! root for as long as the listener has both a strong reference and a handler.

use std::ops::Deref;
use std::panic::Location;
use std::{rc, sync};

use crate::collector::handles::Origin;
use crate::delegate::handler_owning;
use crate::heap::{Identity, identity};
use crate::sys::mode::Admitted;
use crate::{Delegate, Fits, Gc, HeapRef, Leaf, Mode, Mutation, Trace};

/// The `Weak` of an `Rc` or an `Arc`. It is sealed, since a pause calls it.
pub trait WeakCounted: sealed::Sealed + Clone + 'static {
    /// What it points to.
    type Listener: ?Sized;

    /// A strong reference, unless the last is gone.
    fn strong(&self) -> Option<impl Deref<Target = Self::Listener>>;
}

mod sealed {
    pub trait Sealed {
        fn address(&self) -> usize;
        fn is_alive(&self) -> bool;
    }
}

macro_rules! weak_counted {
    ($($module:ident),+) => {$(
        impl<T: ?Sized + 'static> WeakCounted for $module::Weak<T> {
            type Listener = T;

            fn strong(&self) -> Option<impl Deref<Target = T>> {
                self.upgrade()
            }
        }

        impl<T: ?Sized> sealed::Sealed for $module::Weak<T> {
            fn address(&self) -> usize {
                self.as_ptr().addr()
            }

            fn is_alive(&self) -> bool {
                self.strong_count() > 0
            }
        }
    )+};
}
weak_counted!(rc, sync);

/// The stand-in.
#[derive(Trace)]
#[trace(crate = crate, role = StandIn)]
struct RcListener;

/// A handler's share in the root of its stand-in.
struct Lease<M: Mode> {
    heap: HeapRef<M>,
    address: usize,
}

impl<M: Mode> Drop for Lease<M> {
    fn drop(&mut self) {
        self.heap.core().handles.lock().release_anchor(self.address);
    }
}

struct Handler<W, F, M: Mode> {
    listener: W,
    body: F,
    _lease: Lease<M>,
}

/// The object that owns the subscriptions of `listener`, if it has any.
pub fn counted_owner<'gc>(
    mc: &Mutation<'gc, impl Mode>,
    listener: &impl WeakCounted,
) -> Option<Gc<'gc, Identity>> {
    let object = mc.core().handles.lock().anchor(listener.address())?;
    // SAFETY: I1. It was a root of this heap during this scope, and any payload is an `Identity`.
    Some(unsafe { Gc::from_pointer(object.payload()) })
}

/// A handler that calls `body` while `listener` lives, and the owner to subscribe it under.
///
/// # Panics
///
/// If `listener` has no strong reference.
#[track_caller]
pub fn counted_handler<'gc, W, F, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    listener: W,
    body: F,
) -> (Gc<'gc, Identity>, Delegate<'gc, A, (), M>)
where
    W: WeakCounted + Fits<M>,
    F: Fn(&W::Listener, &Mutation<'gc, M>, &A) + Fits<M> + 'static,
{
    let spare = counted_owner(mc, &listener)
        .unwrap_or_else(|| identity(mc.alloc_admitted(RcListener, Admitted::thread_safe())));
    let (address, origin) = (listener.address(), Origin::Anchor(Location::caller()));
    mc.core().handles.lock().retain_anchor(address, spare.object(), origin, || {
        let listener = listener.clone();
        Box::new(move || listener.is_alive())
    });
    let _lease = Lease { heap: mc.heap(), address };
    // Another thread may have supplied the stand-in first.
    let owner = counted_owner(mc, &listener).expect("the listener has a strong reference");
    // SAFETY: I10. `W` and `F` fit the mode, and so does a reference to its heap.
    (owner, unsafe { handler_owning::<F, _, A, M>(mc, Handler { listener, body, _lease }, call) })
}

fn call<'gc, W: WeakCounted, F, A: ?Sized, M: Mode>(
    handler: Gc<'gc, Leaf<Handler<W, F, M>>>,
    mc: &Mutation<'gc, M>,
    args: &A,
) where
    F: Fn(&W::Listener, &Mutation<'gc, M>, &A),
{
    if let Some(listener) = handler.listener.strong() {
        (handler.body)(&listener, mc, args);
    }
}
