//! Gathering the handlers of a change that is announced after its writer has returned.
//!
//! The raiser keeps a [`Postponed`] list, and leaves a [`Waiter`] with the heap for each such change.
//! The list is complete when its last waiter has been dropped.
//!
//! | The change waits for | The list gets |
//! |---|---|
//! | the end of an update | every run that starts there. If several lists want one, all but the first get a follower of it. |
//! | an observable that is announcing an earlier change | what the announcer gathers as it gets to this one |

use std::mem;
use std::task::{Poll, Waker};

use crate::task::TaskMode;
use crate::task::handle::Handle;
use crate::task::runtime::Runtime;
use crate::{Local, Mode, Mutation, Shared};

#[derive(Clone)]
pub(super) struct Postponed<M: TaskMode>(M::Locked<Runs<M>>);

struct Runs<M: TaskMode> {
    handles: Vec<Handle<M>>,
    waiters: usize,
    awaits_update: bool,
    raiser: Option<Waker>,
}

/// Keeps a list from being complete. Dropping it may wake a task, so no lock should be held then.
pub(in crate::task) struct Waiter<M: TaskMode>(pub(super) Postponed<M>);

impl<M: TaskMode> Postponed<M> {
    fn new() -> Self {
        Self(M::locked(Runs {
            handles: Vec::new(),
            waiters: 0,
            awaits_update: false,
            raiser: None,
        }))
    }

    fn waiter(&self) -> Waiter<M> {
        M::lock(&self.0).waiters += 1;
        Waiter(self.clone())
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        M::address(&self.0) == M::address(&other.0)
    }

    pub(super) fn add(&self, runs: impl IntoIterator<Item = Handle<M>>) {
        M::lock(&self.0).handles.extend(runs);
    }

    pub(super) fn poll_handles(&self, waker: &Waker) -> Poll<Vec<Handle<M>>> {
        let mut waker = Some(waker.clone());
        let mut runs = M::lock(&self.0);
        if runs.waiters == 0 {
            return Poll::Ready(mem::take(&mut runs.handles));
        }
        mem::swap(&mut runs.raiser, &mut waker);
        Poll::Pending
    }
}

impl<M: TaskMode> Drop for Waiter<M> {
    fn drop(&mut self) {
        let mut runs = M::lock(&self.0.0);
        runs.waiters -= 1;
        let raiser = (runs.waiters == 0).then(|| runs.raiser.take()).flatten();
        drop(runs);
        raiser.into_iter().for_each(Waker::wake);
    }
}

/// Has `list` wait for the update, unless the writes were in a batch of the raiser's own, which has ended.
pub(super) fn wait_for_the_update<M: TaskMode>(
    mc: &Mutation<'_>,
    runtime: &Runtime<M>,
    list: &mut Option<Postponed<M>>,
) {
    let graph = mc.graph();
    if !graph.is_updating() {
        return;
    }
    let (list, runtime) = (list.get_or_insert_with(Postponed::new), runtime.clone());
    if mem::replace(&mut M::lock(&list.0).awaits_update, true) {
        return;
    }
    runtime.lock().awaiting_update.push(list.waiter());
    graph.is_unsettled.set(true);
    graph.afterwards.borrow_mut().push(Box::new(move || {
        let waiters = mem::take(&mut runtime.lock().awaiting_update);
        waiters.iter().for_each(|waiter| M::lock(&waiter.0.0).awaits_update = false);
    }));
}

/// Says that a change of `observable` has been left to the call that is announcing an earlier one.
/// If this returns `true`, a raiser is gathering, and that call has [`Waiters`] to take. The
/// observable's lock orders the two.
#[cold]
pub(crate) fn wait_for_announcer<T>(mc: &Mutation<'_, impl Mode>, observable: &T) -> bool {
    fn wait<M: TaskMode>(mc: &Mutation<'_, M>, address: usize) -> Option<()> {
        let waiter = M::ambient(|ambient| {
            Some(ambient.gathering_in(mc)?.postponed.get_or_insert_with(Postponed::new).waiter())
        })??;
        Runtime::of(mc).lock().awaiting_announcers.push_back((address, waiter));
        Some(())
    }
    let address = std::ptr::from_ref(observable).addr();
    let local = mc.as_local().and_then(|mc| wait(mc, address));
    local.or_else(|| wait(mc.as_shared()?, address)).is_some()
}

/// Waiters for the changes of one observable, which does not know its heap's mode as tasks do.
#[derive(Default)]
pub(crate) struct Waiters(Vec<Waiter<Local>>, Vec<Waiter<Shared>>);

impl Waiters {
    /// Takes the oldest `count`.
    #[cold]
    pub(crate) fn take<T>(mc: &Mutation<'_, impl Mode>, observable: &T, count: usize) -> Self {
        fn take<M: TaskMode>(mc: &Mutation<'_, M>, address: usize, count: usize) -> Vec<Waiter<M>> {
            let all = &mut Runtime::of(mc).lock().awaiting_announcers;
            let next = || Some(all.remove(all.iter().position(|(of, _)| *of == address)?)?.1);
            std::iter::from_fn(next).take(count).collect()
        }
        let address = std::ptr::from_ref(observable).addr();
        let local = mc.as_local().map(|mc| take(mc, address, count));
        let shared = mc.as_shared().map(|mc| take(mc, address, count));
        Self(local.unwrap_or_default(), shared.unwrap_or_default())
    }

    /// Calls `announce`, and gives its runs to the newest waiter, whose change has replaced the others'.
    pub(crate) fn gather(self, mc: &Mutation<'_, impl Mode>, announce: &mut dyn FnMut()) {
        fn gather<M: TaskMode>(mc: &Mutation<'_, M>, waiter: &Waiter<M>, announce: impl FnOnce()) {
            waiter.0.add(super::collect(mc, Some(waiter.0.clone()), announce).0);
        }
        if let Some((mc, waiter)) = mc.as_local().zip(self.0.last()) {
            gather(mc, waiter, announce);
        } else if let Some((mc, waiter)) = mc.as_shared().zip(self.1.last()) {
            gather(mc, waiter, announce);
        } else {
            announce();
        }
    }
}
