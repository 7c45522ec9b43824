//! An arena's subscriptions, and what keeps their handlers alive.
//!
//! gc-arena has no ephemerons. Entries hold targets weakly, and a separate map holds the handlers
//! strongly. That map is hidden only while this module marks, so a collection that knows nothing of
//! us keeps too much rather than too little.

use std::any::Any;

use gc_arena::collect::Trace;
use gc_arena::{Collect, Finalization, Gc, GcWeak, Lock, Mutation, RefLock, Static};
use rustc_hash::{FxHashMap, FxHashSet};

use super::handler::Handler;
use crate::SubscriptionId;

type Id = Static<SubscriptionId>;
type Handlers<'vm> = RefLock<FxHashMap<Id, Gc<'vm, dyn Handler<'vm> + 'vm>>>;

#[derive(Collect)]
#[collect(no_drop)]
pub(super) struct Entry<'vm> {
    /// It also keeps the target's address from being reused.
    target: GcWeak<'vm, ()>,
    /// The `Subscription` of a heap of either mode.
    guard: Static<Box<dyn Any>>,
}

#[derive(Collect, Default)]
#[collect(no_drop)]
struct Entries<'vm> {
    by_id: FxHashMap<Id, Entry<'vm>>,
    by_target: Static<FxHashMap<usize, FxHashSet<SubscriptionId>>>,
}

#[derive(Clone, Copy, Collect)]
#[collect(no_drop)]
pub(super) struct Table<'vm> {
    entries: Gc<'vm, RefLock<Entries<'vm>>>,
    handlers: GcWeak<'vm, Handlers<'vm>>,
    /// Holds `handlers`, unless they are hidden.
    keeper: Gc<'vm, Lock<Option<Gc<'vm, Handlers<'vm>>>>>,
    /// Garbage, whose death shows that the arena has collected since targets were last checked.
    canary: Gc<'vm, Lock<GcWeak<'vm, ()>>>,
}

pub(super) fn address<T: ?Sized>(target: GcWeak<'_, T>) -> usize {
    target.as_ptr().addr()
}

impl<'vm> Table<'vm> {
    pub(super) fn new(vm: &Mutation<'vm>) -> Self {
        let handlers = Gc::new(vm, Handlers::default());
        Self {
            entries: Gc::new(vm, RefLock::default()),
            handlers: Gc::downgrade(handlers),
            keeper: Gc::new(vm, Lock::new(Some(handlers))),
            canary: Gc::new(vm, Lock::new(Gc::downgrade(Gc::new(vm, ())))),
        }
    }

    fn handlers(self, vm: &Mutation<'vm>) -> Gc<'vm, Handlers<'vm>> {
        self.handlers.upgrade(vm).expect("the arena never sweeps while the handlers are hidden")
    }

    pub(super) fn len(self) -> usize {
        self.entries.borrow().by_id.len()
    }

    pub(super) fn handler(
        self,
        vm: &Mutation<'vm>,
        id: SubscriptionId,
    ) -> Option<Gc<'vm, dyn Handler<'vm> + 'vm>> {
        self.handlers(vm).borrow().get(&Static(id)).copied()
    }

    pub(super) fn ids_of(self, target: usize) -> Vec<SubscriptionId> {
        self.entries.borrow().by_target.get(&target).into_iter().flatten().copied().collect()
    }

    pub(super) fn insert(
        self,
        vm: &Mutation<'vm>,
        id: SubscriptionId,
        target: GcWeak<'vm, ()>,
        handler: Gc<'vm, dyn Handler<'vm> + 'vm>,
        guard: Box<dyn Any>,
    ) {
        self.handlers(vm).borrow_mut(vm).insert(Static(id), handler);
        let mut entries = self.entries.borrow_mut(vm);
        entries.by_id.insert(Static(id), Entry { target, guard: Static(guard) });
        entries.by_target.entry(address(target)).or_default().insert(id);
    }

    /// Takes out an entry. Dropping it unsubscribes, which may run destructors in the heap.
    pub(super) fn remove(self, vm: &Mutation<'vm>, id: SubscriptionId) -> Option<Entry<'vm>> {
        self.handlers(vm).borrow_mut(vm).remove(&Static(id))?;
        let mut entries = self.entries.borrow_mut(vm);
        let entry = entries.by_id.remove(&Static(id))?;
        let siblings = entries.by_target.get_mut(&address(entry.target))?;
        siblings.remove(&id);
        if siblings.is_empty() {
            entries.by_target.remove(&address(entry.target));
        }
        Some(entry)
    }

    /// Removes the entries whose targets are lost.
    pub(super) fn remove_where(
        self,
        vm: &Mutation<'vm>,
        is_lost: impl Fn(GcWeak<'vm, ()>) -> bool,
    ) {
        let lost = self.targets().into_iter().filter(|&target| is_lost(target));
        let ids = Vec::from_iter(lost.flat_map(|target| self.ids_of(address(target))));
        // All are taken out before any is dropped, in case a destructor panics.
        let removed = Vec::from_iter(ids.into_iter().filter_map(|id| self.remove(vm, id)));
        let room = 2 * self.len();
        self.handlers(vm).borrow_mut(vm).shrink_to(room);
        self.entries.borrow_mut(vm).by_id.shrink_to(room);
        self.entries.borrow_mut(vm).by_target.shrink_to(room);
        drop(removed);
    }

    /// Removes the entries whose targets the arena has collected, once for each of its cycles.
    pub(super) fn tidy(self, vm: &Mutation<'vm>) {
        if self.canary.get().upgrade(vm).is_none() {
            self.canary.set(vm, Gc::downgrade(Gc::new(vm, ())));
            self.remove_where(vm, |target| target.upgrade(vm).is_none());
        }
    }

    /// Each target, once.
    fn targets(self) -> Vec<GcWeak<'vm, ()>> {
        let entries = self.entries.borrow();
        let ids = entries.by_target.values().filter_map(|ids| ids.iter().next());
        ids.map(|&id| entries.by_id[&Static(id)].target).collect()
    }

    pub(super) fn hide_handlers(self, vm: &Mutation<'vm>) {
        self.keeper.set(vm, None);
    }

    pub(super) fn show_handlers(self, vm: &Mutation<'vm>) {
        self.keeper.set(vm, Some(self.handlers(vm)));
    }

    /// Resurrects the unmarked handlers of marked targets, and says whether there were any.
    ///
    /// A target that such a handler captures directly counts as marked too, so that a chain of them
    /// takes one round and not one for each link.
    pub(super) fn revive_handlers(self, vm: &Finalization<'vm>) -> bool {
        let marked = self.targets().into_iter().filter(|target| !target.is_dead(vm));
        let mut reached = Reached(marked.map(address).collect());
        let (mut seen, mut has_revived) = (FxHashSet::default(), false);
        while let Some(target) = reached.0.pop() {
            let ids = if seen.insert(target) { self.ids_of(target) } else { continue };
            for handler in ids.into_iter().filter_map(|id| self.handler(vm, id)) {
                if Gc::is_dead(vm, handler) {
                    Gc::resurrect(vm, handler);
                    handler.dyn_trace(&mut reached);
                    has_revived = true;
                }
            }
        }
        has_revived
    }
}

/// The addresses of objects that marking has reached or is about to.
struct Reached(Vec<usize>);

impl<'vm> Trace<'vm> for Reached {
    fn trace_gc(&mut self, gc: Gc<'vm, ()>) {
        self.0.push(address(Gc::downgrade(gc)));
    }

    fn trace_gc_weak(&mut self, _: GcWeak<'vm, ()>) {}
}
