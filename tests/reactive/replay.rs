//! Replays recorded programs, as `FORMAT.md` describes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use ephemeron::reactive::prelude::*;
use ephemeron::{HandlerPanic, HeapBuilder, Pacing};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    OneScope,
    ScopePerStep,
    OwnerPerEffect,
}

/// What happened during one top-level step.
#[derive(Debug, Default, PartialEq)]
struct Log {
    values: Vec<i64>,
    runs: BTreeMap<i64, Vec<i64>>,
    evaluations: BTreeMap<i64, i64>,
}

#[derive(Trace, Default)]
struct World<'gc> {
    properties: GcRefCell<'gc, BTreeMap<i64, Property<'gc, i64>>>,
    values: GcRefCell<'gc, BTreeMap<i64, Computed<'gc, i64>>>,
    effects: GcRefCell<'gc, BTreeMap<i64, Effect<'gc>>>,
    owners: RefCell<BTreeMap<i64, Root<i64>>>,
    log: RefCell<Log>,
}

fn number(value: &Value) -> i64 {
    value.as_i64().expect("a number")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

impl<'gc> World<'gc> {
    fn value(&self, id: &Value) -> Computed<'gc, i64> {
        self.values.borrow()[&number(id)]
    }

    fn set(&self, mc: &Mutation<'gc>, id: &Value, value: i64) {
        let property = self.properties.borrow()[&number(id)];
        property.set(mc, value);
    }

    fn evaluate(&self, mc: &Mutation<'gc>, expr: &Value) -> i64 {
        let part = |index| self.evaluate(mc, &expr[index]);
        match expr[0].as_str() {
            None => number(expr),
            Some("get") => self.value(&expr[1]).get(mc),
            Some("peek") => self.value(&expr[1]).peek(mc),
            Some("add") => (part(1) + part(2)) % 1_000_003,
            Some("mod") => part(1) % part(2),
            Some("if") => part(if part(1) != 0 { 2 } else { 3 }),
            Some(other) => unimplemented!("the expression `{other}`"),
        }
    }
}

/// `can_collect` says that a collection follows the step.
fn perform<'gc>(
    mc: &Mutation<'gc>,
    world: Gc<'gc, World<'gc>>,
    step: &Value,
    way: Way,
    can_collect: bool,
) {
    let id = || number(&step["id"]);
    match step["op"].as_str().unwrap_or_default() {
        "property" => {
            let property = Property::new(mc, number(&step["value"]));
            world.properties.borrow_mut(mc).insert(id(), property);
            world.values.borrow_mut(mc).insert(id(), property.into());
        }
        "computed" => {
            let (id, expr) = (id(), step["expr"].clone());
            let computed = computed!(mc, [world], {
                *world.log.borrow_mut().evaluations.entry(id).or_default() += 1;
                world.evaluate(mc, &expr)
            });
            world.values.borrow_mut(mc).insert(id, computed);
        }
        "effect" => {
            let (id, step) = (id(), step.clone());
            let owner = if way == Way::OwnerPerEffect {
                let owner = mc.alloc(id);
                world.owners.borrow_mut().insert(id, mc.root(owner));
                Gc::erase(owner)
            } else {
                Gc::erase(world)
            };
            let effect = effect!(mc, owner, [world, owner], {
                let result = world.evaluate(mc, &step["expr"]);
                world.log.borrow_mut().runs.entry(id).or_default().push(result);
                if !step["writes"].is_null() {
                    world.set(mc, &step["writes"], result);
                }
            });
            world.effects.borrow_mut(mc).insert(id, effect);
        }
        "set" => world.set(mc, &step["id"], number(&step["value"])),
        "get" => {
            let value = world.value(&step["id"]).get(mc);
            world.log.borrow_mut().values.push(value);
        }
        "batch" => batch(mc, || {
            list(&step["steps"]).iter().for_each(|step| perform(mc, world, step, way, false));
        }),
        "stop" if can_collect => drop(world.owners.borrow_mut().remove(&id())),
        "stop" => {
            let effect = world.effects.borrow()[&id()];
            effect.stop(mc);
        }
        other => unimplemented!("the op `{other}`"),
    }
}

