use std::cell::Cell;

use ephemeron::prelude::*;
use ephemeron::{DependentHandle, Finalize};

use crate::{Log, manual_heap, panics};

#[derive(Trace, Default)]
struct Statics<'gc> {
    event: Event<'gc, str>,
    resurrected: GcCell<'gc, Option<Gc<'gc, Phoenix<'gc>>>>,
    finalized: Cell<u32>,
}

#[derive(Trace)]
struct Phoenix<'gc>(Gc<'gc, Log>);

impl<'gc> Finalize<'gc> for Phoenix<'gc> {
    fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        let statics = mc.singleton::<Statics>();
        statics.finalized.set(statics.finalized.get() + 1);
        statics.resurrected.set(mc, Some(this));
        statics.event.raise(mc, "too late");
    }
}

fn phoenix<'gc>(mc: &Mutation<'gc>) -> Gc<'gc, Phoenix<'gc>> {
    mc.alloc_finalized(Phoenix(mc.alloc(Log::default())))
}

fn finalized(heap: &Heap) -> u32 {
    heap.collect();
    heap.mutate(|mc| mc.singleton::<Statics>().finalized.get())
}

#[test]
fn a_finalizer_runs_once_for_each_registration() {
    let heap = manual_heap();
    let (short, long) = heap.mutate(|mc| {
        mc.suppress_finalize(phoenix(mc));
        let phoenix = phoenix(mc);
        (mc.weak_root(phoenix), mc.weak_root_long(phoenix))
    });
    assert_eq!((finalized(&heap), short.is_alive(), long.is_alive()), (1, false, true));
    heap.mutate(|mc| {
        mc.register_for_finalize(mc.singleton::<Statics>().resurrected.take(mc).unwrap());
    });
    assert_eq!(finalized(&heap), 2);
    heap.mutate(|mc| mc.singleton::<Statics>().resurrected.set(mc, None));
    assert_eq!((finalized(&heap), long.is_alive()), (2, false));
}

#[test]
fn a_subscription_ends_when_its_target_is_queued_for_finalization() {
    let heap = manual_heap();
    heap.mutate(|mc| {
        let event = &mc.singleton::<Statics>().event;
        event.listen(mc, phoenix(mc), |this, mc, text| this.0.hear(mc, text));
        event.raise(mc, "in time");
    });
    assert_eq!(finalized(&heap), 1);
    heap.mutate(|mc| {
        let statics = mc.singleton::<Statics>();
        assert_eq!(statics.resurrected.get().unwrap().0.take(), ["in time"]);
        assert!(statics.event.is_empty(mc));
    });
}

#[test]
fn a_dependent_value_that_points_at_its_key_dies_with_it() {
    let heap = manual_heap();
    let (key, handle, value) = heap.mutate(|mc| {
        let key = mc.alloc(7_u32);
        let value = mc.alloc(Some(key));
        (mc.root(key), DependentHandle::new(mc, key, value), mc.weak_root(value))
    });
    heap.collect();
    assert!(value.is_alive());
    assert!(panics(|| Heap::new().mutate(|mc| handle.key(mc).is_some())));
    drop(key);
    heap.collect();
    assert!(!value.is_alive());
    heap.mutate(|mc| {
        assert!(handle.set_value(mc, mc.alloc(None)).is_none());
        assert!(handle.get(mc).is_none());
    });
}
