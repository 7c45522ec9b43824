//! Groups, flattening, windows, sums, comparisons and reloading: what they announce and cost.

use std::cell::Cell;
use std::cmp::Ordering;

use ephemeron::ListChange::{Added, Moved, Removed, Replaced, Spliced};
use ephemeron::ObservableList;
use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;

use crate::views::{ids, item, mirror};
use crate::{Mirror, manual_heap, panic_message};

#[test]
fn an_item_that_changes_group_disturbs_no_other() {
    manual_heap().mutate(|mc| {
        let list = ObservableList::from_iter((0..6).map(|id| item(mc, id, id % 3)));
        let groups = list.group_by(mc, (), |_, mc, row| row.score.get(mc));
        let keys = mirror(mc, groups.map_with(mc, (), |_, _, group| group.key));
        let members = groups.to_vec(mc).into_iter().map(|group| mirror(mc, ids(mc, group.items)));
        let members = Vec::from_iter(members);
        let heard = || Vec::from_iter(members.iter().map(|group| group.take_heard()));

        list.get(3).unwrap().score.set(mc, 1);
        let moved =
            [vec![Removed { index: 1, item: 3 }], vec![Added { index: 1, item: 3 }], vec![]];
        assert_eq!((heard(), keys.take_heard()), (moved.to_vec(), vec![]));
        list.replace(mc, 0, item(mc, 9, 0));
        assert_eq!((members[0].items(), keys.take_heard()), (vec![9], vec![]));
        list.get(0).unwrap().score.set(mc, 7);
        assert_eq!((members[0].items(), keys.items()), (vec![], vec![1, 2, 7]));
    });
}

#[test]
fn a_flattened_view_follows_each_list_and_the_list_of_lists() {
    manual_heap().mutate(|mc| {
        let [a, b] = [vec![1, 2], vec![3]].map(|items| mc.alloc(ObservableList::from(items)));
        let lists = ObservableList::from(vec![a, b, a]);
        let all = mirror(mc, lists.flatten(mc));
        a.remove(mc, 0);
        assert_eq!(
            all.take_heard(),
            [Removed { index: 0, item: 1 }, Removed { index: 2, item: 1 }]
        );
        lists.pop(mc);
        lists.swap(mc, 0, 1);
        assert!(matches!(all.take_heard()[..], [Removed { .. }, Moved { .. }]));
        b.push(mc, 4);
        assert_eq!(
            (all.take_heard(), all.items()),
            (vec![Added { index: 1, item: 4 }], vec![3, 4, 2])
        );
    });
}

#[test]
fn a_view_follows_whichever_list_a_property_holds() {
    manual_heap().mutate(|mc| {
        let [a, b] = [vec![1], vec![2]].map(|items| mc.alloc(ObservableList::from(items)));
        let current = Property::by_identity(mc, Some(a));
        let shown = mirror(mc, ListView::follow(mc, current));
        current.set(mc, Some(b));
        a.push(mc, 8);
        b.push(mc, 9);
        assert_eq!(
            shown.take_heard(),
            [Replaced { index: 0, old: 1, new: 2 }, Added { index: 1, item: 9 }]
        );
        current.set(mc, None);
        assert!(shown.items().is_empty());
    });
}

#[test]
fn a_window_announces_only_what_crosses_its_edges() {
    manual_heap().mutate(|mc| {
        let (list, range) = (ObservableList::from_iter(0..1_000), Property::new(mc, 10..500));
        let shown = mirror(mc, list.window(mc, range));
        list.push(mc, 7);
        assert_eq!(shown.take_heard(), []);
        list.remove(mc, 0);
        assert_eq!(
            shown.take_heard(),
            [Removed { index: 0, item: 10 }, Added { index: 489, item: 500 }]
        );
        range.set(mc, 12..500);
        assert_eq!(
            shown.take_heard(),
            [Spliced { index: 0, removed: vec![11, 12], added: vec![] }]
        );
        range.set(mc, 999..usize::MAX);
        assert_eq!(shown.items(), [7]);
    });
}

#[test]
fn a_sum_takes_few_additions_and_forgets_what_was_removed() {
    thread_local!(static ADDITIONS: Cell<u32> = const { Cell::new(0) });
    #[derive(Clone, Debug, PartialEq, Trace)]
    struct Amount(f64);
    impl std::iter::Sum for Amount {
        fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
            Self(parts.inspect(|_| ADDITIONS.set(ADDITIONS.get() + 1)).map(|part| part.0).sum())
        }
    }
    Heap::new().mutate(|mc| {
        let list = ObservableList::from(vec![Amount(0.5); 50_000]);
        let total = list.sum(mc);
        assert_eq!(total.get(mc), Amount(25_000.0));
        for spoiler in [1e300, f64::INFINITY] {
            ADDITIONS.set(0);
            list.replace(mc, 777, Amount(spoiler));
            assert_eq!(total.get(mc), Amount(spoiler));
            assert!(ADDITIONS.get() < 80, "{}", ADDITIONS.get());
        }
        list.remove(mc, 777);
        assert_eq!(total.get(mc), Amount(24_999.5));
    });
}

#[test]
fn a_comparison_follows_an_item_in_a_logarithmic_number_of_calls() {
    Heap::new().mutate(|mc| {
        let list = ObservableList::from_iter((0..5_000).map(|id| item(mc, id, 10 * id)));
        let calls = mc.alloc(Cell::new(0));
        let sorted = list.sorted_by(mc, calls, |calls, mc, a, b| {
            calls.set(calls.get() + 1);
            a.score.get(mc).cmp(&b.score.get(mc))
        });
        let shown = mirror(mc, ids(mc, sorted));
        calls.set(0);
        list.get(5).unwrap().score.set(mc, 30_005);
        assert_eq!(shown.take_heard(), [Moved { from: 5, to: 3_000, item: 5 }]);
        assert!(calls.get() <= 2 * 13, "{}", calls.get());
    });
}

