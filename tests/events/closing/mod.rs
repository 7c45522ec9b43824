//! `close`, `adopt` and `on_close`.

mod in_pieces;
mod unclosed;

use ephemeron::bridge::Callback;
use ephemeron::prelude::*;
use ephemeron::testing::{Ending, SubscriptionLog};
use ephemeron::{Finalize, HeapBuilder, Pacing, adopt, close, is_closed, on_close};

use crate::support::*;

fn named<'gc, const N: usize>(mc: &Mutation<'gc>, names: [char; N]) -> [Gc<'gc, Listener>; N] {
    names.map(|name| mc.alloc(Listener(name)))
}

fn log_on_close<'gc>(mc: &Mutation<'gc>, owner: Gc<'gc, Listener>) {
    on_close(mc, owner, |owner, _| log(owner.0));
}

#[test]
fn every_kind_of_subscription_ends_and_is_no_longer_counted() {
    let heap = verified();
    let _b = subscribed(&heap, 'b');
    let a = listener(&heap, 'a');
    let callback = a.with(|mc, a| {
        let ids = [
            event(mc).add_weak(mc, a, Listener::hear),
            event(mc).add_strong(mc, a, Listener::shout),
            event(mc).listen(mc, a, |_, _, _| log('l')),
            event(mc).add_while(mc, a, Delegate::from_fn(mc, |_, _| log('w'))),
        ];
        let callback = Callback::weak(mc, a, Delegate::new(mc, a, Listener::hear));
        close(mc, a);
        assert!(!ids.iter().any(|&id| event(mc).is_subscribed(mc, id)));
        assert_eq!((event(mc).weak_count(mc), event(mc).strong_count(mc)), (1, 0));
        disconnect(mc, a);
        callback
    });
    assert_eq!((callback.call(&()), callback.is_alive()), (None, false));
    assert_eq!(raise(&heap), "b");
}

#[test]
fn what_a_closed_owner_subscribes_to_later_never_calls_it() {
    let heap = verified();
    listener(&heap, 'a').with(|mc, a| {
        close(mc, a);
        let id = event(mc).add_weak(mc, a, Listener::hear);
        event(mc).add_strong(mc, a, Listener::shout);
        assert!(!event(mc).is_subscribed(mc, id) && event(mc).is_empty(mc));
        assert!(!Callback::weak(mc, a, Delegate::new(mc, a, Listener::hear)).is_alive());
    });
    assert_eq!(raise(&heap), "");
}

#[test]
fn closing_reaches_the_delivery_under_way() {
    fn hear(this: Gc<'_, Listener>, _: &Mutation<'_>, (): &()) {
        log(this.0);
    }
    for is_strong in [false, true] {
        verified().mutate(|mc| {
            let [a, b, c] = named(mc, ['a', 'b', 'c']);
            let tick = Event::<()>::new();
            tick.add_while(mc, a, closure!(mc, [b], |mc, _| close(mc, b)));
            for owner in [b, c] {
                match is_strong {
                    true => tick.add_strong(mc, owner, hear),
                    false => tick.add_weak(mc, owner, hear),
                };
            }
            tick.raise(mc, &());
        });
        assert_eq!(logged(), "c");
    }
}

#[test]
fn ending_reaches_a_neighbour_with_the_same_method() {
    /// When called, it closes or disconnects another row.
    #[derive(Trace)]
    struct Row<'gc>(char, GcCell<'gc, Option<(Gc<'gc, Row<'gc>>, bool)>>);
    fn hear<'gc>(row: &Row<'gc>, mc: &Mutation<'gc>, (): &()) {
        log(row.0);
        match row.1.get() {
            Some((other, true)) => close(mc, other),
            Some((other, false)) => disconnect(mc, other),
            None => {}
        }
    }
    const NAMES: [char; 8] = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
    let pairs = (0..8).flat_map(|ended| (0..ended).map(move |ender| (ender, ended)));
    for ((ender, ended), closes) in pairs.flat_map(|pair| [(pair, true), (pair, false)]) {
        // A row that was removed earlier leaves a gap, and the last of these leaves none.
        for gap in (0..=8).filter(|&gap| gap != ender) {
            verified().mutate(|mc| {
                let rows = NAMES.map(|name| mc.alloc(Row(name, GcCell::new(None))));
                rows[ender].1.set(mc, Some((rows[ended], closes)));
                let ids = rows.map(|row| event(mc).add_weak(mc, row, hear));
                ids.get(gap).inspect(|&&id| assert!(event(mc).unsubscribe(mc, id)));
                event(mc).raise(mc, &());
            });
            let called = (0..8).filter(|&row| row != ended && row != gap).map(|row| NAMES[row]);
            assert_eq!(logged(), String::from_iter(called));
        }
    }
}

