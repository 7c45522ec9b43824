//! Entering and leaving without the gate's lock, while nobody needs to know who is inside.
//!
//! Each context has a *pass*: one word, on a cache line of its own.
//!
//! | Word | Means |
//! |---|---|
//! | a thread's token | That thread used the context last, and may take it again. |
//! | the same, with `INSIDE` | That thread has it now. |
//! | `REVOKED` | The state behind the lock says who has it. |
//!
//! A thread moves between the first two with a compare-and-exchange, and goes to the lock if that
//! fails. Whoever holds the lock and needs the truth swaps every pass for `REVOKED`. Both are
//! read-modify-writes of one word, so each scope either shows in that swap or comes to the lock (I3).

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;

use crate::Mode;
use crate::sys::mode::primitives::Atomic;
use crate::sys::sync::{self, Ordering::Relaxed};

const INSIDE: u64 = 1;
const REVOKED: u64 = 2;
/// How many shared heaps a thread can remember its pass for.
const REMEMBERED: usize = 8;

#[repr(C)]
pub(super) struct Pass<C, M: Mode> {
    _before: [u64; 8],
    word: M::U64,
    pub(super) context: C,
    next: OnceLock<Box<Self>>,
    _after: [u64; 6],
}

fn token<M: Mode>() -> u64 {
    M::thread_token() as u64
}

impl<C, M: Mode> Pass<C, M> {
    #[inline(always)]
    fn change(&self, from: u64, to: u64) -> bool {
        self.word.replace_if(from, to).is_ok()
    }

    /// Opens this thread's outermost scope. On failure, says whether that is open already.
    #[inline(always)]
    pub(super) fn enter(&self) -> Result<(), bool> {
        let token = token::<M>();
        // Only this thread sets or clears `INSIDE` beside its token, so it may trust a plain read.
        if M::SHARED && !cfg!(loom) && self.word.load(Relaxed) == token | INSIDE {
            return Err(true);
        }
        self.word.replace_if(token, token | INSIDE).map(drop).map_err(|it| it == token | INSIDE)
    }

    /// Ends this thread's outermost scope, unless the pass is revoked.
    #[inline(always)]
    pub(super) fn leave(&self) -> bool {
        self.change(token::<M>() | INSIDE, token::<M>())
    }

    /// Says whether its thread is inside. Only under the lock, for a pass that is not revoked.
    pub(super) fn revoke(&self) -> bool {
        self.word.swap(REVOKED) & INSIDE != 0
    }

    /// Undoes [`Self::revoke`].
    pub(super) fn issue(&self, thread: usize, is_inside: bool) {
        self.word.swap(thread as u64 | u64::from(is_inside));
    }
}

/// The id of a list of passes, and one of them.
type Remembered = Cell<(u64, *const ())>;

// With no destructor, it is still there for other thread-locals' destructors.
#[cfg(not(loom))]
sync::thread_local! {
    static LATEST: [Remembered; REMEMBERED] =
        const { [const { Cell::new((u64::MAX, ptr::null())) }; REMEMBERED] };
}
#[cfg(loom)]
sync::thread_local! {
    static LATEST: [Remembered; REMEMBERED] =
        [const { Cell::new((u64::MAX, ptr::null())) }; REMEMBERED];
}

/// A gate's passes, in the order of its contexts. None is freed or moved before they all are.
pub(super) struct Passes<C, M: Mode> {
    first: OnceLock<Box<Pass<C, M>>>,
    /// Unique in the process.
    id: u64,
}

impl<C, M: Mode> Passes<C, M> {
    pub(super) fn new() -> Self {
        // Not loom's: ids order nothing.
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        // In a model, which heaps share a place must not depend on the ids that other tests took.
        let stride = if cfg!(loom) { REMEMBERED as u64 } else { 1 };
        Self {
            first: OnceLock::new(),
            id: if M::SHARED { NEXT_ID.fetch_add(stride, Relaxed) } else { 0 },
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Pass<C, M>> {
        std::iter::successors(self.first.get(), |pass| pass.next.get()).map(|pass| &**pass)
    }

    /// The pass that this thread used last, which another thread may have taken since.
    #[inline(always)]
    pub(super) fn latest(&self) -> Option<&Pass<C, M>> {
        if !M::SHARED {
            return self.first.get().map(|pass| &**pass);
        }
        let (id, pass) = LATEST.try_with(|all| all[self.id as usize % REMEMBERED].get()).ok()?;
        // SAFETY: I10. Only `choose` stores this id, with a pass that lasts as long as `self`.
        (id == self.id).then(|| unsafe { &*pass.cast() })
    }

    /// Makes the pass at `index` this thread's latest. If that is one past the last, it is a new one
    /// for `context`, and is revoked.
    pub(super) fn choose(&self, index: usize, context: C) {
        let place = index.checked_sub(1).and_then(|before| self.iter().nth(before));
        let pass: &Pass<C, M> =
            place.map_or(&self.first, |before| &before.next).get_or_init(|| {
                let (word, next) = (Atomic::new(REVOKED), OnceLock::new());
                Box::new(Pass { _before: [0; 8], word, context, next, _after: [0; 6] })
            });
        if M::SHARED {
            let entry = (self.id, ptr::from_ref(pass).cast());
            _ = LATEST.try_with(|all| all[self.id as usize % REMEMBERED].set(entry));
        }
    }
}
