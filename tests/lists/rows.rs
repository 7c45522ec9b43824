//! A mapped row owns what it makes, and no view keeps what has left its list.

use std::cell::{Cell, RefCell};

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::{ObservableList, is_closed, on_close};

use crate::views::{Row, item, mirror};
use crate::{manual_heap, panic_message};

type Log<'gc> = Gc<'gc, RefCell<Vec<u32>>>;
type Clock<'gc> = (Property<'gc, u32>, Log<'gc>);

/// A row that logs its number whenever the clock ticks.
fn ticking<'gc>((tick, log): Clock<'gc>, mc: &Mutation<'gc>, n: &u32) -> Gc<'gc, u32> {
    let row = mc.alloc(*n);
    effect!(mc, row, [row, tick, log], {
        if tick.get(mc) > 0 {
            log.borrow_mut().push(*row);
        }
    });
    row
}

fn clock<'gc>(mc: &Mutation<'gc>) -> Clock<'gc> {
    (Property::new(mc, 0), mc.alloc(RefCell::default()))
}

#[test]
fn a_row_that_leaves_is_closed_before_its_effects_run_again() {
    manual_heap().mutate(|mc| {
        let (list, least, (tick, log)) =
            (ObservableList::from_iter(0..4), Property::new(mc, 0), clock(mc));
        let rows = list.filter_with(mc, least, |least, mc, n| *n >= least.get(mc)).map_with(
            mc,
            (tick, log),
            ticking,
        );
        let made = rows.to_vec(mc);
        batch(mc, || {
            tick.set(mc, 1);
            list.pop(mc);
            least.set(mc, 1);
        });
        assert_eq!(log.take(), [1, 2]);
        assert_eq!(
            Vec::from_iter(made.iter().map(|&row| is_closed(mc, row))),
            [true, false, false, true]
        );
    });
}

#[test]
fn a_row_that_is_moved_or_hidden_later_stays_open() {
    manual_heap().mutate(|mc| {
        let (list, (tick, log)) = (ObservableList::from_iter(0..3), clock(mc));
        let shown = list.map_with(mc, (tick, log), ticking).filter_with(mc, (), |_, _, n| **n > 0);
        assert_eq!(shown.len(mc), 2);
        list.reverse(mc);
        tick.set(mc, 1);
        assert_eq!(log.take(), [0, 1, 2]);
    });
}

#[test]
fn a_row_that_is_made_again_closes_the_one_before_and_no_older_object() {
    manual_heap().mutate(|mc| {
        let (list, theme, page) =
            (ObservableList::from(vec![1]), Property::new(mc, 0), mc.alloc(0));
        let rows = list.map_with(mc, (theme, page), |(theme, page), mc, _: &u32| {
            let row = mc.alloc(theme.get(mc));
            [page, row].into_iter().for_each(|owner| on_close(mc, owner, |_, _| {}));
            row
        });
        let first = rows.get(mc, 0).unwrap();
        theme.set(mc, 1);
        let second = rows.get(mc, 0).unwrap();
        assert_eq!([first, second, page].map(|owner| is_closed(mc, owner)), [true, false, false]);
    });
}

#[test]
fn a_removed_row_hears_no_event_even_inside_a_batch() {
    manual_heap().mutate(|mc| {
        let (list, save) = (ObservableList::from_iter(0..2), mc.alloc(Event::<()>::new()));
        let rows = list.map_with(mc, save, |save, mc, _: &u32| {
            let saves = mc.alloc(Cell::new(0));
            save.listen(mc, saves, |saves, _, _| saves.set(saves.get() + 1));
            saves
        });
        let made = rows.to_vec(mc);
        batch(mc, || {
            list.pop(mc);
            save.raise(mc, &());
        });
        assert_eq!((made[0].get(), made[1].get()), (1, 0));
    });
}

#[test]
fn the_rows_of_a_row_close_with_it() {
    manual_heap().mutate(|mc| {
        let (children, (tick, log)) = (mc.alloc(ObservableList::from_iter(0..2)), clock(mc));
        let parents = ObservableList::from(vec![children]);
        let rows =
            parents.map_with(mc, (tick, log), |clock, mc, list| list.map_with(mc, clock, ticking));
        assert_eq!(rows.get(mc, 0).unwrap().len(mc), 2);
        parents.clear(mc);
        children.push(mc, 2);
        tick.set(mc, 1);
        assert!(log.take().is_empty());
    });
}

