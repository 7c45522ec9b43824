//! Listening keeps no source alive, and every listener hears every change.

use std::cell::Cell;

use ephemeron::ObservableList;
use ephemeron::reactive::flush;
use ephemeron::reactive::prelude::*;
use ephemeron::testing::assert_collected;

use super::sources::{Source, for_each_source};
use crate::support::{Log, panic_message, stressed};

fn counter<'gc>(mc: &Mutation<'gc>, count: Gc<'gc, Cell<u32>>) -> Delegate<'gc, ()> {
    closure!(mc, [count], |_, ()| count.update(|count| count + 1))
}

#[test]
fn a_listener_hears_a_source_that_only_its_writer_holds_and_then_lets_it_go() {
    for_each_source(|make| {
        let heap = stressed();
        let bar = heap.mutate(|mc| mc.root(mc.alloc(Cell::new(0))));
        let objects_after_a_document = || {
            let (document, watched) = bar.with(|mc, bar| {
                let document = mc.alloc(make(mc));
                let value = computed!(mc, [document], document.read.invoke(mc, &()));
                let count = counter(mc, bar);
                value.changed().add_while(
                    mc,
                    bar,
                    closure!(mc, [count], |mc, _| count.invoke(mc, &())),
                );
                (mc.root(document), mc.weak_root(document))
            });
            document.with(|mc, document| document.grow.invoke(mc, &()));
            assert_eq!(bar.with(|_, bar| bar.take()), 1);
            drop(document);
            assert_collected(&watched);
            heap.collect();
            heap.stats().objects
        };
        assert_eq!(objects_after_a_document(), objects_after_a_document());
    });
}

#[test]
fn a_listened_value_lives_by_the_sources_that_it_reads_now() {
    let (heap, heard) = (stressed(), Log::new());
    let (bar, global) =
        heap.mutate(|mc| (mc.root(mc.alloc("bar")), mc.root(mc.alloc(Property::new(mc, 0)))));
    let document = bar.with(|mc, bar| {
        let (document, global) = (mc.alloc(Property::new(mc, false)), global.get(mc));
        let (far, heard) = (global.map(mc, |&n| n).map(mc, |&n| n), heard.clone());
        let value = computed!(mc, [document, far], document.get(mc).then(|| far.get(mc)));
        value.map(mc, |&it| it).changed().listen(mc, bar, move |_, _, it| heard.push(it.new));
        document.set(mc, true);
        mc.weak_root(document)
    });
    heap.collect();
    global.with(|mc, global| global.set(mc, 1));
    assert_eq!(heard.take(), [Some(0), Some(1)]);
    document.with(|mc, document| document.set(mc, false));
    assert_collected(&document);
}

#[derive(Trace)]
struct Row<'gc> {
    cost: GcCell<'gc, Option<Computed<'gc, u32>>>,
}

type Rows<'gc> = ObservableList<'gc, Gc<'gc, Row<'gc>>>;

/// Makes and reads a value that comes to hold the first row.
type Reader = for<'gc> fn(&Mutation<'gc>, Gc<'gc, Rows<'gc>>) -> Computed<'gc, u32>;

#[test]
fn a_stale_value_that_nobody_reads_lets_a_removed_row_go() {
    fn first<'gc>(
        mc: &Mutation<'gc>,
        rows: Gc<'gc, Rows<'gc>>,
    ) -> Computed<'gc, Option<Gc<'gc, Row<'gc>>>> {
        computed!(mc, [rows], rows.get(0), equal = Identical::is_identical)
    }
    let readers: [Reader; 4] = [
        |mc, rows| first(mc, rows).map(mc, |row| u32::from(row.is_some())),
        |mc, rows| {
            let first = first(mc, rows);
            let copy = computed!(mc, [first], first.get(mc), equal = Identical::is_identical);
            copy.map(mc, |row| u32::from(row.is_some()))
        },
        |mc, rows| {
            computed!(
                mc,
                [rows],
                rows.borrow().iter().map(|it| it.cost.get().unwrap().get(mc)).sum()
            )
        },
        |mc, rows| first(mc, rows).then(mc, |row: Gc<Row>| row.cost.get().unwrap()).or(mc, 0),
    ];
    for reader in readers {
        let heap = Heap::new();
        let (kept, row) = heap.mutate(|mc| {
            let row = mc.alloc(Row { cost: GcCell::new(None) });
            row.cost.set(mc, Some(computed!(mc, [row], u32::from(row.cost.get().is_some()))));
            let rows = mc.alloc(Rows::from(vec![row]));
            let value = reader(mc, rows);
            assert_eq!(value.get(mc), 1);
            rows.clear(mc);
            (mc.root(mc.alloc((rows, value))), mc.weak_root(row))
        });
        heap.collect();
        assert!(!row.is_alive());
        assert_eq!(kept.with(|mc, kept| kept.1.get(mc)), 0);
    }
}

#[test]
fn a_value_that_the_next_frame_will_read_still_knows_that_it_has_not_changed() {
    let (heap, draws) = (stressed(), Log::new());
    let rows = heap.mutate(|mc| {
        let (rows, draws) = (mc.alloc(ObservableList::from(vec![mc.alloc(1)])), draws.clone());
        let first = computed!(mc, [rows], rows.get(0));
        Effect::deferred(
            mc,
            rows,
            closure!(mc, [first], |mc, ()| draws.push(first.get(mc).is_some())),
        );
        flush(mc);
        mc.root(rows)
    });
    rows.with(|mc, rows| rows.push(mc, mc.alloc(2)));
    heap.collect();
    heap.mutate(flush);
    assert_eq!(draws.take(), [true]);
}

#[test]
fn one_listeners_panic_hides_no_change_from_the_others() {
    for_each_source(|make| {
        Heap::new().mutate(|mc| {
            let (Source { grow, listen, .. }, heard) = (make(mc), mc.alloc(Cell::new(0)));
            let fail = closure!(mc, [], |_, ()| panic!("faulty"));
            for handler in [counter(mc, heard), fail, counter(mc, heard)] {
                listen.invoke(mc, &(Gc::erase(heard), handler));
            }
            for changes in 1..=2 {
                assert!(panic_message(|| grow.invoke(mc, &())).contains("faulty"));
                assert_eq!(heard.get(), 2 * changes);
            }
        });
    });
}

#[test]
fn a_listener_and_an_effect_that_answer_each_other_are_stopped() {
    for_each_source(|make| {
        Heap::new().mutate(|mc| {
            let (Source { read, grow, listen }, echo) = (make(mc), Property::new(mc, 0));
            let (owner, answer) =
                (mc.alloc(()), closure!(mc, [echo], |mc, ()| echo.update(mc, |n| *n += 1)));
            listen.invoke(mc, &(Gc::erase(owner), answer));
            let echoes =
                effect!(mc, owner, [echo, grow], (echo.get(mc) > 0).then(|| grow.invoke(mc, &())));
            assert!(panic_message(|| grow.invoke(mc, &())).contains(" keep "));
            echoes.stop(mc);
            let before = read.invoke(mc, &());
            grow.invoke(mc, &());
            assert_eq!(read.invoke(mc, &()), before + 1);
        });
    });
}
