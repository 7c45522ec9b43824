//! Ending a subscription at once, for the deliveries that are under way.
//!
//! A removal alone does not reach a snapshot. So a writer removes and then cancels, and a reader
//! starts watching and then takes its snapshot.

use std::ptr;

use rustc_hash::FxHashSet;

use crate::collector::VTable;
use crate::collector::trace::leaves;
use crate::heap::or_panic;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::Ordering::Acquire;
use crate::{Mode, Mutation};

/// The moment from which a delivery has to heed [`cancel`].
#[derive(Clone, Copy, Debug)]
pub struct Watch<'a, 'gc, M: Mode> {
    mc: &'a Mutation<'gc, M>,
    newest_seen: *mut u8,
}

/// The tokens cancelled since a [`Watch`] began.
#[derive(Debug)]
pub struct Cancellations<'a, 'gc, M: Mode> {
    watch: Watch<'a, 'gc, M>,
    tokens: FxHashSet<u64>,
}

/// The log is a list of unreachable objects, which last until the next pause empties it.
struct Cancellation {
    token: u64,
    earlier: *mut u8,
}

leaves!(Cancellation);

/// Tells the deliveries in progress, on every thread, about `token`.
pub fn cancel<M: Mode>(mc: &Mutation<'_, M>, token: u64) {
    let log = &mc.core().cancellations;
    let mut earlier = log.load(Acquire);
    loop {
        let vtable = const { &VTable::of::<Cancellation>() };
        let node = mc.without_limit(|| {
            // SAFETY: I5, I10. It is the vtable of a `Cancellation`, which never changes.
            or_panic(unsafe { mc.place(Cancellation { token, earlier }, vtable) })
        });
        match log.replace_if(earlier, node.pointer().as_ptr().cast()) {
            Ok(_) => return,
            Err(newer) => earlier = newer,
        }
    }
}

impl<'a, 'gc, M: Mode> Watch<'a, 'gc, M> {
    /// Starts watching.
    #[inline]
    pub fn begin(mc: &'a Mutation<'gc, M>) -> Self {
        Self { mc, newest_seen: mc.core().cancellations.load(Acquire) }
    }

    /// Starts reading the log, which most deliveries never need to.
    #[inline]
    pub fn cancellations(self) -> Cancellations<'a, 'gc, M> {
        Cancellations { watch: self, tokens: FxHashSet::default() }
    }
}

impl<M: Mode> Cancellations<'_, '_, M> {
    /// Whether any of `tokens` has been cancelled since watching began.
    #[inline]
    pub fn include(&mut self, tokens: [u64; 2]) -> bool {
        let newest = self.watch.mc.core().cancellations.load(Acquire);
        let mut node = newest;
        while !ptr::eq(node, self.watch.newest_seen) {
            // SAFETY: I3. The log only grows during a scope, and its nodes outlast the scope.
            let Cancellation { token, earlier } = unsafe { node.cast::<Cancellation>().read() };
            self.tokens.insert(token);
            node = earlier;
        }
        self.watch.newest_seen = newest;
        !self.tokens.is_empty() && tokens.iter().any(|token| self.tokens.contains(token))
    }
}
