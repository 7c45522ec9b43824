use std::cell::RefCell;
use std::rc::Rc;

use ephemeron::adapter::{RowChange, ShownList};
use ephemeron::reactive::{LiveList, prelude::*};
use ephemeron::{ObservableList, prelude::*};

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
fn a_scattered_update_is_told_as_one_run() {
    Heap::new().mutate(|mc| {
        let (list, step) = (mc.alloc(ObservableList::from_iter(0..=1000)), Property::new(mc, 1));
        let view = list.filter(mc, closure!(mc, [step], |mc, n: &i32| n % step.get(mc) == 0));
        let (told, tell) = recorder();
        let rows = ShownList::new(mc, list, &view, tell);
        step.set(mc, 2);
        assert_eq!(told.take(), ["1 -999 +0", "1 -0 +499"]);
        assert_eq!(Vec::from_iter((0..).map_while(|index| rows.get(index))), view.to_vec(mc));
    });
}
