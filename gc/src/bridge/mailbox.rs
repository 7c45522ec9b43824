//! A queue that a handler fills and something outside the heap drains.
//!
//! It closes when the handler is dropped, which is how its reader learns that the source, the owner
//! or the heap has died. Wakers are woken, and values dropped, with the lock released.

use std::collections::VecDeque;
use std::fmt;
use std::task::{Poll, Waker};

use crate::delegate::{Callee, handler_owning};
use crate::sys::sync::{Arc, Mutex, lock};
use crate::{Delegate, Fits, Gc, Leaf, Mode, Mutation};

/// What a mailbox keeps of the values that are not yet read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// The first value, after which it closes.
    First,
    /// This many of the newest.
    Newest(usize),
}

struct State<T> {
    values: VecDeque<T>,
    missed: u64,
    is_closed: bool,
    /// Woken by the next value or by closing.
    waiting: Option<Waker>,
    /// Woken once for each value, and once for closing. Cloning the waker itself runs foreign code.
    watching: Option<std::sync::Arc<Waker>>,
}

/// The reading end.
pub struct Mailbox<T>(Arc<Mutex<State<T>>>);

/// The writing end.
struct Handler<T, F> {
    state: Arc<Mutex<State<T>>>,
    backlog: Backlog,
    convert: F,
}

impl<T: 'static> Mailbox<T> {
    /// A mailbox, and the handler that puts into it what `convert` makes of each argument.
    #[track_caller]
    pub fn open<'gc, A: ?Sized, M: Mode>(
        mc: &Mutation<'gc, M>,
        backlog: Backlog,
        convert: impl Fn(&Mutation<'gc, M>, &A) -> T + Fits<M> + 'static,
    ) -> (Self, Delegate<'gc, A, (), M>)
    where
        T: Fits<M>,
    {
        // SAFETY: I10. `T` and `convert` fit the mode.
        unsafe { Self::open_unchecked(mc, backlog, convert) }
    }

    /// Like [`open`](Self::open), with a copy of each argument.
    #[track_caller]
    pub fn open_owned<'gc, A: ToOwned<Owned = T> + ?Sized, M: Mode>(
        mc: &Mutation<'gc, M>,
        backlog: Backlog,
    ) -> (Self, Delegate<'gc, A, (), M>)
    where
        T: Fits<M>,
    {
        // SAFETY: I10. `T` fits the mode, and the lambda captures nothing.
        unsafe { Self::open_unchecked(mc, backlog, |_, args: &A| args.to_owned()) }
    }

    /// A hook that closes the mailbox and drops the values that are not yet read.
    #[track_caller]
    pub fn discarder<'gc, M: Mode>(&self, mc: &Mutation<'gc, M>) -> Callee<'gc, (), (), M>
    where
        T: Fits<M>,
    {
        // SAFETY: I10. `T` fits the mode, and all else in the state is `Send + Sync`.
        let hook = unsafe {
            handler_owning::<Self, _, (), M>(mc, Arc::clone(&self.0), |it, _, ()| discard(&it))
        };
        hook.callees(mc)[0]
    }

    /// # Safety
    ///
    /// `T` and `convert` fit the mode.
    #[track_caller]
    unsafe fn open_unchecked<'gc, A: ?Sized, M: Mode, F>(
        mc: &Mutation<'gc, M>,
        backlog: Backlog,
        convert: F,
    ) -> (Self, Delegate<'gc, A, (), M>)
    where
        F: Fn(&Mutation<'gc, M>, &A) -> T + 'static,
    {
        let values = VecDeque::new();
        let state = State { values, missed: 0, is_closed: false, waiting: None, watching: None };
        let state = Arc::new(Mutex::new(state));
        let handler = Handler { state: Arc::clone(&state), backlog, convert };
        // SAFETY: I10. All else in the handler is `Send + Sync`.
        (Self(state), unsafe { handler_owning::<F, _, A, M>(mc, handler, post) })
    }
}

impl<T> Mailbox<T> {
    /// The oldest value, or `None` once the mailbox is closed and empty.
    pub fn poll(&self, waker: Option<&Waker>) -> Poll<Option<T>> {
        /// The values that a drained queue keeps room for.
        const SPARE: usize = 64;
        let mut waker = waker.cloned();
        let mut state = lock(&self.0);
        if let Some(value) = state.values.pop_front() {
            if state.values.is_empty() {
                state.values.shrink_to(SPARE);
            }
            return Poll::Ready(Some(value));
        }
        if state.is_closed {
            return Poll::Ready(None);
        }
        if waker.is_some() {
            std::mem::swap(&mut state.waiting, &mut waker);
        }
        Poll::Pending
    }

    /// Has `waker` woken once for each value and once for closing, those in the past included.
    pub fn watch(&self, waker: &Waker) {
        let mut watching = Some(waker.clone().into());
        let owed = {
            let mut state = lock(&self.0);
            std::mem::swap(&mut state.watching, &mut watching);
            state.values.len() + usize::from(state.is_closed)
        };
        (0..owed).for_each(|_| waker.wake_by_ref());
    }

    /// How many values newer ones have pushed out.
    pub fn missed(&self) -> u64 {
        lock(&self.0).missed
    }

    /// Whether it is closed and empty.
    pub fn is_finished(&self) -> bool {
        let state = lock(&self.0);
        state.is_closed && state.values.is_empty()
    }
}

impl<T> Drop for Mailbox<T> {
    /// Frees the values and the task now, rather than when the handler is collected.
    fn drop(&mut self) {
        let mut state = lock(&self.0);
        state.is_closed = true;
        let unread =
            (std::mem::take(&mut state.values), state.waiting.take(), state.watching.take());
        drop(state);
        drop(unread);
    }
}

impl<T> fmt::Debug for Mailbox<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mailbox").finish_non_exhaustive()
    }
}

impl<T, F> Handler<T, F> {
    /// Applies `change` and wakes the reader, unless the mailbox is closed.
    fn update<R>(&self, change: impl FnOnce(&mut State<T>) -> R) {
        let mut state = lock(&self.state);
        if state.is_closed {
            return drop(state);
        }
        let displaced = change(&mut state);
        let (waiting, watching) = (state.waiting.take(), state.watching.clone());
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
        watching.into_iter().for_each(|waker| waker.wake_by_ref());
        drop(displaced);
    }
}

impl<T, F> Drop for Handler<T, F> {
    fn drop(&mut self) {
        self.update(|state| state.is_closed = true);
    }
}

fn discard<T>(state: &Mutex<State<T>>) {
    let mut state = lock(state);
    state.is_closed = true;
    let (unread, waiting) = (std::mem::take(&mut state.values), state.waiting.take());
    drop(state);
    waiting.into_iter().for_each(Waker::wake);
    drop(unread);
}

fn post<'gc, T, F: Fn(&Mutation<'gc, M>, &A) -> T, A: ?Sized, M: Mode>(
    handler: Gc<'gc, Leaf<Handler<T, F>>>,
    mc: &Mutation<'gc, M>,
    args: &A,
) {
    if lock(&handler.state).is_closed {
        return;
    }
    let value = (handler.convert)(mc, args);
    handler.update(|state| {
        state.values.push_back(value);
        match handler.backlog {
            Backlog::Newest(most) if state.values.len() > most => {
                state.missed += 1;
                return state.values.pop_front();
            }
            Backlog::Newest(_) => {}
            Backlog::First => state.is_closed = true,
        }
        None
    });
}
