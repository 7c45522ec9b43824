//! Gathering the handlers of a change that is announced after its writer has returned.
//!
//! A property that is set during an update calls its listeners when that update ends. An observable
//! that is announcing one change leaves the next to the same announcer. In both cases the raiser
//! leaves a [`Postponed`] list with the heap, which gets every run that starts there. If several lists
//! want one run, all but the first get a follower of it.

use std::mem;
use std::task::{Poll, Waker};

use ephemeron_gc::internal::sync::thread_token;

use crate::task::TaskMode;
use crate::task::handle::Handle;
use crate::task::runtime::Runtime;
use crate::{Mode, Mutation};

#[derive(Clone)]
pub(in crate::task) struct Postponed<M: TaskMode> {
    announcer: Announcer,
    runs: M::Locked<Runs<M>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Announcer {
    Update,
    Observable { address: usize, thread: usize },
}

struct Runs<M: TaskMode> {
    handles: Vec<Handle<M>>,
    is_complete: bool,
    raiser: Option<Waker>,
}

impl<M: TaskMode> Postponed<M> {
    fn new(runtime: &Runtime<M>, announcer: Announcer) -> Self {
        let runs = M::locked(Runs { handles: Vec::new(), is_complete: false, raiser: None });
        let list = Self { announcer, runs };
        runtime.lock().postponed.push(list.clone());
        list
    }

    /// A new list, unless the writes were in a batch of the raiser's own, which has ended.
    pub(super) fn until_the_update_ends(mc: &Mutation<'_>, runtime: &Runtime<M>) -> Option<Self> {
        let graph = mc.graph();
        if graph.holds.get() == 0 && graph.depth.get() == 0 {
            return None;
        }
        let (list, runtime) = (Self::new(runtime, Announcer::Update), runtime.clone());
        graph.is_unsettled.set(true);
        graph.afterwards.borrow_mut().push(Box::new(move || complete(&runtime, Announcer::Update)));
        Some(list)
    }

    fn is_spent(&self) -> bool {
        let runs = M::lock(&self.runs);
        runs.is_complete && runs.handles.is_empty()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        M::address(&self.runs) == M::address(&other.runs)
    }

    /// Whether a run that starts now, on this thread, comes from its announcer.
    pub(super) fn wants_runs(&self, mc: &Mutation<'_, M>) -> bool {
        match self.announcer {
            Announcer::Update => mc.as_local().is_some_and(|mc| mc.graph().queue_began.get() != 0),
            Announcer::Observable { thread, .. } => thread == thread_token(),
        }
    }

    pub(super) fn add(&self, run: Handle<M>) {
        M::lock(&self.runs).handles.push(run);
    }

    pub(super) fn poll_handles(&self, waker: &Waker) -> Poll<Vec<Handle<M>>> {
        let mut waker = Some(waker.clone());
        let mut runs = M::lock(&self.runs);
        if runs.is_complete {
            return Poll::Ready(mem::take(&mut runs.handles));
        }
        mem::swap(&mut runs.raiser, &mut waker);
        Poll::Pending
    }
}

fn complete<M: TaskMode>(runtime: &Runtime<M>, announcer: Announcer) {
    let lists =
        Vec::from_iter(runtime.lock().postponed.extract_if(.., |it| it.announcer == announcer));
    for list in lists {
        let mut runs = M::lock(&list.runs);
        runs.is_complete = true;
        let raiser = runs.raiser.take();
        drop(runs);
        raiser.into_iter().for_each(Waker::wake);
    }
}

/// Says that a change of `observable` has been left to `thread`, which is announcing an earlier one
/// and cannot finish meanwhile. If this returns `true`, that thread must call [`caught_up`].
#[cold]
pub(crate) fn left_to<T>(mc: &Mutation<'_, impl Mode>, observable: &T, thread: usize) -> bool {
    fn wait<M: TaskMode>(mc: &Mutation<'_, M>, announcer: Announcer) -> Option<()> {
        M::ambient(|ambient| {
            let lists = &mut ambient.gathering_in(mc)?.postponed;
            // An announcement that began and ended inside the gathering gave it its runs directly.
            lists.pop_if(|last| last.is_spent());
            let is_open = |list: &Postponed<M>| !M::lock(&list.runs).is_complete;
            if !lists.iter().rev().any(|it| it.announcer == announcer && is_open(it)) {
                lists.push(Postponed::new(Runtime::of(mc), announcer));
            }
            Some(())
        })?
    }
    let announcer =
        Announcer::Observable { address: std::ptr::from_ref(observable).addr(), thread };
    let local = mc.as_local().and_then(|mc| wait(mc, announcer));
    local.or_else(|| wait(mc.as_shared()?, announcer)).is_some()
}

/// Says that this thread has announced all the changes of `observable` that were left to it.
#[cold]
pub(crate) fn caught_up<T>(mc: &Mutation<'_, impl Mode>, observable: &T) {
    let (address, thread) = (std::ptr::from_ref(observable).addr(), thread_token());
    let announcer = Announcer::Observable { address, thread };
    mc.as_local().inspect(|mc| complete(Runtime::of(mc), announcer));
    mc.as_shared().inspect(|mc| complete(Runtime::of(mc), announcer));
}