#[test]
fn a_clean_up_may_read_the_view_that_its_row_has_left() {
    manual_heap().mutate(|mc| {
        let (list, least) = (ObservableList::from_iter(0..3), Property::new(mc, 0));
        let state = mc.alloc((GcCell::new(None::<Computed<usize>>), Cell::new(0)));
        let rows = list.filter_with(mc, least, |least, mc, n| *n >= least.get(mc)).map_with(
            mc,
            state,
            |state, mc, _| {
                on_close(mc, mc.alloc(state), |state, mc| {
                    state.1.set(state.0.get().unwrap().get(mc))
                });
            },
        );
        state.0.set(mc, Some(rows.count(mc)));
        assert_eq!(rows.len(mc), 3);
        least.set(mc, 1);
        assert_eq!(state.1.get(), 2);
    });
}

#[test]
fn what_a_mapping_made_before_it_panicked_is_closed() {
    manual_heap().mutate(|mc| {
        let (list, (tick, log)) = (ObservableList::from(vec![7]), clock(mc));
        let rows = list.map_with(mc, (tick, log), |clock, mc, n| {
            assert!(*ticking(clock, mc, n) != 7, "unlucky");
        });
        panic_message(|| rows.len(mc));
        list.replace(mc, 0, 8);
        assert_eq!(rows.len(mc), 1);
        tick.set(mc, 1);
        assert_eq!(log.take(), [8]);
    });
}

#[test]
fn a_mapping_is_made_again_only_for_the_rows_that_read_what_changed() {
    manual_heap().mutate(|mc| {
        let (list, (theme, log)) = (ObservableList::from_iter(0..1_000), clock(mc));
        let is_dark = theme.map(mc, |theme| *theme > 1);
        let rows = list.map_with(mc, (is_dark, log), |(is_dark, log), mc, n| {
            log.borrow_mut().push(*n);
            !(400..500).contains(n) && is_dark.get(mc)
        });
        let calls = || (rows.len(mc), log.take().len()).1;
        assert_eq!(calls(), 1_000);
        theme.set(mc, 1);
        assert_eq!(calls(), 0);
        theme.set(mc, 2);
        assert_eq!(calls(), 900);
    });
}

type Chain = for<'gc> fn(&Mutation<'gc>, ListView<'gc, Row<'gc>>) -> ListView<'gc, Row<'gc>>;

const CHAINS: [Chain; 7] = [
    |_, view| view,
    |mc, view| view.filter_with(mc, (), |_, mc, row| row.score.get(mc) > 0),
    |mc, view| view.sorted_by(mc, (), |_, mc, a, b| a.score.get(mc).cmp(&b.score.get(mc))),
    |mc, view| view.map_with(mc, (), |_, _, row| *row).map_with(mc, (), |_, _, row| *row),
    |mc, view| view.group_by(mc, (), |_, _, row| row.id).flatten(mc),
    |mc, view| view.window(mc, 0..5).map_with(mc, (), |_, _, row| *row),
    |mc, view| ListView::follow(mc, Property::new(mc, view)),
];

#[test]
fn a_view_that_nobody_reads_lets_removed_items_go() {
    for chain in CHAINS {
        let heap = manual_heap();
        let (_held, removed) = heap.mutate(|mc| {
            let list = ObservableList::from(vec![item(mc, 0, 1), item(mc, 1, 1)]);
            let view = chain(mc, list.view(mc));
            assert_eq!(view.len(mc), 2);
            let removed = [list.remove(mc, 0), list.replace(mc, 0, item(mc, 2, 1))];
            (mc.root(mc.alloc((list, view))), removed.map(|row| mc.weak_root(row)))
        });
        heap.collect();
        assert!(removed.iter().all(|row| !row.is_alive()));
    }
}

#[test]
fn a_view_that_nobody_reads_lets_go_of_a_list_that_it_no_longer_follows() {
    let heap = manual_heap();
    let (_held, old) = heap.mutate(|mc| {
        let old = item(mc, 0, 0);
        let current = Property::new(mc, Some(ObservableList::from(vec![old]).view(mc)));
        let view = ListView::follow(mc, current);
        assert_eq!(view.len(mc), 1);
        current.set(mc, None);
        (mc.root(mc.alloc((current, view))), mc.weak_root(old))
    });
    heap.collect();
    assert!(!old.is_alive());
}

