//! Work and memory as lists grow.

use ephemeron::prelude::*;

use crate::support::*;

#[test]
fn storage_stays_bounded_on_an_event_that_is_never_raised() {
    let heap = Heap::new();
    for _ in 0..10_000 {
        heap.mutate(|mc| {
            (0..100)
                .for_each(|_| _ = event(mc).add_weak(mc, mc.alloc(Listener('a')), Listener::hear));
        });
        assert!(heap.stats().total_memory < 2 << 20);
    }
    heap.collect();
    assert!(heap.stats().total_memory < 1024);
}

type Removal = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Listener>, SubscriptionId) -> bool;

fn steps_to_remove(count: usize, remove: Removal) -> u64 {
    let heap = Heap::new();
    heap.mutate(|mc| {
        let listeners = (0..count).map(|_| mc.alloc(Listener('a')));
        let mut all =
            Vec::from_iter(listeners.map(|a| (a, event(mc).add_weak(mc, a, Listener::hear))));
        fastrand::Rng::with_seed(3).shuffle(&mut all);
        assert!(all.into_iter().all(|(listener, id)| remove(mc, listener, id)));
        assert!(event(mc).is_empty(mc));
    });
    heap.stats().entry_steps
}

#[test]
fn unsubscribing_in_random_order_takes_linear_work() {
    let ways: [Removal; 3] = [
        |mc, listener, _| event(mc).remove_weak(mc, listener, Listener::hear),
        |mc, _, id| event(mc).unsubscribe(mc, id),
        |mc, listener, _| {
            let before = event(mc).weak_count(mc);
            disconnect(mc, listener);
            event(mc).weak_count(mc) == before - 1
        },
    ];
    for (way, remove) in ways.into_iter().enumerate() {
        let (few, many) = (steps_to_remove(10_000, remove), steps_to_remove(100_000, remove));
        assert!(few >= 10_000 && many < 15 * few, "way {way}: {few} steps, then {many}");
    }
}

#[test]
fn one_owner_with_many_subscriptions_is_removed_in_linear_work() {
    let steps = |count| {
        let heap = Heap::new();
        listener(&heap, 'a').with(|mc, a| {
            (0..count).for_each(|_| _ = event(mc).add_weak(mc, a, Listener::shout));
            (0..count).for_each(|_| _ = event(mc).add_weak(mc, a, Listener::hear));
            assert!((0..count).all(|_| event(mc).remove_weak(mc, a, Listener::hear)));
            assert_eq!(event(mc).remove_owner(mc, a), count);
        });
        heap.stats().entry_steps
    };
    let (few, many) = (steps(500), steps(5000));
    assert!(many < 15 * few, "{few} steps, then {many}");
}

#[test]
fn ending_one_owner_of_many_does_not_read_the_others() {
    let endings: [for<'gc> fn(&Mutation<'gc>, Gc<'gc, Listener>); 2] =
        [|mc, owner| ephemeron::close(mc, owner), |mc, owner| disconnect(mc, owner)];
    for end in endings {
        let heap = Heap::new();
        let all = Vec::from_iter((0..10_000).map(|_| subscribed(&heap, 'a')));
        let end_and_count = |index: usize| {
            let count = all[index].with(|mc, owner| (end(mc, owner), event(mc).weak_count(mc)).1);
            assert_eq!(count, all.len() - index - 1);
        };
        (0..2).for_each(end_and_count);
        let before = heap.stats().entry_steps;
        (2..1_002).for_each(end_and_count);
        assert!(heap.stats().entry_steps - before < 10_000);
        assert_eq!(raise(&heap).len(), 8_998);
    }
}

#[test]
fn a_list_finds_its_closed_owners_however_many_closed_since_it_looked() {
    let heap = verified();
    let mut all = Vec::from_iter((0..20_000).map(|_| subscribed(&heap, 'a')));
    for batch in [1, 1, 1, 2, 255, 256, 257, 300, 1, 5_000, 1] {
        let closed = all.split_off(all.len() - batch);
        closed.iter().for_each(|owner| owner.with(|mc, owner| ephemeron::close(mc, owner)));
        assert_eq!(heap.mutate(|mc| event(mc).weak_count(mc)), all.len(), "after {batch}");
    }
}

#[test]
fn guards_that_the_collector_drops_do_not_rebuild_their_list() {
    let heap: Heap = ephemeron::HeapBuilder::new().pacing(ephemeron::Pacing::Manual).build();
    let owner = listener(&heap, 'a');
    owner.with(|mc, owner| {
        for index in 0..10_000 {
            let id = event(mc).add_weak(mc, owner, Listener::hear);
            if index % 10 != 0 {
                mc.alloc(event(mc).guard(mc, id));
            }
        }
    });
    let before = heap.stats().entry_steps;
    heap.collect();
    assert_eq!(heap.stats().entry_steps - before, 9_000);
    assert_eq!(raise(&heap).len(), 1_000);
}