fn check(expect: &Value, got: Log) -> Result<(), String> {
    let numbers = |values: &Value| list(values).iter().map(number).collect::<Vec<_>>();
    let by_id = |key: &str| {
        let entries = expect[key].as_object().expect(key);
        entries.iter().map(|(id, value)| (id.parse::<i64>().expect("an id is a number"), value))
    };
    let expected = Log {
        values: numbers(&expect["values"]),
        runs: by_id("runs").map(|(id, results)| (id, numbers(results))).collect(),
        evaluations: by_id("evaluations").map(|(id, most)| (id, number(most))).collect(),
    };
    let is_allowed = |(id, count)| expected.evaluations.get(id).is_some_and(|most| count <= most);
    if (&got.values, &got.runs) == (&expected.values, &expected.runs)
        && got.evaluations.iter().all(is_allowed)
    {
        return Ok(());
    }
    Err(format!("expected {expected:?}\n  got      {got:?}"))
}

/// Keeps `at` at the step that it has reached.
fn replay(steps: &[Value], way: Way, at: &Cell<(Way, usize)>) -> Result<(), String> {
    let each_step = |run: &dyn Fn(&Value) -> Log| {
        steps.iter().enumerate().try_for_each(|(index, step)| {
            at.set((way, index));
            check(&step["expect"], run(step))
        })
    };
    if way == Way::OneScope {
        return Heap::new().mutate(|mc| {
            let world = mc.alloc(World::default());
            each_step(&|step| {
                perform(mc, world, step, way, false);
                world.log.take()
            })
        });
    }
    let heap = HeapBuilder::new().pacing(Pacing::Stress).build();
    let world = heap.mutate(|mc| mc.root(mc.alloc(World::default())));
    each_step(&|step| {
        let collects = way == Way::OwnerPerEffect && step["op"] == "stop";
        world.with(|mc, world| perform(mc, world, step, way, collects));
        if collects {
            heap.collect();
        }
        world.with(|_, world| world.log.take())
    })
}

fn replay_each_way(program: &Value, at: &Cell<(Way, usize)>) -> Result<(), String> {
    let ways = [Way::OneScope, Way::ScopePerStep, Way::OwnerPerEffect];
    ways.into_iter().try_for_each(|way| replay(list(&program["steps"]), way, at))
}

/// There are no files to read there.
#[cfg(target_family = "wasm")]
#[test]
fn bundled_programs_give_the_recorded_results() {
    for line in include_str!("data/programs.jsonl").lines() {
        let (program, at) = (serde_json::from_str(line).unwrap(), Cell::new((Way::OneScope, 0)));
        assert_eq!(replay_each_way(&program, &at), Ok(()), "{}, {at:?}", program["name"]);
    }
}

#[test]
fn recorded_programs_give_the_recorded_results() {
    let bundled = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/reactive/data");
    let folder = std::env::var_os("EPHEMERON_REACTIVE").map_or(bundled, PathBuf::from);
    let entries = folder.read_dir().unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();

    let (mut programs, mut failed) = (0, 0);
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let program: Value = serde_json::from_str(line)
                .unwrap_or_else(|error| panic!("{}, line {number}: {error}", file.display()));
            let at = Cell::new((Way::OneScope, 0));
            let outcome = catch_unwind(AssertUnwindSafe(|| replay_each_way(&program, &at)))
                .unwrap_or_else(|payload| Err(HandlerPanic::new("the step", payload).to_string()));
            programs += 1;
            if let Err(failure) = outcome {
                failed += 1;
                let (way, step) = at.get();
                println!("{}, step {step}, {way:?}:\n  {failure}", program["name"]);
            }
        }
    }
    println!("{programs} programs, {failed} failed");
    assert!(programs > 0, "{} has no programs", folder.display());
    assert_eq!(failed, 0);
}
