//! What surrounds the calls of one invoke or raise: the sender, the depth limit, cancellations and
//! panics.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashSet;

use super::Callee;
use crate::array::{Serial, Serials, note_ending};
use crate::collector::VTable;
use crate::collector::trace::leaves;
use crate::heap::{Sender, or_panic};
use crate::sys::Restore;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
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

/// A place in the log of [cancellations](cancel).
///
/// A removal alone does not reach a snapshot. So a writer removes and then cancels, and a reader
/// notes its place in the log and then takes its snapshot.
#[derive(Clone, Copy, Debug)]
pub struct LogPosition<'a, 'gc, M: Mode> {
    mc: &'a Mutation<'gc, M>,
    newest: *mut u8,
}

/// The subscriptions cancelled since a [`LogPosition`].
#[derive(Debug)]
pub struct Cancellations<'a, 'gc, M: Mode> {
    seen: LogPosition<'a, 'gc, M>,
    serials: Option<FxHashSet<Serial>>,
}

/// The log is a list of unreachable objects, which last until the next pause empties it.
struct Cancellation {
    serials: Serials,
    earlier: *mut u8,
}

leaves!(Cancellation);

/// Tells the deliveries in progress, on every thread, to skip `serials`.
#[inline]
pub fn cancel<M: Mode>(mc: &Mutation<'_, M>, serials: Serials) {
    if M::SHARED || mc.context.deliveries.get() > 0 {
        log_cancellation(mc, serials);
    }
}

#[inline(never)]
fn log_cancellation<M: Mode>(mc: &Mutation<'_, M>, serials: Serials) {
    let log = &mc.core().cancellations;
    let mut earlier = log.load(Acquire);
    loop {
        let vtable = const { &VTable::of::<Cancellation>() };
        let node = mc.without_limit(|| {
            // SAFETY: I5, I10. It is the vtable of a `Cancellation`, which never changes.
            or_panic(unsafe { mc.place(Cancellation { serials, earlier }, vtable) })
        });
        match log.replace_if(earlier, node.pointer().as_ptr().cast()) {
            Ok(_) => return note_ending(mc),
            Err(newer) => earlier = newer,
        }
    }
}

impl<'a, 'gc, M: Mode> LogPosition<'a, 'gc, M> {
    /// The end of the log.
    #[inline]
    pub fn now(mc: &'a Mutation<'gc, M>) -> Self {
        Self { mc, newest: mc.core().cancellations.load(Acquire) }
    }

    /// Starts reading the log from here, which most deliveries never need to.
    #[inline]
    pub fn cancellations(self) -> Cancellations<'a, 'gc, M> {
        Cancellations { seen: self, serials: None }
    }
}

impl<M: Mode> Cancellations<'_, '_, M> {
    /// Whether `serial` is among them.
    #[inline(never)]
    pub fn include(&mut self, serial: Serial) -> bool {
        let newest = self.seen.mc.core().cancellations.load(Acquire);
        let mut node = newest;
        while node != self.seen.newest {
            // SAFETY: I3. The log only grows during a scope, and its nodes outlast the scope.
            let Cancellation { serials, earlier } = unsafe { node.cast::<Cancellation>().read() };
            self.serials.get_or_insert_default().extend(serials.iter());
            node = earlier;
        }
        self.seen.newest = newest;
        self.serials.as_ref().is_some_and(|seen| seen.contains(&serial))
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
