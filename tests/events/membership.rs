//! Asking who is subscribed, subscribing once, and removing many handlers in one call.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ephemeron::prelude::*;
use ephemeron::{Mode, sync};

use crate::support::*;

#[test]
fn a_method_is_added_once_whichever_way_it_was_subscribed() {
    let heap = verified();
    heap.mutate(|mc| {
        let ([a, b], event) = (['a', 'b'].map(|name| mc.alloc(Listener(name))), event(mc));
        assert!(!event.contains(mc, a, Listener::hear));
        let id = event.add_weak_if_absent(mc, a, Listener::hear).unwrap();
        event.add_strong(mc, b, Listener::hear);
        for listener in [a, b] {
            assert!(event.contains(mc, listener, Listener::hear));
            assert!(!event.contains(mc, listener, Listener::shout));
            assert_eq!(event.add_weak_if_absent(mc, listener, Listener::hear), None);
        }
        assert!(event.add_weak_if_absent(mc, a, Listener::shout).is_some());
        assert!(event.unsubscribe(mc, id));
        assert!(event.add_weak_if_absent(mc, a, Listener::hear).is_some());
    });
    assert_eq!(raise(&heap), "Aab");
}

#[test]
fn a_lambda_is_added_once_for_each_owner_whatever_it_captures() {
    let heap = verified();
    heap.mutate(|mc| {
        let [a, b] = ['a', 'b'].map(|name| mc.alloc(Listener(name)));
        let added = [(a, '1'), (a, '2'), (b, '3')]
            .map(|(owner, name)| event(mc).listen_if_absent(mc, owner, move |_, _, ()| log(name)));
        assert_eq!(added.map(|id| id.is_some()), [true, false, true]);
        assert!(event(mc).listen_if_absent(mc, a, |_, _, ()| log('4')).is_some());
    });
    assert_eq!(raise(&heap), "134");
}

#[test]
fn removing_an_owner_leaves_other_owners_and_other_events() {
    let heap = verified();
    heap.mutate(|mc| {
        let ([a, b], other) = (['a', 'b'].map(|name| mc.alloc(Listener(name))), Event::new());
        event(mc).add_weak(mc, a, Listener::hear);
        event(mc).add_weak(mc, b, Listener::hear);
        event(mc).add_strong(mc, a, Listener::shout);
        event(mc).add_while(mc, a, Delegate::new(mc, b, Listener::shout));
        other.add_weak(mc, a, Listener::hear);
        assert_eq!([(); 2].map(|()| event(mc).remove_owner(mc, a)), [3, 0]);
        other.raise(mc, &());
    });
    assert_eq!(raise(&heap), "ab");
}

#[test]
fn clearing_removes_both_kinds_and_frees_strong_targets() {
    let heap = verified();
    let (_weak, strong) = (subscribed(&heap, 'a'), listener(&heap, 'b'));
    strong.with(|mc, listener| event(mc).add_strong(mc, listener, Listener::hear));
    let watch = strong.downgrade();
    drop(strong);
    heap.mutate(|mc| event(mc).clear(mc));
    heap.collect();
    assert!(raise(&heap).is_empty() && !watch.is_alive());
    let _later = subscribed(&heap, 'c');
    assert_eq!(raise(&heap), "c");
}

#[test]
fn subscribing_if_absent_takes_constant_work_in_a_long_list() {
    let heap = verified();
    heap.mutate(|mc| {
        for listener in (0..5000).map(|_| mc.alloc(Listener('a'))) {
            assert!(event(mc).add_weak_if_absent(mc, listener, Listener::hear).is_some());
            assert!(event(mc).add_weak_if_absent(mc, listener, Listener::hear).is_none());
        }
    });
    heap.collect();
    assert!(heap.stats().entry_steps < 20 * 5000, "{}", heap.stats().entry_steps);
}

#[test]
fn one_function_subscribes_on_either_kind_of_heap() {
    fn heard<'gc, M: Mode>(mc: &Mutation<'gc, M>, total: Gc<'gc, AtomicU32>, scale: u32) -> u32 {
        let event = Event::<u32, M>::new();
        event.listen_thread_safe(mc, total, move |it, _, n| _ = it.fetch_add(n * scale, Relaxed));
        event.raise(mc, &3);
        total.load(Relaxed)
    }
    assert_eq!(Heap::new().mutate(|mc| heard(mc, mc.alloc(AtomicU32::new(0)), 2)), 6);
    let shared: sync::Heap = Heap::shared();
    assert_eq!(shared.mutate(|mc| heard(mc, mc.alloc(AtomicU32::new(0)), 5)), 15);
}