#[test]
fn children_are_cleaned_up_first_and_all_are_closed_by_then() {
    verified().mutate(|mc| {
        let all @ [top, first, inner, second] = named(mc, ['t', '1', 'i', '2']);
        all.into_iter().for_each(|owner| log_on_close(mc, owner));
        on_close(mc, top, |_, _| log('T'));
        event(mc).add_weak(mc, top, Listener::shout);
        on_close(mc, second, |_, mc| event(mc).raise(mc, &()));
        _ = [(top, first), (first, inner), (top, second)]
            .map(|(parent, child)| adopt(mc, parent, child));
        close(mc, top);
        close(mc, top);
        assert_eq!(logged(), "2i1Tt");
        log_on_close(mc, inner);
        assert_eq!(logged(), "i");
    });
}

#[test]
fn adopting_again_moves_a_child_and_a_closed_parent_closes_it() {
    verified().mutate(|mc| {
        let [old, new, child, grandchild] = named(mc, ['o', 'n', 'c', 'g']);
        _ = [(old, child), (child, grandchild), (new, child)]
            .map(|(parent, child)| adopt(mc, parent, child));
        close(mc, old);
        assert!(!is_closed(mc, child));
        adopt(mc, old, child);
        assert!(is_closed(mc, child) && is_closed(mc, grandchild) && !is_closed(mc, new));
    });
}

#[test]
fn cycles_of_adoption_close_each_member_once() {
    verified().mutate(|mc| {
        let all @ [a, b, c, alone] = named(mc, ['a', 'b', 'c', 's']);
        all.into_iter().for_each(|owner| log_on_close(mc, owner));
        _ = [(a, b), (b, c), (c, a), (alone, alone)]
            .map(|(parent, child)| adopt(mc, parent, child));
        close(mc, b);
        close(mc, alone);
    });
    assert_eq!(logged(), "acbs");
}

#[test]
fn adoption_keeps_nothing_alive_and_outlasts_a_collected_parent() {
    let heap = verified();
    let [top, middle, leaf, other] = ['t', 'm', 'l', 'o'].map(|name| listener(&heap, name));
    heap.mutate(|mc| {
        adopt(mc, top.get(mc), middle.get(mc));
        adopt(mc, middle.get(mc), leaf.get(mc));
        adopt(mc, top.get(mc), other.get(mc));
    });
    let gone = [middle, other].map(|root| root.downgrade());
    heap.collect();
    assert!(!gone.iter().any(WeakRoot::is_alive));
    top.with(|mc, top| close(mc, top));
    assert!(leaf.with(is_closed));
}

#[test]
fn a_line_of_collected_ancestors_does_not_pile_up() {
    let heap = Heap::new();
    let first = listener(&heap, 'f');
    let mut last = first.clone();
    for round in 1..=5_000 {
        let next = listener(&heap, 'n');
        heap.mutate(|mc| adopt(mc, last.get(mc), next.get(mc)));
        last = next;
        if round % 50 == 0 {
            heap.collect();
            assert!(heap.stats().objects < 1_000);
        }
    }
    first.with(|mc, first| close(mc, first));
    assert!(last.with(is_closed));
}

