//! Which task waits for which, so that a wait that could never end gives an error.
//!
//! A task waits for the tasks whose handles it awaited in its last poll, and a queued run waits for
//! the run at the front of its lane. A cycle can only be closed by a task that begins to await, so
//! that task searches for one. It records its waits first, so of two threads that close a cycle
//! together at least one sees it.

use std::task::Waker;

use rustc_hash::FxHashSet;

use super::TaskMode;
use super::gather::Gathering;
use super::state::TaskCell;

/// What a thread is doing that tasks and the failure hook need to know of.
pub(super) struct Ambient<M: TaskMode> {
    pub(super) gathering: Option<Gathering<M>>,
    /// How many polls of tasks are under way. A handler's nested event loop can make it several.
    pub(super) polls: usize,
    /// The tasks that those polls have awaited, the innermost's last.
    awaited: Vec<TaskCell<M>>,
    /// How many other calls are under way that catch a panic in order to report it.
    pub(super) reporters: usize,
}

impl<M: TaskMode> Ambient<M> {
    pub(super) const OUTSIDE: Self =
        Self { gathering: None, polls: 0, awaited: Vec::new(), reporters: 0 };

    /// Notes the start of a poll, and returns what [`end_poll`](Self::end_poll) needs.
    #[inline]
    pub(super) fn begin_poll() -> Option<usize> {
        M::ambient(|ambient| {
            ambient.polls += 1;
            ambient.awaited.len()
        })
    }

    /// Notes the end of a poll, and returns the tasks that it awaited.
    #[inline]
    pub(super) fn end_poll(start: usize) -> Option<Vec<TaskCell<M>>> {
        let has_awaited = M::ambient(|ambient| {
            ambient.polls -= 1;
            ambient.awaited.len() > start
        });
        if has_awaited? { Self::take_awaited(start) } else { None }
    }

    fn take_awaited(start: usize) -> Option<Vec<TaskCell<M>>> {
        let mut awaited = M::ambient(|ambient| ambient.awaited.split_off(start))?;
        // A handle that was polled and then dropped holds nothing up.
        awaited.retain(|task| task.lock().has_handle);
        Some(awaited)
    }

    pub(super) fn note_awaited(task: &TaskCell<M>) {
        M::ambient(|ambient| ambient.awaited.extend((ambient.polls > 0).then(|| task.clone())));
    }
}

/// Has the handle of each task that `waiter` awaits, and that is waiting for `waiter`, give an error.
pub(super) fn break_deadlock<M: TaskMode>(waiter: &TaskCell<M>) {
    let mut state = waiter.lock();
    let is_followed = !state.links().followers.is_empty();
    if !is_followed && state.ticket.is_none() && state.handle.is_none() {
        return;
    }
    let awaited = state.links().awaited.clone();
    drop(state);

    let mut seen = FxHashSet::default();
    for task in &awaited {
        if !waits_for(task, waiter, &mut seen) {
            continue;
        }
        // Some of the tasks that were seen lead to `waiter`, and the next may do so through them.
        seen = FxHashSet::default();
        let mut state = task.lock();
        state.links().is_deadlocked = true;
        let handle = state.handle.take();
        drop(state);
        handle.into_iter().for_each(Waker::wake);
    }
}

/// Whether `from` is `to`, or cannot end before `to` does. It skips the tasks in `seen`.
fn waits_for<M: TaskMode>(
    from: &TaskCell<M>,
    to: &TaskCell<M>,
    seen: &mut FxHashSet<usize>,
) -> bool {
    let (mut next, mut stack) = (Some(from.clone()), Vec::new());
    while let Some(task) = next {
        let address = M::address(&task.0);
        if address == M::address(&to.0) {
            return true;
        }
        let state = task.lock();
        let ahead = state.ticket.as_ref().and_then(|ticket| ticket.run_ahead());
        let awaited = state.links.as_ref().map_or(&[][..], |links| &links.awaited);
        if (ahead.is_some() || !awaited.is_empty()) && seen.insert(address) {
            stack.extend(ahead.into_iter().chain(awaited.iter().cloned()));
        }
        drop(state);
        next = stack.pop();
    }
    false
}
