//! Properties, computed values and their change events.

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;

use crate::support::{Log, watch};

fn changes<'gc, T: Trace<'gc> + Clone + 'static>(
    mc: &Mutation<'gc>,
    value: impl Into<Computed<'gc, T>>,
) -> Log<(T, T)> {
    let log = Log::new();
    let heard = log.clone();
    value.into().changed().listen(mc, mc.alloc(()), move |_, _, Change { old, new }| {
        heard.push((old.clone(), new.clone()));
    });
    log
}

#[test]
fn a_computed_value_is_evaluated_only_when_read_and_stale() {
    Heap::new().mutate(|mc| {
        let (a, runs) = (Property::new(mc, 1), Log::new());
        let seen = runs.clone();
        let double = a.map(mc, move |&a| {
            seen.push(a);
            2 * a
        });
        a.set(mc, 2);
        assert!(runs.take().is_empty());
        assert_eq!((double.get(mc), double.get(mc)), (4, 4));
        a.set(mc, 3);
        a.set(mc, 4);
        assert_eq!((double.get(mc), runs.take()), (8, vec![2, 4]));
    });
}

#[test]
fn a_diamond_announces_only_its_final_value() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 1);
        let (double, triple) = (a.map(mc, |a| 2 * a), a.map(mc, |a| 3 * a));
        let heard = changes(mc, computed!(mc, [double, triple], double.get(mc) + triple.get(mc)));
        a.set(mc, 10);
        assert_eq!(heard.take(), [(5, 50)]);
    });
}

#[test]
fn an_equal_result_stops_there() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 1);
        let seen = watch(mc, a.map(mc, |a| a % 2));
        [3, 5, 6, 8].into_iter().for_each(|value| _ = a.set(mc, value));
        assert_eq!(seen.take(), [1, 0]);
    });
}

#[test]
fn a_branch_that_is_not_taken_is_neither_followed_nor_evaluated() {
    Heap::new().mutate(|mc| {
        let items = Property::new(mc, vec![7]);
        let first = items.map(mc, |items| items[0]);
        let is_empty = items.map(mc, Vec::is_empty);
        let shown = computed!(mc, [is_empty, first], (!is_empty.get(mc)).then(|| first.get(mc)));
        let seen = watch(mc, shown);
        items.set(mc, Vec::new());
        assert_eq!((seen.take(), first.reader_count(mc)), (vec![Some(7), None], 0));
    });
}

#[test]
fn a_source_that_is_read_many_times_is_one_dependency() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 1);
        let (b, c) = (a.map(mc, |a| a + 1), a.map(mc, |a| a + 2));
        let sum = computed!(mc, [a, b, c], [*a, b, *a, c, *a].map(|it| it.get(mc)).iter().sum());
        let seen = watch::<i32>(mc, sum);
        a.set(mc, 2);
        assert_eq!((seen.take(), a.reader_count(mc)), (vec![8, 13], 3));
    });
}

#[test]
fn a_selection_tells_equal_objects_apart() {
    Heap::new().mutate(|mc| {
        let (first, second) = (mc.alloc("milk"), mc.alloc("milk"));
        assert!(Property::new(mc, Some(first)).set(mc, Some(second)));

        let selected = Property::by_identity(mc, Some(first));
        let copy = computed!(mc, [selected], selected.get(mc), equal = Identical::is_identical);
        let all = Computed::by_identity(mc, closure!(mc, [copy], |mc, ()| vec![copy.get(mc)]));
        assert!(!selected.set(mc, Some(first)));
        assert!(Gc::ptr_eq(all.get(mc)[0].unwrap(), first));
        assert!(selected.set(mc, Some(second)));
        assert!(Gc::ptr_eq(all.get(mc)[0].unwrap(), second));
    });
}

#[test]
fn equality_can_be_the_users_own() {
    Heap::new().mutate(|mc| {
        let tolerance = 0.5;
        let level = Property::with_equality(mc, 1.0_f64, move |a, b| (a - b).abs() < tolerance);
        let pulse = Property::with_equality(mc, (), |_, _| false);
        let (levels, pulses) = (watch(mc, level), watch(mc, pulse));
        assert_eq!([1.2, 1.4, 1.6].map(|value| level.set(mc, value)), [false, false, true]);
        pulse.set(mc, ());
        assert_eq!((levels.take(), pulses.take().len()), (vec![1.0, 1.6], 2));
    });
}

#[test]
fn a_value_need_not_be_clone() {
    #[derive(Trace, PartialEq)]
    struct Document(Vec<u8>);

    Heap::new().mutate(|mc| {
        let document = Property::new(mc, Document(Vec::new()));
        let sizes = watch(mc, document.map(mc, |document| document.0.len()));
        assert_eq!(document.update(mc, |document| document.0.pop()), None);
        document.update(mc, |document| document.0.push(1));
        assert_eq!(sizes.take(), [0, 1]);
    });
}

#[test]
fn a_batch_is_one_change_and_none_if_it_ends_where_it_began() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 1);
        let double = a.map(mc, |a| 2 * a);
        let (heard, direct, derived) = (changes(mc, a), watch(mc, a), watch(mc, double));
        batch(mc, || {
            a.set(mc, 2);
            batch(mc, || a.set(mc, 3));
            assert!(heard.take().is_empty());
        });
        batch(mc, || {
            a.set(mc, 4);
            assert_eq!(double.get(mc), 8);
            a.set(mc, 3);
        });
        assert_eq!(heard.take(), [(1, 3)]);
        assert_eq!((direct.take(), derived.take()), (vec![1, 3], vec![2, 6]));
    });
}

