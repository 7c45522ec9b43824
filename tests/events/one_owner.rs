//! Removing by handler when one owner has many subscriptions to one event.

use std::cell::RefCell;

use ephemeron::prelude::*;

use crate::support::*;

/// Subscribes and then removes, oldest first, this many handlers.
type Fill = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Listener>, usize);

fn methods<'gc>(mc: &Mutation<'gc>, owner: Gc<'gc, Listener>, count: usize) {
    (0..count).for_each(|_| _ = event(mc).add_weak(mc, owner, Listener::shout));
    (0..count).for_each(|_| _ = event(mc).add_weak(mc, owner, Listener::hear));
    assert!((0..count).all(|_| event(mc).remove_weak(mc, owner, Listener::shout)));
    assert!((0..count).all(|_| !event(mc).remove_weak(mc, owner, Listener::shout)));
    assert_eq!(event(mc).remove_owner(mc, owner), count);
}

fn static_handlers<'gc>(mc: &Mutation<'gc>, _: Gc<'gc, Listener>, count: usize) {
    let both = [Delegate::from_fn(mc, |_, ()| log('a')), Delegate::from_fn(mc, |_, ()| log('b'))];
    let handlers = || both.iter().flat_map(|&handler| std::iter::repeat_n(handler, count));
    handlers().for_each(|handler| _ = event(mc).add_weak_delegate(mc, handler));
    assert!(handlers().all(|handler| event(mc).remove_weak_delegate(mc, handler)));
}

fn strong_lambdas_in_a_queue<'gc>(mc: &Mutation<'gc>, owner: Gc<'gc, Listener>, count: usize) {
    let lambda = |row| Delegate::bound(mc, owner, move |_, _, ()| assert!(row < 4 * count));
    let lambdas = Vec::from_iter((0..4 * count).map(lambda));
    for row in 0..5 * count {
        if let Some(&new) = lambdas.get(row) {
            event(mc).add(mc, new);
        }
        if let Some(old) = row.checked_sub(count) {
            assert!(event(mc).remove(mc, lambdas[old]));
        }
    }
}

#[test]
fn removing_the_oldest_first_takes_linear_work() {
    let fills: [Fill; 3] = [methods, static_handlers, strong_lambdas_in_a_queue];
    for (which, fill) in fills.into_iter().enumerate() {
        let [few, many] = [500, 5000].map(|count| {
            // Hashes depend on addresses, and the best of two heaps rules out a rare collision.
            let steps = [Heap::new(), Heap::new()].each_ref().map(|heap| {
                listener(heap, 'a').with(|mc, owner| {
                    fill(mc, owner, count);
                    assert!(event(mc).is_empty(mc));
                });
                heap.stats().entry_steps
            });
            steps[0].min(steps[1])
        });
        assert!(few >= 500 && many < 15 * few, "fill {which}: {few} steps, then {many}");
    }
}

#[test]
fn a_method_subscribed_for_another_owner_is_not_removed() {
    verified().mutate(|mc| {
        // Many lists, so that in some of them one chain holds both kinds.
        for _ in 0..100 {
            let (event, a) = (mc.alloc(Event::<()>::new()), mc.alloc(Listener('a')));
            let hear = Delegate::new(mc, a, Listener::hear);
            event.add_weak(mc, a, Listener::hear);
            (0..100).for_each(|_| _ = event.add_while(mc, mc.alloc(()), hear));
            (0..20).for_each(|_| _ = event.add_weak(mc, a, Listener::shout));
            assert!(event.remove_weak(mc, a, Listener::hear));
            assert!(!event.remove_weak(mc, a, Listener::hear));
            assert_eq!(event.weak_count(mc), 120);
        }
    });
}

const OWNERS: usize = 3;
const ROWS: usize = 40;

type Heard = RefCell<Vec<(usize, usize)>>;

#[derive(Trace)]
struct Grid<'gc> {
    rows: GcRefCell<'gc, Vec<Delegate<'gc, Heard>>>,
}

fn grid(heap: &Heap, number: usize) -> Root<Grid<'static>> {
    heap.mutate(|mc| {
        let grid = mc.alloc(Grid { rows: GcRefCell::default() });
        let lambda = |row| {
            Delegate::bound(mc, grid, move |_, _, heard: &Heard| {
                heard.borrow_mut().push((number, row));
            })
        };
        grid.rows.borrow_mut(mc).extend((0..ROWS).map(lambda));
        mc.root(grid)
    })
}

#[test]
fn random_changes_between_slices_agree_with_a_plain_list() {
    for seed in 0..20 {
        let (heap, mut rng) = (verified(), fastrand::Rng::with_seed(seed));
        let event = heap.mutate(|mc| mc.root(mc.alloc(Event::<Heard>::new())));
        let mut grids = Vec::from_iter((0..OWNERS).map(|number| (number, grid(&heap, number))));
        let mut expected = Vec::new();
        for step in OWNERS..2000 {
            let (slot, row) = (rng.usize(..OWNERS), rng.usize(..ROWS));
            let number = grids[slot].0;
            grids[slot].1.with(|mc, grid| {
                let (event, handler) = (event.get(mc), grid.rows.borrow()[row]);
                if rng.bool() {
                    event.add_weak_delegate(mc, handler);
                    expected.push((number, row));
                } else {
                    let last = expected.iter().rposition(|&entry| entry == (number, row));
                    let was_there = last.map(|last| expected.remove(last)).is_some();
                    assert_eq!(event.remove_weak_delegate(mc, handler), was_there, "seed {seed}");
                }
                let heard = Heard::default();
                event.raise(mc, &heard);
                // A grid that was let go is heard until it is collected.
                let is_held = |number| grids.iter().any(|grid| grid.0 == number);
                heard.borrow_mut().retain(|&(number, _)| is_held(number));
                assert_eq!(heard.into_inner(), expected, "seed {seed}");
            });
            if rng.usize(..200) == 0 {
                grids[slot] = (step, grid(&heap, step));
                expected.retain(|entry| entry.0 != number);
            }
            heap.collect_slice(rng.usize(..=2), 20);
        }
        heap.collect();
        assert_eq!(event.with(|mc, event| event.weak_count(mc)), expected.len());
    }
}
