use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ephemeron::{ObservableList, close};
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, labels, run_pending, run_until};

#[gtk::test]
fn gtk_is_told_exactly_what_happens_and_objects_follow_their_items() {
    let f = Fixture::new();
    f.heap.mutate(|mc| {
        let (list, modulus) = (mc.alloc(ObservableList::from_iter(0..300)), Property::new(mc, 1));
        let flip = Property::new(mc, 1);
        let shown = list
            .filter(mc, closure!(mc, [modulus], |mc, n: &i32| n % modulus.get(mc) == 0))
            .sort_by_key(mc, closure!(mc, [flip], |mc, n: &i32| n / 100 * flip.get(mc)));
        let model = ListModel::new(mc, list, &shown);

        // What a list widget would hold: objects, each with the item that it had when it arrived.
        let fetch = move |at| (model.model().item(at).unwrap(), model.get(at).unwrap());
        let copy = Rc::new(RefCell::new(Vec::from_iter((0..300).map(fetch))));
        let told = Rc::clone(&copy);
        let follow = closure!(mc, [model], |_, &(at, removed, added): &(u32, u32, u32)| {
            let new = (at..at + added)
                .map(|at| (model.model().item(at).unwrap(), model.get(at).unwrap()));
            told.borrow_mut().splice(at as usize..(at + removed) as usize, new);
            assert_eq!(told.borrow().len(), model.model().n_items() as usize);
        });
        model.model().on_delegate(mc, list, "items-changed", follow);

        let mut random = fastrand::Rng::with_seed(3);
        for step in 300..500 {
            let before = copy.borrow().clone();
            batch(mc, || {
                for change in 0..random.i32(1..4) {
                    let (a, b) = (random.usize(..list.len()), random.usize(..list.len()));
                    match random.u8(..7) {
                        0 => list.insert(mc, a, step * 4 + change),
                        1 => _ = list.remove(mc, a),
                        2 => _ = list.replace(mc, a, step * 4 + change),
                        3 => list.move_item(mc, a, b),
                        4 => list.reverse(mc),
                        5 => _ = modulus.set(mc, random.i32(1..4)),
                        _ => _ = flip.set(mc, random.i32(-1..=1)),
                    }
                }
            });
            let copy = copy.borrow();
            assert_eq!(Vec::from_iter(copy.iter().map(|row| row.1)), shown.to_vec(mc));
            assert!(copy.iter().all(|(object, item)| model.item(object) == Some(*item)));
            assert!(
                before.iter().all(|(object, item)| model.item(object).is_none_or(|it| it == *item))
            );
        }
    });
}

#[gtk::test]
fn gtks_own_selection_follows_a_moved_item_and_closing_empties_the_model() {
    let f = Fixture::new();
    f.heap.mutate(|mc| {
        let list = mc.alloc(ObservableList::from(vec!["a", "b", "c", "d"]));
        let model = ListModel::new(mc, list, &list);
        let selection = gtk::SingleSelection::new(Some(model.model()));
        selection.set_selected(1);
        list.move_item(mc, 1, 3);
        assert_eq!(selection.selected(), 3);
        list.reverse(mc);
        assert_eq!((selection.selected(), model.get(0)), (0, Some("b")));
        close(mc, list);
        assert_eq!((selection.n_items(), model.get(0)), (0, None));
    });
}

#[gtk::test]
fn a_bound_selection_means_one_of_two_equal_items() {
    let f = Fixture::new();
    f.heap.mutate(|mc| {
        let [a, b, c] = [(); 3].map(|()| mc.alloc("same"));
        let (list, selected) =
            (mc.alloc(ObservableList::from(vec![a, b])), Property::by_identity(mc, Some(b)));
        let selection = ListModel::new(mc, list, &list).selection(mc, list, selected);
        let state = || (selection.selected(), selected.get(mc).map(Gc::as_ptr));
        assert_eq!(state(), (1, Some(Gc::as_ptr(b))));
        selection.set_selected(0);
        assert_eq!(state(), (0, Some(Gc::as_ptr(a))));

        batch(mc, || {
            selected.set(mc, Some(c));
            list.remove(mc, 0);
            list.push(mc, c);
        });
        assert_eq!(state(), (1, Some(Gc::as_ptr(c))));
        list.splice(mc, .., (0..100).map(|_| mc.alloc("same")).chain([c]));
        assert_eq!(state(), (100, Some(Gc::as_ptr(c))));
        list.pop(mc);
        assert_eq!(state(), (gtk::INVALID_LIST_POSITION, None));
    });
}

