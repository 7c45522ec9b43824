//! Finding leaks in a running program: a closed owner is expected to die.
//!
//! Each owner that is closed gets a weak handle, and is *due* once a full collection that began
//! after the closing scope has ended. If one that is due still has its handle then, the heap is
//! walked, once for all of them. An owner that another closed one keeps alive is that one's leak, and
//! the rest are grouped by the culprit of their paths. Each owner is looked into once.

use std::any::Any;
use std::fmt;
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard};

use ephemeron_gc::internal::graph::{self, Attached, CollectionObserver, Probe, WeakHandle};
use ephemeron_gc::internal::{Identity, Site};
use ephemeron_weak::internal::{Observer, observe};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::testing::graph::causes::Signature;
use crate::testing::graph::{Model, Reached};
use crate::testing::lock;
use crate::testing::path::{StepKind, suspicion};
use crate::testing::report::LeakCause;
use crate::{Gc, HeapRef, Local, MAX_GENERATION, Mode, Mutation};

/// Reports each owner that has been [closed](crate::close) and then survives a full collection,
/// until it is dropped. Each cause is reported once, however many owners it keeps.
///
/// A collection at the end of the closing scope does not count, since the `Root` that the owner was
/// closed through cannot have been dropped yet.
///
/// It starts no collection and keeps nothing alive. It costs a weak handle for each closed owner,
/// and one walk of the heap after a full collection that a newly closed owner has survived. With no
/// watcher, `close` tests one flag.
///
/// ```
/// use ephemeron::{close, prelude::*, testing::LeakWatcher};
///
/// let heap = Heap::new();
/// let watcher = LeakWatcher::start(&heap, |leak| eprintln!("{leak}"));
///
/// let tab = heap.mutate(|mc| mc.root(mc.alloc(String::from("tab"))));
/// tab.with(|mc, tab| close(mc, tab)); // but the root is still here
/// heap.collect();
/// assert_eq!(watcher.leaks()[0].type_name(), "String");
/// ```
#[must_use = "dropping the watcher stops it"]
pub struct LeakWatcher<M: Mode = Local> {
    shared: Arc<Shared>,
    attached: [Attached<M>; 2],
}

struct Shared {
    state: Mutex<State>,
    report: Box<dyn Fn(&LeakCause) + Send + Sync>,
}

#[derive(Default)]
struct State {
    owners: Vec<ClosedOwner>,
    causes: FxHashSet<CauseKey>,
    leaks: Vec<LeakCause>,
    is_stopped: bool,
}

/// The culprit of a path, and the type of the owner at its end.
type CauseKey = (Signature, &'static str);

struct ClosedOwner {
    handle: WeakHandle,
    closed_at: Site,
    /// The number of full collections that must have ended for it to be due.
    due_after: u64,
    /// Whether it has been found to leak. It is kept since it explains what it holds.
    is_known: bool,
}

/// An owner whose closing scope has not ended. A scope that panics drops this too.
struct Closing<M: Mode> {
    shared: Arc<Shared>,
    heap: HeapRef<M>,
    handle: Option<WeakHandle>,
    closed_at: Site,
}

impl<M: Mode> Drop for Closing<M> {
    fn drop(&mut self) {
        let (stats, closed_at) = (self.heap.stats(), self.closed_at);
        let under_way = u64::from(stats.collecting == Some(MAX_GENERATION));
        let due_after = stats.collections[MAX_GENERATION] + under_way + 1;
        let watch = |handle| ClosedOwner { handle, closed_at, due_after, is_known: false };
        self.shared.keep(&self.heap, Vec::from_iter(self.handle.take().map(watch)));
    }
}

struct Closes(Arc<Shared>);

impl<M: Mode> Observer<M> for Closes {
    fn closed<'gc>(&self, mc: &Mutation<'gc, M>, owner: Gc<'gc, Identity>, closed_at: Site) {
        let (shared, handle) = (Arc::clone(&self.0), WeakHandle::until_unreachable(mc, owner));
        let closing = Closing { shared, heap: mc.heap(), handle: Some(handle), closed_at };
        mc.after_scope(move || drop(closing));
    }
}

impl<M: Mode> LeakWatcher<M> {
    /// Watches the owners that are closed from now on.
    ///
    /// `report` runs outside any scope, on the thread that collected, and may use the heap. If it
    /// panics, so does the call that collected.
    pub fn start(
        heap: &impl AsRef<HeapRef<M>>,
        report: impl Fn(&LeakCause) + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(Shared { state: Mutex::default(), report: Box::new(report) });
        let (closes, on_collection) = (Closes(Arc::clone(&shared)), Arc::clone(&shared));
        let collections = CollectionObserver(Box::new(move |heap: &dyn Any| {
            heap.downcast_ref::<HeapRef<M>>().into_iter().for_each(|heap| on_collection.look(heap));
        }));
        let attached = [
            observe(heap.as_ref(), Probe::Closes, Arc::new(closes)),
            graph::attach(heap.as_ref(), Probe::Collections, Arc::new(collections)),
        ];
        Self { shared, attached }
    }

