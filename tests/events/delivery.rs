//! Handlers that collect, unsubscribe, raise and panic.

use ephemeron::prelude::*;
use ephemeron::{Collection, MAX_DELIVERY_DEPTH};

use crate::support::*;

#[test]
fn each_listener_is_called_once_when_a_handler_asks_for_a_collection() {
    let heap = verified();
    let a = subscribed(&heap, 'a');
    a.with(|mc, a| event(mc).listen(mc, a, |_, mc, ()| _ = mc.heap().collect()));
    let (_, _c) = (subscribed(&heap, 'b'), subscribed(&heap, 'c'));
    assert_eq!(raise(&heap), "abc");
    assert_eq!(raise(&heap), "ac");
}

#[test]
fn a_delivery_calls_what_it_began_with_though_the_list_is_rebuilt() {
    let heap = verified();
    heap.mutate(|mc| {
        let others = mc.alloc_slice((0..200).map(|_| mc.alloc(Listener('a'))));
        event(mc).listen(mc, others, |others, mc, ()| {
            for &listener in others.iter() {
                if event(mc).remove_weak(mc, listener, Listener::hear) {
                    event(mc).add_weak(mc, listener, Listener::shout);
                }
            }
        });
        others.iter().for_each(|&listener| _ = event(mc).add_weak(mc, listener, Listener::hear));
    });
    assert_eq!([raise(&heap), raise(&heap)], ["a".repeat(200), "A".repeat(200)]);
}

#[test]
fn raising_between_slices_reaches_every_live_listener_and_no_freed_one() {
    for slices in 0.. {
        let heap = verified();
        let (_a, _, _c) = (subscribed(&heap, 'a'), subscribed(&heap, 'b'), subscribed(&heap, 'c'));
        let is_done = (0..slices).any(|_| heap.collect_slice(2, 1) == Collection::Done);
        let _d = subscribed(&heap, 'd');
        loop {
            assert!(["abcd", "acd"].contains(&raise(&heap).as_str()));
            if heap.collect_slice(2, 1) == Collection::Done {
                break;
            }
        }
        assert_eq!(raise(&heap), "acd");
        if is_done {
            break;
        }
    }
}

#[test]
fn a_panicking_handler_stops_a_plain_raise_but_not_an_isolating_one() {
    let heap = verified();
    let a = subscribed(&heap, 'a');
    let id = a.with(|mc, a| event(mc).listen(mc, a, |_, _, ()| panic!("boom")));
    let _c = subscribed(&heap, 'c');
    assert_eq!([panic_message(|| raise(&heap)), logged()], ["boom", "a"]);

    let failures = heap.mutate(|mc| event(mc).raise_isolated(mc, &()));
    assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.message())), [Some("boom")]);
    assert_eq!(logged(), "ac");

    assert!(heap.mutate(|mc| event(mc).unsubscribe(mc, id)));
    assert_eq!(raise(&heap), "ac");
}

#[test]
fn endless_raising_stops_at_the_depth_limit_each_time() {
    let heap = verified();
    let a = subscribed(&heap, 'a');
    a.with(|mc, a| event(mc).listen(mc, a, |_, mc, ()| event(mc).raise(mc, &())));
    for _ in 0..2 {
        assert!(
            panic_message(|| raise(&heap)).contains(&format!("nested {MAX_DELIVERY_DEPTH} deep"))
        );
        assert_eq!(logged().len(), MAX_DELIVERY_DEPTH as usize);
    }
}

#[test]
fn the_depth_limit_counts_across_nested_scopes() {
    let heap = verified();
    let a = listener(&heap, 'a');
    a.with(|mc, a| {
        event(mc).listen(mc, a, |_, mc, ()| _ = mc.heap().try_mutate(|mc| event(mc).raise(mc, &())))
    });
    assert!(panic_message(|| raise(&heap)).contains("nested"));
}

#[test]
fn an_id_from_another_heap_removes_nothing() {
    let (ours, theirs) = (verified(), verified());
    let _a = subscribed(&ours, 'a');
    let id = listener(&theirs, 'b').with(|mc, b| event(mc).add_weak(mc, b, Listener::hear));
    assert!(!ours.mutate(|mc| event(mc).unsubscribe(mc, id)));
    assert_eq!(raise(&ours), "a");
}

#[test]
fn a_raise_keeps_its_entries_while_handlers_replace_the_last_and_grow_the_list() {
    verified().mutate(|mc| {
        let [first, last] = ['f', 'l'].map(|name| mc.alloc(Listener(name)));
        let replace_last = closure!(mc, [last], |mc, _| {
            assert!(event(mc).remove_weak(mc, last, Listener::hear));
            for _ in 0..5_000 {
                event(mc).add_weak(mc, last, Listener::shout);
            }
        });
        event(mc).add_while(mc, first, replace_last);
        event(mc).add_weak(mc, first, Listener::hear);
        event(mc).add_weak(mc, last, Listener::hear);
        event(mc).raise(mc, &());
    });
    assert_eq!(logged(), "fl");
}
