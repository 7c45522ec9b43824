//! A queue that a handler fills and something outside the heap drains.
//!
//! It closes when the handler is dropped, which is how its reader learns that the source, the owner
//! or the heap has died. Wakers are woken, and values dropped, with the lock released.

use std::collections::VecDeque;
use std::mem;
use std::task::{Poll, Waker};

use ephemeron_gc::internal::bridge::{Holds, handler_with_state};
use ephemeron_gc::internal::sync::{Arc, AtomicBool, Mutex, MutexGuard, Ordering::Relaxed, lock};
use ephemeron_gc::internal::{Admitted, Callee};
use ephemeron_weak::internal::is_closing_unasked;

use crate::{Delegate, Fits, Gc, Leaf, Mode, Mutation, Shared};

/// What a mailbox keeps of the values that are not yet read.
#[derive(Clone, Copy)]
pub(super) enum Backlog {
    /// The first value, after which it closes.
    First,
    /// This many of the newest.
    Newest(usize),
}

struct Queue<T> {
    state: Mutex<State<T>>,
    /// It is set under the lock. The handler also reads it without, to save making a value.
    is_closed: AtomicBool,
    backlog: Backlog,
}

struct State<T> {
    values: VecDeque<T>,
    missed: u64,
    /// Woken by the next value or by closing.
    waiting: Option<Waker>,
    /// Woken once for each value, and once for closing. Cloning the waker itself runs foreign code.
    watching: Option<std::sync::Arc<Waker>>,
}

/// The reading end.
pub(super) struct Mailbox<T>(Arc<Queue<T>>);

/// The writing end, which closes the queue when it is dropped.
struct Writer<T>(Arc<Queue<T>>);

/// What the hook from [`Mailbox::discarder`] holds.
struct Discarder<T>(Arc<Queue<T>>);

impl<T> Holds<T> for Writer<T> {
    fn admit() -> Admitted<Self, Shared>
    where
        T: Send + Sync,
    {
        Admitted::checked()
    }
}

impl<T> Holds<T> for Discarder<T> {
    fn admit() -> Admitted<Self, Shared>
    where
        T: Send + Sync,
    {
        Admitted::checked()
    }
}

impl<T: 'static> Mailbox<T> {
    /// A mailbox, and the handler that puts into it what `convert` makes of each argument.
    #[track_caller]
    pub(super) fn open<'gc, A: ?Sized, M: Mode, F>(
        mc: &Mutation<'gc, M>,
        backlog: Backlog,
        convert: F,
        convert_fits: Admitted<F, M>,
    ) -> (Self, Delegate<'gc, A, (), M>)
    where
        T: Fits<M>,
        F: Fn(&Mutation<'gc, M>, &A) -> T + 'static,
    {
        let state = State { values: VecDeque::new(), missed: 0, waiting: None, watching: None };
        let queue = Queue { state: Mutex::new(state), is_closed: AtomicBool::new(false), backlog };
        let (queue, fits) = (Arc::new(queue), Admitted::holding::<T>().and(convert_fits));
        let state = (Writer(Arc::clone(&queue)), convert);
        (Self(queue), handler_with_state::<F, _, A, M>(mc, state, fits, post))
    }

    /// Like [`open`](Self::open), with a copy of each argument.
    #[track_caller]
    pub(super) fn open_owned<'gc, A: ToOwned<Owned = T> + ?Sized, M: Mode>(
        mc: &Mutation<'gc, M>,
        backlog: Backlog,
    ) -> (Self, Delegate<'gc, A, (), M>)
    where
        T: Fits<M>,
    {
        Self::open(mc, backlog, |_, args: &A| args.to_owned(), Admitted::thread_safe())
    }

    /// A hook that closes the mailbox. If the program has asked for that, it drops the unread values.
    #[track_caller]
    pub(super) fn discarder<'gc, M: Mode>(&self, mc: &Mutation<'gc, M>) -> Callee<'gc, (), (), M>
    where
        T: Fits<M>,
    {
        let (state, fits) = (Discarder(Arc::clone(&self.0)), Admitted::holding::<T>());
        let hook = handler_with_state::<Self, _, (), M>(mc, state, fits, |discarder, _, ()| {
            let Discarder(queue) = &discarder.0;
            match is_closing_unasked() {
                true => queue.close(),
                false => queue.discard().into_iter().for_each(Waker::wake),
            }
        });
        hook.callees(mc)[0]
    }
}

