use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ephemeron::ObservableList;
use ephemeron::adapter::{RowChange, ShownList};
use ephemeron::reactive::{LiveList, prelude::*};

fn recorder() -> (Rc<RefCell<Vec<String>>>, impl Fn(RowChange<'_>)) {
    let told = Rc::new(RefCell::new(Vec::new()));
    (Rc::clone(&told), move |change: RowChange<'_>| {
        told.borrow_mut().push(match change {
            RowChange::Spliced { index, removed, added } => format!("{index} -{removed} +{added}"),
            RowChange::Reordered { index, from } => format!("{index} {from:?}"),
        });
    })
}

#[test]
fn rows_are_never_ahead_of_what_was_told() {
    Heap::new().mutate(|mc| {
        let (list, (told, tell)) = (mc.alloc(ObservableList::from(vec![1, 2, 3, 4])), recorder());
        let rows = ShownList::new(mc, list, &list, tell);
        batch(mc, || {
            list.remove(mc, 0);
            assert_eq!((rows.is_up_to_date(mc), rows.len(), rows.get(0)), (false, 4, Some(1)));
        });
        list.move_item(mc, 0, 2);
        assert_eq!((rows.is_up_to_date(mc), rows.position(|&n| n == 2)), (true, Some(2)));
        list.move_item(mc, 2, 0);
        assert_eq!(told.take(), ["0 -1 +0", "0 [1, 2, 0]", "0 [2, 0, 1]"]);
    });
}

#[test]
fn rows_that_stay_are_never_told_as_removed() {
    Heap::new().mutate(|mc| {
        let (list, step) = (mc.alloc(ObservableList::from_iter(0..=1000)), Property::new(mc, 1));
        let view = list.filter(mc, closure!(mc, [step], |mc, n: &i32| n % step.get(mc) == 0));
        let (told, tell) = recorder();
        let rows = ShownList::new(mc, list, &view, tell);
        step.set(mc, 2);
        assert_eq!(told.take(), Vec::from_iter((1..=500).map(|index| format!("{index} -1 +0"))));
        assert_eq!(Vec::from_iter(rows.iter()), view.to_vec(mc));
    });
}

#[test]
fn a_toolkit_catches_up_when_it_is_ready() {
    Heap::new().mutate(|mc| {
        let (list, updates) = (ObservableList::from_iter(0..5), mc.alloc(Cell::new(0)));
        let rows =
            ShownList::listen(mc, updates, &list, |updates, _, _| updates.set(updates.get() + 1));
        list.retain(mc, |n| n % 2 == 0);
        list.push(mc, 9);
        assert_eq!(
            (updates.get(), rows.pending(), rows.len(), rows.is_up_to_date(mc)),
            (2, 3, 5, false)
        );

        let mut copy = Vec::from_iter(0..5);
        rows.catch_up(mc, |change| {
            change.apply_to(&mut copy);
            assert_eq!(Vec::from_iter(rows.iter()), copy);
            if change.added() == [9] {
                list.reverse(mc);
            }
        });
        assert_eq!((copy, rows.is_up_to_date(mc)), (vec![9, 4, 2, 0], true));
    });
}
