//! What surrounds the calls of one invoke or raise: the sender, the depth limit, and panics.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use super::Callee;
use crate::heap::Sender;
use crate::sys::Restore;
use crate::{AnyGc, Gc, Mode, Mutation};

/// How deeply raises and invokes may nest on one thread. One more panics, before the stack runs out.
pub const MAX_DELIVERY_DEPTH: u32 = 256;

/// Runs `calls` as one delivery from `sender`.
#[inline(always)]
#[track_caller]
pub fn deliver<'gc, M: Mode, T>(
    mc: &Mutation<'gc, M>,
    sender: Option<AnyGc<'gc>>,
    calls: impl FnOnce() -> T,
) -> T {
    let depth = mc.context.deliveries.get() + 1;
    if depth > MAX_DELIVERY_DEPTH {
        too_deep();
    }
    let _depth = Restore::after(&mc.context.deliveries, depth);
    let _sender = sender.map(|sender| {
        // SAFETY: I1. It is taken out again before this scope ends, and only `sender` reads it.
        let object = unsafe { Gc::from_pointer(sender.pointer()) };
        Restore::after(&mc.context.sender, Some(Sender { object, depth }))
    });
    calls()
}

#[cold]
#[track_caller]
fn too_deep() -> ! {
    panic!(
        "raises and invokes are nested {MAX_DELIVERY_DEPTH} deep: a handler probably raises the \
         event that called it, and should do so only when something has changed"
    )
}

impl<'gc, M: Mode> Mutation<'gc, M> {
    /// Inside a handler, the object given to the `raise_from` or `invoke_from` that called it.
    ///
    /// With it a listener need not hold its source, which would keep the source alive.
    #[inline]
    pub fn sender(&self) -> Option<AnyGc<'gc>> {
        let sender =
            self.context.sender.get().filter(|s| s.depth == self.context.deliveries.get())?;
        // SAFETY: I1. It came from this or an enclosing scope of the same heap.
        Some(unsafe { Gc::from_pointer(sender.object.pointer()) })
    }
}

impl<'gc, A: ?Sized, R, M: Mode> Callee<'gc, A, R, M> {
    /// Like [`call`](Self::call), catching a panic.
    pub fn call_isolated(&self, mc: &Mutation<'gc, M>, args: &A) -> Result<R, HandlerPanic> {
        catch_unwind(AssertUnwindSafe(|| self.call(mc, args)))
            .map_err(|payload| HandlerPanic::new(self.method_name(), payload))
    }
}

/// A handler's panic, caught so that other code could go on.
pub struct HandlerPanic {
    method_name: &'static str,
    message: Option<String>,
    /// The mutex only makes the error `Sync`.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl HandlerPanic {
    #[doc(hidden)]
    pub fn new(method_name: &'static str, payload: Box<dyn Any + Send>) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|&message| message.to_owned());
        let message = literal.or_else(|| payload.downcast_ref().cloned());
        Self { method_name, message, payload: Mutex::new(payload) }
    }

    /// The path of the method that panicked.
    pub fn method_name(&self) -> &'static str {
        self.method_name
    }

    /// The panic's message, if it had one.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// What the handler panicked with.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.payload.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Continues the panic on this thread.
    pub fn resume(self) -> ! {
        resume_unwind(self.into_payload())
    }
}

impl fmt::Debug for HandlerPanic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HandlerPanic")
            .field("method_name", &self.method_name)
            .field("message", &self.message)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for HandlerPanic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` panicked", self.method_name)?;
        self.message().map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

impl Error for HandlerPanic {}