#[test]
fn a_comparison_follows_what_it_reads_only_for_different_items() {
    manual_heap().mutate(|mc| {
        let (list, is_reversed) = (ObservableList::from(vec![2, 3, 1]), Property::new(mc, false));
        let sorted = list.sorted_by(mc, is_reversed, |is_reversed, mc, a: &u32, b| {
            if a != b && is_reversed.get(mc) { b.cmp(a) } else { a.cmp(b) }
        });
        let shown = mirror(mc, sorted);
        is_reversed.set(mc, true);
        assert_eq!(shown.items(), [3, 2, 1]);
        is_reversed.set(mc, false);
        assert_eq!(shown.items(), [1, 2, 3]);
    });
}

#[test]
fn a_comparison_that_is_not_a_total_order_is_refused_and_the_view_recovers() {
    let faulty: [fn(u32, u32) -> Ordering; 3] = [
        |a, b| if a < b { Ordering::Less } else { Ordering::Greater },
        |a, b| if a == b { Ordering::Equal } else { Ordering::Less },
        |a, b| {
            [Ordering::Equal, Ordering::Greater, Ordering::Less][(3 + a % 3 - b % 3) as usize % 3]
        },
    ];
    for (compare, len) in faulty.into_iter().flat_map(|compare| [(compare, 3), (compare, 500)]) {
        manual_heap().mutate(|mc| {
            let (list, is_faulty) =
                (ObservableList::from_iter((0..len).rev()), Property::new(mc, false));
            let shown = mirror(
                mc,
                list.sorted_by(mc, is_faulty, move |is_faulty, mc, a, b| {
                    if is_faulty.get(mc) { compare(*a, *b) } else { a.cmp(b) }
                }),
            );
            let message = panic_message(|| is_faulty.set(mc, true));
            assert!(message.contains("total order") && message.contains(file!()), "{message}");
            is_faulty.set(mc, false);
            list.push(mc, len);
            assert_eq!(shown.items(), Vec::from_iter(0..=len));
        });
    }
}

#[test]
fn reloading_keeps_the_rows_whose_keys_remain() {
    manual_heap().mutate(|mc| {
        let list = ObservableList::from_iter(0..100);
        let (heard, rows) = (
            Mirror::of(mc, &list.borrow(), list.changed()),
            list.map_with(mc, (), |_, mc, n| mc.alloc(*n)),
        );
        let before = rows.to_vec(mc);
        list.reload(mc, 0..100, |n| n % 1_000);
        assert_eq!(heard.take_heard(), []);
        list.reload(mc, (1..99).chain([1_099, 0]), |n| n % 1_000);
        let changes = [
            Removed { index: 99, item: 99 },
            Moved { from: 0, to: 98, item: 0 },
            Added { index: 98, item: 1_099 },
        ];
        assert_eq!((heard.take_heard(), heard.items()), (changes.to_vec(), list.borrow().clone()));
        let kept = rows.to_vec(mc).into_iter().filter(|row| **row < 100);
        assert_eq!(kept.filter(|&row| Gc::ptr_eq(row, before[*row as usize])).count(), 99);
    });
}

#[test]
fn a_duplicate_key_is_refused_before_anything_changes() {
    manual_heap().mutate(|mc| {
        let list = ObservableList::from(vec![1, 1, 2]);
        let shown = mirror(mc, list.view(mc));
        let message = panic_message(|| list.reload(mc, [3, 4, 3], |n| *n));
        assert!(message.contains("at 0 and 2 have a duplicate key"), "{message}");
        panic_message(|| {
            list.reload_with(mc, [5, 5], |n| *n, |n| *n, |_| unreachable!(), |_, _| {})
        });
        assert_eq!(shown.take_heard(), []);
        list.reload(mc, [1, 2], |n| *n);
        assert_eq!(shown.take_heard(), [Removed { index: 1, item: 1 }]);
    });
}

#[test]
fn every_operator_recovers_from_a_function_that_panics() {
    fn checked<'gc>(limit: Property<'gc, u32>, mc: &Mutation<'gc>, n: &u32) -> u32 {
        assert!(*n != limit.get(mc), "unlucky");
        *n
    }
    manual_heap().mutate(|mc| {
        let (list, limit) = (ObservableList::from_iter(0..200), Property::new(mc, 999));
        let views = [
            list.filter_with(mc, limit, |limit, mc, n| checked(limit, mc, n) < 999),
            list.map_with(mc, limit, checked),
            list.sort_by_key_with(mc, limit, checked),
            list.sorted_by(mc, limit, |limit, mc, a, b| {
                checked(limit, mc, a).cmp(&checked(limit, mc, b))
            }),
            list.group_by(mc, limit, |limit, mc, n| checked(limit, mc, n) / 10).flatten(mc),
        ];
        let mirrors = views.map(|view| mirror(mc, view));
        assert!(panic_message(|| limit.set(mc, 150)).contains("unlucky"));
        list.truncate(mc, 100);
        assert!(panic_message(|| list.extend(mc, 100..160)).contains("unlucky"));
        limit.set(mc, 999);
        mirrors.iter().for_each(|mirror| assert_eq!(mirror.items(), Vec::from_iter(0..160)));
    });
}