#[test]
fn listening_to_a_view_does_not_keep_a_dead_list_alive() {
    for chain in CHAINS {
        let heap = manual_heap();
        let (list, heard, first) = heap.mutate(|mc| {
            let (list, heard) = (mc.alloc(ObservableList::new()), mc.alloc(Cell::new(0)));
            list.push(mc, item(mc, 0, 1));
            chain(mc, list.view(mc))
                .changed()
                .listen(mc, heard, |heard, _, _| heard.set(heard.get() + 1));
            (mc.root(list), mc.root(heard), mc.weak_root(list.get(0).unwrap()))
        });
        heap.collect();
        list.with(|mc, list| list.push(mc, item(mc, 1, 1)));
        assert_eq!(heard.with(|_, heard| heard.get()), 1);
        drop(list);
        heap.collect();
        assert!(!first.is_alive());
    }
}

#[test]
fn every_read_of_a_list_is_tracked() {
    let reads: [fn(&ObservableList<'_, u32>) -> bool; 4] = [
        |list| list.len() == 1,
        |list| !list.is_empty(),
        |list| list.get(0).is_some(),
        |list| list.borrow().contains(&7),
    ];
    for read in reads {
        manual_heap().mutate(|mc| {
            let list = mc.alloc(ObservableList::new());
            let value = computed!(mc, [list], read(&list));
            let view =
                ObservableList::from(vec![()]).filter_with(mc, list, move |list, _, _| read(&list));
            assert_eq!((value.get(mc), view.len(mc)), (false, 0));
            list.push(mc, 7);
            assert_eq!((value.get(mc), view.len(mc)), (true, 1));
        });
    }
}

#[test]
fn changing_a_list_is_not_reading_it() {
    manual_heap().mutate(|mc| {
        let (list, runs) = (mc.alloc(ObservableList::new()), mc.alloc(Cell::new(0)));
        list.changed().listen(mc, list, |list, _, _| _ = list.len());
        effect!(mc, runs, [list, runs], {
            runs.set(runs.get() + 1);
            list.push(mc, 1);
            list.reload_with(mc, [2], |n| *n, |n| *n, |n| n, |_, _| {});
            _ = list.view(mc);
        });
        list.push(mc, 3);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn listeners_of_views_that_answer_each_other_are_refused() {
    manual_heap().mutate(|mc| {
        let list = mc.alloc(ObservableList::<u32>::new());
        for _ in 0..2 {
            list.view(mc).changed().listen(mc, list, |list, mc, _| {
                if list.len() < 600_000 {
                    list.push(mc, 1);
                }
            });
        }
        panic_message(|| list.push(mc, 1));
        assert!(list.len() < 600_000);
    });
}

#[test]
fn a_listener_hears_any_source_that_outlives_the_list() {
    for len in [1, 2_000] {
        let heap = manual_heap();
        let (sources, mirrors) = heap.mutate(|mc| {
            let (least, inner) = (Property::new(mc, 0), mc.alloc(ObservableList::new()));
            let rows = ObservableList::from_iter((0..len).map(|id| item(mc, id, 1)));
            let empty = (1..len).map(|_| mc.alloc(ObservableList::new()));
            let views = [
                ObservableList::from_iter(0..len)
                    .filter_with(mc, least, |least, mc, n| *n >= least.get(mc)),
                rows.map_with(mc, (), |_, mc, row| row.score.get(mc)),
                ObservableList::from_iter(empty.chain([inner])).flatten(mc),
            ];
            let sources = (least, rows.get(0).unwrap().score, inner);
            (mc.root(mc.alloc(sources)), views.map(|view| mc.root(mirror(mc, view))))
        });
        heap.collect();
        sources.with(|mc, sources| {
            sources.0.set(mc, 1);
            sources.1.set(mc, 7);
            sources.2.push(mc, 8);
        });
        assert_eq!(
            mirrors.map(|mirror| mirror.with(|_, mirror| mirror.take_heard().len())),
            [1; 3]
        );
    }
}
