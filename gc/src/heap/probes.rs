//! Where diagnostics plug into a heap. While none is attached, each place costs one test of a flag.
//!
//! These are not loom's primitives: a flag orders nothing, and would only multiply a model's states.

use std::any::Any;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::collector::handles::Key;
use crate::sys::FirstPanic;
use crate::sys::workers::{Workers, Working};
use crate::{HeapRef, Mode, Mutation};

/// What an attachment hears about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Subscriptions beginning and ending.
    Subscriptions,
    /// Raises.
    Deliveries,
    /// Objects being closed.
    Closes,
    /// Outermost scopes. The attachment is a [`ScopeObserver`].
    Scopes,
    /// Full collections. The attachment is a [`CollectionObserver`].
    Collections,
}

/// An attachment for [`Probe::Scopes`].
#[expect(missing_debug_implementations, reason = "it holds only code")]
pub enum ScopeObserver {
    /// Runs just before a scope opens.
    Before(HeapHook),
    /// Runs as an outermost scope opens, and is given the [`epoch`].
    Opened(Box<dyn Fn(u64) + Send + Sync>),
    /// Is asked for a generation to collect when the scope that has just opened ends. The scopes of
    /// destructors and finalizers are left out.
    CollectAfter(Box<dyn Fn() -> Option<usize> + Send + Sync>),
}

/// An attachment for [`Probe::Collections`]. It runs outside any scope, once a full collection has
/// ended and its destructors and finalizers have run. Its own collections do not call it.
#[expect(missing_debug_implementations, reason = "it holds only code")]
pub struct CollectionObserver(pub HeapHook);

/// Code that is given a [`HeapRef`] of either mode.
pub type HeapHook = Box<dyn Fn(&dyn Any) + Send + Sync>;

type Attachment = Arc<dyn Any + Send + Sync>;

/// The numbers that objects have been given, each with a weak handle to its object.
#[derive(Default)]
pub(crate) struct Ids {
    pub(crate) given: Vec<(Key, u64)>,
    pub(crate) latest: u64,
}

#[derive(Default)]
pub(crate) struct Probes {
    on: [AtomicBool; 5],
    attached: Mutex<Vec<(Probe, Attachment)>>,
    /// Counts the pauses that may have freed something.
    epoch: AtomicU64,
    cleanups: AtomicU32,
    is_announcing: AtomicBool,
    pub(crate) workers: Workers,
    /// What [`identify`](crate::internal::graph::identify) has told of the objects so far.
    pub(crate) ids: Mutex<Ids>,
}

impl Probes {
    #[inline]
    pub(crate) fn is_on(&self, probe: Probe) -> bool {
        self.on[probe as usize].load(Relaxed)
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Relaxed)
    }

    /// Only for a pause, which no other overlaps.
    pub(crate) fn next_epoch(&self) {
        self.epoch.store(self.epoch() + 1, Relaxed);
    }

    /// Runs the destructors and finalizers after a pause. `clean_up` does not unwind.
    pub(crate) fn during_cleanup(&self, clean_up: impl FnOnce()) {
        if !self.is_on(Probe::Scopes) {
            return clean_up();
        }
        self.cleanups.fetch_add(1, Relaxed);
        clean_up();
        self.cleanups.fetch_sub(1, Relaxed);
    }

    /// `heap` is a [`HeapRef`].
    fn before_scope(&self, heap: &dyn Any) {
        self.for_each_scope_observer(&mut |observer| match observer {
            ScopeObserver::Before(hook) if !crate::sys::is_unwinding() => hook(heap),
            _ => {}
        });
    }

    /// Returns the generation to collect when the outermost scope that has just opened ends.
    fn scope_opened(&self) -> Option<usize> {
        let mut generation = None;
        self.for_each_scope_observer(&mut |observer| match observer {
            ScopeObserver::Opened(tell) => tell(self.epoch()),
            ScopeObserver::CollectAfter(ask) if self.cleanups.load(Relaxed) == 0 => {
                generation = generation.max(ask());
            }
            _ => {}
        });
        generation.map(|generation| generation.min(crate::MAX_GENERATION))
    }

    /// `heap` is a [`HeapRef`].
    fn after_full_collection(&self, heap: &dyn Any) {
        if self.is_announcing.swap(true, Relaxed) {
            return;
        }
        let mut panics = FirstPanic::default();
        self.for_each(&mut |attachment| {
            if let Some(CollectionObserver(hook)) = attachment.downcast_ref() {
                panics.catch(|| hook(heap));
            }
        });
        self.is_announcing.store(false, Relaxed);
        panics.resume();
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Probe, Attachment)>> {
        self.attached.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&dyn Any)) {
        let attached = self.lock().clone();
        attached.iter().for_each(|(_, attachment)| visit(&**attachment));
    }

    fn for_each_scope_observer(&self, visit: &mut dyn FnMut(&ScopeObserver)) {
        self.for_each(&mut |attachment| {
            attachment.downcast_ref().into_iter().for_each(&mut *visit)
        });
    }

    fn change(&self, probe: Probe, change: impl FnOnce(&mut Vec<(Probe, Attachment)>)) {
        let mut attached = self.lock();
        change(&mut attached);
        self.on[probe as usize].store(attached.iter().any(|&(kind, _)| kind == probe), Relaxed);
    }
}

