//! Chains of views under random changes, against recomputing them from scratch.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;

use ephemeron::prelude::*;
use ephemeron::reactive::prelude::*;
use ephemeron::{HeapBuilder, ListChange, ObservableList, on_close};

use crate::Mirror;
use crate::ranges::edit;
use crate::views::{Item, Row, ids, item, mirror};

type View<'gc> = ListView<'gc, Row<'gc>>;
type Query<'gc> = Property<'gc, u32>;
/// The addresses of the rows that a mapping has made and that have not been closed.
type Open<'gc> = Gc<'gc, RefCell<HashSet<usize>>>;

fn address(row: &Row<'_>) -> usize {
    Gc::as_ptr(*row).addr()
}

#[derive(Clone, Copy, Debug, PartialEq, Trace)]
enum Stage {
    /// By the item's score and the query.
    Filter,
    /// By the item's id alone.
    FixedFilter,
    /// By the query for some items, and by the score for the others.
    MixedFilter,
    /// By the score, with many ties.
    Sort,
    /// By the id and the query.
    SortByQuery,
    /// By a comparison of scores, whose direction depends on the query.
    Compare,
    Window,
    /// To a new item for each score.
    Map,
    /// To a new item that has to be closed.
    OwningMap,
    /// Groups by score, and joins the groups again.
    Regroup,
    /// Joins the first few of each group, with the largest group first.
    TopOfGroups,
    /// Follows the source, a filter of it, or nothing.
    Follow,
}

impl Stage {
    const ALL: [Self; 12] = [
        Self::Filter,
        Self::FixedFilter,
        Self::MixedFilter,
        Self::Sort,
        Self::SortByQuery,
        Self::Compare,
        Self::Window,
        Self::Map,
        Self::OwningMap,
        Self::Regroup,
        Self::TopOfGroups,
        Self::Follow,
    ];

    fn value<'gc>(self, mc: &Mutation<'gc>, query: Query<'gc>, row: &Row<'gc>) -> u32 {
        match self {
            Self::Filter => row.score.get(mc) % (query.get(mc) + 2),
            Self::FixedFilter | Self::Follow => row.id % 5,
            Self::MixedFilter if row.id % 100 < 70 => (row.id + query.get(mc)) % 4,
            Self::MixedFilter => row.score.get(mc) % 4,
            Self::Sort | Self::Window => row.score.get(mc) / 4,
            Self::SortByQuery => row.id * query.get(mc) % 101,
            Self::Compare if query.get(mc).is_multiple_of(2) => row.score.get(mc) / 3,
            Self::Compare => 200 - row.score.get(mc),
            Self::Map => row.id % 10_000 + row.score.get(mc) % 3 * 10_000,
            Self::OwningMap => row.id,
            Self::Regroup | Self::TopOfGroups => row.score.get(mc) % 7,
        }
    }

    /// Whether an item that is shown before and after an update is certain to keep its row.
    fn keeps_rows(self) -> bool {
        !matches!(self, Self::Regroup | Self::TopOfGroups | Self::Follow)
    }

    fn view<'gc>(
        self,
        mc: &Mutation<'gc>,
        (query, open): (Query<'gc>, Open<'gc>),
        source: View<'gc>,
    ) -> View<'gc> {
        let filter =
            || source.filter_with(mc, query, move |q, mc, row| self.value(mc, q, row) != 0);
        let groups = || source.group_by(mc, query, move |q, mc, row| self.value(mc, q, row));
        match self {
            Self::Filter | Self::FixedFilter | Self::MixedFilter => filter(),
            Self::Sort | Self::SortByQuery => {
                source.sort_by_key_with(mc, query, move |query, mc, row| self.value(mc, query, row))
            }
            Self::Compare => source.sorted_by(mc, query, move |query, mc, a, b| {
                self.value(mc, query, a).cmp(&self.value(mc, query, b))
            }),
            Self::Window => source.window(mc, query.map(mc, |&query| page(query))),
            Self::Map => source.map_with(mc, query, move |query, mc, row| {
                remade(mc, row, self.value(mc, query, row))
            }),
            Self::OwningMap => source.map_with(mc, open, |open, mc, row| {
                let made = mc.alloc((open, remade(mc, row, row.id)));
                open.borrow_mut().insert(address(&made.1));
                on_close(mc, made, |made, _| {
                    assert!(made.0.borrow_mut().remove(&address(&made.1)))
                });
                made.1
            }),
            Self::Regroup => groups().flatten(mc),
            Self::TopOfGroups => groups()
                .sort_by_key_with(mc, (), |_, mc, group| usize::MAX - group.items.len(mc))
                .map_with(mc, (), |_, mc, group| group.window(mc, 0..90))
                .flatten(mc),
            Self::Follow => {
                let choices = [Some(source), Some(filter()), Some(source), None];
                ListView::follow(
                    mc,
                    computed!(mc, [query, choices], choices[choice(query.get(mc))]),
                )
            }
        }
    }

    fn recompute<'gc>(self, mc: &Mutation<'gc>, query: Query<'gc>, rows: &mut Vec<Row<'gc>>) {
        let value = |row: &Row<'gc>| self.value(mc, query, row);
        match self {
            Self::Filter | Self::FixedFilter | Self::MixedFilter => {
                rows.retain(|row| value(row) != 0)
            }
            Self::Sort | Self::SortByQuery | Self::Compare | Self::Regroup => {
                rows.sort_by_cached_key(value);
            }
            Self::Window => {
                let Range { start, end } = page(query.get(mc));
                *rows = rows.iter().copied().take(end).skip(start).collect();
            }
            Self::Map | Self::OwningMap => {
                rows.iter_mut().for_each(|row| *row = remade(mc, row, value(row)));
            }
            Self::TopOfGroups => {
                rows.sort_by_cached_key(value);
                let mut groups = Vec::from_iter(rows.chunk_by(|a, b| value(a) == value(b)));
                groups.sort_by_key(|group| usize::MAX - group.len());
                *rows = groups.iter().flat_map(|group| group.iter().take(90)).copied().collect();
            }
            Self::Follow => match choice(query.get(mc)) {
                1 => rows.retain(|row| value(row) != 0),
                3 => rows.clear(),
                _ => {}
            },
        }
    }
}