#[test]
fn a_deep_chain_closes_on_a_small_stack() {
    let run = || {
        Heap::new().mutate(|mc| {
            let chain = Vec::from_iter((0..100_000).map(|depth| mc.alloc(depth)));
            chain.windows(2).for_each(|pair| adopt(mc, pair[0], pair[1]));
            close(mc, chain[0]);
            assert!(chain.iter().all(|&link| is_closed(mc, link)));
        });
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_panicking_clean_up_does_not_stop_the_rest() {
    verified().mutate(|mc| {
        let [parent, child] = named(mc, ['p', 'c']);
        adopt(mc, parent, child);
        _ = [parent, child].map(|owner| log_on_close(mc, owner));
        on_close(mc, child, |_, _| panic!("first"));
        on_close(mc, parent, |_, _| panic!("second"));
        assert_eq!(panic_message(|| close(mc, parent)), "first");
    });
    assert_eq!(logged(), "cp");
}

#[test]
fn a_finalizer_can_close_its_object() {
    #[derive(Trace)]
    struct View;
    impl<'gc> Finalize<'gc> for View {
        fn finalize(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
            close(mc, this);
        }
    }
    let heap = verified();
    let child = listener(&heap, 'c');
    child.with(|mc, child| {
        let view = mc.alloc_finalized(View);
        adopt(mc, view, child);
        log_on_close(mc, child);
        on_close(mc, view, |_, _| log('v'));
    });
    heap.collect();
    assert_eq!(logged(), "cv");
}

#[test]
fn a_new_object_in_a_closed_ones_place_is_open() {
    let heap = verified();
    let _neighbour = listener(&heap, 'n');
    let address = |root: &Root<Listener>| root.with(|_, a| Gc::as_ptr(a).addr());
    let old = listener(&heap, 'o');
    let place = address(&old);
    old.with(|mc, old| close(mc, old));
    drop(old);
    heap.collect();
    let new = Vec::from_iter((0..2_000).map(|_| listener(&heap, 'a')));
    let new = new.iter().find(|new| address(new) == place).expect("the cell is reused");
    assert!(!new.with(is_closed));
}

#[test]
fn a_full_heap_can_close() {
    let heap: Heap = HeapBuilder::new().pacing(Pacing::Manual).limit(1 << 20).build();
    let all = Vec::from_iter((0..50).map(|_| subscribed(&heap, 'a')));
    heap.mutate(|mc| {
        log_on_close(mc, all[0].get(mc));
        while mc.try_alloc([0_u8; 100]).is_ok() {}
        while mc.try_alloc(0_u8).is_ok() {}
        all[1..].iter().chain(&all[..1]).for_each(|owner| close(mc, owner.get(mc)));
        event(mc).raise(mc, &());
        assert!(event(mc).is_empty(mc));
    });
    assert_eq!(logged(), "a");
}

#[test]
fn the_first_close_costs_nothing_for_other_owners() {
    let heap = Heap::new();
    let all = Vec::from_iter((0..10_000).map(|_| subscribed(&heap, 'a')));
    all.windows(2).for_each(|pair| {
        heap.mutate(|mc| {
            adopt(mc, pair[0].get(mc), pair[1].get(mc));
            on_close(mc, pair[1].get(mc), |_, _| {});
        });
    });
    heap.collect();
    let before = heap.stats();
    all[9_999].with(|mc, last| close(mc, last));
    let after = heap.stats();
    assert!(after.entry_steps - before.entry_steps < 50);
    assert!(after.total_memory <= before.total_memory);
}

#[test]
fn the_log_says_that_the_owner_was_closed() {
    let heap = verified();
    let log = SubscriptionLog::start(&heap, 8);
    let endings = listener(&heap, 'a').with(|mc, a| {
        let removed = event(mc).add_weak(mc, a, Listener::hear);
        event(mc).unsubscribe(mc, removed);
        let ids = [
            removed,
            event(mc).add_weak(mc, a, Listener::hear),
            event(mc).add_strong(mc, a, Listener::hear),
        ];
        close(mc, a);
        ids
    });
    heap.collect();
    let endings = endings.map(|id| log.find(id).unwrap().ending());
    assert_eq!(endings, [Ending::Removed, Ending::Closed, Ending::Closed].map(Some));
}

#[test]
fn a_weak_callback_of_a_closed_owner_calls_nothing() {
    let heap = verified();
    let owner = listener(&heap, 'a');
    let callback = owner.with(|mc, owner| {
        ephemeron::bridge::Callback::weak(mc, owner, Delegate::new(mc, owner, Listener::hear))
    });
    assert_eq!(callback.call(&()), Some(()));
    owner.with(|mc, owner| close(mc, owner));
    assert_eq!((callback.call(&()), callback.is_alive(), logged()), (None, false, "a".into()));
}
