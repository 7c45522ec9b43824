//! Everything outside the heap that points into it: roots, weak handles and finalizers.

mod anchors;
pub(crate) mod slots;

use std::any::TypeId;
use std::collections::VecDeque;
use std::panic::Location;
use std::ptr::NonNull;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::collector::Marker;
use crate::collector::trace::visit::Visit;
use crate::space::{ObjectPtr, Weakness};
use anchors::{Anchors, IsAlive};
use slots::{Key, Slots};

/// Why an object is a root.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Handle(&'static Location<'static>),
    Singleton,
    /// A job is waiting to run on it.
    Job,
}

/// What a weak handle points to, or the number of the collection that cleared it.
pub(crate) type WeakTarget = Result<ObjectPtr, u64>;

/// Code to run on an object after a pause. Its second argument is a `&Mutation` of the heap.
pub(crate) type Callback = unsafe fn(ObjectPtr, NonNull<()>);

pub(crate) struct Job {
    pub(crate) object: ObjectPtr,
    pub(crate) run: Callback,
    /// Keeps the object alive until the job has run.
    pub(crate) root: Key,
}

#[derive(Default)]
pub(crate) struct Handles {
    strong: Slots<(ObjectPtr, Origin)>,
    anchors: Anchors,
    weak: Slots<(WeakTarget, Weakness)>,
    pub(crate) singletons: FxHashMap<TypeId, ObjectPtr>,
    /// How many objects the library's own singletons account for.
    pub(crate) hidden_objects: usize,
    finalizable: Slots<(ObjectPtr, Callback)>,
    finalizable_keys: FxHashMap<ObjectPtr, Key>,
    finalizers: VecDeque<Job>,
    /// The objects in `finalizers` that have not been suppressed since.
    queued: FxHashSet<ObjectPtr>,
    hooks: VecDeque<Job>,
}

impl Handles {
    pub(crate) fn add_root(&mut self, object: ObjectPtr, origin: Origin) -> Key {
        self.strong.insert((object, origin))
    }

    pub(crate) fn remove_root(&mut self, key: Key) {
        self.strong.remove(key);
    }

    pub(crate) fn roots(&self) -> impl Iterator<Item = (Key, ObjectPtr, Origin)> {
        self.strong.map.iter().map(|(key, &(object, origin))| (key, object, origin))
    }

    /// The object that stands for the counted value at `address`. It is a root.
    pub(crate) fn anchor(&self, address: usize) -> Option<ObjectPtr> {
        Some(self.strong.map[self.anchors.root_of(address)?].0)
    }

    /// Roots `object` while `is_alive` and leased, unless `address` has its object already.
    pub(crate) fn lease_anchor(
        &mut self,
        address: usize,
        object: ObjectPtr,
        origin: Origin,
        is_alive: impl FnOnce() -> IsAlive,
    ) {
        self.anchors.lease(address, || (self.strong.insert((object, origin)), is_alive()));
    }

    pub(crate) fn release_anchor(&mut self, address: usize) {
        if let Some(root) = self.anchors.release(address) {
            self.remove_root(root);
        }
    }

    pub(crate) fn add_weak(&mut self, target: WeakTarget, weakness: Weakness) -> Key {
        self.weak.insert((target, weakness))
    }

    pub(crate) fn weak(&self, key: Key) -> (WeakTarget, Weakness) {
        self.weak.map[key]
    }

    pub(crate) fn remove_weak(&mut self, key: Key) {
        self.weak.remove(key);
    }

    /// Every object that a handle or a finalizer registration points to.
    pub(crate) fn targets(&self) -> impl Iterator<Item = ObjectPtr> {
        let weak = self.weak.map.values().filter_map(|(target, _)| target.ok());
        let strong = self.roots().map(|(_, object, _)| object);
        strong.chain(weak).chain(self.finalizable_keys.keys().copied())
    }