#[gtk::test]
fn a_long_list_has_few_rows_which_are_recycled_and_freed_with_their_view() {
    let (f, list, built) = (Fixture::new(), gtk::ListView::default(), Rc::new(Cell::new(0)));
    let labels = Rc::new(RefCell::new(Vec::new()));
    let (count, made) = (Rc::clone(&built), Rc::clone(&labels));
    let scroller = gtk::ScrolledWindow::builder().child(&list).build();
    let numbers = f.heap.mutate(|mc| {
        let numbers = view(mc, &scroller, ObservableList::from_iter(0..20_000_u32));
        let model = ListModel::new(mc, numbers, &numbers);
        list.set_model(Some(&gtk::NoSelection::new(Some(model.model()))));
        list.set_factory(Some(&model.factory(mc, numbers, move |numbers, mc, row| {
            let label = gtk::Label::new(None);
            let text =
                computed!(mc, [row, numbers], format!("{}/{}", row.item().get(mc), numbers.len()));
            label.bind_one_way(mc, row, "label", text);
            count.set(count.get() + 1);
            made.borrow_mut().push(label.downgrade());
            label
        })));
        mc.weak_root(numbers)
    });
    f.window.set_child(Some(&scroller));
    f.window.present();
    let alive = || Vec::from_iter(labels.borrow().iter().filter_map(glib::WeakRef::upgrade));
    for position in [0_u32, 5_000, 10_000, 15_000, 19_999] {
        run_until(|| list.height() > 0);
        list.activate_action("list.scroll-to-item", Some(&position.to_variant())).unwrap();
        run_until(|| alive().iter().any(|label| label.label() == format!("{position}/20000")));
    }
    assert!(built.get() < 500, "{} rows were built", built.get());

    f.window.set_child(gtk::Widget::NONE);
    drop((list, scroller));
    run_until(|| !numbers.is_alive() && alive().is_empty());
}

/// Fails if a signal comes during another, or does not fit the rows that its listener has been told of.
fn audit(model: &gio::ListModel) -> Rc<Cell<usize>> {
    let (len, signals) = (Cell::new(model.n_items()), Rc::new(Cell::new(0)));
    let count = Rc::clone(&signals);
    model.connect_items_changed(move |model, at, removed, added| {
        assert!(at + removed <= len.get());
        len.update(|len| len - removed + added);
        assert_eq!(len.get(), model.n_items());
        count.update(|count| count + 1);
    });
    signals
}

#[gtk::test]
fn a_large_update_keeps_every_held_object_and_takes_few_signals() {
    Fixture::new().heap.mutate(|mc| {
        let (all, step, factor) = (
            mc.alloc(ObservableList::from_iter(0..6000_u32)),
            Property::new(mc, 1),
            Property::new(mc, 1),
        );
        let shown = all
            .sort_by_key(mc, closure!(mc, [factor], |mc, n: &u32| n * factor.get(mc) % 6007))
            .filter(mc, closure!(mc, [step], |mc, n: &u32| n.is_multiple_of(step.get(mc))));
        let model = ListModel::new(mc, all, &shown);
        let (signals, mut random) = (audit(&model.model()), fastrand::Rng::with_seed(5));
        // What a listener knows from the signals alone.
        let copy = Rc::new(RefCell::new(shown.to_vec(mc)));
        let told = Rc::clone(&copy);
        connect!(
            mc,
            all,
            [model],
            model.model(),
            connect_items_changed,
            |_, at, removed, added| {
                let new = (at..at + added).map(|at| model.get(at).unwrap());
                told.borrow_mut().splice(at as usize..(at + removed) as usize, new);
            }
        );
        for round in 0..24 {
            let hold = |_| {
                let at = random.u32(..model.model().n_items());
                (model.model().item(at).unwrap(), model.get(at).unwrap())
            };
            let held = Vec::from_iter((0..[0, 1, 30, 3000][round % 4]).map(hold));
            signals.set(0);
            batch(mc, || {
                (step.set(mc, random.u32(1..5)), random.bool() && factor.set(mc, random.u32(1..99)))
            });
            let now = shown.to_vec(mc);
            assert!(*copy.borrow() == now && signals.get() < 50, "{} signals", signals.get());
            let positions = std::collections::HashMap::<_, _>::from_iter(now.into_iter().zip(0..));
            for (object, item) in held {
                let survivor = positions.get(&item).map(|&at| model.model().item(at).unwrap());
                assert_eq!(model.item(&object), survivor.is_some().then_some(item));
                assert!(survivor.is_none_or(|survivor| survivor == object));
            }
        }
    });
}

