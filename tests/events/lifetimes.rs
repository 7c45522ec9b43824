//! What a subscription keeps alive.

use std::cell::Cell;
use std::rc::Rc;

use ephemeron::Finalize;
use ephemeron::prelude::*;

use crate::support::*;

#[test]
fn dead_listeners_go_with_no_raise_and_no_message_loop() {
    let heap = verified();
    (0..100).for_each(|_| drop(subscribed(&heap, 'a')));
    heap.collect_generation(0);
    assert!(heap.mutate(|mc| event(mc).is_empty(mc)));
}

#[test]
fn a_lambda_that_captures_its_owner_is_freed_with_it() {
    let (heap, witness) = (verified(), Rc::new(()));
    let (owner, held) = (listener(&heap, 'a'), witness.clone());
    owner.with(|mc, owner| {
        let handler = closure!(mc, [owner], |_, _| log(if Rc::strong_count(&held) == 2 {
            owner.0
        } else {
            '?'
        }));
        event(mc).add_while(mc, owner, handler);
    });
    heap.collect();
    assert_eq!(raise(&heap), "a");
    let watched = owner.downgrade();
    drop(owner);
    heap.collect();
    assert_eq!((watched.is_alive(), Rc::strong_count(&witness)), (false, 1));
}

#[test]
fn a_window_that_stores_a_handler_capturing_it_is_freed() {
    let heap = verified();
    heap.mutate(|mc| {
        let window = mc.alloc(Event::<()>::new());
        window.add(mc, closure!(mc, [window], |mc, _| assert!(!window.is_empty(mc))));
    });
    heap.collect();
    assert_eq!(heap.stats().objects, 0);
}

#[test]
fn a_living_listener_keeps_neither_a_dead_source_nor_its_handler() {
    let heap = verified();
    let owner = listener(&heap, 'a');
    let _guard = owner.with(|mc, owner| {
        let source = mc.alloc(Event::<()>::new());
        source.guard(mc, source.add_while(mc, owner, closure!(mc, [source], |_, _| {})))
    });
    heap.collect();
    assert_eq!(heap.stats().objects, 1);
}

#[test]
fn a_strong_subscription_keeps_its_target_until_it_is_removed() {
    let heap = verified();
    let watched = heap.mutate(|mc| {
        let a = mc.alloc(Listener('a'));
        event(mc).add_strong(mc, a, Listener::hear);
        mc.weak_root(a)
    });
    heap.collect();
    assert_eq!(watched.with(|mc, a| event(mc).remove_strong(mc, a, Listener::hear)), Some(true));
    heap.collect();
    assert!(!watched.is_alive());
}

#[test]
fn a_guard_stored_in_a_dead_object_ends_its_subscription() {
    let heap = verified();
    let a = listener(&heap, 'a');
    a.with(|mc, a| {
        let guard = event(mc).guard(mc, event(mc).add_weak(mc, a, Listener::hear));
        mc.alloc(Cell::new(Some(guard)));
    });
    assert_eq!(raise(&heap), "a");
    heap.collect();
    assert_eq!(raise(&heap), "");
}

#[test]
fn a_subscription_ends_when_its_target_is_queued_for_finalization() {
    #[derive(Trace)]
    struct Dying;
    impl<'gc> Finalize<'gc> for Dying {
        fn finalize(_: Gc<'gc, Self>, mc: &Mutation<'gc>) {
            log('f');
            event(mc).raise(mc, &());
        }
    }
    let heap = verified();
    heap.mutate(|mc| event(mc).listen(mc, mc.alloc_finalized(Dying), |_, _, ()| log('x')));
    heap.collect();
    assert_eq!(logged(), "f");
}
