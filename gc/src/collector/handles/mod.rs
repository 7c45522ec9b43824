//! Everything outside the heap that points into it: roots, weak handles and finalizers.

#![forbid(unsafe_code)]

mod address_map;
mod anchors;
mod finalizers;
mod jobs;
mod slots;
mod weak;

use std::any::TypeId;
use std::panic::Location;

use anchors::{Anchors, IsAlive};
use finalizers::Finalizers;
pub(crate) use jobs::Job;
use jobs::Jobs;
use rustc_hash::FxHashMap;
pub use slots::Key;
use slots::Slots;
use weak::WeakHandles;
pub(crate) use weak::{WeakSite, WeakTarget};

use super::{Callback, Marker};
use crate::space::{Budget, ObjectPtr, Weakness};

/// The pages with new slots that a pause visits on top of its budget.
const FREE_PAGES: usize = 8;
/// The steps that queueing a finalizer and running an empty one take.
const FINALIZER_COST: usize = 24;

/// Tells roots apart, across heaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootId {
    pub(crate) heap: u64,
    pub(crate) key: Key,
}

impl RootId {
    /// A word that other roots and other data are most unlikely to hold.
    #[inline]
    pub(crate) fn fingerprint(self) -> u64 {
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        ((!self.heap).wrapping_mul(MIXER) ^ self.key.bits()).wrapping_mul(MIXER) | 1 << 63
    }
}

/// Why an object is a root.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    /// With the place where it was made, and the table's count of markings then.
    Handle(&'static Location<'static>, u32),
    /// A listener outside the heap, with the place where it was subscribed.
    Anchor(&'static Location<'static>),
    Singleton,
    /// A job is waiting to run on it.
    Job,
}

impl Origin {
    /// Whether it is a handle that was made between two counts of markings.
    #[inline]
    fn is_made_since(self, since: u32, now: u32) -> bool {
        matches!(self, Self::Handle(_, made) if now.wrapping_sub(made) <= now.wrapping_sub(since))
    }
}

#[derive(Default)]
pub(crate) struct Handles {
    roots: Slots<(ObjectPtr, Origin)>,
    anchors: Anchors,
    weak: WeakHandles,
    finalizers: Finalizers,
    finalizer_jobs: Jobs,
    /// Finalizers that work in pieces. No other starts while one is here.
    unfinished_jobs: Jobs,
    /// How many callers in a row have left one there.
    pub(crate) unfinished_rounds: usize,
    hook_jobs: Jobs,
    pub(crate) singletons: FxHashMap<TypeId, ObjectPtr>,
    /// How many objects the library's own singletons account for.
    pub(crate) hidden_objects: usize,
    /// Twice the number of markings so far, and one more during a marking. It wraps.
    markings: u32,
    /// That count before the latest marking of generation 1 or 2. The roots made since are recent.
    recent_since: u32,
    /// Whether a root has gone that no handle stood for, since this was last taken.
    has_lost_root: bool,
    /// Whether the heap is being dropped, so that a job which is queued now would lapse.
    pub(crate) is_closing: bool,
    /// Whether the objects are gone, so that the slots that handles still own lead nowhere.
    is_shut_down: bool,
}

/// For handles.
impl Handles {
    #[inline]
    pub(crate) fn add_root(&mut self, object: ObjectPtr, origin: Origin) -> Key {
        self.roots.insert((object, origin))
    }

    /// The origin of a root that a program makes now, at `site`.
    #[inline]
    pub(crate) fn made_at(&self, site: &'static Location<'static>) -> Origin {
        // One that is made during a marking never counts as unseen.
        Origin::Handle(site, self.markings & !1)
    }

    /// Says whether the root was recent, if its object may now be garbage that nothing else has announced.
    ///
    /// That is not so if no marking has seen the root. Whatever held the object when the root was made
    /// then either holds it still, or has announced garbage that no collection has looked for since.
    #[inline]
    pub(crate) fn remove_root(&mut self, key: Key) -> Option<bool> {
        let (_, origin) = self.roots.remove(key)?;
        let is_unseen = matches!(origin, Origin::Handle(_, markings) if markings == self.markings);
        (!is_unseen && !self.is_shut_down)
            .then(|| origin.is_made_since(self.recent_since, self.markings))
    }

    /// Every root, with its slot if it has one.
    pub(crate) fn roots(&self) -> impl Iterator<Item = (Option<Key>, ObjectPtr, Origin)> {
        let jobs = self.queues().into_iter().flat_map(Jobs::unrooted);
        let slots = self.roots.iter().map(|(key, &(object, origin))| (Some(key), object, origin));
        slots.chain(jobs.map(|object| (None, object, Origin::Job)))
    }

