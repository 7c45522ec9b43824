use ephemeron::ObservableList;
use ephemeron_gtk::prelude::*;

use crate::fixture::Fixture;

fn numbers<'gc>(mc: &Mutation<'gc>, count: u32) -> Gc<'gc, ObservableList<'gc, Gc<'gc, u32>>> {
    mc.alloc(ObservableList::from_iter((0..count).map(|n| mc.alloc(n))))
}

#[gtk::test]
fn a_multiple_selection_is_bound_both_ways_through_a_search_and_a_sort() {
    Fixture::new().heap.mutate(|mc| {
        let (all, step, sign) = (numbers(mc, 3000), Property::new(mc, 1), Property::new(mc, 1));
        let shown = all
            .sort_by_key(mc, closure!(mc, [sign], |mc, n: &Gc<u32>| **n as i32 * sign.get(mc)))
            .filter(mc, closure!(mc, [step], |mc, n: &Gc<u32>| n.is_multiple_of(step.get(mc))));
        let (model, selected) = (ListModel::new(mc, all, &shown), Property::new(mc, vec![]));
        let selection = model.multi_selection(mc, all, selected);
        let state = || {
            let rows = (0..selection.n_items()).filter(|&at| selection.is_selected(at));
            let values = Vec::from_iter(selected.get(mc).iter().map(|n| **n));
            (values, Vec::from_iter(rows.map(|at| *model.get(at).unwrap())))
        };
        selection.select_range(3, 2, true);
        selection.select_item(2000, false);
        assert_eq!(state(), (vec![3, 4, 2000], vec![3, 4, 2000]));
        batch(mc, || (step.set(mc, 2), sign.set(mc, -1)));
        assert_eq!(state(), (vec![4, 2000], vec![2000, 4]));
        selected.set(mc, vec![all.get(6).unwrap(), all.get(7).unwrap()]);
        assert_eq!(state(), (vec![6, 7], vec![6]));

        selection.select_all();
        step.set(mc, 6);
        assert_eq!((selected.get(mc).len(), selection.selection().size()), (500, 500));
    });
}

#[gtk::test]
fn lists_that_share_a_selection_keep_an_item_while_any_of_them_has_it() {
    Fixture::new().heap.mutate(|mc| {
        let (all, cut, current) =
            (numbers(mc, 6), Property::new(mc, 3), Property::by_identity(mc, None));
        let [low, high] = [true, false].map(|is_low| {
            let has = closure!(mc, [cut], |mc, n: &Gc<u32>| (**n < cut.get(mc)) == is_low);
            ListModel::new(mc, all, &all.filter(mc, has)).selection(mc, all, current)
        });
        let state = || (current.get(mc).map(|n| *n), low.selected(), high.selected());
        let none = gtk::INVALID_LIST_POSITION;
        low.set_selected(2);
        assert_eq!(state(), (Some(2), 2, none));
        high.set_selected(1);
        assert_eq!(state(), (Some(4), none, 1));
        cut.set(mc, 5);
        assert_eq!(state(), (Some(4), 4, none));
        cut.set(mc, 1);
        assert_eq!(state(), (Some(4), none, 3));
        all.remove(mc, 4);
        assert_eq!(state(), (None, none, none));
    });
}