#[test]
fn untracked_reads_are_no_dependencies() {
    Heap::new().mutate(|mc| {
        let [a, b, c] = [1, 10, 100].map(|value| Property::new(mc, value));
        let b_again = b.map(mc, |&b| b);
        let sum = computed!(
            mc,
            [a, b_again, c],
            b_again.peek(mc) + untracked(mc, || c.get(mc)) + a.get(mc)
        );
        let seen = watch(mc, sum);
        b.set(mc, 20);
        c.set(mc, 200);
        a.set(mc, 2);
        assert_eq!(seen.take(), [111, 222]);
    });
}

#[test]
fn a_listener_may_set_the_value_and_all_hear_the_changes_in_order() {
    Heap::new().mutate(|mc| {
        let volume = mc.alloc(Property::new(mc, 0));
        volume.changed().listen(mc, volume, |volume, mc, to| _ = volume.set(mc, to.new.min(10)));
        let heard = changes(mc, *volume);
        volume.set(mc, 50);
        assert_eq!(heard.take(), [(0, 50), (50, 10)]);
    });
}

#[test]
fn what_a_listener_reads_does_not_raise_the_event() {
    Heap::new().mutate(|mc| {
        let (pulse, other) = (Property::with_equality(mc, (), |_, _| false), Property::new(mc, 0));
        pulse.changed().listen(mc, mc.alloc(other), |other, mc, _| _ = other.get(mc));
        pulse.set(mc, ());
        assert_eq!(other.reader_count(mc), 0);
    });
}

#[test]
fn values_unequal_to_themselves_are_heard_and_still_settle() {
    Heap::new().mutate(|mc| {
        let [a, b] = [0, 0].map(|tag| Property::new(mc, (f64::NAN, tag)));
        bind(mc, mc.alloc(()), a, b);
        bind(mc, mc.alloc(()), b, a);
        let tags = watch(mc, b.map(mc, |b| b.1));
        a.set(mc, (f64::NAN, 1));
        a.set(mc, (f64::NAN, 2));
        b.set(mc, (f64::NAN, 3));
        assert_eq!((tags.take(), a.get(mc).1), (vec![0, 1, 2, 3], 3));
    });
}

#[test]
fn a_computed_value_may_set_a_property_whose_effects_wait_for_it() {
    Heap::new().mutate(|mc| {
        let (a, evaluations) = (Property::new(mc, 1), Property::new(mc, 0));
        let seen = watch(mc, evaluations);
        let during = seen.clone();
        let counted = computed!(mc, [a, evaluations], {
            during.take();
            evaluations.update(mc, |count| *count += 1);
            assert!(during.take().is_empty());
            a.get(mc)
        });
        assert_eq!((counted.get(mc), seen.take()), (1, vec![1]));
    });
}

#[test]
fn a_computed_value_that_changes_its_own_source_is_evaluated_again() {
    Heap::new().mutate(|mc| {
        let a = Property::new(mc, 50);
        let clamped = computed!(mc, [a], {
            let read = a.get(mc);
            a.set(mc, read.min(10));
            read
        });
        let seen = watch(mc, clamped);
        assert_eq!(seen.take().last(), Some(&10));
        a.set(mc, 70);
        a.set(mc, 5);
        assert_eq!(seen.take(), [10, 5]);
    });
}

#[test]
fn a_computed_value_can_be_a_method_or_a_multicast_delegate() {
    Heap::new().mutate(|mc| {
        let (a, b) = (Property::new(mc, 1), Property::new(mc, 2));
        let next = Computed::bound(mc, mc.alloc(a), |a, mc| a.get(mc) + 1);
        let both = closure!(mc, [a], |mc, ()| a.get(mc))
            .combine(mc, closure!(mc, [b], |mc, ()| b.get(mc)));
        assert_eq!((next.get(mc), Computed::new(mc, both).get(mc)), (2, 2));
        assert_eq!((a.reader_count(mc), b.reader_count(mc)), (2, 1));
    });
}

#[test]
fn a_nested_scope_tracks_for_the_same_effect_and_another_heap_does_not() {
    let (heap, other) = (Heap::new(), Heap::new());
    let [here, there] =
        [&heap, &other].map(|heap| heap.mutate(|mc| mc.root(mc.alloc(Property::new(mc, 1)))));
    let (inner, foreign) = (here.clone(), there.clone());
    here.with(|mc, here| {
        let sum =
            computed!(mc, [], inner.with(|mc, it| it.get(mc)) + foreign.with(|mc, it| it.get(mc)));
        let seen = watch(mc, sum);
        there.with(|mc, there| there.set(mc, 10));
        here.set(mc, 2);
        assert_eq!(seen.take(), [2, 12]);
    });
}

#[test]
fn a_listener_that_joins_during_an_update_hears_only_what_follows() {
    for (last, heard_early, heard_late) in
        [(1, vec![(0, 1)], vec![]), (0, vec![], vec![(1, 0)]), (2, vec![(0, 2)], vec![(1, 2)])]
    {
        Heap::new().mutate(|mc| {
            let source = Property::new(mc, 0);
            let values = [source.into(), source.map(mc, |&n| n)];
            let early = values.map(|value: Computed<i32>| changes(mc, value));
            let late = batch(mc, || {
                source.set(mc, 1);
                let late = values.map(|value| changes(mc, value));
                source.set(mc, last);
                late
            });
            for (early, late) in early.iter().zip(&late) {
                assert_eq!((&early.take(), &late.take()), (&heard_early, &heard_late));
            }
            source.set(mc, 9);
            early.iter().chain(&late).for_each(|log| assert_eq!(log.take(), [(last, 9)]));
        });
    }
}
