//! Any handler may change its list, and every handler hears every change in order.

use std::cell::Cell;
use std::rc::Rc;

use ephemeron::prelude::*;
use ephemeron::{ListChange, ObservableList};

use crate::{Mirror, manual_heap, panic_message};

type List<'gc> = Gc<'gc, ObservableList<'gc, u32>>;

fn trim<'gc>(list: List<'gc>, mc: &Mutation<'gc>, _: &ListChange<u32>) {
    if list.len() > 2 {
        list.remove(mc, 0);
    }
}

#[test]
fn a_handler_trims_its_list_among_live_and_dead_listeners() {
    manual_heap().mutate(|mc| {
        let list = mc.alloc(ObservableList::new());
        let before = Mirror::of(mc, &[], list.changed());
        list.changed().add_weak(mc, list, trim);
        list.changed().listen(mc, mc.alloc("closed view"), |_, _, _| {});
        let after = Mirror::of(mc, &[], list.changed());
        (1..=3).for_each(|line| list.push(mc, line));
        assert_eq!([list.borrow().clone(), before.items(), after.items()], [[2, 3]; 3]);
        assert_eq!(before.take_heard(), after.take_heard());
    });
}

#[test]
fn a_one_shot_handler_does_not_reverse_the_order() {
    manual_heap().mutate(|mc| {
        let (list, own_id) = (mc.alloc(ObservableList::new()), Rc::new(Cell::new(None)));
        let id = own_id.clone();
        own_id.set(Some(list.changed().listen(mc, list, move |list, mc, _| {
            list.changed().unsubscribe(mc, id.take().unwrap());
            list.insert(mc, 0, 1);
        })));
        let mirror = Mirror::of(mc, &[], list.changed());
        list.push(mc, 2);
        assert_eq!(mirror.items(), [1, 2]);
    });
}

#[test]
fn a_listener_does_not_hear_what_was_queued_before_it_subscribed() {
    for is_strong in [false, true] {
        manual_heap().mutate(|mc| {
            let (list, late) = (mc.alloc(ObservableList::new()), mc.alloc(Mirror::default()));
            list.changed().add(
                mc,
                closure!(mc, [list, late], |mc, change: &ListChange<u32>| {
                    if change.added() == [1] {
                        list.push(mc, 2);
                        late.items.replace(list.borrow().clone());
                        match is_strong {
                            true => list.changed().add_strong(mc, late, Mirror::hear),
                            false => list.changed().add_weak(mc, late, Mirror::hear),
                        };
                        list.push(mc, 3);
                    }
                }),
            );
            // The weak handlers' turn comes after the subscription above.
            let early = Mirror::of(mc, &[], list.changed());
            list.push(mc, 1);
            assert_eq!([early.items(), late.items()], [[1, 2, 3]; 2]);
        });
    }
}

#[test]
fn a_long_chain_of_answers_that_ends_is_allowed() {
    manual_heap().mutate(|mc| {
        let list = mc.alloc(ObservableList::<u32>::new());
        list.changed().listen(mc, list, |list, mc, _| _ = list.pop(mc));
        list.extend(mc, 0..150_000);
        assert!(list.is_empty());
    });
}

#[test]
fn answers_that_never_end_are_refused_and_nothing_is_lost() {
    for fan_out in [1, 100] {
        manual_heap().mutate(|mc| {
            let list = mc.alloc(ObservableList::new());
            let echo = list.changed().listen(mc, list, move |list, mc, _| {
                (0..fan_out).for_each(|_| list.extend(mc, [0; 50]));
            });
            let mirror = Mirror::of(mc, &[], list.changed());
            assert!(panic_message(|| list.push(mc, 1)).contains("keep changing it"));
            list.changed().unsubscribe(mc, echo);
            list.push(mc, 2);
            assert!(list.len() < 200_000 && mirror.items() == *list.borrow());
        });
    }
}

#[test]
fn a_panic_in_one_handler_does_not_leave_the_others_behind() {
    manual_heap().mutate(|mc| {
        let list = mc.alloc(ObservableList::new());
        list.changed().listen(mc, list, |list, mc, change| {
            if change.added() == [13] {
                list.push(mc, 14);
                panic!("unlucky");
            }
        });
        let mirror = Mirror::of(mc, &[], list.changed());
        assert_eq!(panic_message(|| list.push(mc, 13)), "unlucky");
        assert_eq!(mirror.items(), [13, 14]);
    });
}

#[test]
fn a_change_that_is_nested_too_deeply_is_not_made() {
    manual_heap().mutate(|mc| {
        let lists = Vec::from_iter((0..300).map(|_| mc.alloc(ObservableList::new())));
        let mirrors = Vec::from_iter(lists.iter().map(|list| Mirror::of(mc, &[], list.changed())));
        for pair in lists.windows(2) {
            pair[0].changed().listen(mc, pair[1], |next, mc, _| next.push(mc, 1));
        }
        assert!(panic_message(|| lists[0].push(mc, 1)).contains("nested"));
        assert!(lists.iter().zip(mirrors).all(|(list, mirror)| *list.borrow() == mirror.items()));
    });
}