impl<T> Mailbox<T> {
    /// The oldest value, or `None` once the mailbox is closed and empty.
    pub(super) fn poll(&self, waker: Option<&Waker>) -> Poll<Option<T>> {
        let value = self.0.pop(&mut None);
        if value.is_pending() && waker.is_some() { self.0.pop(&mut waker.cloned()) } else { value }
    }

    /// Has `waker` woken once for each value and once for closing, those in the past included.
    #[cfg(feature = "gc-arena")]
    pub(super) fn watch(&self, waker: &Waker) {
        let mut watching = Some(waker.clone().into());
        let owed = {
            let mut state = lock(&self.0.state);
            mem::swap(&mut state.watching, &mut watching);
            state.values.len() + usize::from(self.0.is_closed.load(Relaxed))
        };
        (0..owed).for_each(|_| waker.wake_by_ref());
    }

    /// How many values newer ones have pushed out.
    pub(super) fn missed(&self) -> u64 {
        lock(&self.0.state).missed
    }

    /// Whether it is closed and empty.
    pub(super) fn is_finished(&self) -> bool {
        let state = lock(&self.0.state);
        self.0.is_closed.load(Relaxed) && state.values.is_empty()
    }
}

impl<T> Queue<T> {
    /// Takes a value. If it has to wait, it keeps `waker`, and leaves the earlier one in its place.
    fn pop(&self, waker: &mut Option<Waker>) -> Poll<Option<T>> {
        /// The values that a drained queue keeps room for.
        const SPARE: usize = 128;
        let mut state = lock(&self.state);
        if let Some(value) = state.values.pop_front() {
            if state.values.is_empty() {
                state.values.shrink_to(SPARE);
            }
            return Poll::Ready(Some(value));
        }
        if self.is_closed.load(Relaxed) {
            return Poll::Ready(None);
        }
        if waker.is_some() {
            mem::swap(&mut state.waiting, waker);
        }
        Poll::Pending
    }

    /// Closes the queue and leaves its values to be read.
    fn close(&self) {
        if let Some(state) = self.lock_if_open() {
            self.is_closed.store(true, Relaxed);
            wake_reader(state);
        }
    }

    /// Closes the queue and drops its values. Returns the reader's waker.
    fn discard(&self) -> Option<Waker> {
        let mut state = lock(&self.state);
        self.is_closed.store(true, Relaxed);
        let (waiting, _unread) = (state.waiting.take(), mem::take(&mut state.values));
        let _watching = state.watching.take();
        drop(state);
        waiting
    }

    fn lock_if_open(&self) -> Option<MutexGuard<'_, State<T>>> {
        Some(lock(&self.state)).filter(|_| !self.is_closed.load(Relaxed))
    }
}

fn wake_reader<T>(mut state: MutexGuard<'_, State<T>>) {
    let (waiting, watching) = (state.waiting.take(), state.watching.clone());
    drop(state);
    waiting.into_iter().for_each(Waker::wake);
    watching.into_iter().for_each(|waker| waker.wake_by_ref());
}

impl<T> Drop for Mailbox<T> {
    /// Frees the values and the task now, rather than when the handler is collected.
    fn drop(&mut self) {
        self.0.discard();
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn post<'gc, T, F: Fn(&Mutation<'gc, M>, &A) -> T, A: ?Sized, M: Mode>(
    handler: Gc<'gc, Leaf<(Writer<T>, F)>>,
    mc: &Mutation<'gc, M>,
    args: &A,
) {
    let (Writer(queue), convert) = &handler.0;
    if queue.is_closed.load(Relaxed) {
        return;
    }
    let value = convert(mc, args);
    let Some(mut state) = queue.lock_if_open() else { return };
    state.values.push_back(value);
    let mut _displaced = None;
    match queue.backlog {
        Backlog::Newest(most) if state.values.len() > most => {
            state.missed += 1;
            _displaced = state.values.pop_front();
        }
        Backlog::Newest(_) => {}
        Backlog::First => queue.is_closed.store(true, Relaxed),
    }
    wake_reader(state);
}
