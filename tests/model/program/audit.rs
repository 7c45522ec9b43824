//! Compares everything that has not been freed with the model.

use std::sync::atomic::Ordering::Relaxed;

use super::World;
use super::api::*;
use super::model::{MANAGED, STRONG, WEAK};
use super::node::{Ref, id_of};

impl World {
    /// Call it outside any scope or finalizer.
    pub fn audit(&self, heap: &Heap) {
        heap.mutate(|mc| {
            self.observe(mc);
            let stats = heap.stats();
            let is_idle = stats.collecting.is_none();
            if is_idle && !self.defers_finalizers {
                self.assert_queue_is_empty();
            }
            let ids = Vec::from_iter(self.model.borrow().objects.keys().copied());
            for id in ids {
                self.audit_node(mc, self.node(mc, id), is_idle);
                self.object(id).has_dead_listeners &= !is_idle;
            }
            let model = self.model.borrow();
            let due = model.select(|it| it.is_queued).chain(model.select(|it| it.is_dying)).count();
            let pending = stats.pending_finalizers;
            assert!(pending == due || (pending < due && !is_idle), "{pending} of {due} queued");
            for (id, root) in self.roots.borrow().iter() {
                assert_eq!(root.get(mc).id, *id);
            }
            for (weak, handle) in self.weak_roots.borrow().iter() {
                assert_eq!(id_of(handle.get(mc)), weak.target, "a weak handle, {weak:?}");
            }
            for (id, drops) in self.drops.borrow().iter() {
                let is_freed = !model.objects.contains_key(id);
                let allowed = u32::from(is_freed && is_idle)..=u32::from(is_freed);
                assert!(allowed.contains(&drops.load(Relaxed)), "{id} has {drops:?} drops");
            }
        });
    }

    /// Until a collection is over, counts may include the dead entries that reads already skip.
    pub fn audit_node<'gc>(&self, mc: &Mutation<'gc>, node: Ref<'gc>, is_idle: bool) {
        let (id, model) = (node.id, self.model.borrow());
        let object = &model.objects[&id];
        assert_eq!(ephemeron::is_closed(mc, node), object.is_closed, "whether {id} is closed");
        assert_eq!(id_of(node.fixed), object.fixed, "the fixed link of {id}");
        assert_eq!(id_of(node.link.get()), object.link, "the link of {id}");
        assert_eq!(node.body.read(id), object.slots, "the slots of {id}");
        let weak = node.weak.get().map(|weak| id_of(weak.upgrade(mc)));
        assert_eq!(weak, object.weak.map(|weak| weak.target), "{:?} in {id}", object.weak);
        assert_eq!(node.delegate.get().map_or(0, Delegate::count), object.delegate.len());

        let entries = Vec::from_iter(node.table.iter(mc).map(|(key, value)| (key.id, value.id)));
        assert_eq!(entries, object.table, "the table of {id}");
        for (key, value) in node.table.iter(mc) {
            assert_eq!(id_of(node.table.get(mc, key)), Some(value.id), "a lookup in {id}");
        }

        let manager = self.manager.get(mc);
        assert_eq!(node.event.strong_count(mc), object.lists[STRONG].len());
        let proxies = node.managed.strong_count(mc);
        let least_proxies = if object.may_keep_proxy { proxies } else { 0 };
        for (count, expected) in [
            (node.table.len(mc), object.table.len()),
            (node.event.weak_count(mc), object.lists[WEAK].len()),
            (manager.on(node).weak_count(mc), object.lists[MANAGED].len()),
            (proxies, object.lists[MANAGED].len().clamp(least_proxies, 1)),
        ] {
            let is_right = count == expected || (count > expected && !is_idle);
            assert!(is_right, "{id} counts {count} and not {expected}: {object:?}");
        }
    }
}
