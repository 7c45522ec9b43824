//! One row's score changes, under a list operator that has no peer. For each change. A list has
//! 100,000 rows, or a million in the workloads that end in `_1m`.

use std::cell::Cell;

use ephemeron::reactive::prelude::*;

use crate::Workloads;
use crate::lists::score;
use crate::measure::{Run, steady};

pub const ALL: Workloads = &[
    ("sorted_by", |run| edit(run, 100_000, sorted_by)),
    ("sorted_by_1m", |run| edit(run, 1_000_000, sorted_by)),
    ("flattened_groups", |run| edit(run, 100_000, flattened_groups)),
    ("flattened_groups_1m", |run| edit(run, 1_000_000, flattened_groups)),
    ("window", |run| edit(run, 100_000, window)),
    ("window_1m", |run| edit(run, 1_000_000, window)),
    ("sum", |run| sum(run, 100_000)),
    ("sum_1m", |run| sum(run, 1_000_000)),
];

type Score<'gc> = Property<'gc, u32>;

#[derive(Trace)]
struct Model<'gc> {
    scores: ObservableList<'gc, Score<'gc>>,
    view: GcCell<'gc, Option<ListView<'gc, Score<'gc>>>>,
    seen: Cell<u64>,
}

/// Makes the view, and returns with it what plain code makes of the scores as they are now.
type Operator = for<'gc> fn(&Mutation<'gc>, &Model<'gc>) -> (ListView<'gc, Score<'gc>>, Vec<u32>);

fn sorted_by<'gc>(mc: &Mutation<'gc>, model: &Model<'gc>) -> (ListView<'gc, Score<'gc>>, Vec<u32>) {
    let mut plain = scores(mc, model);
    plain.sort();
    (model.scores.sorted_by(mc, (), |_, mc, a, b| a.get(mc).cmp(&b.get(mc))), plain)
}

/// 100 groups, shown one after another.
fn flattened_groups<'gc>(
    mc: &Mutation<'gc>,
    model: &Model<'gc>,
) -> (ListView<'gc, Score<'gc>>, Vec<u32>) {
    let mut plain = scores(mc, model);
    plain.sort_by_key(|score| score % 100);
    (model.scores.group_by(mc, (), |_, mc, score| score.get(mc) % 100).flatten(mc), plain)
}

/// About half of the rows with even scores.
fn window<'gc>(mc: &Mutation<'gc>, model: &Model<'gc>) -> (ListView<'gc, Score<'gc>>, Vec<u32>) {
    let mut plain = scores(mc, model);
    let range = 100..plain.len() / 4;
    plain.retain(|score| score % 2 == 0);
    let even = model.scores.filter_with(mc, (), |_, mc, score| score.get(mc) % 2 == 0);
    (even.window(mc, range.clone()), plain[range].to_vec())
}

fn scores<'gc>(mc: &Mutation<'gc>, model: &Model<'gc>) -> Vec<u32> {
    model.scores.view(mc).to_vec(mc).iter().map(|score| score.get(mc)).collect()
}

fn edit(run: &Run, rows: usize, operator: Operator) {
    run.figure("ephemeron", || {
        time_edits(
            rows * run.scale,
            |mc, model| {
                let (view, _) = operator(mc, &model);
                view.changed()
                    .listen(mc, model, |model, _, _| model.seen.set(model.seen.get() + 1));
                model.view.set(mc, Some(view));
            },
            |mc, model| {
                let shown = model.view.get().unwrap().to_vec(mc);
                assert!(shown.iter().map(|score| score.get(mc)).eq(operator(mc, &model).1));
                assert!(model.seen.get() > 0);
            },
        )
    });
}

fn sum(run: &Run, rows: usize) {
    run.figure("ephemeron", || {
        time_edits(
            rows * run.scale,
            |mc, model| {
                let total =
                    model.scores.map_with(mc, (), |_, mc, score| u64::from(score.get(mc))).sum(mc);
                effect!(mc, model, [model, total], model.seen.set(total.get(mc)));
            },
            |mc, model| {
                assert_eq!(model.seen.get(), scores(mc, &model).into_iter().map(u64::from).sum())
            },
        )
    });
}

fn time_edits(
    rows: usize,
    show: impl for<'gc> Fn(&Mutation<'gc>, Gc<'gc, Model<'gc>>),
    check: impl for<'gc> Fn(&Mutation<'gc>, Gc<'gc, Model<'gc>>),
) -> f64 {
    let (heap, mut random) = (Heap::new(), fastrand::Rng::with_seed(1));
    let model = heap.mutate(|mc| {
        let scores = (0..rows as u32).map(|id| Property::new(mc, score(id))).collect();
        let model = mc.alloc(Model { scores, view: GcCell::new(None), seen: Cell::new(0) });
        show(mc, model);
        mc.root(model)
    });
    heap.collect();
    let (time, _) = steady(1, |step| {
        let (at, new) = (random.usize(..rows), score(rows as u32 + step as u32));
        model.with(|mc, model| _ = model.scores.get(at).unwrap().set(mc, new));
    });
    model.with(check);
    time
}
