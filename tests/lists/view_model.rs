//! Chains of views under random changes, against recomputing them from scratch.

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::reactive::{ListView, LiveList};
use ephemeron::{HeapBuilder, ObservableList};

use crate::Mirror;
use crate::ranges::edit;
use crate::views::{Row, ids, item, mirror};

#[derive(Clone, Copy, Debug, Trace)]
enum Stage {
    /// By the item's score and the query.
    Filter,
    /// By the item's id alone.
    FixedFilter,
    /// By the score, with many ties.
    Sort,
    /// By the id and the query.
    SortByQuery,
    /// To a new item for each score.
    Map,
}

impl Stage {
    const ALL: [Self; 5] =
        [Self::Filter, Self::FixedFilter, Self::Sort, Self::SortByQuery, Self::Map];

    fn value<'gc>(self, mc: &Mutation<'gc>, query: Property<'gc, u32>, row: Row<'gc>) -> u32 {
        match self {
            Self::Filter => row.score.get(mc) % (query.get(mc) + 2),
            Self::FixedFilter => row.id % 5,
            Self::Sort => row.score.get(mc) / 4,
            Self::SortByQuery => row.id * query.get(mc) % 101,
            Self::Map => row.id % 10_000 + row.score.get(mc) % 3 * 10_000,
        }
    }

    fn view<'gc>(
        self,
        mc: &Mutation<'gc>,
        query: Property<'gc, u32>,
        source: ListView<'gc, Row<'gc>>,
    ) -> ListView<'gc, Row<'gc>> {
        let value = closure!(mc, [query], |mc, row: &Row<'gc>| self.value(mc, query, *row));
        match self {
            Self::Filter | Self::FixedFilter => {
                source.filter(mc, closure!(mc, [value], |mc, row| value.invoke(mc, row) != 0))
            }
            Self::Sort | Self::SortByQuery => source.sort_by_key(mc, value),
            Self::Map => source
                .map(mc, closure!(mc, [value], |mc, row| remade(mc, *row, value.invoke(mc, row)))),
        }
    }

    fn recompute<'gc>(
        self,
        mc: &Mutation<'gc>,
        query: Property<'gc, u32>,
        rows: &mut Vec<Row<'gc>>,
    ) {
        let value = |row: &Row<'gc>| self.value(mc, query, *row);
        match self {
            Self::Filter | Self::FixedFilter => rows.retain(|row| value(row) != 0),
            Self::Sort | Self::SortByQuery => rows.sort_by_cached_key(value),
            Self::Map => rows.iter_mut().for_each(|row| *row = remade(mc, *row, value(row))),
        }
    }
}

fn remade<'gc>(mc: &Mutation<'gc>, row: Row<'gc>, id: u32) -> Row<'gc> {
    mc.alloc(crate::views::Item { id, score: row.score })
}

#[derive(Trace)]
struct Chain<'gc> {
    stages: Vec<Stage>,
    view: ListView<'gc, u32>,
    /// Without one, the view is brought up to date only when it is checked.
    listener: Option<Gc<'gc, Mirror>>,
}

#[derive(Trace)]
struct World<'gc> {
    list: ObservableList<'gc, Row<'gc>>,
    query: Property<'gc, u32>,
    chains: Vec<Chain<'gc>>,
}

impl<'gc> World<'gc> {
    fn new(mc: &Mutation<'gc>, random: &mut fastrand::Rng, len: u32) -> Self {
        let list = ObservableList::from_iter((0..len).map(|id| item(mc, id, random.u32(..200))));
        let query = Property::new(mc, 1);
        let mut views = vec![(Vec::new(), list.view(mc))];
        for _ in 0..6 {
            let (mut stages, source) = views[random.usize(views.len() / 2..views.len())].clone();
            stages.push(random.choice(Stage::ALL).unwrap());
            let view = stages[stages.len() - 1].view(mc, query, source);
            views.push((stages, view));
        }
        let chains = views.into_iter().map(|(stages, rows)| {
            let view = ids(mc, rows);
            Chain { stages, view, listener: (random.u8(..4) > 0).then(|| mirror(mc, view)) }
        });
        Self { list, query, chains: chains.collect() }
    }

    fn change(&self, mc: &Mutation<'gc>, random: &mut fastrand::Rng) {
        match random.u8(..20) {
            0 => _ = self.query.set(mc, random.u32(..9)),
            1..12 if !self.list.is_empty() => {
                let row = self.list.get(random.usize(..self.list.len())).unwrap();
                row.score.set(mc, random.u32(..200));
            }
            _ => {
                let (mut model, mut other) = (self.list.borrow().clone(), random.fork());
                let make = || item(mc, other.u32(..10_000), other.u32(..200));
                edit(mc, random, (&self.list, &mut model), make, |row| row.id);
            }
        }
    }

    fn check(&self, mc: &Mutation<'gc>, random: &mut fastrand::Rng) {
        for Chain { stages, view, listener } in &self.chains {
            if listener.is_none() && random.u8(..4) > 0 {
                continue;
            }
            let mut rows = self.list.borrow().clone();
            stages.iter().for_each(|stage| stage.recompute(mc, self.query, &mut rows));
            let expected = Vec::from_iter(rows.iter().map(|row| row.id));
            if let Some(listener) = listener {
                assert!(listener.items() == expected, "the changes of {stages:?}");
                listener.take_heard();
            }
            let index = random.usize(..=expected.len());
            assert_eq!(view.get(mc, index), expected.get(index).copied());
            assert!(view.to_vec(mc) == expected, "the items of {stages:?}");
        }
    }
}

fn run(seed: u64, len: u32, steps: usize) {
    let (heap, mut random) =
        (HeapBuilder::new().verify(len < 100).build(), fastrand::Rng::with_seed(seed));
    let world = heap.mutate(|mc| mc.root(mc.alloc(World::new(mc, &mut random, len))));
    for _ in 0..steps {
        world.with(|mc, world| {
            match random.u8(..3) {
                0 => {
                    batch(mc, || (0..random.u8(2..12)).for_each(|_| world.change(mc, &mut random)))
                }
                _ => world.change(mc, &mut random),
            }
            world.check(mc, &mut random);
        });
        if random.u8(..16) == 0 {
            heap.collect_generation(random.usize(..3));
        }
    }
}

#[test]
fn short_lists() {
    (0..12).for_each(|seed| run(seed, 12, 40));
}

#[test]
fn long_lists() {
    (100..104).for_each(|seed| run(seed, 2_500, 40));
}

#[test]
fn a_list_that_grows_and_shrinks_an_item_at_a_time() {
    Heap::new().mutate(|mc| {
        let (list, mut random) = (ObservableList::<u32>::new(), fastrand::Rng::with_seed(7));
        let (all, sorted) =
            (list.view(mc), list.sort_by_key(mc, closure!(mc, [], |_, n: &u32| n / 8)));
        let listener = mirror(mc, sorted);
        for step in 0..6_000 {
            match step < 3_000 {
                true => list.insert(mc, random.usize(..=list.len()), random.u32(..2_000)),
                false => _ = list.remove(mc, random.usize(..list.len())),
            }
            if step % 250 == 0 {
                let mut expected = list.borrow().clone();
                assert_eq!(all.to_vec(mc), expected);
                expected.sort_by_key(|n| n / 8);
                assert_eq!(listener.items(), expected);
            }
        }
    });
}
