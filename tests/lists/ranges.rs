//! Changes to many items at once.

use ephemeron::prelude::*;
use ephemeron::{ListChange, ListSpan, ObservableList};

use crate::{Mirror, manual_heap, panic_message};

/// Makes one random change to `list`, and the same to `model`.
pub fn edit<'gc, T: Clone>(
    mc: &Mutation<'gc>,
    random: &mut fastrand::Rng,
    (list, model): (&ObservableList<'gc, T>, &mut Vec<T>),
    mut make: impl FnMut() -> T,
    number: impl Fn(&T) -> u32,
) {
    let len = model.len();
    let (a, b) = (random.usize(..len.max(1)), random.usize(..len.max(1)));
    let (range, divisor) = (a.min(b)..a.max(b).min(a.min(b) + 40), random.u32(2..30));
    let most = if random.u8(..8) == 0 { 300 } else { 4 };
    let fresh = Vec::from_iter((0..random.usize(1..most)).map(|_| make()));
    let one = fresh[0].clone();
    match if len == 0 { 0 } else { random.u8(..60) } {
        0..6 => (list.extend(mc, fresh.clone()), model.extend(fresh)).0,
        6..12 => {
            let removed = list.splice(mc, range.clone(), fresh.clone());
            assert!(model.splice(range, fresh).map(|n| number(&n)).eq(removed.iter().map(&number)));
        }
        12..15 => assert_eq!(list.drain(mc, range.clone()).len(), model.drain(range).len()),
        15 => (list.truncate(mc, a), model.truncate(a)).0,
        16..19 => {
            let keep = |item: &T| !number(item).is_multiple_of(divisor);
            (list.retain(mc, keep), model.retain(keep)).0
        }
        19..21 => {
            let order = |a: &T, b: &T| (number(a) % divisor).cmp(&(number(b) % divisor));
            (list.sort_by(mc, order), model.sort_by(order)).0
        }
        21 => (list.reverse(mc), model.reverse()).0,
        22 if a % 4 == 0 => (list.clear(mc), model.clear()).0,
        22..28 => (list.swap(mc, a, b), model.swap(a, b)).0,
        28..34 => {
            list.move_item(mc, a, b);
            let item = model.remove(a);
            model.insert(b, item);
        }
        34..40 => (_ = list.replace(mc, a, one.clone()), model[a] = one).0,
        40..46 => (list.insert(mc, a, one.clone()), model.insert(a, one)).0,
        46..52 => assert_eq!(number(&list.remove(mc, a)), number(&model.remove(a))),
        52..55 => _ = (list.pop(mc), model.pop()),
        _ => (list.push(mc, one.clone()), model.push(one)).0,
    }
}

#[test]
fn random_changes_match_a_vec_and_their_spans_cover_them() {
    manual_heap().mutate(|mc| {
        let (list, mut model) = (ObservableList::new(), Vec::new());
        let mirror = Mirror::of(mc, &[], list.changed());
        let (mut random, mut numbers) = (fastrand::Rng::with_seed(1), 0..);
        for _ in 0..500 {
            let mut before = model.clone();
            for _ in 0..random.u8(1..4) {
                edit(mc, &mut random, (&list, &mut model), || numbers.next().unwrap(), |&n| n);
            }
            assert!(*list.borrow() == model && mirror.items() == model);
            let spans = mirror.take_heard().into_iter().map(|change| change.span());
            if let Some(ListSpan { index, removed, added, .. }) = spans.reduce(ListSpan::then) {
                before.splice(index..index + removed, model[index..index + added].to_vec());
            }
            assert_eq!(before, model);
        }
    });
}

#[test]
fn a_range_is_one_change_that_names_its_items() {
    manual_heap().mutate(|mc| {
        let list = ObservableList::new();
        let mirror = Mirror::of(mc, &[], list.changed());
        let spliced = |index, removed, added| ListChange::Spliced { index, removed, added };
        list.extend(mc, 0..5_000);
        assert_eq!(mirror.take_heard(), [spliced(0, vec![], Vec::from_iter(0..5_000))]);
        list.truncate(mc, 8);
        assert_eq!(mirror.take_heard().len(), 1);
        list.retain(mc, |n| ![1, 2, 5].contains(n));
        let lone = ListChange::Removed { index: 3, item: 5 };
        assert_eq!(mirror.take_heard(), [spliced(1, vec![1, 2], vec![]), lone]);
        list.sort_by(mc, |a, b| (*a == 3).cmp(&(*b == 3)));
        assert_eq!(
            mirror.take_heard(),
            [ListChange::Reordered { index: 1, from: vec![1, 2, 3, 0] }]
        );
    });
}

#[test]
fn what_changes_nothing_raises_nothing() {
    manual_heap().mutate(|mc| {
        let list = ObservableList::from(vec![1, 2, 3]);
        let mirror = Mirror::of(mc, &[1, 2, 3], list.changed());
        list.extend(mc, []);
        list.drain(mc, 1..1);
        list.truncate(mc, 9);
        list.retain(mc, |_| true);
        list.sort(mc);
        list.swap(mc, 1, 1);
        assert_eq!(mirror.take_heard(), []);
    });
}

#[test]
fn a_failed_change_leaves_the_list_as_it_was() {
    manual_heap().mutate(|mc| {
        let list = ObservableList::from(vec![3, 2, 1]);
        let mirror = Mirror::of(mc, &[3, 2, 1], list.changed());
        panic_message(|| list.splice(mc, 2..4, [9]));
        panic_message(|| list.swap(mc, 0, 3));
        panic_message(|| list.insert(mc, 4, 9));
        panic_message(|| list.move_item(mc, 0, 3));
        panic_message(|| list.retain(mc, |&n| n == 2 || 1 / (n - 1) > 9));
        panic_message(|| list.sort_by(mc, |a, b| (6 / (b - 1)).cmp(&(6 / (a - 1)))));
        assert_eq!((list.borrow().clone(), mirror.take_heard()), (vec![3, 2, 1], vec![]));
        list.extend(mc, (0..2).map(|index| list.get(index).unwrap()));
        assert_eq!(mirror.items(), [3, 2, 1, 3, 2]);
    });
}

#[test]
fn of_two_equal_objects_the_one_named_is_removed() {
    manual_heap().mutate(|mc| {
        let (first, second) = (mc.alloc(7), mc.alloc(7));
        let list = ObservableList::from(vec![first, second]);
        assert!(list.remove_identical(mc, second) && !list.remove_identical(mc, second));
        assert!(Gc::ptr_eq(list.get(0).unwrap(), first));
    });
}
