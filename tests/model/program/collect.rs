//! What a program does between scopes, and how the model learns what was collected.

use std::collections::BTreeMap;

use ephemeron::{Collection, MAX_GENERATION};

use super::api::*;
use super::model::{Id, Verdict, Weak};
use super::node::{FUSE, Ref};
use super::{World, panics};

/// How one program collects.
#[derive(Clone, Copy)]
pub struct Style {
    /// Out of 16 collecting steps, how many are slices.
    slices: usize,
    largest_slice: usize,
    longest_scope: usize,
}

impl Style {
    pub fn choose(world: &World) -> Self {
        Self {
            slices: world.one_of(&[15, 16, 12, 4, 0]),
            largest_slice: world.one_of(&[16, 4, 64, 250]),
            longest_scope: world.one_of(&[4, 2, 12]),
        }
    }
}

/// The generations that objects should have once the heap has finished this many collections.
struct Ages(u64, BTreeMap<Id, usize>);

impl World {
    pub fn step(&self, heap: &Heap, style: Style) {
        match self.below(32) {
            0..14 => self.scope(heap, |mc| {
                (0..=self.below(style.longest_scope)).for_each(|_| self.operate(mc));
            }),
            14 => self.collect_idle(heap),
            15..19 if self.marks_concurrently => {
                self.mark_concurrently(&heap.mutate(|mc| mc.heap()))
            }
            15..27 => self.collect_somehow(heap, style),
            27 => drop(self.take_any(&self.roots)),
            28 => self.copy_handle(),
            29 => self.upgrade(heap),
            30 if self.one_in(2) => self.run_finalizers(heap),
            30 => self.drop_guard(),
            _ if self.one_in(3) => self.collect_with_panic(heap, style),
            _ => drop(self.take_any(&self.weak_roots)),
        }
    }

    fn collect_somehow(&self, heap: &Heap, style: Style) {
        let generation = self.one_of(&[0, 1, 2, 0, 1]);
        if self.below(16) >= style.slices {
            return self.collect(heap, generation);
        }
        let progress = heap.collect_slice(generation, 1 + self.below(style.largest_slice));
        self.tally.borrow_mut().unfinished_slices += usize::from(progress != Collection::Done);
        self.audit(heap);
    }

    /// Does what a marker on another thread could do now, inside a scope or not.
    pub fn mark_concurrently(&self, heap: &ephemeron::HeapRef<Mode>) {
        if self.marks_concurrently {
            let has_more = mark_concurrently(heap, self.one_of(&[1, 2, 5, 20, 300]));
            self.tally.borrow_mut().concurrent_slices += usize::from(has_more);
        }
    }

    pub fn collect(&self, heap: &Heap, generation: usize) {
        let ages = heap.mutate(|mc| self.predict(mc, generation));
        if generation == MAX_GENERATION {
            self.model.borrow_mut().objects.values_mut().for_each(|it| it.may_keep_proxy = false);
        }
        assert_eq!(heap.collect_generation(generation), Collection::Done);
        self.conclude(heap, ages);
    }

