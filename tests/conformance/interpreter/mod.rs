//! Runs a scenario through the public API. It has no model: every observation is the library's.

mod delegates;
mod events;
mod tables;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ephemeron::{Collection, Gc, Heap, HeapBuilder, HeapRef, Pacing};
use serde_json::{Value as Json, json};

use super::M;
use crate::scenario::{Collector, Events, Scenario, Step};
use world::{Mutation, Node, Value, World};

/// What `throw` unwinds with.
struct Thrown;

pub fn run(scenario: &Scenario, collector: Collector, events: Events) -> Result<(), String> {
    let builder = match collector {
        Collector::Plain if scenario.is_timed => HeapBuilder::new().pacing(Pacing::Manual),
        Collector::Plain => HeapBuilder::new(),
        Collector::Stress => HeapBuilder::new().pacing(Pacing::Stress),
        Collector::Sliced => HeapBuilder::new().verify(true),
    };
    let heap: Heap<M> = builder.defer_finalizers(true).build_in();
    heap.mutate(|mc| World::create(mc, events, scenario.uses("invoke")));
    let seed = scenario.name.bytes().fold(0, |seed: u64, b| seed.rotate_left(5) ^ u64::from(b));
    let mut random = fastrand::Rng::with_seed(seed);

    for (index, step) in scenario.steps.iter().enumerate() {
        let fail = |what: String| format!("step {index} ({:?}): {what}", step.op());
        let observed = catch_unwind(AssertUnwindSafe(|| {
            if collector == Collector::Sliced {
                let most = 1 << random.usize(1..10);
                heap.collect_slice(random.usize(1..=2), random.usize(1..most));
            }
            top_level(&heap, step)
        }));
        let observed = observed.map_err(|payload| {
            let message = payload.downcast_ref::<String>().map(String::as_str);
            fail(format!("panicked: {:?}", message.or(payload.downcast_ref().copied())))
        })?;
        if let Some(expected) = step.expected().filter(|&expected| *expected != observed) {
            return Err(fail(format!("expected {expected}, observed {observed}")));
        }
    }
    Ok(())
}

fn top_level(heap: &Heap<M>, step: &Step) -> Json {
    match step.op() {
        "collect" | "gc" | "minor" => {
            assert_eq!(collect(heap.as_ref(), step), Collection::Done);
            heap.mutate(|mc| World::of(mc).census())
        }
        "finalize" => {
            assert!(heap.run_finalizers());
            let mut ids = heap.mutate(|mc| std::mem::take(&mut World::of(mc).host().finalized));
            ids.sort_unstable();
            json!(ids)
        }
        "invoke" | "raise" | "prop_raise" => heap.mutate(|mc| outcome(mc, step)),
        _ => heap.mutate(|mc| execute(mc, step)),
    }
}

fn collect(heap: &HeapRef<M>, step: &Step) -> Collection {
    if step.op() == "minor" { heap.collect_generation(0) } else { heap.collect() }
}

fn outcome(mc: &Mutation<'_>, step: &Step) -> Json {
    let result = catch_unwind(AssertUnwindSafe(|| execute(mc, step)));
    let calls = std::mem::take(&mut World::of(mc).host().calls);
    match result {
        Ok(Json::Null) => json!({ "calls": calls }),
        Ok(result) => json!({ "calls": calls, "result": result }),
        Err(payload) if payload.is::<Thrown>() => json!({ "calls": calls, "threw": true }),
        Err(payload) => resume_unwind(payload),
    }
}

/// Runs a step in a scope, and returns its observation or null.
fn execute(mc: &Mutation<'_>, step: &Step) -> Json {
    let world = World::of(mc);
    let var = |name| world.var(step.number(name));
    let field = || &Gc::get_ref(var("obj").node(mc)).fields[step.number("field")];
    match step.op() {
        "new" => {
            let node = mc.alloc(Node::new(step.number("id"), step.optional("resurrect")));
            if step.flag("finalizer") {
                mc.register_for_finalize(node);
            }
            world.store(mc, step, world.enrol(mc, "nodes", Gc::erase(node)));
        }
        "drop" => world.set_var(mc, step.number("var"), Value::Null),
        "copy" => world.set_var(mc, step.number("dst"), var("src")),
        "read" => return var("src").describe(mc),
        "set" => field().set(mc, var("src")),
        "clear" => field().set(mc, Value::Null),
        "load" => return world.store(mc, step, field().get()),
        "suppress" => mc.suppress_finalize(var("obj").node(mc)),
        "reregister" => mc.register_for_finalize(var("obj").node(mc)),
        "collect" | "gc" | "minor" => assert_eq!(collect(&mc.heap(), step), Collection::Deferred),
        "throw" => resume_unwind(Box::new(Thrown)),
        "script" => {
            let entry = (step.number("target_id"), step.number("method"));
            world.host().scripts.insert(entry, step.script());
        }
        _ => {
            let observed = delegates::execute(mc, step)
                .or_else(|| tables::execute(mc, step))
                .or_else(|| events::execute(mc, step));
            return observed.unwrap_or_else(|| resume_unwind(Box::new("unknown op")));
        }
    }
    Json::Null
}