fn page(query: u32) -> Range<usize> {
    [0..5, 2..900, 3..8, 0..usize::MAX, 4..4, 100..700, 1..600, 5..11, 0..300][query as usize]
        .clone()
}

fn choice(query: u32) -> usize {
    if query == 8 { 3 } else { query as usize % 3 }
}

fn remade<'gc>(mc: &Mutation<'gc>, row: &Row<'gc>, id: u32) -> Row<'gc> {
    mc.alloc(Item { id, score: row.score })
}

/// The addresses of the rows that a view has announced as removed, and as added.
#[derive(Trace, Default)]
struct Turnover(RefCell<[HashSet<usize>; 2]>);

#[derive(Trace)]
struct Chain<'gc> {
    stages: Vec<Stage>,
    rows: View<'gc>,
    ids: ListView<'gc, u32>,
    sum: Computed<'gc, u32>,
    /// Those of the last stage.
    open: Open<'gc>,
    /// Without them, the view is brought up to date only when it is checked.
    listeners: Option<(Gc<'gc, Mirror>, Gc<'gc, Turnover>)>,
}

impl<'gc> Chain<'gc> {
    fn new(mc: &Mutation<'gc>, stages: Vec<Stage>, rows: View<'gc>, open: Open<'gc>) -> Self {
        let ids = ids(mc, rows);
        Self { stages, rows, ids, sum: ids.sum(mc), open, listeners: None }
    }