    /// The object that stands for the counted value at `address`. It is a root.
    pub(crate) fn anchor(&self, address: usize) -> Option<ObjectPtr> {
        Some(self.roots.get(self.anchors.root_of(address)?)?.0)
    }

    /// Roots `object` while `is_alive` and until it is released, unless `address` has its object already.
    pub(crate) fn retain_anchor(
        &mut self,
        address: usize,
        object: ObjectPtr,
        origin: Origin,
        is_alive: impl FnOnce() -> IsAlive,
    ) {
        self.anchors.retain(address, || (self.roots.insert((object, origin)), is_alive()));
    }

    pub(crate) fn release_anchor(&mut self, address: usize) {
        if let Some(root) = self.anchors.release(address) {
            self.remove_root(root);
            self.has_lost_root = true;
        }
    }

    /// Whether some root may go without the heap being told.
    pub(crate) fn has_anchors(&self) -> bool {
        !self.anchors.is_empty()
    }

    /// Whether the count behind some such root may be zero. It can tell only if there are few.
    pub(crate) fn may_have_dead_anchors(&self) -> bool {
        self.anchors.may_have_dead()
    }

    /// The bytes of the pages freed since the last call.
    pub(crate) fn take_freed_bytes(&mut self) -> usize {
        self.roots.take_freed_bytes().saturating_add(self.weak.slots.take_freed_bytes())
    }

    pub(crate) fn take_lost_root(&mut self) -> bool {
        std::mem::take(&mut self.has_lost_root)
    }

    pub(crate) fn add_weak(&mut self, target: WeakTarget, weakness: Weakness) -> Key {
        self.weak.add(target, weakness, None)
    }

    #[inline]
    pub(crate) fn add_weak_at(
        &mut self,
        target: WeakTarget,
        kind: Weakness,
        site: WeakSite,
    ) -> Key {
        self.weak.add(target, kind, site)
    }

    #[inline]
    pub(crate) fn weak(&self, key: Key) -> (WeakTarget, Weakness) {
        self.weak.get(key)
    }

    #[inline]
    pub(crate) fn remove_weak(&mut self, key: Key) {
        self.weak.remove(key);
    }

    pub(crate) fn weak_handles(&self) -> impl Iterator<Item = (WeakTarget, WeakSite)> {
        self.weak.iter()
    }

    /// Every object that a handle or a finalizer registration points to.
    pub(crate) fn targets(&self) -> impl Iterator<Item = ObjectPtr> {
        let weak = self.weak_handles().filter_map(|(target, _)| target.ok());
        let finalizable = self.finalizers.objects();
        self.roots().map(|(_, object, _)| object).chain(weak).chain(finalizable)
    }

    #[inline]
    pub(crate) fn register_finalizer(&mut self, object: ObjectPtr, run: Callback) {
        self.finalizers.register(object, run);
    }

    pub(crate) fn suppress_finalizer(&mut self, object: ObjectPtr) {
        self.finalizers.suppress(object);
    }

    pub(crate) fn pending_finalizers(&self) -> usize {
        self.finalizers.pending + self.unfinished_jobs.len()
    }

    /// Has `job` run before any finalizer that has not begun, and says whether it will. Only in a scope
    /// that holds its object.
    pub(crate) fn queue_unfinished(&mut self, job: Job) -> bool {
        if !self.is_closing {
            self.unfinished_jobs.push(job);
        }
        !self.is_closing
    }

    #[inline]
    pub(crate) fn has_unfinished_finalizer(&self) -> bool {
        !self.unfinished_jobs.is_empty()
    }

    /// Notes that a caller has stopped running jobs, and says whether a finalizer is unfinished.
    pub(crate) fn end_clean_up(&mut self) -> bool {
        let is_unfinished = self.has_unfinished_finalizer();
        self.unfinished_rounds =
            if is_unfinished { self.unfinished_rounds.saturating_add(1) } else { 0 };
        is_unfinished
    }

    fn queues(&self) -> [&Jobs; 3] {
        [&self.hook_jobs, &self.unfinished_jobs, &self.finalizer_jobs]
    }

    #[inline]
    pub(crate) fn has_jobs(&self, finalizers: bool) -> bool {
        !self.hook_jobs.is_empty()
            || (finalizers && (!self.finalizer_jobs.is_empty() || self.has_unfinished_finalizer()))
    }

