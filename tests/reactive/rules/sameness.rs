//! A different object is a change, and the same objects in the same places are none.

use std::collections::{BTreeMap, HashMap, HashSet};

use ephemeron::ObservableProperty;
use ephemeron::reactive::prelude::*;

use crate::support::Log;

/// Checks that each holder tells `wrap(a, b)` from `wrap(b, a)` and not from itself, where `a == b`.
fn check<'gc, T>(mc: &Mutation<'gc>, wrap: impl Fn(Gc<'gc, u8>, Gc<'gc, u8>) -> T)
where
    T: Trace<'gc> + Clone + PartialEq,
{
    let (a, b) = (mc.alloc(1), mc.alloc(1));
    assert!(wrap(a, b) == wrap(b, a));
    let (property, observable) =
        (Property::new(mc, wrap(a, b)), ObservableProperty::new(wrap(a, b)));
    let pulse = Property::with_equality(mc, wrap(a, b), |_, _| false);
    let (copy, runs) = (computed!(mc, [pulse], pulse.get(mc)), Log::new());
    let seen = runs.clone();
    effect!(mc, mc.alloc(()), [copy], copy.with(mc, |_| seen.push(())));
    runs.take();
    for (first, second, is_change) in [(a, b, false), (b, a, true)] {
        pulse.set(mc, wrap(first, second));
        assert_eq!(runs.take().len() == 1, is_change);
        assert_eq!(property.set(mc, wrap(first, second)), is_change);
        assert_eq!(observable.set(mc, wrap(first, second)), is_change);
    }
}

#[test]
fn pointers_are_found_in_every_kind_of_value() {
    #[derive(Clone, PartialEq, Trace)]
    enum Choice<'gc> {
        One { row: Gc<'gc, u8>, label: String },
    }

    Heap::new().mutate(|mc| {
        check(mc, |a, _| a);
        check(mc, |a, _| Some(a));
        check(mc, |a, b| (1, a, b));
        check(mc, |a, b| vec![a, b]);
        check(mc, |a, b| Box::new([[[[[[a, b]]]]]]));
        check(mc, |row, _| Choice::One { row, label: "row".into() });
        check(mc, |a, b| BTreeMap::from([("a", a), ("b", b)]));
        // Each map has an order of its own.
        check(mc, |a, b| HashMap::<_, _>::from_iter((0..40).map(|key| (key, [a, b][key % 2]))));
    });
}

#[test]
fn a_cell_that_is_borrowed_is_passed_over() {
    #[derive(Trace)]
    struct Draft<'gc>(GcRefCell<'gc, Gc<'gc, u8>>);
    impl PartialEq for Draft<'_> {
        fn eq(&self, _: &Self) -> bool {
            true
        }
    }

    Heap::new().mutate(|mc| {
        let row = mc.alloc(1);
        let draft = Property::new(mc, Draft(row.into()));
        assert!(!draft.set(mc, Draft(row.into())));
        draft.with(mc, |old| std::mem::forget(old.0.borrow_mut(mc)));
        assert!(draft.set(mc, Draft(row.into())), "what cannot be compared is a change");
    });
}

#[test]
fn hash_containers_of_the_same_pointers_are_the_same_in_any_order() {
    Heap::new().mutate(|mc| {
        let rows = Vec::from_iter((0..40).map(|id| mc.alloc(id)));
        let set = || HashSet::<_>::from_iter(rows.iter().copied());
        let selection = Property::new(mc, set());
        assert!(!selection.set(mc, set()));
        assert!(selection.set(mc, HashSet::from_iter((0..40).map(|id| mc.alloc(id)))));
        check(mc, |a, b| {
            HashMap::<_, _>::from_iter(rows.iter().map(|&row| (row, [a, b][*row % 2])))
        });
    });
}