impl<M: Mode> HeapRef<M> {
    #[cold]
    #[inline(never)]
    pub(super) fn announce_scope(&self) {
        self.core().probes.before_scope(self);
    }

    #[cold]
    #[inline(never)]
    pub(super) fn ask_observers(&self) {
        if let Some(generation) = self.core().probes.scope_opened() {
            self.core().gate.request(generation);
        }
    }

    /// Calls the [`CollectionObserver`]s, if a full collection has ended and left nothing to run.
    pub(super) fn announce_full_collection(&self) {
        let (core, probes) = (self.core(), &self.core().probes);
        if !probes.is_on(Probe::Collections) || crate::sys::is_unwinding() || !self.is_alive() {
            return;
        }
        let is_ready = {
            let mut state = core.collection.lock();
            let has_jobs = core.handles.lock().has_jobs(!core.settings.defer_finalizers);
            let is_busy = has_jobs || core.space.lock().has_doomed();
            !is_busy
                && state.collector.in_progress().is_none()
                && std::mem::take(&mut state.is_unannounced)
        };
        if is_ready {
            probes.after_full_collection(self);
        }
    }
}

/// Detaches its attachment when it is dropped.
pub struct Attached<M: Mode> {
    heap: HeapRef<M>,
    probe: Probe,
    attachment: std::panic::AssertUnwindSafe<Attachment>,
}

/// Turns `probe` on, and lets [`for_each_attached`] find `attachment`.
pub fn attach<M: Mode>(heap: &HeapRef<M>, probe: Probe, attachment: Attachment) -> Attached<M> {
    heap.core().probes.change(probe, |attached| attached.push((probe, Arc::clone(&attachment))));
    Attached { heap: heap.clone(), probe, attachment: std::panic::AssertUnwindSafe(attachment) }
}

/// Whether anything is attached to `probe`.
#[inline]
pub fn is_on(mc: &Mutation<'_, impl Mode>, probe: Probe) -> bool {
    mc.core().probes.is_on(probe)
}

/// Visits every attachment, with no lock held.
pub fn for_each_attached(mc: &Mutation<'_, impl Mode>, visit: &mut dyn FnMut(&dyn Any)) {
    mc.core().probes.for_each(visit);
}

/// Has leak checks on other threads wait until the result is dropped. It is for code that runs outside
/// any scope and may drop a `Root`, such as the poll of a task. On a local heap it does nothing.
#[inline]
pub fn working<M: Mode>(heap: &HeapRef<M>) -> Option<Working<'_>> {
    M::SHARED.then(|| heap.core().probes.workers.begin())
}

/// A number that changes whenever an address may have come free.
pub fn epoch(mc: &Mutation<'_, impl Mode>) -> u64 {
    mc.core().probes.epoch()
}

impl<M: Mode> Attached<M> {
    /// The heap that it is attached to.
    pub fn heap(&self) -> &HeapRef<M> {
        &self.heap
    }
}

impl<M: Mode> Drop for Attached<M> {
    fn drop(&mut self) {
        self.heap.core().probes.change(self.probe, |attached| {
            attached.retain(|(_, other)| !Arc::ptr_eq(other, &self.attachment));
        });
    }
}

impl<M: Mode> fmt::Debug for Attached<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Attached").field(&self.heap).field(&self.probe).finish()
    }
}