    /// Takes the next job, and returns it unless it has been suppressed. With it comes whether a marking
    /// may have kept anything for its sake. Only in a scope, which keeps its object from then on.
    #[inline]
    pub(crate) fn next_job(&mut self, finalizers: bool) -> Option<(Job, bool)> {
        if !self.hook_jobs.is_empty() || !finalizers {
            let (job, _) = self.hook_jobs.pop(&mut self.roots)?;
            return Some((job, true));
        } else if self.has_unfinished_finalizer() {
            return self.unfinished_jobs.pop(&mut self.roots);
        }
        let (job, _) = self.finalizer_jobs.pop(&mut self.roots)?;
        let is_due = self.finalizers.dequeue(job.object);
        self.has_lost_root |= !is_due;
        is_due.then_some((job, true))
    }

    /// Clears everything but the slots themselves, which handles still own.
    pub(crate) fn shut_down(&mut self, collection: u64) {
        self.roots.end_visit();
        self.weak.shut_down(collection);
        (self.anchors, self.finalizers) = Default::default();
        (self.finalizer_jobs, self.unfinished_jobs, self.hook_jobs, self.singletons) =
            Default::default();
        (self.hidden_objects, self.has_lost_root, self.is_shut_down) = (0, false, true);
    }
}

/// For a collection.
impl Handles {
    pub(super) fn begin_marking(&mut self, generation: usize) {
        if generation > 0 {
            self.recent_since = self.markings;
        }
        self.markings |= 1;
        self.anchors.slots.begin_visit(generation, false);
        self.roots.begin_visit(generation, true);
        self.finalizers.begin_marking(generation);
    }

    /// Marks the objects rooted since the last pause, which marking may not otherwise reach.
    pub(super) fn catch_up(&mut self, marker: &mut Marker) {
        let before = marker.budget.spent();
        (0..self.roots.take_revisits().min(FREE_PAGES)).for_each(|_| self.mark_some_roots(marker));
        marker.budget.extend(marker.budget.spent_since(before));
    }

    pub(super) fn has_unmarked_roots(&self) -> bool {
        self.roots.has_unvisited()
            || self.anchors.slots.has_unvisited()
            || self.queues().into_iter().any(Jobs::has_unrooted)
    }

    pub(super) fn mark_some_roots(&mut self, marker: &mut Marker) {
        let steps = if self.anchors.slots.has_unvisited() {
            self.anchors.drop_some_dead(|root| _ = self.roots.remove(root))
        } else if self.roots.has_unvisited() {
            self.roots.visit_page(|_, &mut (object, origin)| {
                marker.root(object, origin.is_made_since(self.recent_since, self.markings));
            })
        } else {
            // Their pages are then visited, as those of all new roots are.
            let mut add_root = |object| self.roots.insert((object, Origin::Job));
            let queues = [&mut self.hook_jobs, &mut self.unfinished_jobs, &mut self.finalizer_jobs];
            queues.into_iter().map(|jobs| jobs.root_some(finalizers::BATCH, &mut add_root)).sum()
        };
        marker.spend(steps);
    }

    pub(super) fn has_unvisited_finalizable(&self) -> bool {
        self.finalizers.has_unvisited()
    }

    /// Revives unreachable finalizable objects. Some that are newly registered are free, as roots are.
    pub(super) fn revive_some(&mut self, marker: &mut Marker) {
        let (before, new) = (marker.budget.spent(), self.finalizers.take_new());
        self.finalizers.revive_some(marker, new.min(FREE_PAGES * finalizers::BATCH));
        marker.budget.extend(marker.budget.spent_since(before));
        self.finalizers.revive_some(marker, finalizers::BATCH);
    }

    pub(super) fn end_marking(&mut self, generation: usize, collection: u64) {
        self.markings = self.markings.wrapping_add(1);
        self.roots.end_visit();
        self.roots.age(generation);
        self.anchors.slots.age(generation);
        self.finalizers.end_marking();
        self.weak.end_marking(generation, collection);
    }

    pub(super) fn has_dying(&self) -> bool {
        self.finalizers.has_dying()
    }

    /// Clears weak handles and then queues finalizers. Says whether it finished.
    pub(super) fn clear(&mut self, budget: &mut Budget) -> bool {
        while !budget.is_spent() {
            if let Some(steps) = self.weak.clear_some() {
                budget.spend(steps);
            } else if self.finalizers.has_dying() {
                budget.spend(FINALIZER_COST);
                if let Some((object, run)) = self.finalizers.queue_one() {
                    self.finalizer_jobs.push(Job { object, run });
                }
            } else {
                return true;
            }
        }
        false
    }

    pub(super) fn queue_hook(&mut self, object: ObjectPtr, run: Callback) {
        self.hook_jobs.push(Job { object, run });
    }

    pub(super) fn abandon_marking(&mut self) {
        self.markings = self.markings.wrapping_add(1);
        self.roots.end_visit();
        self.anchors.slots.end_visit();
        self.finalizers.abandon_marking();
    }
}
