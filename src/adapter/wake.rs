//! Getting from any thread to the loop's, with nothing but a future's waker.

use std::future::poll_fn;
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

#[derive(Default)]
pub(super) struct Bell(Mutex<State>);

#[derive(Default)]
struct State {
    has_rung: bool,
    is_stopped: bool,
    waker: Option<Waker>,
}

impl Bell {
    pub(super) fn ring(&self) {
        self.tell(|state| state.has_rung = true);
    }

    /// Calls `answer` after each ring, until the bell is stopped.
    pub(super) async fn listen(self: Arc<Self>, answer: impl Fn()) {
        poll_fn(|context| {
            let mut state = self.lock();
            if state.is_stopped {
                return Poll::Ready(());
            }
            state.waker = Some(context.waker().clone());
            if take(&mut state.has_rung) {
                drop(state);
                answer();
            }
            Poll::Pending
        })
        .await;
    }

    fn tell(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct StopOnDrop(pub(super) Arc<Bell>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.tell(|state| state.is_stopped = true);
    }
}