#[gtk::test]
fn an_object_that_is_removed_and_added_in_one_update_keeps_its_row() {
    Fixture::new().heap.mutate(|mc| {
        let items = Vec::from_iter((0..500).map(|n| mc.alloc(n)));
        let list = mc.alloc(ObservableList::from(items.clone()));
        let model = ListModel::new(mc, list, &list).model();
        let object = model.item(10).unwrap();
        batch(mc, || {
            list.clear(mc);
            list.extend(mc, items.iter().rev().step_by(3).copied());
        });
        assert_eq!(model.item(163), Some(object));
    });
}

#[gtk::test]
fn closing_or_changing_a_list_during_its_signal_waits_for_the_other_listeners() {
    let f = Fixture::new();
    for closes in [true, false] {
        f.heap.mutate(|mc| {
            let numbers = mc.alloc(ObservableList::from_iter(0..5));
            let model = ListModel::new(mc, numbers, &numbers).model();
            connect!(mc, numbers, model, connect_items_changed, |_, _, _, _| {
                if closes { close(mc, numbers) } else { _ = numbers.pop(mc) }
            });
            let signals = audit(&model);
            let selection = gtk::NoSelection::new(Some(model.clone()));
            let list = gtk::ListView::new(Some(selection), Some(gtk::SignalListItemFactory::new()));
            f.window.set_child(Some(&list));
            numbers.remove(mc, 0);
            assert_eq!((model.n_items(), signals.get()), (0, if closes { 2 } else { 5 }));
        });
    }
}

#[gtk::test]
fn a_row_may_change_or_close_its_list_while_gtk_builds_it() {
    let f = Fixture::new();
    for closes in [true, false] {
        let list = gtk::ListView::default();
        let (_numbers, model) = f.heap.mutate(|mc| {
            let numbers = mc.alloc(ObservableList::from_iter(0..6_u32));
            let model = ListModel::new(mc, numbers, &numbers);
            audit(&model.model());
            list.set_factory(Some(&model.factory(mc, numbers, move |numbers, mc, row| {
                if closes {
                    close(mc, numbers)
                } else {
                    numbers.retain(mc, |n| n % 2 == 1)
                }
                let label = gtk::Label::new(None);
                label.bind_one_way(mc, row, "label", row.item().map(mc, u32::to_string));
                label
            })));
            f.window.set_child(Some(&list));
            (mc.root(numbers), model.model())
        });
        list.set_model(Some(&gtk::NoSelection::new(Some(model))));
        run_pending();
        assert_eq!(labels(&list), if closes { &[][..] } else { &["1", "3", "5"] });
    }
}

#[gtk::test]
fn a_row_with_no_item_to_show_lets_go_of_its_last() {
    let (f, down) = (Fixture::new(), gtk::DropDown::default());
    f.window.set_child(Some(&down));
    let (items, item) = f.heap.mutate(|mc| {
        let item = mc.alloc(7_u32);
        let items = view(mc, &down, ObservableList::from(vec![item]));
        let model = ListModel::new(mc, items, &items);
        down.set_factory(Some(&model.factory(mc, items, |_, _, _| gtk::Label::new(Some("row")))));
        down.set_model(Some(&model.model()));
        (mc.root(items), mc.weak_root(item))
    });
    let rows = labels(&down);
    items.with(|mc, items| items.clear(mc));
    f.settle();
    assert!(!item.is_alive());
    items.with(|mc, items| items.push(mc, mc.alloc(8)));
    assert_eq!(labels(&down), rows);
}