    /// Opens an outermost scope, at whose end runs any collection that it asks for.
    fn scope(&self, heap: &Heap, body: impl for<'gc> FnOnce(&Mutation<'gc>)) {
        let ages = heap.mutate(|mc| {
            self.observe(mc);
            self.requested.take();
            body(mc);
            self.requested.take().map(|generation| self.predict(mc, generation))
        });
        if let Some(ages) = ages {
            self.conclude(heap, ages);
        }
    }

    /// Works out what a whole collection that starts now will do, as far as that is determinate.
    fn predict(&self, mc: &Mutation<'_>, generation: usize) -> Option<Ages> {
        self.observe(mc);
        let stats = mc.heap().stats();
        let is_idle = !self.is_collection_owed.take() && stats.collecting.is_none();
        if !self.is_manual || !(is_idle || generation == MAX_GENERATION) {
            return None;
        }
        let model = self.model.borrow();
        let age = |id| (id, mc.generation_of(self.node(mc, id)));
        let mut ages: BTreeMap<Id, usize> = model.objects.keys().copied().map(age).collect();
        let older = ages.iter().filter(|&(_, &age)| age > generation).map(|(&id, _)| id);
        self.prediction.replace(Some(model.predict(self.root_ids().chain(older))));
        self.tally.borrow_mut().exact_collections[generation] += 1;

        for age in ages.values_mut().filter(|age| **age <= generation) {
            *age = MAX_GENERATION.min(*age + 1);
        }
        is_idle.then_some(Ages(stats.collections[0] + 1, ages))
    }

    fn conclude(&self, heap: &Heap, ages: Option<Ages>) {
        self.audit(heap);
        // A finalizer may have collected again.
        let Some(Ages(_, ages)) = ages.filter(|ages| ages.0 == heap.stats().collections[0]) else {
            return;
        };
        heap.mutate(|mc| {
            for &id in self.model.borrow().objects.keys() {
                let expected = ages.get(&id).copied().unwrap_or(0);
                assert_eq!(mc.generation_of(self.node(mc, id)), expected, "generation of {id}");
            }
        });
    }

    /// Brings the model up to date with whatever has been collected since the last call.
    pub fn observe(&self, mc: &Mutation<'_>) {
        let mut verdict = Verdict::default();
        self.watches.borrow_mut().retain(|&id, (short, long)| {
            if !short.is_alive() {
                verdict.unreachable.insert(id);
                long.get(mc).inspect(|&revived| *short = mc.weak_root(revived));
            }
            long.is_alive() || !verdict.freed.insert(id)
        });
        if let Some(prediction) = self.prediction.take() {
            assert_eq!(verdict, prediction, "the heap (left) and the model (right) disagree");
        }
        if verdict != Verdict::default() {
            self.model.borrow_mut().apply(&verdict, self.root_ids());
            self.weak_roots.borrow_mut().iter_mut().for_each(|(weak, _)| verdict.clear(weak));
            self.tally.borrow_mut().freed += verdict.freed.len();
        }
    }

    fn collect_with_panic(&self, heap: &Heap, style: Style) {
        let (generation, steps) = (self.below(3), self.one_of(&[usize::MAX, style.largest_slice]));
        let fuse = self.one_of(&[2, 8, 40]);
        FUSE.set(Some(self.below(fuse)));
        if panics(|| _ = heap.collect_slice(generation, steps)) {
            self.is_collection_owed.set(true);
            self.tally.borrow_mut().trace_panics += 1;
        }
        FUSE.set(None);
        self.audit(heap);
    }

    pub fn run_finalizers(&self, heap: &Heap) {
        assert!(heap.run_finalizers());
        heap.mutate(|mc| {
            self.observe(mc);
            if self.is_manual && heap.stats().collecting.is_none() {
                self.assert_queue_is_empty();
            }
            // A collection in progress may have more to queue, but none that is suppressed.
            let mut model = self.model.borrow_mut();
            for object in model.objects.values_mut() {
                object.is_in_queue &= object.is_queued;
                object.was_dying &= object.is_dying;
            }
        });
    }

    pub fn assert_queue_is_empty(&self) {
        for (id, object) in &mut self.model.borrow_mut().objects {
            assert!(!object.is_queued, "the finalizer of {id} did not run");
            assert!(!object.is_dying, "the clean-ups of {id} did not run");
            (object.is_in_queue, object.was_dying) = (false, false);
        }
    }

    pub fn finalize<'gc>(&self, mc: &Mutation<'gc>, this: Ref<'gc>) {
        self.observe(mc);
        self.tally.borrow_mut().finalized += 1;
        let was_queued = std::mem::take(&mut self.object(this.id).is_queued);
        assert!(was_queued, "{} was finalized out of turn", this.id);
        self.object(this.id).is_in_queue = false;
        self.audit_node(mc, this, false);
        if self.one_in(3) {
            self.root(mc, this);
        }
        for _ in 0..self.below(3) {
            let other = self.pick(mc);
            let (subject, other) = self.one_of(&[(this, other), (other, this)]);
            self.one_of(&self.menu)(self, mc, subject, other);
        }
    }

    fn copy_handle(&self) {
        if let Some((id, root)) = self.take_any(&self.roots) {
            let weak = Weak { target: Some(id), is_long: false };
            self.weak_roots.borrow_mut().push((weak, root.downgrade()));
            self.roots.borrow_mut().push((id, root.clone()));
        }
        if let Some((weak, handle)) = self.take_any(&self.weak_roots) {
            self.weak_roots.borrow_mut().push((weak, handle.clone()));
        }
    }

    /// Roots an object outside any scope, whether or not anything reaches it.
    fn upgrade(&self, heap: &Heap) {
        let watches = self.watches.borrow();
        let Some(index) = self.index(watches.len()) else { return };
        let (&id, (_, long)) = watches.iter().nth(index).unwrap();
        let root = long.upgrade();
        drop(watches);
        heap.mutate(|mc| {
            self.observe(mc);
            assert_eq!(root.is_some(), self.model.borrow().objects.contains_key(&id));
            self.roots.borrow_mut().extend(root.map(|root| (id, root)));
        });
    }
}
