//! Stale values let removed objects go in pieces, and the program may run between any two.

use std::rc::Rc;
use std::time::Duration;

use ephemeron::reactive::prelude::*;
use ephemeron::{Collection, HeapBuilder, Leaf, Pacing};

const ROWS: usize = 3000;

/// Its count says how many values still hold it.
type Token = Leaf<Rc<()>>;

#[derive(Trace)]
struct Table<'gc> {
    sources: Vec<Property<'gc, Option<Gc<'gc, u8>>>>,
    cells: Vec<Computed<'gc, (Option<Gc<'gc, u8>>, Token)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    OneSource,
    OwnSources,
    Chain,
}

/// A table whose cells have been read, and whose sources have then let go of their objects.
fn stale_table(shape: Shape) -> (Heap, Root<Table<'static>>, impl Fn() -> usize) {
    let (heap, token): (Heap, _) = (HeapBuilder::new().pacing(Pacing::Manual).build(), Rc::new(()));
    let table = heap.mutate(|mc| {
        let count = if shape == Shape::OwnSources { ROWS } else { 1 };
        let sources = Vec::from_iter((0..count).map(|_| Property::new(mc, Some(mc.alloc(0)))));
        let mut cells: Vec<Computed<(_, Token)>> = Vec::new();
        for row in 0..ROWS {
            let (source, token) = (sources[row % count], Rc::downgrade(&token));
            let above = cells.last().copied().filter(|_| shape == Shape::Chain);
            let read = closure!(mc, [source, above], |mc, ()| {
                let object = above.map_or_else(|| source.get(mc), |above| above.get(mc).0);
                (object, Leaf(token.upgrade().unwrap()))
            });
            cells.push(Computed::with_equality(mc, read, |_, _| false));
            cells[row].get(mc);
        }
        sources.iter().for_each(|source| _ = source.set(mc, None));
        mc.root(mc.alloc(Table { sources, cells }))
    });
    (heap, table, move || Rc::strong_count(&token) - 1)
}

#[test]
fn a_call_with_no_time_empties_only_a_few_values() {
    for shape in [Shape::OneSource, Shape::OwnSources, Shape::Chain] {
        let (heap, _table, held) = stale_table(shape);
        let mut before = held();
        assert_eq!(before, ROWS);
        while heap.collect_for(Duration::ZERO) != Collection::Done {
            assert!(std::mem::replace(&mut before, held()) - held() <= 64, "{shape:?}");
        }
        assert_eq!(held(), 0, "{shape:?}");
    }
}

#[test]
fn reading_some_values_meanwhile_hides_none_of_the_others() {
    for shape in [Shape::OneSource, Shape::OwnSources, Shape::Chain] {
        let (heap, table, held) = stale_table(shape);
        while held() > ROWS - 2000 {
            heap.collect_for(Duration::ZERO);
        }
        table.with(|mc, table| table.cells[..2100].iter().for_each(|cell| _ = cell.get(mc)));
        (0..2).for_each(|_| _ = heap.collect());
        assert_eq!(held(), 2100, "{shape:?}");
    }
}