    fn listen(&mut self, mc: &Mutation<'gc>) {
        let turnover = mc.alloc(Turnover::default());
        self.rows.changed().listen(mc, turnover, |turnover, _, change: &ListChange<Row<'_>>| {
            let [removed, added] = &mut *turnover.0.borrow_mut();
            removed.extend(change.removed().iter().map(address));
            added.extend(change.added().iter().map(address));
        });
        self.listeners = Some((mirror(mc, self.ids), turnover));
    }

    fn check(&self, mc: &Mutation<'gc>, expected: &[u32], index: usize) {
        let stages = &self.stages;
        if let Some((mirror, turnover)) = self.listeners {
            assert!(mirror.items() == expected, "the changes of {stages:?}");
            mirror.take_heard();
            let [removed, added] = turnover.0.take();
            let keeps_rows = stages.iter().all(|stage| stage.keeps_rows());
            assert!(!keeps_rows || removed.is_disjoint(&added), "the survivors of {stages:?}");
        }
        assert_eq!(self.ids.get(mc, index), expected.get(index).copied());
        assert!(self.ids.to_vec(mc) == expected, "the items of {stages:?}");
        assert_eq!(self.sum.get(mc), expected.iter().sum::<u32>(), "the sum of {stages:?}");
        if stages.last() == Some(&Stage::OwningMap) {
            let shown = HashSet::from_iter(self.rows.to_vec(mc).iter().map(address));
            assert!(*self.open.borrow() == shown, "the open rows of {stages:?}");
        }
    }
}

#[derive(Trace)]
struct World<'gc> {
    list: ObservableList<'gc, Row<'gc>>,
    query: Query<'gc>,
    chains: Vec<Chain<'gc>>,
}

impl<'gc> World<'gc> {
    fn new(mc: &Mutation<'gc>, random: &mut fastrand::Rng, len: u32) -> Self {
        let list = ObservableList::from_iter((0..len).map(|id| item(mc, id, random.u32(..200))));
        let (query, open) = (Property::new(mc, 1), || mc.alloc(RefCell::default()));
        let mut chains = vec![Chain::new(mc, Vec::new(), list.view(mc), open())];
        for _ in 0..7 {
            let source = &chains[random.usize(chains.len() / 2..chains.len())];
            let (stage, open) = (random.choice(Stage::ALL).unwrap(), open());
            let rows = stage.view(mc, (query, open), source.rows);
            chains.push(Chain::new(mc, [&source.stages[..], &[stage]].concat(), rows, open));
        }
        chains.iter_mut().filter(|_| random.bool()).for_each(|chain| chain.listen(mc));
        Self { list, query, chains }
    }

    fn change(&self, mc: &Mutation<'gc>, random: &mut fastrand::Rng) {
        let (mut model, mut other) = (self.list.borrow().clone(), random.fork());
        let mut make = || item(mc, other.u32(..10_000), other.u32(..200));
        match random.u8(..22) {
            0..2 => _ = self.query.set(mc, random.u32(..9)),
            2..12 if !model.is_empty() => {
                model[random.usize(..model.len())].score.set(mc, random.u32(..200));
            }
            12 => {
                model.retain(|_| random.u8(..10) > 0);
                (0..random.u8(..4))
                    .for_each(|_| model.insert(random.usize(..=model.len()), make()));
                let shuffled = random.usize(..=model.len());
                random.shuffle(&mut model[..shuffled / 4]);
                self.list.reload_with(mc, model.clone(), address, address, |row| row, |_, _| {});
                assert!(self.list.borrow().iter().map(address).eq(model.iter().map(address)));
            }
            _ => edit(mc, random, (&self.list, &mut model), make, |row| row.id),
        }
    }

    fn check(&self, mc: &Mutation<'gc>, random: &mut fastrand::Rng) {
        for chain in &self.chains {
            if chain.listeners.is_some() || random.u8(..4) == 0 {
                let mut rows = self.list.borrow().clone();
                chain.stages.iter().for_each(|stage| stage.recompute(mc, self.query, &mut rows));
                let expected = Vec::from_iter(rows.iter().map(|row| row.id));
                chain.check(mc, &expected, random.usize(..=expected.len()));
            }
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
    (0..40).for_each(|seed| run(seed, 12, 40));
}

#[test]
fn long_lists() {
    (100..112).for_each(|seed| run(seed, 1_200, 40));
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

#[test]
fn very_long_lists() {
    (200..203).for_each(|seed| run(seed, 12_000, 12));
}
