//! What random programs have found, each cut down to its cause.

use std::cell::Cell;
use std::time::Duration;

use ephemeron::prelude::*;
use ephemeron::{Collection, Finalize, HeapBuilder, Pacing};

#[derive(Trace, Default)]
struct Phoenix {
    calls: Cell<u32>,
}

impl<'gc> Finalize<'gc> for Phoenix {
    fn finalize(_: Gc<'gc, Self>, _: &Mutation<'gc>) {}
}

fn sliced() -> Heap {
    ephemeron_gc::test_hooks::with_sliced_finalizing(HeapBuilder::new().pacing(Pacing::Manual))
        .build()
}

/// Resurrects an object as marking ends, and runs `check` on it after each slice that is left.
fn after_resurrection(heap: &Heap, mut check: impl FnMut(&Root<Phoenix>)) {
    let (short, long) = heap.mutate(|mc| {
        let phoenix = mc.alloc_finalized(Phoenix::default());
        (mc.weak_root(phoenix), mc.weak_root_long(phoenix))
    });
    while short.is_alive() {
        assert_eq!(heap.collect_slice(2, 1), Collection::InProgress);
    }
    let phoenix = long.upgrade().unwrap();
    check(&phoenix);
    while heap.collect_slice(2, 1) == Collection::InProgress {
        check(&phoenix);
    }
    check(&phoenix);
}

#[test]
fn a_new_weak_pointer_to_a_resurrected_object_upgrades_before_the_sweep() {
    after_resurrection(&sliced(), |phoenix| {
        phoenix.with(|mc, phoenix| assert!(mc.downgrade(phoenix).upgrade(mc).is_some()));
    });
}

#[test]
fn a_resurrected_object_that_subscribes_is_called_before_the_list_is_cleared() {
    let heap = sliced();
    let event = heap.mutate(|mc| {
        let event = mc.alloc(Event::<()>::new());
        event.listen(mc, event, |_, _, ()| {});
        mc.root(event)
    });
    after_resurrection(&heap, |phoenix| {
        phoenix.with(|mc, phoenix| {
            let event = event.get(mc);
            let id = event.listen(mc, phoenix, |phoenix, _, ()| phoenix.calls.update(|n| n + 1));
            event.raise(mc, &());
            assert_eq!(phoenix.calls.take(), 1);
            assert!(event.unsubscribe(mc, id));
        });
    });
}

/// Found by the fuzzer, in the generator: its first operation is the one that nests a scope.
#[test]
fn a_program_that_only_nests_scopes_ends() {
    let program = [&[0x4c; 27][..], &[0x80, 0xea, 0, 0], &[0x4c; 10], &[0x26, 0x0a, 0x28, 6]];
    crate::modes::local::program::run(&program.concat(), &mut Default::default());
}

#[test]
fn idle_collection_frees_the_handler_of_an_owner_that_awaits_its_finalizer() {
    let heap = HeapBuilder::new().defer_finalizers(true).build();
    let (_event, captured) = heap.mutate(|mc| {
        let (event, captured) = (mc.alloc(Event::<()>::new()), mc.alloc(7_u32));
        let handler = closure!(mc, [captured], |_, ()| assert_eq!(*captured, 7));
        event.add_while(mc, mc.alloc_finalized(Phoenix::default()), handler);
        (mc.root(event), mc.weak_root_long(captured))
    });
    while heap.collect_idle(Duration::MAX) != Collection::Done {}
    assert_eq!((captured.is_alive(), heap.stats().pending_finalizers), (false, 1));
}
