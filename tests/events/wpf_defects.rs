//! What goes wrong in WPF's `WeakEventManager`, and must not here.

use std::cell::Cell;

use ephemeron::prelude::*;

use crate::support::*;

#[test]
fn a_handler_added_to_a_static_event_during_delivery_is_kept() {
    let heap = verified();
    let (a, is_first) = (listener(&heap, 'a'), Cell::new(true));
    a.with(|mc, a| {
        event(mc).listen(mc, a, move |a, mc, ()| {
            if is_first.take() {
                event(mc).add_weak(mc, a, Listener::hear);
            }
        })
    });
    assert_eq!(raise(&heap), "");
    heap.collect();
    assert_eq!(raise(&heap), "a");
}

#[test]
fn removing_a_handler_that_was_never_added_changes_nothing() {
    let heap = verified();
    let a = subscribed(&heap, 'a');
    assert!(!a.with(|mc, a| event(mc).remove_weak(mc, a, Listener::shout)));
    heap.collect();
    assert_eq!(raise(&heap), "a");
}

#[test]
fn adding_twice_and_removing_once_leaves_one_subscription() {
    let heap = verified();
    let a = subscribed(&heap, 'a');
    a.with(|mc, a| event(mc).add_weak(mc, a, Listener::hear));
    assert_eq!(raise(&heap), "aa");
    assert!(a.with(|mc, a| event(mc).remove_weak(mc, a, Listener::hear)));
    heap.collect();
    assert_eq!(raise(&heap), "a");
}

#[test]
fn each_entry_of_a_multicast_follows_its_own_target() {
    for (dropped, heard) in [(0, "b"), (1, "a")] {
        let heap = verified();
        let mut targets = vec![listener(&heap, 'a'), listener(&heap, 'b')];
        heap.mutate(|mc| {
            let [a, b] = [0, 1].map(|i| Delegate::new(mc, targets[i].get(mc), Listener::hear));
            event(mc).add_weak_delegate(mc, a.combine(mc, b));
        });
        let watched = targets.remove(dropped).downgrade();
        heap.collect();
        assert_eq!((raise(&heap).as_str(), watched.is_alive()), (heard, false));
    }
}

#[test]
fn a_capturing_lambda_fires_for_as_long_as_its_owner_lives() {
    let heap = verified();
    let owner = listener(&heap, 'o');
    owner.with(|mc, owner| {
        let (name, label) = ('x', mc.alloc(Listener('y')));
        event(mc).listen(mc, owner, move |_, _, ()| log(name));
        event(mc).add_while(mc, owner, closure!(mc, [label], |_, _| log(label.0)));
    });
    for generation in [0, 0, 1, 0, 2, 1, 2] {
        heap.collect_generation(generation);
        assert_eq!(raise(&heap), "xy");
    }
}

#[test]
fn delivery_does_not_depend_on_the_sender() {
    verified().mutate(|mc| {
        let [first, second] = [(); 2].map(|()| mc.alloc(Event::<()>::new()));
        second.add_weak(mc, mc.alloc(Listener('b')), Listener::hear);
        first.listen(mc, second, |second, mc, ()| {
            assert!(Gc::ptr_eq(mc.sender().unwrap(), second));
            log('a');
        });
        first.raise_from(mc, second, &());
    });
    assert_eq!(logged(), "a");
}

#[test]
fn a_disconnected_page_hears_nothing_before_any_collection() {
    let heap = verified();
    let (page, _other) = (subscribed(&heap, 'a'), subscribed(&heap, 'b'));
    page.with(|mc, page| {
        event(mc).add_strong(mc, page, Listener::shout);
        disconnect(mc, page);
    });
    assert_eq!((raise(&heap).as_str(), heap.stats().collections), ("b", [0; 3]));
}

#[test]
fn disconnecting_or_dropping_a_guard_acts_in_mid_delivery() {
    let heap = verified();
    heap.mutate(|mc| {
        let [a, b, c] = ['a', 'b', 'c'].map(|name| mc.alloc(Listener(name)));
        let guard = mc.alloc(Cell::new(None::<Subscription>));
        let close = closure!(mc, [a, guard], |mc, _| {
            disconnect(mc, a);
            guard.take();
        });
        event(mc).add_while(mc, c, close);
        let ids = [a, b, c].map(|listener| event(mc).add_weak(mc, listener, Listener::hear));
        event(mc).add_strong(mc, a, Listener::shout);
        guard.set(Some(event(mc).guard(mc, ids[1])));
    });
    assert_eq!(raise(&heap), "c");
}