    pub(crate) fn register_finalizer(&mut self, object: ObjectPtr, run: Callback) {
        let register = || self.finalizable.insert((object, run));
        self.finalizable_keys.entry(object).or_insert_with(register);
    }

    pub(crate) fn suppress_finalizer(&mut self, object: ObjectPtr) {
        self.unregister(object);
        self.queued.remove(&object);
    }

    fn unregister(&mut self, object: ObjectPtr) -> Option<Callback> {
        let key = self.finalizable_keys.remove(&object)?;
        self.finalizable.remove(key).map(|(_, run)| run)
    }

    pub(crate) fn queue_hook(&mut self, object: ObjectPtr, run: Callback) {
        let root = self.add_root(object, Origin::Job);
        self.hooks.push_back(Job { object, run, root });
    }

    pub(crate) fn has_jobs(&self, finalizers: bool) -> bool {
        !self.hooks.is_empty() || (finalizers && !self.finalizers.is_empty())
    }

    /// The next job, whose root the caller removes.
    pub(crate) fn next_job(&mut self, finalizers: bool) -> Option<Job> {
        if let Some(hook) = self.hooks.pop_front() {
            return Some(hook);
        }
        while finalizers && let Some(job) = self.finalizers.pop_front() {
            if self.queued.remove(&job.object) {
                return Some(job);
            }
            self.remove_root(job.root);
        }
        None
    }

    pub(crate) fn pending_finalizers(&self) -> usize {
        self.queued.len()
    }

    pub(crate) fn begin_marking(&mut self, marker: &mut Marker) {
        let work = self.anchors.drop_dead(marker.generation(), |root| _ = self.strong.remove(root));
        marker.spend(work);
        self.strong.visit(marker.generation(), |&mut (object, _)| {
            marker.spend(1);
            marker.pointer(object);
        });
    }

    /// Shades the objects rooted since the last pause, which marking may not otherwise reach.
    pub(crate) fn mark_new_roots(&mut self, marker: &mut Marker) {
        self.strong.unseen().for_each(|&(object, _)| marker.pointer(object));
    }

    pub(crate) fn unmarked_finalizable(&mut self, generation: usize) -> Vec<ObjectPtr> {
        let mut dying = Vec::new();
        self.finalizable.visit(generation, |&mut (object, _)| {
            if !object.is_marked() {
                dying.push(object);
            }
        });
        dying
    }

    /// Queues the revived `dying` and clears weak handles. Returns the work done.
    pub(crate) fn finish_marking(
        &mut self,
        generation: usize,
        dying: &[ObjectPtr],
        collection: u64,
    ) -> usize {
        for &object in dying {
            let Some(run) = self.unregister(object) else { continue };
            let root = self.add_root(object, Origin::Job);
            self.queued.insert(object);
            self.finalizers.push_back(Job { object, run, root });
        }
        let mut work = dying.len();
        self.weak.visit(generation, |(target, weakness)| {
            work += 1;
            if target.is_ok_and(|object| object.is_lost_to(*weakness)) {
                *target = Err(collection);
            }
        });
        self.strong.age(generation);
        self.anchors.age(generation);
        self.weak.age(generation);
        self.finalizable.age(generation);
        if generation == crate::MAX_GENERATION {
            self.finalizable_keys.shrink_to(2 * self.finalizable_keys.len());
            self.queued.shrink_to(2 * self.queued.len());
            self.finalizers.shrink_to(2 * self.finalizers.len());
            self.hooks.shrink_to(2 * self.hooks.len());
        }
        work
    }

    /// Clears everything but the slots themselves, which handles still own.
    pub(crate) fn shut_down(&mut self, collection: u64) {
        let (strong, mut weak) = (std::mem::take(&mut self.strong), std::mem::take(&mut self.weak));
        for (target, _) in weak.map.values_mut() {
            *target = target.and(Err(collection));
        }
        *self = Self { strong, weak, ..Self::default() };
    }
}