    /// As [`start`](Self::start), reporting each leak as a `WARN` event with the target `ephemeron`
    /// and the fields `type_name`, `closed_at` and `instances`.
    #[cfg(feature = "tracing")]
    pub fn tracing(heap: &impl AsRef<HeapRef<M>>) -> Self {
        Self::start(heap, |leak| {
            tracing::warn!(
                target: "ephemeron",
                type_name = leak.type_name(),
                closed_at = leak.closed_at().map(crate::testing::graph::names::line),
                instances = leak.instances(),
                "{leak}",
            );
        })
    }

    /// What it has reported, oldest first.
    pub fn leaks(&self) -> Vec<LeakCause> {
        self.shared.lock().leaks.clone()
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Goes on watching `owners`, unless another thread has dropped the watcher meanwhile.
    fn keep<M: Mode>(&self, heap: &HeapRef<M>, owners: Vec<ClosedOwner>) {
        let mut state = self.lock();
        if state.is_stopped {
            drop(state);
            owners.into_iter().for_each(|owner| owner.handle.release(heap));
        } else {
            state.owners.extend(owners);
        }
    }

    /// No lock is held while the heap is paused, since a scope that closes an owner takes it.
    fn look<M: Mode>(&self, heap: &HeapRef<M>) {
        let owners = take(&mut self.lock().owners);
        let (mut owners, dead): (Vec<_>, Vec<_>) =
            owners.into_iter().partition(|owner| owner.handle.cleared_in(heap).is_none());
        dead.into_iter().for_each(|owner| owner.handle.release(heap));

        let ended = heap.stats().collections[MAX_GENERATION];
        let mut due: Vec<_> = owners.iter_mut().filter(|owner| owner.due_after <= ended).collect();
        let mut fresh = Vec::new();
        if due.iter().any(|owner| !owner.is_known)
            && let Ok((graph, nodes)) =
                graph::capture_followed(heap, due.iter().map(|it| &it.handle))
        {
            let model = Model::new(graph);
            for (cause, (node, closed_at, instances)) in explain(&model, &mut due, &nodes) {
                if self.lock().causes.insert(cause) {
                    fresh.push(LeakCause::of_closed(&model, node, closed_at, instances));
                }
            }
        }
        self.keep(heap, owners);
        fresh.sort_by_cached_key(LeakCause::to_string);
        self.lock().leaks.extend(fresh.iter().cloned());
        fresh.iter().for_each(&self.report);
    }
}

/// Groups the owners that were not yet known to leak by their cause, and marks them as known. For each
/// cause it returns the node of the first owner, where that was closed, and the number of owners.
#[cfg_attr(not(debug_assertions), inline)]
fn explain(
    model: &Model,
    owners: &mut [&mut ClosedOwner],
    nodes: &[Option<u32>],
) -> FxHashMap<CauseKey, (u32, Site, usize)> {
    let mut is_closed = vec![false; model.reached.len()];
    nodes.iter().flatten().for_each(|&node| is_closed[node as usize] = true);

    // For each object: the culprit of its path, or `None` if it is about to be let go.
    let mut culprits = vec![None; model.reached.len()];
    let mut is_behind_closed = vec![false; model.reached.len()];
    let suspicion = |node: u32| suspicion(model, model.reached[node as usize]);
    for &node in &model.order {
        culprits[node as usize] = match model.reached[node as usize] {
            Reached::Link(link) => {
                let before = model.before(link) as usize;
                is_behind_closed[node as usize] = is_closed[before] || is_behind_closed[before];
                culprits[before].map(|it| if suspicion(it) > suspicion(node) { it } else { node })
            }
            how => (!is_passing(model, how)).then_some(node),
        };
    }

    let mut causes = FxHashMap::default();
    for (owner, &node) in std::iter::zip(owners, nodes) {
        let Some((node, culprit)) = node.and_then(|it| Some((it, culprits[it as usize]?))) else {
            continue;
        };
        if !std::mem::replace(&mut owner.is_known, true) && !is_behind_closed[node as usize] {
            let culprit = Signature::of(model, culprit, model.reached[culprit as usize]);
            let first = (node, owner.closed_at, 0);
            causes.entry((culprit, model.type_name(node))).or_insert(first).2 += 1;
        }
    }
    causes
}

/// Whether a root will go by itself: it is a queued finalizer's, or it is stored in garbage.
#[cfg_attr(not(debug_assertions), inline)]
fn is_passing(model: &Model, how: Reached) -> bool {
    let Reached::Root(root) = how else { return false };
    let is_in_garbage = |&link: &u32| !model.is_reached(model.link(link).from);
    StepKind::of(model, how) == StepKind::Finalizer
        || model.self_sustaining.get(&root).is_some_and(is_in_garbage)
}

impl<M: Mode> Drop for LeakWatcher<M> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.is_stopped = true;
        let owners = take(&mut state.owners);
        drop(state);
        self.shared.keep(self.attached[0].heap(), owners);
    }
}

impl<M: Mode> fmt::Debug for LeakWatcher<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leaks = self.shared.lock().leaks.len();
        f.debug_struct("LeakWatcher").field("leaks", &leaks).finish_non_exhaustive()
    }
}
